//! Finds the z-scores that their neighbours contradict, as a flipped allele's is.

use super::gibbs::Ld;
use crate::stats::cholesky::Cholesky;
use crate::stats::dense::dot;

const NEIGHBOURS: usize = 12;
const LEAST_CORRELATION: f32 = 0.2;
/// The chi-square past which a z-score is dropped, whatever its fault.
const LIMIT: f64 = 20.0;
/// Keeping a flipped allele costs far more than dropping a variant that its neighbours stand for.
const LEAST_FLIP_ODDS: f64 = 0.1;
/// The prior probability that a variant has an effect of its own, as large as the z-scores nearby.
const CAUSAL_SHARE: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct Expectation {
    /// The z-score that the neighbours predict; NaN if there are none.
    pub z: f64,
    pub is_contradicted: bool,
}

/// A variant's z-score beside what its neighbours predict.
pub struct Prediction {
    z: f64,
    /// Of the difference: as it stands, and allowing for an effect of the variant's own.
    chi_square: f64,
    lenient_chi_square: f64,
    /// The likelihood if the allele is flipped, over that if it is not.
    flip_ratio: f64,
    neighbours: Vec<u16>,
}

/// The share of flipped alleles, by EM. It is near 0 in a sound file, which then loses few rows.
pub fn flip_share<'a>(predictions: impl Iterator<Item = &'a Prediction>) -> f64 {
    let ratios: Vec<_> = predictions.map(|own| own.flip_ratio).collect();
    (0..100).fold(0.001, |share, _| {
        let chance = |ratio: &f64| share * ratio / (share * ratio + 1.0 - share);
        // The prior counts a thousand sound rows, so that a small file shows no flips by chance.
        ratios.iter().map(chance).sum::<f64>() / (ratios.len() + 1000) as f64
    })
}

/// The z-scores of a block, and their LD.
#[derive(Clone, Copy)]
pub struct Neighbourhood<'a> {
    pub ld: &'a Ld,
    pub coupling: f32,
    pub z: &'a [f64],
}

impl Neighbourhood<'_> {
    pub fn predictions(&self) -> Vec<Prediction> {
        let is_dropped = vec![false; self.ld.size];
        (0..self.ld.size).map(|variant| self.predict(variant, &is_dropped)).collect()
    }

    /// A faulty variant makes its neighbours look faulty too, so the worst goes first. Where two
    /// contradict each other and nothing else has a say, both go.
    pub fn judge(&self, mut found: Vec<Prediction>, flip_share: f64) -> Vec<Expectation> {
        let mut is_dropped = vec![false; self.ld.size];
        let is_suspect = |own: &Prediction| {
            own.lenient_chi_square > LIMIT || own.flip_ratio * flip_share > LEAST_FLIP_ODDS
        };
        loop {
            let is_worst = |&variant: &usize| {
                let own = &found[variant];
                let is_worse = |other: &Prediction| {
                    is_suspect(other) && other.chi_square > 1.001 * own.chi_square
                };
                let mut others = own.neighbours.iter().map(|&other| &found[usize::from(other)]);
                !is_dropped[variant] && is_suspect(own) && !others.any(is_worse)
            };
            let worst: Vec<_> = (0..self.ld.size).filter(is_worst).collect();
            if worst.is_empty() {
                break;
            }
            worst.into_iter().for_each(|variant| is_dropped[variant] = true);
            for (variant, own) in found.iter_mut().enumerate() {
                let is_stale = own.neighbours.iter().any(|&other| is_dropped[usize::from(other)]);
                if is_stale && !is_dropped[variant] {
                    *own = self.predict(variant, &is_dropped);
                }
            }
        }
        let pairs = found.iter().zip(is_dropped);
        pairs.map(|(own, is_contradicted)| Expectation { z: own.z, is_contradicted }).collect()
    }

    fn predict(&self, variant: usize, is_dropped: &[bool]) -> Prediction {
        let (Self { ld, coupling, z }, row) = (*self, self.ld.row(variant));
        let least = (LEAST_CORRELATION * f32::from(i16::MAX)) as u16;
        let is_near = |&other: &usize| row[other].unsigned_abs() > least && !is_dropped[other];
        let mut near: Vec<_> = (0..ld.size).filter(is_near).collect();
        if near.len() > NEIGHBOURS {
            near.select_nth_unstable_by_key(NEIGHBOURS, |&other| !row[other].unsigned_abs());
            near.truncate(NEIGHBOURS);
        }
        let largest = near.iter().fold(z[variant].abs(), |most, &other| most.max(z[other].abs()));
        // A strong signal reaches a variant through weak LD too.
        let (mut strongest, mut most) = (None, 0.0);
        for (other, (&r, z)) in row.iter().zip(z).enumerate() {
            let reach = (f64::from(r) * z).abs();
            if reach > most && !is_dropped[other] && !near.contains(&other) {
                (strongest, most) = (Some(other), reach);
            }
        }
        near.extend(strongest.filter(|_| !near.is_empty()));

        let of = |a: usize, b: usize| if a == b { 1.0 } else { f64::from(coupling * ld.get(a, b)) };
        let mut among = vec![0.0; near.len() * near.len()];
        for (place, &a) in near.iter().enumerate() {
            let entries = among[place * near.len()..].iter_mut().zip(&near[..=place]);
            entries.for_each(|(entry, &b)| *entry = of(a, b));
        }
        let mut links: Vec<_> = near.iter().map(|&other| of(variant, other)).collect();
        let mut theirs: Vec<_> = near.iter().map(|&other| z[other]).collect();
        match (!near.is_empty()).then(|| Cholesky::new(&among, near.len())).flatten() {
            Some(factor) => [&mut links, &mut theirs].into_iter().for_each(|v| factor.whiten(v)),
            None => links.clear(),
        }
        let (expected, rest) = (dot(&links, &theirs), 1.0 - dot(&links, &links));
        // A causal variant outdoes its neighbours' prediction by `rest` times its effect.
        let lenient = rest + (rest * largest).powi(2);
        let density = |gap: f64| {
            let normal = |variance: f64| (-gap * gap / (2.0 * variance)).exp() / variance.sqrt();
            (1.0 - CAUSAL_SHARE) * normal(rest) + CAUSAL_SHARE * normal(lenient) + 1e-30
        };
        let gap = z[variant] - expected;
        Prediction {
            z: if links.is_empty() { f64::NAN } else { expected },
            chi_square: gap * gap / rest,
            lenient_chi_square: gap * gap / lenient,
            flip_ratio: density(z[variant] + expected) / density(gap),
            neighbours: near.iter().map(|&other| other as u16).collect(),
        }
    }
}
