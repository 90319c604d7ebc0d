//! Small symmetric positive definite systems.

use super::{TILE, add_multiple};

/// The lower factor, row by row.
pub struct Cholesky {
    factor: Vec<f64>,
    size: usize,
}

impl Cholesky {
    /// Reads the lower triangle of a row-major matrix. `None` if it is singular within rounding.
    pub fn new(matrix: &[f64], size: usize) -> Option<Self> {
        let mut factor = matrix.to_vec();
        for row in 0..size {
            for column in 0..=row {
                let known = (0..column).map(|k| factor[row * size + k] * factor[column * size + k]);
                let rest = matrix[row * size + column] - known.sum::<f64>();
                factor[row * size + column] = if column < row {
                    rest / factor[column * size + column]
                } else if rest > 1e-12 * matrix[row * size + row] {
                    rest.sqrt()
                } else {
                    return None;
                };
            }
        }
        Some(Self { factor, size })
    }

    /// Multiplies by the inverse of the factor. A shorter vector meets the leading rows alone.
    pub fn whiten(&self, vector: &mut [f64]) {
        for (row, factors) in self.factor.chunks(self.size).enumerate().take(vector.len()) {
            let known: f64 = factors[..row].iter().zip(&*vector).map(|(a, b)| a * b).sum();
            vector[row] = (vector[row] - known) / factors[row];
        }
    }

    /// For each row `x` of some columns, `x' A^-1 x`.
    pub fn squared_lengths(&self, columns: &[&[f64]]) -> Vec<f64> {
        let mut lengths = vec![0.0; columns[0].len()];
        let mut whitened = vec![Vec::new(); self.size];
        for (lengths, first) in lengths.chunks_mut(TILE).zip((0..).step_by(TILE)) {
            for (place, factors) in self.factor.chunks(self.size).enumerate() {
                let (earlier, [rest, ..]) = whitened.split_at_mut(place) else { break };
                columns[place][first..][..lengths.len()].clone_into(rest);
                earlier.iter().zip(factors).for_each(|(x, factor)| add_multiple(rest, -factor, x));
                let scale = 1.0 / factors[place];
                for (length, value) in lengths.iter_mut().zip(rest) {
                    *value *= scale;
                    *length += *value * *value;
                }
            }
        }
        lengths
    }

    /// Multiplies by the inverse of the matrix, or of as many leading rows as the vector has.
    pub fn solve(&self, vector: &mut [f64]) {
        self.whiten(vector);
        let size = self.size.min(vector.len());
        for row in (0..size).rev() {
            let known = (row + 1..size).map(|k| self.factor[k * self.size + row] * vector[k]);
            vector[row] = (vector[row] - known.sum::<f64>()) / self.factor[row * self.size + row];
        }
    }

    pub fn inverse(&self) -> Vec<f64> {
        let mut inverse = vec![0.0; self.size * self.size];
        for (index, row) in inverse.chunks_mut(self.size).enumerate() {
            row[index] = 1.0;
            self.solve(row);
        }
        inverse
    }

    pub fn log_determinant(&self) -> f64 {
        self.factor.iter().step_by(self.size + 1).map(|pivot| 2.0 * pivot.ln()).sum()
    }
}
