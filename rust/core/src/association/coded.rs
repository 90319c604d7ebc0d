//! A variant as the columns that it adds to a model, from hard calls or from dosages.

use bytemuck::cast_slice;
use fearless_simd::prelude::*;

use super::estimate::{Coding, Terms};
use super::tiles::{Column, Tile, values_mut, vectors, zeros};
use crate::genotypes::{Calls, Line};
use crate::{Result, vectorized};

/// The people of one model, among a view's samples.
pub(super) struct Members<'a> {
    pub people: &'a [u32],
    /// 1 for each of them, and 0 for any other sample and for padding.
    pub flags: Column,
}

/// Writes a term's value for each sample; NaN for a missing call.
pub(super) fn expand(calls: Calls, values: [f64; 3], column: &mut [Tile]) {
    vectorized!(simd => for ((tile, any), two) in column.iter_mut().zip(calls.any).zip(calls.two) {
        expand_line(simd, any, two, values, tile);
    });
}

#[inline(always)]
fn expand_line<S: Simd>(simd: S, any: &Line, two: &Line, values: [f64; 3], tile: &mut Tile) {
    let zero = S::f32s::splat(simd, values[0] as f32);
    let one = S::f32s::splat(simd, values[1] as f32);
    let both = S::f32s::splat(simd, values[2] as f32);
    for vector in vectors(simd) {
        let (any, two) = (mask(simd, any, vector), mask(simd, two, vector));
        let absent = two.select(S::f32s::splat(simd, f32::NAN), zero);
        tile.store(simd, vector, any.select(two.select(both, one), absent));
    }
}

#[inline(always)]
fn mask<S: Simd>(simd: S, line: &Line, vector: usize) -> S::mask32s {
    let first = vector * S::f32s::LEN;
    let bits = cast_slice::<_, u16>(&line.0)[first / 16] >> (first % 16);
    S::mask32s::from_bitmask(simd, u64::from(bits))
}

/// One variant among the members of one model.
pub(super) struct Coded {
    /// Centred among the members who are called, and zero for everyone else.
    pub columns: Vec<Column>,
    /// `None` if they do not vary.
    pub terms: Option<Terms>,
    /// The members with a missing call, in order.
    pub missing: Vec<u32>,
    /// Of the first column before it was centred and scaled.
    pub mean: f64,
    /// Each column's sum of squares.
    pub squares: [f64; 2],
}

/// Over the members who are called.
struct Summary {
    people: f64,
    sum: f64,
    range: f32,
}

impl Coded {
    pub fn new(samples: usize, coding: Coding) -> Result<Self> {
        let columns = coding.iter().map(|_| zeros(samples)).collect::<Result<_>>()?;
        Ok(Self { columns, terms: None, missing: Vec::new(), mean: 0.0, squares: [0.0; 2] })
    }

    /// From each term's values for all the samples.
    pub fn fill(&mut self, raw: &[Column], members: &Members) {
        vectorized!(simd => self.fill_with(simd, raw, members));
    }

    #[inline(always)]
    fn fill_with<S: Simd>(&mut self, simd: S, raw: &[Column], members: &Members) {
        let mut first = summarise(simd, &raw[0], &members.flags);
        self.missing.clear();
        if (first.people as usize) < members.people.len() {
            list_missing(simd, &raw[0], &members.flags, &mut self.missing);
        }
        let mut terms = Terms::SINGLE;
        if let [_, two] = raw {
            let second = summarise(simd, two, &members.flags);
            terms =
                Terms::codominant([first.people - first.sum - second.sum, first.sum, second.sum]);
            let mean = second.sum / second.people;
            self.squares[1] = centre(simd, two, &members.flags, mean, 1.0, &mut self.columns[1]);
            if terms.is_second {
                first = second;
            }
        }
        self.mean = first.sum / first.people;
        // Dosages that hardly vary are stretched, since the solver's steps are made for calls.
        let is_varied = first.range > 1e-6;
        terms.scale = if is_varied { f64::from(first.range.recip().max(1.0)) } else { 0.0 };
        let (raw, column) = (&raw[usize::from(terms.is_second)], &mut self.columns[0]);
        self.squares[0] = centre(simd, raw, &members.flags, self.mean, terms.scale, column);
        self.terms = is_varied.then_some(terms);
    }
}

/// Gives these people a value in a column.
pub(super) fn set(column: &mut [Tile], people: &[u32], value: f32) {
    people.iter().for_each(|&person| values_mut(column)[person as usize] = value);
}

#[inline(always)]
fn summarise<S: Simd>(simd: S, raw: &[Tile], flags: &[Tile]) -> Summary {
    let zero = S::f32s::splat(simd, 0.0);
    // Every coding lies between 0 and 2.
    let (mut low, mut high) = (S::f32s::splat(simd, 2.0), zero);
    let (mut people, mut sum) = (0.0, 0.0);
    for (tile, flags) in raw.iter().zip(flags) {
        let (mut counts, mut sums) = (zero, zero);
        for vector in vectors(simd) {
            let (x, flags) = (tile.load(simd, vector), flags.load(simd, vector));
            let is_called = x.simd_eq(x) & flags.simd_gt(zero);
            let kept = is_called.select(x, zero);
            counts += is_called.select(flags, zero);
            sums += kept;
            (low, high) = (low.min(is_called.select(x, S::f32s::splat(simd, 2.0))), high.max(kept));
        }
        people += f64::from(counts.reduce_sum());
        sum += f64::from(sums.reduce_sum());
    }
    Summary { people, sum, range: high.reduce_max() - low.reduce_min() }
}

#[inline(always)]
fn list_missing<S: Simd>(simd: S, raw: &[Tile], flags: &[Tile], missing: &mut Vec<u32>) {
    for (line, (tile, flags)) in raw.iter().zip(flags).enumerate() {
        for word in 0..Line::BITS / 64 {
            let mut bits = 0;
            for part in 0..64 / S::f32s::LEN {
                let vector = word * 64 / S::f32s::LEN + part;
                let is_member = flags.load(simd, vector).simd_gt(0.0f32);
                let is_missing = tile.load(simd, vector).is_nan() & is_member;
                bits |= is_missing.to_bitmask() << (part * S::f32s::LEN);
            }
            while bits != 0 {
                missing.push((line * Line::BITS + 64 * word) as u32 + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
    }
}

/// Returns the sum of squares.
#[inline(always)]
fn centre<S: Simd>(
    simd: S,
    raw: &[Tile],
    flags: &[Tile],
    mean: f64,
    scale: f64,
    column: &mut [Tile],
) -> f64 {
    let (zero, mut total) = (S::f32s::splat(simd, 0.0), 0.0);
    for ((tile, flags), centred) in raw.iter().zip(flags).zip(column) {
        for vector in vectors(simd) {
            let x = (tile.load(simd, vector) - mean as f32) * flags.load(simd, vector);
            centred.store(simd, vector, x.simd_eq(x).select(x * scale as f32, zero));
        }
        total += centred.dot(simd, centred);
    }
    total
}
