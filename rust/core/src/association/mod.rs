//! Single-variant tests and haplotypes.
