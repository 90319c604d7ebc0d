//! A logistic or Poisson model with one variant, in single precision and vectorised over samples.
//! Its coefficients are changes from the null model, whose predictor is an offset.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

use super::estimate::Effects;
use super::gaps::FAINT_RIDGE;
use super::saddlepoint::Link;
use super::tiles::{Column, Tile, vectors};
use crate::stats::cholesky::Cholesky;
use crate::stats::dense::{add_multiple, dot};
use crate::stats::exp::exp;
use crate::vectorized;

/// The side of a square of the information that fits the registers of any processor.
const SIDE: usize = 3;
const MOST_PASSES: usize = 25;
/// A step this short leaves the standard error right to about five digits.
const SETTLED: f64 = 4e-5;
/// After a step this short, its first-order effect on the information does as well.
const EXTRAPOLATED: f64 = 3e-3;
const MOST_REFINEMENTS: usize = 4;
const LONGEST_STEP: f64 = 1.5;

pub(super) struct Design {
    pub link: Link,
    pub outcome: Column,
    pub offset: Column,
    pub covariates: Vec<Column>,
}

/// The design with a variant's terms, among the people who are flagged as called.
#[derive(Clone, Copy)]
pub(super) struct Model<'a> {
    pub design: &'a Design,
    pub terms: &'a [Column],
    pub called: &'a [Tile],
}

/// Both are zero for whoever is not called.
pub(super) struct Fitted {
    pub residuals: Column,
    pub weights: Column,
}

/// The covariates' coefficients come first, and then the terms'.
pub(super) struct Optimum {
    pub coefficients: Vec<f64>,
    pub information: Cholesky,
}

#[derive(Clone, Copy)]
enum Wanted<'a> {
    Gradient,
    Information,
    /// The gradient with Firth's correction, given the rows of the inverse Cholesky factor.
    Firth(&'a [f32]),
}

#[derive(Default)]
struct Derivatives {
    gradient: Vec<f64>,
    /// The lower triangle, row by row.
    information: Vec<f64>,
    /// For each term, the sum of the squares of its share of the leverages.
    concentration: [f64; 2],
}

impl Optimum {
    pub fn effects(&self, terms: usize) -> Effects {
        Effects::of_fit(&self.coefficients, &self.information.inverse(), terms)
    }
}

pub(super) fn singles(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

fn longest(step: &[f64]) -> f64 {
    step.iter().fold(0.0, |longest, change| longest.max(change.abs()))
}

impl<'a> Model<'a> {
    fn size(&self) -> usize {
        self.design.covariates.len() + self.terms.len()
    }

    /// Places past the last column repeat it, to fill a square.
    #[inline(always)]
    fn tile(&self, line: usize, place: usize) -> &'a Tile {
        let (place, covariates) = (place.min(self.size() - 1), &self.design.covariates);
        &covariates.get(place).unwrap_or_else(|| &self.terms[place - covariates.len()])[line]
    }

    pub fn evaluate(&self, coefficients: &[f64], fitted: &mut Fitted) {
        let coefficients = singles(coefficients);
        let tiles = fitted.residuals.iter_mut().zip(&mut fitted.weights).enumerate();
        vectorized!(simd => for (line, (residuals, weights)) in tiles {
            self.weigh(simd, line, &coefficients, residuals, weights);
        });
    }

    /// The lower triangle of the information.
    pub fn information(&self, coefficients: &[f64]) -> Vec<f64> {
        self.derivatives(coefficients, Wanted::Information).information
    }

    /// The fit of one term with a small effect. The covariates' information hardly moves from
    /// `leading`, so a pass needs only the term's row of it, and that row's rate of change.
    pub fn refine(&self, mut coefficients: Vec<f64>, leading: &Cholesky) -> Option<Effects> {
        let last = self.design.covariates.len();
        for _ in 0..MOST_REFINEMENTS {
            let [mut step, row, drift] = self.term_derivatives(&coefficients);
            let mut slopes = row[..last].to_vec();
            leading.solve(&mut slopes);
            let information = row[last] - dot(&slopes, &row);
            step[last] = (step[last] - dot(&slopes, &step)) / information;
            leading.solve(&mut step[..last]);
            let change = step[last];
            add_multiple(&mut step, -change, &slopes);
            if advance(&mut coefficients, &step)? < EXTRAPOLATED {
                return Some(Effects::single(
                    coefficients[last],
                    1.0 / (information + dot(&drift, &step)),
                ));
            }
        }
        None
    }

    /// Each column times the residuals, the weighted term, and the slope of the term's information.
    fn term_derivatives(&self, coefficients: &[f64]) -> [Vec<f64>; 3] {
        let (size, coefficients) = (self.size(), singles(coefficients));
        let mut totals = [(); 3].map(|()| vec![0.0; size]);
        let [mut residuals, mut weighted, mut bent] = [Tile::zeroed(); 3];
        vectorized!(simd => for (line, term) in self.terms[0].iter().enumerate() {
            self.weigh(simd, line, &coefficients, &mut residuals, &mut weighted);
            for vector in vectors(simd) {
                let skew = self.design.skew(simd, line, vector, residuals.load(simd, vector));
                let product = term.load(simd, vector) * weighted.load(simd, vector);
                weighted.store(simd, vector, product);
                bent.store(simd, vector, product * term.load(simd, vector) * skew);
            }
            for left in (0..size).step_by(SIDE) {
                let sums = self.square(simd, line, [&residuals, &weighted, &bent], left);
                for (totals, sums) in totals.iter_mut().zip(&sums) {
                    totals[left..].iter_mut().zip(sums).for_each(|(total, x)| *total += f64::from(*x));
                }
            }
        });
        totals
    }

    /// The products of three tiles with three columns.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "iterators over arrays send the sums to memory")]
    fn square<S: Simd>(
        &self,
        simd: S,
        line: usize,
        tiles: [&Tile; SIDE],
        left: usize,
    ) -> [[f32; SIDE]; SIDE] {
        let others = [self.tile(line, left), self.tile(line, left + 1), self.tile(line, left + 2)];
        let mut sums = [[S::f32s::splat(simd, 0.0); SIDE]; SIDE];
        for vector in vectors(simd) {
            for row in 0..SIDE {
                let values = tiles[row].load(simd, vector);
                for place in 0..SIDE {
                    let other = others[place].load(simd, vector);
                    sums[row][place] = values.mul_add(other, sums[row][place]);
                }
            }
        }
        let mut totals = [[0.0; SIDE]; SIDE];
        for row in 0..SIDE {
            for place in 0..SIDE {
                totals[row][place] = sums[row][place].reduce_sum();
            }
        }
        totals
    }

    /// Newton steps. The information costs most, so the last one serves while they shrink quickly.
    pub fn maximise(&self, mut coefficients: Vec<f64>) -> Option<Optimum> {
        let (mut factor, mut is_exact) = (Cholesky::default(), true);
        for pass in 0..MOST_PASSES {
            let wanted = if is_exact { Wanted::Information } else { Wanted::Gradient };
            let Derivatives { gradient: mut step, information, .. } =
                self.derivatives(&coefficients, wanted);
            if is_exact {
                factor = Cholesky::new(&information, self.size())?;
            }
            factor.solve(&mut step);
            let length = advance(&mut coefficients, &step)?;
            if is_exact && length < SETTLED {
                return Some(Optimum { coefficients, information: factor });
            }
            is_exact = pass >= 2 || !(100.0 * SETTLED..0.1).contains(&length);
        }
        None
    }

    /// Firth's estimate, which maximises the likelihood times Jeffreys' prior.
    pub fn maximise_penalised(&self, mut coefficients: Vec<f64>) -> Option<Optimum> {
        let (size, covariates) = (self.size(), self.design.covariates.len());
        for _ in 0..MOST_PASSES {
            let information = Cholesky::new(&self.information(&coefficients), size)?;
            let mut whitening = vec![0.0; size * size];
            for place in 0..size {
                let mut unit = vec![0.0; size];
                unit[place] = 1.0;
                information.whiten(&mut unit);
                (place..size).for_each(|row| whitening[row * size + place] = unit[row] as f32);
            }
            let Derivatives { gradient: mut step, concentration, .. } =
                self.derivatives(&coefficients, Wanted::Firth(&whitening));
            information.solve(&mut step);
            // With few carriers the prior bends as much as the likelihood does, and a plain step
            // would overshoot. Under the log link the prior is flat.
            if self.design.link == Link::Logit {
                step[covariates..].iter_mut().zip(concentration).for_each(|(by, c)| *by /= 1.0 + c);
            }
            if advance(&mut coefficients, &step)? < SETTLED {
                return Some(Optimum { coefficients, information });
            }
        }
        None
    }

    /// For each term, its regression on the covariates at these coefficients; and their information.
    pub fn slopes(&self, coefficients: &[f64]) -> Option<(Vec<Vec<f64>>, Cholesky)> {
        let (size, covariates) = (self.size(), self.design.covariates.len());
        let information = self.information(coefficients);
        let (leading, last) = information.split_at(covariates * size);
        let mut own: Vec<f64> =
            leading.chunks(size).flat_map(|r| &r[..covariates]).copied().collect();
        own.iter_mut().step_by(covariates + 1).for_each(|x| *x += FAINT_RIDGE * information[0]);
        let factor = Cholesky::new(&own, covariates)?;
        let mut slopes: Vec<_> = last.chunks(size).map(|row| row[..covariates].to_vec()).collect();
        slopes.iter_mut().for_each(|slopes| factor.solve(slopes));
        Some((slopes, factor))
    }

    fn derivatives(&self, coefficients: &[f64], wanted: Wanted) -> Derivatives {
        let (size, coefficients) = (self.size(), singles(coefficients));
        let mut found = Derivatives { gradient: vec![0.0; size], ..Derivatives::default() };
        if let Wanted::Information = wanted {
            found.information = vec![0.0; size * size];
        }
        let [mut residuals, mut weights] = [Tile::zeroed(); 2];
        let mut room = [Tile::zeroed(); SIDE];
        vectorized!(simd => for line in 0..self.called.len() {
            self.weigh(simd, line, &coefficients, &mut residuals, &mut weights);
            match wanted {
                Wanted::Gradient => {}
                Wanted::Information => {
                    self.add_information(simd, line, &weights, &mut room, &mut found.information);
                }
                Wanted::Firth(whitening) => {
                    let squares = self.leverages(simd, line, whitening, &weights, &mut room);
                    found.concentration.iter_mut().zip(squares).for_each(|(sum, x)| *sum += x);
                    for vector in vectors(simd) {
                        let plain = residuals.load(simd, vector);
                        let skew = self.design.skew(simd, line, vector, plain);
                        residuals.store(simd, vector, (room[0].load(simd, vector) * 0.5).mul_add(skew, plain));
                    }
                }
            }
            for (place, slope) in found.gradient.iter_mut().enumerate() {
                *slope += self.tile(line, place).dot(simd, &residuals);
            }
        });
        found
    }

    #[inline(always)]
    fn weigh<S: Simd>(
        &self,
        simd: S,
        line: usize,
        coefficients: &[f32],
        residuals: &mut Tile,
        weights: &mut Tile,
    ) {
        *residuals = self.design.offset[line];
        residuals.add(simd, |place| self.tile(line, place), coefficients);
        let (outcome, called) = (&self.design.outcome[line], &self.called[line]);
        for vector in vectors(simd) {
            let odds = exp(residuals.load(simd, vector).max(-40.0f32).min(40.0f32));
            let (expected, weight) = match self.design.link {
                Link::Log => (odds, odds),
                Link::Logit => {
                    let spared = (odds + 1.0).recip();
                    (odds * spared, odds * spared * spared)
                }
            };
            let called = called.load(simd, vector);
            residuals.store(simd, vector, (outcome.load(simd, vector) - expected) * called);
            weights.store(simd, vector, weight * called);
        }
    }

    /// Leaves each person's leverage in `room[0]`, and returns this line's part in `concentration`.
    #[inline(always)]
    fn leverages<S: Simd>(
        &self,
        simd: S,
        line: usize,
        whitening: &[f32],
        weights: &Tile,
        [leverages, share, _]: &mut [Tile; SIDE],
    ) -> [f64; 2] {
        let mut concentration = [0.0; 2];
        *leverages = Tile::zeroed();
        for (row, factors) in whitening.chunks(self.size()).enumerate() {
            *share = Tile::zeroed();
            share.add(simd, |place| self.tile(line, place), &factors[..=row]);
            for vector in vectors(simd) {
                let whitened = share.load(simd, vector);
                let part = whitened * whitened * weights.load(simd, vector);
                share.store(simd, vector, part);
                leverages.store(simd, vector, leverages.load(simd, vector) + part);
            }
            if let Some(term) = row.checked_sub(self.design.covariates.len()) {
                concentration[term] = share.dot(simd, share);
            }
        }
        concentration
    }

    #[inline(always)]
    fn add_information<S: Simd>(
        &self,
        simd: S,
        line: usize,
        weights: &Tile,
        weighted: &mut [Tile; SIDE],
        information: &mut [f64],
    ) {
        let (size, column) = (self.size(), |place: usize| self.tile(line, place));
        for top in (0..size).step_by(SIDE) {
            for (row, weighted) in weighted.iter_mut().enumerate() {
                weighted.multiply(simd, column(top + row), weights);
            }
            for left in (0..=top).step_by(SIDE) {
                let sums = self.square(simd, line, weighted.each_ref(), left);
                for (row, sums) in sums.iter().enumerate() {
                    for (place, &sum) in sums.iter().enumerate() {
                        let (row, place) = (top + row, left + place);
                        if place <= row && row < size {
                            information[row * size + place] += f64::from(sum);
                        }
                    }
                }
            }
        }
    }
}

/// Takes a step, shortened if need be, and returns its full length. `None` if that is no number.
fn advance(coefficients: &mut [f64], step: &[f64]) -> Option<f64> {
    let length = longest(step);
    let share = (LONGEST_STEP / length).min(1.0);
    coefficients.iter_mut().zip(step).for_each(|(value, by)| *value += share * by);
    step.iter().all(|by| by.is_finite()).then_some(length)
}

impl Design {
    /// The third cumulant of each outcome over its variance, from its residual.
    #[inline(always)]
    pub fn skew<S: Simd>(
        &self,
        simd: S,
        line: usize,
        vector: usize,
        residuals: S::f32s,
    ) -> S::f32s {
        let slope = if self.link == Link::Logit { 2.0f32 } else { 0.0 };
        (residuals - self.outcome[line].load(simd, vector)).mul_add(slope, 1.0f32)
    }
}
