//! How variants and people resemble each other: linkage disequilibrium, kinship, call rates.

mod gate;
pub mod kinship;
pub mod ld;
mod pairs;
mod people;
pub mod sketch;
pub mod survey;
