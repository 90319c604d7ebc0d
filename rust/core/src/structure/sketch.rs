//! Salted sketches of genotypes, which tell whether a model has seen a person before.
//!
//! A sketch holds the signs of random sums over a panel of variants. Two are close only if the
//! genotypes are nearly equal, which survives missing calls and absent variants.

use std::hash::Hasher;

use rand::RngExt;
use rayon::prelude::*;
use siphasher::sip::SipHasher13;

use crate::base::random::stream;
use crate::genotypes::View;
use crate::{Job, Result, require, vectorized};

pub const BITS: usize = 128;
/// Keeps the sums within 16 bits.
const MAX_PANEL: usize = 512;
const SCALE: f64 = 24.0;

pub struct Sketch {
    /// A hash of the ID alone, to be cut to a few bits and used as a bucket.
    pub bucket: u64,
    pub mask: u128,
    pub signs: u128,
}

pub fn sketch(
    panel: &View,
    frequencies: &[f64],
    ids: &[String],
    salt: u64,
    job: &Job,
) -> Result<Vec<Sketch>> {
    require!(panel.variants() <= MAX_PANEL, "a panel has at most {MAX_PANEL} variants");
    require!(frequencies.len() == panel.variants(), "each variant needs a frequency");
    require!(ids.len() == panel.samples(), "each sample needs an ID");
    let planes = panel.decode_all(job)?;
    // For each variant and call, what it adds to each sum. A missing call adds nothing.
    let terms = frequencies.iter().zip(0..).map(|(frequency, variant)| {
        let signs: u128 = stream(salt, "sketch", variant).random();
        [Some(0.0), Some(1.0), Some(2.0), None].map(|count: Option<f64>| {
            let centred = count.map_or(0.0, |count| count - 2.0 * frequency.clamp(0.0, 1.0));
            let term = (SCALE * centred).round() as i16;
            std::array::from_fn(|bit| if signs >> bit & 1 == 1 { term } else { -term })
        })
    });
    let terms: Vec<[[i16; BITS]; 4]> = terms.collect();
    let sketches = ids.par_iter().enumerate().map(|(sample, id)| {
        let mut sums = [0i16; BITS];
        vectorized!(_ => for (variant, terms) in terms.iter().enumerate() {
            let terms = &terms[(planes.variant(variant).count(sample) & 3) as usize];
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum += term;
            }
        });
        let hash = |part: u64| {
            let mut hasher = SipHasher13::new_with_keys(salt, part);
            hasher.write(id.as_bytes());
            hasher.finish()
        };
        Sketch {
            bucket: hash(0),
            mask: u128::from(hash(1)) << 64 | u128::from(hash(2)),
            signs: sums.iter().fold(0, |signs, &sum| signs << 1 | u128::from(sum > 0)),
        }
    });
    Ok(sketches.collect())
}

/// Two sketches of one person, under different salts.
pub type Signs = [u64; 2 * BITS / 64];

/// For each query, the fewest bits in which it differs from any of `stored`.
/// With `are_own`, the queries are the first of `stored`, and none is compared with itself.
pub fn nearest(queries: &[Signs], stored: &[Signs], are_own: bool, job: &Job) -> Result<Vec<u32>> {
    require!(!are_own || queries.len() <= stored.len(), "the queries must be among the stored");
    job.expect(queries.len());
    let distances = queries.par_iter().enumerate().map(|(place, query)| {
        let (before, after) =
            if are_own { (&stored[..place], &stored[place + 1..]) } else { (stored, &[][..]) };
        let fewest = vectorized!(_ => fewest_bits(query, before).min(fewest_bits(query, after)));
        job.advance(1).map(|()| fewest)
    });
    distances.collect()
}

#[inline(always)]
fn fewest_bits(query: &Signs, stored: &[Signs]) -> u32 {
    let mut fewest = 2 * BITS as u32;
    for other in stored {
        fewest = fewest.min(query.iter().zip(other).map(|(a, b)| (a ^ b).count_ones()).sum());
    }
    fewest
}
