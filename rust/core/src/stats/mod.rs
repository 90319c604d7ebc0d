//! Statistics on plain arrays.

pub mod chi_square;
pub mod cholesky;
pub mod cox;
pub mod dense;
pub mod exchange;
pub mod exp;
pub mod f_ratio;
pub mod family;
pub mod metrics;
pub mod regression;
