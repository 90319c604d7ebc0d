//! Reads VCF and BCF: while one stretch of the file is parsed, the next is unpacked.

use std::io::Read;

use rayon::prelude::*;

use super::header::Header;
use super::sites::Sites;
use super::stream::{Buffer, Stream};
use super::{Rows, binary, text};
use crate::{Error, Job, Result, require};

/// The longest header or record: 100 bytes each for ten million samples.
const LONGEST: usize = 1 << 30;
/// The bytes of the records that one task parses.
const TASK_BYTES: usize = 1 << 18;

pub struct Vcf {
    pub samples: Vec<String>,
    /// A line for each variant: chromosome, position, ID, alternate and reference, between tabs.
    pub variants: Vec<u8>,
    pub rows: Rows,
    /// The records with none of GT, GP and DS.
    pub skipped: u64,
}

/// Each byte of `file` is one step of the job. Messages do not name the file.
pub fn read_vcf(file: impl Read + Send, threshold: f32, job: &Job) -> Result<Vcf> {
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
        sites: Sites::new(header.samples.len()),
        done: if header.is_binary { 0 } else { header.lines },
        header,
        threshold,
    };
    loop {
        let (mut rest, mut records) = (&buffer.bytes()[start..], Vec::new());
        while let Some(record) = length_of(rest).and_then(|length| rest.split_off(..length)) {
            records.push(record);
        }
        require!(rest.len() < LONGEST, "a record is over 1 GB long, so the file is damaged.");
        next.set(rest)?;
        let (is_filled, parsed) = rayon::join(|| stream.fill(&mut next), || parser.add(&records));
        // Damage explains a strange record better than the record itself does.
        let is_filled = is_filled?;
        parsed?;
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
    let Sites { rows, table, skipped } = parser.sites;
    require!(!table.is_empty(), "the file has no genotypes: no record has GT, GP or DS values.");
    require!(text::is_whole_without_end(last), "{truncated}");
    Ok(Vcf { samples: parser.header.samples, variants: table, rows, skipped })
}

struct Parser {
    header: Header,
    threshold: f32,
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
            let samples = header.samples.len();
            let (mut sites, mut calls) = (Sites::new(samples), vec![0; samples]);
            for (record, number) in records.iter().zip(done + task * share + 1..) {
                parse(record, header, *threshold, &mut calls, &mut sites).map_err(|error| {
                    let unit = if header.is_binary { "record" } else { "line" };
                    match error {
                        Error::Input(fault) => Error::Input(format!("{unit} {number}: {fault}")),
                        other => other,
                    }
                })?;
            }
            Ok(sites)
        });
        // Collected in full, so that the fault reported is the first at any thread count.
        for part in parts.collect::<Vec<Result<Sites>>>() {
            self.sites.append(&part?)?;
        }
        self.done += records.len();
        Ok(())
    }
}
