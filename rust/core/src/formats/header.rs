//! The header that VCF and BCF share.

use std::collections::HashMap;

use memchr::{memchr, memmem};

use crate::{Error, Result, require};

const COLUMNS: [&str; 9] =
    ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"];

pub struct Header {
    pub is_binary: bool,
    pub samples: Vec<String>,
    pub lines: usize,
    pub has_phred_probabilities: bool,
    /// What the numbers in BCF records stand for.
    pub contigs: HashMap<usize, String>,
    pub keys: HashMap<usize, String>,
}

impl Header {
    /// The header and its length, or `None` if `bytes` do not hold all of it.
    pub fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>> {
        if let Some(rest) = bytes.strip_prefix(b"BCF") {
            let Some((&[major, _, a, b, c, d], rest)) = rest.split_first_chunk() else {
                return Ok(None);
            };
            require!(major == 2, "this is version {major} of BCF, and only version 2 is read.");
            let length = u32::from_le_bytes([a, b, c, d]) as usize;
            let header = rest.get(..length).map(|text| Self::from_text(text, true));
            return Ok(header.transpose()?.map(|header| (header, 9 + length)));
        }
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        require!(text.starts_with(b"#"), "this is not a VCF or BCF file: it has no header.");
        let last = match text.starts_with(b"#CHROM") {
            true => Some(0),
            false => memmem::find(text, b"\n#CHROM").map(|place| place + 1),
        };
        let Some(end) = last.and_then(|last| memchr(b'\n', &text[last..]).map(|end| last + end))
        else {
            return Ok(None);
        };
        Ok(Some((Self::from_text(&text[..end], false)?, bytes.len() - text.len() + end + 1)))
    }

    fn from_text(text: &[u8], is_binary: bool) -> Result<Self> {
        let text = String::from_utf8_lossy(text);
        let mut lines: Vec<&str> = text.trim_end_matches(['\0', '\n', '\r']).lines().collect();
        let names: Vec<&str> = lines.pop().unwrap_or_default().split('\t').collect();
        if let Some(stray) = lines.iter().position(|l| !l.starts_with('#') && !l.trim().is_empty())
        {
            return Err(Error::Input(format!("line {} comes before the #CHROM line.", stray + 1)));
        }
        require!(
            names.len() >= 8 && names.iter().zip(COLUMNS).all(|(name, due)| *name == due),
            "line {}: the header must begin with {}, parted by tabs.",
            lines.len() + 1,
            COLUMNS.join(" ")
        );
        require!(names.len() > COLUMNS.len(), "the file has no samples, and so no genotypes.");
        let samples = &names[COLUMNS.len()..];
        require!(!samples.iter().any(|s| s.contains('\u{fffd}')), "a sample's name is not UTF-8.");
        let keys = ["##FILTER=<", "##INFO=<", "##FORMAT=<"];
        Ok(Self {
            is_binary,
            samples: samples.iter().map(|name| name.trim().to_owned()).collect(),
            lines: lines.len() + 1,
            has_phred_probabilities: lines.iter().any(|line| {
                line.starts_with("##FORMAT=<ID=GP,") && line.to_lowercase().contains("phred")
            }),
            contigs: dictionary(&lines, &["##contig=<"], None),
            keys: dictionary(&lines, &keys, Some("PASS")),
        })
    }
}

/// Names are numbered as they first appear, unless `IDX` says otherwise.
fn dictionary(lines: &[&str], kinds: &[&str], first: Option<&str>) -> HashMap<usize, String> {
    let mut numbers: HashMap<&str, usize> = first.map(|name| (name, 0)).into_iter().collect();
    for line in lines {
        let Some(body) = kinds.iter().find_map(|kind| line.strip_prefix(kind)) else { continue };
        let mut fields = body.trim_end_matches('>').split(',');
        let Some(name) = fields.clone().find_map(|field| field.strip_prefix("ID=")) else {
            continue;
        };
        let given = fields.next_back().and_then(|last| last.strip_prefix("IDX=")?.parse().ok());
        let next = numbers.len();
        numbers.entry(name).or_insert(given.unwrap_or(next));
    }
    numbers.into_iter().map(|(name, number)| (number, name.to_owned())).collect()
}
