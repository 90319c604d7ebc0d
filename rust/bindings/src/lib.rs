//! `genoprofile._core`: converts arguments, releases the GIL, calls the core and maps its errors.

#![allow(clippy::module_inception, reason = "each file holds one Python submodule of its name")]

mod arrays;
mod association;
mod epistasis;
mod forest;
mod formats;
mod genotypes;
mod job;
mod locks;
mod mixed;
mod penalized;
mod polygenic;
mod scoring;
mod simulate;
mod sketch;
mod stats;
mod stores;
mod structure;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        association::association, epistasis::epistasis, forest::forest, formats::formats,
        genotypes::genotypes, locks::locks, mixed::mixed, penalized::penalized,
        polygenic::polygenic, scoring::scoring, simulate::simulate, sketch::sketch, stats::stats,
        stores::stores, structure::structure,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The name of the vector instructions in use.
    #[pyo3::pyfunction]
    fn simd_level() -> &'static str {
        genoprofile_core::base::simd::CHOSEN.0
    }
}
