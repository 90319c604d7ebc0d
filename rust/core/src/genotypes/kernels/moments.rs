//! The sums from which a variant's mean, variance and imputation quality follow.

use rayon::prelude::*;

use super::counts::count_view;
use crate::genotypes::{StoreBuffers, View};
use crate::{Job, Result};

/// The samples called, the sum of their dosages, and the sum of the squares.
pub type Moments = [f64; 3];

pub fn moments(view: &View, job: &Job) -> Result<Vec<Moments>> {
    if !view.has_dosages() {
        let counts = count_view(view, std::slice::from_ref(view.everyone()), job)?;
        let of = |[zero, one, two, _]: [u32; 4]| [zero + one + two, one + 2 * two, one + 4 * two];
        return Ok(counts.into_iter().map(|counts| of(counts).map(f64::from)).collect());
    }
    job.expect(view.variants());
    let room = || (StoreBuffers::default(), vec![0.0; view.samples()]);
    let sums = (0..view.variants()).into_par_iter().map_init(room, |(buffers, row), variant| {
        view.exact_dosages(variant, buffers, row)?;
        let called = row.iter().filter(|dosage| !dosage.is_nan()).map(|&dosage| f64::from(dosage));
        let sums =
            called.fold([0.0; 3], |[n, sum, squares], x| [n + 1.0, sum + x, squares + x * x]);
        job.advance(1).map(|()| sums)
    });
    sums.collect()
}
