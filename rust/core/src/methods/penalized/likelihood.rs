//! An outcome's mean loss and its derivatives, on the solver's [`Values`].

use fearless_simd::{f32x16, prelude::*};

use super::values::{Layout, Values};
use crate::stats::exp::exp;
use crate::stats::family::Outcome;
use crate::vectorized;

/// Log odds beyond this count as certain, which keeps products clear of subnormal numbers.
const CERTAIN: f32 = 25.0;
/// No sample may ask a Newton step for a larger change of its predictor than this.
const LONGEST_STEP: f32 = 20.0;

/// The outcomes of a set of samples.
pub struct Likelihood {
    members: Members,
    pub size: f64,
}

enum Members {
    /// The fast path. A sign is 1 for a case and -1 for a control. A share is one over the size of
    /// the set for its members, so that sums are means, and zero for others.
    TwoClasses { signs: Values, shares: Values },
    /// Their outcomes, and their places among the values.
    Any { outcome: Outcome, places: Vec<u32> },
}

impl Likelihood {
    pub fn new(outcome: &Outcome, layout: Layout, is_member: impl Fn(usize) -> bool) -> Self {
        let samples: Vec<usize> = (0..layout.samples).filter(|&sample| is_member(sample)).collect();
        let size = samples.len().max(1) as f64;
        let members = match outcome {
            Outcome::Binary(is_case) => Members::TwoClasses {
                signs: layout.values(|sample| 2.0 * f64::from(is_case[sample]) - 1.0),
                shares: layout.values(|sample| if is_member(sample) { size.recip() } else { 0.0 }),
            },
            _ => Members::Any {
                outcome: outcome.select(&samples),
                places: samples.iter().map(|&sample| layout.place(sample) as u32).collect(),
            },
        };
        Self { members, size }
    }

    /// Whether the weights never change, so that a Newton step is exact.
    pub fn is_quadratic(&self) -> bool {
        matches!(self.members, Members::Any { outcome: Outcome::Quantitative(_), .. })
    }

    /// What a fall of the mean loss adds to the summed log-likelihood. Least squares has its
    /// variance estimated.
    pub fn log_likelihood_ratio(&self, from: f64, to: f64) -> f64 {
        self.size * if self.is_quadratic() { (from / to).ln() / 2.0 } else { from - to }
    }

    /// The mean negative log-likelihood.
    pub fn loss(&self, predictor: &Values) -> f64 {
        match &self.members {
            Members::TwoClasses { signs, shares } => {
                let mut losses = predictor.clone();
                vectorized!(simd => for (loss, sign) in losses.0.iter_mut().zip(&signs.0) {
                    let against = -loss.load(simd) * sign.load(simd);
                    loss.store(against.max(0.0) + ln_one_plus(odds_of_rarer(against)));
                });
                losses.dot(shares)
            }
            Members::Any { outcome, places } => {
                outcome.with_family(|family| family.loss(&gathered(predictor, places))) / self.size
            }
        }
    }

    /// The loss's downward slope along each sample's predictor.
    pub fn residuals(&self, predictor: &Values) -> Values {
        let Members::TwoClasses { signs, shares } = &self.members else {
            return self.through_family(predictor, |gradient, _| gradient);
        };
        let mut residuals = predictor.clone();
        let samples = residuals.0.iter_mut().zip(&signs.0).zip(&shares.0);
        vectorized!(simd => for ((residual, sign), share) in samples {
            let miss = chance_of_miss(residual.load(simd) * sign.load(simd));
            residual.store(miss * sign.load(simd) * share.load(simd));
        });
        residuals
    }

    /// The loss's curvature, raised for samples so badly fitted that it has all but vanished.
    pub fn weights(&self, predictor: &Values) -> Values {
        let Members::TwoClasses { signs, shares } = &self.members else {
            let least = if self.is_quadratic() { 0.0 } else { f64::from(LONGEST_STEP).recip() };
            return self.through_family(predictor, |slope, weight| weight.max(least * slope.abs()));
        };
        let mut weights = predictor.clone();
        let samples = weights.0.iter_mut().zip(&signs.0).zip(&shares.0);
        vectorized!(simd => for ((weight, sign), share) in samples {
            let miss = chance_of_miss(weight.load(simd) * sign.load(simd));
            weight.store(miss * (-miss + 1.0).max(1.0 / LONGEST_STEP) * share.load(simd));
        });
        weights
    }

    /// What `pick` makes of each member's gradient and weight.
    fn through_family(&self, predictor: &Values, pick: impl Fn(f64, f64) -> f64) -> Values {
        let mut picked = predictor.zeros_like();
        if let Members::Any { outcome, places } = &self.members {
            let [mut gradient, mut weights] = [(); 2].map(|()| vec![0.0; places.len()]);
            let own = gathered(predictor, places);
            outcome.with_family(|f| f.gradient_and_weights(&own, &mut gradient, &mut weights));
            let (flat, share) = (picked.flat_mut(), self.size.recip());
            for ((&place, gradient), weight) in places.iter().zip(gradient).zip(weights) {
                flat[place as usize] = (pick(gradient, weight) * share) as f32;
            }
        }
        picked
    }
}

fn gathered(values: &Values, places: &[u32]) -> Vec<f64> {
    let flat = values.flat();
    places.iter().map(|&place| f64::from(flat[place as usize])).collect()
}

#[inline(always)]
fn chance_of_miss<S: Simd>(margin: f32x16<S>) -> f32x16<S> {
    let (odds, one) = (odds_of_rarer(margin), f32x16::splat(margin.token(), 1.0));
    margin.simd_ge(0.0).select(odds, one) / (odds + one)
}

#[inline(always)]
fn odds_of_rarer<S: Simd>(log_odds: f32x16<S>) -> f32x16<S> {
    exp(-log_odds.abs().min(CERTAIN))
}

/// `ln(1 + x)` from 0 to 1, as `2 atanh(x / (2 + x))`.
#[inline(always)]
fn ln_one_plus<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let ratio = x / (x + 2.0);
    let mut series = f32x16::splat(x.token(), 2.0 / 13.0);
    for odd in &[11.0, 9.0, 7.0, 5.0, 3.0, 1.0f32] {
        series = series.mul_add(ratio * ratio, 2.0 / odd);
    }
    series * ratio
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::stats::family::sigmoid;

    #[test]
    fn the_series_match_the_library_functions() {
        let layout = Layout { samples: 1, has_dosages: false };
        let case = Likelihood::new(&Outcome::Binary(vec![true]), layout, |_| true);
        at_each_level(|| {
            for step in -240..=240 {
                let log_odds = layout.values(|_| f64::from(step) / 10.0);
                let (x, residuals) = (layout.to_vec(&log_odds)[0], case.residuals(&log_odds));
                assert!((case.loss(&log_odds) / (-x).exp().ln_1p() - 1.0).abs() < 1e-6);
                assert!((layout.to_vec(&residuals)[0] / sigmoid(-x) - 1.0).abs() < 1e-6);
            }
        });
    }
}
