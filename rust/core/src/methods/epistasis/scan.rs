//! Exhaustive scans. A bound on sixteen statistics at once spares nearly all the exact tests.

use std::ops::Range;
use std::sync::Mutex;

use fearless_simd::prelude::*;

use super::best::Best;
use super::bounds::Tables;
use super::partition::Partition;
use super::response::{Levels, Response};
use super::significance::{Test, critical};
use super::sweep::{Sweep, exhaust};
use super::{Set, with};
use crate::genotypes::View;
use crate::genotypes::kernels::tables::{GROUP, groups, tiles};
use crate::stats::chi_square::neg_log10_p;
use crate::{Job, Result, require, vectorized};

/// The most that single precision takes off a statistic, for each person.
const ROUNDING: f32 = 2e-5;
/// These round a normal trait to an eighth of its standard deviation.
const BITS: u32 = 6;
/// A scan starts from the p-value that chance gives to this many times the sets wanted. The margin
/// is for conservative tests, as of rare variants, which would otherwise need a second scan.
const SURPLUS: f64 = 5.0;
/// In a scan so long that this chance is smaller, the exact tests take no time worth saving.
const RAREST_CHANCE: f64 = 1e-4;

pub struct Hit {
    pub set: Set,
    /// The people with every call.
    pub people: u32,
    pub statistic: f64,
    pub df: u32,
    pub neg_log10_p: f64,
}

/// The `top` sets by p-value among those whose first variant is in `firsts`. A set without a
/// degree of freedom has no test, and is left out. Only the tests of cases and controls are exact:
/// the others choose the sets to be refitted.
pub fn scan(
    view: &View,
    response: &Response,
    (order, test): (usize, Test),
    firsts: Range<usize>,
    top: usize,
    job: &Job,
) -> Result<Vec<Hit>> {
    require!(order == 2 || (order, test) == (3, Test::Joint), "no such scan of order {order}");
    require!(response.samples() == view.samples(), "each person needs an outcome");
    let (variants, tiles, strata) = (view.variants(), tiles(view, job)?, vec![0; view.samples()]);
    let sweep = match response {
        Response::Classes(is_case) => {
            Sweep::new(view, &tiles, Partition::new(is_case, &strata), job)
        }
        _ => Sweep::of_levels(view, &tiles, Levels::new(&response.residuals(&strata), BITS), job),
    }?;
    let later = firsts.clone().map(|first| variants.saturating_sub(first + 1));
    let sets = later.map(|n| if order == 2 { n } else { n * n.saturating_sub(1) / 2 }).sum();
    let best_above = |floor| {
        job.expect(sets);
        best_sets(view, &sweep, (order, test), firsts.clone(), Best::above(top, floor), job)
    };
    // From no floor, most exact tests go to sets that later ones displace. By chance alone a share
    // p of the sets reach a p-value of p, which tells where to start; the result is the same.
    let chance = SURPLUS * top as f64 / sets as f64;
    if (RAREST_CHANCE..1.0).contains(&chance) {
        let hits = best_above(-chance.log10())?;
        if hits.len() == top {
            return Ok(hits);
        }
    }
    best_above(f64::MIN)
}

fn best_sets(
    view: &View,
    sweep: &Sweep,
    (order, test): (usize, Test),
    firsts: Range<usize>,
    best: Best<(u32, f64, u32)>,
    job: &Job,
) -> Result<Vec<Hit>> {
    let variants = view.variants();
    let shared = Mutex::new(Thresholds::new(f64::MIN, 0));
    exhaust(order, firsts, variants, |batch| {
        let mut thresholds = Thresholds::new(f64::MIN, 0);
        let mut tables = Tables::new(order, sweep.levels.as_ref());
        sweep.run(batch, |block| {
            if thresholds.floor < best.floor() {
                let mut shared = shared.lock().expect("nothing panics while it holds the lock");
                if shared.floor < best.floor() {
                    *shared = Thresholds::new(best.floor(), view.samples());
                }
                thresholds = *shared;
            }
            // A base without a call leaves the tables of the block before.
            if block.partition.size() == 0 {
                return;
            }
            let lanes = block.lanes.clone();
            block.tables(|part, table| tables.keep(part, table, &lanes));
            let found = vectorized!(simd => promising(simd, &tables, test, &lanes, &thresholds));
            for (lane, bound) in found {
                let cells = tables.cells(lane);
                let (df, people) = (test.df(&cells), cells.as_flattened().iter().sum());
                let tested = match sweep.levels {
                    _ if df == 0 => None,
                    Some(_) => Some((bound, neg_log10_p(bound, df))),
                    None => test.of_classes(&cells, df),
                };
                if let Some((statistic, score)) = tested {
                    let set = with(&batch[block.base].variants, block.first + lane);
                    best.offer(set, score, (people, statistic, df));
                }
            }
        })?;
        job.advance(batch.iter().map(|base| variants - base.from).sum())
    })?;
    let hits = best.finish().into_iter().map(|one| {
        let (people, statistic, df) = one.about;
        Hit { set: one.set, people, statistic, df, neg_log10_p: one.score }
    });
    Ok(hits.collect())
}

/// For each number of degrees of freedom, a statistic that cannot reach the floor.
#[derive(Clone, Copy)]
struct Thresholds {
    floor: f64,
    by_df: [f32; 32],
}

impl Thresholds {
    fn new(floor: f64, people: usize) -> Self {
        let threshold =
            |df: usize| critical(floor, df.max(1) as u32) as f32 - 0.01 - ROUNDING * people as f32;
        Self { floor, by_df: std::array::from_fn(threshold) }
    }
}

/// The lanes that may reach the floor, each with its bound.
#[inline(always)]
fn promising<S: Simd>(
    simd: S,
    tables: &Tables,
    test: Test,
    lanes: &Range<usize>,
    thresholds: &Thresholds,
) -> Vec<(usize, f64)> {
    let mut promising = Vec::new();
    for group in groups(lanes) {
        let (bounds, dfs) = tables.statistics(simd, test, group);
        let lowest = thresholds.by_df[dfs.reduce_min() as usize % 32];
        if bounds.simd_ge(lowest).any_true() {
            let tests = (GROUP * group..).zip(bounds.to_array().into_iter().zip(dfs.to_array()));
            for (lane, (bound, df)) in tests {
                if bound >= thresholds.by_df[df as usize % 32] && lanes.contains(&lane) {
                    promising.push((lane, f64::from(bound)));
                }
            }
        }
    }
    promising
}
