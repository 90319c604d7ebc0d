//! A variant's model in double precision, for what the quick tests cannot settle.

use super::estimate::Effects;
use super::scan::{Group, Trait};
use super::tiles::{Column, values};
use crate::stats::family::Outcome;
use crate::stats::regression::{Fit, Problem};

/// Keeps a covariate finite that separates the people called at one variant.
const RIDGE: f64 = 1e-5;
/// Newton's steps converge so fast that one of this chi-square leaves nothing to speak of.
const LAST_STEP: f64 = 0.02;
const MOST_STEPS: usize = 5;

/// On the people called. The covariates' coefficients are changes from the null model.
pub(super) struct Dense {
    outcome: Outcome,
    offset: Vec<f64>,
    columns: Vec<Vec<f64>>,
    terms: usize,
}

impl Dense {
    pub fn new(group: &Group, null: &Trait, terms: &[Column], missing: &[u32]) -> Self {
        let is_called = |&member: &usize| missing.binary_search(&group.people[member]).is_err();
        let called: Vec<usize> = (0..group.people.len()).filter(is_called).collect();
        let pick = |column: &[f64]| called.iter().map(|&member| column[member]).collect();
        let gather = |term: &Column| {
            called.iter().map(|&at| f64::from(values(term)[group.people[at] as usize])).collect()
        };
        let covariates = group.columns[usize::from(!null.outcome.has_intercept())..].iter();
        Self {
            outcome: null.outcome.select(&called),
            offset: pick(null.predictor),
            columns: covariates
                .map(|column| pick(column))
                .chain(terms.iter().map(gather))
                .collect(),
            terms: terms.len(),
        }
    }

    /// The effects and the log-likelihood, if they converge. `start` always has an intercept.
    pub fn fit(&self, start: &[f64], firth: bool) -> Option<(Effects, f64)> {
        let fit = self.solve(start, |problem, start| Problem { firth, ..problem }.fit_from(start));
        fit.filter(|fit| fit.converged).map(|fit| (self.effects(&fit), fit.log_likelihood))
    }

    /// From a start that is already close.
    pub fn polish(&self, start: &[f64]) -> Option<Effects> {
        let mut coefficients = start.to_vec();
        for _ in 0..MOST_STEPS {
            let Some(fit) = self.solve(&coefficients, |problem, start| problem.step_from(start))
            else {
                break;
            };
            let (effects, mut step) = (self.effects(&fit), self.effects(&fit));
            let before = &coefficients[coefficients.len() - self.terms..];
            step.beta.iter_mut().zip(before).for_each(|(beta, before)| *beta -= before);
            if step.wald() < LAST_STEP {
                return Some(effects);
            }
            coefficients = fit.coefficients;
        }
        self.fit(start, false).map(|(effects, _)| effects)
    }

    fn effects(&self, fit: &Fit) -> Effects {
        Effects::of_fit(&fit.coefficients, &fit.covariance, self.terms)
    }

    fn solve(
        &self,
        start: &[f64],
        solver: impl FnOnce(Problem, Vec<f64>) -> Option<Fit>,
    ) -> Option<Fit> {
        let columns: Vec<&[f64]> = self.columns.iter().map(Vec::as_slice).collect();
        let (ridge, offset) = (vec![RIDGE; columns.len() - self.terms], Some(&self.offset[..]));
        self.outcome.with_family(|family| {
            let problem = Problem { offset, ridge: &ridge, ..Problem::new(family, &columns) };
            solver(problem, start[start.len() - columns.len()..].to_vec())
        })
    }
}
