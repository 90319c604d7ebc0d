//! Finishes a fit at a fixed penalty by Newton steps in double precision.
//!
//! Under a weak penalty, terms in linkage disequilibrium leave the loss so flat that coordinate
//! descent crawls, and single precision cannot tell where its minimum is.

use rayon::prelude::*;

use super::active_set::Program;
use super::descent::{Descent, SAFE_STEP, covariate_ridge};
use super::lanes::Values;
use super::problem::{Problem, Solution};
use super::walker::Penalty;
use crate::stats::dense::{add_multiple, dot};
use crate::stats::family::sigmoid;
use crate::{Result, vectorized};

const MOST_STEPS: usize = 300;
/// Limits on the terms times the samples, and on the multiplications of one step.
const MOST_ENTRIES: usize = 8_000_000;
const MOST_WORK: usize = 1_000_000_000;
/// A step admits this many terms, and a quarter of those that it has.
const NEWCOMERS: usize = 64;
/// As a share of the curvature along the intercept.
const DAMPING: f64 = 1e-12;
/// The rows of the curvature that share one trip through the samples.
const BAND: usize = 16;

struct Newton<'a> {
    problem: &'a Problem<'a>,
    penalty: Penalty,
    tolerance: f64,
    dense: Vec<Vec<f64>>,
    terms: Vec<usize>,
    /// Those of the intercept and covariates, then those of the terms.
    coefficients: Vec<f64>,
}

/// From the solution `near` at the lambda `reached`, halving that at each step down to the
/// penalty's. `None` if there are too many terms for this, or if the steps run out.
pub fn finish(
    problem: &Problem,
    near: &Descent,
    reached: f64,
    penalty: Penalty,
) -> Result<Option<Solution>> {
    let mut newton = Newton {
        problem,
        penalty: Penalty { lambda: reached, ..penalty },
        tolerance: (1e-8 * penalty.lasso()).clamp(1e-14, 1e-12),
        dense: problem.dense.iter().map(|column| column.to_vec(problem.samples())).collect(),
        terms: near.members().map(|member| member.term.index).collect(),
        coefficients: near.coefficients(),
    };
    for _ in 0..MOST_STEPS {
        newton.drop_zeros();
        if !newton.is_affordable() {
            break;
        }
        newton.penalty.lambda = penalty.lambda.max(newton.penalty.lambda / 2.0);
        if !newton.step()? && newton.penalty.lambda == penalty.lambda {
            let sparse = newton.coefficients.split_off(newton.dense.len());
            let terms = newton.terms.into_iter().zip(sparse);
            return Ok(Some(problem.solution(newton.coefficients, terms, true)));
        }
    }
    Ok(None)
}

impl Newton<'_> {
    fn is_affordable(&self) -> bool {
        let (samples, size) = (self.problem.samples(), self.coefficients.len());
        samples * size <= MOST_ENTRIES && size * size * (samples + size) / 2 <= MOST_WORK
    }

    fn drop_zeros(&mut self) {
        let sparse = self.coefficients.split_off(self.dense.len());
        let kept = self.terms.iter().zip(sparse).filter(|(_, coefficient)| *coefficient != 0.0);
        let (terms, sparse): (Vec<usize>, Vec<f64>) = kept.unzip();
        self.terms = terms;
        self.coefficients.extend(sparse);
    }

    /// A row for each sample, and a column for each coefficient.
    fn design(&self) -> Result<Vec<f64>> {
        let size = self.coefficients.len();
        let mut design = vec![0.0; self.problem.samples() * size];
        let sparse = self.terms.iter().map(|&term| self.problem.values(term));
        for (place, column) in self.dense.iter().cloned().map(Ok).chain(sparse).enumerate() {
            design[place..].iter_mut().step_by(size).zip(column?).for_each(|(to, x)| *to = x);
        }
        Ok(design)
    }

    /// Adds the terms that most want to enter. A quick pass rules out all but a few.
    fn admit(&mut self, residuals: &[f64]) -> Result<()> {
        let (problem, samples) = (self.problem, residuals.len());
        let rounded = Values::new(samples, |sample| residuals[sample]);
        let sizes = problem.gradients(&[&rounded], 2)?.remove(0);
        let rounding = 1.02 * rounded.largest() * samples as f64 / 65536.0;
        let lasso = |term: usize| self.penalty.of_term(problem.factors[term])[0];
        let mut excess: Vec<f64> = sizes
            .iter()
            .enumerate()
            .map(|(t, &size)| f64::from(size) + rounding - lasso(t))
            .collect();
        self.terms.iter().for_each(|&term| excess[term] = 0.0);
        let mut suspects: Vec<usize> = (0..excess.len()).filter(|&t| excess[t] > 0.0).collect();
        suspects.sort_by(|&a, &b| excess[b].total_cmp(&excess[a]));
        let most = self.terms.len() + self.terms.len() / 4 + NEWCOMERS;
        for term in suspects {
            if dot(&problem.values(term)?, residuals).abs() > lasso(term) + self.tolerance {
                self.terms.push(term);
                self.coefficients.push(0.0);
            }
            if self.terms.len() == most {
                break;
            }
        }
        Ok(())
    }

    /// False, with no step taken, if the optimality conditions hold over all terms.
    fn step(&mut self) -> Result<bool> {
        let (problem, samples) = (self.problem, self.problem.samples() as f64);
        let signs: Vec<f64> = problem.is_case.iter().map(|&c| if c { 1.0 } else { -1.0 }).collect();
        let margins = products(&self.design()?, &self.coefficients, &signs);
        let residuals: Vec<f64> =
            margins.iter().zip(&signs).map(|(m, sign)| sign * sigmoid(-m) / samples).collect();
        self.admit(&residuals)?;

        let (design, start) = (self.design()?, &self.coefficients);
        let dense = (0..self.dense.len()).map(|column| [0.0, covariate_ridge(column, samples)]);
        let sparse = self.terms.iter().map(|&term| self.penalty.of_term(problem.factors[term]));
        let (lasso, ridge): (Vec<f64>, Vec<f64>) = dense.chain(sparse).map(|[l, r]| (l, r)).unzip();
        let mut slopes: Vec<f64> = start.iter().zip(&ridge).map(|(b, ridge)| -b * ridge).collect();
        for (row, &residual) in design.chunks(start.len()).zip(&residuals) {
            add_multiple(&mut slopes, residual, row);
        }
        let is_met = |((slope, b), lasso): ((&f64, &f64), &f64)| match *b == 0.0 {
            true => slope.abs() - lasso <= self.tolerance,
            false => (slope - lasso.copysign(*b)).abs() <= self.tolerance,
        };
        if slopes.iter().zip(start).zip(&lasso).all(is_met) {
            self.drop_zeros();
            return Ok(false);
        }

        let weights: Vec<f64> =
            margins.iter().map(|&m| sigmoid(m) * sigmoid(-m) / samples).collect();
        let mut curvature = weighted_products(&design, &weights);
        let damping = DAMPING * curvature[0][0] + f64::MIN_POSITIVE;
        (0..start.len()).for_each(|place| curvature[place][place] += ridge[place] + damping);
        let program = Program { start, lasso: &lasso, slopes, curvature, damping };
        let mut reached = program.minimise(self.tolerance / 2.0, problem.job)?;

        let objective = |at: &[f64], margins: &[f64]| {
            let losses = margins.iter().map(|m| (-m).max(0.0) + (-m.abs()).exp().ln_1p());
            let terms = at.iter().zip(&lasso).zip(&ridge);
            let penalties = terms.map(|((b, lasso), ridge)| lasso * b.abs() + ridge * b * b / 2.0);
            losses.sum::<f64>() / samples + penalties.sum::<f64>()
        };
        let to_beat = objective(start, &margins);
        for _ in 0..100 {
            let moved = products(&design, &reached, &signs);
            let is_short = moved.iter().zip(&margins).all(|(a, b)| (a - b).abs() <= SAFE_STEP);
            if is_short || objective(&reached, &moved) <= to_beat {
                self.coefficients = reached;
                break;
            }
            reached.iter_mut().zip(start).for_each(|(to, from)| *to = (*to + from) / 2.0);
        }
        Ok(true)
    }
}

/// Each sample's log odds of its own outcome.
fn products(design: &[f64], coefficients: &[f64], signs: &[f64]) -> Vec<f64> {
    let rows = design.chunks(coefficients.len()).zip(signs);
    rows.map(|(row, sign)| sign * dot(row, coefficients)).collect()
}

fn weighted_products(design: &[f64], weights: &[f64]) -> Vec<Vec<f64>> {
    let size = design.len() / weights.len();
    let mut matrix = vec![vec![0.0; size]; size];
    matrix.par_chunks_mut(BAND).enumerate().for_each(|(band, rows)| {
        vectorized!(_ => for (values, weight) in design.chunks(size).zip(weights) {
            for (row, place) in rows.iter_mut().zip(BAND * band..) {
                add_multiple(&mut row[..=place], weight * values[place], values);
            }
        });
    });
    for (row, column) in (0..size).flat_map(|row| (0..row).map(move |column| (row, column))) {
        matrix[column][row] = matrix[row][column];
    }
    matrix
}
