//! The records of a BCF.

use super::calls::from_alleles;
use super::header::Header;
use super::sites::{Field, Site, Sites, UNUSUAL, expected, from_numbers, has_unusual};
use crate::genotypes::MISSING;
use crate::{Error, Result, require, vectorized};

const FLOAT: u8 = 5;
const CHARACTER: u8 = 7;
const END_OF_FLOATS: u32 = 0x7f80_0002;

/// The length of the first record, if it is whole.
pub fn record_length(bytes: &[u8]) -> Option<usize> {
    let mut cursor = Cursor(bytes);
    let length = (cursor.word()? as usize).checked_add(cursor.word()? as usize)?;
    cursor.take(length).map(|_| 8 + length)
}

pub fn parse(
    record: &[u8],
    header: &Header,
    threshold: f32,
    calls: &mut [i8],
    sites: &mut Sites,
) -> Result<()> {
    let damaged = || Error::Input("the record is damaged, or does not fit the header.".into());
    let (site, field) = layout(record, header).ok_or_else(damaged)?;
    let Some((field, values)) = field.filter(|(_, values)| !values.bytes.is_empty()) else {
        sites.skipped += 1;
        return Ok(());
    };
    let is_typed = if field == Field::Genotype { values.kind <= 3 } else { values.kind == FLOAT };
    require!(is_typed, "GT must be stored as integers, and GP and DS as real numbers.");
    let (alleles, width) = (site.allele_numbers(), values.bytes.len() / calls.len());
    sites.add(&site, calls, |alternate, calls| {
        if values.kind == 1 && width == 2 && alleles < 60 {
            let (pairs, most, wanted) =
                (values.bytes.as_chunks().0, alleles as u8, alternate as u8);
            if !vectorized!(_ => usual_calls(pairs, most, wanted, calls)) {
                return Ok(());
            }
        } else {
            calls.fill(UNUSUAL);
        }
        let mut numbers = Vec::new();
        let cells = calls.iter_mut().zip(values.bytes.chunks(width)).zip(&header.samples);
        for ((call, cell), name) in cells.filter(|((call, _), _)| **call == UNUSUAL) {
            let found = if field == Field::Genotype {
                genotype(cell, values.size, alleles, alternate)
            } else {
                let words = cell.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
                numbers.clear();
                numbers.extend(words.take_while(|&w| w != END_OF_FLOATS).map(f32::from_bits));
                from_numbers(field, &numbers, alleles, alternate, threshold)
            };
            let due = || expected(field, alleles);
            *call =
                found.ok_or_else(|| Error::Input(format!("sample '{name}' lacks {}.", due())))?;
        }
        Ok(())
    })
}

/// The site, and the field that holds its calls.
fn layout<'a>(
    record: &'a [u8],
    header: &'a Header,
) -> Option<(Site<'a>, Option<(Field, Typed<'a>)>)> {
    let mut cursor = Cursor(record);
    let (shared, _) = (cursor.word()?, cursor.word()?);
    let mut fixed = Cursor(cursor.take(shared as usize)?);
    let chrom = header.contigs.get(&(fixed.word()? as usize))?.as_bytes();
    let position = u64::from(fixed.word()?.wrapping_add(1));
    fixed.take(8)?;
    let (alleles, sizes) = (fixed.word()? >> 16, fixed.word()?);
    let (samples, fields) = (sizes as usize & 0xff_ffff, sizes >> 24);
    let id = fixed.text()?;
    let alleles = (0..alleles).map(|_| fixed.text()).collect::<Option<_>>()?;
    let mut best: Option<(Field, Typed)> = None;
    for _ in 0..fields {
        let (key, values) = (header.keys.get(&cursor.count()?)?, cursor.typed(samples)?);
        let field = Field::named(key.as_bytes());
        if let Some(field) = field.filter(|&f| best.as_ref().is_none_or(|best| f < best.0)) {
            best = Some((field, values));
        }
    }
    let is_whole = cursor.0.is_empty() && (fields == 0 || samples == header.samples.len());
    is_whole.then_some((Site { chrom, position, id, alleles }, best))
}

/// An allele is stored as twice its number plus two, and perhaps one more for its phase. Returns
/// whether any call is left [`UNUSUAL`].
#[inline(always)]
fn usual_calls(pairs: &[[u8; 2]], alleles: u8, wanted: u8, calls: &mut [i8]) -> bool {
    for (call, pair) in calls.iter_mut().zip(pairs) {
        let (one, two) = ((pair[0] >> 1).wrapping_sub(1), (pair[1] >> 1).wrapping_sub(1));
        let copies = i8::from(one == wanted) + i8::from(two == wanted);
        let otherwise = if one.min(two) == u8::MAX { MISSING } else { UNUSUAL };
        *call = if one.max(two) < alleles { copies } else { otherwise };
    }
    has_unusual(calls)
}

fn genotype(cell: &[u8], size: usize, alleles: usize, alternate: usize) -> Option<i8> {
    let (absent, mut is_sound) = (1 << (8 * size - 1), true);
    let stored = cell.chunks(size).map(unsigned).take_while(|&value| value != absent + 1);
    let numbers = stored.map(|value| {
        let allele = (value >> 1).checked_sub(1).filter(|_| value != absent);
        is_sound &= value <= absent && allele.is_none_or(|allele| allele < alleles);
        allele
    });
    Some(from_alleles(numbers, alternate)).filter(|_| is_sound)
}

fn unsigned(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

struct Typed<'a> {
    kind: u8,
    /// Of one value.
    size: usize,
    bytes: &'a [u8],
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn word(&mut self) -> Option<u32> {
        self.take(4).map(|bytes| unsigned(bytes) as u32)
    }

    /// One integer, after the byte that gives its size.
    fn count(&mut self) -> Option<usize> {
        match self.take(1)?[0] {
            mark @ 0x11..=0x13 => self.take(1 << (mark - 0x11)).map(unsigned),
            _ => None,
        }
    }

    /// As many vectors as `repeats`, of one type and length.
    fn typed(&mut self, repeats: usize) -> Option<Typed<'a>> {
        let mark = self.take(1)?[0];
        let length = if mark >> 4 == 15 { self.count()? } else { usize::from(mark >> 4) };
        let (kind, size) = match mark & 15 {
            0 => (0, 0),
            kind @ (1 | CHARACTER) => (kind, 1),
            2 => (2, 2),
            kind @ (3 | FLOAT) => (kind, 4),
            _ => return None,
        };
        Some(Typed { kind, size, bytes: self.take(length.checked_mul(size * repeats)?)? })
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let text = self.typed(1).filter(|text| text.kind == CHARACTER || text.bytes.is_empty())?;
        text.bytes.split(|&byte| byte == 0).next()
    }
}
