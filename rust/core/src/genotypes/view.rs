//! A choice of samples and variants from sources, and the one function that decodes it.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::planes::lines_for;
use super::samples::{Scratch, Selection};
use super::split::Row;
use super::{
    DOSAGE_UNIT, Dosages, Line, MISSING, MISSING_DOSAGE, Planes, SampleMask, Store, StoreBuffers,
    row_bytes,
};
use crate::base::memory;
use crate::{Job, Result, require, vectorized};

/// Where a view finds one variant.
#[derive(Clone, Copy)]
pub enum VariantRef {
    /// `flipped` counts the other allele.
    Stored { source: u32, row: u32, flipped: bool },
    /// Missing in every sample.
    Absent,
}

#[derive(Clone)]
pub struct View {
    sources: Vec<Arc<dyn Store>>,
    variants: Vec<VariantRef>,
    samples: Arc<Samples>,
}

struct Samples {
    index: Vec<u32>,
    selection: Selection,
    everyone: SampleMask,
}

impl Samples {
    fn new(index: Vec<u32>) -> Arc<Self> {
        let everyone = SampleMask::new(index.len(), |_| true);
        let selection = Selection::new(&index, &everyone.lines);
        Arc::new(Self { index, selection, everyone })
    }
}

impl View {
    /// The sources must hold the same samples, in one order.
    pub fn new(
        sources: Vec<Arc<dyn Store>>,
        samples: Vec<u32>,
        variants: Vec<VariantRef>,
    ) -> Result<Self> {
        require!(!sources.is_empty(), "a view needs a source");
        let stored = sources[0].samples();
        require!(sources.iter().all(|s| s.samples() == stored), "the sources differ in samples");
        require!(samples.iter().all(|&s| (s as usize) < stored), "a sample index is out of range");
        let exists = |variant: &VariantRef| match *variant {
            VariantRef::Absent => true,
            VariantRef::Stored { source, row, .. } => {
                sources.get(source as usize).is_some_and(|s| (row as usize) < s.variants())
            }
        };
        require!(variants.iter().all(exists), "a variant index is out of range");
        Ok(Self { sources, variants, samples: Samples::new(samples) })
    }

    pub fn whole(source: impl Store + 'static) -> Self {
        let stored = |row| VariantRef::Stored { source: 0, row, flipped: false };
        Self {
            variants: (0..source.variants() as u32).map(stored).collect(),
            samples: Samples::new((0..source.samples() as u32).collect()),
            sources: vec![Arc::new(source)],
        }
    }

    pub fn samples(&self) -> usize {
        self.samples.index.len()
    }

    pub fn variants(&self) -> usize {
        self.variants.len()
    }

    /// The mask of all this view's samples.
    pub fn everyone(&self) -> &SampleMask {
        &self.samples.everyone
    }

    /// Rising indices decode many times faster than others.
    pub fn select_samples(&self, samples: impl IntoIterator<Item = usize>) -> Self {
        let index = samples.into_iter().map(|sample| self.samples.index[sample]).collect();
        Self { samples: Samples::new(index), ..self.clone() }
    }

    pub fn select_variants(&self, variants: impl IntoIterator<Item = usize>) -> Self {
        let variants = variants.into_iter().map(|variant| self.variants[variant]).collect();
        Self { sources: self.sources.clone(), variants, samples: self.samples.clone() }
    }

    /// Decodes some variants into `planes`, on this thread.
    pub fn decode(
        &self,
        variants: impl ExactSizeIterator<Item = usize>,
        planes: &mut Planes,
    ) -> Result<()> {
        planes.reshape(self.samples(), variants.len())?;
        let variants: Vec<_> = variants.map(|variant| self.variants[variant]).collect();
        self.decode_into(&variants, &mut planes.data)
    }

    /// Whether what is linear in the genotype must read dosages, and not the likeliest calls.
    pub fn has_dosages(&self) -> bool {
        self.sources.iter().any(|source| source.has_dosages())
    }

    /// Decodes some variants into `dosages`, on this thread. Hard calls can be read this way too.
    pub fn decode_dosages(
        &self,
        variants: impl ExactSizeIterator<Item = usize>,
        dosages: &mut Dosages,
    ) -> Result<()> {
        dosages.reshape(self.samples(), variants.len())?;
        let mut buffers = StoreBuffers::default();
        for (place, variant) in variants.enumerate() {
            let (bytes, padding) = dosages.variant_mut(place).split_at_mut(self.samples());
            padding.fill(0);
            let VariantRef::Stored { source, row, flipped } = self.variants[variant] else {
                bytes.fill(MISSING_DOSAGE);
                continue;
            };
            let stored = self.sources[source as usize].dosage_bytes(row as usize, &mut buffers)?;
            bytes.iter_mut().zip(&self.samples.index).for_each(|(b, &s)| *b = stored[s as usize]);
            if flipped {
                // A missing call wraps around to itself.
                bytes.iter_mut().for_each(|byte| *byte = (2 * DOSAGE_UNIT).wrapping_sub(*byte));
            }
        }
        Ok(())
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
        self.sources[source as usize].load_values(row as usize, buffers)?;
        for (dosage, &sample) in dosages.iter_mut().zip(&self.samples.index) {
            let stored = buffers.values[sample as usize];
            *dosage = if flipped { 2.0 - stored } else { stored };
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

    /// A working copy of the whole view, decoded in parallel.
    pub fn decode_all(&self, job: &Job) -> Result<Planes> {
        let mut planes = Planes::default();
        planes.reshape(self.samples(), self.variants())?;
        let block = self.block_variants();
        let blocks = planes.data.par_chunks_mut(2 * lines_for(self.samples()) * block);
        blocks.zip(self.variants.par_chunks(block)).try_for_each(|(lines, variants)| {
            self.decode_into(variants, lines)?;
            job.check()
        })?;
        Ok(planes)
    }

    /// The number of variants whose planes fit well in a core's own cache.
    pub fn block_variants(&self) -> usize {
        (1024 / lines_for(self.samples())).clamp(4, 256)
    }

    /// Streams the view in parallel blocks of `block` variants, and returns what `kernel` makes of
    /// each, in order. Each variant is one step of the job.
    pub fn map_blocks<T: Send>(
        &self,
        block: usize,
        job: &Job,
        kernel: impl Fn(Range<usize>, &mut Planes) -> T + Sync,
    ) -> Result<Vec<T>> {
        job.expect(self.variants());
        let firsts = (0..self.variants()).into_par_iter().step_by(block);
        let results = firsts.map_init(Planes::default, |planes, first| {
            let variants = first..(first + block).min(self.variants());
            self.decode(variants.clone(), planes)?;
            let result = kernel(variants, planes);
            job.advance(planes.variants()).map(|()| result)
        });
        results.collect()
    }

    /// Allele counts, variant after variant.
    pub fn to_counts(&self, job: &Job) -> Result<Vec<i8>> {
        self.write_rows(self.samples(), job, |any, two, counts: &mut [i8]| {
            for ((counts, &any), &two) in counts.chunks_mut(64).zip(any).zip(two) {
                let mut word = [0; 64];
                for (bit, count) in word.iter_mut().enumerate() {
                    let (any, two) = ((any >> bit & 1) as i8, (two >> bit & 1) as i8);
                    *count = if any < two { MISSING } else { any + two };
                }
                counts.copy_from_slice(&word[..counts.len()]);
            }
        })
    }

    /// The rows of a .bed, with zero padding.
    pub fn to_bed_rows(&self, job: &Job) -> Result<Vec<u8>> {
        let padding = 2 * (self.samples().next_multiple_of(4) - self.samples());
        self.write_rows(row_bytes(self.samples()), job, |any, two, row: &mut [u8]| {
            for ((bytes, &any), &two) in row.chunks_mut(16).zip(any).zip(two) {
                let half = |shift: u32| !(spread(any >> shift) | spread(two >> shift) << 1);
                let codes = u128::from(half(0)) | u128::from(half(32)) << 64;
                bytes.copy_from_slice(&codes.to_le_bytes()[..bytes.len()]);
            }
            row[row.len() - 1] &= 0xff >> padding;
        })
    }

    fn write_rows<T: bytemuck::Zeroable + Send>(
        &self,
        width: usize,
        job: &Job,
        write: impl Fn(&[u64], &[u64], &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let mut rows = memory::zeroed(width * self.variants())?;
        let block = self.block_variants();
        let blocks = rows.par_chunks_mut(width.max(1) * block).enumerate();
        blocks.try_for_each_init(Planes::default, |planes, (index, rows)| {
            self.decode(index * block..index * block + rows.len() / width, planes)?;
            vectorized!(_ => for (variant, row) in rows.chunks_mut(width).enumerate() {
                let (any, two) = planes.variant(variant).words();
                write(any, two, row);
            });
            job.check()
        })?;
        Ok(rows)
    }

    fn decode_into(&self, variants: &[VariantRef], lines: &mut [Line]) -> Result<()> {
        vectorized!(simd => self.decode_with(simd, variants, lines))
    }

    #[inline(always)]
    fn row(&self, variant: &VariantRef) -> Option<&[u8]> {
        let VariantRef::Stored { source, row, .. } = *variant else { return None };
        self.sources[source as usize].packed_row(row as usize)
    }

    #[inline(always)]
    fn decode_with<S: Simd>(
        &self,
        simd: S,
        variants: &[VariantRef],
        lines: &mut [Line],
    ) -> Result<()> {
        let mut buffers = StoreBuffers::default();
        let (everyone, mut scratch) = (&self.samples.everyone.lines, Scratch::default());
        let outputs = variants.iter().zip(lines.chunks_mut(2 * everyone.len()));
        for (place, (variant, planes)) in outputs.enumerate() {
            let (any, two) = planes.split_at_mut(everyone.len());
            let VariantRef::Stored { source, row, flipped } = *variant else {
                any.fill(Line::default());
                two.copy_from_slice(everyone);
                continue;
            };
            let codes = self.sources[source as usize].calls(row as usize, &mut buffers)?;
            let next = variants.get(place + 1).and_then(|next| self.row(next)).unwrap_or_default();
            self.samples.selection.pick(simd, Row { codes, next }, &mut scratch, any, two);
            if flipped {
                for ((any, two), everyone) in any.iter_mut().zip(two).zip(everyone) {
                    let (was_any, everyone) = (any.load(simd), everyone.load(simd));
                    any.0 = (two.load(simd) ^ everyone).to_array();
                    two.0 = (was_any ^ everyone).to_array();
                }
            }
        }
        Ok(())
    }
}

/// Puts the low 32 bits in the even places.
#[inline(always)]
fn spread(bits: u64) -> u64 {
    let mut bits = bits & 0xffff_ffff;
    for width in [16, 8, 4, 2, 1] {
        bits = (bits | bits << width) & (u64::MAX / ((1 << width) + 1));
    }
    bits
}
