//! Penalised logistic regression on packed genotypes.
