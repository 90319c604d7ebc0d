//! One number for each sample, and its products with a variant whose genotypes index a table.
//!
//! Samples are stored in the order in which shifts bring their bits to the foot of a vector's
//! lanes. The table makes centring, scaling, any coding and missing calls cost nothing.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::{f32x4, f32x16, prelude::*, u32x16};

use crate::base::simd::prefetch;
use crate::genotypes::{Calls, Line};
use crate::vectorized;

/// The vectors that hold the samples of one line.
const VECTORS: usize = Line::BITS / 16;
/// The lines of values that stay in the nearest cache while several columns meet them.
const STRETCH: usize = 10;

/// The values of 0 copies, 1 copy, a missing call and 2 copies: `any + 2 * two` is the index.
pub type Table = [f32; 4];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes([f32; 16]);

impl Lanes {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, values: f32x16<S>) {
        self.0 = values.to_array();
    }
}

/// Padded to whole lines.
#[derive(Clone)]
pub struct Values(pub Vec<Lanes>);

fn place(sample: usize) -> usize {
    sample / Line::BITS * Line::BITS + sample % 32 * 16 + sample % Line::BITS / 32
}

impl Values {
    pub fn new(samples: usize, value: impl Fn(usize) -> f64) -> Self {
        let mut values = Self(vec![Lanes::zeroed(); VECTORS * samples.div_ceil(Line::BITS)]);
        let flat = values.flat_mut();
        (0..samples).for_each(|sample| flat[place(sample)] = value(sample) as f32);
        values
    }

    pub fn zeros_like(&self) -> Self {
        Self(vec![Lanes::zeroed(); self.0.len()])
    }

    fn flat_mut(&mut self) -> &mut [f32] {
        cast_slice_mut(&mut self.0)
    }

    /// In the samples' own order.
    pub fn to_vec(&self, samples: usize) -> Vec<f64> {
        let flat: &[f32] = cast_slice(&self.0);
        (0..samples).map(|sample| f64::from(flat[place(sample)])).collect()
    }

    #[inline(always)]
    fn lines(&self) -> &[[Lanes; VECTORS]] {
        self.0.as_chunks().0
    }

    #[inline(always)]
    fn lines_mut(&mut self) -> &mut [[Lanes; VECTORS]] {
        self.0.as_chunks_mut().0
    }

    pub fn dot(&self, other: &Self) -> f64 {
        let mut total = 0.0;
        vectorized!(simd => for (left, right) in self.lines().iter().zip(other.lines()) {
            let mut sums = [f32x16::splat(simd, 0.0); 4];
            for (index, (left, right)) in left.iter().zip(right).enumerate() {
                sums[index % 4] = left.load(simd).mul_add(right.load(simd), sums[index % 4]);
            }
            total += reduce(sums);
        });
        total
    }

    pub fn norm(&self) -> f64 {
        self.dot(self).sqrt()
    }

    /// The Euclidean distance.
    pub fn distance(&self, other: &Self) -> f64 {
        vectorized!(simd => {
            let mut squares = f32x16::splat(simd, 0.0);
            for (own, other) in self.0.iter().zip(&other.0) {
                let difference = own.load(simd) - other.load(simd);
                squares += difference * difference;
            }
            f64::from(squares.reduce_sum()).sqrt()
        })
    }

    /// The largest difference in any sample.
    pub fn farthest_from(&self, other: &Self) -> f64 {
        vectorized!(simd => {
            let mut largest = f32x16::splat(simd, 0.0);
            for (own, other) in self.0.iter().zip(&other.0) {
                largest = largest.max((own.load(simd) - other.load(simd)).abs());
            }
            f64::from(largest.reduce_max())
        })
    }

    /// The largest magnitude.
    pub fn largest(&self) -> f64 {
        self.farthest_from(&self.zeros_like())
    }

    pub fn add(&mut self, factor: f64, other: &Self) {
        vectorized!(simd => for (sum, other) in self.0.iter_mut().zip(&other.0) {
            sum.store(other.load(simd).mul_add(factor as f32, sum.load(simd)));
        });
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = self.clone();
        vectorized!(simd => for (product, other) in product.0.iter_mut().zip(&other.0) {
            product.store(product.load(simd) * other.load(simd));
        });
        product
    }
}

/// Genotypes with the value that each stands for.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub calls: Calls<'a>,
    pub table: Table,
}

/// The values of one line of a column.
#[derive(Clone, Copy)]
struct Reader<S: Simd> {
    table: f32x16<S>,
    /// The two-bit codes of the even samples, and of the odd.
    codes: [u32x16<S>; 2],
}

impl<S: Simd> Reader<S> {
    /// The next two vectors.
    #[inline(always)]
    fn next(&mut self) -> [f32x16<S>; 2] {
        let [even, odd] = self.codes;
        self.codes = [even >> 2u32, odd >> 2u32];
        [look_up(self.table, even), look_up(self.table, odd)]
    }
}

/// Picks from the table, which repeats along the vector, by the lowest two bits of each lane.
#[inline(always)]
fn look_up<S: Simd>(table: f32x16<S>, codes: u32x16<S>) -> f32x16<S> {
    let simd = table.token();
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm256_permutevar_ps, _mm512_permutevar_ps};
        if simd.level().as_avx512().is_some() {
            // SAFETY: the level proves that the processor has AVX-512.
            return unsafe { _mm512_permutevar_ps(table.into(), codes.into()) }.simd_into(simd);
        } else if simd.level().as_avx2().is_some() {
            let (table, (low, high)) = (table.split().0.into(), codes.split());
            // SAFETY: the level proves that the processor has AVX2.
            let (low, high) = unsafe {
                (_mm256_permutevar_ps(table, low.into()), _mm256_permutevar_ps(table, high.into()))
            };
            return fearless_simd::f32x8::simd_from(simd, low).combine(high);
        }
    }
    let bytes = u32x16::splat(simd, 0x0302_0100) + (codes & 3) * 0x0404_0404;
    table.swizzle_dyn_within_blocks(bytes.to_bytes())
}

#[inline(always)]
fn reduce<S: Simd>([a, b, c, d]: [f32x16<S>; 4]) -> f64 {
    f64::from(((a + b) + (c + d)).reduce_sum())
}

impl Column<'_> {
    /// Fills the unused places of an array.
    pub const NONE: Self = Self { calls: Calls { any: &[], two: &[] }, table: [0.0; 4] };

    /// A working set outgrows the near caches, and its rows are too short for the processor's guess.
    #[inline(always)]
    fn prefetch(&self, line: usize) {
        if let (Some(any), Some(two)) = (self.calls.any.get(line), self.calls.two.get(line)) {
            prefetch(any);
            prefetch(two);
        }
    }

    #[inline(always)]
    fn reader<S: Simd>(&self, simd: S, line: usize) -> Reader<S> {
        self.prefetch(line + STRETCH);
        const EVEN: u32 = 0x5555_5555;
        let any: u32x16<S> = self.calls.any[line].load(simd).bitcast();
        let two: u32x16<S> = self.calls.two[line].load(simd).bitcast();
        Reader {
            table: f32x16::block_splat(f32x4::simd_from(simd, self.table)),
            codes: [(any & EVEN) | (two << 1u32 & !EVEN), (any >> 1u32 & EVEN) | (two & !EVEN)],
        }
    }

    /// The column with each value `x` changed to `scale * (x - centre)`.
    #[inline]
    pub fn shifted(self, centre: f64, scale: f64) -> Self {
        Self { table: self.table.map(|x| (scale * (f64::from(x) - centre)) as f32), ..self }
    }

    /// The weighted sums of the values and of their squares.
    pub fn moments(&self, weights: &Values) -> [f64; 2] {
        vectorized!(simd => {
            let [mut first, mut second] = [[f32x16::splat(simd, 0.0); 4]; 2];
            for (line, weights) in weights.lines().iter().enumerate() {
                let mut reader = self.reader(simd, line);
                for weights in weights.as_chunks::<4>().0 {
                    let ([a, b], [c, d]) = (reader.next(), reader.next());
                    for (index, &x) in [a, b, c, d].iter().enumerate() {
                        let weighted = x * weights[index].load(simd);
                        first[index] += weighted;
                        second[index] = weighted.mul_add(x, second[index]);
                    }
                }
            }
            [reduce(first), reduce(second)]
        })
    }

    /// The weighted sum of the products with another column.
    pub fn cross(&self, other: &Self, weights: &Values) -> f64 {
        vectorized!(simd => {
            let mut sums = [f32x16::splat(simd, 0.0); 4];
            for (line, weights) in weights.lines().iter().enumerate() {
                let (mut left, mut right) = (self.reader(simd, line), other.reader(simd, line));
                for weights in weights.as_chunks::<4>().0 {
                    let ([a, b], [c, d]) = (left.next(), left.next());
                    let ([e, f], [g, h]) = (right.next(), right.next());
                    for (index, product) in [a * e, b * f, c * g, d * h].iter().enumerate() {
                        sums[index] = product.mul_add(weights[index].load(simd), sums[index]);
                    }
                }
            }
            reduce(sums)
        })
    }
}

impl Values {
    /// Adds the product with each column to its total.
    pub fn add_products(&self, columns: &[Column], totals: &mut [f64]) {
        prefetch_starts(columns);
        vectorized!(simd => for (stretch, lines) in self.lines().chunks(STRETCH).enumerate() {
            for (column, total) in columns.iter().zip(&mut *totals) {
                let mut sums = [f32x16::splat(simd, 0.0); 4];
                for (line, values) in lines.iter().enumerate() {
                    let mut reader = column.reader(simd, stretch * STRETCH + line);
                    for values in values.as_chunks::<4>().0 {
                        let ([a, b], [c, d]) = (reader.next(), reader.next());
                        for (index, &x) in [a, b, c, d].iter().enumerate() {
                            sums[index] = x.mul_add(values[index].load(simd), sums[index]);
                        }
                    }
                }
                *total += reduce(sums);
            }
        });
    }

    /// Adds the sum of the columns, times the weights if there are any.
    pub fn add_columns(&mut self, columns: &[Column], weights: Option<&Self>) {
        prefetch_starts(columns);
        let (pairs, odd) = columns.as_chunks::<2>();
        vectorized!(simd => for (line, sums) in self.lines_mut().iter_mut().enumerate() {
            let weights = weights.map(|weights| &weights.lines()[line]);
            for [left, right] in pairs {
                add_line([left.reader(simd, line), right.reader(simd, line)], weights, sums);
            }
            for column in odd {
                add_line([column.reader(simd, line)], weights, sums);
            }
        });
    }
}

fn prefetch_starts(columns: &[Column]) {
    for column in columns {
        (0..STRETCH.min(column.calls.any.len())).for_each(|line| column.prefetch(line));
    }
}

#[inline(always)]
fn add_line<S: Simd, const COLUMNS: usize>(
    mut readers: [Reader<S>; COLUMNS],
    weights: Option<&[Lanes; VECTORS]>,
    sums: &mut [Lanes; VECTORS],
) {
    let simd = readers[0].table.token();
    for first in (0..VECTORS).step_by(2) {
        let mut added = readers[0].next();
        for reader in &mut readers[1..] {
            let [even, odd] = reader.next();
            added = [added[0] + even, added[1] + odd];
        }
        for (place, &added) in (first..).zip(&added) {
            let sum = sums[place].load(simd);
            sums[place].store(match weights {
                Some(weights) => added.mul_add(weights[place].load(simd), sum),
                None => added + sum,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Job;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{EDGE_SIZES, random_counts, view_of};

    #[test]
    fn products_match_plain_loops() {
        for samples in EDGE_SIZES {
            let rows = random_counts(samples, 2, 0.1, 4);
            let planes = view_of(&rows).decode_all(&Job::default()).unwrap();
            let table = [-0.5, 1.0, 0.25, 3.0];
            let x = |row: usize, s: usize| [-0.5, 1.0, 3.0, 0.25][rows[row][s] as usize & 3];
            let weight = |sample: usize| (sample % 7) as f64;
            let sum = |term: &dyn Fn(usize) -> f64| (0..samples).map(term).sum::<f64>();
            at_each_level(|| {
                let [first, second] =
                    [0, 1].map(|row| Column { calls: planes.variant(row), table });
                let weights = Values::new(samples, weight);
                let close =
                    |found: f64, exact: f64| assert!((found - exact).abs() <= 1e-6 * exact.abs());
                let mut products = [0.0; 2];
                weights.add_products(&[first, second], &mut products);
                close(products[0], sum(&|s| x(0, s) * weight(s)));
                close(products[1], sum(&|s| x(1, s) * weight(s)));
                close(first.moments(&weights)[0], products[0]);
                close(first.moments(&weights)[1], sum(&|s| x(0, s).powi(2) * weight(s)));
                close(first.cross(&second, &weights), sum(&|s| x(0, s) * x(1, s) * weight(s)));
                let mut sums = weights.zeros_like();
                sums.add_columns(&[first, second, first], None);
                sums.add_columns(&[second, second, second], Some(&weights));
                let expected =
                    (0..samples).map(|s| 2.0 * x(0, s) + x(1, s) + 3.0 * x(1, s) * weight(s));
                assert_eq!(sums.to_vec(samples), expected.collect::<Vec<_>>());
            });
        }
    }
}
