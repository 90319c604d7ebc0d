//! The one dense logistic solver: Newton steps, halved until they gain.

mod cholesky;

use crate::kernels::dense::{add_multiple, dot};
use std::borrow::Cow;

pub use cholesky::Cholesky;

const MAX_STEPS: usize = 60;
const TOLERANCE: f64 = 1e-8;
/// The rows that are worked on together, in the cache.
const TILE: usize = 256;

pub struct Problem<'a> {
    /// The design's columns, one of them ones if there is to be an intercept.
    pub columns: &'a [&'a [f64]],
    pub is_case: &'a [bool],
    /// Half of `ridge[j]` times the squared coefficient is taken off the log-likelihood.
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
    /// The risks, the residuals and the weights.
    rows: [Vec<f64>; 3],
    information: Cholesky,
    log_likelihood: f64,
    objective: f64,
}

#[inline(always)]
pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

impl Problem<'_> {
    /// `None` if the columns are collinear.
    pub fn fit(&self) -> Option<Fit> {
        self.fit_from(vec![0.0; self.columns.len()], None)
    }

    /// From a guess. With `people`, each row stands for so many.
    pub fn fit_from(&self, start: Vec<f64>, people: Option<&[f64]>) -> Option<Fit> {
        let mut point = self.evaluate(start, people)?;
        // With the plain information in place of the true curvature, Firth's steps shrink slowly.
        for _ in 0..if self.firth { 4 * MAX_STEPS } else { MAX_STEPS } {
            let step = self.newton_step(&point);
            let length = step.iter().fold(0.0f64, |longest, change| longest.max(change.abs()));
            if length < TOLERANCE {
                return Some(point.into_fit(true));
            }
            let floor = point.objective - 1e-12 * point.objective.abs();
            let mut trials = (0..20).filter_map(|halvings| {
                let moved = point.coefficients.iter().zip(&step);
                let moved = moved.map(|(at, by)| at + by * 0.5f64.powi(halvings));
                self.evaluate(moved.collect(), people)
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
        let mut point = self.evaluate(start, None)?;
        let step = self.newton_step(&point);
        point.coefficients.iter_mut().zip(step).for_each(|(value, by)| *value += by);
        Some(point.into_fit(false))
    }

    fn evaluate(&self, coefficients: Vec<f64>, people: Option<&[f64]>) -> Option<Point> {
        let (size, rows) = (self.columns.len(), self.is_case.len());
        let mut risks = vec![0.0; rows];
        for (column, &coefficient) in self.columns.iter().zip(&coefficients) {
            add_multiple(&mut risks, coefficient, column);
        }
        let (mut residuals, mut weights) = (vec![0.0; rows], vec![0.0; rows]);
        let mut log_likelihood = 0.0;
        for (row, (value, &case)) in risks.iter_mut().zip(self.is_case).enumerate() {
            let (people, odds) = (people.map_or(1.0, |people| people[row]), (-value.abs()).exp());
            let against = if case { -*value } else { *value };
            log_likelihood -= people * (against.max(0.0) + odds.ln_1p());
            let (likelier, rarer) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
            let miss = if against > 0.0 { likelier } else { rarer };
            residuals[row] = if case { people * miss } else { -people * miss };
            weights[row] = people * likelier * rarer;
            *value = if *value > 0.0 { likelier } else { rarer };
        }
        let (mut matrix, mut weighted) = (vec![0.0; size * size], vec![0.0; rows.min(TILE)]);
        for first in (0..rows).step_by(TILE) {
            let tile = first..rows.min(first + TILE);
            for (row, column) in self.columns.iter().enumerate() {
                let products = column[tile.clone()].iter().zip(&weights[tile.clone()]);
                weighted.iter_mut().zip(products).for_each(|(product, (x, w))| *product = x * w);
                for (entry, other) in matrix[row * size..][..=row].iter_mut().zip(self.columns) {
                    *entry += dot(&weighted[..tile.len()], &other[tile.clone()]);
                }
            }
        }
        matrix.iter_mut().step_by(size + 1).zip(self.ridge).for_each(|(entry, r)| *entry += r);
        let information = Cholesky::new(&matrix, size)?;
        let shrinkage: f64 = coefficients.iter().zip(self.ridge).map(|(b, r)| r * b * b).sum();
        let prior = if self.firth { information.log_determinant() } else { 0.0 };
        let objective = log_likelihood + (prior - shrinkage) / 2.0;
        let rows = [risks, residuals, weights];
        Some(Point { coefficients, rows, information, log_likelihood, objective })
    }

    fn newton_step(&self, point: &Point) -> Vec<f64> {
        let [risks, residuals, weights] = &point.rows;
        let mut residuals = Cow::from(residuals);
        if self.firth {
            let lengths = point.information.squared_lengths(self.columns);
            for (row, residual) in residuals.to_mut().iter_mut().enumerate() {
                *residual += weights[row] * lengths[row] * (0.5 - risks[row]);
            }
        }
        let slopes = self.columns.iter().zip(self.ridge).zip(&point.coefficients);
        let mut step: Vec<f64> = slopes.map(|((x, r), b)| dot(x, &residuals) - r * b).collect();
        point.information.solve(&mut step);
        step
    }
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

    /// The slope and its variance for a table of (controls, cases) without and with an exposure.
    fn fit_table(table: [usize; 4], firth: bool) -> Fit {
        let cells: Vec<usize> = (0..4).flat_map(|cell| vec![cell; table[cell]]).collect();
        let exposed: Vec<f64> = cells.iter().map(|cell| (cell / 2) as f64).collect();
        let is_case: Vec<bool> = cells.iter().map(|cell| cell % 2 == 1).collect();
        let columns: [&[f64]; 2] = [&vec![1.0; cells.len()], &exposed];
        Problem { columns: &columns, is_case: &is_case, ridge: &[0.0; 2], firth }.fit().unwrap()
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
