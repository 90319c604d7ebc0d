//! Picks a view's samples out of a full plane.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;

use super::{Line, SampleMask};

pub(super) enum Selection {
    All,
    /// Samples in their stored order, as folds and filters leave them.
    Rising(Squeeze),
    /// Any order, repeats included.
    Listed(Vec<u32>),
}

impl Selection {
    pub fn new(chosen: &[u32], stored: usize) -> Self {
        match chosen.is_sorted_by(|a, b| a < b) {
            true if chosen.len() == stored => Self::All,
            true => Self::Rising(Squeeze::new(chosen, stored)),
            false => Self::Listed(chosen.to_vec()),
        }
    }

    /// Fills `picked` from the plane `full`, which it may overwrite.
    #[inline(always)]
    pub fn pick<S: Simd>(&self, simd: S, full: &mut [Line], picked: &mut [Line]) {
        match self {
            Self::All => picked.copy_from_slice(full),
            Self::Rising(squeeze) => squeeze.apply(simd, full, cast_slice_mut(picked)),
            Self::Listed(samples) => {
                let full: &[u32] = cast_slice(full);
                picked.fill(Line::default());
                for (word, samples) in cast_slice_mut(picked).iter_mut().zip(samples.chunks(64)) {
                    let bit =
                        |sample: u32| u64::from(full[sample as usize / 32] >> (sample % 32) & 1);
                    *word =
                        samples.iter().rev().fold(0u64, |word, &sample| word << 1 | bit(sample));
                }
            }
        }
    }
}

/// Moves each word's chosen bits to its low end, then joins the words. A bit moves down by the
/// number of unchosen bits below it, one binary digit of that number at a time, so that whole
/// vectors move at once on any processor.
pub(super) struct Squeeze {
    chosen: Vec<Line>,
    moves: Vec<[Line; 6]>,
    widths: Vec<u8>,
}

impl Squeeze {
    fn new(samples: &[u32], stored: usize) -> Self {
        let mut chosen = SampleMask::new(stored, |_| false).lines;
        let mut moves = vec![[Line::default(); 6]; chosen.len()];
        let mut widths = vec![0u8; 8 * chosen.len()];
        for &sample in samples {
            let (word, mut place) = (sample as usize / 64, sample % 64);
            chosen[word / 8].0[word % 8] |= 1 << place;
            let distance = place - u32::from(widths[word]);
            for (digit, step) in moves[word / 8].iter_mut().enumerate() {
                step.0[word % 8] |= u64::from(distance >> digit & 1) << place;
                place -= distance & 1 << digit;
            }
            widths[word] += 1;
        }
        Self { chosen, moves, widths }
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, full: &mut [Line], picked: &mut [u64]) {
        for ((line, chosen), moves) in full.iter_mut().zip(&self.chosen).zip(&self.moves) {
            let mut bits = line.load(simd) & chosen.load(simd);
            for (digit, step) in moves.iter().enumerate() {
                let moving = bits & step.load(simd);
                bits = (bits ^ moving) | (moving >> (1u32 << digit));
            }
            line.0 = bits.to_array();
        }
        let (mut pending, mut filled, mut place) = (0u64, 0u32, 0);
        for (&bits, &width) in cast_slice::<_, u64>(full).iter().zip(&self.widths) {
            let Some(word) = picked.get_mut(place) else { return };
            *word = pending | bits << filled;
            let is_full = filled + u32::from(width) >= 64;
            pending = std::hint::select_unpredictable(is_full, bits >> 1 >> (63 - filled), *word);
            place += usize::from(is_full);
            filled = (filled + u32::from(width)) % 64;
        }
        if let Some((last, rest)) = picked[place..].split_first_mut() {
            *last = pending;
            rest.fill(0);
        }
    }
}
