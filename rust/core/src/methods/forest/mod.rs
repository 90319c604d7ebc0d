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
mod split;
mod target;
mod tiles;
mod tree;

pub use predict::predict;
pub use target::Target;
pub use tiles::{CUTS, Features};
pub use tree::{Node, Tree};

use rand::Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::base::random::stream;
use crate::stats::exchange::Exchange;
use crate::{Job, Result, require};
use bootstrap::Bootstrap;
use candidates::CandidateSampler;
use grower::{Grower, Rules};
use tiles::{LANES, Tiles};

/// Tilings in use at once stay within this many bytes, unless one alone is larger.
const TILING_BUDGET: usize = 128 << 20;
const MOST_TILINGS: usize = 16;
/// The levels of a bag must sum to under 2^31, and a bag of whole groups varies in size.
const MOST_MEANS: usize = 4_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Importance {
    /// The fall in impurity: Gini's for classes, and otherwise the sum of squares.
    Gini,
    Permutation,
    /// Gini importance less that of a shadow copy. Such a forest has no use in prediction.
    Corrected,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub target: Target,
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
    /// The outcomes, from 0 to the target's highest level.
    pub levels: &'a [u8],
    /// The bootstrap is drawn within each of these two.
    pub classes: &'a [bool],
    /// People of one group are in or out of a bag together. Numbers are below the sample count.
    pub groups: &'a [u32],
    /// Shadows are permuted within these.
    pub strata: &'a [u32],
}

pub struct Forest {
    pub trees: Vec<Tree>,
    /// For each feature.
    pub importance: Vec<f64>,
    /// Each sample's mean leaf, from 0 to 1, among the trees that left it out; NaN if none did.
    pub oob_scores: Vec<f64>,
}

/// For each sample, the sum of its leaves and the number of trees that left it out.
type OutOfBag = Vec<[u32; 2]>;
/// A tree, and the importance that it gives to features.
type Grown = (Tree, Vec<(u32, f64)>);

pub fn grow(features: &Features, people: People, options: Options, job: &Job) -> Result<Forest> {
    let (samples, variants) = (features.samples(), features.variants.variants());
    let lengths =
        [people.levels.len(), people.classes.len(), people.groups.len(), people.strata.len()];
    require!(lengths == [samples; 4], "each sample needs an outcome, a group and a stratum");
    require!((1..=variants).contains(&options.mtry), "mtry must be from 1 to {variants}");
    let (highest, most) = (options.target.highest_level(), options.target.highest_leaf());
    require!(people.levels.iter().all(|&l| u32::from(l) <= highest), "a level is out of range");
    require!(
        samples <= MOST_MEANS || highest == 1,
        "a regression forest takes {MOST_MEANS} people"
    );
    require!(options.trees <= (u32::MAX / most) as usize, "there are too many trees");
    job.expect(options.trees);
    let shadows = (options.importance == Importance::Corrected).then(|| {
        Exchange::new(people.strata, people.groups).donors(&mut stream(options.seed, "shadows", 0))
    });
    let bootstrap = Bootstrap::new(people, options.balanced);
    let plan = Plan { features, levels: people.levels, options, bootstrap, shadows, job };

    let tilings = tiling_count(variants, options);
    let at_once = (TILING_BUDGET / Tiles::bytes(features)).clamp(1, rayon::current_num_threads());
    let buffers = (0..at_once.min(tilings)).map(|_| Tiles::new(features));
    let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
    let (mut trees, mut oob) = (Vec::new(), vec![[0; 2]; samples]);
    let mut importance = vec![0.0; features.count()];
    for first in (0..tilings).step_by(at_once) {
        let batches = buffers.par_iter_mut().zip(first..tilings);
        let batches = batches.map(|(tiles, batch)| plan.grow_batch(tiles, batch, tilings));
        for (grown, part) in batches.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            for (total, part) in oob.as_flattened_mut().iter_mut().zip(part.as_flattened()) {
                *total += part;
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
    let share = |&[sum, trees]: &[u32; 2]| f64::from(sum) / f64::from(most * trees);
    Ok(Forest { trees, importance, oob_scores: oob.iter().map(share).collect() })
}

/// Variants of one tile meet as candidates more often than others, so the tiles are drawn afresh
/// as often as costs about a tenth of the forest's time.
fn tiling_count(variants: usize, options: Options) -> usize {
    let tree_cost = 1 + options.mtry.div_ceil(LANES);
    let affordable = options.trees * tree_cost / (3 * variants.div_ceil(tiles::SLOTS));
    // Larger leaves make cheaper trees.
    (affordable / options.min_leaf.min(8) as usize).clamp(2, MOST_TILINGS).min(options.trees)
}

struct Plan<'a> {
    features: &'a Features<'a>,
    levels: &'a [u8],
    options: Options,
    bootstrap: Bootstrap<'a>,
    shadows: Option<Vec<u32>>,
    job: &'a Job,
}

impl Plan<'_> {
    /// Spreads the variants over `tiles`, and grows this batch's share of the trees on them.
    fn grow_batch(
        &self,
        tiles: &mut Tiles,
        batch: usize,
        batches: usize,
    ) -> Result<Vec<(Vec<Grown>, OutOfBag)>> {
        let Options { target, trees, mtry, min_leaf, max_depth, importance, seed, .. } =
            self.options;
        let mut rng = stream(seed, "tiling", batch as u64);
        let mut order: Vec<u32> = (0..self.features.variants.variants() as u32).collect();
        order.shuffle(&mut rng);
        let key = stream(seed, "missing calls", batch as u64).next_u64();
        tiles.fill(self.features, &order, key, self.job)?;
        let sampler = CandidateSampler::new(tiles, mtry, self.shadows.is_some(), &mut rng);
        let tiles = &*tiles;

        let indices = (batch * trees / batches..(batch + 1) * trees / batches).into_par_iter();
        let start = || {
            let grower = Grower::new(
                tiles,
                &sampler,
                self.shadows.as_deref(),
                Rules { target, min_leaf, max_depth },
            );
            (grower, Vec::new(), vec![[0; 2]; self.levels.len()])
        };
        let runs =
            indices.with_min_len(2).try_fold(start, |(mut grower, mut grown, mut oob), index| {
                let mut rng = stream(seed, "tree", index as u64);
                self.bootstrap.draw(&mut rng, &mut grower.bag);
                let (mut tree, mut credits) = grower.grow(&mut rng, self.job)?;
                let left_out = &grower.bag.left_out;
                if importance == Importance::Permutation {
                    let outcomes = (target, self.levels);
                    credits = permuted::error_rises(&tree, tiles, left_out, outcomes, &mut rng);
                }
                if importance != Importance::Corrected {
                    tree.walk(tiles, left_out, &mut grower.lists, |sample, leaf| {
                        oob[sample][0] += leaf;
                        oob[sample][1] += 1;
                    });
                }
                tree.rename(|position| tiles.feature_at(position));
                credits
                    .iter_mut()
                    .for_each(|(position, _)| *position = tiles.feature_at(*position));
                grown.push((tree, credits));
                self.job.advance(1).map(|()| (grower, grown, oob))
            });
        runs.map(|run| run.map(|(_, grown, oob)| (grown, oob))).collect()
    }
}

#[cfg(test)]
mod tests;
