//! Writes the records of a .vcf.gz, as blocks that can be indexed.

use std::io::Write;

use crate::genotypes::codes::rounded;
use crate::genotypes::{Planes, StoreBuffers, View};
use crate::{Job, Result, require};

/// Dosages are written to four decimals.
const UNIT: u32 = 10_000;

/// `sites` has each record's fields up to INFO, with the effect allele as ALT.
pub fn vcf_records(view: &View, sites: &[&[u8]], with_dosages: bool, job: &Job) -> Result<Vec<u8>> {
    require!(sites.len() == view.variants(), "each variant needs its site");
    type Room = (Planes, StoreBuffers, Vec<f32>, Vec<u8>);
    let encode = |variants: std::ops::Range<usize>, (planes, buffers, dosages, text): &mut Room| {
        view.decode(variants.clone(), planes)?;
        dosages.resize(view.samples(), 0.0);
        text.clear();
        for (place, variant) in variants.enumerate() {
            text.extend_from_slice(sites[variant]);
            text.extend_from_slice(if with_dosages { b"\tGT:DS" } else { b"\tGT" });
            if with_dosages {
                view.exact_dosages(variant, buffers, dosages)?;
            }
            let calls = planes.variant(place);
            for (sample, &dosage) in dosages.iter().enumerate() {
                let call =
                    [b"\t0/0", b"\t0/1", b"\t1/1", b"\t./."][calls.count(sample) as usize & 3];
                text.extend_from_slice(call);
                if with_dosages {
                    append_dosage(dosage, text);
                }
            }
            text.push(b'\n');
        }
        Ok(bgzf_blocks(text))
    };
    Ok(view.map_ranges(view.block_dosage_variants(), job, encode)?.concat())
}

#[inline(always)]
fn append_dosage(dosage: f32, text: &mut Vec<u8>) {
    if dosage.is_nan() {
        return text.extend_from_slice(b":.");
    }
    let whole = rounded(dosage * UNIT as f32);
    let digit = |unit: u32| b'0' + (whole / unit % 10) as u8;
    let zeros = [10, 100, 1000, UNIT].map(|unit| usize::from(whole.is_multiple_of(unit)));
    text.extend_from_slice(&[
        b':',
        digit(UNIT),
        b'.',
        digit(1000),
        digit(100),
        digit(10),
        digit(1),
    ]);
    text.truncate(text.len() - zeros.iter().sum::<usize>() - zeros[3]);
}

/// Without the empty block that ends a file.
pub fn bgzf_blocks(text: &[u8]) -> Vec<u8> {
    let level = noodles_bgzf::io::writer::CompressionLevel::new(2).expect("2 is a level");
    let builder = noodles_bgzf::io::writer::Builder::default().set_compression_level(level);
    let mut writer = builder.build_from_writer(Vec::new());
    writer.write_all(text).and_then(|()| writer.flush()).expect("a vector takes every write");
    writer.into_inner()
}

pub fn bgzf_end() -> Vec<u8> {
    noodles_bgzf::io::Writer::new(Vec::new()).finish().expect("a vector takes every write")
}
