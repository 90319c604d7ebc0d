//! The elastic net: at one penalty, or chosen by cross-model selection and averaging (CMSA).

use super::descent::Descent;
use super::effort::{AVERAGED, EXACT, LARGE_MODEL};
use super::exact;
use super::folds::{Fold, Folds};
use super::penalty::Penalty;
use super::problem::{Problem, Solution};
use super::screening::{PathFit, Screening, advance_all, certify, follow_paths};
use crate::Result;

/// Under this lasso penalty, Newton's steps are quicker than coordinate descent.
const WEAK: f64 = 1e-3;
/// Ridge does not help a lasso whose variants each gain this much log-likelihood in new people.
const SPARSE_GAIN: f64 = 1.0;

/// Minimises the mean loss plus the penalty. Also says whether the solution was small enough to
/// be finished in double precision.
pub fn fit_fixed(problem: &Problem, penalty: Penalty) -> Result<(Solution, bool)> {
    let everyone = Fold::everyone(std::slice::from_ref(problem));
    let mut fit = PathFit::start(&everyone)?.remove(0).remove(0);
    let strong = Penalty { lambda: penalty.lambda.max(WEAK / penalty.alpha), ..penalty };
    follow_paths([(&mut fit, strong)].into_iter())?;
    if let Some(solution) = exact::finish(problem, &fit.descent, strong.lambda, penalty)? {
        return Ok((solution, true));
    }
    follow_paths([(&mut fit, penalty)].into_iter())?;
    certify(vec![&mut fit], EXACT)?;
    Ok((fit.descent.solution(), false))
}

/// How the penalty is sought.
pub struct Search<'a> {
    pub alphas: &'a [f64],
    /// Stops at the first alpha that is no better.
    pub while_gaining: bool,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub lambda: f64,
    pub variants: usize,
    pub held_out_loss: f64,
}

#[derive(Default)]
pub struct Curve {
    pub points: Vec<Point>,
    pub best: usize,
}

impl Curve {
    /// A fold stops a twentieth of the path after its lowest held-out loss, once it has taken a
    /// quarter. A large model stops as soon as it is clearly overfitted: each further step adds
    /// more variants, and the more so the more people there are.
    fn is_finished(&self, fold: &Fold) -> bool {
        let (steps, overfitting) = (fold.problem.effort.steps, fold.problem.effort.overfitting);
        let (taken, last) = (self.points.len(), self.points[self.points.len() - 1]);
        let fall = fold.held_out.log_likelihood_ratio(last.held_out_loss, self.lowest());
        let is_overfitted = last.variants >= LARGE_MODEL && fall > overfitting;
        taken == steps || is_overfitted || (taken > self.best + steps / 20 && taken >= steps / 4)
    }

    fn lowest(&self) -> f64 {
        self.points[self.best].held_out_loss
    }
}

#[derive(Default)]
pub struct Averaged {
    /// For each alpha tried, the curve of each fold.
    pub curves: Vec<Vec<Curve>>,
    /// The alpha with the lowest mean held-out loss.
    pub chosen: usize,
    /// Each fold's solution at its own best penalty. Their mean is the model.
    pub solutions: Vec<Solution>,
    /// What the variants of each solution add to each sample's predictor.
    pub genetic_scores: Vec<Vec<f64>>,
}

/// One problem's search among the alphas.
struct Progress<'a> {
    start: Vec<PathFit<'a>>,
    best: Vec<PathFit<'a>>,
    found: Averaged,
    is_over: bool,
}

impl<'a> Progress<'a> {
    fn record(&mut self, fits: Vec<PathFit<'a>>, curves: Vec<Curve>, search: &Search) {
        let loss = |curves: &[Curve]| curves.iter().map(Curve::lowest).sum::<f64>();
        let found = &mut self.found;
        if found.curves.get(found.chosen).is_none_or(|best| loss(&curves) < loss(best)) {
            let gains = fits.iter().zip(&curves).map(|(fit, curve)| {
                let (first, best) = (curve.points[0].held_out_loss, curve.points[curve.best]);
                let gain = fit.fold.training.log_likelihood_ratio(first, best.held_out_loss);
                gain - SPARSE_GAIN * best.variants as f64
            });
            self.is_over = fits[0].fold.problem.effort.is_fast
                && search.while_gaining
                && gains.sum::<f64>() > 0.0;
            (found.chosen, self.best) = (found.curves.len(), fits);
        } else {
            self.is_over = search.while_gaining;
        }
        found.curves.push(curves);
    }
}

/// Fits each problem as if it were alone, but with shared passes.
pub fn fit_averaged(
    problems: &[Problem],
    folds: &[Folds],
    search: &Search,
) -> Result<Vec<Averaged>> {
    crate::require!(!search.alphas.is_empty(), "an alpha is needed");
    let folds = Fold::all(problems, folds)?;
    let begin =
        |start| Progress { start, best: Vec::new(), found: Averaged::default(), is_over: false };
    let mut all: Vec<Progress> = PathFit::start(&folds)?.into_iter().map(begin).collect();
    for (index, &alpha) in search.alphas.iter().enumerate() {
        let mut going: Vec<_> = all.iter_mut().filter(|progress| !progress.is_over).collect();
        let starts = going.iter_mut().map(|progress| match index + 1 == search.alphas.len() {
            true => std::mem::take(&mut progress.start),
            false => progress.start.clone(),
        });
        let mut fits: Vec<_> = starts.collect();
        let curves = follow_to_best(fits.iter_mut().flatten().collect(), alpha)?;
        let mut curves = curves.into_iter();
        for (progress, fits) in going.into_iter().zip(fits) {
            let curves = curves.by_ref().take(fits.len()).collect();
            progress.record(fits, curves, search);
        }
    }
    let best = all.iter_mut().flat_map(|progress| &mut progress.best);
    certify(best.filter(|fit| !fit.fold.problem.effort.is_fast).collect(), AVERAGED)?;
    let finish = |Progress { best, found, .. }| Averaged {
        solutions: best.iter().map(|fit| fit.descent.solution()).collect(),
        genetic_scores: best.iter().map(|fit| fit.descent.genetic_scores()).collect(),
        ..found
    };
    Ok(all.into_iter().map(finish).collect())
}

/// Leaves each fit at its lowest held-out loss, and in need of a pass.
fn follow_to_best(fits: Vec<&mut PathFit>, alpha: f64) -> Result<Vec<Curve>> {
    let mut curves: Vec<Curve> = fits.iter().map(|_| Curve::default()).collect();
    let mut states = Vec::new();
    for (fit, curve) in fits.into_iter().zip(&mut curves) {
        let (highest, problem) = (fit.penalty.lasso() / alpha, fit.fold.problem);
        let span: f64 = if problem.samples() > problem.variants() { 1e-4 } else { 1e-3 };
        let penalty = move |step: usize| Penalty {
            lambda: highest * span.powf(step as f64 / (problem.effort.steps - 1) as f64),
            alpha,
        };
        fit.set_penalty(penalty(0));
        let best: Descent = fit.descent.clone();
        states.push((fit, (curve, best, penalty)));
    }
    advance_all(states, Screening::Heuristic, |fit, (curve, best, penalty)| {
        while fit.solve(fit.fold.problem.effort.path_tolerance)? {
            let (held_out_loss, variants) = (fit.held_out_loss(), fit.descent.variants());
            curve.points.push(Point { lambda: fit.penalty.lambda, variants, held_out_loss });
            if held_out_loss < curve.lowest() {
                curve.best = curve.points.len() - 1;
                best.clone_from(&fit.descent);
            }
            if curve.is_finished(fit.fold) {
                std::mem::swap(&mut fit.descent, best);
                fit.set_penalty(penalty(curve.best));
                return Ok(true);
            }
            fit.step_to(penalty(curve.points.len()))?;
        }
        Ok(false)
    })?;
    Ok(curves)
}
