//! Least squares for quantitative traits that share their people and covariates. A variant's
//! products with the covariates serve every trait.

use super::coded::Coded;
use super::dense::Dense;
use super::estimate::{Effects, Estimate, Statistic, Terms};
use super::gaps::{Gaps, Remainder};
use super::scan::{COLLINEAR, Group};
use super::tiles::{Column, scattered};
use crate::stats::dense::dot;
use crate::stats::f_ratio;
use crate::{Result, vectorized};

/// Single precision needs the covariates to leave this share of a term's variance, and the term
/// to leave this share of the trait's.
const DELICATE: f64 = 0.02;

pub(super) struct Linear<'a> {
    group: &'a Group<'a>,
    gaps: Gaps,
    /// The root mean square of each trait's residuals, which are used in these units.
    scales: Vec<f64>,
}

/// A variant with the covariates regressed out, among the people called.
pub(super) struct Adjusted {
    terms: Terms,
    people: usize,
    remainder: Option<Remainder>,
    /// Each term's products with the covariates, whitened.
    between: Vec<Vec<f64>>,
    /// The lower triangle of the terms' products; `None` if single precision will not do.
    within: Option<[f64; 3]>,
}

impl<'a> Linear<'a> {
    /// Also gives the columns whose products with a variant it takes: the covariates, and then
    /// each trait's residuals.
    pub fn new(group: &'a Group, samples: usize) -> Result<(Self, Vec<Column>)> {
        let people = group.people;
        let mut residuals: Vec<Vec<f64>> = (group.traits.iter())
            .map(|null| match &null.random_effect {
                Some(effect) => effect.residuals.to_vec(),
                None => null.residuals_and_weights().0,
            })
            .collect();
        let mut scales = Vec::new();
        for (null, residuals) in group.traits.iter().zip(&mut residuals) {
            let plain = null.residuals_and_weights().0;
            scales.push((dot(&plain, &plain) / people.len() as f64).sqrt());
            residuals.iter_mut().for_each(|value| *value /= scales[scales.len() - 1]);
        }
        let columns = group.columns.iter().copied().chain(residuals.iter().map(Vec::as_slice));
        let columns = columns.map(|values| scattered(samples, people, values.iter().copied()));
        let gaps =
            Gaps::new(samples, people, &group.columns, &vec![1.0; people.len()], &residuals)?;
        Ok((Self { group, gaps, scales }, columns.collect::<Result<_>>()?))
    }

    pub fn adjust(&self, variant: &mut Coded, products: &[&[f64]]) -> Option<Adjusted> {
        let (terms, size) = (variant.terms?, self.group.columns.len());
        let is_mixed = self.group.traits[0].random_effect.is_some();
        if is_mixed || self.group.statistic == Statistic::FirstStep {
            variant.missing.clear();
        }
        let (everyone, missing) = (self.group.people.len(), &variant.missing);
        let is_sparse = 2 * missing.len() < everyone;
        let remainder = (is_sparse && !missing.is_empty()).then(|| self.gaps.without(missing));
        let remainder = remainder.flatten();
        let whitened = products[..terms.count].iter().map(|products| {
            let mut between = products[..size].to_vec();
            match &remainder {
                Some(remainder) => remainder.information.whiten(&mut between),
                None => between.iter_mut().for_each(|value| *value /= (everyone as f64).sqrt()),
            }
            between
        });
        let between: Vec<_> = whitened.collect();
        let mut within = [variant.squares[0] - dot(&between[0], &between[0]), 0.0, 0.0];
        let mut left = within[0] / variant.squares[0];
        if let [first, second] = &between[..] {
            let pairs = variant.columns[0].iter().zip(&variant.columns[1]);
            let mut product = 0.0;
            vectorized!(simd => for (first, second) in pairs {
                product += first.dot(simd, second);
            });
            within[1] = product - dot(first, second);
            within[2] = variant.squares[1] - dot(second, second);
            left = left.min((within[2] - within[1] * within[1] / within[0]) / variant.squares[1]);
        }
        let is_precise = left > DELICATE && (missing.is_empty() || remainder.is_some());
        let (people, within) = (everyone - missing.len(), is_precise.then_some(within));
        (people > size + terms.count).then_some(Adjusted {
            terms,
            people,
            remainder,
            between,
            within,
        })
    }

    /// `ratio` is the variant's information under a random effect, over that without one.
    pub fn test(
        &self,
        place: usize,
        variant: &Coded,
        adjusted: &Adjusted,
        products: &[&[f64]],
        ratio: Option<f64>,
    ) -> Option<Estimate> {
        let (Adjusted { terms, people, .. }, size) = (adjusted, self.group.columns.len());
        let quick = self.solve(place, adjusted, products, ratio.unwrap_or(1.0));
        let (mut effects, squares, scale) = match quick {
            Some((effects, squares)) => (effects, squares, self.scales[place]),
            None => {
                let (null, start) = (&self.group.traits[place], vec![0.0; size + terms.count]);
                let dense =
                    Dense::new(self.group, null, &variant.columns[..terms.count], &variant.missing);
                let (mut effects, log_likelihood) = dense.fit(&start, false)?;
                let [first, _, second] = effects.covariance;
                let inflation = (first * variant.squares[0]).max(second * variant.squares[1]);
                (inflation * COLLINEAR < 1.0).then_some(())?;
                let mut squares = -2.0 * log_likelihood;
                if let Some(ratio) = ratio {
                    // Only the variant's variance was too delicate; the score is the random effect's.
                    let (score, scale) = (products[0][size + place], self.scales[place]);
                    effects = Effects::single(scale * score * first / ratio, first / ratio);
                    squares = (scale * scale * *people as f64 - effects.wald()).max(squares);
                }
                (effects, squares, 1.0)
            }
        };
        let freedom = (people - size - terms.count) as f64;
        effects.beta = effects.beta.map(|beta| beta * scale);
        let variance = squares.max(f64::MIN_POSITIVE.sqrt()) / freedom * scale * scale;
        effects.covariance = effects.covariance.map(|entry| entry * variance);
        let statistic = effects.wald();
        let df = terms.count as f64;
        let neg_log10_p = f_ratio::neg_log10_p(statistic / df, df, freedom);
        Some(Estimate { neg_log10_p, ..terms.untailed(statistic, Some(effects)) })
    }

    /// The effects for a residual variance of one, and the residual sum of squares.
    fn solve(
        &self,
        place: usize,
        adjusted: &Adjusted,
        products: &[&[f64]],
        ratio: f64,
    ) -> Option<(Effects, f64)> {
        let (size, everyone) = (self.group.columns.len(), self.group.people.len() as f64);
        let ([a, b, c], mut squares, mut scores) = (adjusted.within?, everyone, [0.0; 2]);
        for (score, products) in scores.iter_mut().zip(&products[..adjusted.terms.count]) {
            *score = products[size + place];
        }
        if let Some(remainder) = &adjusted.remainder {
            let mut gradient = remainder.gradients[place * size..][..size].to_vec();
            remainder.information.whiten(&mut gradient);
            squares -= remainder.lost_squares[place] + dot(&gradient, &gradient);
            for (score, between) in scores.iter_mut().zip(&adjusted.between) {
                *score -= dot(between, &gradient);
            }
        }
        let [x, y] = scores;
        let effects = if adjusted.terms.count == 1 {
            Effects::single(x / (a * ratio), 1.0 / (a * ratio))
        } else {
            let covariance @ [a, b, c] = [c, -b, a].map(|entry| entry / (a * c - b * b));
            Effects { beta: [a * x + b * y, b * x + c * y], covariance }
        };
        squares -= effects.beta[0] * x + effects.beta[1] * y;
        (squares > DELICATE * everyone).then_some((effects, squares))
    }
}
