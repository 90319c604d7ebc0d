//! The inner loops that several methods share.

pub mod counts;
pub mod cross_product;
pub mod gram;
pub mod many_scores;
pub mod moments;
pub mod product;
pub mod scoring;
pub mod tables;
