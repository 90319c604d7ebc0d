//! The model of a genome, and the drawing of genotypes from it.

use std::ops::Range;

use bytemuck::{bytes_of, cast_slice};
use fearless_simd::{prelude::*, u64x8};
use rand::distr::{Distribution, weighted::WeightedIndex};
use rayon::prelude::*;

use super::coins::{Chance, Coins};
use super::{CHUNK, FIRSTS, NO_PAIRS, PEOPLE_PER_LINE, PEOPLE_PER_WORD, Pairs};
use crate::base::memory;
use crate::base::random::stream;
use crate::genotypes::{PackedStore, row_bytes};
use crate::{Error, Job, Result, require, vectorized};

/// On each haplotype, a variant's allele depends on the allele of one earlier variant of its block.
pub struct Genome<'a> {
    /// Each variant's number in the whole genome, which names its random streams.
    pub numbers: &'a [u32],
    /// How many variants back the one that it depends on lies; 0 starts a block.
    pub lags: &'a [u32],
    /// Variants x populations x 2: the chance of the effect allele, without and with it there.
    pub chances: &'a [f64],
    pub missing: &'a [f64],
    pub populations: usize,
}

/// Whose genotypes to draw.
pub struct People<'a> {
    pub seed: u64,
    pub populations: &'a [u8],
    /// Each person's number among the screened candidates. Empty if there was no screening.
    pub candidates: &'a [u64],
    /// The populations' shares among the candidates.
    pub shares: &'a [f64],
    /// The variants that candidates were screened on, rising.
    pub screened: &'a [u32],
}

/// The people of one chunk.
pub(super) struct Chunk {
    number: usize,
    lines: usize,
    members: Vec<Pairs>,
    purpose: &'static str,
}

impl Chunk {
    fn new(number: usize, labels: &[u8], populations: usize, purpose: &'static str) -> Self {
        let mut members = vec![NO_PAIRS; populations];
        match &mut members[..] {
            [everyone] => everyone.as_flattened_mut().fill(!0),
            members => labels.iter().enumerate().for_each(|(person, &label)| {
                members[label as usize].as_flattened_mut()[person / PEOPLE_PER_WORD] |=
                    0b11 << (2 * (person % PEOPLE_PER_WORD));
            }),
        }
        Self { number, lines: labels.len().div_ceil(PEOPLE_PER_LINE), members, purpose }
    }

    /// A chunk of candidates, and the population of each.
    pub fn of_candidates(seed: u64, number: usize, shares: &[f64]) -> (Self, [u8; CHUNK]) {
        let mut labels = [0; CHUNK];
        if let (true, Ok(choice)) = (shares.len() > 1, WeightedIndex::new(shares)) {
            let mut rng = stream(seed, "populations", number as u64);
            labels.fill_with(|| choice.sample(&mut rng) as u8);
        }
        (Self::new(number, &labels, shares.len(), "candidates"), labels)
    }
}

/// A chunk of candidates, with the place in it and the place in the cohort of each one taken.
type Taken = (Chunk, Vec<(usize, usize)>);

impl Genome<'_> {
    /// The blocks, once the arrays are known to agree.
    pub(super) fn blocks(&self) -> Result<Vec<Range<usize>>> {
        let variants = self.lags.len();
        require!(
            (1..=256).contains(&self.populations)
                && [self.numbers.len(), self.missing.len()] == [variants; 2]
                && self.chances.len() == 2 * self.populations * variants,
            "the genome's arrays differ in length"
        );
        let mut blocks: Vec<Range<usize>> = Vec::new();
        for (variant, &lag) in self.lags.iter().enumerate() {
            match blocks.last_mut() {
                _ if lag == 0 => blocks.push(variant..variant + 1),
                Some(block) if lag as usize <= block.len() => block.end += 1,
                _ => return Err(Error::Input("a variant depends on one outside its block".into())),
            }
        }
        Ok(blocks)
    }

    pub fn draw(&self, people: &People, job: &Job) -> Result<PackedStore> {
        let (blocks, samples) = (self.blocks()?, people.populations.len());
        require!(
            samples > 0
                && people.shares.len() == self.populations
                && people.populations.iter().all(|&label| (label as usize) < self.populations)
                && (people.screened.is_empty() || people.candidates.len() == samples),
            "the people do not suit the genome"
        );
        let chunks: Vec<_> = (people.populations.par_chunks(CHUNK).enumerate())
            .map(|(number, labels)| Chunk::new(number, labels, self.populations, "people"))
            .collect();
        let taken = taken_candidates(people);

        let width = row_bytes(samples);
        let mut rows = memory::zeroed::<u8>(width * self.lags.len())?;
        let mut rest = &mut rows[..];
        let mut parts: Vec<_> = (blocks.into_iter())
            .map(|block| (rest.split_off_mut(..block.len() * width).unwrap_or_default(), block))
            .collect();
        job.expect(self.lags.len());
        let draw_block = |alleles: &mut Vec<Pairs>, rows: &mut [u8], block: &Range<usize>| {
            let next = people.screened.partition_point(|&v| (v as usize) < block.start);
            if people.screened.get(next).is_some_and(|&v| (v as usize) < block.end) {
                for (chunk, places) in &taken {
                    self.draw_codes(people.seed, block.clone(), chunk, alleles);
                    for (row, codes) in rows.chunks_mut(width).zip(&*alleles) {
                        let codes = bytes_of(codes);
                        for &(from, to) in places {
                            row[to / 4] |= (codes[from / 4] >> (from % 4 * 2) & 3) << (to % 4 * 2);
                        }
                    }
                    job.check()?;
                }
            } else {
                for chunk in &chunks {
                    self.draw_codes(people.seed, block.clone(), chunk, alleles);
                    let bytes = chunk.number * CHUNK / 4..width.min((chunk.number + 1) * CHUNK / 4);
                    for (row, codes) in rows.chunks_mut(width).zip(&*alleles) {
                        row[bytes.clone()].copy_from_slice(&bytes_of(codes)[..bytes.len()]);
                    }
                    job.check()?;
                }
            }
            for (row, variant) in rows.chunks_mut(width).zip(block.clone()) {
                self.lose_calls(people.seed, variant, row);
            }
            Ok(block.len())
        };
        // Neighbours go together, so that threads seldom meet at the progress counter.
        let together = (parts.len() / 64).clamp(1, 256);
        parts.par_chunks_mut(together).try_for_each_init(Vec::new, |alleles, parts| {
            let drawn = parts.iter_mut().map(|(rows, block)| draw_block(alleles, rows, block));
            job.advance(drawn.sum::<Result<usize>>()?)
        })?;
        PackedStore::from_rows(rows, samples, self.lags.len())
    }

    /// The .bed codes of a block, or of its first variants, for one chunk.
    pub(super) fn draw_codes(
        &self,
        seed: u64,
        block: Range<usize>,
        chunk: &Chunk,
        codes: &mut Vec<Pairs>,
    ) {
        codes.resize(codes.len().max(block.len()), NO_PAIRS);
        let codes = &mut codes[..block.len()];
        vectorized!(simd => self.draw_with(simd, seed, block.start, chunk, codes));
    }

    #[inline(always)]
    fn draw_with<S: Simd>(
        &self,
        simd: S,
        seed: u64,
        first: usize,
        chunk: &Chunk,
        pairs: &mut [Pairs],
    ) {
        let index = u64::from(self.numbers[first]) << 32 | chunk.number as u64;
        let mut coins = Coins::new(simd, stream(seed, chunk.purpose, index));
        let chances: &[[f64; 2]] = cast_slice(&self.chances[2 * self.populations * first..]);
        let (everyone, mut fractions) = (u64x8::splat(simd, !0), Vec::new());
        for (place, chances) in chances.chunks(self.populations).take(pairs.len()).enumerate() {
            let lag = self.lags[first + place] as usize;
            if let (0, &[[chance, _]]) = (lag, chances) {
                for line in &mut pairs[place][..chunk.lines] {
                    *line = coins.toss(chance, everyone).to_array();
                }
                continue;
            }
            fractions.clear();
            fractions.extend(chances.iter().map(|pair| pair.map(Chance::from)));
            for line in 0..chunk.lines {
                let carriers = u64x8::from_slice(simd, &pairs[place - lag][line]);
                let alleles = coins.toss_each(
                    everyone,
                    #[inline(always)]
                    |at| {
                        let mut digits = u64x8::splat(simd, 0);
                        for (&[without, with], members) in fractions.iter().zip(&chunk.members) {
                            let mut own = without.digit(simd, at);
                            if lag > 0 {
                                own ^= carriers & (own ^ with.digit(simd, at));
                            }
                            digits |= own & u64x8::from_slice(simd, &members[line]);
                        }
                        digits
                    },
                );
                pairs[place][line] = alleles.to_array();
            }
        }
        for pairs in pairs {
            for word in pairs[..chunk.lines].as_flattened_mut() {
                let (one, other) = (*word & FIRSTS, *word >> 1 & FIRSTS);
                *word = !((one | other) | (one & other) << 1);
            }
        }
    }

    fn lose_calls(&self, seed: u64, variant: usize, row: &mut [u8]) {
        let rate = self.missing[variant];
        if rate == 0.0 {
            return;
        }
        vectorized!(simd => {
            let mut coins = Coins::new(simd, stream(seed, "missing", self.numbers[variant].into()));
            for codes in row.chunks_mut(64) {
                let lost = coins.toss(rate, u64x8::splat(simd, FIRSTS)).to_array();
                for (code, lost) in codes.iter_mut().zip(bytes_of(&lost)) {
                    *code = (*code | lost) & !(lost << 1);
                }
            }
        });
    }
}

fn taken_candidates(people: &People) -> Vec<Taken> {
    let mut order: Vec<(u64, usize)> = people.candidates.iter().copied().zip(0..).collect();
    order.sort_unstable();
    let number = |candidate: u64| (candidate / CHUNK as u64) as usize;
    (order.par_chunk_by(|a, b| number(a.0) == number(b.0)))
        .map(|taken| {
            let (chunk, _) = Chunk::of_candidates(people.seed, number(taken[0].0), people.shares);
            (chunk, taken.iter().map(|&(from, to)| (from as usize % CHUNK, to)).collect())
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::View;
    use crate::genotypes::testing::EDGE_SIZES;

    #[test]
    fn every_level_draws_the_same_copies_and_opposites() {
        let genome = Genome {
            numbers: &[0, 1, 2, 3],
            lags: &[0, 1, 2, 0],
            chances: &[[0.3; 4], [0.0, 1.0, 0.0, 1.0], [1.0, 0.0, 1.0, 0.0], [0.0, 0.0, 1.0, 1.0]]
                .concat(),
            missing: &[0.0; 4],
            populations: 2,
        };
        for samples in EDGE_SIZES {
            let populations: Vec<u8> = (0..samples).map(|s| u8::from(s % 3 == 0)).collect();
            let (populations, shares) = (&populations[..], &[0.5; 2][..]);
            let people = People { seed: 1, populations, shares, candidates: &[], screened: &[] };
            let first = Mutex::new(None);
            at_each_level(|| {
                let job = Job::default();
                let view = View::whole(genome.draw(&people, &job).unwrap());
                let counts = view.to_counts(&job).unwrap();
                for (person, &label) in populations.iter().enumerate() {
                    let [a, b, c, d] = [0, 1, 2, 3].map(|v| counts[v * samples + person]);
                    assert_eq!([b, c, d], [a, 2 - a, 2 * label as i8]);
                }
                assert_eq!(first.lock().unwrap().get_or_insert(counts.clone()), &counts);
            });
        }
    }
}
