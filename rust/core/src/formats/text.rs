//! The records of a VCF.

use fearless_simd::{prelude::*, u8x64};
use memchr::memchr;

use super::calls::from_alleles;
use super::header::Header;
use super::sites::{Field, Site, Sites, UNUSUAL, expected, from_numbers, has_unusual, shown};
use crate::genotypes::MISSING;
use crate::{Error, Result, require, vectorized};

/// The length of the first line, if it is whole.
pub fn record_length(bytes: &[u8]) -> Option<usize> {
    memchr(b'\n', bytes).map(|end| end + 1)
}

/// A last line needs no line end if it stops where a cut could not have changed a call.
pub fn is_whole_without_end(line: &[u8]) -> bool {
    let cell = line.rsplit(|&byte| byte == b'\t').next().unwrap_or_default();
    line.trim_ascii().is_empty() || matches!(cell, [_, b'/' | b'|', _, ..])
}

pub fn parse(
    line: &[u8],
    header: &Header,
    threshold: f32,
    calls: &mut [i8],
    sites: &mut Sites,
) -> Result<()> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.trim_ascii().is_empty() {
        return Ok(());
    }
    require!(line[0] != b'#', "a second header. Join files with bcftools, or read them as a list.");
    let fields: Vec<&[u8]> = line.splitn(10, |&byte| byte == b'\t').collect();
    let &[chrom, position, id, reference, alternates, _, _, _, format, cells] = &fields[..] else {
        return Err(ragged(fields.len(), calls.len()));
    };
    let number = str::from_utf8(position).ok().and_then(|text| text.parse::<u64>().ok());
    let Some(position) = number.filter(|&number| number < 1 << 53) else {
        return Err(Error::Input(format!("{} is not a position.", shown(position))));
    };
    let mut alleles = vec![reference];
    alleles.extend(alternates.split(|&byte| byte == b',').filter(|_| alternates != b"."));
    let keys = format.split(|&byte| byte == b':').enumerate();
    let Some((field, place)) = keys.filter_map(|(at, key)| Some((Field::named(key)?, at))).min()
    else {
        sites.skipped += 1;
        return Ok(());
    };
    let site = Site { chrom, position, id, alleles };
    let record = Record { cells, field, place, alleles: site.allele_numbers(), threshold };
    sites.add(&site, calls, |alternate, calls| record.read(alternate, calls, &header.samples))
}

fn ragged(columns: usize, samples: usize) -> Error {
    Error::Input(format!(
        "the row has {columns} columns, and the header has {}. The file is ragged or truncated.",
        samples + 9
    ))
}

struct Record<'a> {
    cells: &'a [u8],
    field: Field,
    /// Of the field within a cell.
    place: usize,
    alleles: usize,
    threshold: f32,
}

impl Record<'_> {
    /// Nearly all cells begin like `0/1`, and those are decoded many at a time.
    fn read(&self, alternate: usize, calls: &mut [i8], samples: &[String]) -> Result<()> {
        let (cells, last) = (self.cells, calls.len() - 1);
        let is_usual = self.field == Field::Genotype && self.place == 0 && self.alleles <= 10;
        let (digits, wanted) = (self.alleles as u32, alternate as u32);
        let (words, rest) = cells.as_chunks::<4>();
        if let (true, &[one, mark, two]) = (is_usual && words.len() == last, rest) {
            calls[last] = usual_call([one, mark, two, b'\t'], b'\t', digits, wanted);
            if !vectorized!(_ => usual_calls(words, b'\t', digits, wanted, calls)) {
                return Ok(());
            }
        }
        let starts = vectorized!(simd => cell_starts(simd, cells, calls.len()));
        if starts.len() != calls.len() + 1 {
            return Err(ragged(starts.len() + 8, calls.len()));
        }
        calls.fill(UNUSUAL);
        if is_usual {
            let word = |&start: &u32| cells[start as usize..].first_chunk().copied();
            let words: Vec<_> =
                starts[..last].iter().map(|s| word(s).unwrap_or_default()).collect();
            vectorized!(_ => usual_calls(&words, b':', digits, wanted, calls));
        }
        let mut values = Vec::new();
        for (sample, call) in calls.iter_mut().enumerate().filter(|(_, call)| **call == UNUSUAL) {
            let cell = &cells[starts[sample] as usize..starts[sample + 1] as usize - 1];
            // A cell may leave out its last fields.
            let text = cell.split(|&byte| byte == b':').nth(self.place).unwrap_or(b".");
            *call = self.call(text, alternate, &mut values).ok_or_else(|| {
                let (name, due) = (&samples[sample], expected(self.field, self.alleles));
                Error::Input(format!("sample '{name}' has {}, which is not {due}.", shown(text)))
            })?;
        }
        Ok(())
    }

    fn call(&self, text: &[u8], alternate: usize, values: &mut Vec<f32>) -> Option<i8> {
        if self.field != Field::Genotype {
            values.clear();
            for number in str::from_utf8(text).ok()?.split(',') {
                values.push(if number == "." { f32::NAN } else { number.parse().ok()? });
            }
            return from_numbers(self.field, values, self.alleles, alternate, self.threshold);
        }
        let is_mark = |byte: &u8| matches!(byte, b'/' | b'|');
        // Since version 4.4 a mark may also stand before the first allele.
        let text = &text[usize::from(text.first().is_some_and(is_mark))..];
        let mut is_sound = true;
        let alleles = text.split(is_mark).map(|digits| {
            let is_number = (1..6).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
            let value = || digits.iter().fold(0, |sum, digit| 10 * sum + usize::from(digit - b'0'));
            let allele = is_number.then(value).filter(|&allele| allele < self.alleles);
            is_sound &= allele.is_some() || digits == b".";
            allele
        });
        Some(from_alleles(alleles, alternate)).filter(|_| is_sound)
    }
}

/// Returns whether any call is left [`UNUSUAL`].
#[inline(always)]
fn usual_calls(words: &[[u8; 4]], end: u8, alleles: u32, wanted: u32, calls: &mut [i8]) -> bool {
    for (call, &word) in calls.iter_mut().zip(words) {
        *call = usual_call(word, end, alleles, wanted);
    }
    has_unusual(calls)
}

/// Two one-digit alleles or two dots, a mark between them, and then a tab or `end`. Free of
/// branches, so that the compiler vectorises it.
#[inline(always)]
fn usual_call(word: [u8; 4], end: u8, alleles: u32, wanted: u32) -> i8 {
    let word = u32::from_le_bytes(word);
    let is = |shift: u32, byte: u8| word & 0xff << shift == u32::from(byte) << shift;
    let is_framed = (is(8, b'/') | is(8, b'|')) & (is(24, b'\t') | is(24, end));
    let digits = (word ^ 0x0030_0030) & 0x00ff_00ff;
    let (one, two) = (digits & 0xff, digits >> 16);
    let copies = i32::from(one == wanted) + i32::from(two == wanted);
    let otherwise = if is(0, b'.') & is(16, b'.') { MISSING } else { UNUSUAL };
    let call = if one.max(two) < alleles { copies } else { i32::from(otherwise) };
    (if is_framed { call } else { i32::from(UNUSUAL) }) as i8
}

/// Where each cell starts, and where one after the last would.
#[inline(always)]
fn cell_starts<S: Simd>(simd: S, cells: &[u8], samples: usize) -> Vec<u32> {
    let mut starts = Vec::with_capacity(samples + 1);
    starts.push(0);
    let (blocks, rest) = cells.as_chunks::<64>();
    let mut padded = [0; 64];
    padded[..rest.len()].copy_from_slice(rest);
    for (index, block) in blocks.iter().chain([&padded]).enumerate() {
        let mut tabs = u8x64::load_array_ref(simd, block).simd_eq(b'\t').to_bitmask();
        while tabs != 0 {
            starts.push(64 * index as u32 + tabs.trailing_zeros() + 1);
            tabs &= tabs - 1;
        }
    }
    starts.push(cells.len() as u32 + 1);
    starts
}
