//! Writes a .pgen: plain hard calls, and the dosages that they do not imply.

use super::dosages::UNIT;
use super::header::{BLOCK, FIXED_BYTES, MAGIC, RecordType, VARIABLE_WIDTH};
use crate::genotypes::codes::{nearest_count, pack, rounded, row_bytes};
use crate::genotypes::{StoreBuffers, View};
use crate::{Job, Result, vectorized};

/// A byte for each record's type and four for its length; all reference alleles are provisional,
/// since a cohort does not know which allele is the genome's.
const LAYOUT: u8 = 0x87;

#[derive(Default)]
pub struct PgenRecords {
    pub bytes: Vec<u8>,
    pub lengths: Vec<u32>,
}

/// The effect allele is ALT.
pub fn pgen_records(view: &View, job: &Job) -> Result<PgenRecords> {
    let encode = |variants, (buffers, dosages): &mut (StoreBuffers, Vec<f32>)| {
        let mut records = PgenRecords::default();
        dosages.resize(view.samples(), 0.0);
        for variant in variants {
            view.exact_dosages(variant, buffers, dosages)?;
            let start = records.bytes.len();
            vectorized!(_ => append_record(dosages, &mut records.bytes));
            records.lengths.push((records.bytes.len() - start) as u32);
        }
        Ok(records)
    };
    let mut records = PgenRecords::default();
    for part in view.map_ranges(view.block_dosage_variants(), job, encode)? {
        records.bytes.extend(part.bytes);
        records.lengths.extend(part.lengths);
    }
    Ok(records)
}

#[inline(always)]
fn append_record(dosages: &[f32], bytes: &mut Vec<u8>) {
    let (start, width) = (bytes.len(), row_bytes(dosages.len()));
    bytes.resize(start + width, 0);
    pack(dosages, &mut bytes[start..], |dosage| nearest_count(dosage) as u8 & 3);
    if let Some(last) = bytes[start..].last_mut() {
        *last &= 0xff >> (2 * (4 * width - dosages.len()));
    }
    let value = |dosage: f32| rounded(dosage * f32::from(UNIT)) as u16;
    let is_stored = |dosage: f32| !dosage.is_nan() & !value(dosage).is_multiple_of(UNIT);
    let stored = dosages.iter().filter(|&&dosage| is_stored(dosage)).count();
    if stored == 0 {
        return;
    }
    // Each value is written, and is kept only if it is to be stored: so one more needs room.
    bytes.resize(start + width + dosages.len().div_ceil(8) + 2 * stored + 2, 0);
    let (marks, values) = bytes[start + width..].split_at_mut(dosages.len().div_ceil(8));
    let (values, mut used) = (values.as_chunks_mut().0, 0);
    for (mark, eight) in marks.iter_mut().zip(dosages.chunks(8)) {
        for (bit, &dosage) in eight.iter().enumerate() {
            values[used] = value(dosage).to_le_bytes();
            *mark |= u8::from(is_stored(dosage)) << bit;
            used += usize::from(is_stored(dosage));
        }
    }
    bytes.truncate(bytes.len() - 2);
}

/// What precedes records of these lengths. Its own length depends only on their number.
pub fn pgen_header(samples: usize, lengths: &[u32]) -> Vec<u8> {
    let mut header = [MAGIC[0], MAGIC[1], VARIABLE_WIDTH].to_vec();
    header.extend([lengths.len(), samples].into_iter().flat_map(|n| (n as u32).to_le_bytes()));
    header.push(LAYOUT);
    let mut start = FIXED_BYTES + (8 * lengths.len().div_ceil(BLOCK) + 5 * lengths.len()) as u64;
    for block in lengths.chunks(BLOCK) {
        header.extend(start.to_le_bytes());
        start += block.iter().map(|&length| u64::from(length)).sum::<u64>();
    }
    for block in lengths.chunks(BLOCK) {
        header.extend(block.iter().map(|&length| match length as usize > row_bytes(samples) {
            true => RecordType::MARKED_DOSAGES.0,
            false => RecordType::PLAIN.0,
        }));
        header.extend(block.iter().flat_map(|length| length.to_le_bytes()));
    }
    header
}
