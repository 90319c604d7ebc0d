//! Decoded genotypes: two bit planes for each variant, one bit for each sample.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::{prelude::*, u64x8};

use super::{MISSING, StoreBuffers};
use crate::Result;
use crate::base::memory;

/// The bits of 512 samples: one cache line, and one vector of the widest kind.
#[derive(Clone, Copy, Default, PartialEq, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [u64; 8]);

impl Line {
    pub const BITS: usize = 512;

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> u64x8<S> {
        u64x8::load_array_ref(simd, &self.0)
    }
}

/// One variant. A count of 1 sets `any`, 2 sets both planes, and a missing call sets `two` alone.
/// The bits past the last sample are zero.
#[derive(Clone, Copy)]
pub struct Calls<'a> {
    pub any: &'a [Line],
    pub two: &'a [Line],
}

impl<'a> Calls<'a> {
    /// Both planes as words of 64 samples.
    #[inline(always)]
    pub fn words(self) -> (&'a [u64], &'a [u64]) {
        (cast_slice(self.any), cast_slice(self.two))
    }

    #[inline(always)]
    pub fn count(self, sample: usize) -> i8 {
        let (any, two) = self.words();
        let bit = |plane: &[u64]| (plane[sample / 64] >> (sample % 64) & 1) as usize;
        [0, 1, MISSING, 2][bit(any) + 2 * bit(two)]
    }
}

/// A block of variants.
#[derive(Default)]
pub struct Planes {
    pub(super) data: Vec<Line>,
    pub(super) buffers: StoreBuffers,
    samples: usize,
    variants: usize,
}

impl Planes {
    /// Makes room for a block of another shape, keeping the allocation where it suffices.
    pub(super) fn reshape(&mut self, samples: usize, variants: usize) -> Result<()> {
        (self.samples, self.variants) = (samples, variants);
        let needed = 2 * self.lines() * variants;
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

    /// The length of one plane.
    #[inline(always)]
    pub fn lines(&self) -> usize {
        lines_for(self.samples)
    }

    #[inline(always)]
    pub fn variant(&self, variant: usize) -> Calls<'_> {
        let lines = self.lines();
        let (any, two) = self.data[2 * lines * variant..][..2 * lines].split_at(lines);
        Calls { any, two }
    }

    #[inline(always)]
    pub fn variant_mut(&mut self, variant: usize) -> (&mut [Line], &mut [Line]) {
        let lines = self.lines();
        self.data[2 * lines * variant..][..2 * lines].split_at_mut(lines)
    }
}

#[inline(always)]
pub(super) fn lines_for(samples: usize) -> usize {
    samples.div_ceil(Line::BITS).max(1)
}

/// A set of samples, laid out like a plane.
#[derive(Clone)]
pub struct SampleMask {
    pub lines: Vec<Line>,
    pub members: u32,
}

impl SampleMask {
    pub fn new(samples: usize, is_member: impl Fn(usize) -> bool) -> Self {
        let mut lines = vec![Line::default(); lines_for(samples)];
        let words: &mut [u64] = cast_slice_mut(&mut lines);
        for sample in 0..samples {
            words[sample / 64] |= u64::from(is_member(sample)) << (sample % 64);
        }
        let members = words.iter().map(|word| word.count_ones()).sum();
        Self { lines, members }
    }
}
