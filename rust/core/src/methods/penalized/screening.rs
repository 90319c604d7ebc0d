//! Finds the terms that must join a working set, with few passes over the genotypes.
//!
//! A pass gives every term's gradient. Afterwards a gradient moves only as far as the residuals
//! do, so a term is checked again only once it may have reached its penalty.

use rayon::prelude::*;

use super::cluster::Member;
use super::descent::Descent;
use super::folds::Fold;
use super::penalty::{Penalty, TermPenalty};
use super::problem::Problem;
use super::values::Values;
use crate::Result;

/// A pass costs about as much as checking this share of the variants one by one.
const PASS_COST: f64 = 0.08;
const MOST_ADMISSIONS: usize = 1000;
/// The widest spacing of penalties, for where only the last one matters.
const WIDEST_STEP: f64 = 0.85;

/// How far a gradient is taken to move with the residuals.
#[derive(Clone, Copy, PartialEq)]
pub enum Screening {
    /// A few standard deviations, which is enough along a path.
    Heuristic,
    /// The bound of Cauchy and Schwarz, which makes the check of optimality complete.
    Safe,
}

/// One fold's fit at a point of its path.
#[derive(Clone)]
pub struct PathFit<'a> {
    pub fold: &'a Fold<'a>,
    pub descent: Descent<'a>,
    pub penalty: Penalty,
    /// The size of a term's gradient is at most its entry plus `drift`. Working terms have -inf.
    bounds: Vec<f32>,
    drift: f64,
    /// The drift for each unit of distance that the residuals move from `seen`.
    rate: f64,
    seen: Values,
    /// The terms checked since the last pass.
    checks: usize,
    is_solved: bool,
}

impl<'a> PathFit<'a> {
    /// Fits what is not penalised. The folds of each problem then stand at the least lasso
    /// penalty that admits nothing more to any of them.
    pub fn start(folds: &'a [Vec<Fold<'a>>]) -> Result<Vec<Vec<Self>>> {
        let each = folds.par_iter().map(|folds| folds.par_iter().map(Self::unpenalised).collect());
        let mut fits: Vec<Vec<Self>> = each.collect::<Result<_>>()?;
        renew_bounds(fits.iter_mut().flatten().collect(), Screening::Heuristic)?;
        fits.par_iter_mut().for_each(|fits| {
            let lambda = fits.iter().map(Self::first_entry).fold(0.0, f64::max);
            fits.iter_mut().for_each(|fit| fit.penalty.lambda = lambda);
        });
        Ok(fits)
    }

    fn unpenalised(fold: &'a Fold<'a>) -> Result<Self> {
        let (problem, mut descent) = (fold.problem, Descent::new(fold.problem, &fold.training));
        for term in (0..problem.terms()).filter(|&term| problem.factors[term] == 0.0) {
            descent.admit(Member::new(problem.term(term), TermPenalty::default()))?;
        }
        descent.solve(1e-7)?;
        Ok(Self {
            penalty: Penalty { lambda: 0.0, alpha: 1.0 },
            bounds: vec![0.0; problem.terms()],
            seen: descent.residuals().clone(),
            drift: 0.0,
            rate: 0.0,
            checks: 0,
            is_solved: false,
            fold,
            descent,
        })
    }

    fn first_entry(&self) -> f64 {
        let terms = self.bounds.iter().zip(&self.fold.problem.factors).filter(|(_, f)| **f > 0.0);
        let entries = terms.map(|(&bound, &f)| (f64::from(bound) + self.drift) / f64::from(f));
        entries.fold(1e-12, f64::max)
    }

    pub fn held_out_loss(&self) -> f64 {
        self.fold.held_out.loss(self.descent.predictor())
    }

    pub fn set_penalty(&mut self, penalty: Penalty) {
        for member in self.descent.members_mut() {
            member.penalty = penalty.of_term(self.fold.problem.factors[member.term.index]);
        }
        (self.penalty, self.is_solved) = (penalty, false);
    }

    /// Sets the next penalty of a path, and guesses at the solution.
    pub fn step_to(&mut self, penalty: Penalty) -> Result<()> {
        self.set_penalty(penalty);
        self.update_drift();
        for member in self.descent.dismiss_idle() {
            self.bounds[member.term.index] = (member.gradient.abs() - self.drift) as f32;
        }
        self.descent.extrapolate_path()
    }

    /// Solves to a share of the penalty. False if it stopped to wait for a pass.
    pub fn solve(&mut self, tolerance: f64) -> Result<bool> {
        for _ in 0..MOST_ADMISSIONS {
            match self.admit_violators(tolerance, true)? {
                None => return Ok(false),
                Some(0) if self.is_solved => return Ok(true),
                Some(_) => self.descent.solve(tolerance * self.penalty.lasso())?,
            }
            self.is_solved = true;
        }
        self.descent.converged = false;
        Ok(true)
    }

    /// The number of terms admitted, or `None` if it may wait for a pass and that is cheaper.
    pub fn admit_violators(&mut self, tolerance: f64, may_wait: bool) -> Result<Option<usize>> {
        self.update_drift();
        let (problem, lasso, drift) =
            (self.fold.problem, self.penalty.lasso() as f32, self.drift as f32);
        let mut candidates = Vec::new();
        let chunks = self.bounds.chunks(64).zip(problem.factors.chunks(64));
        crate::vectorized!(_ => for (chunk, (bounds, factors)) in chunks.enumerate() {
            let flags = bounds.iter().zip(factors).map(|(bound, f)| bound + drift > lasso * f);
            let mut flags = flags.enumerate().fold(0, |all, (bit, flag)| all | u64::from(flag) << bit);
            while flags != 0 {
                candidates.push(64 * chunk + flags.trailing_zeros() as usize);
                flags &= flags - 1;
            }
        });
        let affordable = PASS_COST * problem.variants() as f64 + 200.0;
        if may_wait && self.checks > 0 && (self.checks + candidates.len()) as f64 > affordable {
            return Ok(None);
        }
        self.checks += candidates.len() + 1;
        let margin = self.descent.attainable(tolerance * self.penalty.lasso());
        let mut admitted = 0;
        let gradients = problem.gradients_of(&candidates, self.descent.residuals())?;
        for (index, gradient) in candidates.into_iter().zip(gradients) {
            let penalty = self.penalty.of_term(problem.factors[index]);
            self.bounds[index] = (gradient.abs() - self.drift) as f32;
            if gradient.abs() > penalty.lasso + margin {
                problem.job.check()?;
                self.descent.admit(Member::new(problem.term(index), penalty))?;
                self.bounds[index] = f32::NEG_INFINITY;
                admitted += 1;
            }
        }
        self.is_solved &= admitted == 0;
        Ok(Some(admitted))
    }

    fn update_drift(&mut self) {
        self.drift += self.rate * self.seen.distance(self.descent.residuals());
        self.seen.clone_from(self.descent.residuals());
    }
}

/// One pass over the genotypes, for all these fits.
fn renew_bounds(mut fits: Vec<&mut PathFit>, screening: Screening) -> Result<()> {
    let digits = if screening == Screening::Safe { 2 } else { 1 };
    let requests =
        fits.iter_mut().map(|fit| (fit.fold.problem, fit.descent.residuals(), &mut fit.bounds[..]));
    Problem::pass(requests.collect(), digits)?;
    for fit in fits {
        fit.descent.members().for_each(|member| fit.bounds[member.term.index] = f32::NEG_INFINITY);
        fit.seen.clone_from(fit.descent.residuals());
        let term_length = (fit.fold.problem.samples() as f64).sqrt();
        fit.rate = if screening == Screening::Safe {
            term_length
        } else {
            fit.fold.problem.effort.deviations
        };
        let rounding = 1.01 * fit.seen.largest() / 256f64.powi(digits as i32);
        (fit.drift, fit.checks) = (fit.rate * rounding * term_length, 0);
    }
    Ok(())
}

/// Runs each fit until `advance` returns true, with a shared pass whenever the rest are waiting.
pub fn advance_all<'a, T: Send>(
    mut waiting: Vec<(&mut PathFit<'a>, T)>,
    screening: Screening,
    advance: impl Fn(&mut PathFit<'a>, &mut T) -> Result<bool> + Sync,
) -> Result<()> {
    while !waiting.is_empty() {
        let each = waiting.into_par_iter().with_max_len(1);
        let left =
            each.map(|(fit, mut state)| Ok((!advance(fit, &mut state)?).then_some((fit, state))));
        waiting = left.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        renew_bounds(waiting.iter_mut().map(|(fit, _)| &mut **fit).collect(), screening)?;
    }
    Ok(())
}

/// Takes each fit to its goal, through penalties that are evenly spaced in the logarithm.
pub fn follow_paths<'a, 'f: 'a>(
    goals: impl Iterator<Item = (&'a mut PathFit<'f>, Penalty)>,
) -> Result<()> {
    let with_path = |(fit, goal): (&'a mut PathFit<'f>, Penalty)| {
        let ratio = fit.penalty.lasso() / goal.lasso();
        let steps = (-ratio.ln() / WIDEST_STEP.ln()).ceil().max(1.0);
        let penalty = move |left: usize| Penalty {
            lambda: goal.lambda * ratio.powf(left as f64 / steps),
            ..goal
        };
        (fit, ((0..steps as usize).rev().map(penalty), false))
    };
    advance_all(goals.map(with_path).collect(), Screening::Heuristic, |fit, (path, has_begun)| {
        let tolerance = fit.fold.problem.effort.path_tolerance;
        while !std::mem::replace(has_begun, true) || fit.solve(tolerance)? {
            let Some(penalty) = path.next() else { return Ok(true) };
            fit.step_to(penalty)?;
        }
        Ok(false)
    })
}

/// Solves each fit's present problem closely, and checks it against every term.
pub fn certify(mut fits: Vec<&mut PathFit>, tolerance: f64) -> Result<()> {
    let solve = |fit: &mut &mut PathFit| fit.descent.solve(tolerance * fit.penalty.lasso());
    fits.par_iter_mut().with_max_len(1).try_for_each(solve)?;
    renew_bounds(fits.iter_mut().map(|fit| &mut **fit).collect(), Screening::Safe)?;
    let fits = fits.into_iter().map(|fit| (fit, ())).collect();
    advance_all(fits, Screening::Safe, |fit, ()| fit.solve(tolerance))
}
