//! Genotypes at rest, in the variant-major coding of a PLINK .bed.

use std::path::Path;

use super::codes::{BED_DOSAGES, row_bytes, unpack};
use super::files::Watched;
use super::mapped::MappedFile;
use super::{Store, StoreBuffers};
use crate::{Result, require, vectorized};

pub const BED_MAGIC: [u8; 3] = [0x6c, 0x1b, 0x01];

enum Bytes {
    Mapped(MappedFile),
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
        let map = MappedFile::open(path)?;
        let expected = BED_MAGIC.len() + row_bytes(samples) * variants;
        require!(
            map.bytes().len() == expected,
            "{}: {samples} samples and {variants} variants need {expected} bytes, but the file \
             has {}. It is truncated, or belongs to another .bim or .fam.",
            path.display(),
            map.bytes().len()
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
            Bytes::Mapped(map) => &map.bytes()[BED_MAGIC.len()..],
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

    fn file(&self) -> Option<&Watched> {
        let Bytes::Mapped(map) = &self.bytes else { return None };
        Some(&map.watched)
    }

    fn dosages(&self, variant: usize, _: &mut StoreBuffers, dosages: &mut [f32]) -> Result<()> {
        vectorized!(_ => unpack(self.row(variant), BED_DOSAGES, dosages));
        Ok(())
    }

    #[inline]
    fn packed_row(&self, variant: usize) -> Option<&[u8]> {
        Some(self.row(variant))
    }
}
