//! Where the paths begin: the most promising sets of one to four variants.
//!
//! A set is credited only with what its significant subsets do not explain; otherwise one strong
//! variant, with any partner at all, would fill every list.

use rayon::prelude::*;

use super::bayes_factor::ln_choose;
use super::best::Best;
use super::screen::{STRENGTH, Screen};
use super::sweep::{BATCH, Base, Sweep, exhaust};
use super::{Options, Set, with};
use crate::Result;

const HIGHEST_ORDER: usize = 4;
/// The significant sets of each order that are discounted from larger ones.
const MOST_KNOWN: usize = 200;
const MOST_SPARE: usize = 500;

pub struct Starts {
    /// The best sets of each order, from single variants up.
    pub sets: Vec<Vec<Set>>,
    /// Further single variants that may be significant, best first.
    pub spare: Vec<Set>,
    pub varies: Vec<bool>,
}

/// How many of the best sets of one order less are tried with every variant; `None` if the scan
/// is exhaustive.
pub fn bases(options: &Options, variants: usize, order: usize) -> Option<usize> {
    let budget = [options.pairs, options.triples, options.quadruples][order - 2];
    let is_exhaustive = order <= 3 && ln_choose(variants, order) <= (budget as f64).ln() + 1e-9;
    let most = if order == 3 { 8 * variants } else { variants };
    (!is_exhaustive).then(|| ((budget / variants as u64) as usize).min(most))
}

pub fn highest_order(options: &Options, variants: usize) -> usize {
    HIGHEST_ORDER.min(options.max_order).min(variants)
}

pub fn starts(sweep: &Sweep, options: &Options) -> Result<Starts> {
    let (variants, highest) = (sweep.variants(), highest_order(options, sweep.variants()));
    let (scores, varies) = singles(sweep)?;
    let surplus = |score: f32, order| (score - ln_choose(options.among, order) as f32).max(0.0);
    let single = |(&score, &varies)| if varies { surplus(score, 1) } else { f32::INFINITY };
    let mut known =
        Known { singles: scores.iter().zip(&varies).map(single).collect(), sets: vec![] };

    let mut order: Vec<usize> = (0..variants).filter(|&variant| varies[variant]).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let mut ranked: Vec<Set> = order.into_iter().map(|variant| vec![variant as u32]).collect();
    let leaders = |ranked: &[Set]| ranked.iter().take(options.starts).cloned().collect();
    let mut sets = vec![leaders(&ranked)];
    let further = ranked.iter().skip(options.starts).take(MOST_SPARE);
    let spare = further.take_while(|set| known.singles[set[0] as usize] > 0.0).cloned().collect();
    for order in 2..=highest {
        let wanted = if order < highest { bases(options, variants, order + 1) } else { None };
        let best = Best::new(wanted.unwrap_or(0).max(options.starts).max(MOST_KNOWN));
        let rank = |batch: &[Base]| rank(sweep, &known, batch, &best);
        match bases(options, variants, order) {
            None => exhaust(order, 0..variants, variants, rank)?,
            Some(count) => {
                ranked.truncate(count);
                ranked.sort_unstable();
                let batch: Vec<_> =
                    ranked.drain(..).map(|v| Base { variants: v, from: 0 }).collect();
                let size = count.div_ceil(2 * rayon::current_num_threads()).clamp(1, BATCH);
                batch.par_chunks(size).try_for_each(rank)?;
            }
        }
        let best = best.finish();
        let surpluses = best.iter().map(|one| (one.set.clone(), surplus(one.score as f32, order)));
        known.sets.extend(surpluses.take(MOST_KNOWN).filter(|(_, surplus)| *surplus > 0.0));
        ranked = best.into_iter().map(|one| one.set).collect();
        sets.push(leaders(&ranked));
    }
    Ok(Starts { sets, spare, varies })
}

/// Each variant's score, and whether it has two genotypes or more.
fn singles(sweep: &Sweep) -> Result<(Vec<f32>, Vec<bool>)> {
    let (mut scores, mut varies) = (Vec::new(), vec![false; sweep.variants()]);
    let mut screen = Screen::new(sweep);
    sweep.run(&[Base { variants: vec![], from: 0 }], |block| {
        scores.extend_from_slice(screen.scores(block, STRENGTH));
        let varies = &mut varies[block.first..][block.lanes.clone()];
        block.tables(|_, [controls, cases]| {
            for (lane, varies) in varies.iter_mut().enumerate() {
                let is_seen = |&c: &usize| controls[c].lanes()[lane] + cases[c].lanes()[lane] > 0;
                *varies |= (0..3).filter(is_seen).count() > 1;
            }
        });
    })?;
    Ok((scores, varies))
}

/// By how much the scores of smaller sets pass what chance would give the best of their order.
struct Known {
    singles: Vec<f32>,
    sets: Vec<(Set, f32)>,
}

impl Known {
    /// What is taken off every extension of a base, and what off those by particular variants.
    fn discounts(&self, base: &[u32]) -> (f32, Vec<(usize, f32)>) {
        let mut always = base.iter().map(|&variant| self.singles[variant as usize]).sum();
        let mut with: Vec<_> = base.iter().map(|&own| (own as usize, f32::INFINITY)).collect();
        for (set, surplus) in &self.sets {
            let mut outside = set.iter().filter(|variant| !base.contains(variant));
            match (outside.next(), outside.next()) {
                (None, _) => always += surplus,
                (Some(&variant), None) => with.push((variant as usize, *surplus)),
                _ => {}
            }
        }
        (always, with)
    }
}

fn rank(sweep: &Sweep, known: &Known, batch: &[Base], best: &Best<()>) -> Result<()> {
    let discounts: Vec<_> = batch.iter().map(|base| known.discounts(&base.variants)).collect();
    let mut screen = Screen::new(sweep);
    sweep.run(batch, |block| {
        let (scores, (always, particular)) =
            (screen.scores(block, STRENGTH), &discounts[block.base]);
        let (first, floor) = (block.first + block.lanes.start, best.floor());
        for &(variant, discount) in particular {
            if let Some(score) = scores.get_mut(variant.wrapping_sub(first)) {
                *score -= discount;
            }
        }
        let mut any_passes = false;
        for (score, single) in scores.iter_mut().zip(&known.singles[first..]) {
            *score -= single + always;
            any_passes |= *score >= floor as f32;
        }
        if any_passes {
            for (variant, &score) in (first..).zip(&*scores) {
                if f64::from(score) >= best.floor() {
                    best.offer(with(&batch[block.base].variants, variant), f64::from(score), ());
                }
            }
        }
    })
}
