//! Simulated people. Genotypes are drawn as bits, 256 people at a time, in the coding of a .bed.
//!
//! Each block of linked variants has its own random stream for each [`CHUNK`] of people, so any part
//! of a cohort can be drawn again alone. Case-control sampling rests on that: it screens candidates
//! on the causal blocks only, and remembers no more than who was taken.

mod ascertain;
mod coins;
mod genome;
mod risk;

pub use ascertain::{Ascertained, Design, ascertain};
pub use genome::{Genome, People};
pub use risk::{Link, Term, scores};

/// The number of people who share a random stream.
const CHUNK: usize = 4096;
const PEOPLE_PER_WORD: usize = 32;
const PEOPLE_PER_LINE: usize = 8 * PEOPLE_PER_WORD;

/// Two bits for each person of a chunk: their two alleles, or their .bed code.
type Pairs = [[u64; 8]; CHUNK / PEOPLE_PER_LINE];
const NO_PAIRS: Pairs = [[0; 8]; CHUNK / PEOPLE_PER_LINE];
/// The first bit of every pair.
const FIRSTS: u64 = 0x5555_5555_5555_5555;

// Words of pairs are reinterpreted as the bytes of a .bed.
const _: () = assert!(cfg!(target_endian = "little"));
