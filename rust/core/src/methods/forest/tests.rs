//! The forest against plain references.

use rand::RngExt;

use super::*;
use crate::base::simd::at_each_level;
use crate::genotypes::View;
use crate::genotypes::testing::{EDGE_SIZES, random_counts, view_of};

const OPTIONS: Options = Options {
    target: Target::Votes,
    trees: 12,
    mtry: 5,
    min_leaf: 1,
    max_depth: u32::MAX,
    balanced: false,
    importance: Importance::Gini,
    seed: 3,
};

struct Example {
    counts: Vec<Vec<u8>>,
    target: Target,
    levels: Vec<u8>,
    classes: Vec<bool>,
    groups: Vec<u32>,
    strata: Vec<u32>,
    view: View,
    /// All of a variant's missing calls are drawn as one count, which `counts` holds.
    shares: Vec<[f32; 2]>,
    no_covariates: View,
}

impl Example {
    fn new(samples: usize, variants: usize, target: Target) -> Self {
        let calls = random_counts(samples, variants, 0.05, 5);
        let filled = |(variant, row): (usize, &Vec<i8>)| {
            row.iter().map(|&call| u8::try_from(call).unwrap_or((variant % 3) as u8)).collect()
        };
        let counts: Vec<Vec<u8>> = calls.iter().enumerate().map(filled).collect();
        let shares = (0..variants).map(|v| [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]][v % 3]).collect();
        let mut rng = stream(1, "test outcome", 0);
        let mut level = |&count: &u8| match target {
            Target::Means => (60 * count).saturating_add(rng.random_range(0..200)),
            _ => u8::from(rng.random_bool(0.2 + 0.3 * f64::from(count))),
        };
        let levels: Vec<u8> = counts[0].iter().map(&mut level).collect();
        let classes = levels.iter().map(|&level| level == 1).collect();
        let (groups, strata) = ((0..samples as u32).collect(), vec![0; samples]);
        let view = view_of(&calls);
        let no_covariates = view.select_variants([]);
        Self { counts, target, levels, classes, groups, strata, view, shares, no_covariates }
    }

    fn features(&self) -> Features<'_> {
        Features::new(&self.view, &self.shares, &self.no_covariates).unwrap()
    }

    fn people(&self) -> People<'_> {
        let Self { levels, classes, groups, strata, .. } = self;
        People { levels, classes, groups, strata }
    }

    fn tiles(&self) -> Tiles {
        let mut tiles = Tiles::new(&self.features()).unwrap();
        let order: Vec<u32> = (0..self.counts.len() as u32).rev().collect();
        tiles.fill(&self.features(), &order, 0, &Job::default()).unwrap();
        tiles
    }

    fn forest(&self, options: Options) -> Forest {
        let options = Options { target: self.target, ..options };
        grow(&self.features(), self.people(), options, &Job::default()).unwrap()
    }

    fn leaf(&self, tree: &Tree, sample: usize) -> u32 {
        let mut node = tree.nodes[0];
        while !node.is_leaf() {
            node = tree.nodes[node.child(self.counts[node.value as usize][sample])];
        }
        node.value
    }

    /// Of these people's levels to some power, on a scale of 0 to 1.
    fn sum(&self, members: &[(usize, u32)], power: i32) -> f64 {
        let level = |sample: usize| f64::from(self.levels[sample]);
        let sum: f64 = members.iter().map(|&(s, w)| f64::from(w) * level(s).powi(power)).sum();
        sum / f64::from(self.target.highest_level()).powi(power)
    }

    /// The sum of squares. Twice that is the weight of two classes times their Gini impurity.
    fn loss(&self, members: &[(usize, u32)]) -> f64 {
        let squares = self.sum(members, 2) - self.sum(members, 1).powi(2) / self.sum(members, 0);
        if self.target == Target::Means { squares } else { 2.0 * squares }
    }

    /// Checks that each split below this node is the best of all, and sums their decreases.
    fn check_splits(
        &self,
        tree: &Tree,
        node: usize,
        members: &[(usize, u32)],
        depth_left: u32,
    ) -> f64 {
        let sides = |variant: usize, bits: u8| -> (Vec<_>, Vec<_>) {
            members.iter().partition(|member| self.counts[variant][member.0] & bits == 0)
        };
        let decrease = |(left, right): &(Vec<_>, Vec<_>)| {
            self.loss(members) - self.loss(left) - self.loss(right)
        };
        let splits =
            (0..self.counts.len()).flat_map(|variant| [1, 2, 3].map(|bits| (variant, bits)));
        // A split with an empty side gives NaN, which `max` passes over.
        let best =
            splits.map(|(variant, bits)| decrease(&sides(variant, bits))).fold(-1.0, f64::max);
        let node = tree.nodes[node];
        if node.is_leaf() {
            assert!(depth_left == 0 || self.loss(members) == 0.0 || best < 0.0);
            let mean = self.sum(members, 1) / self.sum(members, 0);
            match self.target {
                Target::Votes => assert_eq!(node.value as i8, 1 + mean.total_cmp(&0.5) as i8),
                _ => assert!((f64::from(node.value) - 4080.0 * mean).abs() < 0.51),
            }
            return 0.0;
        }
        let chosen = sides(node.value as usize, (node.link % 4) as u8);
        assert!(decrease(&chosen) >= best - 1e-4 * (1.0 + best));
        decrease(&chosen)
            + self.check_splits(tree, node.child(0), &chosen.0, depth_left - 1)
            + self.check_splits(tree, node.child(0) + 1, &chosen.1, depth_left - 1)
    }
}

#[test]
fn tiles_hold_the_filled_counts() {
    for (samples, variants) in EDGE_SIZES.into_iter().zip([1, 3, 256, 257, 600, 70, 5]) {
        let example = Example::new(samples, variants, Target::Votes);
        at_each_level(|| {
            let tiles = example.tiles();
            for (row, position) in example.counts.iter().zip(tiles.positions()) {
                assert!((0..samples).all(|s| tiles.count(position, s as u32) == row[s]));
            }
        });
    }
}

#[test]
fn missing_calls_are_drawn_from_the_training_frequencies() {
    let (view, shares) = (view_of(&vec![vec![-1; 20_000]; 2]), [[0.3, 0.1]; 2]);
    let no_covariates = view.select_variants([]);
    let features = Features::new(&view, &shares, &no_covariates).unwrap();
    let mut tiles = Tiles::new(&features).unwrap();
    tiles.fill(&features, &[0, 1], 7, &Job::default()).unwrap();
    let mut table = [[0.0; 4]; 4];
    for sample in 0..20_000 {
        table[usize::from(tiles.count(0, sample))][usize::from(tiles.count(1, sample))] += 1.0;
    }
    let frequencies = [0.6, 0.3, 0.1, 0.0f64];
    for (cell, found) in table.as_flattened().iter().enumerate() {
        let expected = 20_000.0 * frequencies[cell / 4] * frequencies[cell % 4];
        assert!((found - expected).abs() <= 4.0 * expected.sqrt());
    }
}

#[test]
fn splits_match_brute_force() {
    [Target::Votes, Target::Shares, Target::Means].into_iter().for_each(check_splits_of);
}

fn check_splits_of(target: Target) {
    let shapes = EDGE_SIZES.into_iter().zip([4, 300, 17, 65, 9, 130, 3]);
    for ((samples, variants), heaviest) in shapes.zip([1, 3, 7_000, 9, 300, 2, 5]) {
        let example = Example::new(samples, variants, target);
        let weight_of = |sample: usize| (1 + sample as u32 * 7919) % (heaviest + 1);
        let members: Vec<_> = (0..samples).map(|s| (s, weight_of(s))).filter(|m| m.1 > 0).collect();
        let max_depth = if samples > 1000 { 2 } else { 1000 };
        at_each_level(|| {
            let (tiles, mut rng) = (example.tiles(), stream(0, "test", 0));
            let sampler =
                CandidateSampler::new(&tiles, tiles.variant_tiles * tiles.width, false, &mut rng);
            let mut grower =
                Grower::new(&tiles, &sampler, None, Rules { target, min_leaf: 1, max_depth });
            grower.bag.fill(&example.levels, weight_of);
            let (mut tree, credits) = grower.grow(&mut rng, &Job::default()).unwrap();
            tree.rename(|position| tiles.feature_at(position));
            let expected = example.check_splits(&tree, 0, &members, max_depth);
            let credited: f64 = credits.iter().map(|credit| credit.1).sum();
            assert!((credited - expected).abs() <= 1e-4 * expected);
        });
    }
}

#[test]
fn each_variant_is_a_candidate_equally_often() {
    for (variants, mtry) in [(7, 2), (256, 100), (700, 26), (700, 650)] {
        let (tiles, mut rng) =
            (Example::new(1, variants, Target::Votes).tiles(), stream(0, "test", 1));
        let sampler = CandidateSampler::new(&tiles, mtry, false, &mut rng);
        let mut order: Vec<u32> = (0..tiles.variant_tiles as u32).collect();
        let (mut times, mut groups, draws) =
            (vec![0.0; order.len() * tiles::SLOTS], Vec::new(), 20_000);
        for _ in 0..draws {
            sampler.draw(&mut rng, &mut order, &mut groups);
            let positions = |group: &candidates::Candidates| -> Vec<usize> {
                group.slots[..group.size]
                    .iter()
                    .map(|&s| group.tile * tiles::SLOTS + usize::from(s))
                    .collect()
            };
            let drawn: std::collections::BTreeSet<_> = groups.iter().flat_map(positions).collect();
            assert_eq!(drawn.len(), mtry);
            drawn.into_iter().for_each(|position| times[position] += 1.0);
        }
        let expected = f64::from(draws) * mtry as f64 / variants as f64;
        for &position in &tiles.positions()[..variants] {
            assert!((times[position as usize] - expected).abs() < 5.0 * expected.sqrt());
        }
    }
}

#[test]
fn scores_match_plain_walks() {
    [Target::Votes, Target::Means].into_iter().for_each(check_scores_of);
}

fn check_scores_of(target: Target) {
    let example = Example::new(700, 300, target);
    let forest = example.forest(OPTIONS);
    let sums = predict(&forest.trees, target.highest_leaf(), &example.features(), &Job::default())
        .unwrap();
    let (bootstrap, mut bag) = (Bootstrap::new(example.people(), false), Default::default());
    let mut oob_leaves = vec![Vec::new(); 700];
    for (tree, index) in forest.trees.iter().zip(0..) {
        bootstrap.draw(&mut stream(OPTIONS.seed, "tree", index), &mut bag);
        for sample in bag.left_out.iter().map(|entry| entry.sample as usize) {
            oob_leaves[sample].push(f64::from(example.leaf(tree, sample)));
        }
    }
    for (sample, leaves) in oob_leaves.iter().enumerate() {
        let all: u32 = forest.trees.iter().map(|tree| example.leaf(tree, sample)).sum();
        assert_eq!(sums[sample], all);
        let most = f64::from(target.highest_leaf()) * leaves.len() as f64;
        let (share, found) = (leaves.iter().sum::<f64>() / most, forest.oob_scores[sample]);
        assert!(found == share || (leaves.is_empty() && found.is_nan()));
    }
}

#[test]
fn bags_keep_class_sizes_and_whole_groups() {
    let classes: Vec<bool> = (0..200).map(|sample| sample < 40).collect();
    let levels: Vec<u8> = classes.iter().map(|&class| class.into()).collect();
    let pairs: Vec<u32> = (0..200).map(|sample| sample / 2).collect();
    let people = People { levels: &levels, classes: &classes, groups: &pairs, strata: &[] };
    for (balanced, controls) in [(false, 160), (true, 40)] {
        let mut bag = Default::default();
        Bootstrap::new(people, balanced).draw(&mut stream(0, "test", 2), &mut bag);
        assert_eq!(bag.entries.iter().map(|e| u32::from(e.total)).sum::<u32>(), 40);
        assert_eq!(bag.entries.iter().map(|e| u32::from(e.weight)).sum::<u32>(), 40 + controls);
        assert!(bag.left_out.chunks(2).all(|pair| pair[0].sample ^ 1 == pair[1].sample));
    }
}

#[test]
fn every_level_grows_the_same_forest() {
    let importances = [Importance::Gini, Importance::Permutation, Importance::Corrected];
    for (importance, target) in
        importances.into_iter().cycle().zip([Target::Votes, Target::Means].repeat(3))
    {
        let example = Example::new(513, 600, target);
        let options = Options { importance, mtry: 150, ..OPTIONS };
        let expected = example.forest(options);
        at_each_level(|| {
            let forest = example.forest(options);
            assert!(forest.trees == expected.trees && forest.importance == expected.importance);
        });
    }
}
