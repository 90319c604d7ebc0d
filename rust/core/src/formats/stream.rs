//! The bytes of a plain, gzip or BGZF file, a few megabytes at a time.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use rayon::prelude::*;

use crate::base::memory::reserve;
use crate::{Error, Job, Result, require};

/// Each thread's share of one filling: small enough to be parsed while still in the cache.
const SHARE: usize = 2 << 20;
const BGZF_HEADER: usize = 18;
const BGZF_TRAILER: usize = 8;
const BGZF_MOST: usize = 1 << 16;
const BLOCKS_PER_TASK: usize = 4;

/// Keeps its storage between fillings, which then need not clear it.
#[derive(Default)]
pub struct Buffer {
    storage: Vec<u8>,
    length: usize,
}

impl Buffer {
    pub fn bytes(&self) -> &[u8] {
        &self.storage[..self.length]
    }

    pub fn set(&mut self, bytes: &[u8]) -> Result<()> {
        self.length = 0;
        self.extend(bytes.len()).map(|room| room.copy_from_slice(bytes))
    }

    fn extend(&mut self, more: usize) -> Result<&mut [u8]> {
        let (start, end) = (self.length, self.length + more);
        if let Some(lacking) = end.checked_sub(self.storage.len()) {
            reserve(&mut self.storage, lacking)?;
            self.storage.resize(end, 0);
        }
        self.length = end;
        Ok(&mut self.storage[start..end])
    }
}

struct Reporting<'a, R>(R, &'a Job);

impl<R: Read> Read for Reporting<'_, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // The stream's user looks for cancellation.
        self.0.read(bytes).inspect(|&count| drop(self.1.advance(count)))
    }
}

type Input<'a> = Box<dyn Read + Send + 'a>;

pub enum Stream<'a> {
    Serial(Input<'a>),
    Blocks { file: Input<'a>, packed: Vec<u8>, is_closed: bool },
}

fn damaged(error: io::Error) -> Error {
    Error::Input(format!("the file is truncated or damaged ({error})."))
}

fn is_block(header: &[u8]) -> bool {
    header.len() >= BGZF_HEADER
        && header[..4] == [0x1f, 0x8b, 8, 4]
        && header[10..16] == *b"\x06\0BC\x02\0"
}

impl<'a> Stream<'a> {
    /// Each byte read from `file` is one step of the job.
    pub fn open(file: impl Read + Send + 'a, job: &'a Job) -> Result<Self> {
        let mut file = BufReader::with_capacity(1 << 18, Reporting(file, job));
        let start = file.fill_buf().map_err(damaged)?;
        Ok(if is_block(start) {
            Self::Blocks { file: Box::new(file), packed: Vec::new(), is_closed: false }
        } else if start.starts_with(&[0x1f, 0x8b]) {
            Self::Serial(Box::new(MultiGzDecoder::new(file)))
        } else {
            Self::Serial(Box::new(file))
        })
    }

    /// Appends some bytes, or returns false at the end. It at least doubles what is left of a very
    /// long record, which is therefore searched for its end only a few times.
    pub fn fill(&mut self, buffer: &mut Buffer) -> Result<bool> {
        let start = buffer.length;
        let wanted = start.max(SHARE * rayon::current_num_threads().min(16));
        match self {
            Self::Serial(file) => {
                while buffer.length - start < wanted {
                    let count = file.read(buffer.extend(BGZF_MOST)?).map_err(damaged)?;
                    buffer.length -= BGZF_MOST - count;
                    if count == 0 {
                        break;
                    }
                }
            }
            Self::Blocks { file, packed, is_closed } => {
                let sizes = read_blocks(file, packed, wanted)?;
                *is_closed = sizes.last().map_or(*is_closed, |&(_, size)| size == 0);
                inflate(packed, &sizes, buffer)?;
                // Writers end blocks at the ends of records, so nothing else shows such a loss.
                require!(
                    buffer.length > start || *is_closed,
                    "the file is truncated: it lacks the empty block that ends a BGZF file."
                );
            }
        }
        Ok(buffer.length > start)
    }
}

/// Reads whole blocks into `packed`, and returns each one's packed and unpacked size.
fn read_blocks(
    file: &mut Input,
    packed: &mut Vec<u8>,
    wanted: usize,
) -> Result<Vec<(usize, usize)>> {
    let (mut sizes, mut total) = (Vec::new(), 0);
    packed.clear();
    while total < wanted {
        let start = packed.len();
        if file.take(BGZF_HEADER as u64).read_to_end(packed).map_err(damaged)? == 0 {
            break;
        }
        require!(is_block(&packed[start..]), "the file is truncated or damaged (no BGZF block).");
        let length = 1 + usize::from(u16::from_le_bytes([packed[start + 16], packed[start + 17]]));
        packed.resize(start + length.max(BGZF_HEADER + BGZF_TRAILER), 0);
        file.read_exact(&mut packed[start + BGZF_HEADER..]).map_err(damaged)?;
        let size = packed.last_chunk().map_or(0, |&size| u32::from_le_bytes(size)) as usize;
        // A block that holds nothing is never unpacked, so it must be too short to hide anything.
        let is_sound = size <= BGZF_MOST && (size > 0 || length < 40);
        require!(is_sound, "the file is damaged (a BGZF block has a wrong size).");
        sizes.push((packed.len() - start, size));
        total += size;
    }
    Ok(sizes)
}

fn inflate(mut packed: &[u8], sizes: &[(usize, usize)], buffer: &mut Buffer) -> Result<()> {
    let mut room = buffer.extend(sizes.iter().map(|&(_, size)| size).sum())?;
    let tasks = sizes.chunks(BLOCKS_PER_TASK).filter_map(|blocks| {
        let (length, size) = blocks.iter().fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        packed.split_off(..length).zip(room.split_off_mut(..size))
    });
    tasks.collect::<Vec<_>>().into_par_iter().with_max_len(1).try_for_each(|(blocks, room)| {
        noodles_bgzf::io::Reader::new(blocks).read_exact(room).map_err(damaged)
    })
}
