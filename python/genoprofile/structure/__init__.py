"""Kinship, principal components and linkage disequilibrium."""
