//! The records of a BCF.

use super::calls::from_alleles;
use super::header::Header;
use super::record::{Cells, Field, Reader, UNREAD};
use super::sites::{Site, UNUSUAL, has_unusual};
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

pub fn parse(bytes: &[u8], reader: &mut Reader) -> Result<()> {
    let damaged = || Error::Input("the record is damaged, or does not fit the header.".into());
    let (site, record) = layout(bytes, reader.header).ok_or_else(damaged)?;
    let [genotypes, dosages, haplotypes, probabilities, ..] = &record.fields;
    let mut reals = [dosages, haplotypes, probabilities].into_iter().flatten();
    require!(
        genotypes.as_ref().is_none_or(|values| values.kind <= 3) && reals.all(|v| v.kind <= FLOAT),
        "GT must be stored as integers, and DS, HDS and GP as numbers."
    );
    reader.add(&site, &record)
}

struct Record<'a> {
    fields: [Option<Typed<'a>>; Field::KEYS.len()],
    alleles: usize,
    samples: &'a [String],
}

impl Record<'_> {
    fn cell(&self, field: Field, sample: usize) -> Typed<'_> {
        let values = self.fields[field as usize].unwrap_or(Typed { kind: 1, size: 1, bytes: &[] });
        let width = values.bytes.len() / self.samples.len();
        Typed { bytes: &values.bytes[sample * width..][..width], ..values }
    }

    /// GT as two bytes for each sample, which it nearly always is.
    fn pairs(&self) -> Option<&[[u8; 2]]> {
        let values = self.fields[Field::Genotype as usize]?;
        let is_usual = values.kind == 1 && values.bytes.len() == 2 * self.samples.len();
        is_usual.then_some(values.bytes.as_chunks().0)
    }
}

impl Cells for Record<'_> {
    fn has(&self, field: Field) -> bool {
        self.fields[field as usize].is_some()
    }

    fn calls(&self, alternate: usize, calls: &mut [i8]) -> Result<()> {
        if let Some(pairs) = self.pairs().filter(|_| self.alleles < 60) {
            let (most, wanted) = (self.alleles as u8, alternate as u8);
            if !vectorized!(_ => usual_calls(pairs, most, wanted, calls)) {
                return Ok(());
            }
        } else {
            calls.fill(UNUSUAL);
        }
        for (sample, call) in calls.iter_mut().enumerate().filter(|(_, call)| **call == UNUSUAL) {
            let cell = self.cell(Field::Genotype, sample);
            *call = genotype(cell, self.alleles, alternate).ok_or_else(|| {
                let (name, due) = (&self.samples[sample], Field::Genotype.expected(self.alleles));
                Error::Input(format!("sample '{name}' lacks {due}."))
            })?;
        }
        Ok(())
    }

    fn plain_dosages(&self, dosages: &mut [f32]) -> Result<()> {
        let is_plain =
            |values: &Typed| values.kind == FLOAT && values.bytes.len() == 4 * dosages.len();
        let values = self.fields[Field::Dosage as usize].filter(is_plain);
        let Some(values) = values.filter(|_| self.pairs().is_some() || !self.has(Field::Genotype))
        else {
            dosages.fill(UNREAD);
            return Ok(());
        };
        vectorized!(_ => {
            for (dosage, &word) in dosages.iter_mut().zip(values.bytes.as_chunks().0) {
                let value = f32::from_le_bytes(word);
                *dosage = if (0.0..=2.0).contains(&value) { value } else { UNREAD };
            }
            for (dosage, pair) in dosages.iter_mut().zip(self.pairs().unwrap_or_default()) {
                *dosage = if pair[1] < 0x80 { *dosage } else { UNREAD };
            }
        });
        Ok(())
    }

    fn numbers(&self, field: Field, sample: usize, values: &mut Vec<f32>) -> Option<()> {
        let cell = self.cell(field, sample);
        values.clear();
        if cell.kind == FLOAT {
            let words = cell.bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
            values.extend(words.take_while(|&word| word != END_OF_FLOATS).map(f32::from_bits));
        } else {
            let is_known = |value| value < cell.absent();
            values.extend(cell.integers().map(|v| if is_known(v) { v as f32 } else { f32::NAN }));
        }
        (cell.kind != CHARACTER).then_some(())
    }

    fn ploidy(&self, sample: usize) -> Option<usize> {
        let cell = self.cell(Field::Genotype, sample);
        let is_called = cell.integers().any(|value| (2..cell.absent()).contains(&value));
        Some(cell.integers().count()).filter(|&count| count > 1 || is_called)
    }

    fn perhaps_unread(&self) -> Vec<usize> {
        let samples = self.samples.len();
        let depths = [Field::Depth, Field::LeastDepth].map(|field| self.fields[field as usize]);
        let cells = depths
            .iter()
            .flatten()
            .flat_map(|v| v.bytes.chunks(v.bytes.len() / samples).enumerate());
        let is_unphased = |sample: &usize| {
            self.cell(Field::Genotype, *sample).integers().skip(1).all(|value| value & 1 == 0)
        };
        cells
            .filter(|(_, cell)| cell[0] == 0)
            .map(|(sample, _)| sample)
            .filter(is_unphased)
            .collect()
    }

    fn fault(&self, _: Field, _: usize) -> String {
        "lacks".into()
    }
}

fn layout<'a>(record: &'a [u8], header: &'a Header) -> Option<(Site<'a>, Record<'a>)> {
    let mut cursor = Cursor(record);
    let (shared, _) = (cursor.word()?, cursor.word()?);
    let mut fixed = Cursor(cursor.take(shared as usize)?);
    let chrom = header.contigs.get(&(fixed.word()? as usize))?.as_bytes();
    let position = u64::from(fixed.word()?.wrapping_add(1));
    let end = (position + u64::from(fixed.word()?)).saturating_sub(1);
    fixed.take(4)?;
    let (alleles, sizes) = (fixed.word()? >> 16, fixed.word()?);
    let (samples, fields) = (sizes as usize & 0xff_ffff, sizes >> 24);
    let id = fixed.text()?;
    let alleles = (0..alleles).map(|_| fixed.text()).collect::<Option<_>>()?;
    let mut found = [None; Field::KEYS.len()];
    for _ in 0..fields {
        let (key, values) = (header.keys.get(&cursor.count()?)?, cursor.typed(samples)?);
        if let Some(field) = Field::place_of(key.as_bytes()).filter(|_| !values.bytes.is_empty()) {
            found[field] = Some(values);
        }
    }
    let is_whole = cursor.0.is_empty() && (fields == 0 || samples == header.samples.len());
    let site = Site { chrom, position, end, id, alleles };
    let record = Record { fields: found, alleles: site.allele_numbers(), samples: &header.samples };
    is_whole.then_some((site, record))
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

fn genotype(cell: Typed, alleles: usize, alternate: usize) -> Option<i8> {
    let (absent, mut is_sound) = (cell.absent(), true);
    let numbers = cell.integers().map(|value| {
        let allele = (value >> 1).checked_sub(1).filter(|_| value != absent);
        is_sound &= value <= absent && allele.is_none_or(|allele| allele < alleles);
        allele
    });
    let call = from_alleles(numbers, alternate);
    is_sound.then_some(call)
}

fn unsigned(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

#[derive(Clone, Copy)]
struct Typed<'a> {
    kind: u8,
    /// Of one value.
    size: usize,
    bytes: &'a [u8],
}

impl Typed<'_> {
    /// The integer that marks a missing value. The next one ends a short vector.
    fn absent(&self) -> usize {
        1 << (8 * self.size - 1)
    }

    fn integers(&self) -> impl Iterator<Item = usize> {
        self.bytes.chunks(self.size).map(unsigned).take_while(|&value| value != self.absent() + 1)
    }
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
