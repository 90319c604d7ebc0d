//! The records of a VCF.

use std::cell::OnceCell;

use memchr::{memchr, memchr_iter, memmem};

use super::calls::from_alleles;
use super::record::{Cells, Field, Reader};
use super::sites::{MOST_BASES, Site, UNUSUAL, shown};
use super::usual::{cell_starts, usual_call, usual_calls, usual_dosage};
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

/// Whether the start of a line shows that it has more bases than a record may.
pub fn is_overlong(start: &[u8]) -> bool {
    let most = 2 * MOST_BASES;
    start.len() > most && memchr_iter(b'\t', &start[..most]).nth(4).is_none()
}

pub fn parse(line: &[u8], reader: &mut Reader) -> Result<()> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.trim_ascii().is_empty() {
        return Ok(());
    }
    require!(line[0] != b'#', "a second header. Join files with bcftools, or read them as a list.");
    let fields: Vec<&[u8]> = line.splitn(10, |&byte| byte == b'\t').collect();
    let samples = &reader.header.samples[..];
    let &[chrom, position, id, reference, alternates, _, _, info, format, cells] = &fields[..]
    else {
        return Err(ragged(fields.len(), samples.len()));
    };
    let Some(position) = as_position(position) else {
        return Err(Error::Input(format!("{} is not a position.", shown(position))));
    };
    let mut alleles = vec![reference];
    alleles.extend(alternates.split(|&byte| byte == b',').filter(|_| alternates != b"."));
    let mut places = [None; Field::KEYS.len()];
    for (place, key) in format.split(|&byte| byte == b':').enumerate() {
        if let Some(field) = Field::place_of(key) {
            places[field].get_or_insert(place);
        }
    }
    let end = (position + reference.len() as u64).saturating_sub(1);
    let mut site = Site { chrom, position, end, id, alleles };
    if site.alternates().next().is_none() {
        let given = info.split(|&byte| byte == b';').find_map(|item| item.strip_prefix(b"END="));
        site.end = given.and_then(as_position).unwrap_or(end);
    }
    let alleles = site.allele_numbers();
    reader.add(&site, &Record { cells, places, alleles, samples, starts: OnceCell::new() })
}

fn as_position(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.parse().ok().filter(|&number| number < 1 << 53)
}

/// NaN for a dot. Short plain decimals skip the general parser, which takes most of the time.
#[inline]
fn as_number(text: &[u8]) -> Option<f32> {
    const SCALES: [f32; 7] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6];
    match text {
        b"." => Some(f32::NAN),
        [unit @ b'0'..=b'9'] => Some(f32::from(unit - b'0')),
        [unit @ b'0'..=b'9', b'.', rest @ ..]
            if rest.len() < SCALES.len() && rest.iter().all(u8::is_ascii_digit) =>
        {
            let add = |sum: u32, digit: &u8| 10 * sum + u32::from(digit - b'0');
            Some(rest.iter().fold(add(0, unit), add) as f32 / SCALES[rest.len()])
        }
        _ => str::from_utf8(text).ok()?.parse().ok(),
    }
}

fn ragged(columns: usize, samples: usize) -> Error {
    Error::Input(format!(
        "the row has {columns} columns, and the header has {}. The file is ragged or truncated.",
        samples + 9
    ))
}

struct Record<'a> {
    cells: &'a [u8],
    /// Of each field within a cell.
    places: [Option<usize>; Field::KEYS.len()],
    alleles: usize,
    samples: &'a [String],
    starts: OnceCell<Vec<u32>>,
}

fn is_mark(byte: &u8) -> bool {
    matches!(byte, b'/' | b'|')
}

impl Cells for Record<'_> {
    fn has(&self, field: Field) -> bool {
        self.places[field as usize].is_some()
    }

    /// Nearly all cells begin like `0/1`, and those are decoded many at a time.
    fn calls(&self, alternate: usize, calls: &mut [i8]) -> Result<()> {
        let (cells, last) = (self.cells, calls.len() - 1);
        let is_usual = self.places[Field::Genotype as usize] == Some(0) && self.alleles <= 10;
        let (digits, wanted) = (self.alleles as u32, alternate as u32);
        let (words, rest) = cells.as_chunks::<4>();
        if let (true, &[one, mark, two]) = (is_usual && words.len() == last, rest) {
            calls[last] = usual_call([one, mark, two, b'\t'], b'\t', digits, wanted);
            if !vectorized!(_ => usual_calls(words, b'\t', digits, wanted, calls)) {
                return Ok(());
            }
        }
        let starts = self.whole_starts()?;
        calls.fill(UNUSUAL);
        if is_usual {
            let words: Vec<_> = starts[..last].iter().map(|&s| self.word(s as usize)).collect();
            vectorized!(_ => usual_calls(&words, b':', digits, wanted, calls));
        }
        for (sample, call) in calls.iter_mut().enumerate().filter(|(_, call)| **call == UNUSUAL) {
            *call = self.call(self.text(Field::Genotype, sample), alternate).ok_or_else(|| {
                let (name, field) = (&self.samples[sample], Field::Genotype);
                let (fault, due) = (self.fault(field, sample), field.expected(self.alleles));
                Error::Input(format!("sample '{name}' {fault} {due}."))
            })?;
        }
        Ok(())
    }

    fn plain_dosages(&self, dosages: &mut [f32]) -> Result<()> {
        let starts = self.whole_starts()?[..dosages.len()].iter().map(|&start| start as usize);
        let words: Vec<[u8; 8]> = match self.places[..2] {
            [None, Some(0)] => starts.map(|start| self.word(start)).collect(),
            [Some(0), Some(1)] => starts.map(|start| self.after_call(start, 0)).collect(),
            [Some(0), Some(at)] => starts.map(|start| self.after_call(start, at - 1)).collect(),
            _ => vec![[0; 8]; dosages.len()],
        };
        vectorized!(_ => for (dosage, &word) in dosages.iter_mut().zip(&words) {
            *dosage = usual_dosage(word);
        });
        Ok(())
    }

    fn numbers(&self, field: Field, sample: usize, values: &mut Vec<f32>) -> Option<()> {
        values.clear();
        for number in self.text(field, sample).split(|&byte| byte == b',') {
            values.push(as_number(number)?);
        }
        Some(())
    }

    fn ploidy(&self, sample: usize) -> Option<usize> {
        let text = self.text(Field::Genotype, sample);
        (text != b".").then(|| 1 + text.iter().skip(1).filter(|byte| is_mark(byte)).count())
    }

    fn perhaps_unread(&self) -> Vec<usize> {
        let zeros = [b":0:", b":0\t"].into_iter().flat_map(|z| memmem::find_iter(self.cells, z));
        let sample_at = |place| self.starts().partition_point(|&start| start as usize <= place) - 1;
        let samples = zeros.map(sample_at).chain([self.samples.len() - 1]);
        samples.filter(|&sample| !self.text(Field::Genotype, sample).contains(&b'|')).collect()
    }

    fn fault(&self, field: Field, sample: usize) -> String {
        format!("has {}, which is not", shown(self.text(field, sample)))
    }
}

impl Record<'_> {
    fn starts(&self) -> &[u32] {
        let find = || vectorized!(simd => cell_starts(simd, self.cells, self.samples.len()));
        self.starts.get_or_init(find)
    }

    fn whole_starts(&self) -> Result<&[u32]> {
        let (starts, samples) = (self.starts(), self.samples.len());
        if starts.len() == samples + 1 {
            Ok(starts)
        } else {
            Err(ragged(starts.len() + 8, samples))
        }
    }

    /// A cell may leave out its last fields.
    fn text(&self, field: Field, sample: usize) -> &[u8] {
        let starts = self.starts();
        let cell = &self.cells[starts[sample] as usize..starts[sample + 1] as usize - 1];
        let place = self.places[field as usize];
        place.and_then(|place| cell.split(|&byte| byte == b':').nth(place)).unwrap_or(b".")
    }

    /// Zeros near the end of the line.
    #[inline(always)]
    fn word<const N: usize>(&self, start: usize) -> [u8; N] {
        self.cells.get(start..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }

    /// What follows a diploid GT and so many more fields; zeros after any other GT.
    #[inline(always)]
    fn after_call(&self, start: usize, fields: usize) -> [u8; 8] {
        let [one, mark, two, mut end] = self.word(start);
        if !(is_mark(&mark) & (one >= b'.') & (two >= b'.') & (one.max(two) <= b'9')) {
            return [0; 8];
        }
        let mut next = start + 4;
        for _ in 0..fields {
            let rest = &self.cells[next..];
            match rest.iter().position(|&byte| byte == b':' || byte == b'\t') {
                Some(length) if end == b':' => (end, next) = (rest[length], next + length + 1),
                _ => return [0; 8],
            }
        }
        match end {
            b':' => self.word(next),
            b'\t' => *b".\t      ",
            _ => [0; 8],
        }
    }

    fn call(&self, text: &[u8], alternate: usize) -> Option<i8> {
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
        let call = from_alleles(alleles, alternate);
        is_sound.then_some(call)
    }
}
