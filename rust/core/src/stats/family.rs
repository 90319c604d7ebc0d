//! The likelihoods of the three kinds of outcome, behind the one trait that solvers know.

pub use super::cox::Cox;

/// How an outcome scores a linear predictor. Solvers know nothing else about it.
pub trait Family: Sync {
    fn samples(&self) -> usize;

    /// The negative log-likelihood, less any constant.
    fn loss(&self, predictor: &[f64]) -> f64;

    /// For each sample, the log-likelihood's slope (observed less expected) and a curvature. The
    /// weights never understate the curvature, so a step that trusts them does not overshoot.
    fn gradient_and_weights(&self, predictor: &[f64], gradient: &mut [f64], weights: &mut [f64]);

    /// Turns `X' W X`, row-major in its lower triangle, into the information, where they differ.
    fn correct_information(&self, _predictor: &[f64], _columns: &[&[f64]], _matrix: &mut [f64]) {}

    /// The slope of the logarithm of a sample's weight, which Firth's correction needs.
    fn skewness(&self, predictor: f64) -> f64;

    /// The size of the predictor's values, by which convergence is judged.
    fn scale(&self) -> f64 {
        1.0
    }
}

#[inline(always)]
pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// Cases and controls, under the logistic link.
pub struct Binomial<'a> {
    pub is_case: &'a [bool],
    /// The people whom each row stands for, if not one.
    pub people: Option<&'a [f64]>,
}

impl<'a> Binomial<'a> {
    pub fn new(is_case: &'a [bool]) -> Self {
        Self { is_case, people: None }
    }

    /// Each row's people, and its log odds of the class that it is not in.
    fn rows(&self, predictor: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        predictor.iter().zip(self.is_case).enumerate().map(|(row, (&value, &case))| {
            (self.people.map_or(1.0, |people| people[row]), if case { -value } else { value })
        })
    }
}

impl Family for Binomial<'_> {
    fn samples(&self) -> usize {
        self.is_case.len()
    }

    fn loss(&self, predictor: &[f64]) -> f64 {
        let loss = |against: f64| against.max(0.0) + (-against.abs()).exp().ln_1p();
        self.rows(predictor).map(|(people, against)| people * loss(against)).sum()
    }

    fn gradient_and_weights(&self, predictor: &[f64], gradient: &mut [f64], weights: &mut [f64]) {
        for (row, (people, against)) in self.rows(predictor).enumerate() {
            let odds = (-against.abs()).exp();
            let (likelier, rarer) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
            let miss = people * if against > 0.0 { likelier } else { rarer };
            gradient[row] = if self.is_case[row] { miss } else { -miss };
            weights[row] = people * likelier * rarer;
        }
    }

    fn skewness(&self, predictor: f64) -> f64 {
        1.0 - 2.0 * sigmoid(predictor)
    }
}

/// A quantitative trait, with a residual variance of one: the loss is half the sum of squares.
pub struct Gaussian<'a> {
    pub values: &'a [f64],
}

impl Family for Gaussian<'_> {
    fn samples(&self) -> usize {
        self.values.len()
    }

    fn loss(&self, predictor: &[f64]) -> f64 {
        self.values.iter().zip(predictor).map(|(y, fitted)| (y - fitted).powi(2) / 2.0).sum()
    }

    fn gradient_and_weights(&self, predictor: &[f64], gradient: &mut [f64], weights: &mut [f64]) {
        for ((slope, y), fitted) in gradient.iter_mut().zip(self.values).zip(predictor) {
            *slope = y - fitted;
        }
        weights.fill(1.0);
    }

    fn skewness(&self, _predictor: f64) -> f64 {
        0.0
    }

    fn scale(&self) -> f64 {
        self.values.iter().fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()))
    }
}

/// The outcomes of some people, as they cross from Python.
pub enum Outcome {
    Binary(Vec<bool>),
    Quantitative(Vec<f64>),
    Survival(Cox),
}

impl Outcome {
    pub fn samples(&self) -> usize {
        self.with_family(|family| family.samples())
    }

    /// Cox's likelihood ignores a shift of the predictor, so it takes no column of ones.
    pub fn has_intercept(&self) -> bool {
        !matches!(self, Self::Survival(_))
    }

    pub fn with_family<T>(&self, work: impl FnOnce(&dyn Family) -> T) -> T {
        match self {
            Self::Binary(is_case) => work(&Binomial::new(is_case)),
            Self::Quantitative(values) => work(&Gaussian { values }),
            Self::Survival(cox) => work(cox),
        }
    }

    /// The outcomes of the samples at these positions.
    pub fn select(&self, samples: &[usize]) -> Self {
        match self {
            Self::Binary(is_case) => Self::Binary(samples.iter().map(|&s| is_case[s]).collect()),
            Self::Quantitative(y) => Self::Quantitative(samples.iter().map(|&s| y[s]).collect()),
            Self::Survival(cox) => Self::Survival(cox.select(samples)),
        }
    }
}
