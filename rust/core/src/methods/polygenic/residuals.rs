//! A trait beside its covariates, and one chain's residuals of it in the form that meets genotypes.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{f32x16, i32x16, prelude::*, u8x64};

use crate::base::memory;
use crate::genotypes::Line;
use crate::genotypes::kernels::gram::Bytes;
use crate::stats::cholesky::Cholesky;
use crate::stats::dense::{add_multiple, dot};
use crate::{Error, Result, require, vectorized};

/// One trait of some of a view's people.
#[derive(Clone, Copy)]
pub struct Trait<'a> {
    /// Rising.
    pub people: &'a [u32],
    pub values: &'a [f64],
    /// Terms x people, without an intercept.
    pub covariates: &'a [f64],
    /// The variants that may have an effect, if not all.
    pub variants: Option<&'a [bool]>,
    /// Which random numbers its chains take.
    pub stream: u32,
}

/// A trait less what its covariates explain, scaled to a variance of 1.
pub struct Adjusted<'a> {
    pub given: Trait<'a>,
    pub values: Vec<f64>,
    pub spread: f64,
    pub degrees: f64,
    /// A byte of ones for each of its people.
    members: Vec<Line>,
    ones: Vec<f64>,
    gram: Cholesky,
}

impl<'a> Adjusted<'a> {
    pub fn new(given: Trait<'a>, samples: usize) -> Result<Self> {
        let (people, count) = (given.people, given.people.len());
        let is_inside = people.last().is_some_and(|&last| (last as usize) < samples);
        require!(is_inside && people.is_sorted_by(|a, b| a < b), "a trait's people must rise");
        let is_whole = given.values.len() == count && given.covariates.len().is_multiple_of(count);
        let is_finite = given.values.iter().chain(given.covariates).all(|x| x.is_finite());
        require!(is_whole && is_finite, "each person needs a finite trait and covariates");
        let mut members = memory::zeroed(samples.div_ceil(64))?;
        let bytes: &mut [u8] = cast_slice_mut(&mut members);
        people.iter().for_each(|&person| bytes[person as usize] = u8::MAX);

        let ones = vec![1.0; count];
        let terms: Vec<_> = [&ones[..]].into_iter().chain(given.covariates.chunks(count)).collect();
        let mut gram: Vec<_> = terms.iter().flat_map(|a| terms.iter().map(|b| dot(a, b))).collect();
        // A faint ridge lets collinear terms share their part.
        gram.iter_mut().step_by(terms.len() + 1).for_each(|sum| *sum += 1e-10 * (*sum + 1.0));
        let gram = Cholesky::new(&gram, terms.len())
            .ok_or_else(|| Error::Input("the covariates are too large".into()))?;
        let degrees = count.saturating_sub(terms.len()).max(1) as f64;
        let mut own = Self { given, values: Vec::new(), spread: 0.0, degrees, members, ones, gram };
        let mut values = given.values.to_vec();
        // The second projection removes what the ridge left of a large mean.
        (0..2).for_each(|_| own.project(&mut values));
        own.spread = (dot(&values, &values) / degrees).sqrt();
        own.values = values.iter().map(|value| value / own.spread.max(1e-150)).collect();
        Ok(own)
    }

    /// Removes the least-squares fit of the covariates.
    pub fn project(&self, values: &mut [f64]) {
        let terms = [&self.ones[..]].into_iter().chain(self.given.covariates.chunks(values.len()));
        let mut weights: Vec<_> = terms.clone().map(|term| dot(term, values)).collect();
        self.gram.solve(&mut weights);
        terms.zip(weights).for_each(|(term, weight)| add_multiple(values, -weight, term));
    }

    pub fn members(&self) -> &[Bytes] {
        cast_slice(&self.members)
    }
}

/// A multiple of a variant's bytes, less their mean, to be taken from the residuals.
pub struct Change<'a> {
    pub bytes: &'a [Bytes],
    pub mean: f32,
    pub factor: f32,
}

/// Residuals in single precision, and rounded to one signed byte each for the products.
///
/// The rounding adds about a ten-thousandth to the noise's variance. Each person has a fixed
/// dither, so that it is unbiased even where many people share one value, as controls do.
pub struct Residuals {
    /// In units of a digit. Of each 64 people, vector `b` has those in byte `b` of a 32-bit lane.
    exact: Vec<[Line; 4]>,
    digits: Vec<Line>,
    /// What a digit stands for, and the sum of the digits.
    pub unit: f64,
    pub total: f64,
}

fn place(person: u32) -> usize {
    (person / 64 * 64 + person % 4 * 16 + person % 64 / 4) as usize
}

fn dither(index: usize) -> f64 {
    f64::from((index as u32).wrapping_mul(0x9e37_79b9) as i32) / 2f64.powi(32)
}

impl Residuals {
    pub fn new(adjusted: &Adjusted) -> Result<Self> {
        let groups = adjusted.members.len();
        let (exact, digits) = (memory::zeroed(groups)?, memory::zeroed(groups)?);
        let mut own = Self { exact, digits, unit: 1.0, total: 0.0 };
        own.set(adjusted, &adjusted.values);
        Ok(own)
    }

    pub fn set(&mut self, adjusted: &Adjusted, values: &[f64]) {
        // The margin is for what one sweep may add to the largest residual.
        self.unit = values.iter().fold(0.1f64, |most, value| most.max(value.abs())) / 100.0;
        let exact: &mut [f32] = cast_slice_mut(&mut self.exact);
        for (index, (&person, value)) in adjusted.given.people.iter().zip(values).enumerate() {
            exact[place(person)] = (value / self.unit + dither(index)) as f32;
        }
        vectorized!(simd => self.subtract(simd, adjusted, &[]));
    }

    pub fn get(&self, adjusted: &Adjusted) -> Vec<f64> {
        let exact: &[f32] = cast_slice(&self.exact);
        let of = |(index, &person)| (f64::from(exact[place(person)]) - dither(index)) * self.unit;
        adjusted.given.people.iter().enumerate().map(of).collect()
    }

    pub fn digits(&self) -> &[Bytes] {
        cast_slice(&self.digits)
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "iterators over arrays send the sums to memory")]
    pub fn subtract<S: Simd>(&mut self, simd: S, adjusted: &Adjusted, changes: &[Change]) {
        let per_unit = (1.0 / self.unit) as f32;
        let shift: f32 = changes.iter().map(|change| change.factor * change.mean * per_unit).sum();
        let factors =
            |change: &Change| [1.0, 256.0, 65536.0, 1.0].map(|by| -change.factor * per_unit / by);
        let rows: Vec<_> = changes.iter().map(|change| (change.bytes, factors(change))).collect();
        let exact: &mut [[[f32; 16]; 4]] = cast_slice_mut(&mut self.exact);
        let digits: &mut [Bytes] = cast_slice_mut(&mut self.digits);
        let mut total = i32x16::splat(simd, 0);
        let groups = exact.iter_mut().zip(digits).zip(adjusted.members());
        for (group, ((exact, digits), members)) in groups.enumerate() {
            let mut sums = [f32x16::splat(simd, shift); 4];
            for (row, factors) in &rows {
                let bytes = i32x16::load_array(simd, bytemuck::cast(row[group]));
                let top = (bytes.cast_unsigned() >> 24u32).cast_signed();
                let parts = [bytes & 0xff, bytes & 0xff00, bytes & 0xff_0000, top];
                for byte in 0..4 {
                    let part = parts[byte].to_float::<f32x16<S>>();
                    sums[byte] = part.mul_add(factors[byte], sums[byte]);
                }
            }
            let mut packed = i32x16::splat(simd, 0);
            for byte in 0..4 {
                let values = f32x16::load_array_ref(simd, &exact[byte]) + sums[byte];
                exact[byte] = values.to_array();
                // Adding this leaves the nearest whole number in the lowest bits.
                let rounded = (values.max(-127.0).min(127.0) + 12_582_912.0).to_bits();
                packed |= (rounded.cast_signed() & 0xff) << (8 * byte as u32);
            }
            let packed = u8x64::load_array(simd, bytemuck::cast(packed.to_array()));
            let own = packed & u8x64::load_array_ref(simd, members);
            total += own.cast_signed().pairwise_widening_add().pairwise_widening_add();
            *digits = own.to_array();
        }
        self.total = total.to_array().into_iter().map(f64::from).sum();
    }
}
