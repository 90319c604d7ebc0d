//! The genotypes times a dense matrix: one sum per sample and column.
//!
//! The 64 joint genotypes of three variants index a table of their summed rows, so one vector
//! addition serves three calls and sixteen columns. A sample's sums are added in an order that
//! depends on neither the other samples nor the thread count. Dosages are multiplied directly.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, mask8x64, prelude::*, u8x64};
use rayon::prelude::*;

use crate::base::memory;
use crate::genotypes::{DOSAGE_UNIT, Dosages, MISSING_DOSAGE, Planes, View};
use crate::{Job, Result, require, vectorized};

/// The columns that one pass serves.
pub const LANES: usize = 16;
const GROUP: usize = 3;
/// As many tables as the first-level cache holds.
const TABLES: usize = 8;
const BLOCK: usize = GROUP * TABLES;
/// The variants that are summed in single precision, as one task.
const CHUNK: usize = 64 * BLOCK;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Row([f32; LANES]);

type Table = [Row; 1 << (2 * GROUP)];

/// The variants of dosages that are decoded together.
const DOSAGE_BLOCK: usize = 48;
const STRIP: usize = 32;
/// A value for each of the samples whose sums are held in registers.
type Strip = [Row; STRIP / LANES];

/// Samples x `width`: the counts or dosages less `means`, times `weights` (variants x `width`). A missing
/// call adds nothing.
pub fn centred_product(
    view: &View,
    means: &[f64],
    weights: &[f64],
    width: usize,
    job: &Job,
) -> Result<Vec<f64>> {
    require!(means.len() == view.variants(), "each variant needs a mean");
    require!(weights.len() == width * view.variants(), "each variant needs a row of weights");
    let mut totals = memory::zeroed::<f64>(view.samples() * width)?;
    let firsts: Vec<usize> = (0..view.variants()).step_by(CHUNK).collect();
    job.expect(view.variants() * width.div_ceil(LANES));
    for column in (0..width).step_by(LANES) {
        let used = LANES.min(width - column);
        let row_of = |variant: usize| {
            let mut row = Row::zeroed();
            let given = &weights[variant * width + column..][..used];
            row.0.iter_mut().zip(given).for_each(|(lane, &weight)| *lane = weight as f32);
            (means[variant] as f32, row)
        };
        for wave in firsts.chunks(4 * rayon::current_num_threads()) {
            let parts = wave.par_iter().map(|&first| match view.has_dosages() {
                true => sum_dosage_chunk(view, first, used, row_of, job),
                false => sum_chunk(view, first, row_of, job),
            });
            let parts = parts.collect::<Result<Vec<_>>>()?;
            totals.par_chunks_mut(width).with_min_len(512).enumerate().for_each(|(sample, row)| {
                for part in &parts {
                    let pairs = row[column..].iter_mut().zip(&part[sample].0);
                    pairs.for_each(|(total, &sum)| *total += f64::from(sum));
                }
            });
        }
    }
    Ok(totals)
}

fn sum_chunk(
    view: &View,
    first: usize,
    row_of: impl Fn(usize) -> (f32, Row),
    job: &Job,
) -> Result<Vec<Row>> {
    let mut sums = memory::zeroed::<Row>(view.samples())?;
    let (mut planes, mut tables) = (Planes::default(), Box::new([Table::zeroed(); TABLES]));
    let end = view.variants().min(first + CHUNK);
    for start in (first..end).step_by(BLOCK) {
        // A short block is filled up with copies of its last variant, which weigh nothing.
        view.decode((start..start + BLOCK).map(|variant| variant.min(end - 1)), &mut planes)?;
        let rows: [(f32, Row); BLOCK] = std::array::from_fn(|place| match start + place < end {
            true => row_of(start + place),
            false => (0.0, Row::zeroed()),
        });
        vectorized!(simd => {
            for (table, rows) in tables.iter_mut().zip(rows.as_chunks().0) {
                tabulate(simd, rows, table);
            }
            add_block(simd, &planes, &tables, &mut sums);
        });
        job.advance(BLOCK.min(end - start))?;
    }
    Ok(sums)
}

fn sum_dosage_chunk(
    view: &View,
    first: usize,
    columns: usize,
    row_of: impl Fn(usize) -> (f32, Row),
    job: &Job,
) -> Result<Vec<Row>> {
    let mut strips = memory::zeroed::<[Strip; LANES]>(view.samples().div_ceil(STRIP))?;
    let (mut dosages, end) = (Dosages::default(), view.variants().min(first + CHUNK));
    for start in (first..end).step_by(DOSAGE_BLOCK) {
        let variants = start..end.min(start + DOSAGE_BLOCK);
        view.decode_dosages(variants.clone(), &mut dosages)?;
        let rows: Vec<_> = variants.map(&row_of).collect();
        vectorized!(simd => add_dosages(simd, &dosages, &rows, columns, &mut strips));
        job.advance(rows.len())?;
    }
    let row = |s: usize| {
        Row(std::array::from_fn(|column| strips[s / STRIP][column][s % STRIP / LANES].0[s % LANES]))
    };
    Ok((0..view.samples()).map(row).collect())
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "iterators over arrays send the sums to memory")]
fn add_dosages<S: Simd>(
    simd: S,
    dosages: &Dosages,
    rows: &[(f32, Row)],
    columns: usize,
    strips: &mut [[Strip; LANES]],
) {
    let mut centred = [Strip::zeroed(); DOSAGE_BLOCK];
    let halves = |[low, high]: &Strip| {
        [f32x16::load_array_ref(simd, &low.0), f32x16::load_array_ref(simd, &high.0)]
    };
    for (strip, sums) in strips.iter_mut().enumerate() {
        for (variant, (centred, (mean, _))) in centred.iter_mut().zip(rows).enumerate() {
            let bytes = &dosages.variant(variant).as_chunks::<STRIP>().0[strip];
            for (centred, &byte) in
                bytemuck::cast_slice_mut::<_, f32>(centred).iter_mut().zip(bytes)
            {
                let value = f32::from(byte) * f32::from(DOSAGE_UNIT).recip() - mean;
                *centred = if byte == MISSING_DOSAGE { 0.0 } else { value };
            }
        }
        let groups = sums.as_chunks_mut::<4>().0.iter_mut().take(columns.div_ceil(4));
        for (sums, group) in groups.zip(0..LANES / 4) {
            let mut totals =
                [halves(&sums[0]), halves(&sums[1]), halves(&sums[2]), halves(&sums[3])];
            for (centred, (_, row)) in centred.iter().zip(rows) {
                let (values, weights) = (halves(centred), &row.0.as_chunks::<4>().0[group]);
                for column in 0..4 {
                    for half in 0..2 {
                        let total = &mut totals[column][half];
                        *total = values[half].mul_add(weights[column], *total);
                    }
                }
            }
            for (sums, [low, high]) in sums.iter_mut().zip(totals) {
                *sums = [Row(low.to_array()), Row(high.to_array())];
            }
        }
    }
}

/// A variant's two bits of the index are `any + 2 * two`.
#[inline(always)]
fn tabulate<S: Simd>(simd: S, rows: &[(f32, Row); GROUP], table: &mut Table) {
    table[0] = Row::zeroed();
    for (place, (mean, row)) in rows.iter().enumerate() {
        let (row, filled) = (f32x16::load_array_ref(simd, &row.0), 1 << (2 * place));
        let amounts = [row * -mean, row * (1.0 - mean), row * 0.0, row * (2.0 - mean)];
        for entry in 0..filled {
            let earlier = f32x16::load_array_ref(simd, &table[entry].0);
            for (code, amount) in amounts.into_iter().enumerate() {
                table[code * filled + entry].0 = (earlier + amount).to_array();
            }
        }
    }
}

#[inline(always)]
fn add_block<S: Simd>(simd: S, planes: &Planes, tables: &[Table; TABLES], sums: &mut [Row]) {
    let mut words = [(&[][..], &[][..]); BLOCK];
    for (variant, words) in words.iter_mut().enumerate() {
        *words = planes.variant(variant).words();
    }
    let mut indices = [[0u8; 64]; TABLES];
    for (word, sums) in sums.chunks_mut(64).enumerate() {
        for (indices, group) in indices.iter_mut().zip(words.as_chunks::<GROUP>().0) {
            let mut index = u8x64::splat(simd, 0);
            for (place, (any, two)) in group.iter().enumerate() {
                for (bits, value) in [(any[word], 1u8), (two[word], 2)] {
                    let raised = index + (value << (2 * place));
                    index = mask8x64::from_bitmask(simd, bits).select(raised, index);
                }
            }
            *indices = index.to_array();
        }
        for (sample, sum) in sums.iter_mut().enumerate().take(64) {
            let mut total = f32x16::load_array_ref(simd, &sum.0);
            for (table, indices) in tables.iter().zip(&indices) {
                total += f32x16::load_array_ref(simd, &table[usize::from(indices[sample]) % 64].0);
            }
            sum.0 = total.to_array();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{dosage_view_of, random_counts, random_dosages, view_of};

    #[test]
    fn products_match_plain_loops() {
        for (samples, variants, width) in [(1, 1, 1), (65, 25, 17), (513, CHUNK + 2, 3)] {
            let means: Vec<f64> = (0..variants).map(|v| (v % 7) as f64 / 4.0).collect();
            let weights: Vec<f64> = (0..variants * width).map(|i| (i as f64).cos()).collect();
            let calls = view_of(&random_counts(samples, variants, 0.1, 4));
            for view in [calls, dosage_view_of(&random_dosages(samples, variants, 0.1, 4))] {
                let exact = view.to_dosages(&Job::default()).unwrap();
                let dosage =
                    |v: usize, s: usize| (f64::from(exact[v * samples + s]) * 127.0).round();
                at_each_level(|| {
                    let found = centred_product(&view, &means, &weights, width, &Job::default());
                    for (place, found) in found.unwrap().into_iter().enumerate() {
                        let (sample, column) = (place / width, place % width);
                        let terms = (0..variants).map(|v| {
                            (dosage(v, sample) / 127.0 - means[v]) * weights[v * width + column]
                        });
                        assert!((found - terms.filter(|t| !t.is_nan()).sum::<f64>()).abs() < 2e-4);
                    }
                });
            }
        }
    }
}
