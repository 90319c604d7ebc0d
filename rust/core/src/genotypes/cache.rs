//! Stores that stand before another: one keeps what was decoded, and one picks samples.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use memmap2::MmapRaw;

use super::codes::{BED_DOSAGES, row_bytes, unpack};
use super::files::{OpenFile, Watched};
use super::{Store, StoreBuffers};
use crate::base::memory::{Lease, Pages};
use crate::{Result, require, vectorized};

/// Memory is taken in slabs, since faulting in small pages would take longer than decoding.
const SLAB_BYTES: usize = 8 << 20;

/// Keeps each variant from its first reading on: its calls, and then a byte for each dosage. They
/// stay in memory while there is room, and later ones go to a temporary file. Exact dosages still
/// come from the origin.
pub struct CachedStore {
    origin: Arc<dyn Store>,
    /// Each variant's slot, which is set once the slot is filled. Slots are given out in order.
    slots: Vec<OnceLock<usize>>,
    slots_given: AtomicUsize,
    slot_bytes: usize,
    slots_in_slab: usize,
    /// The slots of a slab for which there was no room lie in the file.
    slabs: Vec<OnceLock<Option<MmapRaw>>>,
    lease: Lease,
    file: OnceLock<OpenFile>,
}

impl CachedStore {
    pub fn new(origin: Arc<dyn Store>) -> Self {
        let (samples, variants) = (origin.samples(), origin.variants());
        let slot_bytes = row_bytes(samples) + if origin.has_dosages() { samples } else { 0 };
        let slots_in_slab = (SLAB_BYTES / slot_bytes.max(1)).min(variants).max(1);
        let slots = (0..variants).map(|_| OnceLock::new()).collect();
        // Threads that race for a variant each fill a slot, so a few more may be needed.
        let slabs = (0..variants / slots_in_slab + 16).map(|_| OnceLock::new()).collect();
        let (slots_given, lease, file) = Default::default();
        Self { origin, slots, slots_given, slot_bytes, slots_in_slab, slabs, lease, file }
    }

    /// Where a slot starts, unless it lies in the file.
    fn address(&self, slot: usize) -> Option<*mut u8> {
        let slab = self.slabs.get(slot / self.slots_in_slab)?.get_or_init(|| {
            let bytes = self.slots_in_slab * self.slot_bytes;
            self.lease.extend(bytes).then(|| Pages::<u8>::zeroed(bytes).ok())?.map(Pages::into_raw)
        });
        Some(slab.as_ref()?.as_mut_ptr().wrapping_add(slot % self.slots_in_slab * self.slot_bytes))
    }

    fn fill_slot(&self, variant: usize, buffers: &mut StoreBuffers) -> Result<usize> {
        let slot = self.slots_given.fetch_add(1, Relaxed);
        let put = |bytes: &[u8], start: usize| match self.address(slot) {
            Some(address) => {
                // SAFETY: the slot lies within its slab, and no other thread has been given it.
                let own = unsafe { std::slice::from_raw_parts_mut(address, self.slot_bytes) };
                own[start..][..bytes.len()].copy_from_slice(bytes);
                Ok(())
            }
            None => set_once(&self.file, OpenFile::temporary)?
                .write(bytes, (slot * self.slot_bytes + start) as u64),
        };
        put(self.origin.calls(variant, buffers)?, 0)?;
        if self.has_dosages() {
            put(self.origin.dosage_bytes(variant, buffers)?, row_bytes(self.samples()))?;
        }
        Ok(slot)
    }

    fn held_entry(&self, variant: usize) -> Option<&[u8]> {
        let address = self.address(*self.slots[variant].get()?)?;
        // SAFETY: the slot lies within its slab, and is never written once it is set.
        Some(unsafe { std::slice::from_raw_parts(address, self.slot_bytes) })
    }

    fn entry<'a>(&'a self, variant: usize, buffers: &'a mut StoreBuffers) -> Result<&'a [u8]> {
        // An entry is only as sound as the file was when the entry was filled.
        self.file().into_iter().for_each(Watched::note_read);
        let slot = set_once(&self.slots[variant], || self.fill_slot(variant, buffers.inner()))?;
        let start = (slot * self.slot_bytes) as u64;
        match (self.held_entry(variant), self.file.get()) {
            (None, Some(file)) => {
                file.read(start..start + self.slot_bytes as u64, &mut buffers.window)
            }
            (held, _) => Ok(held.expect("what is not in a file is held")),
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
        self.slots.len()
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
        Some(&self.held_entry(variant)?[..row_bytes(self.samples())])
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
