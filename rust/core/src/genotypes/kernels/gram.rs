//! Products of a block of variants with another block, or with rows of signed bytes.
//!
//! Calls and dosages alike become one byte for each sample, with missing calls at the mean. The
//! sums are exact integers, so they are the same at every vector level and thread count.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{i32x8, mask8x64, prelude::*, u8x64, u16x16};

use crate::base::memory;
use crate::genotypes::kernels::counts::count;
use crate::genotypes::{DOSAGE_UNIT, Dosages, Line, MISSING_DOSAGE, Planes, View};
use crate::{Result, vectorized};

/// The bytes of 64 samples.
pub type Bytes = [u8; 64];

const TILE: usize = 4;
/// The groups of 64 samples that a 32-bit sum holds, and that a tile keeps in the cache.
const RUN: usize = 128;

/// A block of variants in bytes, of which [`DOSAGE_UNIT`] make one copy. Zeros pad each row.
#[derive(Default)]
pub struct Filled {
    lines: Vec<Line>,
    samples: usize,
    variants: usize,
    /// Of each variant's bytes: their sum, and the inverse of their centred length, or 0.
    moments: Vec<(f64, f64)>,
    planes: Planes,
    dosages: Dosages,
}

impl Filled {
    /// Decodes some variants, on this thread, for [`correlations`].
    pub fn load(
        &mut self,
        view: &View,
        variants: impl ExactSizeIterator<Item = usize>,
    ) -> Result<()> {
        self.decode(view, variants)?;
        let (ones, samples) = (vec![[1; 64]; self.groups()], self.samples.max(1) as i128);
        for variant in 0..self.variants {
            let (row, mut sum, mut shifted) = ([self.row(variant)], [0], [0]);
            byte_products(&row, &[&ones], &mut sum);
            products::<true>(&row, &row, &mut shifted);
            let (sum, squares) = (i128::from(sum[0]), i128::from(shifted[0] + 128 * sum[0]));
            let length = ((samples * squares - sum * sum) as f64 / samples as f64).sqrt();
            self.moments.push((sum as f64, if length > 0.0 { 1.0 / length } else { 0.0 }));
        }
        Ok(())
    }

    /// As [`Self::load`], for the rows alone.
    pub fn decode(
        &mut self,
        view: &View,
        variants: impl ExactSizeIterator<Item = usize>,
    ) -> Result<()> {
        (self.samples, self.variants) = (view.samples(), variants.len());
        self.moments.clear();
        let groups = self.groups();
        if self.lines.len() < groups * self.variants {
            self.lines = memory::zeroed(groups * self.variants)?;
        }
        let bytes: &mut [Bytes] = cast_slice_mut(&mut self.lines[..groups * self.variants]);
        let rows = bytes.chunks_mut(groups).enumerate();
        if view.has_dosages() {
            view.decode_dosages(variants, &mut self.dosages)?;
            vectorized!(simd => for (variant, row) in rows {
                fill_dosages(simd, cast_slice(self.dosages.variant(variant)), self.samples, row);
            });
        } else {
            view.decode(variants, &mut self.planes)?;
            vectorized!(simd => for (variant, row) in rows {
                let calls = self.planes.variant(variant);
                let [zero, one, two, _] = count(simd, calls, view.everyone()).map(u64::from);
                let mean = mean_byte(u64::from(DOSAGE_UNIT) * (one + 2 * two), zero + one + two);
                fill_calls(simd, calls.words(), mean, row);
            });
        }
        Ok(())
    }

    pub fn variants(&self) -> usize {
        self.variants
    }

    /// The length of a row.
    pub fn groups(&self) -> usize {
        self.samples.div_ceil(64).max(1)
    }

    #[inline(always)]
    pub fn row(&self, variant: usize) -> &[Bytes] {
        cast_slice(&self.lines[variant * self.groups()..][..self.groups()])
    }

    pub fn rows(&self) -> Vec<&[Bytes]> {
        (0..self.variants).map(|variant| self.row(variant)).collect()
    }
}

fn mean_byte(sum: u64, called: u64) -> u8 {
    ((2 * sum + called) / (2 * called).max(1)) as u8
}

#[inline(always)]
fn fill_calls<S: Simd>(simd: S, (any, two): (&[u64], &[u64]), mean: u8, row: &mut [Bytes]) {
    let [zero, one, both, mean] = [0, DOSAGE_UNIT, 2 * DOSAGE_UNIT, mean];
    for ((bytes, &any), &two) in row.iter_mut().zip(any).zip(two) {
        let (any, two) = (mask8x64::from_bitmask(simd, any), mask8x64::from_bitmask(simd, two));
        let carriers = two.select(u8x64::splat(simd, both), u8x64::splat(simd, one));
        let others = two.select(u8x64::splat(simd, mean), u8x64::splat(simd, zero));
        *bytes = any.select(carriers, others).to_array();
    }
}

#[inline(always)]
fn fill_dosages<S: Simd>(simd: S, dosages: &[Bytes], samples: usize, row: &mut [Bytes]) {
    let (dosages, mut largest) = (&dosages[..row.len()], u8x64::splat(simd, 0));
    for (bytes, dosages) in row.iter_mut().zip(dosages) {
        largest = largest.max(u8x64::load_array_ref(simd, dosages));
        *bytes = *dosages;
    }
    if largest.reduce_max() == MISSING_DOSAGE {
        let (mut sum, mut missing) = (0, 0);
        for dosages in dosages {
            let dosages = u8x64::load_array_ref(simd, dosages);
            sum += u64::from(dosages.pairwise_widening_add().reduce_sum());
            missing += u64::from(dosages.simd_eq(MISSING_DOSAGE).to_bitmask().count_ones());
        }
        let mean = mean_byte(sum - u64::from(MISSING_DOSAGE) * missing, samples as u64 - missing);
        for byte in row.as_flattened_mut() {
            *byte = if *byte == MISSING_DOSAGE { mean } else { *byte };
        }
    }
}

/// Left x right, row by row, of two loaded blocks. A constant variant correlates with nothing.
pub fn correlations(left: &Filled, right: &Filled, found: &mut Vec<f32>) {
    assert!(left.samples == right.samples, "the samples differ");
    let mut sums = vec![0; left.variants * right.variants];
    products::<true>(&left.rows(), &right.rows(), &mut sums);
    found.resize(sums.len(), 0.0);
    let (width, share) = (right.variants.max(1), 1.0 / left.samples.max(1) as f64);
    let rows = found.chunks_mut(width).zip(sums.chunks(width));
    vectorized!(_ => for (variant, (found, sums)) in rows.enumerate() {
        let ((sum, scale), others) = (left.moments[variant], &right.moments[..width]);
        for ((found, &shifted), &(its_sum, its_scale)) in found.iter_mut().zip(sums).zip(others) {
            let centred = shifted as f64 + sum * (128.0 - its_sum * share);
            *found = (centred * scale * its_scale) as f32;
        }
    });
}

/// Left x right, row by row: the sums of unsigned bytes times signed ones.
pub fn byte_products(left: &[&[Bytes]], right: &[&[Bytes]], sums: &mut [i64]) {
    products::<false>(left, right, sums);
}

/// With `SHIFTED`, the right bytes are unsigned too, and count for 128 less than they are.
fn products<const SHIFTED: bool>(left: &[&[Bytes]], right: &[&[Bytes]], sums: &mut [i64]) {
    sums.fill(0);
    let groups = left.first().map_or(0, |row| row.len());
    vectorized!(simd => for first in (0..groups).step_by(RUN) {
        let run = first..groups.min(first + RUN);
        for (rows, top) in left.chunks(TILE).zip((0..).step_by(TILE)) {
            // A short tile repeats its last row.
            let own = std::array::from_fn(|row| &rows[row.min(rows.len() - 1)][run.clone()]);
            for (columns, side) in right.chunks(TILE).zip((0..).step_by(TILE)) {
                let other = |column: usize| &columns[column.min(columns.len() - 1)][run.clone()];
                let mut tile = [[0; TILE]; TILE];
                match columns.len() {
                    1 => multiply::<_, SHIFTED, 1>(simd, own, [other(0)], &mut tile),
                    2 => multiply::<_, SHIFTED, 2>(simd, own, [other(0), other(1)], &mut tile),
                    _ => multiply::<_, SHIFTED, 4>(simd, own, [0, 1, 2, 3].map(other), &mut tile),
                }
                for (row, tile) in tile.iter().enumerate().take(rows.len()) {
                    let sums = &mut sums[(top + row) * right.len() + side..][..columns.len()];
                    sums.iter_mut().zip(tile).for_each(|(sum, &more)| *sum += i64::from(more));
                }
            }
        }
    });
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "iterators over arrays send the sums to memory")]
fn multiply<S: Simd, const SHIFTED: bool, const WIDTH: usize>(
    simd: S,
    left: [&[Bytes]; TILE],
    right: [&[Bytes]; WIDTH],
    tile: &mut [[i32; TILE]; TILE],
) {
    let (steps, shift) = (left[0].len(), if SHIFTED { 0x80 } else { 0 });
    let (left, right) = (left.map(|row| &row[..steps]), right.map(|row| &row[..steps]));
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = simd.level().as_avx512() {
        use fearless_simd::i32x16;
        let mut sums = [[i32x16::splat(simd, 0); WIDTH]; TILE];
        for step in 0..steps {
            for column in 0..WIDTH {
                let signed = u8x64::load_array_ref(simd, &right[column][step]) ^ shift;
                for row in 0..TILE {
                    let (sum, own) = (sums[row][column].into(), &left[row][step]);
                    let own = u8x64::load_array_ref(simd, own).into();
                    // SAFETY: the token proves that the processor has AVX-512 with VNNI.
                    let sum =
                        unsafe { std::arch::x86_64::_mm512_dpbusd_epi32(sum, own, signed.into()) };
                    sums[row][column] = i32x16::simd_from(simd, sum);
                }
            }
        }
        for row in 0..TILE {
            for column in 0..WIDTH {
                tile[row][column] = sums[row][column].reduce_sum();
            }
        }
        return;
    }
    // Even and odd bytes become 16-bit numbers, whose products cannot saturate.
    let pairs = |row: &[Bytes], half: usize| -> [u16; 16] {
        bytemuck::pod_read_unaligned(&row[half / 2][half % 2 * 32..][..32])
    };
    for top in (0..TILE).step_by(2) {
        let mut sums = [[i32x8::splat(simd, 0); WIDTH]; 2];
        for half in 0..2 * steps {
            for column in 0..WIDTH {
                let signed = u16x16::load_array(simd, pairs(right[column], half));
                let signed = (signed ^ (u16::from(shift) * 0x101)).cast_signed();
                for row in 0..2 {
                    let own = u16x16::load_array(simd, pairs(left[top + row], half));
                    let (even, odd) = ((own & 0xff).cast_signed(), (own >> 8u32).cast_signed());
                    sums[row][column] += even.pairwise_dot_product(signed << 8u32 >> 8u32)
                        + odd.pairwise_dot_product(signed >> 8u32);
                }
            }
        }
        for row in 0..2 {
            for column in 0..WIDTH {
                tile[top + row][column] = sums[row][column].reduce_sum();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{
        EDGE_SIZES, dosage_view_of, random_counts, random_dosages, view_of,
    };

    fn standardised(row: &[f32]) -> Vec<f64> {
        let called = row.iter().filter(|x| !x.is_nan()).map(|&x| f64::from(x));
        let fill = (127.0 * called.clone().sum::<f64>() / called.count().max(1) as f64).round();
        let bytes =
            row.iter().map(|&x| if x.is_nan() { fill } else { f64::from((127.0 * x).round()) });
        let mean = bytes.clone().sum::<f64>() / row.len() as f64;
        let centred = bytes.map(|x| x - mean);
        let length = centred.clone().map(|x| x * x).sum::<f64>().sqrt().max(1e-9);
        centred.map(|x| x / length).collect()
    }

    #[test]
    fn correlations_are_those_of_mean_imputed_genotypes() {
        for samples in EDGE_SIZES {
            let mut counts = random_counts(samples, 5, 0.1, 5);
            counts.extend([vec![2; samples], vec![-1; samples]]);
            let copies = |&call: &i8| if call < 0 { f32::NAN } else { f32::from(call) };
            let calls = counts.iter().map(|row| row.iter().map(copies).collect()).collect();
            let dosages = random_dosages(samples, 7, 0.1, 6);
            for (view, rows) in [(view_of(&counts), calls), (dosage_view_of(&dosages), dosages)] {
                let rows: Vec<_> = rows.iter().map(|row| standardised(row)).collect();
                at_each_level(|| {
                    let ([mut left, mut right], mut found) = (<[Filled; 2]>::default(), Vec::new());
                    left.load(&view, 0..7).unwrap();
                    right.load(&view, 1..7).unwrap();
                    correlations(&left, &right, &mut found);
                    for (place, &found) in found.iter().enumerate() {
                        let pairs = rows[place / 6].iter().zip(&rows[1 + place % 6]);
                        let expected: f64 = pairs.map(|(x, y)| x * y).sum();
                        assert!((f64::from(found) - expected).abs() < 1e-6);
                    }
                });
            }
        }
    }
}
