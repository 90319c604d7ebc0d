//! What the records of VCF and BCF become: one variant for each alternate allele.

use std::io::Write;

use super::Rows;
use super::calls::{HALF, from_dosage, from_probabilities};
use super::rows::reserve;
use crate::genotypes::MISSING;
use crate::{Result, require};

/// The most that BCF can hold.
const MOST_ALLELES: usize = 65_535;

/// The fields that calls are taken from. Of those that a record has, the first is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Genotype,
    Probabilities,
    Dosage,
}

impl Field {
    pub fn named(key: &[u8]) -> Option<Self> {
        match key {
            b"GT" => Some(Self::Genotype),
            b"GP" => Some(Self::Probabilities),
            b"DS" => Some(Self::Dosage),
            _ => None,
        }
    }
}

/// The code that a quick look at a call gives when the call needs a careful one.
pub const UNUSUAL: i8 = i8::MIN;

#[inline(always)]
pub fn has_unusual(calls: &[i8]) -> bool {
    calls.iter().fold(0, |least, &call| call.min(least)) == UNUSUAL
}

pub struct Site<'a> {
    pub chrom: &'a [u8],
    pub position: u64,
    pub id: &'a [u8],
    /// The reference first. A site with no alternate allele has the reference alone.
    pub alleles: Vec<&'a [u8]>,
}

impl Site<'_> {
    /// How many alleles calls may refer to. Valid files have `0/1` where no alternate is named.
    pub fn allele_numbers(&self) -> usize {
        self.alleles.len().max(2)
    }
}

pub struct Sites {
    pub rows: Rows,
    /// A line for each variant: chromosome, position, ID, alternate and reference, between tabs.
    pub table: Vec<u8>,
    /// The records with no field that holds calls.
    pub skipped: u64,
}

impl Sites {
    pub fn new(samples: usize) -> Self {
        Self { rows: Rows::new(samples), table: Vec::new(), skipped: 0 }
    }

    /// `read(alternate, calls)` fills in each sample's call for that allele.
    pub fn add(
        &mut self,
        site: &Site,
        calls: &mut [i8],
        mut read: impl FnMut(usize, &mut [i8]) -> Result<()>,
    ) -> Result<()> {
        let is_word = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_graphic);
        require!(is_word(site.chrom), "{} is not the name of a chromosome.", shown(site.chrom));
        let is_text = str::from_utf8(site.id).is_ok_and(|id| !id.contains(char::is_control));
        require!(is_text, "the ID {} is not UTF-8 text.", shown(site.id));
        require!((1..=MOST_ALLELES).contains(&site.alleles.len()), "too many alleles, or none.");
        for &allele in &site.alleles {
            let is_allele = is_word(allele) && allele != b"." && !allele.contains(&b',');
            require!(is_allele, "{} is not an allele.", shown(allele));
        }
        for alternate in 1..site.allele_numbers() {
            read(alternate, calls)?;
            if site.alleles.len() == 1 {
                // The call is of an allele that the record does not name.
                calls.iter_mut().filter(|call| **call > 0).for_each(|call| *call = HALF);
            }
            self.rows.push(calls)?;
            let counted = site.alleles.get(alternate).copied().unwrap_or(b".");
            let words = [site.id, counted, site.alleles[0]];
            reserve(
                &mut self.table,
                site.chrom.len() + words.map(<[u8]>::len).iter().sum::<usize>(),
            )?;
            self.table.extend_from_slice(site.chrom);
            write!(self.table, "\t{}", site.position).expect("a vector takes every write");
            for word in words {
                self.table.push(b'\t');
                self.table.extend_from_slice(word);
            }
            self.table.push(b'\n');
        }
        Ok(())
    }

    pub fn append(&mut self, later: &Self) -> Result<()> {
        reserve(&mut self.table, later.table.len())?;
        self.table.extend_from_slice(&later.table);
        self.skipped += later.skipped;
        self.rows.append(&later.rows)
    }
}

/// A call from one sample's GP or DS values, or `None` if they cannot be such values.
#[inline]
pub fn from_numbers(
    field: Field,
    values: &[f32],
    alleles: usize,
    alternate: usize,
    threshold: f32,
) -> Option<i8> {
    let most = if field == Field::Dosage { 2.01 } else { 1.01 };
    if values.iter().all(|value| value.is_nan()) {
        Some(MISSING)
    } else if values.iter().any(|&value| value < 0.0 || value > most) {
        None
    } else if field == Field::Dosage {
        (values.len() == alleles - 1).then(|| from_dosage(values[alternate - 1], threshold))
    } else {
        Some(from_probabilities(values, alleles, alternate, threshold))
    }
}

/// What a field must hold, for a message.
pub fn expected(field: Field, alleles: usize) -> String {
    match field {
        Field::Genotype => format!("a genotype (GT) of alleles 0 to {}", alleles - 1),
        Field::Probabilities => "a list of probabilities (GP) from 0 to 1".into(),
        Field::Dosage => "a dosage (DS) from 0 to 2 for each alternate allele".into(),
    }
}

pub fn shown(text: &[u8]) -> String {
    format!("'{}'", String::from_utf8_lossy(&text[..text.len().min(40)]).escape_debug())
}
