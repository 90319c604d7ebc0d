//! The first look at a pair of people, which turns away nearly all who are unrelated.
//!
//! A vector holds one word of eight people, so a pair costs two popcounts for 64 variants and no
//! sum across lanes. Missing calls are given the benefit of the doubt.

use fearless_simd::{prelude::*, u64x8};

use super::people::Stretch;
use crate::Result;
use crate::base::memory;
use crate::genotypes::Line;

/// The people in one vector.
pub(super) const GROUP: usize = 8;
/// The people of a group who meet another group together.
const TILE: usize = 4;

pub(super) struct Prefilter {
    words: usize,
    /// For each group and word, the `homozygous` and `two` planes.
    calls: Vec<[Line; 2]>,
    /// For each group: each person's own part in the least distance, and the most that they allow.
    bounds: Vec<[Line; 2]>,
}

impl Prefilter {
    /// Looks at the first `variants`. `allowed` is the largest sum of squared differences that
    /// passes, and must rise with the number of heterozygous calls that it is given.
    pub fn new(people: &[Stretch], variants: usize, allowed: impl Fn(f64) -> f64) -> Result<Self> {
        let (words, groups) = (variants.div_ceil(64), people.len().div_ceil(GROUP));
        let mut calls = memory::zeroed::<[Line; 2]>(groups * words)?;
        let mut bounds = memory::zeroed::<[Line; 2]>(groups)?;
        for (person, planes) in people.iter().enumerate() {
            let (group, lane) = (person / GROUP, person % GROUP);
            let (mut homozygous, mut missing) = (0, 0);
            for (word, calls) in calls[group * words..][..words].iter_mut().enumerate() {
                let [same, two] = [0, 1].map(|plane| planes[plane][word / 8].0[word % 8]);
                (calls[0].0[lane], calls[1].0[lane]) = (same, two);
                homozygous += u64::from(same.count_ones());
                missing += u64::from((two & !same).count_ones());
            }
            // Both sides are raised by twice the number of variants, to stay above zero.
            let called = variants as u64 - missing;
            let most = allowed((called - homozygous) as f64).min(1e9) as u64;
            bounds[group][0].0[lane] = homozygous + called;
            bounds[group][1].0[lane] = most + 2 * variants as u64;
        }
        Ok(Self { words, calls, bounds })
    }

    /// Bit `8 i + j` is set if person `i` of the first group and `j` of the second pass.
    #[inline(always)]
    pub fn passing<S: Simd>(&self, simd: S, first: usize, second: usize) -> u64 {
        let calls = |group: usize| &self.calls[group * self.words..][..self.words];
        let [own_part, own_most] = &self.bounds[first];
        let [other_part, other_most] = &self.bounds[second];
        let mut passing = 0;
        for start in [0, TILE] {
            let mut sums = [[u64x8::splat(simd, 0); 2]; TILE];
            for (own, other) in calls(first).iter().zip(calls(second)) {
                let (same, two) = (other[0].load(simd), other[1].load(simd));
                for (place, sums) in sums.iter_mut().enumerate() {
                    let both = same & own[0].0[start + place];
                    sums[0] += both.count_ones();
                    sums[1] += (both & (two ^ own[1].0[start + place])).count_ones();
                }
            }
            for (place, [both, opposite]) in sums.into_iter().enumerate() {
                let person = start + place;
                let least = other_part.load(simd) + own_part.0[person] + (opposite << 2u32);
                let most = other_most.load(simd).min(own_most.0[person]) + both + both;
                passing |= least.simd_le(most).to_bitmask() << (GROUP * person);
            }
        }
        passing
    }
}
