//! The methods that fit a model.

pub mod epistasis;
pub mod forest;
pub mod penalized;
pub mod polygenic;
