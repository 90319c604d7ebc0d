//! Two-bit genotypes: [`Source`]s hold them, a [`View`] picks from sources, and kernels read the
//! [`Planes`] that a view decodes.

mod planes;
mod samples;
mod source;
mod split;
mod view;

pub use planes::{Calls, Line, Planes, SampleMask};
pub use source::{BED_MAGIC, Source, bed_code, row_bytes};
pub use view::{VariantRef, View};

/// The count that stands for a missing call.
pub const MISSING: i8 = -1;

#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
