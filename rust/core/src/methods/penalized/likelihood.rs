//! The logistic loss and its derivatives, a vector at a time.

use fearless_simd::{f32x16, prelude::*};

use super::lanes::Values;
use crate::stats::exp::exp;
use crate::vectorized;

/// Log odds beyond this count as certain, which keeps products clear of subnormal numbers.
const CERTAIN: f32 = 25.0;
/// No sample may ask a Newton step for a larger change of its log odds than this.
const LONGEST_STEP: f32 = 20.0;

/// The outcomes of a set of samples.
pub struct Likelihood {
    /// 1 for a case and -1 for a control.
    signs: Values,
    /// One over the size of the set for its members, so that sums are means, and zero for others.
    shares: Values,
    pub size: f64,
}

impl Likelihood {
    pub fn new(is_case: &[bool], is_member: impl Fn(usize) -> bool) -> Self {
        let size = (0..is_case.len()).filter(|&sample| is_member(sample)).count().max(1) as f64;
        Self {
            signs: Values::new(is_case.len(), |sample| if is_case[sample] { 1.0 } else { -1.0 }),
            shares: Values::new(is_case.len(), |sample| f64::from(is_member(sample)) / size),
            size,
        }
    }

    /// The mean negative log-likelihood.
    pub fn loss(&self, log_odds: &Values) -> f64 {
        let mut losses = log_odds.clone();
        vectorized!(simd => for (loss, sign) in losses.0.iter_mut().zip(&self.signs.0) {
            let against = -loss.load(simd) * sign.load(simd);
            loss.store(against.max(0.0) + ln_one_plus(odds_of_rarer(against)));
        });
        losses.dot(&self.shares)
    }

    /// The loss's downward slope along each sample's log odds.
    pub fn residuals(&self, log_odds: &Values) -> Values {
        let mut residuals = log_odds.clone();
        let samples = residuals.0.iter_mut().zip(&self.signs.0).zip(&self.shares.0);
        vectorized!(simd => for ((residual, sign), share) in samples {
            let miss = chance_of_miss(residual.load(simd) * sign.load(simd));
            residual.store(miss * sign.load(simd) * share.load(simd));
        });
        residuals
    }

    /// The loss's curvature, raised for samples so badly fitted that it has all but vanished.
    pub fn weights(&self, log_odds: &Values) -> Values {
        let mut weights = log_odds.clone();
        let samples = weights.0.iter_mut().zip(&self.signs.0).zip(&self.shares.0);
        vectorized!(simd => for ((weight, sign), share) in samples {
            let miss = chance_of_miss(weight.load(simd) * sign.load(simd));
            weight.store(miss * (-miss + 1.0).max(1.0 / LONGEST_STEP) * share.load(simd));
        });
        weights
    }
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
        at_each_level(|| {
            for step in -240..=240 {
                let log_odds = Values::new(1, |_| f64::from(step) / 10.0);
                let (case, x) = (Likelihood::new(&[true], |_| true), log_odds.to_vec(1)[0]);
                assert!((case.loss(&log_odds) / (-x).exp().ln_1p() - 1.0).abs() < 1e-6);
                assert!((case.residuals(&log_odds).to_vec(1)[0] / sigmoid(-x) - 1.0).abs() < 1e-6);
            }
        });
    }
}
