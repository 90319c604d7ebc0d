//! Decoded dosages: one byte for each sample, which is precise enough to fit on.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{mask8x64, prelude::*, u8x64};

use super::planes::lines_for;
use super::{DOSAGE_UNIT, Line, MISSING_DOSAGE, SampleMask, StoreBuffers};
use crate::Result;
use crate::base::memory;

/// The bytes whose squares a 32-bit sum can hold.
const RUN: usize = 1 << 15;

/// A block of variants. Each row is aligned to a cache line, and zeros pad it to 512 samples.
#[derive(Default)]
pub struct Dosages {
    pub(super) data: Vec<Line>,
    pub(super) buffers: StoreBuffers,
    samples: usize,
    variants: usize,
}

impl Dosages {
    /// Makes room for a block of another shape, keeping the allocation where it suffices.
    pub(super) fn reshape(&mut self, samples: usize, variants: usize) -> Result<()> {
        (self.samples, self.variants) = (samples, variants);
        let needed = self.width() / size_of::<Line>() * variants;
        if self.data.len() < needed {
            self.data = memory::zeroed(needed)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn samples(&self) -> usize {
        self.samples
    }

    #[inline(always)]
    pub fn variants(&self) -> usize {
        self.variants
    }

    /// The bytes of one row, padding included.
    #[inline(always)]
    pub fn width(&self) -> usize {
        lines_for(self.samples) * Line::BITS
    }

    #[inline(always)]
    pub fn variant(&self, variant: usize) -> &[u8] {
        &cast_slice(&self.data)[variant * self.width()..][..self.width()]
    }

    #[inline(always)]
    pub fn variant_mut(&mut self, variant: usize) -> &mut [u8] {
        let width = self.width();
        &mut cast_slice_mut(&mut self.data)[variant * width..][..width]
    }

    /// The samples called, the sum of their dosages, and the sum of the squares.
    #[inline(always)]
    pub fn moments(&self, variant: usize) -> [f64; 3] {
        let mut sums = [0; 3];
        for bytes in self.variant(variant).chunks(RUN) {
            add_bytes(bytes, &mut sums);
        }
        in_copies(self.samples as u64, sums)
    }

    /// Likewise, for some of the samples.
    #[inline(always)]
    pub fn moments_within<S: Simd>(&self, simd: S, variant: usize, mask: &SampleMask) -> [f64; 3] {
        if mask.members as usize == self.samples {
            return self.moments(variant);
        }
        let (mut sums, mut kept, zero) = ([0; 3], [[0; 64]; 32], u8x64::splat(simd, 0));
        let members = cast_slice::<_, u64>(&mask.lines).chunks(kept.len());
        for (words, members) in self.variant(variant).as_chunks().0.chunks(kept.len()).zip(members)
        {
            for ((kept, word), &members) in kept.iter_mut().zip(words).zip(members) {
                let is_member = mask8x64::from_bitmask(simd, members);
                *kept = is_member.select(u8x64::load_array_ref(simd, word), zero).to_array();
            }
            add_bytes(kept[..words.len()].as_flattened(), &mut sums);
        }
        in_copies(mask.members.into(), sums)
    }
}

/// Adds the missing calls, and the bytes and their squares, missing ones included.
#[inline(always)]
fn add_bytes(bytes: &[u8], sums: &mut [u64; 3]) {
    let (mut missing, mut sum, mut squares) = (0u32, 0u32, 0u32);
    for &byte in bytes {
        missing += u32::from(byte == MISSING_DOSAGE);
        sum += u32::from(byte);
        squares += u32::from(byte) * u32::from(byte);
    }
    *sums = [sums[0] + u64::from(missing), sums[1] + u64::from(sum), sums[2] + u64::from(squares)];
}

#[inline(always)]
fn in_copies(samples: u64, [missing, sum, squares]: [u64; 3]) -> [f64; 3] {
    let (code, unit) = (u64::from(MISSING_DOSAGE), f64::from(DOSAGE_UNIT));
    let (sum, squares) = (sum - missing * code, squares - missing * code * code);
    [(samples - missing) as f64, sum as f64 / unit, squares as f64 / (unit * unit)]
}
