//! What every other module stands on.

pub mod error;
pub mod job;
pub mod memory;
pub mod random;
pub mod simd;
pub mod transpose;
