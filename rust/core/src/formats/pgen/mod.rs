//! PLINK 2's .pgen, as its specification describes it. Records are decoded when they are wanted.

mod calls;
mod dosages;
mod header;
mod write;

use std::path::Path;

pub use write::{PgenRecords, pgen_header, pgen_records};

use self::header::{Index, RecordType};
use super::alternates::Alternates;
use super::cursor::{Cursor, Fault, ensure};
use crate::genotypes::codes::{BED_DOSAGES, row_bytes, unpack};
use crate::genotypes::files::{OpenFile, Watched};
use crate::genotypes::{Store, StoreBuffers};
use crate::{Error, Result, vectorized};

pub struct PgenStore {
    file: OpenFile,
    samples: usize,
    index: Index,
    alternates: Alternates,
    has_dosages: bool,
}

impl PgenStore {
    /// `samples` is the .psam's count, and `alternates` has the .pvar's count of ALT at each site.
    pub fn open(path: &Path, samples: usize, alternates: &[u32]) -> Result<Self> {
        let file = OpenFile::open(path)?;
        let index = Index::read(&file, path, samples, alternates.len())?;
        for (site, (kind, &count)) in index.types.iter().zip(alternates).enumerate() {
            if kind.is_multiallelic() && count < 2 {
                let number = site + 1;
                let what =
                    format!("variant {number} has several ALT alleles, but not in the .pvar.");
                return Err(file.fault(what));
            } else if kind.has_dosages() && count > 1 {
                return Err(file.fault(format!(
                    "variant {} has dosages of several ALT alleles, which the format does not yet \
                     define. Split the site in the file that it was made from.",
                    site + 1
                )));
            }
        }
        let has_dosages = index.types.iter().any(|kind| kind.has_dosages());
        Ok(Self { file, samples, index, alternates: Alternates::new(alternates)?, has_dosages })
    }

    fn damaged(&self, site: usize, fault: Fault) -> Error {
        let (number, start) = (site + 1, self.index.starts[site]);
        self.file.fault(format!("variant {number}, at byte {start}, is damaged: {fault}."))
    }

    /// Puts the hard calls of one allele in `buffers.codes`, and its dosages in `dosages` if it has
    /// any.
    fn decode(
        &self,
        variant: usize,
        buffers: &mut StoreBuffers,
        dosages: Option<&mut [f32]>,
    ) -> Result<()> {
        let (site, allele) = self.alternates.locate(variant);
        let kind = self.index.types[site];
        buffers.codes.resize(row_bytes(self.samples), 0);
        if kind.is_ld_compressed() {
            self.load_base(site, buffers)?;
            buffers.codes.copy_from_slice(&buffers.unpacked);
        }
        let StoreBuffers { codes, spare, window, .. } = buffers;
        let record = &mut Cursor(self.file.read(self.index.range(site), window)?);
        let decoded = vectorized!(simd => {
            calls::decode_main(kind, record, self.samples, codes)?;
            if let alternates @ 2.. = self.alternates.at(site) {
                let patches = kind.is_multiallelic().then_some(&mut *record);
                calls::split_alleles(patches, self.samples, alternates, allele, codes)?;
            }
            if let Some(dosages) = dosages {
                unpack(codes, BED_DOSAGES, dosages);
                if kind.has_dosages() {
                    dosages::overlay(simd, kind, record, codes, spare, dosages)?;
                }
            }
            ensure(record.0.is_empty() || kind.has_phase(), "its record is too long")
        });
        decoded.map_err(|fault| self.damaged(site, fault))
    }

    /// Puts in `buffers.unpacked` the calls that an LD-compressed record lists its differences from.
    fn load_base(&self, site: usize, buffers: &mut StoreBuffers) -> Result<()> {
        let base = self.index.types[..site].iter().rposition(|kind| !kind.is_ld_compressed());
        let base =
            base.ok_or_else(|| self.damaged(site, "it refers to a variant before the first"))?;
        let origin = (self.file.serial, base as u64);
        if buffers.unpacked_from != origin {
            buffers.unpacked_from = (0, 0);
            buffers.unpacked.resize(row_bytes(self.samples), 0);
            let record = &mut Cursor(self.file.read(self.index.range(base), &mut buffers.window)?);
            let (kind, codes) = (self.index.types[base], &mut buffers.unpacked);
            vectorized!(_ => calls::decode_main(kind, record, self.samples, codes))
                .map_err(|fault| self.damaged(base, fault))?;
            buffers.unpacked_from = origin;
        }
        Ok(())
    }

    fn record_type(&self, variant: usize) -> RecordType {
        self.index.types[self.alternates.locate(variant).0]
    }
}

impl Store for PgenStore {
    fn samples(&self) -> usize {
        self.samples
    }

    fn variants(&self) -> usize {
        self.alternates.variants()
    }

    fn has_dosages(&self) -> bool {
        self.has_dosages
    }

    fn is_streamed(&self) -> bool {
        true
    }

    fn file(&self) -> Option<&Watched> {
        self.file.watched()
    }

    fn dosages(&self, variant: usize, buffers: &mut StoreBuffers, to: &mut [f32]) -> Result<()> {
        self.decode(variant, buffers, Some(to))
    }

    fn calls<'a>(&'a self, variant: usize, buffers: &'a mut StoreBuffers) -> Result<&'a [u8]> {
        // The file's own hard calls are missing wherever a dosage is uncertain.
        if self.record_type(variant).has_dosages() {
            return self.nearest_calls(variant, buffers);
        }
        self.decode(variant, buffers, None)?;
        Ok(&buffers.codes)
    }
}
