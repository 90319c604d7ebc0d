//! How a null model changes when the people with a missing call leave it.

use fearless_simd::{f32x16, prelude::*};

use crate::base::memory;
use crate::base::simd::prefetch;
use crate::stats::cholesky::Cholesky;
use crate::{Result, vectorized};

const LANES: usize = 16;
/// The rows of a product that are summed together, in registers.
const TILE: usize = 4;
/// Outweighs rounding, so that a level of a covariate may lose all of its people.
pub(super) const FAINT_RIDGE: f64 = 1e-6;

#[derive(Clone, Copy, Default, bytemuck::Zeroable)]
#[repr(align(64))]
struct Lanes([f32; LANES]);

/// The people of null models whose columns are orthogonal under their common weights.
pub(super) struct Gaps {
    /// Each sample's covariates times the root of its weight, and then its residuals over it.
    /// The products of these are its part in the information and in the gradients.
    rows: Vec<Lanes>,
    covariates: usize,
    traits: usize,
    information: f64,
}

/// Among the people called.
pub(super) struct Remainder {
    /// Of the covariates.
    pub information: Cholesky,
    /// Trait after trait, the slope in each covariate.
    pub gradients: Vec<f64>,
    /// For each trait, the squared residuals of those who left, over their weights.
    pub lost_squares: Vec<f64>,
}

impl Gaps {
    pub fn new(
        samples: usize,
        people: &[u32],
        columns: &[&[f64]],
        weights: &[f64],
        residuals: &[Vec<f64>],
    ) -> Result<Self> {
        let vectors = (columns.len() + residuals.len()).div_ceil(LANES);
        let mut rows = memory::zeroed::<Lanes>(samples * vectors)?;
        for (member, &sample) in people.iter().enumerate() {
            let root = weights[member].sqrt().max(1e-10);
            let values = columns.iter().map(|column| root * column[member]);
            let values = values.chain(residuals.iter().map(|column| column[member] / root));
            for (place, value) in values.enumerate() {
                rows[sample as usize * vectors + place / LANES].0[place % LANES] = value as f32;
            }
        }
        let information = weights.iter().sum();
        Ok(Self { rows, covariates: columns.len(), traits: residuals.len(), information })
    }

    pub fn without(&self, missing: &[u32]) -> Option<Remainder> {
        let (size, vectors) = (self.covariates, (self.covariates + self.traits).div_ceil(LANES));
        let lost = vectorized!(simd => self.products(simd, missing, vectors));
        let entry =
            |row: usize, at: usize| f64::from(lost[row * vectors + at / LANES].0[at % LANES]);
        let mut information = vec![0.0; size * size];
        for (row, entries) in information.chunks_mut(size).enumerate() {
            entries[..=row].iter_mut().enumerate().for_each(|(at, value)| *value = -entry(row, at));
            entries[row] += self.information * (1.0 + FAINT_RIDGE);
        }
        let traits = size..size + self.traits;
        let squares = size.next_multiple_of(TILE);
        Some(Remainder {
            information: Cholesky::new(&information, size)?,
            gradients: traits
                .clone()
                .flat_map(|at| (0..size).map(move |row| -entry(row, at)))
                .collect(),
            lost_squares: traits.map(|at| entry(squares, at)).collect(),
        })
    }

    /// Each covariate times the whole row, summed over the missing calls; and last, the squares.
    #[inline(always)]
    fn products<S: Simd>(&self, simd: S, missing: &[u32], vectors: usize) -> Vec<Lanes> {
        let squares = self.covariates.next_multiple_of(TILE);
        let mut products = vec![Lanes::default(); (squares + 1) * vectors];
        missing.iter().for_each(|&sample| prefetch(&self.rows[sample as usize * vectors]));
        for vector in 0..vectors {
            for top in (0..self.covariates).step_by(TILE) {
                let mut sums = [f32x16::splat(simd, 0.0); TILE + 1];
                for &sample in missing {
                    let row = &self.rows[sample as usize * vectors..];
                    let values = f32x16::load_array_ref(simd, &row[vector].0);
                    let factors = &row[top / LANES].0[top % LANES..][..TILE];
                    for (sum, &factor) in sums.iter_mut().zip(factors) {
                        *sum = values.mul_add(factor, *sum);
                    }
                    sums[TILE] = values.mul_add(values, sums[TILE]);
                }
                for (place, sum) in sums.iter().enumerate() {
                    let row = if place < TILE { top + place } else { squares };
                    products[row * vectors + vector].0 = sum.to_array();
                }
            }
        }
        products
    }
}
