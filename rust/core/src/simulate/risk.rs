//! A person's risk: a link function of a sum of terms, each a table over a few variants.

use bytemuck::bytes_of_mut;
use rayon::prelude::*;

use super::{CHUNK, NO_PAIRS, PEOPLE_PER_WORD, Pairs};
use crate::base::memory;
use crate::genotypes::{View, row_bytes};
use crate::{Job, Result, require, vectorized};

pub struct Term {
    pub variants: Vec<usize>,
    /// One value for each multi-locus genotype; the last variant's count changes fastest.
    pub values: Vec<f64>,
}

#[derive(Clone, Copy)]
pub enum Link {
    Log,
    Logit,
    Probit,
}

impl Link {
    #[inline]
    pub fn risk(self, score: f64) -> f64 {
        match self {
            Self::Log => libm::exp(score),
            Self::Logit => 1.0 / (1.0 + libm::exp(-score)),
            Self::Probit => libm::erfc(-score / std::f64::consts::SQRT_2) / 2.0,
        }
    }
}

pub(super) fn check_terms(terms: &[Term], variants: usize) -> Result<()> {
    let is_sound = |term: &Term| {
        3usize.checked_pow(term.variants.len() as u32) == Some(term.values.len())
            && term.variants.iter().all(|&variant| variant < variants)
    };
    require!(terms.iter().all(is_sound), "a term does not suit its variants");
    Ok(())
}

/// Each person's sum of terms. No call may be missing.
pub fn scores(view: &View, terms: &[Term], job: &Job) -> Result<Vec<f64>> {
    check_terms(terms, view.variants())?;
    let (rows, width) = (view.to_bed_rows(job)?, row_bytes(view.samples()));
    let mut scores = memory::zeroed(view.samples().next_multiple_of(CHUNK))?;
    let chunks = scores.as_chunks_mut().0.par_iter_mut().enumerate();
    let scratch = || vec![NO_PAIRS; view.variants()];
    chunks.try_for_each_init(scratch, |codes, (chunk, scores)| {
        let bytes = chunk * CHUNK / 4..width.min((chunk + 1) * CHUNK / 4);
        for (codes, row) in codes.iter_mut().zip(rows.chunks(width)) {
            bytes_of_mut(codes)[..bytes.len()].copy_from_slice(&row[bytes.clone()]);
        }
        add_terms(terms, codes, scores);
        job.check()
    })?;
    scores.truncate(view.samples());
    Ok(scores)
}

pub(super) fn add_terms(terms: &[Term], codes: &[Pairs], scores: &mut [f64; CHUNK]) {
    let scores = scores.as_chunks_mut::<PEOPLE_PER_WORD>().0;
    vectorized!(_ => for term in terms {
        if let (&[variant], &[zero, one, two]) = (&term.variants[..], &term.values[..]) {
            for (scores, &word) in scores.iter_mut().zip(codes[variant].as_flattened()) {
                for (person, score) in scores.iter_mut().enumerate() {
                    let carrier = if word & 2 << (2 * person) == 0 { two } else { one };
                    *score += if word & 1 << (2 * person) == 0 { carrier } else { zero };
                }
            }
            continue;
        }
        for (place, scores) in scores.iter_mut().enumerate() {
            let mut cells = [0; PEOPLE_PER_WORD];
            for &variant in &term.variants {
                let word = !codes[variant].as_flattened()[place];
                for (person, cell) in cells.iter_mut().enumerate() {
                    *cell = 3 * *cell + (word >> (2 * person) & 1) + (word >> (2 * person + 1) & 1);
                }
            }
            for (score, cell) in scores.iter_mut().zip(cells) {
                *score += term.values[cell as usize];
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{EDGE_SIZES, random_counts, view_of};

    #[test]
    fn scores_are_the_sums_of_table_entries() {
        let terms = [
            Term { variants: vec![1], values: vec![100.0, 200.0, 400.0] },
            Term { variants: vec![2, 0], values: (0..9).map(f64::from).collect() },
        ];
        for samples in EDGE_SIZES {
            let counts = random_counts(samples, 3, 0.0, 1);
            let expected: Vec<f64> = (0..samples)
                .map(|s| {
                    f64::from(100 << counts[1][s]) + f64::from(3 * counts[2][s] + counts[0][s])
                })
                .collect();
            at_each_level(|| {
                assert_eq!(scores(&view_of(&counts), &terms, &Job::default()).unwrap(), expected);
            });
        }
    }
}
