//! Linkage disequilibrium, kinship and principal components.
