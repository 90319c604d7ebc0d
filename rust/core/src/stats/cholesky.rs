//! Symmetric positive definite systems. Work is on one thread, so sums keep a fixed order.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{MatMut, MatRef, Par};

use super::dense::{add_multiple, dot};

/// A pivot that has lost all but this share of its diagonal entry is rounding error.
const SINGULAR: f64 = 1e-12;
/// The rows that are whitened together, in the cache.
const TILE: usize = 256;

/// The lower factor, row by row.
pub struct Cholesky {
    factor: Vec<f64>,
    size: usize,
}

impl Cholesky {
    /// Reads the lower triangle of a row-major matrix. `None` if it is singular within rounding.
    pub fn new(matrix: &[f64], size: usize) -> Option<Self> {
        let mut factor = matrix.to_vec();
        let lower = MatMut::from_row_major_slice_mut(&mut factor, size, size);
        let needs = cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default());
        let mut scratch = MemBuffer::new(needs);
        let stack = MemStack::new(&mut scratch);
        cholesky_in_place(lower, Default::default(), Par::Seq, stack, Default::default()).ok()?;
        let mut pivots = factor.iter().zip(matrix).step_by(size + 1);
        pivots
            .all(|(pivot, entry)| pivot * pivot > SINGULAR * entry)
            .then_some(Self { factor, size })
    }

    fn row(&self, row: usize) -> (&[f64], f64) {
        let entries = &self.factor[row * self.size..];
        (&entries[..row], entries[row])
    }

    /// Multiplies by the inverse of the factor. A shorter vector meets the leading rows alone.
    pub fn whiten(&self, vector: &mut [f64]) {
        for row in 0..self.size.min(vector.len()) {
            let (entries, pivot) = self.row(row);
            vector[row] = (vector[row] - dot(entries, vector)) / pivot;
        }
    }

    /// Multiplies by the inverse of the matrix, or of as many leading rows as the vector has.
    pub fn solve(&self, vector: &mut [f64]) {
        self.whiten(vector);
        for row in (0..self.size.min(vector.len())).rev() {
            let (entries, pivot) = self.row(row);
            vector[row] /= pivot;
            let solved = vector[row];
            add_multiple(vector, -solved, entries);
        }
    }

    /// For each row `x` of some columns, `x' A^-1 x`.
    pub fn squared_lengths(&self, columns: &[&[f64]]) -> Vec<f64> {
        let factor = MatRef::from_row_major_slice(&self.factor, self.size, self.size);
        let (mut lengths, mut tile) = (vec![0.0; columns[0].len()], Vec::new());
        for (lengths, first) in lengths.chunks_mut(TILE).zip((0..).step_by(TILE)) {
            tile.clear();
            columns.iter().for_each(|column| tile.extend(&column[first..][..lengths.len()]));
            let rows = MatMut::from_row_major_slice_mut(&mut tile, self.size, lengths.len());
            solve_lower_triangular_in_place(factor, rows, Par::Seq);
            for whitened in tile.chunks(lengths.len()) {
                lengths.iter_mut().zip(whitened).for_each(|(length, x)| *length += x * x);
            }
        }
        lengths
    }

    pub fn inverse(&self) -> Vec<f64> {
        let mut inverse = vec![0.0; self.size * self.size];
        for (index, row) in inverse.chunks_mut(self.size.max(1)).enumerate() {
            row[index] = 1.0;
            self.solve(row);
        }
        inverse
    }

    pub fn log_determinant(&self) -> f64 {
        self.factor.iter().step_by(self.size + 1).map(|pivot| 2.0 * pivot.ln()).sum()
    }
}
