//! How the null model changes when the people with a missing call leave it.

use bytemuck::cast_slice;

use crate::genotypes::Calls;
use crate::logistic::Cholesky;
use crate::vectorized;

const LANES: usize = 8;
/// Within these, in mean square and at most, a change of the log odds is met by one Newton step.
const SMALL_SQUARE: f64 = 1e-3;
const SMALL_CHANGE: f64 = 0.5;

/// The people of a null model whose columns are orthogonal under its weights.
pub(super) struct Gaps {
    /// Each person's covariates, filled up to whole vectors.
    rows: Vec<[f64; LANES]>,
    /// Each person's weight and residual.
    fitted: Vec<[f64; 2]>,
    /// The largest magnitude in each column.
    reaches: Vec<f64>,
    information: f64,
}

impl Gaps {
    pub fn new(columns: &[&[f64]], weights: &[f64], residuals: &[f64]) -> Self {
        let vectors = columns.len().div_ceil(LANES);
        let mut rows = vec![[0.0; LANES]; weights.len() * vectors];
        for (person, row) in rows.chunks_mut(vectors).enumerate() {
            row.as_flattened_mut().iter_mut().zip(columns).for_each(|(x, c)| *x = c[person]);
        }
        let reach = |column: &&[f64]| column.iter().fold(0.0f64, |most, x| most.max(x.abs()));
        Self {
            rows,
            fitted: weights.iter().zip(residuals).map(|(&w, &r)| [w, r]).collect(),
            reaches: columns.iter().map(reach).collect(),
            information: weights.iter().sum(),
        }
    }

    /// The Newton step to the null model of the people called, and its information. `None` if
    /// the step is too long to be taken for the whole way.
    pub fn step(&self, calls: Calls) -> Option<(Vec<f64>, Cholesky)> {
        let (size, vectors) = (self.reaches.len(), self.reaches.len().div_ceil(LANES));
        // The rows of the information that is lost, and then the gradient.
        let mut lost = vec![[0.0; LANES]; (size + 1) * vectors];
        let (any, two) = calls.words();
        vectorized!(_ => for (word, (any, two)) in any.iter().zip(two).enumerate() {
            let mut missing = two & !any;
            while missing != 0 {
                let person = 64 * word + missing.trailing_zeros() as usize;
                missing &= missing - 1;
                let row = &self.rows[person * vectors..][..vectors];
                let [weight, residual] = self.fitted[person];
                for (values, sums) in row.iter().zip(lost.chunks_exact_mut(size + 1)) {
                    for (sum, x) in sums.iter_mut().zip(&row.as_flattened()[..size]) {
                        *sum = add_multiple(*sum, weight * x, values);
                    }
                    sums[size] = add_multiple(sums[size], residual, values);
                }
            }
        });
        let lost: &[f64] = cast_slice(&lost);
        let entry =
            |row: usize, at: usize| -lost[(at / LANES * (size + 1) + row) * LANES + at % LANES];
        let mut information = vec![0.0; size * size];
        for (row, entries) in information.chunks_mut(size).enumerate() {
            entries.iter_mut().enumerate().for_each(|(at, value)| *value = entry(row, at));
            entries[row] += self.information;
        }
        let factor = Cholesky::new(&information, size)?;
        let mut step: Vec<f64> = (0..size).map(|at| entry(size, at)).collect();
        factor.solve(&mut step);
        let square: f64 = step.iter().map(|by| by * by).sum();
        let change: f64 = step.iter().zip(&self.reaches).map(|(by, x)| by.abs() * x).sum();
        (square < SMALL_SQUARE && change < SMALL_CHANGE).then_some((step, factor))
    }
}

#[inline(always)]
fn add_multiple(mut sum: [f64; LANES], factor: f64, values: &[f64; LANES]) -> [f64; LANES] {
    for lane in 0..LANES {
        sum[lane] += factor * values[lane];
    }
    sum
}
