//! Turns one variant from one coding into another. Call these inside [`vectorized!`](crate::vectorized).

use bytemuck::{cast_slice, cast_slice_mut};

use super::{DOSAGE_UNIT, MISSING, MISSING_DOSAGE};

/// The two bits of a .bed for a count of the effect allele; anything but 0, 1 or 2 is missing.
#[inline(always)]
pub const fn bed_code(count: i8) -> u8 {
    ((count != 1) & (count != 2)) as u8 | (((count as u8) < 2) as u8) << 1
}

/// The bytes of one variant in a .bed.
pub const fn row_bytes(samples: usize) -> usize {
    samples.div_ceil(4)
}

/// Halves go to the heterozygote, so that the call does not depend on which allele is counted.
#[inline(always)]
pub fn nearest_count(dosage: f32) -> i8 {
    if dosage.is_nan() { MISSING } else { i8::from(dosage >= 0.5) + i8::from(dosage > 1.5) }
}

/// The nearest whole number, ties to even, of a value from 0 to 2²². Unlike `as`, it vectorises.
#[inline(always)]
pub fn rounded(value: f32) -> u32 {
    (value + 8_388_608.0).to_bits() & 0x3f_ffff
}

#[inline(always)]
pub fn dosage_byte(dosage: f32) -> u8 {
    let byte = rounded(dosage * f32::from(DOSAGE_UNIT)) as u8;
    if dosage.is_nan() { MISSING_DOSAGE } else { byte }
}

/// Packs the two bits that `code` gives for each value. The bits past the last hold anything.
#[inline(always)]
pub fn pack<T: Copy>(values: &[T], row: &mut [u8], code: impl Fn(T) -> u8) {
    let mut codes = [0u32; 256];
    for (values, row) in values.chunks(1024).zip(row.chunks_mut(256)) {
        let slots = cast_slice_mut::<_, u8>(&mut codes).iter_mut();
        slots.zip(values).for_each(|(slot, &value)| *slot = code(value));
        for (byte, &four) in row.iter_mut().zip(&codes) {
            let pairs = u32::from_le(four) | u32::from_le(four) >> 6;
            *byte = (pairs | pairs >> 12) as u8;
        }
    }
}

/// Gives each sample the entry of `table` that its two bits choose.
#[inline(always)]
pub fn unpack<T: Copy>(row: &[u8], table: [T; 4], values: &mut [T]) {
    let mut codes = [0u32; 256];
    for (values, row) in values.chunks_mut(1024).zip(row.chunks(256)) {
        for (four, &byte) in codes.iter_mut().zip(row) {
            let pairs = u32::from(byte) | u32::from(byte) << 12;
            *four = ((pairs | pairs << 6) & 0x0303_0303).to_le();
        }
        let [first, second, third, fourth] = table;
        for (value, &code) in values.iter_mut().zip(cast_slice::<_, u8>(&codes)) {
            let low = if code & 1 == 0 { first } else { second };
            let high = if code & 1 == 0 { third } else { fourth };
            *value = if code & 2 == 0 { low } else { high };
        }
    }
}

/// What the four codes of a .bed stand for.
pub const BED_DOSAGES: [f32; 4] = [2.0, f32::NAN, 1.0, 0.0];
pub const BED_BYTES: [u8; 4] = [2 * DOSAGE_UNIT, MISSING_DOSAGE, DOSAGE_UNIT, 0];
