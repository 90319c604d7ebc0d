//! The tails of a score from its whole cumulant generating function (Dey et al. 2017).

use std::f64::consts::{FRAC_2_PI, LN_2, LN_10};

use crate::stats::chi_square::neg_log10_p;

/// People whose value is under this share of the largest are summed as one normal variable.
const SLIGHT: f64 = 0.03;
/// The most that the tilt may add to anyone's predictor. It is reached past the last outcome.
const STEEPEST: f64 = 200.0;
const MOST_STEPS: usize = 60;

/// How the predictor gives a person's expected outcome.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Link {
    /// A case or a control.
    Logit,
    /// A Poisson count, as events are at a known cumulative hazard.
    Log,
}

#[derive(Clone, Copy)]
pub(super) struct People {
    pub value: f64,
    pub expected: f64,
    pub count: f64,
}

/// Of the sum, over independent people, of a value times the outcome less its expectation.
pub(super) struct Distribution {
    link: Link,
    people: Vec<People>,
    slight_variance: f64,
    variance: f64,
    largest: f64,
}

impl Distribution {
    pub fn new(link: Link, everyone: impl Iterator<Item = People> + Clone) -> Self {
        let everyone = everyone.filter(|people| people.count * people.expected > 0.0);
        let largest = everyone.clone().fold(0.0f64, |most, people| most.max(people.value.abs()));
        let (mut people, mut variance, mut slight_variance) = (Vec::new(), 0.0, 0.0);
        for each in everyone {
            let spared = if link == Link::Logit { 1.0 - each.expected } else { 1.0 };
            let share = each.count * each.expected * spared * each.value * each.value;
            variance += share;
            if each.value.abs() < SLIGHT * largest {
                slight_variance += share;
            } else {
                people.push(each);
            }
        }
        Self { link, people, slight_variance, variance, largest }
    }

    /// The chi-square of 1 df whose p-value is the chance of a sum this far from zero, either way.
    pub fn chi_square(&self, distance: f64) -> f64 {
        let (above, below) = (self.log_tail(distance), self.log_tail(-distance));
        chi_square_with(above.max(below) + (-(above - below).abs()).exp().ln_1p())
    }

    /// The generating function and its first two derivatives.
    fn generating(&self, tilt: f64) -> [f64; 3] {
        let normal = self.slight_variance;
        let mut sums = [normal * tilt * tilt / 2.0, normal * tilt, normal];
        for &People { value, expected, count } in &self.people {
            let tilted = expected * (tilt * value).exp();
            let (total, mean, variance) = match self.link {
                Link::Log => (tilted - expected, tilted, tilted),
                Link::Logit => {
                    let whole = 1.0 - expected + tilted;
                    (whole.ln(), tilted / whole, tilted / whole * (1.0 - expected) / whole)
                }
            };
            sums[0] += count * (total - tilt * value * expected);
            sums[1] += count * value * (mean - expected);
            sums[2] += count * value * value * variance;
        }
        sums
    }

    /// Barndorff-Nielsen's formula, for the tail on the side of `sum`.
    fn log_tail(&self, sum: f64) -> f64 {
        let (side, goal, unit) = (sum.signum(), sum.abs(), 1.0 / self.largest);
        let (mut low, mut high) = (0.0, STEEPEST * unit);
        let mut tilt = (goal / self.variance).min(2.0 * unit);
        let mut bound = 0.0;
        for _ in 0..MOST_STEPS {
            let [total, mean, variance] = self.generating(side * tilt);
            // Chernoff's bound holds at any tilt. It is exact at the last outcome, as when every
            // carrier is a case, where the formula is not.
            bound = (total - tilt * goal).min(bound);
            let step = (goal - side * mean) / variance;
            if step.abs() < 1e-6 * tilt {
                let root = (-2.0 * bound).sqrt();
                let z = root + (tilt * variance.sqrt() / root).ln() / root;
                return if z > 0.0 { bound.min(log_p(z * z) - LN_2) } else { bound };
            }
            (low, high) = if step > 0.0 { (tilt, high) } else { (low, tilt) };
            if high - low < 1e-6 * high {
                break;
            }
            let next = (tilt + step).min(2.0 * tilt + unit);
            tilt = if low < next && next < high { next } else { low.midpoint(high) };
        }
        bound
    }
}

fn log_p(chi_square: f64) -> f64 {
    -LN_10 * neg_log10_p(chi_square, 1)
}

/// The inverse of `log_p`. Newton's steps fall to it from above, since it is concave in z.
fn chi_square_with(goal: f64) -> f64 {
    let mut z = (-2.0 * goal.min(0.0)).sqrt();
    for _ in 0..MOST_STEPS {
        let found = log_p(z * z);
        let step = (goal - found) / (FRAC_2_PI.sqrt() * (-z * z / 2.0 - found).exp());
        z = (z - step).max(0.0);
        if step < 1e-10 || z == 0.0 {
            break;
        }
    }
    z * z
}
