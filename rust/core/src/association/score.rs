//! The score of a binary or survival outcome, and the choice of tail and estimate that follows
//! from its shape. Tests of tables and tests with covariates both end here.

use super::estimate::{Effects, Estimate, Statistic, Terms};
use super::saddlepoint::Distribution;

/// Past the first skewness the normal tail is never trusted. Past the second, it is trusted only
/// within `SAFE_SQUARE`: its error grows with the skewness times the cube of z.
const SKEWED: f64 = 0.2;
const SLIGHTLY_SKEWED: f64 = 0.05;
const SAFE_SQUARE: f64 = 9.0;
/// Within two standard deviations, the skewness cancels between the two tails.
const CENTRAL_SQUARE: f64 = 4.0;
/// While an effect moves the predictor less than this, the second-order estimate is within 1%.
const NEARBY: f64 = 0.25;

/// Of one term that is orthogonal to the covariates, at the null model.
#[derive(Clone, Copy, Default)]
pub(super) struct Score {
    /// The term times the residuals.
    pub plain: f64,
    /// The second and third cumulants of `plain`, were people independent.
    pub variance: f64,
    pub third: f64,
    /// The weighted sum of the term's fourth powers.
    pub fourth: f64,
    /// What is tested: `plain`, or its counterpart under a random effect.
    pub value: f64,
    /// The variance of `value` over `variance`.
    pub ratio: f64,
}

impl Score {
    /// From the sums of the term's first to fourth powers, as the fields have them.
    pub fn new([plain, variance, third, fourth]: [f64; 4]) -> Self {
        Self { plain, variance, third, fourth, value: plain, ratio: 1.0 }
    }

    pub fn information(&self) -> f64 {
        self.ratio * self.variance
    }

    pub fn chi_square(&self) -> f64 {
        self.value * self.value / self.information()
    }

    fn is_skewed(&self) -> bool {
        let skewness = self.third.abs() / (self.variance * self.variance.sqrt());
        skewness > SKEWED || (skewness > SLIGHTLY_SKEWED && self.chi_square() > SAFE_SQUARE)
    }

    /// The estimate and its variance for a Poisson count with the same three cumulants, which are
    /// right to second order. `step` is the first Newton step.
    fn curved(&self, step: f64) -> Effects {
        let jump = self.third / self.variance;
        let growth = (jump * step).max(-0.9);
        let beta = if growth.abs() < 1e-9 { step } else { growth.ln_1p() / jump };
        Effects::single(beta, 1.0 / (self.information() * (1.0 + growth)))
    }

    fn is_short(&self, step: f64) -> bool {
        step * step * self.fourth < NEARBY * NEARBY * self.variance
    }

    /// Whether the effect that `plain` points to is small, which also rules out separation.
    pub fn is_slight(&self) -> bool {
        self.is_short(self.plain / self.variance)
    }

    fn nearby(&self) -> Option<Effects> {
        let step = self.value / self.information();
        (self.is_short(step) && self.chi_square() < SAFE_SQUARE).then(|| self.curved(step))
    }

    fn start(&self, firth: bool) -> f64 {
        let bias = if firth { self.third / self.variance / 2.0 } else { 0.0 };
        self.curved((self.plain + bias) / self.variance).beta[0].clamp(-3.0, 3.0)
    }

    /// The chi-square whose p-value is the saddlepoint's.
    fn calibrated(&self, distribution: impl FnOnce() -> Distribution) -> f64 {
        let square = self.chi_square();
        if square < CENTRAL_SQUARE {
            return square;
        }
        // A random effect can carry the score past any value that `plain` could take.
        let reached = (self.plain * self.plain / self.variance).max(CENTRAL_SQUARE).min(square);
        let found = distribution().chi_square((reached * self.variance).sqrt());
        if reached < square { square * (found / reached).min(1.0) } else { found }
    }
}

/// `fit` takes the terms' starting coefficients, and whether to use Firth's correction.
pub(super) fn conclude(
    statistic: Statistic,
    terms: &Terms,
    scores: &[Score],
    is_separated: impl FnOnce() -> bool,
    distribution: impl Fn(usize) -> Distribution,
    fit: impl Fn(&[f64], bool) -> Option<Effects>,
) -> Option<Estimate> {
    let plain = scores.iter().map(Score::chi_square).sum();
    if statistic == Statistic::FirstStep {
        let mut effects = Effects::single(0.0, 0.0);
        for (term, score) in scores.iter().enumerate() {
            effects.beta[term] = score.value / score.information();
            effects.covariance[2 * term] = 1.0 / score.information();
        }
        return Some(terms.estimate(plain, Some(effects)));
    }
    let saddlepoint = statistic != Statistic::Classical && scores.iter().any(Score::is_skewed);
    let is_wald = statistic == Statistic::Wald && !saddlepoint;
    if let [score] = scores
        && !(is_wald || saddlepoint)
        && let Some(effects) = score.nearby()
    {
        return Some(terms.estimate(plain, Some(effects)));
    }
    let fit = |firth: bool| {
        let start: Vec<f64> = scores.iter().map(|score| score.start(firth)).collect();
        fit(&start, firth)
    };
    let is_slight = matches!(scores, [score] if score.is_slight());
    let likeliest = if saddlepoint || (!is_slight && is_separated()) { None } else { fit(false) };
    let effects = likeliest.or_else(|| fit(true));
    let statistic = if saddlepoint {
        scores.iter().enumerate().map(|(term, s)| s.calibrated(|| distribution(term))).sum()
    } else if is_wald {
        effects?.wald()
    } else {
        plain
    };
    let firth = likeliest.is_none() && effects.is_some();
    Some(Estimate { firth, saddlepoint, ..terms.estimate(statistic, effects) })
}
