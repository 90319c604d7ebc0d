//! Samplers of genotypes and outcomes.
