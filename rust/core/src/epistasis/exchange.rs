//! Permutations of the outcomes that keep both the risk strata and the likeness within groups.
//!
//! Relatives share genotypes and outcomes, so they count for fewer people than they are. Were
//! their outcomes dealt out one by one, no permutation would match the real data even on noise.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;

use crate::random::Stream;

pub struct Exchange {
    /// The groups, each with its members in order of stratum, under the strata of those members.
    kinds: BTreeMap<Vec<u32>, Vec<Vec<usize>>>,
}

impl Exchange {
    pub fn new(strata: &[u32], groups: &[u32]) -> Self {
        let mut samples: Vec<usize> = (0..strata.len()).collect();
        samples.sort_by_key(|&sample| (groups[sample], strata[sample]));
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for members in samples.chunk_by(|&a, &b| groups[a] == groups[b]) {
            let kind = members.iter().map(|&member| strata[member]).collect();
            kinds.entry(kind).or_default().push(members.to_vec());
        }
        Self { kinds }
    }

    /// Groups of one kind trade their outcomes whole, and members of one stratum then trade theirs.
    pub fn permuted(&self, is_case: &[bool], rng: &mut Stream) -> Vec<bool> {
        let mut permuted = vec![false; is_case.len()];
        for (strata, groups) in &self.kinds {
            let mut donors: Vec<_> = groups.iter().collect();
            donors.shuffle(rng);
            for (members, donors) in groups.iter().zip(donors) {
                let mut outcomes: Vec<_> = strata.iter().zip(donors).collect();
                outcomes.chunk_by_mut(|a, b| a.0 == b.0).for_each(|alike| alike.shuffle(rng));
                for (&member, (_, &donor)) in members.iter().zip(outcomes) {
                    permuted[member] = is_case[donor];
                }
            }
        }
        permuted
    }
}
