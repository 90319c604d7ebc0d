//! How the null model changes when the people with a missing call leave it.

use fearless_simd::{f32x16, prelude::*};

use crate::base::simd::prefetch;
use crate::genotypes::Calls;
use crate::stats::cholesky::Cholesky;
use crate::vectorized;

const LANES: usize = 16;
/// The rows of a product that are summed together, in registers.
const TILE: usize = 4;
/// Within these, in mean square and at most, a change of the log odds is met by one Newton step.
const SMALL_SQUARE: f64 = 1e-3;
const SMALL_CHANGE: f64 = 0.5;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([f32; LANES]);

/// The people of a null model whose columns are orthogonal under its weights.
pub(super) struct Gaps {
    /// Each person's covariates times the root of their weight, and then their residual over it.
    /// The products of these are the person's part in the information and in the gradient.
    rows: Vec<Lanes>,
    /// The largest magnitude in each column.
    reaches: Vec<f64>,
    information: f64,
}

impl Gaps {
    pub fn new(columns: &[&[f64]], weights: &[f64], residuals: &[f64]) -> Self {
        let vectors = (columns.len() + 1).div_ceil(LANES);
        let mut rows = vec![Lanes::default(); weights.len() * vectors];
        for (person, row) in rows.chunks_mut(vectors).enumerate() {
            let root = weights[person].sqrt().max(1e-10);
            let values = columns.iter().map(|column| root * column[person]);
            for (place, value) in values.chain([residuals[person] / root]).enumerate() {
                row[place / LANES].0[place % LANES] = value as f32;
            }
        }
        let reach = |column: &&[f64]| column.iter().fold(0.0f64, |most, x| most.max(x.abs()));
        Self {
            rows,
            reaches: columns.iter().map(reach).collect(),
            information: weights.iter().sum(),
        }
    }

    /// The Newton step to the null model of the people called, and its information. `None` if
    /// the step is too long to be taken for the whole way.
    pub fn step(&self, calls: Calls) -> Option<(Vec<f64>, Cholesky)> {
        let size = self.reaches.len();
        let lost = vectorized!(simd => self.products(simd, calls));
        let vectors = (size + 1).div_ceil(LANES);
        let entry =
            |row: usize, at: usize| -f64::from(lost[row * vectors + at / LANES].0[at % LANES]);
        let mut information = vec![0.0; size * size];
        for (row, entries) in information.chunks_mut(size).enumerate() {
            entries[..=row].iter_mut().enumerate().for_each(|(at, value)| *value = entry(row, at));
            entries[row] += self.information;
        }
        let factor = Cholesky::new(&information, size)?;
        let mut step: Vec<f64> = (0..size).map(|at| entry(size, at)).collect();
        factor.solve(&mut step);
        let square: f64 = step.iter().map(|by| by * by).sum();
        let change: f64 = step.iter().zip(&self.reaches).map(|(by, x)| by.abs() * x).sum();
        (square < SMALL_SQUARE && change < SMALL_CHANGE).then_some((step, factor))
    }

    /// The lower triangle of the products of the rows, summed over the missing calls.
    #[inline(always)]
    fn products<S: Simd>(&self, simd: S, calls: Calls) -> Vec<Lanes> {
        let (size, (any, two)) = (self.reaches.len() + 1, calls.words());
        let (vectors, mut starts) = (size.div_ceil(LANES), Vec::with_capacity(4 * any.len()));
        for (word, (any, two)) in any.iter().zip(two).enumerate() {
            let mut missing = two & !any;
            while missing != 0 {
                let start = (64 * word + missing.trailing_zeros() as usize) * vectors;
                prefetch(&self.rows[start]);
                starts.push(start);
                missing &= missing - 1;
            }
        }
        let mut products = vec![Lanes::default(); size.next_multiple_of(TILE) * vectors];
        for top in (0..size).step_by(TILE) {
            for vector in 0..=top / LANES {
                let mut sums = [f32x16::splat(simd, 0.0); TILE];
                for &start in &starts {
                    let values = f32x16::load_array_ref(simd, &self.rows[start + vector].0);
                    let factors = &self.rows[start + top / LANES].0[top % LANES..][..TILE];
                    for (sum, &factor) in sums.iter_mut().zip(factors) {
                        *sum = values.mul_add(factor, *sum);
                    }
                }
                for (row, sum) in sums.into_iter().enumerate() {
                    products[(top + row) * vectors + vector].0 = sum.to_array();
                }
            }
        }
        products
    }
}
