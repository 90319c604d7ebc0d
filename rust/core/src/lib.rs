//! The computing core of genoprofile. Parallel work runs on the caller's rayon pool, and a seed
//! gives one result at any thread count.

pub mod association;
pub mod epistasis;
pub mod error;
mod exchange;
pub mod forest;
pub mod formats;
pub mod genotypes;
pub mod job;
pub mod kernels;
pub mod logistic;
pub mod memory;
pub mod metrics;
pub mod penalized;
pub mod random;
pub mod scoring;
pub mod simd;
pub mod simulate;
pub mod sketch;
pub mod structure;

pub use error::{Error, Result};
pub use job::Job;
