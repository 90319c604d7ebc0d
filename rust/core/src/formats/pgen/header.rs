//! The header of a .pgen: the type and the place of each record.

use std::ops::Range;
use std::path::Path;

use crate::Result;
use crate::formats::cursor::field;
use crate::genotypes::files::{OpenFile, Window};
use crate::genotypes::row_bytes;

pub const MAGIC: [u8; 2] = [0x6c, 0x1b];
/// The storage mode of nearly every file.
pub const VARIABLE_WIDTH: u8 = 0x10;
/// The header lists the records in blocks of this many.
pub const BLOCK: usize = 1 << 16;
pub const FIXED_BYTES: u64 = 12;

#[derive(Clone, Copy, PartialEq)]
pub struct RecordType(pub u8);

impl RecordType {
    pub const PLAIN: Self = Self(0);
    pub const EVERY_DOSAGE: Self = Self(0x40);
    pub const MARKED_DOSAGES: Self = Self(0x60);
    /// A row of a .bed. The format has no code for it, and keeps this one in reserve.
    pub const BED: Self = Self(5);

    /// How the main track is compressed.
    pub fn compression(self) -> u8 {
        self.0 & 7
    }

    pub fn is_ld_compressed(self) -> bool {
        self.0 & 6 == 2
    }

    pub fn is_multiallelic(self) -> bool {
        self.0 & 8 != 0
    }

    pub fn has_phased_calls(self) -> bool {
        self.0 & 0x10 != 0
    }

    /// How the record says who has a dosage.
    pub fn dosage_layout(self) -> Self {
        Self(self.0 & 0x60)
    }

    pub fn has_dosages(self) -> bool {
        self.0 & 0x60 != 0
    }

    /// Whether the record may end in tracks that are never read.
    pub fn has_phase(self) -> bool {
        self.0 & 0x90 != 0
    }
}

pub struct Index {
    pub types: Vec<RecordType>,
    /// Where each record starts, and where the last one ends.
    pub starts: Vec<u64>,
}

impl Index {
    pub fn range(&self, site: usize) -> Range<u64> {
        self.starts[site]..self.starts[site + 1]
    }

    /// The counts are those of the companion files.
    pub fn read(file: &OpenFile, path: &Path, samples: usize, sites: usize) -> Result<Self> {
        let width = row_bytes(samples) as u64;
        let index = match *file.read(0..file.length().min(3), &mut Window::default())? {
            [0x6c, 0x1b, 1] => {
                let index = Self::fixed(RecordType::BED, 3, width, sites);
                if index.starts[sites] < file.length() {
                    return Err(file.fault("it is longer than its .psam and .pvar account for."));
                }
                index
            }
            [0x6c, 0x1b, mode @ 2..=4] => {
                let marks = Layout::read(file, samples, sites)?.mark_bytes(sites);
                let kind = RecordType([0, 0x40, 0xc0][usize::from(mode - 2)]);
                let width = width + 2 * u64::from(mode - 2) * samples as u64;
                Self::fixed(kind, FIXED_BYTES + marks, width, sites)
            }
            [0x6c, 0x1b, 0x10 | 0x11] => Self::variable(file, samples, sites)?,
            [0x6c, 0x1b, 0x20 | 0x21] => {
                Self::variable(&OpenFile::open(&path.with_added_extension("pgi"))?, samples, sites)?
            }
            [0x6c, 0x1b, mode] => {
                return Err(file.fault(format!("its storage mode, {mode:#04x}, is not a .pgen's.")));
            }
            _ => return Err(file.fault("it is not a .pgen: it lacks the magic number [6c 1b].")),
        };
        match index.starts[1..].partition_point(|&end| end <= file.length()) {
            whole if whole == sites => Ok(index),
            whole => {
                Err(file.fault(format!("it is truncated at variant {} of {sites}.", whole + 1)))
            }
        }
    }

    fn fixed(kind: RecordType, first: u64, width: u64, sites: usize) -> Self {
        let starts = (0..=sites as u64).map(|site| first + site * width).collect();
        Self { types: vec![kind; sites], starts }
    }

    fn variable(file: &OpenFile, samples: usize, sites: usize) -> Result<Self> {
        let (layout, window) = (Layout::read(file, samples, sites)?, &mut Window::default());
        let (type_bits, length_bytes) = (4 << (layout.0 >> 2 & 1), usize::from(layout.0 & 3) + 1);
        let mut place = FIXED_BYTES + 8 * sites.div_ceil(BLOCK) as u64;
        let offsets = file.read(FIXED_BYTES..place, window)?.as_chunks().0;
        let offsets: Vec<u64> = offsets.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect();
        let (mut types, mut starts) = (Vec::with_capacity(sites), Vec::with_capacity(sites + 1));
        let mut end = offsets.first().map_or(0, |&first| first.min(u64::MAX >> 1));
        starts.push(end);
        for (first, offset) in (0..sites).step_by(BLOCK).zip(offsets) {
            if offset != end {
                let what = format!("its header is damaged before variant {}.", first + 1);
                return Err(file.fault(what));
            }
            let count = BLOCK.min(sites - first);
            let type_bytes = (count * type_bits).div_ceil(8);
            let listed = (type_bytes + count * length_bytes) as u64;
            let (kinds, lengths) = file.read(place..place + listed, window)?.split_at(type_bytes);
            for site in 0..count {
                types.push(RecordType(field(kinds, type_bits, site) as u8));
                end += field(lengths, 8 * length_bytes, site);
                starts.push(end);
            }
            let allele_counts = count as u64 * u64::from(layout.0 >> 4 & 3);
            place += listed + allele_counts + layout.mark_bytes(count);
        }
        match types.iter().position(|kind| kind.compression() == RecordType::BED.0) {
            Some(site) => Err(file.fault(format!("variant {} has an unknown type.", site + 1))),
            None => Ok(Self { types, starts }),
        }
    }
}

/// The byte that says what the rest of the header holds.
struct Layout(u8);

impl Layout {
    fn read(file: &OpenFile, samples: usize, sites: usize) -> Result<Self> {
        let window = &mut Window::default();
        let bytes = file.read(3..FIXED_BYTES, window)?;
        let (has_sites, has_samples) = (field(bytes, 32, 0), field(bytes, 32, 1));
        if (has_samples, has_sites) != (samples as u64, sites as u64) {
            return Err(file.fault(format!(
                "it holds {has_samples} samples and {has_sites} variants, but its .psam lists \
                 {samples} and its .pvar {sites}. They belong to another fileset, or are truncated."
            )));
        } else if bytes[8] & 8 != 0 {
            return Err(
                file.fault("its header is damaged, or is of a later version of the format.")
            );
        }
        Ok(Self(bytes[8]))
    }

    /// The bytes that mark which reference alleles are provisional.
    fn mark_bytes(&self, sites: usize) -> u64 {
        if self.0 >> 6 == 3 { sites.div_ceil(8) as u64 } else { 0 }
    }
}
