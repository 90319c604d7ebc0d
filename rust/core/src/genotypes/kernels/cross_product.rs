//! The transposed genotypes times a dense matrix: for each variant and column, a sum over samples.
//!
//! Each column is rounded to a few signed bytes, its digits. The sums of digits are exact integers,
//! so the result is the same at every vector level and thread count.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{prelude::*, u64x8};
use rayon::prelude::*;

use crate::base::memory;
use crate::genotypes::kernels::counts::count;
use crate::genotypes::{Calls, Line, Planes, View};
use crate::{Job, Result, require, vectorized};

/// The variants or planes whose bytes meet the digits together.
const ROWS: usize = 4;
/// A line of bits becomes this many lines of bytes.
const SPREAD: usize = 8;

/// The sums of one column over the samples of one variant.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct Sums {
    /// Weighted by the allele count, to which a missing call adds nothing.
    pub count: f64,
    /// Over the samples with two copies; zero unless [`Detail::Genotypes`] was asked for.
    pub two: f64,
    /// Over the samples with a missing call.
    pub missing: f64,
}

/// A variant costs one product for its count, one if it has missing calls, and one for `two`.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Counts,
    Genotypes,
}

#[derive(Clone, Copy)]
enum Part {
    Count,
    Two,
    Missing,
}

/// A dense matrix, ready to be multiplied.
pub struct Columns {
    /// Column by column and digit by digit, the lowest first; samples are in the order of `expand`.
    bytes: Vec<Line>,
    digits: usize,
    samples: usize,
    units: Vec<f64>,
    totals: Vec<f64>,
}

impl Columns {
    /// Time is proportional to `digits`, from 1 to 6. A value is rounded to within about
    /// `256^-digits` of its column's largest magnitude.
    pub fn new(columns: &[impl AsRef<[f64]> + Sync], digits: usize) -> Result<Self> {
        require!((1..=6).contains(&digits), "a column has from 1 to 6 digits");
        let samples = columns.first().map_or(0, |column| column.as_ref().len());
        let is_sound = |c: &[f64]| c.len() == samples && c.iter().all(|value| value.is_finite());
        require!(columns.iter().all(|c| is_sound(c.as_ref())), "columns must be finite and alike");
        let lines = SPREAD * samples.div_ceil(Line::BITS).max(1);
        let mut bytes = memory::zeroed::<Line>(columns.len() * digits * lines)?;
        let rounded = bytes.par_chunks_mut(digits * lines).zip(columns);
        let (units, totals) = rounded
            .map(|(bytes, column)| vectorized!(_ => round(column.as_ref(), digits, bytes)))
            .unzip();
        Ok(Self { bytes, digits, samples, units, totals })
    }

    pub fn width(&self) -> usize {
        self.units.len()
    }

    /// The sum of each rounded column. Centring by these cancels the rounding of the mean.
    pub fn totals(&self) -> &[f64] {
        &self.totals
    }

    /// The sums of a block, on this thread; the columns vary fastest.
    pub fn sums(&self, planes: &Planes, detail: Detail) -> Vec<Sums> {
        assert!(self.width() == 0 || planes.samples() == self.samples, "the samples differ");
        vectorized!(simd => {
            #[cfg(target_arch = "x86_64")]
            if let Some(avx512) = simd.level().as_avx512() {
                return self.sums_with::<_, _, 5>(simd, avx512, planes, detail);
            } else if let Some(avx2) = simd.level().as_avx2() {
                return self.sums_with::<_, _, 2>(simd, avx2, planes, detail);
            }
            self.sums_with::<_, _, 2>(simd, Portable, planes, detail)
        })
    }

    /// Variants x columns: the product with the counts less each variant's mean, so that a missing
    /// call adds nothing. Adding `mean * totals()` gives the product with mean-filled counts.
    pub fn centred(&self, view: &View, job: &Job) -> Result<Vec<f64>> {
        let blocks = view.map_blocks(view.block_variants().max(16), job, |_, planes| {
            let sums = self.sums(planes, Detail::Counts);
            let mut products = Vec::with_capacity(sums.len());
            vectorized!(simd => for (variant, sums) in sums.chunks(self.width().max(1)).enumerate() {
                let [zero, one, two, _] = count(simd, planes.variant(variant), view.everyone());
                let mean = f64::from(one + 2 * two) / f64::from((zero + one + two).max(1));
                let pairs = sums.iter().zip(&self.totals);
                products.extend(pairs.map(|(s, total)| s.count - mean * (total - s.missing)));
            });
            products
        })?;
        Ok(blocks.concat())
    }

    #[inline(always)]
    fn sums_with<S: Simd, B: ByteUnit, const TILE: usize>(
        &self,
        simd: S,
        unit: B,
        planes: &Planes,
        detail: Detail,
    ) -> Vec<Sums> {
        let (lines, digits) = (planes.lines(), self.width() * self.digits);
        let mut rows = Vec::with_capacity(3 * planes.variants());
        for variant in 0..planes.variants() {
            let (any, two) = planes.variant(variant).words();
            rows.push((variant, Part::Count));
            if detail == Detail::Genotypes {
                rows.push((variant, Part::Two));
            }
            if any.iter().zip(two).fold(0, |missing, (any, two)| missing | two & !any) != 0 {
                rows.push((variant, Part::Missing));
            }
        }
        let mut exact = vec![[0i64; ROWS]; rows.len().div_ceil(ROWS) * digits];
        let run = lines.div_ceil(lines.div_ceil(B::LINES));
        let mut expanded = vec![Line::default(); ROWS * SPREAD * run];
        for first in (0..lines).step_by(run) {
            let length = SPREAD * run.min(lines - first);
            let digit = |digit: usize| &self.bytes[SPREAD * (digit * lines + first)..][..length];
            for (rows, exact) in rows.chunks(ROWS).zip(exact.chunks_mut(digits.max(1))) {
                for (&(variant, part), bytes) in rows.iter().zip(expanded.chunks_mut(length)) {
                    expand(simd, planes.variant(variant), first, part, bytes);
                }
                let calls = std::array::from_fn(|row| &expanded[row * length..][..length]);
                let (tiles, rest) = exact.as_chunks_mut::<TILE>();
                for (tile, exact) in tiles.iter_mut().enumerate() {
                    multiply(unit, calls, std::array::from_fn(|d| digit(tile * TILE + d)), exact);
                }
                for (exact, place) in rest.iter_mut().zip(digits - digits % TILE..) {
                    multiply(unit, calls, [digit(place)], std::array::from_mut(exact));
                }
            }
        }
        let mut sums = vec![Sums::default(); planes.variants() * self.width()];
        for (row, &(variant, part)) in rows.iter().enumerate() {
            let columns = exact[row / ROWS * digits..].chunks(self.digits).zip(&self.units);
            for (sums, (exact, unit)) in sums[variant * self.width()..].iter_mut().zip(columns) {
                let whole = exact.iter().rfold(0.0, |high, d| 256.0 * high + d[row % ROWS] as f64);
                *match part {
                    Part::Count => &mut sums.count,
                    Part::Two => &mut sums.two,
                    Part::Missing => &mut sums.missing,
                } = whole * unit;
            }
        }
        sums
    }
}

/// Writes a column's digits, and returns what one unit stands for, and the rounded sum.
#[inline(always)]
fn round(column: &[f64], digits: usize, bytes: &mut [Line]) -> (f64, f64) {
    let bytes: &mut [i8] = cast_slice_mut(bytes);
    let largest = column.iter().fold(0.0f64, |largest, value| largest.max(value.abs()));
    let unit = (largest / (127i64 << (8 * digits - 8)) as f64).max(f64::MIN_POSITIVE);
    let (stride, mut total) = (bytes.len() / digits, 0i128);
    for (sample, value) in column.iter().enumerate() {
        let mut whole = (value / unit).round_ties_even() as i64;
        total += i128::from(whole);
        let place = sample / Line::BITS * Line::BITS + sample % 8 * 64 + sample % Line::BITS / 8;
        for digit in 0..digits {
            bytes[digit * stride + place] = whole as i8;
            whole = (whole - i64::from(whole as i8)) >> 8;
        }
    }
    (unit, unit * total as f64)
}

/// One byte for each sample. Bit `b` of every byte of a line goes to the `b`th line of bytes, which
/// takes a shift and a mask; the digits are stored in that order to match.
#[inline(always)]
fn expand<S: Simd>(simd: S, calls: Calls, first: usize, part: Part, bytes: &mut [Line]) {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    const LOWEST: u64 = 0x0303_0303_0303_0303;
    let lines = calls.any[first..].iter().zip(&calls.two[first..]);
    for ((any, two), bytes) in lines.zip(bytes.as_chunks_mut::<SPREAD>().0) {
        let (any, two) = (any.load(simd), two.load(simd));
        let (low, high) = match part {
            Part::Count => (any & !two, any & two),
            Part::Two => (any & two, u64x8::splat(simd, 0)),
            Part::Missing => (two & !any, u64x8::splat(simd, 0)),
        };
        let pairs = [(low & EVEN) | (high << 1u32 & !EVEN), (low >> 1u32 & EVEN) | (high & !EVEN)];
        for (bit, bytes) in bytes.iter_mut().enumerate() {
            bytes.0 = (pairs[bit % 2] >> (bit as u32 & 6) & LOWEST).to_array();
        }
    }
}

/// Adds the product of every row with every digit, holding all the sums in registers.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "iterators over arrays send the sums to memory")]
fn multiply<B: ByteUnit, const TILE: usize>(
    unit: B,
    calls: [&[Line]; ROWS],
    digits: [&[Line]; TILE],
    exact: &mut [[i64; ROWS]; TILE],
) {
    let steps = cast_slice::<_, B::Vector>(calls[0]).len();
    let (mut left, mut right) = ([&[][..]; ROWS], [&[][..]; TILE]);
    for (vectors, lines) in left.iter_mut().zip(&calls) {
        *vectors = &cast_slice::<_, B::Vector>(lines)[..steps];
    }
    for (vectors, lines) in right.iter_mut().zip(&digits) {
        *vectors = &cast_slice::<_, B::Vector>(lines)[..steps];
    }
    let mut sums = [[<B::Sum as bytemuck::Zeroable>::zeroed(); ROWS]; TILE];
    for step in 0..steps {
        for digit in 0..TILE {
            for row in 0..ROWS {
                sums[digit][row] =
                    unit.add_products(sums[digit][row], left[row][step], right[digit][step]);
            }
        }
    }
    for digit in 0..TILE {
        let totals = unit.totals(sums[digit]);
        for row in 0..ROWS {
            exact[digit][row] += i64::from(totals[row]);
        }
    }
}

/// A processor's way to multiply bytes from 0 to 2 by signed bytes.
trait ByteUnit: Copy {
    /// The lines of samples that a sum holds without overflow, and the cache without spilling.
    const LINES: usize;
    type Vector: bytemuck::Pod;
    type Sum: bytemuck::Pod;

    fn add_products(self, sum: Self::Sum, calls: Self::Vector, digits: Self::Vector) -> Self::Sum;
    fn totals(self, sums: [Self::Sum; ROWS]) -> [i32; ROWS];
}

#[derive(Clone, Copy)]
struct Portable;

impl ByteUnit for Portable {
    const LINES: usize = 4;
    type Vector = [i8; 16];
    type Sum = [i16; 16];

    #[inline(always)]
    fn add_products(self, mut sum: [i16; 16], calls: [i8; 16], digits: [i8; 16]) -> [i16; 16] {
        for lane in 0..16 {
            sum[lane] += i16::from(calls[lane]) * i16::from(digits[lane]);
        }
        sum
    }

    #[inline(always)]
    fn totals(self, sums: [[i16; 16]; ROWS]) -> [i32; ROWS] {
        sums.map(|sum| sum.iter().map(|&lane| i32::from(lane)).sum())
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;
    use fearless_simd::{Avx2, Avx512, i32x16, prelude::*};

    use super::{ByteUnit, ROWS};

    #[inline(always)]
    fn wide(avx512: Avx512, lanes: [i32; 16]) -> __m512i {
        i32x16::simd_from(avx512, lanes).into()
    }

    impl ByteUnit for Avx512 {
        const LINES: usize = 10;
        type Vector = [i32; 16];
        type Sum = [i32; 16];

        #[inline(always)]
        fn add_products(self, sum: [i32; 16], calls: [i32; 16], digits: [i32; 16]) -> [i32; 16] {
            let (sum, calls, digits) = (wide(self, sum), wide(self, calls), wide(self, digits));
            // SAFETY: the token proves that the processor has AVX-512 with VNNI.
            i32x16::simd_from(self, unsafe { _mm512_dpbusd_epi32(sum, calls, digits) }).to_array()
        }

        #[inline(always)]
        fn totals(self, sums: [[i32; 16]; ROWS]) -> [i32; ROWS] {
            let (a, b) = (wide(self, sums[0]), wide(self, sums[1]));
            let (c, d) = (wide(self, sums[2]), wide(self, sums[3]));
            // SAFETY: as above.
            cast(unsafe {
                let ab = _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
                let cd = _mm512_add_epi32(_mm512_unpacklo_epi32(c, d), _mm512_unpackhi_epi32(c, d));
                let (low, high) = (_mm512_unpacklo_epi64(ab, cd), _mm512_unpackhi_epi64(ab, cd));
                let quarters = i32x16::simd_from(self, _mm512_add_epi32(low, high)).to_array();
                let [a, b, c, d]: [__m128i; 4] = cast(quarters);
                _mm_add_epi32(_mm_add_epi32(a, b), _mm_add_epi32(c, d))
            })
        }
    }

    impl ByteUnit for Avx2 {
        const LINES: usize = 4;
        type Vector = __m256i;
        type Sum = __m256i;

        #[inline(always)]
        fn add_products(self, sum: __m256i, calls: __m256i, digits: __m256i) -> __m256i {
            // SAFETY: the token proves that the processor has AVX2.
            unsafe { _mm256_add_epi16(sum, _mm256_maddubs_epi16(calls, digits)) }
        }

        #[inline(always)]
        fn totals(self, [a, b, c, d]: [__m256i; ROWS]) -> [i32; ROWS] {
            // SAFETY: as above.
            cast(unsafe {
                let ones = _mm256_set1_epi16(1);
                let ab = _mm256_hadd_epi32(_mm256_madd_epi16(a, ones), _mm256_madd_epi16(b, ones));
                let cd = _mm256_hadd_epi32(_mm256_madd_epi16(c, ones), _mm256_madd_epi16(d, ones));
                let [low, high]: [__m128i; 2] = cast(_mm256_hadd_epi32(ab, cd));
                _mm_add_epi32(low, high)
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{EDGE_SIZES, random_counts, view_of};

    #[test]
    fn sums_match_plain_loops_to_the_stated_precision() {
        for samples in EDGE_SIZES.into_iter().chain([2048]) {
            let mut rows = random_counts(samples, 3, 0.1, 3);
            rows.extend([vec![2; samples], vec![-1; samples], vec![0; samples]]);
            let wave = |scale: f64| (0..samples).map(|s| scale * (s as f64 + 1.0).sin()).collect();
            // The lowest digit of this column is -128 throughout, the worst case for overflow.
            let mut extreme = vec![128.0; samples];
            extreme[0] = 127.0 * 256.0;
            let columns: [Vec<f64>; 4] = [wave(1.0), wave(1e-9), wave(0.0), extreme];
            let view = view_of(&rows);
            at_each_level(|| {
                let planes = view.decode_all(&Job::default()).unwrap();
                for digits in [1, 2, 6] {
                    let rounded = Columns::new(&columns, digits).unwrap();
                    let sums = rounded.sums(&planes, Detail::Genotypes);
                    let centred = rounded.centred(&view, &Job::default()).unwrap();
                    for (place, (sums, centred)) in sums.iter().zip(centred).enumerate() {
                        let (row, column) = (&rows[place / 4], &columns[place % 4]);
                        let largest = column.iter().fold(0.0f64, |a, b| a.max(b.abs()));
                        let error = 2.1 * samples as f64 * largest * 256f64.powi(-(digits as i32));
                        let check = |found: f64, values: [f64; 4]| {
                            let terms = row.iter().zip(column);
                            let sum: f64 = terms.map(|(&g, x)| values[g as usize & 3] * x).sum();
                            assert!((found - sum).abs() <= error + 1e-11 * sum.abs());
                        };
                        check(sums.count, [0.0, 1.0, 2.0, 0.0]);
                        check(sums.two, [0.0, 0.0, 1.0, 0.0]);
                        check(sums.missing, [0.0, 0.0, 0.0, 1.0]);
                        let called = row.iter().filter(|&&g| g >= 0).map(|&g| f64::from(g));
                        let mean = called.clone().sum::<f64>() / called.count().max(1) as f64;
                        check(centred, [-mean, 1.0 - mean, 2.0 - mean, 0.0]);
                    }
                }
            });
        }
    }
}
