//! Bayesian regression on genotypes or on summary statistics.
