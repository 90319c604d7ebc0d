//! Decoded dosages: one byte for each sample, which is precise enough to fit on.

use bytemuck::{cast_slice, cast_slice_mut};

use super::planes::lines_for;
use super::{Line, MISSING};
use crate::Result;
use crate::base::memory;

/// The byte of one copy, so that hard calls are exact: 0, 127 and 254.
pub const DOSAGE_UNIT: u8 = 127;
pub const MISSING_DOSAGE: u8 = 255;

#[inline(always)]
pub fn dosage_byte(dosage: f32) -> u8 {
    if dosage.is_nan() { MISSING_DOSAGE } else { (dosage * f32::from(DOSAGE_UNIT) + 0.5) as u8 }
}

/// Halves go to the heterozygote, so that the call does not depend on which allele is counted.
#[inline(always)]
pub fn nearest_count(dosage: f32) -> i8 {
    if dosage.is_nan() { MISSING } else { i8::from(dosage >= 0.5) + i8::from(dosage > 1.5) }
}

/// A block of variants. Each row is aligned to a cache line, and zeros pad it to 512 samples.
#[derive(Default)]
pub struct Dosages {
    pub(super) data: Vec<Line>,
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
}
