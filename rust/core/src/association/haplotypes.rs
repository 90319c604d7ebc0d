//! Haplotype frequencies from unphased calls, by EM (Excoffier and Slatkin 1995).
//! Bit `j` of a haplotype is set if it carries the effect allele of variant `j`.

use std::collections::BTreeMap;

use rand::RngExt;
use rayon::prelude::*;

use crate::base::random::stream;
use crate::genotypes::View;
use crate::{Job, Result, require};

pub const MOST_VARIANTS: usize = 20;
const MOST_PAIRS: f64 = 2e7;
const MOST_STEPS: usize = 5000;
const TOLERANCE: f64 = 1e-9;
/// A frequency below this is zero, and its pairs are dropped.
const EXTINCT: f64 = 1e-30;

/// One way to explain a pattern of calls.
#[derive(Clone, Copy)]
pub struct Pair {
    pub pattern: u32,
    pub haplotypes: [u32; 2],
    pub probability: f64,
}

pub struct Phasing {
    /// By haplotype.
    pub frequencies: Vec<f64>,
    /// At each step from the best start.
    pub log_likelihoods: Vec<f64>,
    pub converged: bool,
    /// In order of pattern, with their posterior probabilities.
    pub pairs: Vec<Pair>,
}

/// Each sample's pattern of calls, and the best of several runs.
pub fn phase(view: &View, starts: u64, seed: u64, job: &Job) -> Result<(Vec<u32>, Phasing)> {
    let variants = view.variants();
    require!(variants <= MOST_VARIANTS, "haplotypes span at most {MOST_VARIANTS} variants");
    require!(starts > 0 && view.samples() > 0, "phasing needs a start and a sample");
    let planes = view.decode_all(job)?;
    let (mut patterns, mut people) = (BTreeMap::new(), Vec::new());
    let pattern_of = (0..view.samples()).map(|sample| {
        let where_count = |count: i8| {
            (0..variants).map(|v| u32::from(planes.variant(v).count(sample) == count) << v).sum()
        };
        let pattern = *patterns.entry([1, 2, -1].map(where_count)).or_insert_with(|| {
            people.push(0.0);
            people.len() - 1
        });
        people[pattern] += 1.0;
        pattern as u32
    });
    let pattern_of: Vec<u32> = pattern_of.collect();
    let ways = |[one, _, missing]: &[u32; 3]| {
        2f64.powi((one.count_ones() + 2 * missing.count_ones()) as i32 - 1)
    };
    let ways: f64 = patterns.keys().map(ways).sum();
    require!(
        ways <= MOST_PAIRS,
        "These calls can be phased in {ways:.0} ways, and the limit is {MOST_PAIRS}. \
         Use fewer variants, or lower max_missing."
    );
    let mut pairs = Vec::new();
    for (calls, pattern) in patterns {
        let pair = |haplotypes| Pair { pattern: pattern as u32, haplotypes, probability: 0.0 };
        pairs.extend(explanations(calls).map(pair));
    }
    pairs.sort_by_key(|pair| pair.pattern);
    // Few at a time, since each run holds a copy of the pairs.
    let runs = (0..starts as usize).into_par_iter().with_min_len((starts as usize).div_ceil(4));
    let runs = runs.map(|start| {
        let mut rng = stream(seed, "haplotype start", start as u64);
        let spread = if start == 0 { 0.01 } else { 2.0 };
        let weights = (0..1 << variants).map(|_| (spread * rng.random::<f64>()).exp());
        climb(weights.collect(), pairs.clone(), &people, job)
    });
    let height = |run: &Phasing| run.log_likelihoods[run.log_likelihoods.len() - 1];
    let runs = runs.collect::<Result<Vec<_>>>()?.into_iter();
    let best =
        runs.reduce(|best, run| if height(&run) > height(&best) + 1e-6 { run } else { best });
    Ok((pattern_of, best.expect("there is a start")))
}

/// The unordered pairs that give one copy, two copies and anything at these variants.
fn explanations([one, two, missing]: [u32; 3]) -> impl Iterator<Item = [u32; 2]> {
    let ordered = subsets(one | missing).flat_map(move |first| {
        subsets(missing).map(move |second| [two | first, two | (one & !first) | second])
    });
    ordered.filter(|[first, second]| first <= second)
}

fn subsets(bits: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(bits), move |&subset| subset.checked_sub(1).map(|less| less & bits))
}

fn climb(
    mut frequencies: Vec<f64>,
    mut pairs: Vec<Pair>,
    people: &[f64],
    job: &Job,
) -> Result<Phasing> {
    let total: f64 = frequencies.iter().sum();
    frequencies.iter_mut().for_each(|frequency| *frequency /= total);
    let chromosomes = 2.0 * people.iter().sum::<f64>();
    let mut alive: Vec<usize> = (0..frequencies.len()).collect();
    let (mut next, mut log_likelihoods) = (vec![0.0; frequencies.len()], Vec::new());
    let mut converged = false;
    while !converged && log_likelihoods.len() < MOST_STEPS {
        let mut log_likelihood = 0.0;
        for pairs in pairs.chunk_by_mut(|a, b| a.pattern == b.pattern) {
            let (people, mut chance) = (people[pairs[0].pattern as usize], 0.0);
            for pair in pairs.iter_mut() {
                let [first, second] = pair.haplotypes.map(|haplotype| haplotype as usize);
                let orders = if first == second { 1.0 } else { 2.0 };
                pair.probability = orders * frequencies[first] * frequencies[second];
                chance += pair.probability;
            }
            log_likelihood += people * chance.ln();
            for pair in pairs {
                pair.probability /= chance;
                for haplotype in pair.haplotypes {
                    next[haplotype as usize] += pair.probability * (people / chromosomes);
                }
            }
        }
        log_likelihoods.push(log_likelihood);
        converged = alive.iter().all(|&h| (next[h] - frequencies[h]).abs() < TOLERANCE);
        let before = alive.len();
        alive.retain(|&haplotype| {
            let frequency = std::mem::take(&mut next[haplotype]);
            frequencies[haplotype] = if frequency < EXTINCT { 0.0 } else { frequency };
            frequency >= EXTINCT
        });
        if alive.len() < before {
            pairs.retain(|pair| pair.haplotypes.iter().all(|&h| frequencies[h as usize] > 0.0));
        }
        job.check()?;
    }
    pairs.retain(|pair| pair.probability > 1e-12);
    pairs.shrink_to_fit();
    Ok(Phasing { frequencies, log_likelihoods, converged, pairs })
}
