//! What any holder of genotypes offers, whatever file or memory lies behind it.

use super::dosages::{dosage_byte, nearest_count};
use super::{bed_code, row_bytes};
use crate::Result;

/// Room that one thread lends to a store, to decode variant after variant.
#[derive(Default)]
pub struct StoreBuffers {
    pub codes: Vec<u8>,
    pub values: Vec<f32>,
}

/// Each method gives one variant, for all the stored samples. Only a [`View`](super::View) calls
/// them: kernels read its blocks, and never a file's layout.
pub trait Store: Send + Sync {
    fn samples(&self) -> usize;

    fn variants(&self) -> usize;

    /// Whether any call may lie between whole numbers of copies.
    fn has_dosages(&self) -> bool;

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
        if let Some(row) = self.packed_row(variant) {
            return Ok(row);
        }
        self.load_values(variant, buffers)?;
        buffers.codes.resize(row_bytes(self.samples()), 0);
        for (byte, values) in buffers.codes.iter_mut().zip(buffers.values.chunks(4)) {
            *byte = values.iter().rfold(0, |byte, &x| byte << 2 | bed_code(nearest_count(x)));
        }
        Ok(&buffers.codes)
    }

    /// The dosages in one byte each, as in [`Dosages`](super::Dosages).
    fn dosage_bytes<'a>(
        &'a self,
        variant: usize,
        buffers: &'a mut StoreBuffers,
    ) -> Result<&'a [u8]> {
        self.load_values(variant, buffers)?;
        buffers.codes.clear();
        buffers.codes.extend(buffers.values.iter().map(|&value| dosage_byte(value)));
        Ok(&buffers.codes)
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
