//! The forward step: the variant that adds most to a set.

use fearless_simd::{f64x4, prelude::*};
use rayon::prelude::*;

use super::evidence::{ByStrength, Evidence, Prior, RankedCell, highest, optimal_auc};
use super::sweep::{BATCH, Base, Block, Part, Sweep, Table};
use super::{Set, with};
use crate::kernels::tables::TILE;
use crate::{Result, vectorized};

#[derive(Clone, Copy)]
pub enum Criterion {
    Evidence,
    /// The AUC, less `delta` for each occupied cell.
    Auc {
        delta: f64,
    },
}

/// Each set with its best further variant, the first of equals; `None` if no variant is left.
pub fn step(
    sweep: &Sweep,
    evidence: &Evidence,
    criterion: Criterion,
    varies: &[bool],
    sets: &[Set],
) -> Result<Vec<Option<Set>>> {
    let size = sets.len().div_ceil(4 * rayon::current_num_threads()).clamp(1, BATCH);
    let batches = sets.par_chunks(size).map(|sets| {
        let batch: Vec<_> =
            sets.iter().map(|set| Base { variants: set.clone(), from: 0 }).collect();
        let mut best = vec![(f64::MIN, None); sets.len()];
        sweep.run(&batch, |block| {
            let scores = match criterion {
                Criterion::Evidence => bayes_factors(block, evidence),
                Criterion::Auc { delta } => corrected_aucs(block, delta),
            };
            for (variant, score) in (block.first..).zip(scores) {
                let is_new = || varies[variant] && !sets[block.base].contains(&(variant as u32));
                if score > best[block.base].0 && is_new() {
                    best[block.base] = (score, Some(variant));
                }
            }
        })?;
        Ok(sets.iter().zip(best).map(|(set, (_, next))| Some(with(set, next?))).collect())
    });
    Ok(batches.collect::<Result<Vec<Vec<_>>>>()?.concat())
}

/// The evidence, but for the charge on the set's size, which is the same in every lane.
fn bayes_factors(block: &mut Block, evidence: &Evidence) -> Vec<f64> {
    let mut apart = vec![[0.0; 4]; block.lanes.end];
    let mut together = apart.clone();
    block.tables(|stratum, part, table| {
        let prior = &evidence.priors[stratum];
        vectorized!(simd => match part {
            Part::Margin => add_margins(simd, prior, table, &mut together),
            Part::Cell { .. } => add_cells(simd, prior, table, &mut apart),
        });
    });
    apart
        .iter()
        .zip(&together)
        .map(|(apart, together)| highest(apart) - highest(together))
        .collect()
}

#[inline(always)]
fn likelihood<S: Simd>(simd: S, prior: &Prior, controls: i32, cases: i32) -> f64x4<S> {
    let (controls, cases) = (controls as usize, cases as usize);
    f64x4::load_array_ref(simd, &prior.controls[controls])
        + f64x4::load_array_ref(simd, &prior.cases[cases])
        - f64x4::load_array_ref(simd, &prior.people[controls + cases])
}

#[inline(always)]
fn add_cells<S: Simd>(simd: S, prior: &Prior, table: &Table, sums: &mut [ByStrength]) {
    for (lane, sums) in sums.iter_mut().enumerate().take(TILE) {
        let mut sum = f64x4::load_array_ref(simd, sums);
        let [controls, cases] = table;
        for copies in 0..3 {
            sum += likelihood(
                simd,
                prior,
                controls[copies].lanes()[lane],
                cases[copies].lanes()[lane],
            );
        }
        sum.store_array(sums);
    }
}

#[inline(always)]
fn add_margins<S: Simd>(simd: S, prior: &Prior, table: &Table, sums: &mut [ByStrength]) {
    for (lane, sums) in sums.iter_mut().enumerate().take(TILE) {
        let called = |class: usize| {
            let [zero, one, two] = &table[class];
            zero.lanes()[lane] + one.lanes()[lane] + two.lanes()[lane]
        };
        let sum = f64x4::load_array_ref(simd, sums) + likelihood(simd, prior, called(0), called(1));
        sum.store_array(sums);
    }
}

/// Fewer people overfit more and fill fewer cells, so both terms are scaled against a variant by
/// the share of people that it keeps.
fn corrected_aucs(block: &mut Block, delta: f64) -> Vec<f64> {
    let mut lanes: Vec<Vec<RankedCell>> = block.lanes.clone().map(|_| Vec::new()).collect();
    block.tables(|_, part, [controls, cases]| {
        let Part::Cell { .. } = part else { return };
        for (lane, cells) in lanes.iter_mut().enumerate() {
            let classes = |copies: usize| [controls, cases].map(|c| c[copies].lanes()[lane] as u32);
            cells.extend((0..3).map(classes).filter(|&c| c != [0, 0]).map(RankedCell::new));
        }
    });
    let corrected = |cells: &mut Vec<RankedCell>| {
        let people: u32 = cells.iter().flat_map(|cell| cell.classes).sum();
        let share = f64::from(people) / block.partition.size() as f64;
        share * (optimal_auc(cells) - 0.5) - delta * cells.len() as f64 / share
    };
    lanes.iter_mut().map(corrected).collect()
}
