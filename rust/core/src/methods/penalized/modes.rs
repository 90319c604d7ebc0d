//! Posterior modes under concave priors, by reweighted lasso steps from a lasso start.

use rayon::prelude::*;

use super::descent::Descent;
use super::effort::{AVERAGED, EXACT, Effort, LARGE_MODEL};
use super::folds::{Fold, Folds};
use super::penalty::Penalty;
use super::priors::Prior;
use super::problem::{Problem, Solution};
use super::screening::{PathFit, Screening, advance_all, certify, follow_paths};
use crate::Result;

const MOST_REWEIGHTINGS: usize = 3000;
/// While the slopes change fast, one sweep to each set of them is enough.
const ROUGH_REWEIGHTINGS: usize = 30;
/// The spacing of the scales that are tried.
const STEP: f64 = 0.88;
const MOST_STEPS: usize = 72;
/// The search ends this many steps after the last gain by the lasso or any prior.
const PATIENCE: usize = 2;

/// Each step replaces the penalty by its tangent, which lies above it, so the posterior rises.
fn reweight(
    descent: &mut Descent,
    prior: Prior,
    d: f64,
    samples: f64,
    tolerance: f64,
) -> Result<()> {
    let rough = tolerance.max(Effort::FULL.trial_tolerance) * d / samples;
    let tolerance = descent.attainable(tolerance * d / samples);
    let mut is_far = true;
    for round in 0..MOST_REWEIGHTINGS {
        let mut change = 0f64;
        for member in descent.members_mut() {
            let lasso = prior.slope(d, member.coefficient.abs()) / samples;
            if member.coefficient != 0.0 {
                change = change.max((lasso - member.penalty.lasso).abs().min(d / samples));
            }
            member.penalty.lasso = lasso;
        }
        if !prior.admits_terms() {
            descent.dismiss_idle();
        }
        if is_far {
            is_far = descent.improve(tolerance.max(change / 10.0))? > rough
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

/// Reweights, and lets in the terms that then want to enter. False if it stopped to wait for a pass.
fn reach_mode(fit: &mut PathFit, prior: Prior, tolerance: f64, may_wait: bool) -> Result<bool> {
    let samples = fit.fold.problem.samples() as f64;
    loop {
        reweight(&mut fit.descent, prior, fit.penalty.lambda * samples, samples, tolerance)?;
        if !prior.admits_terms() {
            return Ok(true);
        }
        match fit.admit_violators(tolerance, may_wait)? {
            None => return Ok(false),
            Some(0) => return Ok(true),
            Some(_) => fit.descent.solve(tolerance * fit.penalty.lambda)?,
        }
    }
}

/// The lasso that a prior of this scale starts from. A fold's mean loss stands in for that of
/// everyone, so that a scale means the same in both.
fn lasso_start(fit: &PathFit, prior: Prior, scale: f64) -> Penalty {
    Penalty { lambda: prior.lasso_slope(scale) / fit.fold.problem.samples() as f64, alpha: 1.0 }
}

/// For each problem, the mode under its own prior and scale.
pub fn fit_modes(problems: &[Problem], priors: &[(Prior, f64)]) -> Result<Vec<Solution>> {
    crate::require!(priors.len() == problems.len(), "each training set needs a prior");
    let everyone = Fold::everyone(problems);
    let mut fits: Vec<PathFit> = PathFit::start(&everyone)?.into_iter().flatten().collect();
    follow_paths(fits.iter_mut().zip(priors).map(|(fit, &(prior, scale))| {
        let goal = lasso_start(fit, prior, scale);
        (fit, goal)
    }))?;
    let is_fast = problems.iter().all(|problem| problem.effort.is_fast);
    let (screening, tolerance) =
        if is_fast { (Screening::Heuristic, AVERAGED) } else { (Screening::Safe, EXACT) };
    if !is_fast {
        certify(fits.iter_mut().collect(), EXACT)?;
    }
    advance_all(fits.iter_mut().zip(priors).collect(), screening, |fit, (prior, _)| {
        reach_mode(fit, *prior, tolerance, true)
    })?;
    Ok(fits.iter().map(|fit| fit.descent.solution()).collect())
}

/// How one prior, at one scale, did in each fold.
pub struct Trial {
    pub prior: usize,
    pub scale: f64,
    pub held_out_losses: Vec<f64>,
    pub variants: Vec<usize>,
    /// What the variants add to each sample, in the fit that held it out, or else in the first.
    pub held_out_scores: Vec<f32>,
}

/// Cross-validates priors on each problem: at a given `scale`, or along the lasso's path until
/// nothing gains.
pub fn try_priors(
    problems: &[Problem],
    folds: &[Folds],
    priors: &[Prior],
    scale: Option<f64>,
) -> Result<Vec<Vec<Trial>>> {
    let all = Fold::all(problems, folds)?;
    let each = PathFit::start(&all)?.into_iter().zip(folds);
    let mut tunings: Vec<_> =
        each.map(|(fits, folds)| Tuning::new(fits, folds.labels, priors)).collect();
    match scale {
        Some(scale) => try_at_scale(&mut tunings, priors, scale)?,
        None => try_along_path(&mut tunings)?,
    }
    Ok(tunings.into_iter().map(|tuning| tuning.trials).collect())
}

fn try_at_scale(tunings: &mut [Tuning], priors: &[Prior], scale: f64) -> Result<()> {
    let mut order: Vec<usize> = (0..priors.len()).collect();
    order.sort_by(|&a, &b| priors[b].lasso_slope(scale).total_cmp(&priors[a].lasso_slope(scale)));
    for index in order {
        follow_paths(tunings.iter_mut().flat_map(|tuning| &mut tuning.fits).map(|fit| {
            let goal = lasso_start(fit, priors[index], scale);
            (fit, goal)
        }))?;
        tunings.par_iter_mut().try_for_each(|tuning| {
            tuning.trial(index).map(|trial| tuning.trials.push(Trial { scale, ..trial }))
        })?;
    }
    Ok(())
}

fn try_along_path(tunings: &mut [Tuning]) -> Result<()> {
    let mut going: Vec<_> = tunings.iter_mut().collect();
    for step in 0..MOST_STEPS {
        follow_paths(going.iter_mut().flat_map(|tuning| {
            let goal = Penalty { lambda: tuning.highest * STEP.powi(step as i32), alpha: 1.0 };
            tuning.fits.iter_mut().map(move |fit| (fit, goal))
        }))?;
        going.par_iter_mut().with_max_len(1).try_for_each(|tuning| tuning.try_step(step))?;
        going.retain(|tuning| !tuning.is_over(step));
    }
    Ok(())
}

/// One problem's search among the priors.
struct Tuning<'a> {
    /// The lasso in each fold.
    fits: Vec<PathFit<'a>>,
    labels: &'a [u32],
    highest: f64,
    priors: &'a [Prior],
    trends: Vec<LossTrend>,
    lasso_trend: LossTrend,
    trials: Vec<Trial>,
}

impl<'a> Tuning<'a> {
    fn new(fits: Vec<PathFit<'a>>, labels: &'a [u32], priors: &'a [Prior]) -> Self {
        let (highest, trends) = (fits[0].penalty.lambda, vec![LossTrend::default(); priors.len()]);
        Self {
            fits,
            labels,
            highest,
            priors,
            trends,
            lasso_trend: LossTrend::default(),
            trials: Vec::new(),
        }
    }

    fn try_step(&mut self, step: usize) -> Result<()> {
        self.lasso_trend.note(step, self.fits.iter().map(PathFit::held_out_loss).sum());
        for index in 0..self.priors.len() {
            if !self.trends[index].is_dropped() {
                let trial = self.trial(index)?;
                self.trends[index].note(step, trial.held_out_losses.iter().sum());
                self.trials.push(trial);
            }
        }
        Ok(())
    }

    fn is_over(&self, step: usize) -> bool {
        let mut trends = self.trends.iter().chain([&self.lasso_trend]);
        // Past its own best, the lasso that a prior starts from grows fast, and for little gain.
        let (lasso, is_fast) = (&self.fits[0], self.fits[0].fold.problem.effort.is_fast);
        (is_fast && self.lasso_trend.rises > 1 && lasso.descent.variants() >= LARGE_MODEL)
            || self.trends.iter().all(LossTrend::is_dropped)
            || trends.all(|trend| step >= trend.best_step + trend.patience())
    }

    fn trial(&self, index: usize) -> Result<Trial> {
        let problem = self.fits[0].fold.problem;
        let (prior, samples) = (self.priors[index], problem.samples() as f64);
        let (d, tolerance) =
            (self.fits[0].penalty.lambda * samples, problem.effort.trial_tolerance);
        let results = self.fits.par_iter().with_max_len(1).map(|lasso| {
            let mode = if prior.admits_terms() {
                let mut fit = lasso.clone();
                reach_mode(&mut fit, prior, tolerance, false)?;
                fit.descent
            } else {
                let mut descent = lasso.descent.clone();
                reweight(&mut descent, prior, d, samples, tolerance)?;
                descent
            };
            Ok((
                (lasso.fold.held_out.loss(mode.predictor()), mode.variants()),
                mode.genetic_scores(),
            ))
        });
        let ((held_out_losses, variants), scores): (_, Vec<_>) =
            results.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let own =
            |(s, &fold): (usize, &u32)| scores.get(fold as usize).unwrap_or(&scores[0])[s] as f32;
        let held_out_scores = self.labels.iter().enumerate().map(own).collect();
        Ok(Trial {
            prior: index,
            scale: prior.scale(d),
            held_out_losses,
            variants,
            held_out_scores,
        })
    }
}

/// The course of one prior's held-out loss.
#[derive(Clone, Default)]
struct LossTrend {
    lowest: f64,
    best_step: usize,
    last: f64,
    /// The steps in a row on which it rose.
    rises: usize,
}

impl LossTrend {
    /// Changes smaller than this share are no more than the solver's tolerance.
    const NOISE: f64 = 1e-4;

    /// The first variants to enter are the likeliest to be flukes, so it waits longer for a first gain.
    fn patience(&self) -> usize {
        PATIENCE + usize::from(self.best_step == 0)
    }

    fn is_dropped(&self) -> bool {
        self.rises >= self.patience()
    }

    fn note(&mut self, step: usize, loss: f64) {
        if step == 0 || loss < self.lowest * (1.0 - Self::NOISE) {
            (self.lowest, self.best_step) = (loss, step);
        }
        let has_risen = step > 0 && loss > self.last * (1.0 + Self::NOISE);
        (self.rises, self.last) = (if has_risen { self.rises + 1 } else { 0 }, loss);
    }
}
