//! Random forests on packed genotypes.
//!
//! Trees read a sample-major copy, cut into tiles of 256 variants, so that one cache line and one
//! vector give a sample's calls at up to 64 candidates.

mod bootstrap;
mod candidates;
mod grower;
mod lists;
mod permuted;
mod predict;
mod significance;
mod split;
mod tiles;
mod tree;

pub use predict::predict;
pub use significance::corrected_p_values;
pub use tiles::{CUTS, Features};
pub use tree::{Node, Tree};

use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::base::random::stream;
use crate::stats::exchange::Exchange;
use crate::{Job, Result, require};
use bootstrap::Bootstrap;
use candidates::Dealer;
use grower::{Grower, Limits};
use tiles::{LANES, Tiles};

/// Tilings in use at once stay within this many bytes, unless one alone is larger.
const TILING_BUDGET: usize = 128 << 20;
const MOST_TILINGS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Importance {
    Gini,
    Permutation,
    /// Gini importance less that of a shadow copy. Such a forest has no use in prediction.
    Corrected,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub trees: usize,
    pub mtry: usize,
    pub min_leaf: u32,
    pub max_depth: u32,
    pub balanced: bool,
    pub importance: Importance,
    pub seed: u64,
}

#[derive(Clone, Copy)]
pub struct People<'a> {
    pub is_case: &'a [bool],
    /// People of one group are in or out of a bag together. Numbers are below the sample count.
    pub groups: &'a [u32],
    /// Shadows and null outcomes are permuted within these.
    pub strata: &'a [u32],
}

pub struct Forest {
    pub trees: Vec<Tree>,
    /// For each feature.
    pub importance: Vec<f64>,
    /// Each sample's share of case votes among the trees that left it out; NaN if none did.
    pub oob_scores: Vec<f64>,
}

/// For each sample, the half-votes for "case" and the trees that voted.
type Ballots = Vec<[u32; 2]>;
/// A tree, and the importance that it gives to features.
type Grown = (Tree, Vec<(u32, f64)>);

pub fn grow(features: &Features, people: People, options: Options, job: &Job) -> Result<Forest> {
    let (samples, variants) = (features.samples(), features.variants.variants());
    let lengths = [people.is_case.len(), people.groups.len(), people.strata.len()];
    require!(lengths == [samples; 3], "each sample needs an outcome, a group and a stratum");
    require!((1..=variants).contains(&options.mtry), "mtry must be from 1 to {variants}");
    job.expect(options.trees);
    let shadows = (options.importance == Importance::Corrected).then(|| {
        Exchange::new(people.strata, people.groups).donors(&mut stream(options.seed, "shadows", 0))
    });
    let bootstrap = Bootstrap::new(people.is_case, people.groups, options.balanced);
    let plan = Plan { features, is_case: people.is_case, options, bootstrap, shadows, job };

    let tilings = tiling_count(variants, options);
    let at_once = (TILING_BUDGET / Tiles::bytes(features)).clamp(1, rayon::current_num_threads());
    let buffers = (0..at_once.min(tilings)).map(|_| Tiles::new(features));
    let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
    let (mut trees, mut ballots) = (Vec::new(), vec![[0; 2]; samples]);
    let mut importance = vec![0.0; features.count()];
    for first in (0..tilings).step_by(at_once) {
        let batches = buffers.par_iter_mut().zip(first..tilings);
        let batches = batches.map(|(tiles, batch)| plan.grow_batch(tiles, batch, tilings));
        for (grown, cast) in batches.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            for (total, cast) in ballots.as_flattened_mut().iter_mut().zip(cast.as_flattened()) {
                *total += cast;
            }
            for (tree, credits) in grown {
                for (feature, credit) in credits {
                    importance[feature as usize] += credit;
                }
                trees.push(tree);
            }
        }
    }
    importance.iter_mut().for_each(|sum| *sum /= options.trees as f64);
    let share = |&[halves, voters]: &[u32; 2]| f64::from(halves) / f64::from(2 * voters);
    Ok(Forest { trees, importance, oob_scores: ballots.iter().map(share).collect() })
}

/// Variants of one tile meet as candidates more often than others, so the tiles are dealt afresh
/// as often as costs about a tenth of the forest's time.
fn tiling_count(variants: usize, options: Options) -> usize {
    let tree_cost = 1 + options.mtry.div_ceil(LANES);
    let affordable = options.trees * tree_cost / (3 * variants.div_ceil(tiles::SLOTS));
    affordable.clamp(2, MOST_TILINGS).min(options.trees)
}

struct Plan<'a> {
    features: &'a Features<'a>,
    is_case: &'a [bool],
    options: Options,
    bootstrap: Bootstrap<'a>,
    shadows: Option<Vec<u32>>,
    job: &'a Job,
}

impl Plan<'_> {
    /// Deals the variants into `tiles`, and grows this batch's share of the trees on them.
    fn grow_batch(
        &self,
        tiles: &mut Tiles,
        batch: usize,
        batches: usize,
    ) -> Result<Vec<(Vec<Grown>, Ballots)>> {
        let Options { trees, mtry, min_leaf, max_depth, importance, seed, .. } = self.options;
        let mut rng = stream(seed, "tiling", batch as u64);
        let mut order: Vec<u32> = (0..self.features.variants.variants() as u32).collect();
        order.shuffle(&mut rng);
        tiles.fill(self.features, &order, self.job)?;
        let dealer = Dealer::new(tiles, mtry, self.shadows.is_some(), &mut rng);
        let tiles = &*tiles;

        let indices = (batch * trees / batches..(batch + 1) * trees / batches).into_par_iter();
        let start = || {
            let grower = Grower::new(
                tiles,
                &dealer,
                self.shadows.as_deref(),
                Limits { min_leaf, max_depth },
            );
            (grower, Vec::new(), vec![[0; 2]; self.is_case.len()])
        };
        let runs = indices.with_min_len(2).try_fold(
            start,
            |(mut grower, mut grown, mut ballots), index| {
                let mut rng = stream(seed, "tree", index as u64);
                self.bootstrap.draw(&mut rng, &mut grower.bag);
                let (mut tree, mut credits) = grower.grow(&mut rng, self.job)?;
                let left_out = &grower.bag.left_out;
                if importance != Importance::Corrected {
                    tree.vote(tiles, left_out, &mut grower.lists, |sample, halves| {
                        ballots[sample][0] += halves;
                        ballots[sample][1] += 1;
                    });
                }
                if importance == Importance::Permutation {
                    credits =
                        permuted::accuracy_falls(&tree, tiles, left_out, self.is_case, &mut rng);
                }
                tree.rename(|position| tiles.feature_at(position));
                credits
                    .iter_mut()
                    .for_each(|(position, _)| *position = tiles.feature_at(*position));
                grown.push((tree, credits));
                self.job.advance(1).map(|()| (grower, grown, ballots))
            },
        );
        runs.map(|run| run.map(|(_, grown, ballots)| (grown, ballots))).collect()
    }
}

#[cfg(test)]
mod tests;
