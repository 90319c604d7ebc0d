//! Independent random streams: one for each tree, permutation or replicate.

use std::hash::Hasher;

use rand::SeedableRng;
use siphasher::sip::SipHasher13;

pub type Stream = rand::rngs::Xoshiro256PlusPlus;

/// The stream of the `index`-th item of one `purpose`. It depends on nothing else, so neither the
/// thread count nor the order of work can change a result.
pub fn stream(seed: u64, purpose: &str, index: u64) -> Stream {
    let mut hasher = SipHasher13::new_with_keys(seed, index);
    hasher.write(purpose.as_bytes());
    Stream::seed_from_u64(hasher.finish())
}
