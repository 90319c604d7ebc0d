//! Genotypes: a [`Store`] holds them, a [`View`] picks from stores, and kernels read the blocks that
//! a view decodes, as the bit [`Planes`] of calls or as [`Dosages`].

mod dense;
mod dosages;
pub mod kernels;
mod packed;
mod planes;
mod samples;
mod split;
mod store;
mod view;

pub use dense::DosageStore;
pub use dosages::{DOSAGE_UNIT, Dosages, MISSING_DOSAGE};
pub use packed::{BED_MAGIC, PackedStore, bed_code, row_bytes};
pub use planes::{Calls, Line, Planes, SampleMask};
pub use store::{Store, StoreBuffers};
pub use view::{VariantRef, View};

/// The count that stands for a missing call.
pub const MISSING: i8 = -1;

#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
