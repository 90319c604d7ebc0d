//! Salted hashes of IDs with genotypes, which tell whether a model has seen a person before.
//!
//! A sketch holds the signs of random sums over a panel of variants, masked by a hash of the ID.
//! Two sketches are close only if the IDs are equal and the genotypes are nearly so, which
//! survives missing calls and absent variants.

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
