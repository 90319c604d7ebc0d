//! Tests of single variants, haplotypes of a few, and the kinship matrix of a mixed model.

mod coded;
mod dense;
pub mod estimate;
pub mod exact;
mod gaps;
pub mod haplotypes;
pub mod kinship;
mod likelihood;
mod linear;
mod newton;
mod risk_sets;
mod saddlepoint;
pub mod scan;
mod score;
pub mod tables;
mod tiles;
