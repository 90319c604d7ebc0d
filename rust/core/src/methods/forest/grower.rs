//! Grows one tree from a bag.

use super::Grown;
use super::bootstrap::Bag;
use super::candidates::{CandidateSampler, Candidates};
use super::lists::{List, Lists};
use super::split::{Split, Tally};
use super::target::{Sums, Target};
use super::tiles::{SLOTS, Tiles};
use super::tree::{Node, Tree};
use crate::base::random::Stream;
use crate::base::simd::{Simd, prefetch};
use crate::{Job, Result, vectorized};

/// A node with this many entries takes long enough to look for a cancellation.
const LARGE_NODE: usize = 4096;

#[derive(Clone, Copy)]
pub struct Rules {
    pub target: Target,
    pub min_leaf: u32,
    pub max_depth: u32,
}

/// A node yet to be split.
#[derive(Clone, Copy)]
struct Pending {
    node: usize,
    list: List,
    depth: u32,
    sums: Sums,
}

pub struct Grower<'a> {
    pub bag: Bag,
    pub lists: Lists,
    tiles: &'a Tiles,
    sampler: &'a CandidateSampler,
    shadows: &'a [u32],
    rules: Rules,
}

impl<'a> Grower<'a> {
    pub fn new(
        tiles: &'a Tiles,
        sampler: &'a CandidateSampler,
        shadows: Option<&'a [u32]>,
        rules: Rules,
    ) -> Self {
        let shadows = shadows.unwrap_or_default();
        Self { bag: Bag::default(), lists: Lists::default(), tiles, sampler, shadows, rules }
    }

    /// The tree, in positions, and each split's fall in impurity, which is negated for a shadow.
    pub fn grow(&mut self, rng: &mut Stream, job: &Job) -> Result<Grown> {
        vectorized!(simd => self.grow_with(simd, rng, job))
    }

    #[inline(always)]
    fn grow_with<S: Simd>(&mut self, simd: S, rng: &mut Stream, job: &Job) -> Result<Grown> {
        let Self { bag, lists, tiles, sampler, shadows, rules } = self;
        let (rows, samples, entries) = (tiles.rows(), tiles.samples, &bag.entries);
        let target = rules.target;
        let rows_of = |drawn: &Candidates| &rows[drawn.tile * samples..][..samples];
        let is_open = |sums: Sums, depth: u32| {
            !target.is_pure(sums) & (depth < rules.max_depth) & (sums.weight / 2 >= rules.min_leaf)
        };
        let sums = Sums {
            weight: entries.iter().map(|entry| u32::from(entry.weight)).sum(),
            total: entries.iter().map(|entry| u32::from(entry.total)).sum(),
        };
        let mut nodes = Vec::with_capacity(entries.len() / 2);
        let mut credits = Vec::with_capacity(entries.len() / 4);
        nodes.push(Node::leaf(target.leaf(sums)));
        let root = Pending { node: 0, list: lists.start(entries), depth: 0, sums };
        let mut pending: Vec<_> = is_open(sums, 0).then_some(root).into_iter().collect();
        let mut tile_order: Vec<u32> = (0..tiles.variant_tiles as u32).collect();
        let (mut groups, mut tally) = (Vec::new(), Tally::EMPTY);

        while let Some(Pending { node, list, depth, sums }) = pending.pop() {
            let here = lists.entries(list);
            if here.len() >= LARGE_NODE {
                job.check()?;
            }
            sampler.draw(rng, &mut tile_order, &mut groups);
            let mut best = Split::NONE;
            for (index, drawn) in groups.iter().enumerate() {
                let rows = rows_of(drawn);
                match groups.get(index + 1).filter(|next| !next.is_shadow) {
                    _ if drawn.is_shadow => {
                        tally.count(
                            simd,
                            (target, drawn),
                            here,
                            #[inline(always)]
                            |s| &rows[shadows[s as usize] as usize],
                        );
                    }
                    None => tally.count(
                        simd,
                        (target, drawn),
                        here,
                        #[inline(always)]
                        |s| &rows[s as usize],
                    ),
                    // On wide data every row is a cache miss, so the next tile's are sent for now.
                    Some(next) => {
                        let next = rows_of(next);
                        tally.count(
                            simd,
                            (target, drawn),
                            here,
                            #[inline(always)]
                            |sample| {
                                prefetch(&next[sample as usize]);
                                &rows[sample as usize]
                            },
                        );
                    }
                }
                tally.improve(simd, (index, drawn), sums, rules.min_leaf as f32, &mut best);
            }
            if best.merit < 0.0 {
                continue;
            }

            let (drawn, left) = (&groups[best.group], sums.without(best.right));
            let position = (drawn.tile * SLOTS) as u32 + u32::from(best.slot);
            let decrease = target.impurity_unit() * f64::from(best.merit) / f64::from(sums.weight);
            credits.push((position, if drawn.is_shadow { -decrease } else { decrease }));
            let (child, depth) = (nodes.len(), depth + 1);
            nodes[node] = Node::branch(position, best.right_bits, child as u32);
            nodes.extend([Node::leaf(target.leaf(left)), Node::leaf(target.leaf(best.right))]);
            let (is_left_open, is_right_open) = (is_open(left, depth), is_open(best.right, depth));
            if !(is_left_open | is_right_open) {
                continue;
            }
            let rows = rows_of(drawn);
            let rule = (best.slot, best.right_bits);
            let (left_list, right_list) = match drawn.is_shadow {
                true => lists.split(simd, list, rule, |s| &rows[shadows[s as usize] as usize]),
                false => lists.split(simd, list, rule, |s| &rows[s as usize]),
            };
            // Each child is pushed and then dropped if closed, which spares two coin-toss branches.
            pending.push(Pending { node: child, list: left_list, depth, sums: left });
            pending.truncate(pending.len() - usize::from(!is_left_open));
            pending.push(Pending { node: child + 1, list: right_list, depth, sums: best.right });
            pending.truncate(pending.len() - usize::from(!is_right_open));
        }
        nodes.shrink_to_fit();
        Ok((Tree { nodes }, credits))
    }
}
