//! Small symmetric positive definite systems.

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

    /// Multiplies by the inverse of the factor.
    pub fn whiten(&self, vector: &mut [f64]) {
        for (row, factors) in self.factor.chunks(self.size).enumerate() {
            let known: f64 = factors[..row].iter().zip(&*vector).map(|(a, b)| a * b).sum();
            vector[row] = (vector[row] - known) / factors[row];
        }
    }

    /// Multiplies by the inverse of the matrix.
    pub fn solve(&self, vector: &mut [f64]) {
        self.whiten(vector);
        for row in (0..self.size).rev() {
            let known = (row + 1..self.size).map(|k| self.factor[k * self.size + row] * vector[k]);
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
