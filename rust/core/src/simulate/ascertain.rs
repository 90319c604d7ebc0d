//! Case-control sampling: screens candidates in order until there are enough of each class.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Exp1;
use rayon::prelude::*;

use super::genome::Chunk;
use super::risk::{add_terms, check_terms};
use super::{CHUNK, Genome, Link, Pairs, Term};
use crate::base::random::{Stream, stream};
use crate::{Job, Result, require};

const MOST_CHUNKS_AT_ONCE: usize = 1024;
const GROUP: usize = 128;

pub struct Design<'a> {
    pub seed: u64,
    pub cases: usize,
    pub controls: usize,
    /// The causal variants, rising. Terms count their variants within this list.
    pub causal: &'a [u32],
    pub terms: &'a [Term],
    pub link: Link,
    /// Each population's share, and what it adds to the sum of terms.
    pub shares: &'a [f64],
    pub intercepts: &'a [f64],
}

/// One person who was taken.
pub struct Ascertained {
    pub candidate: u64,
    pub population: u8,
    pub is_case: bool,
}

/// The first cases and the first controls among endless candidates, in a random order.
pub fn ascertain(genome: &Genome, design: &Design, job: &Job) -> Result<Vec<Ascertained>> {
    check_terms(design.terms, design.causal.len())?;
    let blocks = genome.blocks()?;
    require!(
        [design.shares.len(), design.intercepts.len()] == [genome.populations; 2]
            && design.causal.is_sorted()
            && design.causal.iter().all(|&variant| (variant as usize) < genome.lags.len()),
        "the design does not suit the genome"
    );
    let start_of = |v: &u32| blocks[blocks.partition_point(|b| b.end <= *v as usize)].start;
    let by_block = design.causal.chunk_by(|a, b| start_of(a) == start_of(b));
    let by_block: Vec<_> = by_block.map(|causal| (start_of(&causal[0]), causal)).collect();

    let mut wanted = [design.controls, design.cases];
    let (mut taken, mut screened) = (Vec::new(), 0);
    job.expect(design.cases + design.controls);
    while wanted != [0, 0] {
        let batch = (screened / 4).min(MOST_CHUNKS_AT_ONCE).max(rayon::current_num_threads());
        let scratch = || (Vec::new(), Vec::new());
        let found: Vec<_> = ((screened..screened + batch).into_par_iter())
            .map_init(scratch, |(block, causal), number| {
                let (chunk, labels) = Chunk::of_candidates(design.seed, number, design.shares);
                causal.clear();
                for &(start, variants) in &by_block {
                    let end = variants[variants.len() - 1] as usize + 1;
                    genome.draw_codes(design.seed, start..end, &chunk, block);
                    causal.extend(variants.iter().map(|&v| block[v as usize - start]));
                }
                job.check().map(|()| diagnose(design, number, &labels, causal, wanted))
            })
            .collect::<Result<_>>()?;
        let before = taken.len();
        for person in found.into_iter().flatten() {
            let wanted = &mut wanted[usize::from(person.is_case)];
            if *wanted > 0 {
                *wanted -= 1;
                taken.push(person);
            }
        }
        job.advance(taken.len() - before)?;
        screened += batch;
    }
    taken.shuffle(&mut stream(design.seed, "order", 0));
    Ok(taken)
}

/// Draws the outcomes of one chunk, and returns those of a class that is still wanted.
fn diagnose(
    design: &Design,
    number: usize,
    labels: &[u8; CHUNK],
    causal: &[Pairs],
    wanted: [usize; 2],
) -> Vec<Ascertained> {
    let mut scores = labels.map(|label| design.intercepts[label as usize]);
    add_terms(design.terms, causal, &mut scores);
    let cases = draw_cases(design.link, &scores, stream(design.seed, "outcomes", number as u64));
    let controls = (0..CHUNK).filter(|place| cases.binary_search(place).is_err());
    let person = |is_case| {
        move |place: usize| Ascertained {
            candidate: number as u64 * CHUNK as u64 + place as u64,
            population: labels[place],
            is_case,
        }
    };
    let controls = controls.take(wanted[0]).map(person(false));
    controls.chain(cases.iter().copied().take(wanted[1]).map(person(true))).collect()
}

/// The places of those who fall ill, rising.
///
/// Within a group, geometric leaps find those who would fall ill at its highest risk, and each is
/// then kept in proportion to their own. In a rare disease nearly everyone is leapt over.
fn draw_cases(link: Link, scores: &[f64; CHUNK], mut rng: Stream) -> Vec<usize> {
    let mut cases = Vec::new();
    for (group, scores) in scores.as_chunks::<GROUP>().0.iter().enumerate() {
        // Eight running maxima make a vector; one would be a chain of comparisons.
        let tops = scores.as_chunks::<8>().0.iter().fold([f64::MIN; 8], |tops, next| {
            std::array::from_fn(
                |lane| if next[lane] > tops[lane] { next[lane] } else { tops[lane] },
            )
        });
        let highest = link.risk(tops.into_iter().fold(f64::MIN, f64::max)).min(1.0);
        let (rate, mut place) = (-libm::log1p(-highest), 0usize);
        loop {
            place = place.saturating_add((rng.sample::<f64, _>(Exp1) / rate) as usize);
            let Some(&score) = scores.get(place) else { break };
            if rng.random::<f64>() * highest < link.risk(score) {
                cases.push(group * GROUP + place);
            }
            place += 1;
        }
    }
    cases
}
