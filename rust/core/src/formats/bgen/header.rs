//! What a BGEN says of itself, of its samples, and of each site before that site's genotypes.

use std::io::Write;

use crate::base::memory;
use crate::formats::cursor::{CUT_SHORT, Cursor, Parsed, ensure, field};
use crate::genotypes::files::{OpenFile, Window};
use crate::{Job, Result};

/// The bytes that are first read of a site, and the most that its names and alleles may take.
const USUAL_SITE_BYTES: u64 = 192;
const MOST_SITE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Zlib,
    Zstd,
}

pub struct Header {
    pub samples: usize,
    pub sites: usize,
    pub first_site: u64,
    pub(super) compression: Compression,
    /// The layout of version 1.1: two alleles, and three probabilities of 16 bits for each sample.
    pub(super) is_layout_1: bool,
    names_start: Option<u64>,
}

impl Header {
    pub fn read(file: &OpenFile) -> Result<Self> {
        let window = &mut Window::default();
        let bytes = file.read(0..file.length().min(20), window)?;
        let [offset, length, sites, samples] = [0, 1, 2, 3].map(|place| field(bytes, 32, place));
        if !matches!(bytes.get(16..), Some(b"bgen" | [0, 0, 0, 0]))
            || !(20..=offset).contains(&length)
        {
            return Err(file.fault("it is truncated or damaged, or is not BGEN."));
        }
        let flags = field(file.read(length..length + 4, window)?, 32, 0);
        let (compression, layout) = (flags & 3, flags >> 2 & 15);
        if compression == 3 || !matches!(layout, 1 | 2) {
            return Err(
                file.fault("its header is damaged, or is not that of BGEN 1.1, 1.2 or 1.3.")
            );
        }
        Ok(Self {
            samples: samples as usize,
            sites: sites as usize,
            first_site: offset + 4,
            compression: [Compression::None, Compression::Zlib, Compression::Zstd]
                [compression as usize],
            is_layout_1: layout == 1,
            names_start: (flags >> 31 == 1).then_some(length + 4),
        })
    }

    /// The samples' IDs, if the file has them.
    pub fn names(&self, file: &OpenFile) -> Result<Option<Vec<String>>> {
        let Some(start) = self.names_start else { return Ok(None) };
        let window = &mut Window::default();
        let mut block = Cursor(file.read(start..self.first_site.min(file.length()), window)?);
        let mut parse = || -> Parsed<Vec<String>> {
            block.take(4)?;
            ensure(block.number(4)? == self.samples, "they are not as many as its samples")?;
            let text =
                |name: &[u8]| str::from_utf8(name).map(String::from).or(Err("one is not UTF-8"));
            (0..self.samples).map(|_| text(block.counted(2)?)).collect()
        };
        parse()
            .map(Some)
            .map_err(|fault| file.fault(format!("its sample IDs are damaged: {fault}.")))
    }

    /// Leaves `record` at the site's genotypes.
    pub(super) fn site<'a>(&self, record: &mut Cursor<'a>) -> Parsed<Site<'a>> {
        if self.is_layout_1 {
            ensure(record.number(4)? == self.samples, super::OTHER_SAMPLES)?;
        }
        let (id, rsid, chrom) = (record.counted(2)?, record.counted(2)?, record.counted(2)?);
        let position = record.number(4)?;
        let count = if self.is_layout_1 { 2 } else { record.number(2)? };
        ensure(count > 0, "it has no alleles")?;
        let alleles = *record;
        (0..count).try_for_each(|_| record.counted(4).map(drop))?;
        let is_bare = self.is_layout_1 && self.compression == Compression::None;
        let genotype_bytes = if is_bare { 6 * self.samples } else { record.number(4)? };
        let id = if matches!(rsid, b"" | b".") { id } else { rsid };
        Ok(Site { id, chrom, position, count, alleles, genotype_bytes })
    }

    /// Lists every site, by stepping from each to the next.
    pub fn list_all(&self, file: &OpenFile, job: &Job) -> Result<SiteList> {
        let (mut list, window, mut start) =
            (SiteList::default(), &mut Window::default(), self.first_site);
        job.expect(self.sites);
        for site in 0..self.sites {
            start = self.list_one(file, site, start, window, &mut list)?;
            job.advance(1)?;
        }
        if start < file.length() {
            let sites = self.sites;
            return Err(file.fault(format!("it goes on past the {sites} variants of its header.")));
        }
        Ok(list)
    }

    /// Lists the sites of these numbers, which start at these bytes.
    pub fn list_some(
        &self,
        file: &OpenFile,
        sites: &[(usize, u64)],
        job: &Job,
    ) -> Result<SiteList> {
        let (mut list, window) = (SiteList::default(), &mut Window::default());
        for &(site, start) in sites {
            self.list_one(file, site, start, window, &mut list)?;
            job.check()?;
        }
        Ok(list)
    }

    /// Returns where the site ends.
    fn list_one(
        &self,
        file: &OpenFile,
        site: usize,
        start: u64,
        window: &mut Window,
        list: &mut SiteList,
    ) -> Result<u64> {
        let (left, mut length) = (file.length().saturating_sub(start), USUAL_SITE_BYTES);
        let place = || format!("variant {} of {}, at byte {start}", site + 1, self.sites);
        let truncated = || file.fault(format!("it is truncated or damaged at {}.", place()));
        loop {
            let bytes = file.read(start..start + length.min(left), window)?;
            let mut record = Cursor(bytes);
            let listed = self.site(&mut record).and_then(|site| {
                list.push(&site, start)?;
                Ok((bytes.len() - record.0.len() + site.genotype_bytes) as u64)
            });
            match listed {
                Ok(whole) if whole <= left => {
                    memory::reserve(&mut list.table, USUAL_SITE_BYTES as usize)?;
                    return Ok(start + whole);
                }
                Err(CUT_SHORT) if length < left.min(MOST_SITE_BYTES) => length *= 8,
                Ok(_) | Err(CUT_SHORT) => return Err(truncated()),
                Err(fault) => return Err(file.fault(format!("{}, is damaged: {fault}.", place()))),
            }
        }
    }
}

pub(super) struct Site<'a> {
    pub id: &'a [u8],
    pub chrom: &'a [u8],
    pub position: usize,
    /// The number of alleles.
    pub count: usize,
    alleles: Cursor<'a>,
    pub genotype_bytes: usize,
}

#[derive(Default)]
pub struct SiteList {
    /// A line for each allele but a site's first: ID, chromosome, position, that allele and the
    /// first, between tabs.
    pub table: Vec<u8>,
    pub starts: Vec<u64>,
    pub alternates: Vec<u32>,
}

impl SiteList {
    fn push(&mut self, site: &Site, start: u64) -> Parsed<()> {
        let text = |bytes| {
            let text = str::from_utf8(bytes).ok().filter(|text| !text.contains(char::is_control));
            text.ok_or("its ID, its chromosome or an allele is not text")
        };
        let (id, chrom, mut alleles) = (text(site.id)?, text(site.chrom)?, site.alleles);
        let first = text(alleles.counted(4)?)?;
        let repeated = (site.count - 1) * (id.len() + chrom.len() + first.len());
        ensure(repeated as u64 <= MOST_SITE_BYTES, "its alleles are too many and too long")?;
        for _ in 1..site.count {
            let (allele, position) = (text(alleles.counted(4)?)?, site.position);
            writeln!(self.table, "{id}\t{chrom}\t{position}\t{allele}\t{first}")
                .expect("a vector takes every write");
        }
        self.starts.push(start);
        self.alternates.push(site.count as u32 - 1);
        Ok(())
    }
}
