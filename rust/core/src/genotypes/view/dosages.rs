//! A view's dosages: blocks of bytes to fit on, and exact values to score with.

use std::ops::Range;

use rayon::prelude::*;

use super::{VariantRef, View};
use crate::base::memory;
use crate::genotypes::samples::Selection;
use crate::genotypes::{DOSAGE_UNIT, Dosages, MISSING_DOSAGE, StoreBuffers};
use crate::{Job, Result, vectorized};

impl View {
    /// Whether what is linear in the genotype must read dosages, and not the likeliest calls.
    pub fn has_dosages(&self) -> bool {
        self.sources.iter().any(|source| source.has_dosages())
    }

    /// Whether bytes are at hand, while exact dosages would have to be decoded again.
    pub fn is_cached(&self) -> bool {
        self.sources.iter().all(|source| source.is_cache() || !source.has_dosages())
    }

    /// Decodes some variants into `dosages`, on this thread. Hard calls can be read this way too.
    pub fn decode_dosages(
        &self,
        variants: impl ExactSizeIterator<Item = usize>,
        dosages: &mut Dosages,
    ) -> Result<()> {
        dosages.reshape(self.samples(), variants.len())?;
        let mut buffers = std::mem::take(&mut dosages.buffers);
        for (place, variant) in variants.enumerate() {
            self.decode_bytes(variant, &mut buffers, dosages.variant_mut(place))?;
        }
        dosages.buffers = buffers;
        Ok(())
    }

    fn decode_bytes(&self, variant: usize, room: &mut StoreBuffers, to: &mut [u8]) -> Result<()> {
        let samples = self.samples();
        if let VariantRef::Stored { source, row, flipped } = self.variants[variant] {
            let stored = self.sources[source as usize].dosage_bytes(row as usize, room)?;
            vectorized!(simd => {
                self.samples.selection.pick_bytes(simd, &self.samples.index, stored, to);
                if flipped {
                    // A missing call wraps around to itself.
                    to.iter_mut().for_each(|byte| *byte = (2 * DOSAGE_UNIT).wrapping_sub(*byte));
                }
            });
        } else {
            to.fill(MISSING_DOSAGE);
        }
        to[samples..].fill(0);
        Ok(())
    }

    /// The number of variants whose dosages fit well in a core's own cache.
    pub fn block_dosage_variants(&self) -> usize {
        ((256 << 10) / self.samples().max(1)).clamp(4, 256).next_multiple_of(4)
    }

    /// As [`map_blocks`](Self::map_blocks), for dosages.
    pub fn map_dosage_blocks<T: Send>(
        &self,
        block: usize,
        job: &Job,
        kernel: impl Fn(Range<usize>, &mut Dosages) -> T + Sync,
    ) -> Result<Vec<T>> {
        self.map_ranges(block, job, |variants, dosages: &mut Dosages| {
            self.decode_dosages(variants.clone(), dosages)?;
            Ok(kernel(variants, dosages))
        })
    }

    /// One variant's dosages as exactly as they are stored, on this thread. NaN is missing.
    pub fn exact_dosages(
        &self,
        variant: usize,
        buffers: &mut StoreBuffers,
        dosages: &mut [f32],
    ) -> Result<()> {
        let VariantRef::Stored { source, row, flipped } = self.variants[variant] else {
            dosages.fill(f32::NAN);
            return Ok(());
        };
        let (source, samples) = (&self.sources[source as usize], &self.samples);
        if matches!(samples.selection, Selection::Leading(_)) && dosages.len() == source.samples() {
            source.dosages(row as usize, buffers, dosages)?;
        } else {
            source.load_values(row as usize, buffers)?;
            let (stored, pairs) = (&buffers.values[..], dosages.iter_mut().zip(&samples.index));
            pairs.for_each(|(dosage, &sample)| *dosage = stored[sample as usize]);
        }
        if flipped {
            vectorized!(_ => dosages.iter_mut().for_each(|dosage| *dosage = 2.0 - *dosage));
        }
        Ok(())
    }

    /// Exact dosages, variant after variant.
    pub fn to_dosages(&self, job: &Job) -> Result<Vec<f32>> {
        let mut rows = memory::zeroed(self.samples() * self.variants())?;
        let variants = rows.par_chunks_mut(self.samples().max(1)).enumerate();
        variants.try_for_each_init(StoreBuffers::default, |buffers, (variant, row)| {
            self.exact_dosages(variant, buffers, row)?;
            job.check()
        })?;
        Ok(rows)
    }
}
