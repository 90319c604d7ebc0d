//! What a test of one variant looks at, and what it finds.

use crate::stats::chi_square::neg_log10_p;

/// The values of 0, 1 and 2 copies in each term that a variant adds to a model. Two terms are
/// those of a codominant model: one copy, and two copies.
pub type Coding<'a> = &'a [[f64; 3]];

#[derive(Clone, Copy, PartialEq)]
pub enum Statistic {
    Wald,
    /// With a saddlepoint tail where the score is skewed.
    Score,
    /// The score test with the normal tail throughout, as the classical tests of tables have it.
    Classical,
    /// The score test and one Newton step, with a missing call at the mean: enough to rank by.
    FirstStep,
}

/// The terms that are fitted, and how they follow from the coding.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub count: usize,
    /// The one term of a codominant model is for two copies, when only two genotypes were seen.
    pub is_second: bool,
    /// The first term is the coding times this.
    pub scale: f64,
    /// This multiple of the first term was taken off the second, to make them orthogonal.
    pub overlap: f64,
}

impl Terms {
    pub const SINGLE: Self = Self { count: 1, is_second: false, scale: 1.0, overlap: 0.0 };

    /// For people with 0, 1 and 2 copies in these numbers.
    pub fn codominant(people: [f64; 3]) -> Self {
        let is_full = people.iter().all(|&people| people > 0.0);
        let is_second = !is_full && people[2] > 0.0;
        Self { count: 1 + usize::from(is_full), is_second, ..Self::SINGLE }
    }

    /// The chi-square test.
    pub fn estimate(&self, statistic: f64, fitted: Option<Effects>) -> Estimate {
        let neg_log10_p = neg_log10_p(statistic, self.count as u32);
        Estimate { neg_log10_p, ..self.untailed(statistic, fitted) }
    }

    /// With the effects of the coding's own terms, and no p-value yet.
    pub fn untailed(&self, statistic: f64, fitted: Option<Effects>) -> Estimate {
        let mut effects = Estimate::UNTESTED.effects;
        if let Some(Effects { beta: [first, second], covariance: [a, b, c] }) = fitted {
            let (overlap, scale) = (self.overlap, self.scale);
            let variance = a - 2.0 * overlap * b + overlap * overlap * c;
            effects[usize::from(self.is_second)] =
                [scale * (first - overlap * second), scale * variance.sqrt()];
            if self.count == 2 {
                effects[1] = [second, c.sqrt()];
            }
        }
        Estimate { statistic, df: self.count as u32, effects, ..Estimate::UNTESTED }
    }
}

/// The coefficients of one or two terms; zeros for a term that is not there.
#[derive(Clone, Copy)]
pub(super) struct Effects {
    pub beta: [f64; 2],
    /// The lower triangle.
    pub covariance: [f64; 3],
}

impl Effects {
    pub fn single(beta: f64, variance: f64) -> Self {
        Self { beta: [beta, 0.0], covariance: [variance, 0.0, 0.0] }
    }

    /// From a model whose last `count` columns are the terms.
    pub fn of_fit(coefficients: &[f64], covariance: &[f64], count: usize) -> Self {
        let (size, last) = (coefficients.len(), covariance.len() - 1);
        match count {
            1 => Self::single(coefficients[size - 1], covariance[last]),
            _ => Self {
                beta: [coefficients[size - 2], coefficients[size - 1]],
                covariance: [covariance[last - size - 1], covariance[last - 1], covariance[last]],
            },
        }
    }

    /// Wald's chi-square.
    pub fn wald(&self) -> f64 {
        let ([x, y], [a, b, c]) = (self.beta, self.covariance);
        if c == 0.0 {
            x * x / a
        } else {
            (c * x * x - 2.0 * b * x * y + a * y * y) / (a * c - b * b)
        }
    }
}

#[derive(Clone, Copy)]
pub struct Estimate {
    /// The people called.
    pub people: u32,
    /// A chi-square; for a quantitative trait, F times `df`.
    pub statistic: f64,
    pub df: u32,
    pub neg_log10_p: f64,
    /// The coefficient and its standard error; then those of two copies in a codominant model.
    pub effects: [[f64; 2]; 2],
    pub firth: bool,
    pub saddlepoint: bool,
    /// Of the first term, among the people called: everyone, the controls and the cases.
    pub means: [f64; 3],
}

impl Estimate {
    pub const UNTESTED: Self = Self {
        people: 0,
        statistic: f64::NAN,
        df: 0,
        neg_log10_p: f64::NAN,
        effects: [[f64::NAN; 2]; 2],
        firth: false,
        saddlepoint: false,
        means: [f64::NAN; 3],
    };
}
