//! Genotypes: a [`Store`] holds them, a [`View`] picks from stores, and kernels read the blocks that
//! a view decodes, as the bit [`Planes`] of calls or as [`Dosages`].

mod cache;
pub mod codes;
mod dosages;
pub mod files;
pub mod kernels;
mod mapped;
mod packed;
mod planes;
mod records;
mod samples;
mod split;
mod store;
mod view;

pub use cache::{CachedStore, PickedStore};
pub use codes::{bed_code, row_bytes};
pub use dosages::Dosages;
pub use files::verified;
pub use packed::{BED_MAGIC, PackedStore};
pub use planes::{Calls, Line, Planes, SampleMask};
pub use records::RecordStore;
pub use store::{Store, StoreBuffers, THRESHOLD_SLACK};
pub use view::{VariantRef, View};

/// The count that stands for a missing call.
pub const MISSING: i8 = -1;
/// The count of a call that a threshold has made missing.
pub const UNCERTAIN: i8 = -4;
/// The byte of one copy, so that hard calls are exact: 0, 127 and 254.
pub const DOSAGE_UNIT: u8 = 127;
pub const MISSING_DOSAGE: u8 = 255;

#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
