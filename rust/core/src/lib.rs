//! The computing core of genoprofile. Parallel work runs on the caller's rayon pool, and a seed
//! gives one result at any thread count.

pub mod association;
pub mod base;
pub mod formats;
pub mod genotypes;
pub mod methods;
pub mod simulate;
pub mod stats;
pub mod structure;

pub use base::error::{Error, Result};
pub use base::job::Job;
