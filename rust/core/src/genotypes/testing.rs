//! Small random cohorts for unit tests.

use rand::RngExt;

use super::{MISSING, PackedStore, RecordStore, View, bed_code};
use crate::base::random::stream;

/// Sample counts on each side of a word, a vector and a 16-bit counter.
pub const EDGE_SIZES: [usize; 7] = [1, 63, 64, 65, 511, 513, 70_001];

/// Allele counts, one row for each variant.
pub fn random_counts(samples: usize, variants: usize, missing: f64, seed: u64) -> Vec<Vec<i8>> {
    let mut rng = stream(seed, "test counts", 0);
    let mut variant = || {
        let frequency = rng.random_range(0.05..0.95);
        let mut call = || match rng.random_bool(missing) {
            true => MISSING,
            false => i8::from(rng.random_bool(frequency)) + i8::from(rng.random_bool(frequency)),
        };
        (0..samples).map(|_| call()).collect()
    };
    (0..variants).map(|_| variant()).collect()
}

pub fn source_of(counts: &[Vec<i8>]) -> PackedStore {
    // The padding is left as ones and zeros, which no reader may count.
    let byte = |calls: &[i8]| calls.iter().rfold(0b10, |byte, &call| byte << 2 | bed_code(call));
    let rows = counts.iter().flat_map(|row| row.chunks(4).map(byte)).collect();
    PackedStore::from_rows(rows, counts[0].len(), counts.len()).unwrap()
}

pub fn view_of(counts: &[Vec<i8>]) -> View {
    View::whole(source_of(counts))
}

/// Calls blurred into dosages that one byte holds exactly, one row for each variant.
pub fn random_dosages(samples: usize, variants: usize, missing: f64, seed: u64) -> Vec<Vec<f32>> {
    let mut rng = stream(seed, "test dosages", 0);
    let mut blurred = |call: i8| match call {
        MISSING => f32::NAN,
        _ => (127 * i32::from(call) + rng.random_range(-70..=70)).clamp(0, 254) as f32 / 127.0,
    };
    let rows = random_counts(samples, variants, missing, seed);
    rows.iter().map(|row| row.iter().map(|&call| blurred(call)).collect()).collect()
}

pub fn dosage_source_of(rows: &[Vec<f32>]) -> RecordStore {
    let mut store = RecordStore::new(rows[0].len());
    rows.iter().for_each(|row| store.push_dosages(row, None).unwrap());
    store
}

pub fn dosage_view_of(rows: &[Vec<f32>]) -> View {
    View::whole(dosage_source_of(rows))
}
