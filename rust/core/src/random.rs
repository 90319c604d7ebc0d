//! Independent random streams: one for each tree, permutation or replicate.

use std::hash::Hasher;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use siphasher::sip::SipHasher13;

pub type Stream = rand::rngs::Xoshiro256PlusPlus;

/// The stream of the `index`-th item of one `purpose`. It depends on nothing else, so neither the
/// thread count nor the order of work can change a result.
pub fn stream(seed: u64, purpose: &str, index: u64) -> Stream {
    let mut hasher = SipHasher13::new_with_keys(seed, index);
    hasher.write(purpose.as_bytes());
    Stream::seed_from_u64(hasher.finish())
}

/// A permutation of the samples that moves each within its stratum.
pub fn permutation_within(strata: &[u32], rng: &mut Stream) -> Vec<u32> {
    let mut sorted: Vec<u32> = (0..strata.len() as u32).collect();
    sorted.sort_by_key(|&sample| strata[sample as usize]);
    let mut permutation = vec![0; strata.len()];
    for members in sorted.chunk_by(|&a, &b| strata[a as usize] == strata[b as usize]) {
        let mut shuffled = members.to_vec();
        shuffled.shuffle(rng);
        for (&sample, donor) in members.iter().zip(shuffled) {
            permutation[sample as usize] = donor;
        }
    }
    permutation
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn permutation_stays_within_strata() {
        let strata: Vec<u32> = (0..100).map(|sample| sample % 3).collect();
        let mut donors = permutation_within(&strata, &mut stream(1, "test", 0));
        assert!(donors.iter().zip(&strata).all(|(&donor, &own)| strata[donor as usize] == own));
        assert!(!donors.is_sorted());
        donors.sort();
        assert!(donors.into_iter().eq(0..100));
    }
}
