//! BGEN 1.1 to 1.3, as their specifications describe them. Sites are decoded when they are wanted.

mod header;
mod probabilities;

use std::cell::RefCell;
use std::path::Path;

pub use header::{Header, SiteList};

use self::header::Compression;
use self::probabilities::{Block, Chances, map_layout_1};
use super::alternates::Alternates;
use super::cursor::{Cursor, Fault, Parsed, ensure};
use crate::genotypes::codes::{bed_code, pack, row_bytes};
use crate::genotypes::files::{OpenFile, Watched, Window};
use crate::genotypes::{MISSING, Store, StoreBuffers, THRESHOLD_SLACK, UNCERTAIN};
use crate::{Error, Result, require, vectorized};

const OTHER_SAMPLES: Fault = "it has another number of samples than the file's header";
/// A block may unpack to this many bytes, or to as many as diploid samples could need.
const ALWAYS_UNPACKED: usize = 64 << 20;
/// The sites that are searched for polyploid samples.
const PROBED_SITES: usize = 32;

pub struct BgenStore {
    file: OpenFile,
    header: Header,
    /// Where each site starts, and where the last one ends.
    starts: Vec<u64>,
    alternates: Alternates,
}

impl BgenStore {
    /// The sites are as a [`SiteList`] or an index gives them.
    pub fn open(path: &Path, starts: &[u64], alternates: &[u32]) -> Result<Self> {
        let file = OpenFile::open(path)?;
        let (header, starts) = (Header::read(&file)?, [starts, &[file.length()]].concat());
        let is_whole = starts.len() == header.sites + 1 && alternates.len() == header.sites;
        require!(is_whole && starts.is_sorted(), "{}: its index does not fit it", path.display());
        Ok(Self { file, header, starts, alternates: Alternates::new(alternates)? })
    }

    /// Whether any of a few sites, spread over the file, has a polyploid sample.
    pub fn shows_polyploidy(&self) -> bool {
        let (buffers, sites) = (&mut StoreBuffers::default(), self.header.sites);
        let mut probed = (0..sites).step_by(sites.div_ceil(PROBED_SITES).max(1));
        !self.header.is_layout_1
            && probed.any(|site| {
                self.unpack(site, buffers).is_ok()
                    && self.block(site, &buffers.unpacked).is_ok_and(|block| block.has_polyploid())
            })
    }

    fn damaged(&self, site: usize, fault: Fault) -> Error {
        let (range, window) = (self.starts[site]..self.starts[site + 1], &mut Window::default());
        let record = self.file.read(range, window).unwrap_or_default();
        let name = self.header.site(&mut Cursor(record)).map_or(String::new(), |site| {
            let [id, chrom] =
                [site.id, site.chrom].map(|text| text[..text.len().min(60)].escape_ascii());
            format!(" ({id} at {chrom}:{})", site.position)
        });
        self.file.fault(format!("variant {}{name} is damaged: {fault}.", site + 1))
    }

    /// Puts a site's genotypes in `buffers.unpacked`, unless they are there.
    fn unpack(&self, site: usize, buffers: &mut StoreBuffers) -> Result<()> {
        let origin = (self.file.serial, site as u64);
        if buffers.unpacked_from != origin {
            buffers.unpacked_from = (0, 0);
            let record =
                self.file.read(self.starts[site]..self.starts[site + 1], &mut buffers.window)?;
            let (packed, length) = self.packed(site, record).map_err(|f| self.damaged(site, f))?;
            let more = length.saturating_sub(buffers.unpacked.len());
            crate::base::memory::reserve(&mut buffers.unpacked, more)?;
            buffers.unpacked.resize(length, 0);
            if decompress(self.header.compression, packed, &mut buffers.unpacked) != Some(length) {
                return Err(self.damaged(site, "its genotypes do not decompress"));
            }
            buffers.unpacked_from = origin;
        }
        Ok(())
    }

    /// A record's genotypes, and their length once they are unpacked.
    fn packed<'a>(&self, site: usize, record: &'a [u8]) -> Parsed<(&'a [u8], usize)> {
        let (mut record, samples) = (Cursor(record), self.samples());
        let (found, alleles) = (self.header.site(&mut record)?, 1 + self.alternates.at(site));
        let is_as_listed = found.count == alleles && found.genotype_bytes == record.0.len();
        ensure(is_as_listed, "it is not as the file's index says")?;
        let length = match self.header.compression {
            Compression::None => record.0.len(),
            _ if self.header.is_layout_1 => 6 * samples,
            _ => record.number(4)?,
        };
        let most =
            ALWAYS_UNPACKED.max((1 + 2 * alleles * (alleles + 1)).saturating_mul(samples + 10));
        ensure(length <= most, "its genotypes are longer than its samples could need")?;
        Ok((record.0, length))
    }

    fn block<'a>(&self, site: usize, unpacked: &'a [u8]) -> Parsed<Block<'a>> {
        Block::parse(unpacked, self.samples(), 1 + self.alternates.at(site))
    }

    fn map<T>(
        &self,
        variant: usize,
        buffers: &mut StoreBuffers,
        to: &mut [T],
        map: impl Fn(Chances) -> T,
    ) -> Result<()> {
        let (site, allele) = self.alternates.locate(variant);
        self.unpack(site, buffers)?;
        let mapped = vectorized!(_ => match self.header.is_layout_1 {
            true => map_layout_1(&buffers.unpacked, to, map),
            false => self.block(site, &buffers.unpacked)?.map(allele, to, map),
        });
        mapped.map_err(|fault| self.damaged(site, fault))
    }
}

/// Returns the length of the result, or nothing if the bytes are damaged.
fn decompress(compression: Compression, packed: &[u8], to: &mut [u8]) -> Option<usize> {
    thread_local! {
        static ZLIB: RefCell<libdeflater::Decompressor> = RefCell::default();
        static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
    }
    match compression {
        Compression::None => {
            to.copy_from_slice(packed);
            Some(to.len())
        }
        Compression::Zlib => ZLIB.with_borrow_mut(|zlib| zlib.zlib_decompress(packed, to).ok()),
        Compression::Zstd => {
            ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(packed, to).ok())
        }
    }
}

/// A tie goes to the heterozygote, so that the call does not depend on which allele is counted.
#[inline(always)]
fn likeliest([zero, one, two]: [f32; 3]) -> i8 {
    let count = 1 + i8::from((two > one) & (two > zero)) - i8::from((zero > one) & (zero > two));
    if zero + one + two > 0.0 { count } else { MISSING }
}

impl Store for BgenStore {
    fn samples(&self) -> usize {
        self.header.samples
    }

    fn variants(&self) -> usize {
        self.alternates.variants()
    }

    fn has_dosages(&self) -> bool {
        true
    }

    fn is_streamed(&self) -> bool {
        true
    }

    fn file(&self) -> Option<&Watched> {
        self.file.watched()
    }

    fn dosages(&self, variant: usize, buffers: &mut StoreBuffers, to: &mut [f32]) -> Result<()> {
        // A missing call is 0 / 0.
        self.map(variant, buffers, to, |Chances { of: [zero, one, two], .. }| {
            (one + 2.0 * two) / (zero + one + two)
        })
    }

    fn calls<'a>(&'a self, variant: usize, buffers: &'a mut StoreBuffers) -> Result<&'a [u8]> {
        let mut counts = std::mem::take(&mut buffers.bytes);
        counts.resize(self.samples(), 0);
        self.map(variant, buffers, &mut counts, |chances| likeliest(chances.of) as u8)?;
        buffers.codes.resize(row_bytes(self.samples()), 0);
        vectorized!(_ => pack(&counts, &mut buffers.codes, |count| bed_code(count as i8)));
        buffers.bytes = counts;
        Ok(&buffers.codes)
    }

    /// Goes by the probability, since a guess of a third each has a dosage of exactly 1.
    fn certain_calls(
        &self,
        variant: usize,
        threshold: f32,
        buffers: &mut StoreBuffers,
        counts: &mut [i8],
    ) -> Result<()> {
        self.map(variant, buffers, counts, |Chances { of, certain }| {
            let (count, best) = (likeliest(of), of[0].max(of[1]).max(of[2]));
            let is_certain = best >= (1.0 - threshold - THRESHOLD_SLACK) * certain;
            if is_certain || count == MISSING { count } else { UNCERTAIN }
        })
    }
}
