//! Tests of single variants, and haplotypes of a few.

pub mod estimate;
pub mod exact;
mod gaps;
pub mod haplotypes;
mod newton;
pub mod regression;
pub mod tables;
pub mod thresholds;
