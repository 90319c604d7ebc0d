//! The transposed genotypes times a dense matrix: for each variant and column, a sum over samples.
//!
//! Each column is rounded to a few signed bytes, its digits. The sums of digits are exact integers,
//! so the result is the same at every vector level and thread count.

mod operands;
mod units;

use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use rayon::prelude::*;

use self::operands::{Operand, Part, SPREAD};
use self::units::{ByteUnit, Portable, ROWS, Wide, multiply};
use crate::base::memory;
use crate::genotypes::kernels::counts::count;
use crate::genotypes::{Dosages, Line, Planes, View};
use crate::{Job, Result, require, vectorized};

/// The sums of one column over the samples of one variant.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct Sums {
    /// Weighted by the allele count, to which a missing call adds nothing.
    pub count: f64,
    /// Over the samples with two copies; zero unless [`Detail::Genotypes`] was asked for.
    /// Dosages weigh `d * (d - 1) / 2` in it, so that `count + 2 * two` is weighted by the square.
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

/// A dense matrix, ready to be multiplied.
pub struct Columns {
    /// Column by column and digit by digit, the lowest first; samples are in the order of `spread_place`.
    bytes: Vec<Line>,
    /// The same with the samples in their own order, which dosages keep.
    bytes_in_order: OnceLock<Vec<Line>>,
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
        Ok(Self { bytes, bytes_in_order: OnceLock::new(), digits, samples, units, totals })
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
                return self.sums_with::<_, _, _, 5>(simd, avx512, planes, &self.bytes, detail);
            } else if let Some(avx2) = simd.level().as_avx2() {
                return self.sums_with::<_, _, _, 2>(simd, avx2, planes, &self.bytes, detail);
            }
            self.sums_with::<_, _, _, 2>(simd, Portable, planes, &self.bytes, detail)
        })
    }

    /// Likewise, for dosages.
    pub fn dosage_sums(&self, dosages: &Dosages, detail: Detail) -> Vec<Sums> {
        assert!(self.width() == 0 || dosages.samples() == self.samples, "the samples differ");
        let bytes = self.bytes_in_order.get_or_init(|| {
            let (spread, mut lines) = (cast_slice::<_, u8>(&self.bytes), self.bytes.clone());
            let bytes = cast_slice_mut::<_, u8>(&mut lines).iter_mut().enumerate();
            bytes.for_each(|(sample, byte)| *byte = spread[spread_place(sample)]);
            lines
        });
        vectorized!(simd => {
            #[cfg(target_arch = "x86_64")]
            if let Some(avx512) = simd.level().as_avx512() {
                return self.sums_with::<_, _, _, 5>(simd, avx512, dosages, bytes, detail);
            } else if let Some(avx2) = simd.level().as_avx2() {
                return self.sums_with::<_, _, _, 2>(simd, Wide(avx2), dosages, bytes, detail);
            }
            self.sums_with::<_, _, _, 2>(simd, Wide(Portable), dosages, bytes, detail)
        })
    }

    /// Variants x columns: the product with the counts or dosages less each variant's mean, so that
    /// a missing call adds nothing. Adding `mean * totals()` gives the product with mean-filled ones.
    pub fn centred(&self, view: &View, job: &Job) -> Result<Vec<f64>> {
        let blocks = if view.has_dosages() {
            view.map_dosage_blocks(view.block_dosage_variants().max(16), job, |_, dosages| {
                let mut means = vec![0.0; dosages.variants()];
                vectorized!(_ => for (variant, mean) in means.iter_mut().enumerate() {
                    let [called, sum, _] = dosages.moments(variant);
                    *mean = sum / called.max(1.0);
                });
                self.centre(&self.dosage_sums(dosages, Detail::Counts), &means)
            })
        } else {
            view.map_blocks(view.block_variants().max(16), job, |_, planes| {
                let mut means = vec![0.0; planes.variants()];
                vectorized!(simd => for (variant, mean) in means.iter_mut().enumerate() {
                    let [zero, one, two, _] = count(simd, planes.variant(variant), view.everyone());
                    *mean = f64::from(one + 2 * two) / f64::from((zero + one + two).max(1));
                });
                self.centre(&self.sums(planes, Detail::Counts), &means)
            })
        };
        Ok(blocks?.concat())
    }

    fn centre(&self, sums: &[Sums], means: &[f64]) -> Vec<f64> {
        let mut products = Vec::with_capacity(sums.len());
        for (sums, mean) in sums.chunks(self.width().max(1)).zip(means) {
            let pairs = sums.iter().zip(&self.totals);
            products.extend(pairs.map(|(s, total)| s.count - mean * (total - s.missing)));
        }
        products
    }

    #[inline(always)]
    fn sums_with<S: Simd, B: ByteUnit, O: Operand, const TILE: usize>(
        &self,
        simd: S,
        unit: B,
        block: &O,
        bytes: &[Line],
        detail: Detail,
    ) -> Vec<Sums> {
        let ((variants, lines), digits) = (block.shape(), self.width() * self.digits);
        let mut rows = Vec::with_capacity(3 * variants);
        for variant in 0..variants {
            rows.push((variant, Part::Count));
            if detail == Detail::Genotypes {
                rows.extend(O::SECOND_ORDER.iter().map(|&part| (variant, part)));
            }
            if block.has_missing(variant) {
                rows.push((variant, Part::Missing));
            }
        }
        let mut exact = vec![[0i64; ROWS]; rows.len().div_ceil(ROWS) * digits];
        let run = lines.div_ceil(lines.div_ceil(B::LINES));
        let mut expanded = vec![Line::default(); ROWS * SPREAD * run];
        for first in (0..lines).step_by(run) {
            let length = SPREAD * run.min(lines - first);
            let digit = |digit: usize| &bytes[SPREAD * (digit * lines + first)..][..length];
            for (rows, exact) in rows.chunks(ROWS).zip(exact.chunks_mut(digits.max(1))) {
                for (&(variant, part), bytes) in rows.iter().zip(expanded.chunks_mut(length)) {
                    block.expand(simd, variant, first, part, bytes);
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
        let mut sums = vec![Sums::default(); variants * self.width()];
        for (row, &(variant, part)) in rows.iter().enumerate() {
            let columns = exact[row / ROWS * digits..].chunks(self.digits).zip(&self.units);
            for (sums, (exact, unit)) in sums[variant * self.width()..].iter_mut().zip(columns) {
                let whole = exact.iter().rfold(0.0, |high, d| 256.0 * high + d[row % ROWS] as f64);
                O::add(part, whole * unit, detail, sums);
            }
        }
        sums
    }
}

/// Where a sample's byte lies once bit planes are expanded.
#[inline(always)]
fn spread_place(sample: usize) -> usize {
    sample / Line::BITS * Line::BITS + sample % 8 * 64 + sample % Line::BITS / 8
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
        for digit in 0..digits {
            bytes[digit * stride + spread_place(sample)] = whole as i8;
            whole = (whole - i64::from(whole as i8)) >> 8;
        }
    }
    (unit, unit * total as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{
        EDGE_SIZES, dosage_view_of, random_counts, random_dosages, view_of,
    };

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

    #[test]
    fn sums_of_dosages_match_plain_loops() {
        for samples in EDGE_SIZES {
            let mut rows = random_dosages(samples, 5, 0.1, 3);
            rows.extend([vec![253.0 / 127.0; samples], vec![f32::NAN; samples]]);
            let columns = [(0..samples).map(|s| (s as f64).cos()).collect(), vec![-1.0; samples]];
            let (view, rounded) = (dosage_view_of(&rows), Columns::new(&columns, 4).unwrap());
            at_each_level(|| {
                let mut dosages = Dosages::default();
                view.decode_dosages(0..rows.len(), &mut dosages).unwrap();
                let sums = rounded.dosage_sums(&dosages, Detail::Genotypes);
                let centred = rounded.centred(&view, &Job::default()).unwrap();
                for (place, (sums, centred)) in sums.iter().zip(centred).enumerate() {
                    let (row, column) = (&rows[place / 2], &columns[place % 2]);
                    let check = |found: f64, term: &dyn Fn(f64) -> f64, missing: f64| {
                        let value = |&d: &f32| if d.is_nan() { missing } else { term(d.into()) };
                        let sum: f64 = row.iter().zip(column).map(|(d, x)| value(d) * x).sum();
                        assert!((found - sum).abs() < 1e-6 * samples as f64, "{found} {sum}");
                    };
                    let called = row.iter().filter(|d| !d.is_nan()).map(|&d| f64::from(d));
                    let mean = called.clone().sum::<f64>() / called.count().max(1) as f64;
                    check(sums.count, &|d| d, 0.0);
                    check(sums.count + 2.0 * sums.two, &|d| d * d, 0.0);
                    check(sums.missing, &|_| 0.0, 1.0);
                    check(centred, &|d| d - mean, 0.0);
                }
            });
        }
    }
}
