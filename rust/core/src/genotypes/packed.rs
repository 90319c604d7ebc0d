//! Genotypes at rest, in the variant-major coding of a PLINK .bed.

use std::fs::File;
use std::path::Path;

use memmap2::Mmap;

use super::{Store, StoreBuffers};
use crate::{Error, Result, require};

pub const BED_MAGIC: [u8; 3] = [0x6c, 0x1b, 0x01];

/// The bytes of one variant.
pub const fn row_bytes(samples: usize) -> usize {
    samples.div_ceil(4)
}

/// The two bits for a count of the effect allele; anything but 0, 1 or 2 is a missing call.
#[inline(always)]
pub const fn bed_code(count: i8) -> u8 {
    match count {
        0 => 0b11,
        1 => 0b10,
        2 => 0b00,
        _ => 0b01,
    }
}

enum Bytes {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

pub struct PackedStore {
    bytes: Bytes,
    samples: usize,
    variants: usize,
}

impl PackedStore {
    /// Maps the rows that follow a .bed's three leading bytes.
    pub fn map(path: &Path, samples: usize, variants: usize) -> Result<Self> {
        let failed = |error| Error::Input(format!("{}: {error}", path.display()));
        let file = File::open(path).map_err(failed)?;
        // SAFETY: the map is only read, and any bytes are valid genotypes. As with every mapped
        // file, another program must not shorten it meanwhile; our own writers rename instead.
        let map = unsafe { Mmap::map(&file) }.map_err(failed)?;
        let expected = BED_MAGIC.len() + row_bytes(samples) * variants;
        require!(
            map.len() == expected,
            "{}: {samples} samples and {variants} variants need {expected} bytes, but the file \
             has {}. It is truncated, or belongs to another .bim or .fam.",
            path.display(),
            map.len()
        );
        Ok(Self { bytes: Bytes::Mapped(map), samples, variants })
    }

    pub fn from_rows(rows: Vec<u8>, samples: usize, variants: usize) -> Result<Self> {
        require!(
            rows.len() == row_bytes(samples) * variants,
            "{} bytes do not hold {samples} samples and {variants} variants",
            rows.len()
        );
        Ok(Self { bytes: Bytes::Owned(rows), samples, variants })
    }

    /// All rows. The bits past a row's last sample hold anything.
    #[inline]
    pub fn rows(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Mapped(map) => &map[BED_MAGIC.len()..],
            Bytes::Owned(rows) => rows,
        }
    }

    #[inline]
    pub fn row(&self, variant: usize) -> &[u8] {
        let width = row_bytes(self.samples);
        &self.rows()[variant * width..][..width]
    }
}

impl Store for PackedStore {
    fn samples(&self) -> usize {
        self.samples
    }

    fn variants(&self) -> usize {
        self.variants
    }

    fn has_dosages(&self) -> bool {
        false
    }

    fn dosages(&self, variant: usize, _: &mut StoreBuffers, dosages: &mut [f32]) -> Result<()> {
        for (dosages, byte) in dosages.chunks_mut(4).zip(self.row(variant)) {
            for (place, dosage) in dosages.iter_mut().enumerate() {
                *dosage = [2.0, f32::NAN, 1.0, 0.0][usize::from(byte >> (2 * place) & 3)];
            }
        }
        Ok(())
    }

    #[inline]
    fn packed_row(&self, variant: usize) -> Option<&[u8]> {
        Some(self.row(variant))
    }
}
