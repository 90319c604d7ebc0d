//! The highest log-likelihood of a logistic model in genotype classes and covariates.
//!
//! The dense solver does not serve here: rows are counts, nearly all of the design is zeros, and
//! sparse tables are often separated or collinear, where the likelihood still has its limit.

use super::Classes;
use crate::stats::cholesky::Cholesky;

const MAX_STEPS: usize = 100;
const TOLERANCE: f64 = 1e-8;

/// People whose log odds are the sum of two levels' effects and of their covariates' effects.
pub struct Row<'a> {
    pub classes: Classes,
    /// The second, if there is one, is the higher.
    pub levels: (usize, Option<usize>),
    pub covariates: &'a [f64],
}

struct Point {
    log_likelihood: f64,
    slopes: Vec<f64>,
    information: Vec<f64>,
}

/// Newton steps from `effects`, those of the levels first, which are left at the maximum.
pub fn maximize(rows: &[Row], effects: &mut Vec<f64>) -> f64 {
    let size = effects.len();
    let mut point = evaluate(rows, effects);
    for _ in 0..MAX_STEPS {
        // Damping gives a step even along directions that the data do not fix.
        point.information.iter_mut().step_by(size + 1).for_each(|own| *own += 1e-9 * (1.0 + *own));
        let Some(information) = Cholesky::new(&point.information, size) else { break };
        let mut step = point.slopes.clone();
        information.solve(&mut step);
        if step.iter().zip(&point.slopes).map(|(by, slope)| by * slope).sum::<f64>() < TOLERANCE {
            break;
        }
        // A long step can land where the risks round to 0 or 1, and the curvature is lost.
        let longest = step.iter().fold(4.0, |longest: f64, by| longest.max(by.abs()));
        let mut trials = (0..12).map(|halvings| {
            let length = 4.0 / longest * 0.5f64.powi(halvings);
            let moved: Vec<f64> =
                effects.iter().zip(&step).map(|(at, by)| at + by * length).collect();
            (evaluate(rows, &moved), moved)
        });
        match trials.find(|(trial, _)| trial.log_likelihood > point.log_likelihood) {
            Some(better) => (point, *effects) = better,
            None => break,
        }
    }
    point.log_likelihood
}

fn evaluate(rows: &[Row], effects: &[f64]) -> Point {
    let size = effects.len();
    let (mut slopes, mut information) = (vec![0.0; size], vec![0.0; size * size]);
    let mut log_likelihood = 0.0;
    for &Row { classes, levels: (first, second), covariates } in rows {
        let dense = size - covariates.len();
        let adjustment: f64 =
            (dense..size).map(|term| covariates[term - dense] * effects[term]).sum();
        let log_odds = effects[first] + second.map_or(0.0, |level| effects[level]) + adjustment;
        let [controls, cases] = classes.map(f64::from);
        let (people, odds) = (controls + cases, (-log_odds.abs()).exp());
        let (risk, unlikely) = if log_odds > 0.0 { (1.0, controls) } else { (odds, cases) };
        log_likelihood -= people * (1.0 + odds).ln() + unlikely * log_odds.abs();
        let residual = cases - people * risk / (1.0 + odds);
        let weight = people * odds / ((1.0 + odds) * (1.0 + odds));

        slopes[first] += residual;
        information[first * size + first] += weight;
        if let Some(second) = second {
            slopes[second] += residual;
            information[second * size + first] += weight;
            information[second * size + second] += weight;
        }
        for (term, &value) in covariates.iter().enumerate() {
            slopes[dense + term] += residual * value;
            let (row, weighted) =
                (&mut information[(dense + term) * size..][..size], weight * value);
            row[first] += weighted;
            if let Some(second) = second {
                row[second] += weighted;
            }
            for (other, sum) in row[dense..].iter_mut().enumerate() {
                *sum += weighted * covariates[other];
            }
        }
    }
    Point { log_likelihood, slopes, information }
}
