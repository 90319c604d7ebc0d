//! What the records of VCF and BCF become: one variant for each alternate allele.

use std::io::Write;

use super::Rows;
use crate::base::memory::reserve;
use crate::{Error, Result, require};

/// The most that BCF can hold.
const MOST_ALLELES: usize = 65_535;
/// Of all the alleles of one record, together.
pub const MOST_BASES: usize = 10_000_000;

/// The code that a quick look at a call gives when the call needs a careful one.
pub const UNUSUAL: i8 = i8::MIN;

#[inline(always)]
pub fn has_unusual(calls: &[i8]) -> bool {
    calls.iter().fold(0, |least, &call| call.min(least)) == UNUSUAL
}

pub struct Site<'a> {
    pub chrom: &'a [u8],
    pub position: u64,
    /// The last base that the record speaks of.
    pub end: u64,
    pub id: &'a [u8],
    /// The reference first. A site with no alternate allele has the reference alone.
    pub alleles: Vec<&'a [u8]>,
}

/// A gVCF's stand-in for any allele that the record does not name.
fn is_unnamed(allele: &[u8]) -> bool {
    matches!(allele, b"<NON_REF>" | b"<*>" | b"<X>")
}

pub fn overlong() -> Error {
    Error::Input(format!("a record's alleles are past the limit of {MOST_BASES} bases."))
}

impl Site<'_> {
    /// How many alleles calls may refer to. Valid files have `0/1` where no alternate is named.
    pub fn allele_numbers(&self) -> usize {
        self.alleles.len().max(2)
    }

    pub fn alternates(&self) -> impl Iterator<Item = usize> {
        (1..self.alleles.len()).filter(|&number| !is_unnamed(self.alleles[number]))
    }

    pub fn unnamed_allele(&self) -> Option<usize> {
        (1..self.alleles.len()).find(|&number| is_unnamed(self.alleles[number]))
    }

    /// Whether everyone is surely diploid here. From 20 on, a number may stand for X.
    pub fn is_autosomal(&self) -> bool {
        let name = self.chrom.strip_prefix(b"chr").unwrap_or(self.chrom);
        str::from_utf8(name).is_ok_and(|name| name.parse::<u8>().is_ok_and(|number| number < 20))
    }

    pub fn check(&self) -> Result<()> {
        let is_word = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_graphic);
        require!(is_word(self.chrom), "{} is not the name of a chromosome.", shown(self.chrom));
        let is_text = str::from_utf8(self.id).is_ok_and(|id| !id.contains(char::is_control));
        require!(is_text, "the ID {} is not UTF-8 text.", shown(self.id));
        require!((1..=MOST_ALLELES).contains(&self.alleles.len()), "too many alleles, or none.");
        if self.alleles.iter().map(|allele| allele.len()).sum::<usize>() > MOST_BASES {
            return Err(overlong());
        }
        for &allele in &self.alleles {
            let is_allele = is_word(allele) && allele != b"." && !allele.contains(&b',');
            require!(is_allele, "{} is not an allele.", shown(allele));
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Tally {
    /// The records read by GT, DS, HDS and GP.
    pub records: [u64; 4],
    /// The records with none of those.
    pub skipped: u64,
    /// The calls that became missing for a depth of 0.
    pub unread: u64,
}

pub struct Sites {
    pub rows: Rows,
    /// A line for each variant, with tabs between its chromosome, position, ID, alternate and
    /// reference; the end of a reference block; and 1 if its dosages do not show their ploidy.
    pub table: Vec<u8>,
    pub tally: Tally,
}

impl Sites {
    pub fn new(rows: Rows) -> Self {
        Self { rows, table: Vec::new(), tally: Tally::default() }
    }

    pub fn describe(
        &mut self,
        site: &Site,
        alternate: Option<usize>,
        lacks_ploidy: bool,
    ) -> Result<()> {
        let words = [site.id, alternate.map_or(b".", |at| site.alleles[at]), site.alleles[0]];
        let length = site.chrom.len() + words.iter().map(|word| word.len()).sum::<usize>();
        reserve(&mut self.table, length)?;
        self.table.extend_from_slice(site.chrom);
        write!(self.table, "\t{}\t", site.position).expect("a vector takes every write");
        for word in words {
            self.table.extend_from_slice(word);
            self.table.push(b'\t');
        }
        let is_longer = site.end >= site.position + site.alleles[0].len() as u64;
        if alternate.is_none() && (is_longer || site.alleles.len() > 1) {
            write!(self.table, "{}", site.end).expect("a vector takes every write");
        }
        self.table.extend_from_slice(if lacks_ploidy { b"\t1\n" } else { b"\t\n" });
        Ok(())
    }

    pub fn append(&mut self, later: &Self) -> Result<()> {
        reserve(&mut self.table, later.table.len())?;
        self.table.extend_from_slice(&later.table);
        let (tally, more) = (&mut self.tally, &later.tally);
        tally.records.iter_mut().zip(more.records).for_each(|(count, more)| *count += more);
        tally.skipped += more.skipped;
        tally.unread += more.unread;
        self.rows.append(&later.rows)
    }
}

pub fn shown(text: &[u8]) -> String {
    format!("'{}'", String::from_utf8_lossy(&text[..text.len().min(40)]).escape_debug())
}
