//! Tosses 512 biased coins at once, for about eleven random bits each.

use fearless_simd::{prelude::*, u64x8};
use rand::RngExt;

use crate::base::random::Stream;

/// Eight xoshiro256++ generators, side by side.
pub struct Coins<S: Simd> {
    state: [u64x8<S>; 4],
}

impl<S: Simd> Coins<S> {
    #[inline(always)]
    pub fn new(simd: S, mut stream: Stream) -> Self {
        let mut state = [u64x8::splat(simd, 0); 4];
        for lanes in &mut state {
            *lanes = u64x8::from_slice(simd, &stream.random::<[u64; 8]>());
        }
        Self { state }
    }

    #[inline(always)]
    fn bits(&mut self) -> u64x8<S> {
        let [a, b, c, d] = self.state;
        let (sum, c, d) = (a + d, c ^ a, d ^ b);
        self.state = [a ^ d, b ^ c, c ^ (b << 17u32), (d << 45u32) | (d >> 19u32)];
        ((sum << 23u32) | (sum >> 41u32)) + a
    }

    /// Sets each bit of `among` with this chance.
    #[inline(always)]
    pub fn toss(&mut self, chance: f64, among: u64x8<S>) -> u64x8<S> {
        let chance = Chance::from(chance);
        self.toss_each(
            among,
            #[inline(always)]
            |place| chance.digit(among.simd, place),
        )
    }

    /// Sets each bit of `among` with a chance of its own, whose binary `digits` are asked by place.
    ///
    /// Every coin compares a uniform number with its chance, from the highest binary digit down,
    /// and is settled at the first digit where they differ. Each digit settles half of those left.
    #[inline(always)]
    pub fn toss_each(&mut self, among: u64x8<S>, digits: impl Fn(u32) -> u64x8<S>) -> u64x8<S> {
        let (mut heads, mut open) = (u64x8::splat(among.simd, 0), among);
        // After twelve digits the loop nearly always ends, so its exit is seldom mispredicted.
        for first in (0..u64::BITS).step_by(4) {
            for place in first..first + 4 {
                let settled = open & self.bits();
                heads |= settled & digits(place);
                open ^= settled;
            }
            if open.to_array().into_iter().fold(0, |any, word| any | word) == 0 {
                break;
            }
        }
        heads
    }
}

/// A probability as a binary fraction.
#[derive(Clone, Copy)]
pub struct Chance(u64);

impl From<f64> for Chance {
    #[inline(always)]
    fn from(chance: f64) -> Self {
        Self((chance * 2f64.powi(64)) as u64)
    }
}

impl Chance {
    /// One digit after the point, in every bit.
    #[inline(always)]
    pub fn digit<S: Simd>(self, simd: S, place: u32) -> u64x8<S> {
        u64x8::splat(simd, ((self.0 << place) as i64 >> 63) as u64)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::base::random::stream;
    use crate::base::simd::at_each_level;
    use crate::vectorized;

    #[test]
    fn each_lane_is_the_named_generator() {
        at_each_level(|| {
            vectorized!(simd => {
                let mut coins = Coins::new(simd, stream(1, "test", 0));
                let state = coins.state.map(|lanes| lanes.to_array()[5]);
                let mut plain = Stream::from_seed(bytemuck::cast(state));
                for _ in 0..100 {
                    assert_eq!(coins.bits().to_array()[5], plain.random::<u64>());
                }
            })
        });
    }

    #[test]
    fn heads_come_at_their_chance_and_only_among_those_asked() {
        at_each_level(|| {
            for chance in [0.0, 1e-4, 0.3, 0.5, 0.999, 1.0] {
                let (rounds, mut heads) = (20_000, 0);
                vectorized!(simd => {
                    let mut coins = Coins::new(simd, stream(2, "test", 0));
                    for _ in 0..rounds {
                        for word in coins.toss(chance, u64x8::splat(simd, !0xff)).to_array() {
                            assert_eq!(word & 0xff, 0);
                            heads += word.count_ones();
                        }
                    }
                });
                let expected = f64::from(rounds * 8 * 56) * chance;
                let error = (expected * (1.0 - chance)).sqrt();
                assert!((f64::from(heads) - expected).abs() <= 4.0 * error, "{chance}");
            }
        });
    }
}
