//! Finds the terms that must join a working set, with few passes over the genotypes.
//!
//! A pass gives every term's gradient. Afterwards a gradient moves only as far as the residuals
//! do, so a term is looked at again only once it may have reached its penalty. Along a path, "may"
//! is a few standard deviations of that movement. For a solution that is returned, it is the bound
//! of Cauchy and Schwarz, which makes the check of the optimality conditions complete.

use rayon::prelude::*;

use super::cluster::Member;
use super::descent::Descent;
use super::lanes::Values;
use super::likelihood::Likelihood;
use super::problem::Problem;
use crate::Result;

const DEVIATIONS: f64 = 2.0;
/// A pass costs about as much as looking at this share of the variants one by one.
const PASS_COST: f64 = 0.08;
const MOST_ADMISSIONS: usize = 1000;
/// The widest spacing of penalties, for where only the last one matters.
const STRIDE: f64 = 0.85;

/// Tolerances of the optimality conditions, as shares of the penalty.
pub const ALONG_PATH: f64 = 1e-2;
pub const AVERAGED: f64 = 1e-4;
pub const EXACT: f64 = 1e-7;

#[derive(Clone, Copy)]
pub struct Penalty {
    pub lambda: f64,
    pub alpha: f64,
}

impl Penalty {
    pub fn lasso(self) -> f64 {
        self.lambda * self.alpha
    }

    pub fn of_term(self, factor: f32) -> [f64; 2] {
        [self.lasso(), self.lambda - self.lasso()].map(|part| part * f64::from(factor))
    }
}

/// The people whom a walker learns from, and those that it is judged on.
pub struct Fold {
    training: Likelihood,
    pub held_out: Likelihood,
}

impl Fold {
    pub fn everyone(problem: &Problem) -> Self {
        Self::new(problem, |_| false)
    }

    /// `labels` gives each sample's fold, from 0.
    pub fn all(problem: &Problem, labels: &[u32]) -> Result<Vec<Self>> {
        crate::require!(labels.len() == problem.samples(), "each sample needs a fold");
        let folds = 0..=labels.iter().copied().max().unwrap_or(0);
        Ok(folds.map(|fold| Self::new(problem, |sample| labels[sample] == fold)).collect())
    }

    fn new(problem: &Problem, is_held_out: impl Fn(usize) -> bool) -> Self {
        Self {
            training: Likelihood::new(problem.is_case, |sample| !is_held_out(sample)),
            held_out: Likelihood::new(problem.is_case, is_held_out),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rigour {
    Likely,
    Certain,
}

#[derive(Clone)]
pub struct Walker<'a> {
    problem: &'a Problem<'a>,
    pub fold: &'a Fold,
    pub descent: Descent<'a>,
    pub penalty: Penalty,
    /// The size of a term's gradient is at most its entry plus `drift`. Working terms have -inf.
    bounds: Vec<f32>,
    drift: f64,
    /// The drift for each unit of distance that the residuals move from `seen`.
    rate: f64,
    seen: Values,
    /// The terms looked at since the last pass.
    looks: usize,
    is_solved: bool,
}

impl<'a> Walker<'a> {
    /// Walkers that have fitted what is not penalised, and the least lasso penalty that admits
    /// nothing more to any of them.
    pub fn start(problem: &'a Problem<'a>, folds: &'a [Fold]) -> Result<(Vec<Self>, f64)> {
        let start = |fold: &'a Fold| {
            let mut descent = Descent::new(problem, &fold.training);
            for term in (0..problem.terms()).filter(|&term| problem.factors[term] == 0.0) {
                descent.admit(Member::new(problem.term(term), [0.0; 2]))?;
            }
            descent.solve(1e-7)?;
            let (penalty, seen) =
                (Penalty { lambda: 0.0, alpha: 1.0 }, descent.residuals().clone());
            let (bounds, drift, rate, looks, is_solved) = (Vec::new(), 0.0, 0.0, 0, false);
            Ok(Self {
                problem,
                fold,
                descent,
                penalty,
                bounds,
                drift,
                rate,
                seen,
                looks,
                is_solved,
            })
        };
        let mut walkers: Vec<Self> = folds.par_iter().map(start).collect::<Result<_>>()?;
        survey(walkers.iter_mut().collect(), Rigour::Likely)?;
        let entry = |walker: &Self| {
            let terms = walker.bounds.iter().zip(&problem.factors).filter(|(_, f)| **f > 0.0);
            terms
                .map(|(&bound, &f)| (f64::from(bound) + walker.drift) / f64::from(f))
                .fold(1e-12, f64::max)
        };
        let highest = walkers.iter().map(entry).fold(0.0, f64::max);
        Ok((walkers, highest))
    }

    pub fn held_out_loss(&self) -> f64 {
        self.fold.held_out.loss(self.descent.log_odds())
    }

    /// Sets the penalty, without solving.
    pub fn aim(&mut self, penalty: Penalty) {
        for member in self.descent.members_mut() {
            [member.lasso, member.ridge] = penalty.of_term(self.problem.factors[member.term.index]);
        }
        (self.penalty, self.is_solved) = (penalty, false);
    }

    /// Sets the next penalty of a path, and guesses at the solution.
    pub fn step_to(&mut self, penalty: Penalty) -> Result<()> {
        self.aim(penalty);
        self.catch_up();
        for member in self.descent.dismiss_idle() {
            self.bounds[member.term.index] = (member.gradient.abs() - self.drift) as f32;
        }
        self.descent.anticipate()
    }

    /// Solves to a share of the penalty. False if it stopped to wait for a pass.
    pub fn settle(&mut self, tolerance: f64) -> Result<bool> {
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
        self.catch_up();
        let (lasso, drift) = (self.penalty.lasso() as f32, self.drift as f32);
        let mut suspects = Vec::new();
        let chunks = self.bounds.chunks(64).zip(self.problem.factors.chunks(64));
        crate::vectorized!(_ => for (chunk, (bounds, factors)) in chunks.enumerate() {
            let flags = bounds.iter().zip(factors).map(|(bound, f)| bound + drift > lasso * f);
            if flags.clone().fold(false, |any, flag| any | flag) {
                suspects.extend(flags.zip(64 * chunk..).filter(|(flag, _)| *flag).map(|(_, t)| t));
            }
        });
        let affordable = PASS_COST * self.problem.variants() as f64 + 200.0;
        if may_wait && self.looks > 0 && (self.looks + suspects.len()) as f64 > affordable {
            return Ok(None);
        }
        self.looks += suspects.len() + 1;
        let margin = self.descent.attainable(tolerance * self.penalty.lasso());
        let mut admitted = 0;
        let gradients = self.problem.look_at(&suspects, self.descent.residuals())?;
        for (index, gradient) in suspects.into_iter().zip(gradients) {
            let penalty = self.penalty.of_term(self.problem.factors[index]);
            self.bounds[index] = (gradient.abs() - self.drift) as f32;
            if gradient.abs() > penalty[0] + margin {
                self.problem.job.check()?;
                self.descent.admit(Member::new(self.problem.term(index), penalty))?;
                self.bounds[index] = f32::NEG_INFINITY;
                admitted += 1;
            }
        }
        self.is_solved &= admitted == 0;
        Ok(Some(admitted))
    }

    fn catch_up(&mut self) {
        self.drift += self.rate * self.seen.distance(self.descent.residuals());
        self.seen.clone_from(self.descent.residuals());
    }
}

/// One pass over the genotypes, which renews the bounds of all these walkers.
pub fn survey(mut walkers: Vec<&mut Walker>, rigour: Rigour) -> Result<()> {
    let Some(problem) = walkers.first().map(|walker| walker.problem) else { return Ok(()) };
    let digits = if rigour == Rigour::Certain { 2 } else { 1 };
    walkers.iter_mut().for_each(|walker| walker.bounds = Vec::new());
    let residuals: Vec<_> = walkers.iter().map(|walker| walker.descent.residuals()).collect();
    let (gradients, samples) = (problem.gradients(&residuals, digits)?, problem.samples() as f64);
    for (walker, mut bounds) in walkers.into_iter().zip(gradients) {
        walker.descent.members().for_each(|member| bounds[member.term.index] = f32::NEG_INFINITY);
        walker.seen.clone_from(walker.descent.residuals());
        // A standardised term has the length sqrt(samples).
        walker.rate = if rigour == Rigour::Certain { samples.sqrt() } else { DEVIATIONS };
        let rounding = 1.01 * walker.seen.largest() / 256f64.powi(digits as i32);
        walker.drift = walker.rate * rounding * samples.sqrt();
        (walker.bounds, walker.looks) = (bounds, 0);
    }
    Ok(())
}

/// Runs each walker until `advance` returns true, with a shared pass whenever the rest are waiting.
pub fn drive<'a, T: Send>(
    walkers: &mut [Walker<'a>],
    states: &mut [T],
    rigour: Rigour,
    advance: impl Fn(&mut Walker<'a>, &mut T) -> Result<bool> + Sync,
) -> Result<()> {
    let mut waiting: Vec<_> = walkers.iter_mut().zip(states).collect();
    while !waiting.is_empty() {
        let each = waiting.into_par_iter().with_max_len(1);
        let left =
            each.map(|(walker, state)| Ok((!advance(walker, state)?).then_some((walker, state))));
        waiting = left.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        survey(waiting.iter_mut().map(|(walker, _)| &mut **walker).collect(), rigour)?;
    }
    Ok(())
}

/// Takes every walker down through some penalties.
pub fn walk(walkers: &mut [Walker], penalties: &[Penalty]) -> Result<()> {
    let mut taken = vec![0; walkers.len()];
    drive(walkers, &mut taken, Rigour::Likely, |walker, taken| {
        while *taken == 0 || walker.settle(ALONG_PATH)? {
            let Some(&penalty) = penalties.get(*taken) else { return Ok(true) };
            walker.step_to(penalty)?;
            *taken += 1;
        }
        Ok(false)
    })
}

/// Solves each walker's present problem closely, and checks it against every term.
pub fn certify(walkers: &mut [Walker], tolerance: f64) -> Result<()> {
    let solve = |walker: &mut Walker| walker.descent.solve(tolerance * walker.penalty.lasso());
    walkers.par_iter_mut().with_max_len(1).try_for_each(solve)?;
    survey(walkers.iter_mut().collect(), Rigour::Certain)?;
    let mut states = vec![(); walkers.len()];
    drive(walkers, &mut states, Rigour::Certain, |walker, ()| walker.settle(tolerance))
}

/// Penalties from just under `from` down to `to`, evenly spaced in the logarithm.
pub fn ladder(from: f64, to: Penalty) -> Vec<Penalty> {
    let steps = ((to.lambda / from).ln() / STRIDE.ln()).ceil().max(1.0);
    let rung = |left: usize| to.lambda * (from / to.lambda).powf(left as f64 / steps);
    (0..steps as usize).rev().map(|left| Penalty { lambda: rung(left), ..to }).collect()
}
