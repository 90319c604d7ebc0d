//! Genotypes that were parsed once and must be kept: in memory, or in a file when they outgrow it.
//!
//! A variant's record is its row of a .bed. If any of its dosages is not whole, two bytes for each
//! sample's dosage follow.

use std::path::Path;

use super::codes::{BED_DOSAGES, bed_code, nearest_count, pack, rounded, row_bytes, unpack};
use super::files::{OpenFile, Watched, Window};
use super::{Store, StoreBuffers};
use crate::base::memory::{self, Lease};
use crate::{Result, require, vectorized};

/// The code of one copy. Dosages written with up to four decimals are exact.
const UNIT: f32 = 30_000.0;
const MISSING_CODE: u16 = u16::MAX;
/// Fewer bytes than this are not worth a file, or a write to one.
const FEWEST_SPILLED: usize = 16 << 20;

pub struct RecordStore {
    samples: usize,
    /// Where each record starts, and where the last one ends.
    starts: Vec<u64>,
    /// The first `spilled` bytes are in the file, and the rest are `held`.
    file: Option<OpenFile>,
    spilled: u64,
    held: Vec<u8>,
    lease: Lease,
    has_dosages: bool,
}

/// The length of a record with dosages.
pub const fn full_record_bytes(samples: usize) -> usize {
    row_bytes(samples) + 2 * samples
}

/// Writes the part of a record that follows the calls.
#[inline(always)]
pub(super) fn encode_dosages(dosages: &[f32], codes: &mut [u8]) {
    for (code, &dosage) in codes.as_chunks_mut().0.iter_mut().zip(dosages) {
        let whole = rounded(dosage * UNIT) as u16;
        *code = if dosage.is_nan() { MISSING_CODE } else { whole }.to_le_bytes();
    }
}

impl RecordStore {
    pub fn new(samples: usize) -> Self {
        let (held, lease) = Default::default();
        Self { samples, starts: vec![0], file: None, spilled: 0, held, lease, has_dosages: false }
    }

    /// From records that all have dosages, as [`View::to_records`](super::View::to_records) gives.
    pub fn from_records(records: Vec<u8>, samples: usize, variants: usize) -> Result<Self> {
        let store = Self::of_full_records(records.len() as u64, samples, variants)?;
        Ok(Self { held: records, ..store })
    }

    /// Likewise, from a file of them.
    pub fn open(path: &Path, samples: usize, variants: usize) -> Result<Self> {
        let file = OpenFile::open(path)?;
        let store = Self::of_full_records(file.length(), samples, variants)?;
        Ok(Self { spilled: file.length(), file: Some(file), ..store })
    }

    fn of_full_records(bytes: u64, samples: usize, variants: usize) -> Result<Self> {
        let width = full_record_bytes(samples) as u64;
        require!(bytes == width * variants as u64, "the dosages do not fill their shape");
        let starts = (0..=variants as u64).map(|variant| variant * width).collect();
        Ok(Self { starts, has_dosages: true, ..Self::new(samples) })
    }

    /// Anything but 0, 1 or 2 is a missing call.
    pub fn push_calls(&mut self, counts: &[i8]) -> Result<()> {
        let record = self.next_record(row_bytes(self.samples))?;
        vectorized!(_ => pack(counts, record, bed_code));
        Ok(())
    }

    /// NaN is missing. Without `likeliest`, each call is the count nearest to its dosage.
    pub fn push_dosages(&mut self, dosages: &[f32], likeliest: Option<&[i8]>) -> Result<()> {
        let (mut is_invalid, mut is_fractional) = (false, false);
        vectorized!(_ => for &dosage in dosages {
            is_invalid |= (dosage < 0.0) | (dosage > 2.0);
            is_fractional |= (dosage > 0.0) & (dosage != 1.0) & (dosage < 2.0);
        });
        require!(!is_invalid, "a dosage must lie between 0 and 2");
        let width = row_bytes(self.samples);
        let length = if is_fractional { full_record_bytes(self.samples) } else { width };
        let (calls, codes) = self.next_record(length)?.split_at_mut(width);
        vectorized!(_ => {
            match likeliest {
                Some(counts) if is_fractional => pack(counts, calls, bed_code),
                _ => pack(dosages, calls, |dosage| bed_code(nearest_count(dosage))),
            }
            encode_dosages(dosages, codes);
        });
        Ok(())
    }

    pub fn append(&mut self, later: &Self) -> Result<()> {
        let mut window = Window::default();
        for variant in 0..later.variants() {
            let record = later.record(variant, &mut window)?;
            self.next_record(record.len())?.copy_from_slice(record);
        }
        Ok(())
    }

    pub fn shrink_to_fit(&mut self) {
        self.held.shrink_to_fit();
    }

    fn next_record(&mut self, length: usize) -> Result<&mut [u8]> {
        let is_small = self.held.len() < FEWEST_SPILLED.min(memory::budget());
        let fits = self.file.is_none() && self.lease.extend(length);
        if !(fits || is_small) || self.held.try_reserve(length).is_err() {
            self.spill()?;
            memory::reserve(&mut self.held, length)?;
        }
        let start = self.held.len();
        self.held.resize(start + length, 0);
        self.starts.push(self.spilled + self.held.len() as u64);
        self.has_dosages |= length > row_bytes(self.samples);
        Ok(&mut self.held[start..])
    }

    fn spill(&mut self) -> Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(OpenFile::temporary()?),
        };
        file.write(&self.held, self.spilled)?;
        self.spilled += self.held.len() as u64;
        self.held.clear();
        self.held.shrink_to(2 * FEWEST_SPILLED);
        self.lease = Lease::default();
        Ok(())
    }

    fn held_record(&self, variant: usize) -> Option<&[u8]> {
        let start = self.starts[variant].checked_sub(self.spilled)?;
        Some(&self.held[start as usize..(self.starts[variant + 1] - self.spilled) as usize])
    }

    fn record<'a>(&'a self, variant: usize, window: &'a mut Window) -> Result<&'a [u8]> {
        match (self.held_record(variant), &self.file) {
            (None, Some(file)) => file.read(self.starts[variant]..self.starts[variant + 1], window),
            (held, _) => Ok(held.expect("what is not in a file is held")),
        }
    }
}

impl Store for RecordStore {
    fn samples(&self) -> usize {
        self.samples
    }

    fn variants(&self) -> usize {
        self.starts.len() - 1
    }

    fn has_dosages(&self) -> bool {
        self.has_dosages
    }

    fn file(&self) -> Option<&Watched> {
        self.file.as_ref()?.watched()
    }

    fn dosages(&self, variant: usize, buffers: &mut StoreBuffers, to: &mut [f32]) -> Result<()> {
        let record = self.record(variant, &mut buffers.window)?;
        let (calls, codes) = record.split_at(row_bytes(self.samples));
        vectorized!(_ => if codes.is_empty() {
            unpack(calls, BED_DOSAGES, to);
        } else {
            for (dosage, &code) in to.iter_mut().zip(codes.as_chunks().0) {
                let code = u16::from_le_bytes(code);
                *dosage = if code == MISSING_CODE { f32::NAN } else { f32::from(code) / UNIT };
            }
        });
        Ok(())
    }

    #[inline]
    fn packed_row(&self, variant: usize) -> Option<&[u8]> {
        Some(&self.held_record(variant)?[..row_bytes(self.samples)])
    }

    fn calls<'a>(&'a self, variant: usize, buffers: &'a mut StoreBuffers) -> Result<&'a [u8]> {
        Ok(&self.record(variant, &mut buffers.window)?[..row_bytes(self.samples)])
    }
}
