//! Genotypes as files and arrays hold them: opened as stores, packed into stores, and written out.

mod alternates;
pub mod bgen;
mod binary;
pub mod calls;
mod cells;
mod cursor;
mod header;
pub mod pgen;
mod record;
mod rows;
mod sites;
mod stream;
mod text;
mod usual;
mod vcf;
pub mod vcf_writer;

pub use cells::{Distinct, number_cells};
pub use record::Field;
pub use rows::{Rows, pack_by_sample, pack_by_variant};
pub use vcf::{Vcf, read_vcf};
