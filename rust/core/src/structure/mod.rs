//! How variants and people resemble each other: linkage disequilibrium, kinship, call rates.

pub mod kinship;
pub mod ld;
mod pairs;
pub mod survey;
