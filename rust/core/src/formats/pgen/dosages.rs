//! The dosage tracks of a record.

use fearless_simd::{f32x16, mask32x16, prelude::*};

use super::calls::{Difflist, HETEROZYGOUS, code_at};
use super::header::RecordType;
use crate::formats::cursor::{Cursor, Parsed, ensure, field};

/// The stored value of one copy.
pub const UNIT: u16 = 1 << 14;
const MISSING_VALUE: u16 = u16::MAX;

/// Lays the stored dosages over those that the hard `codes` imply.
#[inline(always)]
pub fn overlay<S: Simd>(
    simd: S,
    kind: RecordType,
    record: &mut Cursor,
    codes: &[u8],
    spare: &mut Vec<f32>,
    dosages: &mut [f32],
) -> Parsed<()> {
    let samples = dosages.len();
    if kind.has_phased_calls() {
        skip_phase(record, codes, samples)?;
    }
    // A vector is loaded from the last value on.
    spare.resize(samples + 16, 0.0);
    match kind.dosage_layout() {
        RecordType::EVERY_DOSAGE => convert(record, dosages, true),
        RecordType::MARKED_DOSAGES => {
            let marks = record.take(samples.div_ceil(8))?;
            convert(record, &mut spare[..count_bits(marks, samples)], false)?;
            let (vectors, rest) = dosages.as_chunks_mut::<16>();
            let mut used = 0;
            for (vector, &marks) in vectors.iter_mut().zip(marks.as_chunks().0) {
                let marks = u16::from_le_bytes(marks);
                let values = f32x16::from_slice(simd, &spare[used..used + 16]);
                let is_marked = mask32x16::from_bitmask(simd, marks.into());
                let implied = f32x16::load_array_ref(simd, vector);
                *vector = values.expand_merge(is_marked, implied).to_array();
                used += marks.count_ones() as usize;
            }
            for (dosage, sample) in rest.iter_mut().zip(16 * vectors.len()..) {
                if field(marks, 1, sample) == 1 {
                    *dosage = spare[used];
                    used += 1;
                }
            }
            Ok(())
        }
        _ => {
            let list = Difflist::begin(record, samples, false)?;
            let mut steps = *record;
            list.skip(record)?;
            convert(record, &mut spare[..list.length], false)?;
            list.walk(&mut steps, |entry, sample| dosages[sample] = spare[entry])
        }
    }
}

/// Reads a value for each of `dosages`.
#[inline(always)]
fn convert(record: &mut Cursor, dosages: &mut [f32], may_be_missing: bool) -> Parsed<()> {
    let (values, mut is_invalid) = (record.take(2 * dosages.len())?.as_chunks().0, false);
    for (dosage, &value) in dosages.iter_mut().zip(values) {
        let value = u16::from_le_bytes(value);
        let is_missing = may_be_missing & (value == MISSING_VALUE);
        is_invalid |= (value > 2 * UNIT) & !is_missing;
        *dosage = if is_missing { f32::NAN } else { f32::from(value) / f32::from(UNIT) };
    }
    ensure(!is_invalid, "it has a dosage above 2")
}

/// The set bits among the first `length`.
#[inline(always)]
fn count_bits(bytes: &[u8], length: usize) -> usize {
    let words = &bytes.as_chunks().0[..length / 64];
    let whole: u32 = words.iter().map(|&word| u64::from_le_bytes(word).count_ones()).sum();
    whole as usize + (64 * words.len()..length).filter(|&bit| field(bytes, 1, bit) == 1).count()
}

/// The track has a bit for each heterozygote, and perhaps another for each of those that is phased.
#[inline(always)]
fn skip_phase(record: &mut Cursor, codes: &[u8], samples: usize) -> Parsed<()> {
    let of_byte = |byte: &u8| (byte & !(byte << 1) & 0xaa).count_ones();
    let in_whole_bytes: u32 = codes[..samples / 4].iter().map(of_byte).sum();
    let last = (samples / 4 * 4..samples).filter(|&s| code_at(codes, s) == HETEROZYGOUS);
    let bits = 1 + in_whole_bytes as usize + last.count();
    let track = record.take(bits.div_ceil(8))?;
    if track[0] & 1 == 1 {
        record.take((count_bits(track, bits) - 1).div_ceil(8))?;
    }
    Ok(())
}
