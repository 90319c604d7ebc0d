//! Penalised regression of any outcome, on calls or dosages.
//!
//! A [`descent`] solves the problem on a working set of terms, and [`screening`] finds the terms
//! that must join it along a path of penalties. [`path`] and [`modes`] advance the fits of all folds
//! and training sets side by side, so that one of the [`passes`] over the genotypes serves them all.
//! [`exact`] finishes a fit at a fixed penalty.

mod active_set;
mod cluster;
mod columns;
mod descent;
mod effort;
mod exact;
mod folds;
mod likelihood;
pub mod modes;
mod passes;
pub mod path;
mod penalty;
pub mod priors;
mod problem;
mod readers;
mod screening;
mod values;

pub use effort::Effort;
pub use folds::Folds;
pub use passes::{Genotypes, Worth};
pub use penalty::Penalty;
pub use problem::{Problem, Solution, TrainingSet};
