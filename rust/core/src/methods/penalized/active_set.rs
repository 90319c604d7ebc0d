//! The exact minimum of a small quadratic plus lasso penalties, by moving between active sets.

use crate::stats::dense::{add_multiple, dot};
use crate::{Job, Result};

/// The lower Cholesky factor of a matrix that gains and loses rows.
#[derive(Default)]
struct Factor(Vec<Vec<f64>>);

impl Factor {
    fn forward(&self, vector: &mut [f64]) {
        for (place, row) in self.0.iter().enumerate() {
            vector[place] = (vector[place] - dot(&row[..place], vector)) / row[place];
        }
    }

    fn solve(&self, vector: &mut [f64]) {
        self.forward(vector);
        for (place, row) in self.0.iter().enumerate().rev() {
            vector[place] /= row[place];
            let value = vector[place];
            add_multiple(&mut vector[..place], -value, row);
        }
    }

    /// The new row ends with its diagonal entry, of which `least` is kept whatever the rounding.
    fn push(&mut self, mut row: Vec<f64>, least: f64) {
        self.forward(&mut row);
        let (known, last) = row.split_at_mut(self.0.len());
        last[0] = (last[0] - dot(known, known)).max(least).sqrt();
        self.0.push(row);
    }

    /// Each later row is left one entry too long, which a Givens rotation clears.
    fn remove(&mut self, place: usize) {
        self.0.remove(place);
        for column in place..self.0.len() {
            let (near, far) = (self.0[column][column], self.0[column][column + 1]);
            let (cos, sin) = (near / near.hypot(far), far / near.hypot(far));
            for row in &mut self.0[column..] {
                let (near, far) = (row[column], row[column + 1]);
                (row[column], row[column + 1]) = (cos * near + sin * far, cos * far - sin * near);
            }
            self.0[column].pop();
        }
    }
}

/// A quadratic around `start`, plus `lasso |b|` for each coefficient.
pub struct Program<'a> {
    pub start: &'a [f64],
    pub lasso: &'a [f64],
    /// The downward slope at the start.
    pub slopes: Vec<f64>,
    /// Whole rows, with `damping` on the diagonal, so that collinear terms leave it definite.
    pub curvature: Vec<Vec<f64>>,
    pub damping: f64,
}

impl Program<'_> {
    pub fn minimise(mut self, tolerance: f64, job: &Job) -> Result<Vec<f64>> {
        let (size, mut at) = (self.start.len(), self.start.to_vec());
        // Each active coefficient, with the sign that it keeps.
        let (mut active, mut factor) = (Vec::<(usize, f64)>::new(), Factor::default());
        let is_free = |&term: &usize| at[term] != 0.0 || self.lasso[term] == 0.0;
        let mut entering: Vec<_> = (0..size).filter(is_free).map(|t| (t, at[t].signum())).collect();
        for _ in 0..20 * size {
            for (term, sign) in entering.drain(..) {
                job.check()?;
                active.push((term, sign));
                let row = active.iter().map(|&(other, _)| self.curvature[term][other]);
                factor.push(row.collect(), self.damping);
            }
            job.check()?;
            let pull = |&(term, sign): &(usize, f64)| self.slopes[term] - self.lasso[term] * sign;
            let mut step: Vec<f64> = active.iter().map(pull).collect();
            factor.solve(&mut step);
            let (mut share, mut blocked) = (1.0, None);
            for (place, (&(term, sign), &by)) in active.iter().zip(&step).enumerate() {
                if self.lasso[term] > 0.0 && by * sign < 0.0 && -at[term] / by <= share {
                    (share, blocked) = (-at[term] / by, Some(place));
                }
            }
            for (&(term, _), by) in active.iter().zip(step) {
                at[term] += share * by;
                add_multiple(&mut self.slopes, -share * by, &self.curvature[term]);
            }
            if let Some(place) = blocked {
                at[active.remove(place).0] = 0.0;
                factor.remove(place);
                continue;
            }
            // The damping alone must not give weight to the copy of an active term.
            let moved: f64 = at.iter().zip(self.start).map(|(to, from)| (to - from).abs()).sum();
            let excess = |term: usize| self.slopes[term].abs() - self.lasso[term];
            let idle = (0..size).filter(|&term| active.iter().all(|&(other, _)| other != term));
            match idle.max_by(|&a, &b| excess(a).total_cmp(&excess(b))) {
                Some(term) if excess(term) > tolerance + self.damping * moved => {
                    entering.push((term, self.slopes[term].signum()));
                }
                _ => break,
            }
        }
        Ok(at)
    }
}
