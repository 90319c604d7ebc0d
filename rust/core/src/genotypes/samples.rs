//! Picks a view's samples out of a stored row.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{mask8x64, prelude::*, u8x64, u64x8};

use super::Line;
use super::split::Row;

/// With fewer samples than this in a line that has any, fetching each of them is quicker.
const FEWEST_SQUEEZED: usize = 24;
/// The lines that are squeezed before their words are joined.
const BATCH: usize = 8;

pub(super) enum Selection {
    /// All the samples, or the first of them. It holds the mask of their last line.
    Leading(Line),
    /// Samples in their stored order, as folds and filters leave them.
    Rising(Vec<Squeeze>),
    /// Any order, repeats included.
    Listed(Vec<Fetch>),
}

/// Room for the squeezed words of both planes.
pub(super) type Scratch = [[Line; 2]; BATCH];

impl Selection {
    /// `everyone` is the mask of as many samples as are chosen.
    pub fn new(chosen: &[u32], everyone: &[Line]) -> Self {
        let lines = || chosen.chunk_by(|&a, &b| a as usize / Line::BITS == b as usize / Line::BITS);
        if chosen.iter().zip(0..).all(|(&sample, place)| sample == place) {
            Self::Leading(everyone[everyone.len() - 1])
        } else if chosen.is_sorted_by(|a, b| a < b)
            && chosen.len() >= FEWEST_SQUEEZED * lines().count()
        {
            let mut before = 0;
            let squeeze = |samples: &[u32]| {
                before += samples.len();
                Squeeze::new(samples, before - samples.len(), 8 * everyone.len() - 1)
            };
            Self::Rising(lines().map(squeeze).collect())
        } else {
            Self::Listed(chosen.chunks(64).map(Fetch::new).collect())
        }
    }

    #[inline(always)]
    pub fn pick<S: Simd>(
        &self,
        simd: S,
        row: Row,
        scratch: &mut Scratch,
        any: &mut [Line],
        two: &mut [Line],
    ) {
        match self {
            Self::Leading(mask) => {
                let last = any.len() - 1;
                for (line, (any, two)) in any[..last].iter_mut().zip(&mut *two).enumerate() {
                    let bits = row.line(simd, line);
                    (any.0, two.0) = (bits[0].to_array(), bits[1].to_array());
                }
                let (bits, mask) = (row.line(simd, last), mask.load(simd));
                any[last].0 = (bits[0] & mask).to_array();
                two[last].0 = (bits[1] & mask).to_array();
            }
            Self::Rising(squeezes) => join(simd, squeezes, row, scratch, any, two),
            Self::Listed(fetches) => {
                (any[any.len() - 1], two[two.len() - 1]) = Default::default();
                let words = cast_slice_mut::<_, u64>(any).iter_mut().zip(cast_slice_mut(two));
                for ((any, two), fetch) in words.zip(fetches) {
                    (*any, *two) = fetch.words(simd, row.codes);
                }
            }
        }
    }

    /// Picks the `chosen` samples from a byte for each stored one. The rest of `to` holds anything.
    #[inline(always)]
    pub fn pick_bytes<S: Simd>(&self, simd: S, chosen: &[u32], stored: &[u8], to: &mut [u8]) {
        let mut done = 0;
        match self {
            Self::Leading(_) => return to[..chosen.len()].copy_from_slice(&stored[..chosen.len()]),
            Self::Rising(squeezes) => {
                let words = squeezes.iter().flat_map(|s| (8 * s.line..).zip(s.chosen.0));
                for (word, members) in words {
                    // Whole vectors only: the last few samples are fetched one by one.
                    let (Some(from), Some(to)) =
                        (stored.as_chunks().0.get(word), to[done..].first_chunk_mut())
                    else {
                        break;
                    };
                    let is_member = mask8x64::from_bitmask(simd, members);
                    *to = u8x64::load_array_ref(simd, from).compress(is_member).to_array();
                    done += members.count_ones() as usize;
                }
            }
            Self::Listed(_) => {}
        }
        to[done..].iter_mut().zip(&chosen[done..]).for_each(|(to, &s)| *to = stored[s as usize]);
    }
}

/// Where the codes of one word's samples lie in a row.
pub(super) struct Fetch {
    bytes: [u32; 64],
    /// The low bit of each code; zero past the last sample.
    bits: [u8; 64],
}

impl Fetch {
    fn new(samples: &[u32]) -> Self {
        let mut fetch = Self { bytes: [0; 64], bits: [0; 64] };
        for (place, sample) in samples.iter().enumerate() {
            (fetch.bytes[place], fetch.bits[place]) = (sample / 4, 1 << (2 * (sample % 4)));
        }
        fetch
    }

    #[inline(always)]
    fn words<S: Simd>(&self, simd: S, row: &[u8]) -> (u64, u64) {
        let mut codes = [0; 64];
        for (code, &byte) in codes.iter_mut().zip(&self.bytes) {
            *code = row[byte as usize];
        }
        let (inverted, low) = (!u8x64::simd_from(simd, codes), u8x64::simd_from(simd, self.bits));
        ((inverted & low).simd_ne(0).to_bitmask(), (inverted & (low + low)).simd_ne(0).to_bitmask())
    }
}

/// Moves the chosen bits of each word of one stored line to the word's low end. A bit moves down by
/// the number of unchosen bits below it, one binary digit of that number at a time, so that whole
/// vectors move at once on any processor.
#[derive(Default)]
pub(super) struct Squeeze {
    chosen: Line,
    /// For each digit, the places that bits move to.
    arrivals: [Line; 6],
    /// The places that they end in.
    filled: Line,
    /// The word of the picked plane in which each squeezed word starts, and the bit within it.
    words: [u32; 8],
    offsets: Line,
    line: usize,
}

impl Squeeze {
    fn new(samples: &[u32], mut before: usize, last_word: usize) -> Self {
        let mut squeeze = Self { line: samples[0] as usize / Line::BITS, ..Self::default() };
        for &sample in samples {
            let (word, mut place) = (sample as usize / 64 % 8, sample % 64);
            squeeze.chosen.0[word] |= 1 << place;
            let distance = place - squeeze.filled.0[word].trailing_ones();
            for (digit, arrivals) in squeeze.arrivals.iter_mut().enumerate() {
                place -= distance & 1 << digit;
                arrivals.0[word] |= u64::from(distance >> digit & 1) << place;
            }
            squeeze.filled.0[word] |= 1 << place;
        }
        for word in 0..8 {
            squeeze.words[word] = (before / 64).min(last_word) as u32;
            squeeze.offsets.0[word] = before as u64 % 64;
            before += squeeze.filled.0[word].count_ones() as usize;
        }
        squeeze
    }

    /// Each word's bits at their offset, with those that the word before could not hold.
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, mut bits: u64x8<S>, spilled: &mut u64x8<S>) -> Line {
        for (digit, arrivals) in self.arrivals.iter().enumerate() {
            let arrivals = arrivals.load(simd);
            bits = (bits & !arrivals) | (bits >> (1u32 << digit) & arrivals);
        }
        let (bits, offsets) = (bits & self.filled.load(simd), self.offsets.load(simd));
        let earlier = std::mem::replace(spilled, bits >> 1u32 >> (offsets ^ 63));
        Line((bits << offsets | earlier.slide::<7>(*spilled)).to_array())
    }
}

/// A picked word is the exclusive or of a run of squeezed ones. So the running total is noted at
/// the end of each run, which needs no branch, and neighbouring totals are then taken apart.
#[inline(always)]
fn join<S: Simd>(
    simd: S,
    squeezes: &[Squeeze],
    row: Row,
    scratch: &mut Scratch,
    any: &mut [Line],
    two: &mut [Line],
) {
    let any_words: &mut [u64] = cast_slice_mut(any);
    let two_words = &mut cast_slice_mut::<_, u64>(two)[..any_words.len()];
    let (mut spilled, mut totals) = ([u64x8::splat(simd, 0); 2], [0u64; 2]);
    for batch in squeezes.chunks(BATCH) {
        for (squeeze, pieces) in batch.iter().zip(&mut *scratch) {
            let bits = row.line(simd, squeeze.line);
            pieces[0] = squeeze.apply(simd, bits[0], &mut spilled[0]);
            pieces[1] = squeeze.apply(simd, bits[1], &mut spilled[1]);
        }
        for (squeeze, pieces) in batch.iter().zip(&*scratch) {
            let pieces: &[u64] = cast_slice(pieces);
            for (place, &word) in squeeze.words.iter().enumerate() {
                totals = [totals[0] ^ pieces[place], totals[1] ^ pieces[8 + place]];
                (any_words[word as usize], two_words[word as usize]) = (totals[0], totals[1]);
            }
        }
    }
    let noted = squeezes[squeezes.len() - 1].words[7] as usize + 1;
    any_words[noted..].fill(totals[0] ^ spilled[0][7]);
    two_words[noted..].fill(totals[1] ^ spilled[1][7]);
    take_apart(simd, any);
    take_apart(simd, two);
}

#[inline(always)]
fn take_apart<S: Simd>(simd: S, totals: &mut [Line]) {
    let mut earlier = u64x8::splat(simd, 0);
    for line in totals {
        let now = line.load(simd);
        line.0 = (now ^ earlier.slide::<7>(now)).to_array();
        earlier = now;
    }
}
