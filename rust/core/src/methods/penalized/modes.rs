//! Posterior modes under concave priors, by reweighted lasso steps from a lasso start.

use rayon::prelude::*;

use super::descent::Descent;
use super::path::solve_at;
use super::priors::Prior;
use super::problem::{Problem, Solution};
use super::walker::{self, ALONG_PATH, EXACT, Fold, Penalty, Rigour, Walker};
use crate::Result;

const MOST_REWEIGHTINGS: usize = 3000;
/// While the slopes change fast, one sweep to each set of them is enough.
const ROUGH_REWEIGHTINGS: usize = 30;
/// The spacing of the scales that are tried.
const RUNG: f64 = 0.88;
const MOST_RUNGS: usize = 72;
/// The search ends this many rungs after the last gain by the lasso or any prior.
const PATIENCE: usize = 2;

/// Each step replaces the penalty by its tangent, which lies above it, so the posterior rises.
fn climb(descent: &mut Descent, prior: Prior, d: f64, samples: f64, tolerance: f64) -> Result<()> {
    let tolerance = descent.attainable(tolerance * d / samples);
    let mut is_far = true;
    for round in 0..MOST_REWEIGHTINGS {
        let mut change = 0f64;
        for member in descent.members_mut() {
            let lasso = prior.slope(d, member.coefficient.abs()) / samples;
            if member.coefficient != 0.0 {
                change = change.max((lasso - member.lasso).abs().min(d / samples));
            }
            member.lasso = lasso;
        }
        if !prior.admits_terms() {
            descent.dismiss_idle();
        }
        if is_far {
            is_far = descent.improve(tolerance.max(change / 10.0))? > ALONG_PATH * d / samples
                && round < ROUGH_REWEIGHTINGS;
            continue;
        }
        let is_last = change <= tolerance;
        descent.solve(tolerance.max(change * 0.1))?;
        if is_last {
            return Ok(());
        }
    }
    descent.converged = false;
    Ok(())
}

/// Climbs, and lets in the terms that then want to enter. False if it stopped to wait for a pass.
fn climb_admitting(
    walker: &mut Walker,
    prior: Prior,
    samples: f64,
    tolerance: f64,
    may_wait: bool,
) -> Result<bool> {
    let d = walker.penalty.lambda * samples;
    loop {
        climb(&mut walker.descent, prior, d, samples, tolerance)?;
        match walker.admit_violators(tolerance, may_wait)? {
            None => return Ok(false),
            Some(0) => return Ok(true),
            Some(_) => walker.descent.solve(tolerance * walker.penalty.lambda)?,
        }
    }
}

/// The mode that is reached from the lasso with the slope `d` on the summed log-likelihood.
pub fn fit_mode(problem: &Problem, prior: Prior, d: f64) -> Result<Solution> {
    let (everyone, samples) = (Fold::everyone(problem), problem.samples() as f64);
    let mut walkers = [solve_at(problem, &everyone, Penalty { lambda: d / samples, alpha: 1.0 })?];
    if prior.admits_terms() {
        walker::drive(&mut walkers, &mut [()], Rigour::Certain, |walker, ()| {
            climb_admitting(walker, prior, samples, EXACT, true)
        })?;
    } else {
        climb(&mut walkers[0].descent, prior, d, samples, EXACT)?;
    }
    Ok(walkers[0].descent.solution())
}

/// How one prior, at one scale, did in each fold.
pub struct Trial {
    pub prior: usize,
    pub d: f64,
    pub held_out_losses: Vec<f64>,
    pub variants: Vec<usize>,
}

/// Cross-validates priors: at a given `scale`, or along the lasso's path until nothing gains.
/// A fold's mean loss stands in for that of everyone, so that a scale means the same in both.
pub fn try_priors(
    problem: &Problem,
    labels: &[u32],
    priors: &[Prior],
    scale: Option<f64>,
) -> Result<Vec<Trial>> {
    let (folds, samples) = (Fold::all(problem, labels)?, problem.samples() as f64);
    let (mut walkers, highest) = Walker::start(problem, &folds)?;
    let (mut trials, mut reached) = (Vec::new(), highest);
    let mut descend = |walkers: &mut [Walker], lambda: f64| {
        let from = std::mem::replace(&mut reached, lambda);
        walker::walk(walkers, &walker::ladder(from, Penalty { lambda, alpha: 1.0 }))
    };
    if let Some(scale) = scale {
        let mut order: Vec<usize> = (0..priors.len()).collect();
        order.sort_by(|&a, &b| {
            priors[b].lasso_slope(scale).total_cmp(&priors[a].lasso_slope(scale))
        });
        for index in order {
            descend(&mut walkers, priors[index].lasso_slope(scale) / samples)?;
            trials.push(try_prior(&walkers, priors, index, samples)?);
        }
        return Ok(trials);
    }
    // The last entry is the lasso's own.
    let mut records = vec![Record::default(); priors.len() + 1];
    for rung in 0..MOST_RUNGS {
        descend(&mut walkers, highest * RUNG.powi(rung as i32))?;
        records[priors.len()].note(rung, walkers.iter().map(Walker::held_out_loss).sum());
        for (index, record) in records[..priors.len()].iter_mut().enumerate() {
            if record.worsenings < record.patience() {
                trials.push(try_prior(&walkers, priors, index, samples)?);
                record.note(rung, trials[trials.len() - 1].held_out_losses.iter().sum());
            }
        }
        let is_spent =
            records[..priors.len()].iter().all(|record| record.worsenings >= record.patience());
        if is_spent || records.iter().all(|record| rung >= record.best_rung + record.patience()) {
            break;
        }
    }
    Ok(trials)
}

/// The course of one prior's held-out loss.
#[derive(Clone, Default)]
struct Record {
    lowest: f64,
    best_rung: usize,
    last: f64,
    /// The rungs in a row on which it rose.
    worsenings: usize,
}

impl Record {
    /// Changes smaller than this share are no more than the solver's tolerance.
    const NOISE: f64 = 1e-4;

    /// The first variants to enter are the likeliest to be flukes, so it waits longer for a first gain.
    fn patience(&self) -> usize {
        PATIENCE + usize::from(self.best_rung == 0)
    }

    fn note(&mut self, rung: usize, loss: f64) {
        if rung == 0 || loss < self.lowest * (1.0 - Self::NOISE) {
            (self.lowest, self.best_rung) = (loss, rung);
        }
        let has_risen = rung > 0 && loss > self.last * (1.0 + Self::NOISE);
        (self.worsenings, self.last) = (if has_risen { self.worsenings + 1 } else { 0 }, loss);
    }
}

fn try_prior(walkers: &[Walker], priors: &[Prior], index: usize, samples: f64) -> Result<Trial> {
    let (prior, d) = (priors[index], walkers[0].penalty.lambda * samples);
    let results = walkers.par_iter().with_max_len(1).map(|lasso| {
        let mode = if prior.admits_terms() {
            let mut walker = lasso.clone();
            climb_admitting(&mut walker, prior, samples, ALONG_PATH, false)?;
            walker.descent
        } else {
            let mut descent = lasso.descent.clone();
            climb(&mut descent, prior, d, samples, ALONG_PATH)?;
            descent
        };
        Ok((lasso.fold.held_out.loss(mode.log_odds()), mode.variants()))
    });
    let (held_out_losses, variants) = results.collect::<Result<Vec<_>>>()?.into_iter().unzip();
    Ok(Trial { prior: index, d, held_out_losses, variants })
}
