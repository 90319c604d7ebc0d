//! Permutations of the samples that keep both the risk strata and the likeness within groups.
//!
//! Relatives share genotypes and outcomes, so they count for fewer people than they are. Were
//! their outcomes shuffled one by one, no permutation would match the real data even on noise.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;

use crate::base::random::Stream;

pub struct Exchange {
    /// The groups, each with its members in order of stratum, under the strata of those members.
    kinds: BTreeMap<Vec<u32>, Vec<Vec<usize>>>,
    samples: usize,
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
        Self { kinds, samples: strata.len() }
    }

    /// Each sample's donor. Groups of one kind trade whole, and then members of one stratum trade.
    pub fn donors(&self, rng: &mut Stream) -> Vec<u32> {
        let mut permutation = vec![0; self.samples];
        for (strata, groups) in &self.kinds {
            let mut donors: Vec<_> = groups.iter().collect();
            donors.shuffle(rng);
            for (members, donors) in groups.iter().zip(donors) {
                let mut donors: Vec<_> = strata.iter().zip(donors).collect();
                donors.chunk_by_mut(|a, b| a.0 == b.0).for_each(|alike| alike.shuffle(rng));
                for (&member, (_, &donor)) in members.iter().zip(donors) {
                    permutation[member] = donor as u32;
                }
            }
        }
        permutation
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::stream;

    #[test]
    fn donors_keep_strata_and_groups() {
        let strata: Vec<u32> = (0..100).map(|sample| sample % 3).collect();
        let groups: Vec<u32> = (0..100).map(|s| if s < 60 { s / 4 } else { s }).collect();
        let mut donors = Exchange::new(&strata, &groups).donors(&mut stream(1, "test", 0));
        assert!(donors.iter().zip(&strata).all(|(&donor, &own)| strata[donor as usize] == own));
        for family in donors[..60].chunks(4) {
            assert!(family.iter().all(|&d| groups[d as usize] == groups[family[0] as usize]));
        }
        assert!(!donors.is_sorted());
        donors.sort();
        assert!(donors.into_iter().eq(0..100));
    }
}
