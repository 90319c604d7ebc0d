//! The hard calls of a record, decoded straight into the coding of a .bed.

use super::header::RecordType;
use crate::formats::cursor::{Cursor, Parsed, ensure, field};

/// The .bed's code for each of a .pgen's: no ALT, one, two, and missing.
const BED_CODES: [u8; 4] = [0b11, 0b10, 0b00, 0b01];
pub const HETEROZYGOUS: u8 = BED_CODES[1];
const LOW_BITS: u8 = 0x55;
/// The samples of a difflist that are counted from one that is written in full.
const GROUP: usize = 64;

#[inline(always)]
pub fn code_at(codes: &[u8], sample: usize) -> u8 {
    codes[sample / 4] >> (2 * (sample % 4)) & 3
}

#[inline(always)]
fn set_code(codes: &mut [u8], sample: usize, code: u8) {
    let (byte, shift) = (&mut codes[sample / 4], 2 * (sample % 4));
    *byte = *byte & !(3 << shift) | code << shift;
}

/// A rising list of samples, each perhaps with a call.
pub struct Difflist<'a> {
    pub length: usize,
    samples: usize,
    firsts: Cursor<'a>,
    /// The bytes of the steps within each group but the last, less one for each step.
    sizes: &'a [u8],
    calls: &'a [u8],
}

impl<'a> Difflist<'a> {
    #[inline(always)]
    pub fn begin(record: &mut Cursor<'a>, samples: usize, has_calls: bool) -> Parsed<Self> {
        let length = record.varint()?;
        ensure(length <= samples, "it lists more samples than there are")?;
        let groups = length.div_ceil(GROUP);
        let firsts = Cursor(record.take(groups * Self::sample_bytes(samples))?);
        let sizes = record.take(groups.saturating_sub(1))?;
        let calls = record.take(if has_calls { length.div_ceil(4) } else { 0 })?;
        Ok(Self { length, samples, firsts, sizes, calls })
    }

    /// PLINK 2 takes the bytes of the count, and not of the highest sample: 256 samples take two.
    fn sample_bytes(samples: usize) -> usize {
        samples.max(1).ilog2() as usize / 8 + 1
    }

    /// Passes over the rest of the list.
    #[inline(always)]
    pub fn skip(&self, record: &mut Cursor) -> Parsed<()> {
        record.take(self.sizes.iter().map(|&size| usize::from(size) + GROUP - 1).sum())?;
        (GROUP * self.sizes.len() + 1..self.length).try_for_each(|_| record.varint().map(drop))
    }

    /// Reads the rest of the list, and visits each entry's number and sample.
    #[inline(always)]
    pub fn walk(mut self, record: &mut Cursor, mut visit: impl FnMut(usize, usize)) -> Parsed<()> {
        let mut steps = *record;
        for first in (0..self.length).step_by(GROUP) {
            let mut sample = self.firsts.number(Self::sample_bytes(self.samples))?;
            for entry in first..self.length.min(first + GROUP) {
                if entry > first {
                    sample += steps.varint()?;
                }
                ensure(sample < self.samples, "it lists a sample that does not exist")?;
                visit(entry, sample);
            }
        }
        *record = steps;
        Ok(())
    }
}

/// For an LD-compressed record, `codes` come with the calls of its base.
#[inline(always)]
pub fn decode_main(
    kind: RecordType,
    record: &mut Cursor,
    samples: usize,
    codes: &mut [u8],
) -> Parsed<()> {
    match kind.compression() {
        0 => {
            for (code, &byte) in codes.iter_mut().zip(record.take(samples.div_ceil(4))?) {
                *code = !(byte ^ (byte >> 1 & LOW_BITS));
            }
            return Ok(());
        }
        1 => {
            let pair = record.number(1)?;
            ensure(matches!(pair, 1 | 2 | 3 | 5 | 6 | 9), "it names no pair of genotypes")?;
            let [low, high] = [BED_CODES[pair / 4], BED_CODES[pair / 4 + pair % 4]];
            spread_bits(record.take(samples.div_ceil(8))?, low, high, codes);
        }
        2 | 3 => {}
        5 => {
            codes.copy_from_slice(record.take(codes.len())?);
            return Ok(());
        }
        common => codes.fill(BED_CODES[usize::from(common & 3)] * LOW_BITS),
    }
    let list = Difflist::begin(record, samples, true)?;
    let calls = list.calls;
    list.walk(record, |entry, sample| {
        set_code(codes, sample, BED_CODES[usize::from(code_at(calls, entry))]);
    })?;
    if kind.compression() == 3 {
        for byte in codes {
            let homozygous = !(*byte ^ *byte >> 1) & LOW_BITS;
            *byte ^= homozygous | homozygous << 1;
        }
    }
    Ok(())
}

/// Gives each sample one of two codes, by its bit.
#[inline(always)]
fn spread_bits(bits: &[u8], clear: u8, set: u8, codes: &mut [u8]) {
    let eight = |byte: u8| {
        let mut spread = u16::from(byte);
        spread = (spread | spread << 4) & 0x0f0f;
        spread = (spread | spread << 2) & 0x3333;
        spread = (spread | spread << 1) & 0x5555;
        ((u16::from(clear) * 0x5555) ^ (spread * u16::from(clear ^ set))).to_le_bytes()
    };
    let (pairs, last) = codes.as_chunks_mut::<2>();
    pairs.iter_mut().zip(bits).for_each(|(pair, &byte)| *pair = eight(byte));
    if let [last] = last {
        *last = eight(bits[pairs.len()])[0];
    }
}

/// Turns the counts of all ALT alleles together into those of one. A call that no patch mentions is
/// of the first.
pub fn split_alleles(
    patches: Option<&mut Cursor>,
    samples: usize,
    alternates: usize,
    allele: usize,
    codes: &mut [u8],
) -> Parsed<()> {
    let together = codes.to_vec();
    if allele > 1 {
        for byte in &mut *codes {
            let missing = *byte & !(*byte >> 1) & LOW_BITS;
            *byte = !(missing << 1);
        }
    }
    let Some(record) = patches else { return Ok(()) };
    let layouts = record.number(1)?;
    for (copies, layout) in [(1, layouts & 15), (2, layouts >> 4)] {
        let patched = patched_samples(record, layout, &together, samples, BED_CODES[copies])?;
        // With two ALT alleles, a patched pair's second is always the second ALT.
        let is_one_bit = copies == 2 && alternates == 2;
        let (fields, least) = (if is_one_bit { 1 } else { copies }, 3 - copies);
        let bits = bits_for(alternates + 1 - least);
        let values = record.take((patched.len() * fields * bits).div_ceil(8))?;
        for (entry, &sample) in patched.iter().enumerate() {
            let mut count = usize::from(is_one_bit && allele == 2);
            for place in entry * fields..(entry + 1) * fields {
                let called = least + field(values, bits, place) as usize;
                ensure(called <= alternates, "it calls an allele that the .pvar does not have")?;
                count += usize::from(called == allele);
            }
            set_code(codes, sample, BED_CODES[count]);
        }
    }
    Ok(())
}

/// The width of a field that tells so many values apart.
fn bits_for(values: usize) -> usize {
    [0, 1, 2, 4, 8, 16].into_iter().find(|bits| values <= 1 << bits).unwrap_or(24)
}

fn patched_samples(
    record: &mut Cursor,
    layout: usize,
    codes: &[u8],
    samples: usize,
    code: u8,
) -> Parsed<Vec<usize>> {
    let mut patched = Vec::new();
    match layout {
        0 => {
            let alike = || (0..samples).filter(|&sample| code_at(codes, sample) == code);
            let marks = record.take(alike().count().div_ceil(8))?;
            let marked = alike().enumerate().filter(|&(place, _)| field(marks, 1, place) == 1);
            patched.extend(marked.map(|(_, sample)| sample));
        }
        1 => Difflist::begin(record, samples, false)?.walk(record, |_, s| patched.push(s))?,
        15 => {}
        _ => return Err("its further alleles are in an unknown layout"),
    }
    Ok(patched)
}
