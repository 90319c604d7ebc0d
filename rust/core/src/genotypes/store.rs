//! What any holder of genotypes offers, whatever file or memory lies behind it.

use super::codes::{BED_BYTES, bed_code, dosage_byte, nearest_count, pack, row_bytes, unpack};
use super::files::{Watched, Window};
use super::{MISSING, UNCERTAIN};
use crate::{Result, vectorized};

/// Formats keep dosages to a few digits, and 1.1 must not miss a threshold of 0.1 by rounding.
pub const THRESHOLD_SLACK: f32 = 1e-4;

/// Room that one thread lends to a store, to decode variant after variant.
#[derive(Default)]
pub struct StoreBuffers {
    pub codes: Vec<u8>,
    pub bytes: Vec<u8>,
    pub values: Vec<f32>,
    pub spare: Vec<f32>,
    pub window: Window,
    /// A record that was costly to unpack and may be wanted again, with its file and its place.
    pub unpacked: Vec<u8>,
    pub unpacked_from: (u64, u64),
    inner: Option<Box<StoreBuffers>>,
}

impl StoreBuffers {
    /// Room for the store that another one reads from.
    pub fn inner(&mut self) -> &mut Self {
        self.inner.get_or_insert_default()
    }
}

/// Each method gives one variant, for all the stored samples. Only a [`View`](super::View) calls
/// them: kernels read its blocks, and never a file's layout.
pub trait Store: std::any::Any + Send + Sync {
    fn samples(&self) -> usize;

    fn variants(&self) -> usize;

    /// Whether any call may lie between whole numbers of copies.
    fn has_dosages(&self) -> bool;

    /// Whether each reading of a variant decodes it anew, so that a cache would pay.
    fn is_streamed(&self) -> bool {
        false
    }

    /// Whether it keeps the bytes of its dosages, and not their exact values.
    fn is_cache(&self) -> bool {
        false
    }

    /// The user's file that lies behind it.
    fn file(&self) -> Option<&Watched> {
        None
    }

    /// The copies of the effect allele, from 0 to 2, as exactly as they are stored. NaN is missing.
    fn dosages(
        &self,
        variant: usize,
        buffers: &mut StoreBuffers,
        dosages: &mut [f32],
    ) -> Result<()>;

    /// The likeliest calls in the coding of a .bed, if they are held ready in it.
    fn packed_row(&self, _variant: usize) -> Option<&[u8]> {
        None
    }

    /// The likeliest calls in the coding of a .bed. The bits past the last sample hold anything.
    fn calls<'a>(&'a self, variant: usize, buffers: &'a mut StoreBuffers) -> Result<&'a [u8]> {
        match self.packed_row(variant) {
            Some(row) => Ok(row),
            None => self.nearest_calls(variant, buffers),
        }
    }

    /// As [`calls`](Self::calls), from the dosages alone.
    fn nearest_calls<'a>(&self, variant: usize, buffers: &'a mut StoreBuffers) -> Result<&'a [u8]> {
        self.load_values(variant, buffers)?;
        buffers.codes.resize(row_bytes(self.samples()), 0);
        vectorized!(_ => pack(&buffers.values, &mut buffers.codes, |x| bed_code(nearest_count(x))));
        Ok(&buffers.codes)
    }

    /// The counts that are in doubt by no more than `threshold`. The others are [`UNCERTAIN`].
    fn certain_calls(
        &self,
        variant: usize,
        threshold: f32,
        buffers: &mut StoreBuffers,
        counts: &mut [i8],
    ) -> Result<()> {
        self.load_values(variant, buffers)?;
        vectorized!(_ => for (count, &dosage) in counts.iter_mut().zip(&buffers.values) {
            let nearest = nearest_count(dosage);
            let is_near = (dosage - f32::from(nearest)).abs() <= threshold + THRESHOLD_SLACK;
            *count = if is_near || nearest == MISSING { nearest } else { UNCERTAIN };
        });
        Ok(())
    }

    /// The dosages in one byte each, as in [`Dosages`](super::Dosages).
    fn dosage_bytes<'a>(
        &'a self,
        variant: usize,
        buffers: &'a mut StoreBuffers,
    ) -> Result<&'a [u8]> {
        self.rounded_dosages(variant, buffers)
    }

    /// As [`dosage_bytes`](Self::dosage_bytes), made afresh.
    fn rounded_dosages<'a>(
        &self,
        variant: usize,
        buffers: &'a mut StoreBuffers,
    ) -> Result<&'a [u8]> {
        let mut bytes = std::mem::take(&mut buffers.bytes);
        bytes.resize(self.samples(), 0);
        if self.has_dosages() {
            self.load_values(variant, buffers)?;
            vectorized!(_ => for (byte, &value) in bytes.iter_mut().zip(&buffers.values) {
                *byte = dosage_byte(value);
            });
        } else {
            let calls = self.calls(variant, buffers)?;
            vectorized!(_ => unpack(calls, BED_BYTES, &mut bytes));
        }
        buffers.bytes = bytes;
        Ok(&buffers.bytes)
    }

    /// Puts the dosages in `buffers.values`.
    fn load_values(&self, variant: usize, buffers: &mut StoreBuffers) -> Result<()> {
        let mut values = std::mem::take(&mut buffers.values);
        values.resize(self.samples(), 0.0);
        let loaded = self.dosages(variant, buffers, &mut values);
        buffers.values = values;
        loaded
    }
}
