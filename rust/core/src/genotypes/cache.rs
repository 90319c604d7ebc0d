//! Stores that stand before another: one keeps what was decoded, and one picks samples.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::codes::{BED_DOSAGES, row_bytes, unpack};
use super::files::{OpenFile, Watched};
use super::{Store, StoreBuffers};
use crate::base::memory::Lease;
use crate::{Result, require, vectorized};

/// Keeps each variant from its first reading on: its calls, and then a byte for each dosage. They
/// stay in memory while there is room, and later ones go to a temporary file. Exact dosages still
/// come from the origin.
pub struct CachedStore {
    origin: Arc<dyn Store>,
    entries: Vec<OnceLock<Entry>>,
    lease: Lease,
    file: OnceLock<OpenFile>,
    file_bytes: AtomicU64,
}

enum Entry {
    Held(Vec<u8>),
    Spilled { start: u64 },
}

impl CachedStore {
    pub fn new(origin: Arc<dyn Store>) -> Self {
        let entries = (0..origin.variants()).map(|_| OnceLock::new()).collect();
        let (lease, file, file_bytes) = Default::default();
        Self { origin, entries, lease, file, file_bytes }
    }

    fn entry_bytes(&self) -> usize {
        row_bytes(self.samples()) + if self.has_dosages() { self.samples() } else { 0 }
    }

    fn decode(&self, variant: usize, buffers: &mut StoreBuffers) -> Result<Entry> {
        let mut bytes = Vec::new();
        crate::base::memory::reserve(&mut bytes, self.entry_bytes())?;
        bytes.extend_from_slice(self.origin.calls(variant, buffers)?);
        if self.has_dosages() {
            bytes.extend_from_slice(self.origin.dosage_bytes(variant, buffers)?);
        }
        if self.lease.extend(bytes.len()) {
            return Ok(Entry::Held(bytes));
        }
        let file = set_once(&self.file, OpenFile::temporary)?;
        let start = self.file_bytes.fetch_add(bytes.len() as u64, Relaxed);
        file.write(&bytes, start).map(|()| Entry::Spilled { start })
    }

    fn entry<'a>(&'a self, variant: usize, buffers: &'a mut StoreBuffers) -> Result<&'a [u8]> {
        match set_once(&self.entries[variant], || self.decode(variant, buffers.inner()))? {
            Entry::Held(bytes) => Ok(bytes),
            &Entry::Spilled { start } => {
                let file = self.file.get().expect("a spilled entry is in the file");
                file.read(start..start + self.entry_bytes() as u64, &mut buffers.window)
            }
        }
    }
}

/// Of threads that race, each makes the value, and the first one's is kept.
fn set_once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl Store for CachedStore {
    fn samples(&self) -> usize {
        self.origin.samples()
    }

    fn variants(&self) -> usize {
        self.entries.len()
    }

    fn has_dosages(&self) -> bool {
        self.origin.has_dosages()
    }

    fn is_cache(&self) -> bool {
        true
    }

    fn file(&self) -> Option<&Watched> {
        self.origin.file()
    }

    fn dosages(&self, variant: usize, buffers: &mut StoreBuffers, to: &mut [f32]) -> Result<()> {
        if self.has_dosages() {
            return self.origin.dosages(variant, buffers.inner(), to);
        }
        let calls = self.entry(variant, buffers)?;
        vectorized!(_ => unpack(calls, BED_DOSAGES, to));
        Ok(())
    }

    fn packed_row(&self, variant: usize) -> Option<&[u8]> {
        let Entry::Held(bytes) = self.entries[variant].get()? else { return None };
        Some(&bytes[..row_bytes(self.samples())])
    }

    fn calls<'a>(&'a self, variant: usize, buffers: &'a mut StoreBuffers) -> Result<&'a [u8]> {
        Ok(&self.entry(variant, buffers)?[..row_bytes(self.samples())])
    }

    fn dosage_bytes<'a>(&'a self, variant: usize, room: &'a mut StoreBuffers) -> Result<&'a [u8]> {
        match self.has_dosages() {
            true => Ok(&self.entry(variant, room)?[row_bytes(self.samples())..]),
            false => self.rounded_dosages(variant, room),
        }
    }
}

/// Some of another store's samples, in any order.
pub struct PickedStore {
    origin: Arc<dyn Store>,
    samples: Vec<u32>,
}

impl PickedStore {
    pub fn new(origin: Arc<dyn Store>, samples: Vec<u32>) -> Result<Self> {
        let exists = |&sample: &u32| (sample as usize) < origin.samples();
        require!(samples.iter().all(exists), "a sample index is out of range");
        Ok(Self { origin, samples })
    }
}

impl Store for PickedStore {
    fn samples(&self) -> usize {
        self.samples.len()
    }

    fn variants(&self) -> usize {
        self.origin.variants()
    }

    fn has_dosages(&self) -> bool {
        self.origin.has_dosages()
    }

    fn is_streamed(&self) -> bool {
        true
    }

    fn file(&self) -> Option<&Watched> {
        self.origin.file()
    }

    fn dosages(&self, variant: usize, buffers: &mut StoreBuffers, to: &mut [f32]) -> Result<()> {
        let buffers = buffers.inner();
        self.origin.load_values(variant, buffers)?;
        to.iter_mut().zip(&self.samples).for_each(|(to, &s)| *to = buffers.values[s as usize]);
        Ok(())
    }

    fn calls<'a>(&'a self, variant: usize, buffers: &'a mut StoreBuffers) -> Result<&'a [u8]> {
        let mut codes = std::mem::take(&mut buffers.codes);
        let stored = self.origin.calls(variant, buffers.inner())?;
        let code = |sample: u32| stored[sample as usize / 4] >> (2 * (sample % 4)) & 3;
        codes.clear();
        codes.extend(self.samples.chunks(4).map(|s| s.iter().rfold(0, |b, &s| b << 2 | code(s))));
        buffers.codes = codes;
        Ok(&buffers.codes)
    }
}
