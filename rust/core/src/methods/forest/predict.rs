//! Scores people with a forest.

use rayon::prelude::*;

use super::bootstrap::Entry;
use super::lists::Lists;
use super::tiles::{Features, Tiles};
use super::tree::Tree;
use crate::{Job, Result};

/// Each sample's share of case votes.
pub fn predict(trees: &[Tree], features: &Features, job: &Job) -> Result<Vec<f64>> {
    let mut tiles = Tiles::new(features)?;
    let order: Vec<u32> = (0..features.variants.variants() as u32).collect();
    tiles.fill(features, &order, job)?;
    let positions = tiles.positions();
    let mut trees = trees.to_vec();
    trees.par_iter_mut().for_each(|tree| tree.rename(|feature| positions[feature as usize]));

    let share = features.samples().div_ceil(rayon::current_num_threads()).clamp(256, 8192);
    job.expect(features.samples());
    let mut scores = vec![0.0; features.samples()];
    scores.par_chunks_mut(share).enumerate().try_for_each(|(task, scores)| {
        let first = task * share;
        let samples: Vec<_> =
            (first..first + scores.len()).map(|s| Entry::new(s, 0, false)).collect();
        let mut lists = Lists::default();
        for tree in &trees {
            tree.vote(&tiles, &samples, &mut lists, |sample, halves| {
                scores[sample - first] += f64::from(halves)
            });
            job.check()?;
        }
        scores.iter_mut().for_each(|score| *score /= (2 * trees.len()) as f64);
        job.advance(scores.len())
    })?;
    Ok(scores)
}
