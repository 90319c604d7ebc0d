//! The inner loops that several methods share.

pub mod counts;
pub mod cross_product;
pub mod dense;
pub mod product;
pub mod tables;
