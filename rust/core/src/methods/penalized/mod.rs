//! Penalised logistic regression on packed genotypes.
//!
//! A [`descent`] solves the problem on a working set of terms. A [`walker`] leads it down a path of
//! penalties, and finds the terms that must join. [`path`] and [`modes`] run walkers side by side,
//! one for each fold, so that one pass over the genotypes serves them all. [`exact`] finishes a fit
//! at a fixed penalty.

mod active_set;
mod cluster;
mod descent;
mod exact;
mod lanes;
mod likelihood;
pub mod modes;
pub mod path;
pub mod priors;
mod problem;
mod walker;

pub use problem::{Coding, Problem, Solution};
