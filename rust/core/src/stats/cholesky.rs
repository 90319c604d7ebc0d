//! Symmetric positive definite systems. Work is on one thread, so sums keep a fixed order.

use super::dense::{add_multiple, dot};
use crate::vectorized;

/// A pivot that has lost all but this share of its diagonal entry is rounding error.
const SINGULAR: f64 = 1e-12;
/// The rows that are whitened together, in the cache.
const TILE: usize = 256;

/// The lower factor of a matrix that may gain and lose rows.
#[derive(Clone, Default)]
pub struct Cholesky {
    /// The triangle, row by row.
    factor: Vec<f64>,
    size: usize,
}

/// The entries in the first rows of a triangle.
pub const fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

impl Cholesky {
    /// Reads the lower triangle of a row-major matrix. `None` if it is singular within rounding.
    pub fn new(matrix: &[f64], size: usize) -> Option<Self> {
        let mut cholesky = Self { factor: Vec::with_capacity(triangle(size)), size: 0 };
        let is_definite = |row: usize| {
            let entries = &matrix[row * size..][..=row];
            cholesky.push(entries, 0.0) > SINGULAR * entries[row].abs()
        };
        (0..size).all(is_definite).then_some(cholesky)
    }

    /// Adds a row of the matrix, which ends with its diagonal entry. Returns the squared pivot,
    /// of which `least` is kept whatever the rounding.
    pub fn push(&mut self, entries: &[f64], least: f64) -> f64 {
        let known = self.factor.len();
        self.factor.extend(&entries[..self.size]);
        let (factor, row) = self.factor.split_at_mut(known);
        let square = vectorized!(_ => {
            substitute_forward(factor, row);
            entries[row.len()] - dot(row, row)
        });
        self.factor.push(square.max(least).sqrt());
        self.size += 1;
        square
    }

    /// Takes out a row and its column. Givens rotations clear what that leaves over the diagonal.
    pub fn remove(&mut self, place: usize) {
        for column in place..self.size - 1 {
            let [near, far] = [0, 1].map(|side| self.factor[triangle(column + 1) + column + side]);
            let (cos, sin) = (near / near.hypot(far), far / near.hypot(far));
            for row in column + 1..self.size {
                let pair = &mut self.factor[triangle(row) + column..][..2];
                (pair[0], pair[1]) = (cos * pair[0] + sin * pair[1], cos * pair[1] - sin * pair[0]);
            }
        }
        for row in place + 1..self.size {
            self.factor.copy_within(triangle(row)..triangle(row) + row, triangle(row - 1));
        }
        self.size -= 1;
        self.factor.truncate(triangle(self.size));
    }

    /// Multiplies by the inverse of the factor. A shorter vector meets the leading rows alone.
    pub fn whiten(&self, vector: &mut [f64]) {
        let shared = self.size.min(vector.len());
        substitute_forward(&self.factor, &mut vector[..shared]);
    }

    /// Multiplies by the inverse of the matrix, or of as many leading rows as the vector has.
    pub fn solve(&self, vector: &mut [f64]) {
        self.whiten(vector);
        for row in (0..self.size.min(vector.len())).rev() {
            let (entries, pivot) = row_of(&self.factor, row);
            vector[row] /= pivot;
            let solved = vector[row];
            add_multiple(vector, -solved, entries);
        }
    }

    /// For each row `x` of some columns, `x' A^-1 x`.
    pub fn squared_lengths(&self, columns: &[&[f64]]) -> Vec<f64> {
        let (mut lengths, mut tile) = (vec![0.0; columns[0].len()], Vec::new());
        vectorized!(_ => for (lengths, first) in lengths.chunks_mut(TILE).zip((0..).step_by(TILE)) {
            tile.clear();
            for (row, column) in columns.iter().enumerate() {
                let (entries, pivot) = row_of(&self.factor, row);
                tile.extend(&column[first..][..lengths.len()]);
                let (earlier, whitened) = tile.split_at_mut(row * lengths.len());
                for (&entry, earlier) in entries.iter().zip(earlier.chunks(lengths.len())) {
                    add_multiple(whitened, -entry, earlier);
                }
                for (length, x) in lengths.iter_mut().zip(whitened) {
                    *x *= pivot.recip();
                    *length += *x * *x;
                }
            }
        });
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
        (0..self.size).map(|row| 2.0 * row_of(&self.factor, row).1.ln()).sum()
    }
}

/// The entries before the diagonal, and the pivot.
#[inline(always)]
fn row_of(factor: &[f64], row: usize) -> (&[f64], f64) {
    let entries = &factor[triangle(row)..];
    (&entries[..row], entries[row])
}

#[inline(always)]
fn substitute_forward(factor: &[f64], vector: &mut [f64]) {
    for row in 0..vector.len() {
        let (entries, pivot) = row_of(factor, row);
        vector[row] = (vector[row] - dot(entries, vector)) / pivot;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix_of(rows: &[usize]) -> Vec<f64> {
        let entry = |a: usize, b: usize| 0.7f64.powi(a.abs_diff(b) as i32) + (a * b) as f64;
        rows.iter().flat_map(|&a| rows.iter().map(move |&b| entry(a, b))).collect()
    }

    #[test]
    fn it_solves_after_a_row_is_removed() {
        for place in 0..5 {
            let mut rows: Vec<usize> = (0..5).collect();
            let mut cholesky = Cholesky::new(&matrix_of(&rows), 5).unwrap();
            cholesky.remove(rows.remove(place));
            let (given, mut solved) = ([1.0, -2.0, 0.5, 3.0], [1.0, -2.0, 0.5, 3.0]);
            cholesky.solve(&mut solved);
            for (row, given) in matrix_of(&rows).chunks(4).zip(given) {
                assert!((dot(row, &solved) - given).abs() < 1e-10);
            }
            let length = cholesky.squared_lengths(&given.chunks(1).collect::<Vec<_>>())[0];
            assert!((length - dot(&given, &solved)).abs() < 1e-10);
        }
        assert!(Cholesky::new(&matrix_of(&[1, 2, 2]), 3).is_none());
    }
}
