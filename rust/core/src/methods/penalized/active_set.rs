//! The exact minimum of a small quadratic plus lasso penalties, by moving between active sets.

use crate::stats::cholesky::Cholesky;
use crate::stats::dense::add_multiple;
use crate::{Job, Result};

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
        let (mut active, mut factor) = (Vec::<(usize, f64)>::new(), Cholesky::default());
        let is_free = |&term: &usize| at[term] != 0.0 || self.lasso[term] == 0.0;
        let mut entering: Vec<_> = (0..size).filter(is_free).map(|t| (t, at[t].signum())).collect();
        for _ in 0..20 * size {
            for (term, sign) in entering.drain(..) {
                job.check()?;
                active.push((term, sign));
                let row = active.iter().map(|&(other, _)| self.curvature[term][other]);
                factor.push(&row.collect::<Vec<_>>(), self.damping);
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
