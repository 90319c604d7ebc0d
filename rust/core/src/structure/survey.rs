//! The counts of quality control, by variant and by sample, in one pass.

use fearless_simd::{prelude::*, u64x8};
use rayon::prelude::*;

use crate::genotypes::kernels::counts::{GenotypeCounts, count};
use crate::genotypes::{Line, Planes, View};
use crate::{Job, Result, vectorized};

const LOWEST_BITS: u64 = 0x0101_0101_0101_0101;
/// The variants that a byte can count.
const RUN: usize = u8::MAX as usize;

pub struct Survey {
    pub variants: Vec<GenotypeCounts>,
    /// Each sample's heterozygous and missing calls, among the variants called in half or more.
    pub samples: Vec<[u32; 2]>,
}

/// Byte `j` of line `b` counts for sample `8 j + b` of 512: heterozygous calls, then missing ones.
type Counters = [[Line; 8]; 2];

pub fn survey(view: &View, job: &Job) -> Result<Survey> {
    job.expect(view.variants());
    let (lines, block) = (view.everyone().lines.len(), view.block_variants().min(RUN / 5));
    let mut variants = vec![GenotypeCounts::default(); view.variants()];
    let no_totals = || vec![[[[0u32; 64]; 8]; 2]; lines];
    let runs = variants.par_chunks_mut(RUN).enumerate().with_min_len(8);
    let parts = runs.try_fold(
        || (Planes::default(), no_totals()),
        |(mut planes, mut totals), (run, counts)| {
            let mut counters = vec![Counters::default(); lines];
            for (counts, first) in counts.chunks_mut(block).zip((run * RUN..).step_by(block)) {
                view.decode(first..first + counts.len(), &mut planes)?;
                vectorized!(simd => tally(simd, view, &planes, counts, &mut counters));
            }
            let bytes: &[u8] = bytemuck::cast_slice(&counters);
            let wide: &mut [u32] = bytemuck::cast_slice_mut(&mut totals);
            vectorized!(_ => for (total, &byte) in wide.iter_mut().zip(bytes) {
                *total += u32::from(byte);
            });
            job.advance(counts.len()).map(|()| (planes, totals))
        },
    );
    let totals = parts.map(|part| part.map(|(_, totals)| totals));
    let totals = totals.try_reduce(no_totals, |mut totals, more| {
        let pairs = bytemuck::cast_slice_mut::<_, u32>(&mut totals).iter_mut();
        pairs.zip(bytemuck::cast_slice::<_, u32>(&more)).for_each(|(total, more)| *total += more);
        Ok(totals)
    })?;
    let of_sample = |sample: usize| {
        [0, 1].map(|kind| totals[sample / Line::BITS][kind][sample % 8][sample % Line::BITS / 8])
    };
    Ok(Survey { variants, samples: (0..view.samples()).map(of_sample).collect() })
}

#[inline(always)]
fn tally<S: Simd>(
    simd: S,
    view: &View,
    planes: &Planes,
    counts: &mut [GenotypeCounts],
    counters: &mut [Counters],
) {
    let mut counted = [Vec::with_capacity(counts.len()), Vec::with_capacity(counts.len())];
    for (variant, counts) in counts.iter_mut().enumerate() {
        let calls = planes.variant(variant);
        *counts = count(simd, calls, view.everyone());
        if 2 * counts[3] <= view.everyone().members {
            counted[0].push((calls.any, calls.two));
            counted[1].extend((counts[3] > 0).then_some((calls.two, calls.any)));
        }
    }
    for (line, counters) in counters.iter_mut().enumerate() {
        for (counters, counted) in counters.iter_mut().zip(&counted) {
            let mut bytes = [u64x8::splat(simd, 0); 8];
            for (set, clear) in counted {
                let bits = set[line].load(simd) & !clear[line].load(simd);
                for (bit, bytes) in bytes.iter_mut().enumerate() {
                    *bytes += bits >> bit as u32 & LOWEST_BITS;
                }
            }
            for (counter, bytes) in counters.iter_mut().zip(bytes) {
                counter.0 = (counter.load(simd) + bytes).to_array();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{random_counts, view_of};

    #[test]
    fn samples_match_a_plain_tally() {
        let mut rows = random_counts(600, 50, 0.1, 6);
        rows.extend(vec![vec![1; 600]; 5000]);
        let tally =
            |s: usize| [1, -1].map(|c| rows.iter().filter(|row| row[s] == c).count() as u32);
        let expected: Vec<_> = (0..600).map(tally).collect();
        rows.push(vec![-1; 600]);
        at_each_level(|| {
            assert_eq!(survey(&view_of(&rows), &Job::default()).unwrap().samples, expected);
        });
    }
}
