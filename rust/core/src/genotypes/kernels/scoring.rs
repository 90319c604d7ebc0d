//! The linear scorer: each genotype of each variant adds its own amount to a person's score.
//!
//! The 256 joint genotypes of four variants index a table of their sums, so one addition serves
//! four calls. Sums are in double precision, and in an order that depends on neither the other
//! samples nor the thread count. Dosages are taken as exactly as their file holds them.

use fearless_simd::{mask8x64, prelude::*, u8x64};
use rayon::prelude::*;

use crate::base::memory;
use crate::genotypes::{Line, Planes, StoreBuffers, View};
use crate::{Job, Result, require, vectorized};

/// What 0, 1 and 2 copies and a missing call add. A dosage adds what lies between its neighbours.
pub type Contributions = [f64; 4];

const GROUP: usize = 4;
/// As many tables as leave room in the first-level cache.
const TABLES: usize = 8;
const BLOCK: usize = GROUP * TABLES;
/// The variants of one task.
const CHUNK: usize = 16 * BLOCK;

type Table = [f64; 1 << (2 * GROUP)];

pub fn score(view: &View, contributions: &[Contributions], job: &Job) -> Result<Vec<f64>> {
    require!(contributions.len() == view.variants(), "each variant needs its contributions");
    job.expect(view.variants());
    let mut scores = memory::zeroed::<f64>(view.samples())?;
    let firsts: Vec<usize> = (0..view.variants()).step_by(CHUNK).collect();
    // A wave's partial sums wait in memory until they can be added in order.
    let per_wave = ((4 << 20) / view.samples().max(1)).max(rayon::current_num_threads());
    for wave in firsts.chunks(per_wave) {
        let parts =
            wave.par_iter().map_init(Planes::default, |planes, &first| match view.has_dosages() {
                true => sum_dosage_chunk(view, first, contributions, job),
                false => sum_chunk(view, first, contributions, planes, job),
            });
        for part in parts.collect::<Result<Vec<_>>>()? {
            scores.iter_mut().zip(part).for_each(|(score, sum)| *score += sum);
        }
    }
    Ok(scores)
}

fn sum_chunk(
    view: &View,
    first: usize,
    contributions: &[Contributions],
    planes: &mut Planes,
    job: &Job,
) -> Result<Vec<f64>> {
    let mut sums = memory::zeroed::<f64>(view.samples())?;
    let (mut tables, end) = ([[0.0; _]; TABLES], view.variants().min(first + CHUNK));
    for start in (first..end).step_by(BLOCK) {
        // A short block is filled up with copies of its last variant, which add nothing.
        view.decode((start..start + BLOCK).map(|variant| variant.min(end - 1)), planes)?;
        let mut amounts = [[0.0; 4]; BLOCK];
        amounts.iter_mut().zip(&contributions[start..end]).for_each(|(to, from)| *to = *from);
        vectorized!(simd => {
            for (table, amounts) in tables.iter_mut().zip(amounts.as_chunks().0) {
                tabulate(amounts, table);
            }
            add_block(simd, planes, &tables, &mut sums);
        });
        job.advance(BLOCK.min(end - start))?;
    }
    Ok(sums)
}

fn sum_dosage_chunk(
    view: &View,
    first: usize,
    contributions: &[Contributions],
    job: &Job,
) -> Result<Vec<f64>> {
    let mut sums = memory::zeroed::<f64>(view.samples())?;
    let (mut buffers, mut dosages) = (StoreBuffers::default(), memory::zeroed(view.samples())?);
    for (variant, amounts) in contributions.iter().enumerate().skip(first).take(CHUNK) {
        view.exact_dosages(variant, &mut buffers, &mut dosages)?;
        vectorized!(_ => add_dosages(&dosages, amounts, &mut sums));
        job.check()?;
    }
    job.advance(CHUNK.min(view.variants() - first)).map(|()| sums)
}

#[inline(always)]
pub(super) fn add_dosages(dosages: &[f32], amounts: &Contributions, sums: &mut [f64]) {
    let [zero, one, two, missing] = *amounts;
    for (sum, &dosage) in sums.iter_mut().zip(dosages) {
        let past_one = f64::from(dosage) - 1.0;
        let slope = if past_one < 0.0 { one - zero } else { two - one };
        *sum += if dosage.is_nan() { missing } else { one + slope * past_one };
    }
}

/// A variant's two bits of the index are `any + 2 * two`.
#[inline(always)]
fn tabulate(amounts: &[Contributions; GROUP], table: &mut Table) {
    let amount = |variant: usize, code: usize| amounts[variant][[0, 1, 3, 2][code]];
    let pair = |first| -> [f64; 16] {
        std::array::from_fn(|codes| amount(first, codes % 4) + amount(first + 1, codes / 4))
    };
    let low = pair(0);
    for (row, high) in table.as_chunks_mut().0.iter_mut().zip(pair(2)) {
        *row = low.map(|low| low + high);
    }
}

#[inline(always)]
fn add_block<S: Simd>(simd: S, planes: &Planes, tables: &[Table; TABLES], sums: &mut [f64]) {
    let mut indices = [[0u8; Line::BITS]; TABLES];
    for (line, sums) in sums.chunks_mut(Line::BITS).enumerate() {
        for (group, indices) in indices.iter_mut().enumerate() {
            let calls: [_; GROUP] = std::array::from_fn(|at| planes.variant(group * GROUP + at));
            let lines = calls.map(|calls| [&calls.any[line], &calls.two[line]]);
            for (word, indices) in indices.as_chunks_mut::<64>().0.iter_mut().enumerate() {
                let mut index = u8x64::splat(simd, 0);
                for (bit, plane) in lines.as_flattened().iter().enumerate() {
                    let raised = index + (1u8 << bit);
                    index = mask8x64::from_bitmask(simd, plane.0[word]).select(raised, index);
                }
                *indices = index.to_array();
            }
        }
        add_entries(tables, &indices, sums);
    }
}

/// Kept out of the vectorised code, where it would be compiled to gathers, which are slower.
#[inline(never)]
fn add_entries(tables: &[Table; TABLES], indices: &[[u8; Line::BITS]; TABLES], sums: &mut [f64]) {
    for (sum, sample) in sums.iter_mut().zip(0..Line::BITS) {
        let entry = |table: usize| tables[table][usize::from(indices[table][sample])];
        *sum = (0..TABLES).fold(*sum, |sum, table| sum + entry(table));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{dosage_view_of, random_counts, random_dosages, view_of};

    #[test]
    fn scores_match_plain_loops_and_do_not_depend_on_other_samples() {
        for (samples, variants) in [(1, 1), (65, BLOCK + 1), (513, 2 * CHUNK + 3)] {
            let rows = random_counts(samples, variants, 0.1, 4);
            let amounts: Vec<Contributions> =
                (0..variants).map(|v| [0, 1, 2, 3].map(|c| ((4 * v + c) as f64).cos())).collect();
            at_each_level(|| {
                let view = view_of(&rows);
                let scores = score(&view, &amounts, &Job::default()).unwrap();
                for (sample, found) in scores.iter().enumerate() {
                    let terms = rows.iter().zip(&amounts).map(|(r, a)| a[r[sample] as usize & 3]);
                    assert!((found - terms.sum::<f64>()).abs() < 1e-11);
                }
                let alone = score(&view.select_samples([samples - 1]), &amounts, &Job::default());
                assert_eq!(alone.unwrap(), scores[samples - 1..]);
            });
        }
    }

    #[test]
    fn a_dosage_adds_what_lies_between_its_neighbours() {
        let view = dosage_view_of(&[vec![0.0, 0.25, 1.0, 1.5, 2.0, f32::NAN]]);
        let scores = score(&view, &[[1.0, 5.0, 7.0, -3.0]], &Job::default()).unwrap();
        assert_eq!(scores, [1.0, 2.0, 5.0, 6.0, 7.0, -3.0]);

        let view = dosage_view_of(&random_dosages(70, CHUNK + 3, 0.0, 1));
        let amounts: Vec<_> = (0..CHUNK + 3).map(|v| [0, v, 2 * v, 0].map(|a| a as f64)).collect();
        let exact = view.to_dosages(&Job::default()).unwrap();
        for (sample, found) in score(&view, &amounts, &Job::default()).unwrap().iter().enumerate() {
            let terms = exact.chunks(70).zip(&amounts).map(|(d, a)| f64::from(d[sample]) * a[1]);
            assert!((found - terms.sum::<f64>()).abs() < 1e-8);
        }
    }
}
