//! Reads VCF and BCF: while one stretch of the file is parsed, the next is unpacked.

use std::io::Read;

use rayon::prelude::*;

use super::header::Header;
use super::record::Reader;
use super::sites::{Sites, Tally, overlong};
use super::stream::{Buffer, Stream};
use super::{Rows, binary, text};
use crate::{Error, Job, Result, require};

/// The longest header or record: 100 bytes each for ten million samples.
const LONGEST: usize = 1 << 30;
/// The bytes of the records that one task parses.
const TASK_BYTES: usize = 1 << 18;
/// What a byte of the table of variants costs by the time that it is a data frame.
const TABLE_GROWTH: usize = 8;

pub struct Vcf {
    pub samples: Vec<String>,
    /// The chromosomes that the header declares.
    pub contigs: Vec<String>,
    /// As [`Sites::table`].
    pub variants: Vec<u8>,
    pub rows: Rows,
    pub tally: Tally,
}

/// With a `threshold`, dosages become calls. Reading stops once the variants' table would need
/// more than `memory` bytes. Each byte of `file` is one step of the job, and no message names it.
pub fn read_vcf(
    file: impl Read + Send,
    threshold: Option<f32>,
    memory: usize,
    job: &Job,
) -> Result<Vcf> {
    let mut stream = Stream::open(file, job)?;
    let (mut buffer, mut next) = (Buffer::default(), Buffer::default());
    let (header, mut start) = loop {
        let is_filled = stream.fill(&mut buffer)?;
        require!(!buffer.bytes().is_empty(), "the file is empty, and so has no genotypes.");
        if let Some(found) = Header::parse(buffer.bytes())? {
            break found;
        }
        require!(
            is_filled && buffer.bytes().len() < LONGEST,
            "the header is truncated or lacks its #CHROM line, so there are no genotypes to read."
        );
        job.check()?;
    };
    let length_of = if header.is_binary { binary::record_length } else { text::record_length };
    let mut parser = Parser {
        sites: Sites::new(Rows::new(header.samples.len())),
        done: if header.is_binary { 0 } else { header.lines },
        header,
        threshold,
    };
    loop {
        let (mut rest, mut records) = (&buffer.bytes()[start..], Vec::new());
        while let Some(record) = length_of(rest).and_then(|length| rest.split_off(..length)) {
            records.push(record);
        }
        if !parser.header.is_binary && text::is_overlong(rest) {
            return Err(overlong());
        }
        require!(rest.len() < LONGEST, "a record is over 1 GB long, so the file is damaged.");
        next.set(rest)?;
        let (is_filled, parsed) = rayon::join(|| stream.fill(&mut next), || parser.add(&records));
        // Damage explains a strange record better than the record itself does.
        let is_filled = is_filled?;
        parsed?;
        let needed = TABLE_GROWTH * parser.sites.table.len() + 3 * next.bytes().len();
        if needed > memory {
            return Err(Error::Memory(needed));
        }
        job.check()?;
        if !is_filled {
            break;
        }
        (buffer, next, start) = (next, buffer, 0);
    }
    let (last, truncated) = (next.bytes(), "the file is truncated: its last record has no end.");
    if !last.is_empty() {
        require!(!parser.header.is_binary, "{truncated}");
        parser.add(&[last])?;
    }
    let Sites { rows, table, tally } = parser.sites;
    require!(
        !table.is_empty(),
        "the file has no genotypes: no record has GT, DS, HDS or GP values."
    );
    require!(text::is_whole_without_end(last), "{truncated}");
    let Header { samples, contigs, .. } = parser.header;
    Ok(Vcf { samples, contigs: contigs.into_values().collect(), variants: table, rows, tally })
}

struct Parser {
    header: Header,
    threshold: Option<f32>,
    sites: Sites,
    /// The lines or records so far.
    done: usize,
}

impl Parser {
    fn add(&mut self, records: &[&[u8]]) -> Result<()> {
        let Self { header, threshold, done, .. } = &*self;
        let parse = if header.is_binary { binary::parse } else { text::parse };
        let bytes: usize = records.iter().map(|record| record.len()).sum();
        let share = (records.len() * TASK_BYTES / bytes.max(1)).max(1);
        let parts = records.par_chunks(share).enumerate().map(|(task, records)| {
            let mut reader = Reader::new(header, *threshold);
            for (record, number) in records.iter().zip(done + task * share + 1..) {
                parse(record, &mut reader).map_err(|error| {
                    let unit = if header.is_binary { "record" } else { "line" };
                    match error {
                        Error::Input(fault) => Error::Input(format!("{unit} {number}: {fault}")),
                        other => other,
                    }
                })?;
            }
            Ok(reader.sites)
        });
        // Collected in full, so that the fault reported is the first at any thread count.
        for part in parts.collect::<Vec<Result<Sites>>>() {
            self.sites.append(&part?)?;
        }
        self.done += records.len();
        Ok(())
    }
}
