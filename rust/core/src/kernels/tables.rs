//! Joint genotype counts of several variants.
