//! Exhaustive scans. A bound on sixteen statistics at once spares nearly all the exact tests.

use std::ops::Range;
use std::sync::Mutex;

use bytemuck::Zeroable;
use fearless_simd::{f32x16, prelude::*};
use rayon::prelude::*;

use super::best::Best;
use super::deviance::{Row, maximize};
use super::lanes::{called, classes, ln};
use super::partition::{Partition, Scratch};
use super::significance::{Test, critical, log_odds};
use super::sweep::{Part, Sweep, Table, copy, exhaust};
use super::{Classes, Set, with};
use crate::genotypes::View;
use crate::genotypes::kernels::tables::{GROUP, groups, tiles};
use crate::stats::chi_square::neg_log10_p;
use crate::{Job, Result, require, vectorized};

/// The most that single precision takes off a statistic, for each person.
const ROUNDING: f32 = 2e-5;

pub struct Hit {
    pub set: Set,
    /// The people with every call.
    pub people: u32,
    pub statistic: f64,
    pub df: u32,
    pub neg_log10_p: f64,
}

/// The `top` sets by p-value among those whose first variant is in `firsts`. A set without a
/// degree of freedom has no test, and is left out.
pub fn scan(
    view: &View,
    is_case: &[bool],
    (order, test): (usize, Test),
    firsts: Range<usize>,
    top: usize,
    job: &Job,
) -> Result<Vec<Hit>> {
    require!(order == 2 || (order, test) == (3, Test::Joint), "no such scan of order {order}");
    let (everyone, variants) = (unstratified(view, is_case)?, view.variants());
    let tiles = tiles(view, job)?;
    let sweep = Sweep::new(view, &tiles, everyone, job)?;
    let later = firsts.clone().map(|first| variants.saturating_sub(first + 1));
    job.expect(later.map(|n| if order == 2 { n } else { n * n.saturating_sub(1) / 2 }).sum());
    let best = Best::new(top);
    let shared = Mutex::new(Thresholds::new(best.floor(), 0));
    exhaust(order, firsts, variants, |batch| {
        let mut thresholds = Thresholds::new(f64::MIN, 0);
        let mut tables = Tables::new(order);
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
            tables.occupied.clear();
            block.tables(|part, table| tables.keep(part, table, &lanes));
            for lane in vectorized!(simd => tables.promising(simd, test, &lanes, &thresholds)) {
                let cells = tables.cells(lane);
                let (df, people) = (test.df(&cells), cells.as_flattened().iter().sum());
                if df > 0 {
                    let statistic = test.statistic(&cells);
                    let set = with(&batch[block.base].variants, block.first + lane);
                    best.offer(set, neg_log10_p(statistic, df), (people, statistic, df));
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

fn unstratified(view: &View, is_case: &[bool]) -> Result<Partition> {
    require!(is_case.len() == view.samples(), "each person needs an outcome");
    require!(is_case.contains(&true) && is_case.contains(&false), "both classes are needed");
    Ok(Partition::new(is_case, &vec![0; is_case.len()]))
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

/// The tables of one block.
struct Tables {
    /// One for each cell of the base, and then their sum.
    tables: Vec<Table>,
    occupied: Vec<usize>,
}

impl Tables {
    fn new(order: usize) -> Self {
        let cells = 3usize.pow(order as u32 - 1);
        Self { tables: vec![Table::zeroed(); cells + 1], occupied: Vec::new() }
    }

    fn keep(&mut self, part: Part, table: &Table, lanes: &Range<usize>) {
        let mut place = self.tables.len() - 1;
        if let Some(genotypes) = part.genotypes {
            place = genotypes as usize;
            self.occupied.push(place);
        }
        copy(table, lanes, &mut self.tables[place]);
    }

    fn cells(&self, lane: usize) -> Vec<Classes> {
        let mut cells = vec![[0; 2]; 3 * (self.tables.len() - 1)];
        for &cell in &self.occupied {
            for copies in 0..3 {
                let count = |class: usize| self.tables[cell][class][copies].lanes()[lane] as u32;
                cells[3 * cell + copies] = [count(0), count(1)];
            }
        }
        cells
    }

    #[inline(always)]
    fn promising<S: Simd>(
        &self,
        simd: S,
        test: Test,
        lanes: &Range<usize>,
        thresholds: &Thresholds,
    ) -> Vec<usize> {
        let mut promising = Vec::new();
        for group in groups(lanes) {
            let (bounds, dfs) = match test {
                Test::Joint => self.joint(simd, group),
                Test::Interaction => self.interaction(simd, group),
            };
            let lowest = thresholds.by_df[dfs.reduce_min() as usize % 32];
            if bounds.simd_ge(lowest).any_true() {
                let tests =
                    (GROUP * group..).zip(bounds.to_array().into_iter().zip(dfs.to_array()));
                for (lane, (bound, df)) in tests {
                    if bound >= thresholds.by_df[df as usize % 32] && lanes.contains(&lane) {
                        promising.push(lane);
                    }
                }
            }
        }
        promising
    }

    /// The statistic, up to rounding, and the degrees of freedom.
    #[inline(always)]
    fn joint<S: Simd>(&self, simd: S, group: usize) -> (f32x16<S>, f32x16<S>) {
        let margin = called(simd, &self.tables[self.tables.len() - 1], group);
        let (mut half, mut df) = (-own_rate(margin), f32x16::splat(simd, -1.0));
        for &cell in &self.occupied {
            for copies in 0..3 {
                let cell = classes(simd, &self.tables[cell], copies, group);
                half += own_rate(cell);
                df += (cell[0] + cell[1]).min(1.0);
            }
        }
        (half * 2.0, df)
    }

    /// No main-effects model fits better than the best, so the deviance of the one that
    /// multiplies the two marginal odds ratios is an upper bound. The degrees of freedom are a
    /// lower bound.
    #[inline(always)]
    fn interaction<S: Simd>(&self, simd: S, group: usize) -> (f32x16<S>, f32x16<S>) {
        let margin = &self.tables[self.tables.len() - 1];
        let [controls, cases] = called(simd, margin, group);
        let (mut half, mut df) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        let mut ratios = [half; 3];
        for (copies, ratio) in ratios.iter_mut().enumerate() {
            let column = classes(simd, margin, copies, group);
            *ratio = (column[1] + 0.1) * (controls + 0.1) / ((column[0] + 0.1) * (cases + 0.1));
            df -= (column[0] + column[1]).min(1.0);
        }
        for &cell in &self.occupied {
            let row = called(simd, &self.tables[cell], group);
            let row_odds = (row[1] + 0.1) / (row[0] + 0.1);
            df -= (row[0] + row[1]).min(1.0);
            for (copies, &ratio) in ratios.iter().enumerate() {
                let [controls, cases] = classes(simd, &self.tables[cell], copies, group);
                let odds = row_odds * ratio;
                let per_case = (odds + 1.0) / ((controls + cases).max(1.0) * odds);
                half += controls * ln(controls * per_case * odds) + cases * ln(cases * per_case);
                df += (controls + cases).min(1.0);
            }
        }
        (half * 2.0, df)
    }
}

#[inline(always)]
fn own_rate<S: Simd>([controls, cases]: [f32x16<S>; 2]) -> f32x16<S> {
    let each = (controls + cases).max(1.0).recip();
    controls * ln(controls * each) + cases * ln(cases * each)
}

/// The same tests with covariates in both models. `design` has one row for each person, and
/// `baseline` is the intercept and the effects of the covariates alone.
pub fn retest(
    view: &View,
    is_case: &[bool],
    (design, baseline): (&[f64], &[f64]),
    test: Test,
    sets: Vec<Set>,
    job: &Job,
) -> Result<Vec<Hit>> {
    let everyone = unstratified(view, is_case)?;
    let is_set = |set: &Set| set.len() <= 3 && set.iter().all(|&v| (v as usize) < view.variants());
    require!(sets.iter().all(is_set), "not a pair or a triple of variants");
    let terms = design.len() / is_case.len();
    require!(baseline.len() == terms + 1, "each covariate needs an effect");
    job.expect(sets.len());
    let hits = sets.into_par_iter().map_init(Scratch::default, |scratch, set| {
        let partition = everyone.split(view, &set, scratch)?;
        let (mut cells, mut rows) = (vec![[0; 2]; 3usize.pow(set.len() as u32)], Vec::new());
        for cell in &partition.cells {
            cells[cell.genotypes as usize] = cell.classes();
            for (class, classes) in [[1, 0], [0, 1]].into_iter().enumerate() {
                rows.extend(partition.people(cell, class).iter().map(|&person| Row {
                    classes,
                    levels: (cell.genotypes as usize, None),
                    covariates: &design[person as usize * terms..][..terms],
                }));
            }
        }
        let shift = baseline[0] - log_odds(everyone.cells[0].classes());
        let mut effects: Vec<f64> = cells.iter().map(|&cell| log_odds(cell) + shift).collect();
        effects.extend(&baseline[1..]);
        let full = maximize(&rows, &mut effects);
        job.check()?;
        rows.iter_mut().for_each(|row| row.levels = test.null_levels(row.levels.0));
        let null = maximize(&rows, &mut [&test.null_start(baseline[0]), &baseline[1..]].concat());
        let (statistic, df) = ((2.0 * (full - null)).max(0.0), test.df(&cells));
        let (people, neg_log10_p) = (rows.len() as u32, neg_log10_p(statistic, df.max(1)));
        job.advance(1).map(|()| Hit { set, people, statistic, df, neg_log10_p })
    });
    hits.collect()
}
