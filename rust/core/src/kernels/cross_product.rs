//! The transposed genotypes times a dense matrix: one sum per variant and column.
