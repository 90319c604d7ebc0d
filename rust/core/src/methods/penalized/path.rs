//! The elastic net: at one penalty, or chosen by cross-model selection and averaging (CMSA).

use super::descent::Descent;
use super::exact;
use super::problem::{Problem, Solution};
use super::walker::{self, ALONG_PATH, AVERAGED, EXACT, Fold, Penalty, Rigour, Walker};
use crate::Result;

const STEPS: usize = 200;
const FEWEST_STEPS: usize = 50;
/// A fold stops this many steps after its lowest held-out loss.
const PATIENCE: usize = 10;
/// It need not take its fewest steps once it has this many variants and that loss is exceeded by
/// this factor: the rest of the path is the dearest part, and only overfits further.
const OVERFITTED: (usize, f64) = (200, 1.03);
/// Under this lasso penalty, Newton's steps are quicker than coordinate descent.
const WEAK: f64 = 1e-3;

/// A walker at the solution for one penalty, as near as single precision comes.
pub(super) fn solve_at<'a>(
    problem: &'a Problem<'a>,
    everyone: &'a Fold,
    penalty: Penalty,
) -> Result<Walker<'a>> {
    let (mut walkers, highest) = Walker::start(problem, std::slice::from_ref(everyone))?;
    walker::walk(&mut walkers, &walker::ladder(highest / penalty.alpha, penalty))?;
    walker::certify(&mut walkers, EXACT)?;
    Ok(walkers.remove(0))
}

/// Minimises the mean loss plus `lambda (alpha |b| + (1 - alpha) b^2 / 2)` of standardised terms.
/// Also says whether the solution was small enough to be finished in double precision.
pub fn fit_fixed(problem: &Problem, lambda: f64, alpha: f64) -> Result<(Solution, bool)> {
    let (everyone, penalty) = ([Fold::everyone(problem)], Penalty { lambda, alpha });
    let (mut walkers, highest) = Walker::start(problem, &everyone)?;
    let ladder = walker::ladder(highest / alpha, penalty);
    let (strong, weak) = ladder.split_at(ladder.partition_point(|rung| rung.lasso() >= WEAK));
    walker::walk(&mut walkers, strong)?;
    let reached = strong.last().map_or(highest / alpha, |rung| rung.lambda);
    if let Some(solution) = exact::finish(problem, &walkers[0].descent, reached, penalty)? {
        return Ok((solution, true));
    }
    walker::walk(&mut walkers, weak)?;
    walker::certify(&mut walkers, EXACT)?;
    Ok((walkers[0].descent.solution(), false))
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
    fn is_finished(&self) -> bool {
        let (taken, last) = (self.points.len(), self.points[self.points.len() - 1]);
        let is_overfitted = last.variants >= OVERFITTED.0
            && last.held_out_loss > OVERFITTED.1 * self.points[self.best].held_out_loss;
        taken == STEPS || (taken > self.best + PATIENCE && (taken >= FEWEST_STEPS || is_overfitted))
    }
}

pub struct Averaged {
    /// For each alpha, the curve of each fold.
    pub curves: Vec<Vec<Curve>>,
    /// The alpha with the lowest mean held-out loss.
    pub chosen: usize,
    /// Each fold's solution at its own best penalty. Their mean is the model.
    pub solutions: Vec<Solution>,
}

/// `labels` gives each sample's fold. `while_gaining` stops at the first alpha that is no better.
pub fn fit_averaged(
    problem: &Problem,
    labels: &[u32],
    alphas: &[f64],
    while_gaining: bool,
) -> Result<Averaged> {
    crate::require!(!alphas.is_empty(), "an alpha is needed");
    let folds = Fold::all(problem, labels)?;
    let (mut curves, mut chosen, mut lowest, mut winners) =
        (Vec::new(), 0, f64::INFINITY, Vec::new());
    for (index, &alpha) in alphas.iter().enumerate() {
        let (walkers, found) = walk_to_best(problem, &folds, alpha)?;
        let loss: f64 = found.iter().map(|curve| curve.points[curve.best].held_out_loss).sum();
        curves.push(found);
        if loss < lowest {
            (chosen, lowest, winners) = (index, loss, walkers);
        } else if while_gaining {
            break;
        }
    }
    walker::certify(&mut winners, AVERAGED)?;
    let solutions = winners.iter().map(|walker| walker.descent.solution()).collect();
    Ok(Averaged { curves, chosen, solutions })
}

/// Leaves each fold's walker at its lowest held-out loss, and in need of a pass.
fn walk_to_best<'a>(
    problem: &'a Problem<'a>,
    folds: &'a [Fold],
    alpha: f64,
) -> Result<(Vec<Walker<'a>>, Vec<Curve>)> {
    let (mut walkers, highest) = Walker::start(problem, folds)?;
    let span: f64 = if problem.samples() > problem.variants() { 1e-4 } else { 1e-3 };
    let penalty = |step: usize| Penalty {
        lambda: highest / alpha * span.powf(step as f64 / (STEPS - 1) as f64),
        alpha,
    };
    walkers.iter_mut().for_each(|walker| walker.aim(penalty(0)));
    let mut states: Vec<(Curve, Descent)> =
        walkers.iter().map(|walker| (Curve::default(), walker.descent.clone())).collect();
    walker::drive(&mut walkers, &mut states, Rigour::Likely, |walker, (curve, best)| {
        while walker.settle(ALONG_PATH)? {
            let (held_out_loss, variants) = (walker.held_out_loss(), walker.descent.variants());
            curve.points.push(Point { lambda: walker.penalty.lambda, variants, held_out_loss });
            if held_out_loss < curve.points[curve.best].held_out_loss {
                curve.best = curve.points.len() - 1;
                best.clone_from(&walker.descent);
            }
            if curve.is_finished() {
                std::mem::swap(&mut walker.descent, best);
                walker.aim(penalty(curve.best));
                return Ok(true);
            }
            walker.step_to(penalty(curve.points.len()))?;
        }
        Ok(false)
    })?;
    Ok((walkers, states.into_iter().map(|(curve, _)| curve).collect()))
}
