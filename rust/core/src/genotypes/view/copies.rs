//! A whole view, copied out in another coding.

use rayon::prelude::*;

use super::View;
use crate::base::memory;
use crate::genotypes::records::{encode_dosages, full_record_bytes};
use crate::genotypes::{Calls, MISSING, Planes, StoreBuffers, row_bytes};
use crate::{Job, Result, vectorized};

impl View {
    /// Allele counts, variant after variant.
    pub fn to_counts(&self, job: &Job) -> Result<Vec<i8>> {
        self.write_rows(self.samples(), job, |calls, counts: &mut [i8]| {
            let (any, two) = calls.words();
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
        self.write_rows(row_bytes(self.samples()), job, |calls, row| self.write_bed_row(calls, row))
    }

    /// The records of a [`RecordStore`](crate::genotypes::RecordStore), each with its dosages.
    pub fn to_records(&self, job: &Job) -> Result<Vec<u8>> {
        let (width, length) = (row_bytes(self.samples()), full_record_bytes(self.samples()));
        let mut records = self
            .write_rows(length, job, |calls, row| self.write_bed_row(calls, &mut row[..width]))?;
        let room = || (StoreBuffers::default(), vec![0.0; self.samples()]);
        let variants = records.par_chunks_mut(length.max(1)).enumerate();
        variants.try_for_each_init(room, |(buffers, dosages), (variant, record)| {
            self.exact_dosages(variant, buffers, dosages)?;
            vectorized!(_ => encode_dosages(dosages, &mut record[width..]));
            job.check()
        })?;
        Ok(records)
    }

    #[inline(always)]
    fn write_bed_row(&self, calls: Calls, row: &mut [u8]) {
        let (any, two) = calls.words();
        for ((bytes, &any), &two) in row.chunks_mut(16).zip(any).zip(two) {
            let half = |shift: u32| !(spread(any >> shift) | spread(two >> shift) << 1);
            let codes = u128::from(half(0)) | u128::from(half(32)) << 64;
            bytes.copy_from_slice(&codes.to_le_bytes()[..bytes.len()]);
        }
        row[row.len() - 1] &= 0xff >> (2 * (self.samples().next_multiple_of(4) - self.samples()));
    }

    fn write_rows<T: bytemuck::Zeroable + Send>(
        &self,
        width: usize,
        job: &Job,
        write: impl Fn(Calls, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let mut rows = memory::zeroed(width * self.variants())?;
        let block = self.block_variants();
        let blocks = rows.par_chunks_mut(width.max(1) * block).enumerate();
        blocks.try_for_each_init(Planes::default, |planes, (index, rows)| {
            self.decode(index * block..index * block + rows.len() / width, planes)?;
            vectorized!(_ => for (variant, row) in rows.chunks_mut(width).enumerate() {
                write(planes.variant(variant), row);
            });
            job.check()
        })?;
        Ok(rows)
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
