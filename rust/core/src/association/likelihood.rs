//! Logistic and Cox tests with covariates, each on the people called at its variant.
//!
//! The variant is made orthogonal to the covariates, which gives its score. Effects are fitted in
//! single precision, for Cox as in the Poisson model with the null's baseline hazard. What that
//! cannot settle, or does not match closely, goes to the dense solver.

use fearless_simd::prelude::*;

use super::coded::{Coded, Members, set};
use super::dense::Dense;
use super::estimate::{Effects, Estimate, Statistic};
use super::gaps::Gaps;
use super::newton::{Design, Fitted, Model, singles};
use super::risk_sets::RiskSets;
use super::saddlepoint::{Distribution, Link, People};
use super::scan::{COLLINEAR, Group, Trait};
use super::score::{Score, conclude};
use super::tiles::{Column, Tile, scattered, values, vectors, zeros};
use crate::stats::cholesky::Cholesky;
use crate::stats::dense::dot;
use crate::stats::family::Outcome;
use crate::{Result, require, vectorized};

/// Within these, in mean square and at most, a change of the predictor is met by one Newton step.
const SMALL_SQUARE: f64 = 1e-3;
const SMALL_CHANGE: f64 = 0.5;
/// The Poisson fit stands in for Cox's up to this chi-square, and this error in standard errors.
const POISSON_SQUARE: f64 = 25.0;
const POISSON_ERROR: f64 = 0.02;

pub(super) struct Likelihood<'a> {
    group: &'a Group<'a>,
    null: &'a Trait<'a>,
    design: Design,
    at_null: Fitted,
    gaps: Gaps,
    risk_sets: Option<RiskSets>,
    /// Of each covariate, at the null model.
    information: f64,
    /// The same, as a matrix.
    whole: Cholesky,
    /// The largest magnitude of each covariate.
    reaches: Vec<f64>,
    /// The cases, or the events.
    affected: f64,
}

/// The model of the covariates alone, among the people called.
struct Base {
    coefficients: Vec<f64>,
    /// Of each term on the covariates.
    slopes: Vec<Vec<f64>>,
    /// `None` if it is the null model's.
    information: Option<Cholesky>,
}

/// One thread's room for a variant.
pub(super) struct Room {
    /// Made orthogonal to the covariates.
    terms: Vec<Column>,
    called: Column,
    fitted: Fitted,
}

impl Room {
    pub fn new(samples: usize, terms: usize) -> Result<Self> {
        let fitted = Fitted { residuals: zeros(samples)?, weights: zeros(samples)? };
        let terms = (0..terms).map(|_| zeros(samples)).collect::<Result<_>>()?;
        Ok(Self { terms, called: zeros(samples)?, fitted })
    }
}

/// Under a random effect: the score, and its variance over that for independent people.
pub(super) type Adjusted = Option<[f64; 2]>;

impl<'a> Likelihood<'a> {
    /// Also gives the columns whose products with a variant `test` takes: the weighted covariates,
    /// and the outcome.
    pub fn new(group: &'a Group, samples: usize) -> Result<(Self, Vec<Column>)> {
        let (null, people) = (&group.traits[0], group.people);
        let (residuals, weights) = null.residuals_and_weights();
        let (link, is_affected, offset) = match null.outcome {
            Outcome::Survival(cox) => {
                (Link::Log, cox.is_event(), weights.iter().map(|w| w.max(1e-30).ln()).collect())
            }
            Outcome::Binary(is_case) => (Link::Logit, &is_case[..], null.predictor.to_vec()),
            Outcome::Quantitative(_) => unreachable!("least squares needs no likelihood"),
        };
        let column = |values: &[f64]| scattered(samples, people, values.iter().copied());
        let outcome = scattered(samples, people, is_affected.iter().map(|&y| f64::from(y)))?;
        let covariates: Vec<_> = group.columns.iter().map(|x| column(x)).collect::<Result<_>>()?;
        let weighted = group.columns.iter().map(|x| x.iter().zip(&weights).map(|(x, w)| x * w));
        let products = weighted.map(|x| scattered(samples, people, x)).chain([Ok(outcome.clone())]);
        let products = products.collect::<Result<_>>()?;
        let risk_sets = match null.outcome {
            Outcome::Survival(cox) => {
                let (columns, tiles) = (&group.columns[1..], &covariates[1..]);
                Some(RiskSets::new(cox, people, null.predictor, &weights, columns, tiles))
            }
            _ => None,
        };
        let reach = |column: &&[f64]| column.iter().fold(0.0f64, |most, x| most.max(x.abs()));
        let (information, mut whole) = (weights.iter().sum::<f64>(), Cholesky::default());
        require!(information > 0.0, "the null model leaves nothing to explain");
        for place in 0..covariates.len() {
            whole.push(&[&vec![0.0; place][..], &[information]].concat(), 0.0);
        }
        let likelihood = Self {
            group,
            null,
            design: Design { link, outcome, offset: column(&offset)?, covariates },
            at_null: Fitted { residuals: column(&residuals)?, weights: column(&weights)? },
            gaps: Gaps::new(samples, people, &group.columns, &weights, &[residuals])?,
            risk_sets,
            information,
            whole,
            reaches: group.columns.iter().map(reach).collect(),
            affected: is_affected.iter().filter(|&&y| y).count() as f64,
        };
        Ok((likelihood, products))
    }

    /// The people called who are not affected, and who are.
    pub fn classes(&self, variant: &Coded) -> [f64; 2] {
        let outcome = values(&self.design.outcome);
        let lost: f64 = variant.missing.iter().map(|&s| f64::from(outcome[s as usize])).sum();
        let called = (self.group.people.len() - variant.missing.len()) as f64;
        [called - (self.affected - lost), self.affected - lost]
    }

    pub fn test(
        &self,
        members: &Members,
        variant: &mut Coded,
        products: &[&[f64]],
        adjusted: Adjusted,
        room: &mut Room,
    ) -> Option<Estimate> {
        let (mut terms, statistic) = (variant.terms?, self.group.statistic);
        let [spared, affected] = self.classes(variant);
        if affected == 0.0 || (spared == 0.0 && self.design.link == Link::Logit) {
            return None;
        }
        if statistic == Statistic::FirstStep || adjusted.is_some() {
            variant.missing.clear();
        }
        let is_complete = variant.missing.is_empty();
        if !is_complete {
            room.called.copy_from_slice(&members.flags);
            set(&mut room.called, &variant.missing, 0.0);
        }
        let called = if is_complete { &members.flags } else { &room.called };
        let alone = Model { design: &self.design, terms: &[], called };
        let coded = &variant.columns[..terms.count];
        let Base { coefficients: base, slopes, information } =
            self.refitted(alone, coded, &variant.missing, products)?;
        if !is_complete {
            alone.evaluate(&base, &mut room.fitted);
        }
        let fitted = if is_complete { &self.at_null } else { &room.fitted };

        let (mut scores, columns) = ([Score::default(); 2], &mut room.terms[..terms.count]);
        for (term, slopes) in slopes.iter().enumerate() {
            let (earlier, [column, ..]) = columns.split_at_mut(term) else { unreachable!() };
            column.copy_from_slice(&coded[term]);
            let mut by: Vec<f32> = singles(slopes).into_iter().map(|slope| -slope).collect();
            scores[term] = self.subtract(column, &self.design.covariates, &by, called, fitted);
            if term == 1 {
                terms.overlap = weighted_product(&earlier[0], column, fitted) / scores[0].variance;
                by = vec![-terms.overlap as f32];
                scores[1] = self.subtract(column, earlier, &by, called, fitted);
            }
            let explained = self.information * dot(slopes, slopes);
            let is_distinct = scores[term].variance > COLLINEAR * explained;
            is_distinct.then_some(())?;
            if let Some(risk_sets) = &self.risk_sets {
                scores[term].ratio -= risk_sets.lost_information(column) / scores[term].variance;
                (scores[term].ratio > 1e-5).then_some(())?;
            }
        }
        let independent = scores;
        if let Some([value, ratio]) = adjusted {
            scores[0] = Score { value, ratio: ratio * scores[0].ratio, ..scores[0] };
        }

        let model = Model { terms: columns, ..alone };
        let leading = information.as_ref().unwrap_or(&self.whole);
        let fit = |start: &[f64], firth: bool| {
            let start = [&base, start].concat();
            let mut effects = self.fit(
                model,
                &variant.missing,
                leading,
                &independent[..terms.count],
                start,
                firth,
            )?;
            // The random effect shifts the score, and so the estimate by that over the information.
            if let Some([value, ratio]) = adjusted {
                effects.beta[0] += (value / ratio - scores[0].plain) * effects.covariance[0];
                effects.covariance[0] /= ratio;
            }
            Some(effects)
        };
        let distribution = |term: usize| self.distribution(&model.terms[term], fitted);
        let is_separated = || vectorized!(simd => self.is_separated(simd, coded, called));
        conclude(statistic, &terms, &scores[..terms.count], is_separated, distribution, fit)
    }

    fn refitted(
        &self,
        alone: Model,
        terms: &[Column],
        missing: &[u32],
        products: &[&[f64]],
    ) -> Option<Base> {
        let size = self.reaches.len();
        let mut slopes: Vec<_> =
            products[..terms.len()].iter().map(|p| p[..size].to_vec()).collect();
        if missing.is_empty() {
            slopes.iter_mut().flatten().for_each(|slope| *slope /= self.information);
            return Some(Base { coefficients: vec![0.0; size], slopes, information: None });
        }
        if let Some(remainder) = self.gaps.without(missing) {
            let mut step = remainder.gradients;
            remainder.information.solve(&mut step);
            let change: f64 = step.iter().zip(&self.reaches).map(|(by, x)| by.abs() * x).sum();
            if dot(&step, &step) < SMALL_SQUARE && change < SMALL_CHANGE {
                slopes.iter_mut().for_each(|slopes| remainder.information.solve(slopes));
                return Some(Base {
                    coefficients: step,
                    slopes,
                    information: Some(remainder.information),
                });
            }
        }
        // If the covariates separate the people called, the fit to everyone is the nearest there is.
        let fit = alone.maximise(vec![0.0; size]);
        let base = fit.map_or_else(|| vec![0.0; size], |fit| fit.coefficients);
        let (slopes, information) =
            Model { terms, ..alone }.slopes(&[&base, &[0.0; 2][..terms.len()]].concat())?;
        Some(Base { coefficients: base, slopes, information: Some(information) })
    }

    /// Adds multiples of other columns to a term, and gives the score of what is left.
    fn subtract(
        &self,
        term: &mut [Tile],
        others: &[Column],
        by: &[f32],
        called: &[Tile],
        fitted: &Fitted,
    ) -> Score {
        let mut totals = [0.0; 4];
        vectorized!(simd => for (line, tile) in term.iter_mut().enumerate() {
            tile.add(simd, |place| &others[place][line], by);
            let mut sums = [tile.load(simd, 0) * 0.0; 4];
            for vector in vectors(simd) {
                let x = tile.load(simd, vector) * called[line].load(simd, vector);
                tile.store(simd, vector, x);
                let residuals = fitted.residuals[line].load(simd, vector);
                let square = x * x * fitted.weights[line].load(simd, vector);
                sums[0] = x.mul_add(residuals, sums[0]);
                sums[1] += square;
                sums[2] = (square * x).mul_add(self.design.skew(simd, line, vector, residuals), sums[2]);
                sums[3] = (square * x).mul_add(x, sums[3]);
            }
            for (total, sum) in totals.iter_mut().zip(&sums) {
                *total += f64::from(sum.reduce_sum());
            }
        });
        Score::new(totals)
    }

    /// Whether the terms alone drive an estimate to infinity.
    #[inline(always)]
    fn is_separated<S: Simd>(&self, simd: S, terms: &[Column], called: &[Tile]) -> bool {
        let mixtures: &[[f32; 2]] =
            if terms.len() == 1 { &[[1.0, 0.0]] } else { &[[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]] };
        let mut is_separated = false;
        for &[first, second] in mixtures {
            let far = S::f32s::splat(simd, -10.0);
            // The largest value and the largest negated value, among the others and the affected.
            let mut ends = [far; 4];
            for (line, (called, outcome)) in called.iter().zip(&self.design.outcome).enumerate() {
                for vector in vectors(simd) {
                    let last = terms[terms.len() - 1][line].load(simd, vector) * second;
                    let x = terms[0][line].load(simd, vector).mul_add(first, last);
                    let (called, y) = (called.load(simd, vector), outcome.load(simd, vector));
                    let (is_other, is_affected) = (called.simd_gt(y), (called * y).simd_gt(0.0f32));
                    ends[0] = ends[0].max(is_other.select(x, far));
                    ends[1] = ends[1].max(is_other.select(-x, far));
                    ends[2] = ends[2].max(is_affected.select(x, far));
                    ends[3] = ends[3].max(is_affected.select(-x, far));
                }
            }
            let mut others = [-ends[1].reduce_max(), ends[0].reduce_max()];
            let affected = [-ends[3].reduce_max(), ends[2].reduce_max()];
            if self.design.link == Link::Log {
                others = [others[0].min(affected[0]), others[1].max(affected[1])];
            }
            is_separated |= match terms.len() {
                1 => others[1] <= affected[0] || affected[1] <= others[0],
                // A class that lacks a genotype is constant in one of the three mixtures.
                _ => others[1] - others[0] < 0.5 || affected[1] - affected[0] < 0.5,
            };
        }
        is_separated
    }

    fn distribution(&self, term: &[Tile], fitted: &Fitted) -> Distribution {
        let outcomes = values(&self.design.outcome).iter().zip(values(&fitted.residuals));
        let everyone = values(term).iter().zip(outcomes.zip(values(&fitted.weights)));
        let people = everyone.map(|(&value, ((&outcome, &residual), &weight))| {
            // A small risk is lost in the rounding of a case's residual, but not in its weight.
            let spared = f64::from(1.0 - outcome + residual);
            let expected = match self.design.link {
                Link::Logit if spared > 0.5 => f64::from(weight) / spared,
                Link::Logit if weight > 0.0 => 1.0 - spared,
                _ => f64::from(weight),
            };
            People { value: f64::from(value), expected, count: 1.0 }
        });
        Distribution::new(self.design.link, people)
    }

    fn fit(
        &self,
        model: Model,
        missing: &[u32],
        leading: &Cholesky,
        scores: &[Score],
        start: Vec<f64>,
        firth: bool,
    ) -> Option<Effects> {
        let is_faithful = self.risk_sets.is_none()
            || scores.iter().all(|score| {
                let error = (1.0 - score.ratio) * score.chi_square().sqrt().max(1.0);
                error < POISSON_ERROR && score.chi_square() < POISSON_SQUARE
            });
        if let [score] = scores
            && (is_faithful && !firth && score.is_slight())
            && let Some(effects) = model.refine(start.clone(), leading)
        {
            return Some(effects);
        }
        let dense = || Dense::new(self.group, self.null, model.terms, missing);
        let solver = if firth { Model::maximise_penalised } else { Model::maximise };
        let Some(quick) = solver(&model, start.clone()) else {
            return dense().fit(&start, firth).map(|(effects, _)| effects);
        };
        if !(is_faithful || firth) {
            return dense().polish(&quick.coefficients);
        }
        // Firth's correction is small and alike in both models, so the Poisson model's is carried
        // over to Cox's estimate wherever that is finite.
        let mut effects = quick.effects(scores.len());
        if !is_faithful
            && let Some(plain) = model.maximise(quick.coefficients)
            && let Some(cox) = dense().polish(&plain.coefficients)
        {
            let plain = plain.effects(scores.len());
            effects.beta =
                [0, 1].map(|term| effects.beta[term] + cox.beta[term] - plain.beta[term]);
            let widening = cox.covariance[0] / plain.covariance[0];
            effects.covariance = effects.covariance.map(|entry| entry * widening);
        }
        Some(effects)
    }
}

fn weighted_product(left: &[Tile], right: &[Tile], fitted: &Fitted) -> f64 {
    let (mut sum, mut weighted) = (0.0, left[0]);
    vectorized!(simd => for ((left, right), weights) in left.iter().zip(right).zip(&fitted.weights) {
        weighted.multiply(simd, left, weights);
        sum += weighted.dot(simd, right);
    });
    sum
}
