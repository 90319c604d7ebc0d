//! How variants and people resemble each other: linkage disequilibrium, kinship, call rates.

pub mod kinship;
pub mod ld;
mod pairs;
mod people;
mod prefilter;
pub mod sketch;
pub mod survey;
