//! The one dense solver, for any [`Family`]: Newton steps, halved until they gain.

use std::borrow::Cow;

use super::cholesky::Cholesky;
use super::dense::{add_multiple, dot};
use super::family::Family;
use crate::vectorized;

const MAX_STEPS: usize = 60;
const TOLERANCE: f64 = 1e-8;
/// The rows that are worked on together, in the cache.
const TILE: usize = 256;

#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub family: &'a dyn Family,
    /// The design's columns, one of them ones if there is to be an intercept.
    pub columns: &'a [&'a [f64]],
    /// A fixed part of each sample's predictor.
    pub offset: Option<&'a [f64]>,
    /// Half of `ridge[j]` times the squared coefficient is taken off the log-likelihood. Columns
    /// past its end have none.
    pub ridge: &'a [f64],
    /// Firth's correction, which keeps estimates finite under separation.
    pub firth: bool,
}

pub struct Fit {
    pub coefficients: Vec<f64>,
    /// The inverse of the information, row by row.
    pub covariance: Vec<f64>,
    /// Without any penalty.
    pub log_likelihood: f64,
    /// False under separation, unless a penalty tames it.
    pub converged: bool,
}

struct Point {
    coefficients: Vec<f64>,
    predictor: Vec<f64>,
    gradient: Vec<f64>,
    weights: Vec<f64>,
    information: Cholesky,
    log_likelihood: f64,
    objective: f64,
}

impl<'a> Problem<'a> {
    /// With no offset and no penalty.
    pub fn new(family: &'a dyn Family, columns: &'a [&'a [f64]]) -> Self {
        Self { family, columns, offset: None, ridge: &[], firth: false }
    }

    /// `None` if the columns are collinear.
    pub fn fit(&self) -> Option<Fit> {
        self.fit_from(vec![0.0; self.columns.len()])
    }

    pub fn fit_from(&self, start: Vec<f64>) -> Option<Fit> {
        self.fit_within(start, TOLERANCE)
    }

    /// Stops once no coefficient would move by `tolerance`, on the family's scale.
    pub fn fit_within(&self, start: Vec<f64>, tolerance: f64) -> Option<Fit> {
        let (mut point, tolerance) = (self.evaluate(start)?, tolerance * self.family.scale());
        let mut last = vec![0.0; self.columns.len()];
        // With the plain information in place of the true curvature, Firth's steps shrink slowly.
        for _ in 0..if self.firth { 4 * MAX_STEPS } else { MAX_STEPS } {
            let mut step = self.newton_step(&point);
            if step.iter().all(|change| change.abs() < tolerance) {
                return Some(point.into_fit(true));
            }
            if self.firth {
                // With few carriers the prior bends as much as the likelihood, and steps swing.
                let swing = (dot(&step, &last) / dot(&last, &last).max(1e-300)).clamp(-1.0, 0.0);
                last.clone_from(&step);
                step.iter_mut().for_each(|change| *change /= 1.0 - swing);
            }
            let floor = point.objective - 1e-12 * point.objective.abs();
            let mut trials = (0..20).filter_map(|halvings| {
                let moved = point.coefficients.iter().zip(&step);
                self.evaluate(moved.map(|(at, by)| at + by * 0.5f64.powi(halvings)).collect())
            });
            match trials.find(|trial| trial.objective >= floor) {
                Some(better) => point = better,
                None => break,
            }
        }
        Some(point.into_fit(false))
    }

    /// One full step, with the covariance where it began. From a null fit it gives the score test.
    pub fn step_from(&self, start: Vec<f64>) -> Option<Fit> {
        let mut point = self.evaluate(start)?;
        let step = self.newton_step(&point);
        add_multiple(&mut point.coefficients, 1.0, &step);
        Some(point.into_fit(false))
    }

    fn evaluate(&self, coefficients: Vec<f64>) -> Option<Point> {
        let (size, rows) = (self.columns.len(), self.family.samples());
        let mut predictor = self.offset.map_or_else(|| vec![0.0; rows], <[f64]>::to_vec);
        for (column, &coefficient) in self.columns.iter().zip(&coefficients) {
            add_multiple(&mut predictor, coefficient, column);
        }
        let (mut gradient, mut weights) = (vec![0.0; rows], vec![0.0; rows]);
        self.family.gradient_and_weights(&predictor, &mut gradient, &mut weights);
        let mut matrix = weighted_products(self.columns, &weights);
        if size > 0 {
            self.family.correct_information(&predictor, self.columns, &mut matrix);
        }
        matrix.iter_mut().step_by(size + 1).zip(self.ridge).for_each(|(entry, r)| *entry += r);
        let information = Cholesky::new(&matrix, size)?;
        let shrinkage: f64 = coefficients.iter().zip(self.ridge).map(|(b, r)| r * b * b).sum();
        let prior = if self.firth { information.log_determinant() } else { 0.0 };
        let log_likelihood = -self.family.loss(&predictor);
        let objective = log_likelihood + (prior - shrinkage) / 2.0;
        Some(Point {
            coefficients,
            predictor,
            gradient,
            weights,
            information,
            log_likelihood,
            objective,
        })
    }

    fn newton_step(&self, point: &Point) -> Vec<f64> {
        let mut gradient = Cow::from(&point.gradient);
        if self.firth && !self.columns.is_empty() {
            let lengths = point.information.squared_lengths(self.columns);
            for (row, slope) in gradient.to_mut().iter_mut().enumerate() {
                let leverage = point.weights[row] * lengths[row];
                *slope += leverage * self.family.skewness(point.predictor[row]) / 2.0;
            }
        }
        let mut step: Vec<f64> = self.columns.iter().map(|x| dot(x, &gradient)).collect();
        let penalties = self.ridge.iter().zip(&point.coefficients);
        step.iter_mut().zip(penalties).for_each(|(slope, (r, b))| *slope -= r * b);
        point.information.solve(&mut step);
        step
    }
}

/// The lower triangle of `X' W X`, row-major.
pub fn weighted_products(columns: &[&[f64]], weights: &[f64]) -> Vec<f64> {
    let (size, rows) = (columns.len(), weights.len());
    let (mut matrix, mut weighted) = (vec![0.0; size * size], vec![0.0; rows.min(TILE)]);
    vectorized!(_ => for first in (0..rows).step_by(TILE) {
        let tile = first..rows.min(first + TILE);
        for (row, column) in columns.iter().enumerate() {
            let products = column[tile.clone()].iter().zip(&weights[tile.clone()]);
            weighted.iter_mut().zip(products).for_each(|(product, (x, w))| *product = x * w);
            for (entry, other) in matrix[row * size..][..=row].iter_mut().zip(columns) {
                *entry += dot(&weighted[..tile.len()], &other[tile.clone()]);
            }
        }
    });
    matrix
}

impl Point {
    fn into_fit(self, converged: bool) -> Fit {
        let Self { coefficients, information, log_likelihood, .. } = self;
        Fit { coefficients, covariance: information.inverse(), log_likelihood, converged }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::family::Binomial;

    /// The slope and its variance for a table of (controls, cases) without and with an exposure.
    fn fit_table(table: [usize; 4], firth: bool) -> Fit {
        let cells: Vec<usize> = (0..4).flat_map(|cell| vec![cell; table[cell]]).collect();
        let exposed: Vec<f64> = cells.iter().map(|cell| (cell / 2) as f64).collect();
        let is_case: Vec<bool> = cells.iter().map(|cell| cell % 2 == 1).collect();
        let columns: [&[f64]; 2] = [&vec![1.0; cells.len()], &exposed];
        let family = Binomial::new(&is_case);
        Problem { firth, ..Problem::new(&family, &columns) }.fit().unwrap()
    }

    #[test]
    fn a_table_gives_its_odds_ratio() {
        let fit = fit_table([40, 10, 20, 25], false);
        assert!(fit.converged && (fit.coefficients[1] - 5f64.ln()).abs() < 1e-7);
        assert!((fit.covariance[3] - (0.025 + 0.1 + 0.05 + 0.04)).abs() < 1e-7);
    }

    #[test]
    fn firth_adds_a_half_to_each_cell() {
        assert!(!fit_table([40, 10, 0, 5], false).converged);
        let fit = fit_table([40, 10, 0, 5], true);
        assert!((fit.coefficients[1] - (40.5 * 5.5 / 10.5 / 0.5f64).ln()).abs() < 1e-6);
    }
}
