//! The gradient and the information of a logistic model with one variant, vectorised over samples.
//! Tiles of 512 samples are summed in single precision, and their sums in double.

use bytemuck::{Pod, Zeroable, cast_slice};
use fearless_simd::prelude::*;

use super::estimate::Terms;
use crate::base::memory;
use crate::genotypes::{Calls, Line, SampleMask};
use crate::{Result, vectorized};

/// The side of a square of the information that fits the registers of any processor.
const SIDE: usize = 3;
/// Independent chains of additions, which hide their latency.
const CHAINS: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Tile([f32; Line::BITS]);

impl Tile {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, vector: usize) -> S::f32s {
        S::f32s::from_slice(simd, &self.0[vector * S::f32s::LEN..][..S::f32s::LEN])
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, vector: usize, values: S::f32s) {
        values.store_slice(&mut self.0[vector * S::f32s::LEN..][..S::f32s::LEN]);
    }
}

pub(super) struct Design {
    /// For each 512 samples: the outcome, then the covariates.
    tiles: Vec<Tile>,
    covariates: usize,
    everyone: SampleMask,
}

pub(super) struct Derivatives {
    pub gradient: Vec<f64>,
    /// The lower triangle, row by row; empty unless it was asked for.
    pub information: Vec<f64>,
}

impl Design {
    pub fn new(columns: &[&[f64]], is_case: &[bool]) -> Result<Self> {
        let (everyone, stride) = (SampleMask::new(is_case.len(), |_| true), columns.len() + 1);
        let mut tiles = memory::zeroed::<Tile>(everyone.lines.len() * stride)?;
        for (sample, &case) in is_case.iter().enumerate() {
            let values = columns.iter().map(|column| column[sample] as f32);
            let values = std::iter::once(f32::from(case)).chain(values);
            for (tile, value) in tiles[sample / Line::BITS * stride..].iter_mut().zip(values) {
                tile.0[sample % Line::BITS] = value;
            }
        }
        Ok(Self { tiles, covariates: columns.len(), everyone })
    }

    /// Among the people called. The coefficients are the covariates', and then the terms'.
    pub fn derivatives(
        &self,
        calls: Calls,
        terms: &Terms,
        coefficients: &[f64],
        with_information: bool,
    ) -> Derivatives {
        let size = coefficients.len();
        let coefficients: Vec<f32> = coefficients.iter().map(|&value| value as f32).collect();
        let mut gradient = vec![0.0; size];
        let mut information = vec![0.0; if with_information { size * size } else { 0 }];
        let [mut called, mut residuals, mut weights] = [Tile::zeroed(); 3];
        let mut coded = [Tile::zeroed(); 2];
        vectorized!(simd => for (line, tiles) in self.tiles.chunks(self.covariates + 1).enumerate() {
            let bits = [&calls.any[line], &calls.two[line], &self.everyone.lines[line]];
            expand(simd, bits, terms, &mut coded[..terms.count], &mut called);
            let (outcome, covariates) = (&tiles[0], &tiles[1..]);
            let column = |place: usize| match covariates.get(place) {
                Some(tile) => tile,
                None => &coded[place.min(size - 1) - covariates.len()],
            };
            predict(simd, column, &coefficients, &mut residuals);
            weigh(simd, outcome, &called, &mut residuals, &mut weights);
            for (place, slope) in gradient.iter_mut().enumerate() {
                *slope += f64::from(dot(simd, column(place), &residuals));
            }
            if with_information {
                add_information(simd, column, &weights, size, &mut information);
            }
        });
        Derivatives { gradient, information }
    }

    /// The score and the information of the first term, less `slopes` times the covariates.
    pub fn score(&self, calls: Calls, terms: &Terms, null: &[f64], slopes: &[f64]) -> (f64, f64) {
        let null: Vec<f32> = null.iter().map(|&value| value as f32).collect();
        let mixture: Vec<f32> = slopes.iter().map(|&slope| -slope as f32).chain([1.0]).collect();
        let [mut called, mut residuals, mut weights, mut rest] = [Tile::zeroed(); 4];
        let (mut coded, mut score, mut information) = ([Tile::zeroed()], 0.0, 0.0);
        vectorized!(simd => for (line, tiles) in self.tiles.chunks(self.covariates + 1).enumerate() {
            let bits = [&calls.any[line], &calls.two[line], &self.everyone.lines[line]];
            expand(simd, bits, terms, &mut coded, &mut called);
            let column = |place: usize| tiles.get(place + 1).unwrap_or(&coded[0]);
            predict(simd, column, &null, &mut residuals);
            predict(simd, column, &mixture, &mut rest);
            weigh(simd, &tiles[0], &called, &mut residuals, &mut weights);
            weights.0.iter_mut().zip(&rest.0).for_each(|(weight, rest)| *weight *= rest);
            score += f64::from(dot(simd, &rest, &residuals));
            information += f64::from(dot(simd, &rest, &weights));
        });
        (score, information)
    }
}

#[inline(always)]
fn expand<S: Simd>(
    simd: S,
    bits: [&Line; 3],
    terms: &Terms,
    coded: &mut [Tile],
    called: &mut Tile,
) {
    let [any, two, everyone] = bits.map(|line| line.0);
    let present: [u64; 8] = std::array::from_fn(|word| everyone[word] & (any[word] | !two[word]));
    let splat = |value: f64| S::f32s::splat(simd, value as f32);
    for vector in 0..Line::BITS / S::f32s::LEN {
        called.store::<S>(vector, mask(simd, &present, vector).select(splat(1.0), splat(0.0)));
    }
    for (tile, values) in coded.iter_mut().zip(terms.values) {
        let [zero, one, both] = [splat(values[0]), splat(values[1]), splat(values[2])];
        for vector in 0..Line::BITS / S::f32s::LEN {
            let carried = mask(simd, &two, vector).select(both, one);
            tile.store::<S>(vector, mask(simd, &any, vector).select(carried, zero));
        }
    }
}

#[inline(always)]
fn mask<S: Simd>(simd: S, bits: &[u64; 8], vector: usize) -> S::mask32s {
    let first = vector * S::f32s::LEN;
    S::mask32s::from_bitmask(
        simd,
        u64::from(cast_slice::<_, u16>(bits)[first / 16] >> (first % 16)),
    )
}

#[inline(always)]
fn predict<'a, S: Simd>(
    simd: S,
    column: impl Fn(usize) -> &'a Tile,
    coefficients: &[f32],
    log_odds: &mut Tile,
) {
    for first in (0..Line::BITS / S::f32s::LEN).step_by(2 * CHAINS) {
        let mut sums = [S::f32s::splat(simd, 0.0); 2 * CHAINS];
        for (place, &coefficient) in coefficients.iter().enumerate() {
            let tile = column(place);
            for (chain, sum) in sums.iter_mut().enumerate() {
                *sum = tile.load(simd, first + chain).mul_add(coefficient, *sum);
            }
        }
        for (chain, sum) in sums.into_iter().enumerate() {
            log_odds.store::<S>(first + chain, sum);
        }
    }
}

/// Turns log odds into residuals, and gives the weights. Both are zero for a missing call.
#[inline(always)]
fn weigh<S: Simd>(simd: S, outcome: &Tile, called: &Tile, values: &mut Tile, weights: &mut Tile) {
    for vector in 0..Line::BITS / S::f32s::LEN {
        let against = exp(simd, (-values.load(simd, vector)).max(-40.0f32).min(40.0f32));
        let (risk, called) = ((against + 1.0).recip(), called.load(simd, vector));
        values.store::<S>(vector, (outcome.load(simd, vector) - risk) * called);
        weights.store::<S>(vector, risk * against * risk * called);
    }
}

/// A power of two, times the Taylor series of the rest.
#[inline(always)]
fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Adding this leaves the nearest whole number, plus the exponent's bias, in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let rest = (shifted - ROUNDER).mul_add(-std::f32::consts::LN_2, x);
    let mut series = S::f32s::splat(simd, 1.0 / 720.0);
    for factorial in [120.0f32, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series.mul_add(rest, 1.0 / factorial);
    }
    series * S::f32s::from_bits(shifted.to_bits() << 23u32)
}

#[inline(always)]
fn dot<S: Simd>(simd: S, left: &Tile, right: &Tile) -> f32 {
    let mut sums = [S::f32s::splat(simd, 0.0); CHAINS];
    for step in 0..Line::BITS / S::f32s::LEN / CHAINS {
        for (chain, sum) in sums.iter_mut().enumerate() {
            let vector = step * CHAINS + chain;
            *sum = left.load(simd, vector).mul_add(right.load(simd, vector), *sum);
        }
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
}

#[inline(always)]
fn add_information<'a, S: Simd>(
    simd: S,
    column: impl Fn(usize) -> &'a Tile,
    weights: &Tile,
    size: usize,
    information: &mut [f64],
) {
    let mut weighted = [Tile::zeroed(); SIDE];
    for top in (0..size).step_by(SIDE) {
        for (row, weighted) in weighted.iter_mut().enumerate() {
            let tile = column(top + row);
            for vector in 0..Line::BITS / S::f32s::LEN {
                weighted.store::<S>(vector, tile.load(simd, vector) * weights.load(simd, vector));
            }
        }
        for left in (0..=top).step_by(SIDE) {
            let others: [&Tile; SIDE] = [column(left), column(left + 1), column(left + 2)];
            let mut sums = [[S::f32s::splat(simd, 0.0); SIDE]; SIDE];
            for vector in 0..Line::BITS / S::f32s::LEN {
                for (sums, weighted) in sums.iter_mut().zip(&weighted) {
                    for (sum, other) in sums.iter_mut().zip(others) {
                        *sum = weighted.load(simd, vector).mul_add(other.load(simd, vector), *sum);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                for (place, sum) in sums.into_iter().enumerate() {
                    let (row, place) = (top + row, left + place);
                    if place <= row && row < size {
                        information[row * size + place] += f64::from(sum.reduce_sum());
                    }
                }
            }
        }
    }
}
