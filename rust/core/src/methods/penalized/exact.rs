//! Finishes a fit at a fixed penalty by Newton steps in double precision.
//!
//! Under a weak penalty, terms in linkage disequilibrium leave the loss so flat that coordinate
//! descent crawls, and single precision cannot tell where its minimum is.

use super::active_set::Program;
use super::descent::{Descent, SAFE_STEP};
use super::penalty::{Penalty, TermPenalty};
use super::problem::{Problem, Solution};
use crate::Result;
use crate::stats::dense::{add_multiple, dot};
use crate::stats::family::Family;
use crate::stats::regression::weighted_products;

const MOST_STEPS: usize = 300;
/// Limits on the terms times the samples, and on the multiplications of one step.
const MOST_ENTRIES: usize = 8_000_000;
const MOST_WORK: usize = 1_000_000_000;
/// A step admits this many terms, and a quarter of those that it has.
const ADMISSIONS: usize = 64;
/// As a share of the mean weight.
const DAMPING: f64 = 1e-12;

struct Newton<'a> {
    problem: &'a Problem<'a>,
    family: &'a dyn Family,
    penalty: Penalty,
    tolerance: f64,
    terms: Vec<usize>,
    /// Those of the intercept and covariates, then those of the terms.
    coefficients: Vec<f64>,
    columns: Vec<Vec<f64>>,
}

/// From the solution `near` at the lambda `reached`, halving that at each step down to the
/// penalty's. `None` if there are too many terms for this, or if the steps run out.
pub fn finish(
    problem: &Problem,
    near: &Descent,
    reached: f64,
    penalty: Penalty,
) -> Result<Option<Solution>> {
    let active: Vec<_> = near.members().filter(|member| member.coefficient != 0.0).collect();
    if !is_affordable(problem.samples(), problem.dense.len() + active.len()) {
        return Ok(None);
    }
    problem.outcome.with_family(|family| {
        let mut newton = Newton {
            problem,
            family,
            penalty: Penalty { lambda: reached, ..penalty },
            tolerance: (1e-8 * penalty.lasso()).clamp(1e-14, 1e-12),
            terms: Vec::new(),
            coefficients: near.coefficients()[..problem.dense.len()].to_vec(),
            columns: problem.dense.iter().map(|column| problem.layout.to_vec(column)).collect(),
        };
        for member in active {
            newton.push(member.term.index, member.coefficient, problem.values(member.term.index)?);
        }
        newton.run(penalty.lambda)
    })
}

fn is_affordable(samples: usize, size: usize) -> bool {
    samples * size <= MOST_ENTRIES && size * size * (samples + size) / 2 <= MOST_WORK
}

impl Newton<'_> {
    fn run(mut self, lambda: f64) -> Result<Option<Solution>> {
        for _ in 0..MOST_STEPS {
            self.penalty.lambda = lambda.max(self.penalty.lambda / 2.0);
            let has_moved = self.step()?;
            self.drop_zeros();
            if !has_moved && self.penalty.lambda == lambda {
                let sparse = self.coefficients.split_off(self.problem.dense.len());
                let terms = self.terms.into_iter().zip(sparse);
                return Ok(Some(self.problem.solution(self.coefficients, terms, true)));
            } else if !is_affordable(self.problem.samples(), self.columns.len()) {
                break;
            }
        }
        Ok(None)
    }

    fn push(&mut self, term: usize, coefficient: f64, column: Vec<f64>) {
        self.terms.push(term);
        self.coefficients.push(coefficient);
        self.columns.push(column);
    }

    fn drop_zeros(&mut self) {
        let dense = self.problem.dense.len();
        let sparse =
            self.coefficients.split_off(dense).into_iter().zip(self.columns.split_off(dense));
        for (term, (coefficient, column)) in std::mem::take(&mut self.terms).into_iter().zip(sparse)
        {
            if coefficient != 0.0 {
                self.push(term, coefficient, column);
            }
        }
    }

    fn predictor(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut predictor = vec![0.0; self.problem.samples()];
        coefficients
            .iter()
            .zip(&self.columns)
            .for_each(|(&b, x)| add_multiple(&mut predictor, b, x));
        predictor
    }

    fn penalties(&self) -> Vec<TermPenalty> {
        let (problem, samples) = (self.problem, self.problem.samples() as f64);
        let dense = (0..problem.dense.len()).map(|column| TermPenalty::of_dense(column, samples));
        let sparse = self.terms.iter().map(|&term| self.penalty.of_term(problem.factors[term]));
        let mut penalties: Vec<_> = dense.chain(sparse).collect();
        // A shift that the likelihood ignores is held at zero.
        penalties[0].ridge = f64::from(!problem.outcome.has_intercept());
        penalties
    }

    /// Adds the terms that most want to enter. A quick pass rules out all but a few.
    fn admit(&mut self, residuals: &[f64]) -> Result<()> {
        let (problem, penalty) = (self.problem, self.penalty);
        let rounded = problem.layout.values(|sample| residuals[sample]);
        let mut sizes = vec![0.0; problem.terms()];
        Problem::pass(vec![(problem, &rounded, &mut sizes)], 2)?;
        self.terms.iter().for_each(|&term| sizes[term] = f32::NEG_INFINITY);
        let rounding = 1.02 * rounded.largest() * residuals.len() as f64 / 65536.0;
        let lasso = |term: usize| penalty.of_term(problem.factors[term]).lasso;
        let excess = |term: usize| f64::from(sizes[term]) + rounding - lasso(term);
        let mut candidates: Vec<usize> = (0..sizes.len()).filter(|&t| excess(t) > 0.0).collect();
        candidates.sort_by(|&a, &b| excess(b).total_cmp(&excess(a)));
        let most = self.terms.len() + self.terms.len() / 4 + ADMISSIONS;
        for term in candidates {
            let column = problem.values(term)?;
            if dot(&column, residuals).abs() > lasso(term) + self.tolerance {
                self.push(term, 0.0, column);
            }
            if self.terms.len() == most {
                break;
            }
        }
        Ok(())
    }

    /// Whole rows of the mean loss's second derivatives.
    fn curvature(&self, predictor: &[f64], weights: &[f64]) -> Vec<Vec<f64>> {
        let columns: Vec<&[f64]> = self.columns.iter().map(Vec::as_slice).collect();
        let (mut lower, size) = (weighted_products(&columns, weights), columns.len());
        self.family.correct_information(predictor, &columns, &mut lower);
        let entry = |a: usize, b: usize| lower[a.max(b) * size + a.min(b)] / weights.len() as f64;
        (0..size).map(|row| (0..size).map(|column| entry(row, column)).collect()).collect()
    }

    /// False, with no step taken, if the optimality conditions hold over all terms.
    fn step(&mut self) -> Result<bool> {
        let (predictor, samples) =
            (self.predictor(&self.coefficients), self.problem.samples() as f64);
        let [mut residuals, mut weights] = [(); 2].map(|()| vec![0.0; predictor.len()]);
        self.family.gradient_and_weights(&predictor, &mut residuals, &mut weights);
        residuals.iter_mut().for_each(|residual| *residual /= samples);
        self.admit(&residuals)?;

        let (start, penalties) = (&self.coefficients, self.penalties());
        let mut slopes: Vec<f64> = self.columns.iter().map(|x| dot(x, &residuals)).collect();
        let violation = |place: usize| penalties[place].violation(start[place], slopes[place]);
        if (0..start.len()).all(|place| violation(place) <= self.tolerance) {
            return Ok(false);
        }

        let mut curvature = self.curvature(&predictor, &weights);
        let damping = DAMPING * weights.iter().sum::<f64>() / samples + f64::MIN_POSITIVE;
        for (place, penalty) in penalties.iter().enumerate() {
            curvature[place][place] += penalty.ridge + damping;
            slopes[place] -= penalty.ridge * start[place];
        }
        let lasso: Vec<f64> = penalties.iter().map(|penalty| penalty.lasso).collect();
        let program = Program { start, lasso: &lasso, slopes, curvature, damping };
        let mut reached = program.minimise(self.tolerance / 2.0, self.problem.job)?;

        let objective = |at: &[f64], predictor: &[f64]| {
            let penalties = penalties.iter().zip(at).map(|(penalty, &b)| penalty.at(b));
            self.family.loss(predictor) / samples + penalties.sum::<f64>()
        };
        let to_beat = objective(start, &predictor);
        for _ in 0..100 {
            let moved = self.predictor(&reached);
            let is_short = moved.iter().zip(&predictor).all(|(a, b)| (a - b).abs() <= SAFE_STEP);
            if is_short || objective(&reached, &moved) <= to_beat {
                self.coefficients = reached;
                break;
            }
            reached.iter_mut().zip(start).for_each(|(to, from)| *to = (*to + from) / 2.0);
        }
        Ok(true)
    }
}
