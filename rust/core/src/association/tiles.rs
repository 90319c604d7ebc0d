//! Columns of numbers in single precision, one for each sample, and their products.
//! A few tiles of 512 samples are summed in single precision, and those sums in double.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;

use crate::base::memory;
use crate::genotypes::Line;
use crate::{Result, vectorized};

/// Independent chains of additions, which hide their latency.
const CHAINS: usize = 4;
/// The rows that meet the columns together.
pub(super) const ROWS: usize = 4;
/// The tiles whose products stay in registers before they are added up.
const RUN: usize = 5;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Tile(pub [f32; Line::BITS]);

pub(super) type Column = Vec<Tile>;

/// The vectors in a tile.
#[inline(always)]
pub(super) fn vectors<S: Simd>(_: S) -> std::ops::Range<usize> {
    0..Line::BITS / S::f32s::LEN
}

impl Tile {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, vector: usize) -> S::f32s {
        S::f32s::from_slice(simd, &self.0[vector * S::f32s::LEN..][..S::f32s::LEN])
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, _: S, vector: usize, values: S::f32s) {
        values.store_slice(&mut self.0[vector * S::f32s::LEN..][..S::f32s::LEN]);
    }

    #[inline(always)]
    pub fn dot<S: Simd>(&self, simd: S, other: &Self) -> f64 {
        let mut sums = [S::f32s::splat(simd, 0.0); CHAINS];
        for step in 0..vectors(simd).end / CHAINS {
            for (chain, sum) in sums.iter_mut().enumerate() {
                let vector = step * CHAINS + chain;
                *sum = self.load(simd, vector).mul_add(other.load(simd, vector), *sum);
            }
        }
        f64::from(((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum())
    }

    /// Adds the first tiles that `column` gives, one for each factor, times those factors.
    #[inline(always)]
    pub fn add<'a, S: Simd>(&mut self, simd: S, column: impl Fn(usize) -> &'a Self, by: &[f32]) {
        for step in 0..vectors(simd).end / (2 * CHAINS) {
            let first = step * 2 * CHAINS;
            let mut sums = [S::f32s::splat(simd, 0.0); 2 * CHAINS];
            for (chain, sum) in sums.iter_mut().enumerate() {
                *sum = self.load(simd, first + chain);
            }
            for (place, &factor) in by.iter().enumerate() {
                let tile = column(place);
                for (chain, sum) in sums.iter_mut().enumerate() {
                    *sum = tile.load(simd, first + chain).mul_add(factor, *sum);
                }
            }
            for (chain, &sum) in sums.iter().enumerate() {
                self.store(simd, first + chain, sum);
            }
        }
    }

    #[inline(always)]
    pub fn multiply<S: Simd>(&mut self, simd: S, left: &Self, right: &Self) {
        for vector in vectors(simd) {
            self.store(simd, vector, left.load(simd, vector) * right.load(simd, vector));
        }
    }
}

#[inline(always)]
pub(super) fn values(column: &[Tile]) -> &[f32] {
    cast_slice(column)
}

#[inline(always)]
pub(super) fn values_mut(column: &mut [Tile]) -> &mut [f32] {
    cast_slice_mut(column)
}

pub(super) fn zeros(samples: usize) -> Result<Column> {
    memory::zeroed(samples.div_ceil(Line::BITS).max(1))
}

/// Zero but for these people.
pub(super) fn scattered(
    samples: usize,
    people: &[u32],
    given: impl IntoIterator<Item = f64>,
) -> Result<Column> {
    let mut column = zeros(samples)?;
    let places = values_mut(&mut column);
    people.iter().zip(given).for_each(|(&person, value)| places[person as usize] = value as f32);
    Ok(column)
}

/// Every row times every column; the columns vary fastest. The rows come in fours.
pub(super) fn products(rows: &[&[Tile]], columns: &[Column]) -> Vec<f64> {
    let mut sums = vec![0.0; rows.len() * columns.len()];
    vectorized!(simd => for first in (0..rows[0].len()).step_by(RUN) {
        let lines = first..rows[0].len().min(first + RUN);
        let mut left = 0;
        while left < columns.len() {
            // Only the widest vectors come with the registers for six columns.
            let is_wide = vectors(simd).len() == Line::BITS / 16 && columns.len() - left > 3;
            for (rows, sums) in rows.as_chunks().0.iter().zip(sums.chunks_mut(ROWS * columns.len())) {
                if is_wide {
                    add_products::<_, 6>(simd, rows, columns, left, lines.clone(), sums);
                } else {
                    add_products::<_, 3>(simd, rows, columns, left, lines.clone(), sums);
                }
            }
            left += if is_wide { 6 } else { 3 };
        }
    });
    sums
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "iterators over arrays send the sums to memory")]
fn add_products<S: Simd, const WIDTH: usize>(
    simd: S,
    rows: &[&[Tile]; ROWS],
    columns: &[Column],
    left: usize,
    lines: std::ops::Range<usize>,
    totals: &mut [f64],
) {
    let mut sums = [[S::f32s::splat(simd, 0.0); WIDTH]; ROWS];
    for line in lines {
        let (mut tiles, mut others) = ([&rows[0][line]; ROWS], [&rows[0][line]; WIDTH]);
        for row in 0..ROWS {
            tiles[row] = &rows[row][line];
        }
        for place in 0..WIDTH {
            others[place] = &columns[(left + place).min(columns.len() - 1)][line];
        }
        for vector in vectors(simd) {
            for place in 0..WIDTH {
                let other = others[place].load(simd, vector);
                for row in 0..ROWS {
                    sums[row][place] =
                        tiles[row].load(simd, vector).mul_add(other, sums[row][place]);
                }
            }
        }
    }
    for row in 0..ROWS {
        for place in 0..WIDTH {
            if left + place < columns.len() {
                totals[row * columns.len() + left + place] +=
                    f64::from(sums[row][place].reduce_sum());
            }
        }
    }
}
