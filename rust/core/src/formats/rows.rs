//! Builds stores from counts and dosages, as they arrive from a parser or lie in an array.

use rayon::prelude::*;

use super::calls::{HALF, POLYPLOID};
use crate::base::memory;
use crate::genotypes::codes::pack;
use crate::genotypes::{
    MISSING, PackedStore, RecordStore, Store, StoreBuffers, UNCERTAIN, bed_code, row_bytes,
};
use crate::{Job, Result, vectorized};

/// Variants that arrive one at a time. They go to a temporary file once they outgrow memory.
pub struct Rows {
    records: RecordStore,
    /// The half, polyploid and uncertain calls that became missing.
    pub lost: [u64; 3],
}

impl Rows {
    pub fn new(samples: usize) -> Self {
        Self { records: RecordStore::new(samples), lost: [0; 3] }
    }

    pub fn samples(&self) -> usize {
        self.records.samples()
    }

    pub fn variants(&self) -> usize {
        self.records.variants()
    }

    pub fn has_dosages(&self) -> bool {
        self.records.has_dosages()
    }

    /// Adds a variant, from one code of [`super::calls`] for each sample.
    pub fn push(&mut self, calls: &[i8]) -> Result<()> {
        self.count_lost(calls);
        self.records.push_calls(calls)
    }

    /// Adds a variant from its dosages, of which NaN is missing. `likeliest` has the codes of its
    /// calls, if they are known better than by rounding.
    pub fn push_dosages(&mut self, dosages: &[f32], likeliest: Option<&[i8]>) -> Result<()> {
        self.count_lost(likeliest.unwrap_or_default());
        self.records.push_dosages(dosages, likeliest)
    }

    fn count_lost(&mut self, calls: &[i8]) {
        vectorized!(_ => if calls.iter().fold(0, |least, &call| call.min(least)) < MISSING {
            for (lost, cause) in self.lost.iter_mut().zip([HALF, POLYPLOID, UNCERTAIN]) {
                *lost += u64::from(calls.iter().map(|&c| u32::from(c == cause)).sum::<u32>());
            }
        });
    }

    pub fn append(&mut self, later: &Self) -> Result<()> {
        self.lost.iter_mut().zip(later.lost).for_each(|(lost, more)| *lost += more);
        self.records.append(&later.records)
    }

    pub fn into_source(mut self) -> Result<RecordStore> {
        self.records.shrink_to_fit();
        Ok(self.records)
    }

    /// The variants that `add` makes, in parallel, from each number below `variants`.
    fn build<Room: Default>(
        samples: usize,
        variants: usize,
        job: &Job,
        add: impl Fn(usize, &mut Room, &mut Self) -> Result<()> + Sync,
    ) -> Result<Self> {
        job.expect(variants);
        let (mut rows, block) = (Self::new(samples), ((1 << 19) / samples.max(1)).max(1));
        let firsts: Vec<usize> = (0..variants).step_by(block).collect();
        for wave in firsts.chunks(8 * rayon::current_num_threads()) {
            let parts = wave.par_iter().map_init(Room::default, |room, &first| {
                let mut part = Self::new(samples);
                (first..variants.min(first + block)).try_for_each(|v| add(v, room, &mut part))?;
                job.advance(part.variants()).map(|()| part)
            });
            parts.collect::<Result<Vec<_>>>()?.iter().try_for_each(|part| rows.append(part))?;
        }
        Ok(rows)
    }

    /// From a matrix that holds one variant after another.
    pub fn of_dosages(dosages: &[f32], samples: usize, variants: usize, job: &Job) -> Result<Self> {
        Self::build(samples, variants, job, |variant, (): &mut (), rows| {
            rows.push_dosages(&dosages[variant * samples..][..samples], None)
        })
    }

    /// Hard calls in the place of a store's dosages: those in doubt by more than `threshold` are lost.
    pub fn of_certain_calls(store: &dyn Store, threshold: f32, job: &Job) -> Result<Self> {
        let add = |variant, (buffers, counts): &mut (StoreBuffers, Vec<i8>), rows: &mut Self| {
            counts.resize(store.samples(), 0);
            store.certain_calls(variant, threshold, buffers, counts)?;
            rows.push(counts)
        };
        Self::build(store.samples(), store.variants(), job, add)
    }
}

/// Packs a matrix that holds one variant after another. Anything but 0, 1 or 2 is missing.
pub fn pack_by_variant(
    counts: &[i8],
    samples: usize,
    variants: usize,
    job: &Job,
) -> Result<PackedStore> {
    let mut rows = memory::zeroed::<u8>(row_bytes(samples) * variants)?;
    let pairs =
        rows.par_chunks_mut(row_bytes(samples).max(1)).zip(counts.par_chunks(samples.max(1)));
    pairs.try_for_each(|(row, counts)| {
        vectorized!(_ => pack(counts, row, bed_code));
        job.check()
    })?;
    PackedStore::from_rows(rows, samples, variants)
}

/// Packs a matrix that holds one sample after another: first four samples to a byte, along the
/// matrix's rows, so that only a quarter of the bytes are left to transpose.
pub fn pack_by_sample(
    counts: &[i8],
    samples: usize,
    variants: usize,
    job: &Job,
) -> Result<PackedStore> {
    const BAND: usize = 512;
    const TILE: usize = 32;
    let width = row_bytes(samples);
    let mut rows = memory::zeroed::<u8>(width * variants)?;
    rows.par_chunks_mut(width.max(1) * BAND).enumerate().try_for_each(|(band, rows)| {
        let (mut tile, length) = ([[0u8; BAND]; TILE], rows.len() / width);
        for first in (0..width).step_by(TILE) {
            vectorized!(_ => for (bytes, place) in tile.iter_mut().zip(first..width) {
                let of = |slot: usize| {
                    let sample = (4 * place + slot).min(samples - 1);
                    &counts[sample * variants + band * BAND..][..length]
                };
                let fours = of(0).iter().zip(of(1)).zip(of(2).iter().zip(of(3)));
                for (byte, ((&a, &b), (&c, &d))) in bytes.iter_mut().zip(fours) {
                    *byte = bed_code(a) | bed_code(b) << 2 | bed_code(c) << 4 | bed_code(d) << 6;
                }
            });
            for (row, variant) in rows.chunks_mut(width).zip(0..BAND) {
                row[first..].iter_mut().zip(&tile).for_each(|(byte, bytes)| *byte = bytes[variant]);
            }
        }
        job.check()
    })?;
    PackedStore::from_rows(rows, samples, variants)
}
