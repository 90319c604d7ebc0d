//! The genotypes times a dense matrix: one sum per sample and column.
