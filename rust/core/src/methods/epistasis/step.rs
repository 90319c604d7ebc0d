//! The forward step: the variants that add most to a set.

use rayon::prelude::*;

use super::bayes_factor::{RankedCell, optimal_auc};
use super::screen::{STRENGTH, Screen};
use super::sweep::{BATCH, Base, Block, Sweep};
use super::{Set, with};
use crate::Result;

/// This many leaders of the screen have their exact log Bayes factor worked out.
const CANDIDATES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Criterion {
    BayesFactor,
    /// The AUC, less `delta` for each occupied cell.
    Auc {
        delta: f64,
    },
}

/// For each set, its most promising extensions, best first; none if no variant is left.
pub fn step(
    sweep: &Sweep,
    criterion: Criterion,
    varies: &[bool],
    sets: &[Set],
    strength_of: impl Fn(&Set) -> f64 + Sync,
) -> Result<Vec<Vec<Set>>> {
    let size = sets.len().div_ceil(2 * rayon::current_num_threads()).clamp(1, BATCH);
    let batches = sets.par_chunks(size).map(|sets| {
        let batch: Vec<_> =
            sets.iter().map(|set| Base { variants: set.clone(), from: 0 }).collect();
        let mut screen = Screen::new(sweep);
        let wanted = if matches!(criterion, Criterion::BayesFactor) { CANDIDATES } else { 1 };
        let mut leaders = vec![vec![(f32::MIN, None); wanted]; sets.len()];
        sweep.run(&batch, |block| {
            let (set, leaders) = (&sets[block.base], &mut leaders[block.base]);
            // A tighter prior than the set's own would punish every split of its telling cells.
            let strength = STRENGTH.min(strength_of(set) as f32);
            let scores = match criterion {
                Criterion::BayesFactor => &*screen.scores(block, strength),
                Criterion::Auc { delta } => &corrected_aucs(block, delta),
            };
            for (variant, &score) in (block.first..).zip(scores) {
                let is_new = || varies[variant] && !set.contains(&(variant as u32));
                if score > leaders[wanted - 1].0 && is_new() {
                    leaders[wanted - 1] = (score, Some(variant));
                    leaders.sort_by(|a, b| b.0.total_cmp(&a.0));
                }
            }
        })?;
        let extensions = |(set, leaders): (&Set, Vec<(f32, Option<usize>)>)| {
            leaders.into_iter().filter_map(|(_, variant)| Some(with(set, variant?))).collect()
        };
        Ok(sets.iter().zip(leaders).map(extensions).collect())
    });
    Ok(batches.collect::<Result<Vec<Vec<_>>>>()?.concat())
}

/// Fewer people overfit more and fill fewer cells, so both terms are scaled against a variant by
/// the share of people that it keeps.
fn corrected_aucs(block: &mut Block, delta: f64) -> Vec<f32> {
    let mut lanes: Vec<Vec<RankedCell>> = block.lanes.clone().map(|_| Vec::new()).collect();
    block.tables(|part, [controls, cases]| {
        let Some(_) = part.genotypes else { return };
        for (lane, cells) in lanes.iter_mut().enumerate() {
            let classes = |copies: usize| [controls, cases].map(|c| c[copies].lanes()[lane] as u32);
            cells.extend((0..3).map(classes).filter(|&c| c != [0, 0]).map(RankedCell::new));
        }
    });
    let corrected = |cells: &mut Vec<RankedCell>| {
        let people: u32 = cells.iter().flat_map(|cell| cell.classes).sum();
        let share = f64::from(people) / block.partition.size() as f64;
        (share * (optimal_auc(cells) - 0.5) - delta * cells.len() as f64 / share) as f32
    };
    lanes.iter_mut().map(corrected).collect()
}
