//! Genotypes as files and arrays hold them, packed into a [`PackedStore`](crate::genotypes::PackedStore).

mod binary;
pub mod calls;
mod cells;
mod header;
mod rows;
mod sites;
mod stream;
mod text;
mod vcf;

pub use cells::{Distinct, number_cells};
pub use rows::{Rows, pack_by_sample, pack_by_variant};
pub use vcf::{Vcf, read_vcf};
