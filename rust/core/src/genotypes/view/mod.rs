//! A choice of samples and variants from sources, and the one function that decodes it.

mod copies;
mod dosages;

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::planes::lines_for;
use super::samples::{Scratch, Selection};
use super::split::Row;
use super::{Line, Planes, SampleMask, Store, StoreBuffers};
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
        self.decode_into(&variants, &mut planes.buffers, &mut planes.data)
    }

    /// A working copy of the whole view, decoded in parallel.
    pub fn decode_all(&self, job: &Job) -> Result<Planes> {
        let mut planes = Planes::default();
        planes.reshape(self.samples(), self.variants())?;
        let block = self.block_variants();
        let blocks = planes.data.par_chunks_mut(2 * lines_for(self.samples()) * block);
        let blocks = blocks.zip(self.variants.par_chunks(block));
        blocks.try_for_each_init(StoreBuffers::default, |buffers, (lines, variants)| {
            self.decode_into(variants, buffers, lines)?;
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
        self.map_ranges(block, job, |variants, planes: &mut Planes| {
            self.decode(variants.clone(), planes)?;
            Ok(kernel(variants, planes))
        })
    }

    /// Likewise, for a kernel that decodes for itself, into room that it keeps between blocks.
    pub fn map_ranges<Room: Default, T: Send>(
        &self,
        block: usize,
        job: &Job,
        kernel: impl Fn(Range<usize>, &mut Room) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        job.expect(self.variants());
        let firsts = (0..self.variants()).into_par_iter().step_by(block);
        let results = firsts.map_init(Room::default, |room, first| {
            let variants = first..(first + block).min(self.variants());
            let result = kernel(variants.clone(), room)?;
            job.advance(variants.len()).map(|()| result)
        });
        results.collect()
    }

    fn decode_into(
        &self,
        variants: &[VariantRef],
        buffers: &mut StoreBuffers,
        lines: &mut [Line],
    ) -> Result<()> {
        vectorized!(simd => self.decode_with(simd, variants, buffers, lines))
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
        buffers: &mut StoreBuffers,
        lines: &mut [Line],
    ) -> Result<()> {
        let (everyone, mut scratch) = (&self.samples.everyone.lines, Scratch::default());
        let outputs = variants.iter().zip(lines.chunks_mut(2 * everyone.len()));
        for (place, (variant, planes)) in outputs.enumerate() {
            let (any, two) = planes.split_at_mut(everyone.len());
            let VariantRef::Stored { source, row, flipped } = *variant else {
                any.fill(Line::default());
                two.copy_from_slice(everyone);
                continue;
            };
            let codes = self.sources[source as usize].calls(row as usize, buffers)?;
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
