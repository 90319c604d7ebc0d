//! Genotype counts within sets of samples, by masked popcounts.

use fearless_simd::{prelude::*, u64x8};

use crate::genotypes::{Calls, SampleMask, View};
use crate::{Job, Result, vectorized};

/// The numbers of samples with 0, 1 and 2 copies, and with a missing call.
pub type GenotypeCounts = [u32; 4];

#[inline(always)]
pub fn count<S: Simd>(simd: S, calls: Calls, mask: &SampleMask) -> GenotypeCounts {
    let mut sums = [u64x8::splat(simd, 0); 3];
    for ((any, two), members) in calls.any.iter().zip(calls.two).zip(&mask.lines) {
        let (any, two) = (any.load(simd) & members.load(simd), two.load(simd) & members.load(simd));
        sums[0] += any.count_ones();
        sums[1] += two.count_ones();
        sums[2] += (any & two).count_ones();
    }
    let (any, two) = (sums[0].reduce_sum() as u32, sums[1].reduce_sum() as u32);
    let both = sums[2].reduce_sum() as u32;
    [mask.members - any - (two - both), any - both, both, two - both]
}

/// The counts of every variant in every mask; the masks vary fastest.
pub fn count_view(view: &View, masks: &[SampleMask], job: &Job) -> Result<Vec<GenotypeCounts>> {
    let blocks = view.map_blocks(view.block_variants(), job, |_, planes| {
        let mut counts = Vec::with_capacity(planes.variants() * masks.len());
        vectorized!(simd => for variant in 0..planes.variants() {
            for mask in masks {
                counts.push(count(simd, planes.variant(variant), mask));
            }
        });
        counts
    })?;
    Ok(blocks.concat())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{EDGE_SIZES, random_counts, view_of};

    #[test]
    fn counts_match_a_plain_tally() {
        for samples in EDGE_SIZES {
            let mut rows = random_counts(samples, 4, 0.1, 2);
            rows.push(vec![2; samples]);
            let is_member = |sample: usize| sample % 29 != 1;
            let tally = |row: &Vec<i8>| {
                [0, 1, 2, -1].map(|call| {
                    (0..samples).filter(|&s| is_member(s) && row[s] == call).count() as u32
                })
            };
            let expected: Vec<_> = rows.iter().map(tally).collect();
            let masks = [SampleMask::new(samples, is_member)];
            at_each_level(|| {
                assert_eq!(count_view(&view_of(&rows), &masks, &Job::default()).unwrap(), expected);
            });
        }
    }
}
