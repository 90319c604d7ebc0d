//! Packs counts into the rows of a .bed.

use bytemuck::cast_slice;
use rayon::prelude::*;

use super::calls::{HALF, POLYPLOID, UNCERTAIN};
use crate::base::memory;
use crate::genotypes::{MISSING, PackedStore, bed_code, row_bytes};
use crate::{Error, Job, Result, vectorized};

/// Variants that arrive one at a time.
pub struct Rows {
    samples: usize,
    variants: usize,
    bytes: Vec<u8>,
    /// The half, polyploid and uncertain calls that became missing.
    pub lost: [u64; 3],
}

impl Rows {
    pub fn new(samples: usize) -> Self {
        Self { samples, variants: 0, bytes: Vec::new(), lost: [0; 3] }
    }

    pub fn samples(&self) -> usize {
        self.samples
    }

    /// Adds a variant, from one code of [`super::calls`] for each sample.
    pub fn push(&mut self, calls: &[i8]) -> Result<()> {
        let (start, width) = (self.bytes.len(), row_bytes(self.samples));
        reserve(&mut self.bytes, width)?;
        self.bytes.resize(start + width, 0);
        self.variants += 1;
        vectorized!(_ => {
            pack_row(calls, &mut self.bytes[start..]);
            if calls.iter().fold(0, |least, &call| call.min(least)) < MISSING {
                for (lost, cause) in self.lost.iter_mut().zip([HALF, POLYPLOID, UNCERTAIN]) {
                    *lost += u64::from(calls.iter().map(|&c| u32::from(c == cause)).sum::<u32>());
                }
            }
        });
        Ok(())
    }

    pub fn append(&mut self, later: &Self) -> Result<()> {
        reserve(&mut self.bytes, later.bytes.len())?;
        self.bytes.extend_from_slice(&later.bytes);
        self.variants += later.variants;
        self.lost.iter_mut().zip(later.lost).for_each(|(lost, more)| *lost += more);
        Ok(())
    }

    pub fn into_source(mut self) -> Result<PackedStore> {
        self.bytes.shrink_to_fit();
        PackedStore::from_rows(self.bytes, self.samples, self.variants)
    }
}

pub(super) fn reserve(bytes: &mut Vec<u8>, more: usize) -> Result<()> {
    bytes.try_reserve(more).map_err(|_| Error::Memory(bytes.len().saturating_add(more)))
}

/// [`bed_code`], in a form that the compiler vectorises.
#[inline(always)]
fn code(count: u8) -> u8 {
    const { assert!(bed_code(0) == 3 && bed_code(1) == 2 && bed_code(2) == 0) };
    u8::from((count != 1) & (count != 2)) | u8::from(count < 2) << 1
}

#[inline(always)]
fn pack_row(counts: &[i8], row: &mut [u8]) {
    let mut codes = [0u32; 256];
    for (counts, row) in cast_slice::<_, u8>(counts).chunks(1024).zip(row.chunks_mut(256)) {
        let slots = bytemuck::cast_slice_mut::<_, u8>(&mut codes).iter_mut();
        slots.zip(counts).for_each(|(slot, &count)| *slot = code(count));
        for (byte, &four) in row.iter_mut().zip(&codes) {
            let pairs = u32::from_le(four) | u32::from_le(four) >> 6;
            *byte = (pairs | pairs >> 12) as u8;
        }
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
        vectorized!(_ => pack_row(counts, row));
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
    let (counts, width) = (cast_slice::<_, u8>(counts), row_bytes(samples));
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
                    *byte = code(a) | code(b) << 2 | code(c) << 4 | code(d) << 6;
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
