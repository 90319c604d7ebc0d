//! The forest against plain references.

use rand::RngExt;

use super::*;
use crate::base::simd::at_each_level;
use crate::genotypes::View;
use crate::genotypes::testing::{EDGE_SIZES, random_counts, view_of};

const OPTIONS: Options = Options {
    trees: 12,
    mtry: 5,
    min_leaf: 1,
    max_depth: u32::MAX,
    balanced: false,
    importance: Importance::Gini,
    seed: 3,
};

struct Example {
    /// With missing calls filled.
    counts: Vec<Vec<u8>>,
    is_case: Vec<bool>,
    view: View,
    fills: Vec<u8>,
    no_covariates: View,
}

impl Example {
    fn new(samples: usize, variants: usize) -> Self {
        let calls = random_counts(samples, variants, 0.05, 5);
        let fills: Vec<u8> = (0..variants).map(|variant| (variant % 3) as u8).collect();
        let filled = |(row, &fill): (&Vec<i8>, &u8)| {
            row.iter().map(|&call| u8::try_from(call).unwrap_or(fill)).collect()
        };
        let counts: Vec<Vec<u8>> = calls.iter().zip(&fills).map(filled).collect();
        let mut rng = stream(1, "test outcome", 0);
        let is_case =
            counts[0].iter().map(|&n| rng.random_bool(0.2 + 0.3 * f64::from(n))).collect();
        let view = view_of(&calls);
        Self { counts, is_case, no_covariates: view.select_variants([]), view, fills }
    }

    fn features(&self) -> Features<'_> {
        Features::new(&self.view, &self.fills, &self.no_covariates).unwrap()
    }

    fn tiles(&self) -> Tiles {
        let mut tiles = Tiles::new(&self.features()).unwrap();
        let order: Vec<u32> = (0..self.counts.len() as u32).rev().collect();
        tiles.fill(&self.features(), &order, &Job::default()).unwrap();
        tiles
    }

    fn forest(&self, options: Options) -> Forest {
        let groups: Vec<u32> = (0..self.is_case.len() as u32).collect();
        let people =
            People { is_case: &self.is_case, groups: &groups, strata: &vec![0; groups.len()] };
        grow(&self.features(), people, options, &Job::default()).unwrap()
    }

    fn vote(&self, tree: &Tree, sample: usize) -> f64 {
        let mut node = tree.nodes[0];
        while !node.is_leaf() {
            node = tree.nodes[node.child(self.counts[node.value as usize][sample])];
        }
        f64::from(node.value) / 2.0
    }

    /// The weight of these people times their Gini impurity.
    fn loss(&self, members: &[(usize, u32)]) -> f64 {
        let weigh = |class| {
            members.iter().filter(|m| self.is_case[m.0] == class).map(|m| f64::from(m.1)).sum()
        };
        let (cases, controls): (f64, f64) = (weigh(true), weigh(false));
        2.0 * cases * controls / (cases + controls)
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
            let lead: i64 = members
                .iter()
                .map(|&(s, w)| if self.is_case[s] { i64::from(w) } else { -i64::from(w) })
                .sum();
            assert_eq!(i64::from(node.value), 1 + lead.signum());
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
        let example = Example::new(samples, variants);
        at_each_level(|| {
            let tiles = example.tiles();
            for (row, position) in example.counts.iter().zip(tiles.positions()) {
                assert!((0..samples).all(|s| tiles.count(position, s as u32) == row[s]));
            }
        });
    }
}

#[test]
fn splits_match_brute_force() {
    let shapes = EDGE_SIZES.into_iter().zip([4, 300, 17, 65, 9, 130, 3]);
    for ((samples, variants), heaviest) in shapes.zip([1, 3, 70_000, 9, 300, 2, 5]) {
        let example = Example::new(samples, variants);
        let weight_of = |sample: usize| (1 + sample as u32 * 7919) % (heaviest + 1);
        let members: Vec<_> = (0..samples).map(|s| (s, weight_of(s))).filter(|m| m.1 > 0).collect();
        let max_depth = if samples > 1000 { 2 } else { 1000 };
        at_each_level(|| {
            let (tiles, mut rng) = (example.tiles(), stream(0, "test", 0));
            let dealer = Dealer::new(&tiles, tiles.variant_tiles * tiles.width, false, &mut rng);
            let mut grower = Grower::new(&tiles, &dealer, None, Limits { min_leaf: 1, max_depth });
            grower.bag.fill(&example.is_case, weight_of);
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
        let (tiles, mut rng) = (Example::new(1, variants).tiles(), stream(0, "test", 1));
        let dealer = Dealer::new(&tiles, mtry, false, &mut rng);
        let mut order: Vec<u32> = (0..tiles.variant_tiles as u32).collect();
        let (mut times, mut hands, deals) =
            (vec![0.0; order.len() * tiles::SLOTS], Vec::new(), 20_000);
        for _ in 0..deals {
            dealer.deal(&mut rng, &mut order, &mut hands);
            let in_hand = |hand: &candidates::Hand| -> Vec<usize> {
                hand.slots[..hand.size]
                    .iter()
                    .map(|&s| hand.tile * tiles::SLOTS + usize::from(s))
                    .collect()
            };
            let dealt: std::collections::BTreeSet<_> = hands.iter().flat_map(in_hand).collect();
            assert_eq!(dealt.len(), mtry);
            dealt.into_iter().for_each(|position| times[position] += 1.0);
        }
        let expected = f64::from(deals) * mtry as f64 / variants as f64;
        for &position in &tiles.positions()[..variants] {
            assert!((times[position as usize] - expected).abs() < 5.0 * expected.sqrt());
        }
    }
}

#[test]
fn votes_match_plain_walks() {
    let example = Example::new(700, 300);
    let forest = example.forest(OPTIONS);
    let scores = predict(&forest.trees, &example.features(), &Job::default()).unwrap();
    let groups: Vec<u32> = (0..700).collect();
    let (bootstrap, mut bag) =
        (Bootstrap::new(&example.is_case, &groups, false), Default::default());
    let mut oob_votes = vec![Vec::new(); 700];
    for (tree, index) in forest.trees.iter().zip(0..) {
        bootstrap.draw(&mut stream(OPTIONS.seed, "tree", index), &mut bag);
        for sample in bag.left_out.iter().map(|entry| entry.sample as usize) {
            oob_votes[sample].push(example.vote(tree, sample));
        }
    }
    for (sample, votes) in oob_votes.iter().enumerate() {
        let all: f64 = forest.trees.iter().map(|tree| example.vote(tree, sample)).sum();
        assert_eq!(scores[sample], all / 12.0);
        let (share, found) =
            (votes.iter().sum::<f64>() / votes.len() as f64, forest.oob_scores[sample]);
        assert!(found == share || (votes.is_empty() && found.is_nan()));
    }
}

#[test]
fn bags_keep_class_sizes_and_whole_groups() {
    let is_case: Vec<bool> = (0..200).map(|sample| sample < 40).collect();
    let pairs: Vec<u32> = (0..200).map(|sample| sample / 2).collect();
    for (balanced, controls) in [(false, 160), (true, 40)] {
        let mut bag = Default::default();
        Bootstrap::new(&is_case, &pairs, balanced).draw(&mut stream(0, "test", 2), &mut bag);
        assert_eq!(bag.entries.iter().map(|e| u32::from(e.case_weight)).sum::<u32>(), 40);
        assert_eq!(bag.entries.iter().map(|e| u32::from(e.weight)).sum::<u32>(), 40 + controls);
        assert!(bag.left_out.chunks(2).all(|pair| pair[0].sample ^ 1 == pair[1].sample));
    }
}

#[test]
fn every_level_grows_the_same_forest() {
    let example = Example::new(513, 600);
    for importance in [Importance::Gini, Importance::Permutation, Importance::Corrected] {
        let options = Options { importance, mtry: 150, ..OPTIONS };
        let expected = example.forest(options);
        at_each_level(|| {
            let forest = example.forest(options);
            assert!(forest.trees == expected.trees && forest.importance == expected.importance);
        });
    }
}
