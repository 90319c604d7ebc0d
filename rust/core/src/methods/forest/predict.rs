//! Scores people with a forest.
//!
//! People go down a tree 512 at a time, as the bits of one line, so a node costs a few vector
//! instructions however many of them reach it. Their genotypes, two lines for each variant, stay
//! in the cache from tree to tree.

use fearless_simd::{mask32x16, prelude::*, u32x16, u64x8};
use rayon::prelude::*;

use super::tiles::Features;
use super::tree::{Node, Tree};
use crate::base::simd::prefetch;
use crate::genotypes::{Line, Planes};
use crate::{Job, Result, require, vectorized};

/// No level of a tree, nor all its leaves, can be reached by more groups than there are people.
const ROOM: usize = Line::BITS + 1;
const LEAVES: usize = 2 * ROOM;

/// Each sample's sum over the trees of its leaves' values.
///
/// Each tree has its own stand-in for a variant's missing calls, drawn from the training
/// frequencies. So a missing call weighs in as an unknown genotype would, whoever else is scored.
pub fn predict(
    trees: &[Tree],
    highest_leaf: u32,
    features: &Features,
    job: &Job,
) -> Result<Vec<u32>> {
    require!(trees.len() <= (u32::MAX / highest_leaf.max(1)) as usize, "there are too many trees");
    let planes = [features.variants.decode_all(job)?, features.covariates.decode_all(job)?];
    let bits = u32::BITS - highest_leaf.leading_zeros();
    job.expect(features.samples());
    let mut sums = vec![0; features.samples().next_multiple_of(Line::BITS)];
    let blocks = sums.par_chunks_mut(Line::BITS).enumerate();
    blocks.try_for_each_init(Block::default, |block, (line, sums)| {
        block.load(&planes, line);
        let everyone = features.variants.everyone().lines[line];
        for (index, tree) in trees.iter().enumerate() {
            let stand_in = |feature| features.draw(feature, index as u64);
            vectorized!(simd => {
                let reached = block.descend(simd, tree, everyone, stand_in);
                block.add_leaves(simd, reached, bits, sums);
            });
            job.check()?;
        }
        job.advance(Line::BITS.min(features.samples() - line * Line::BITS))
    })?;
    sums.truncate(features.samples());
    Ok(sums)
}

/// Room that one thread reuses from one line of people to the next.
#[derive(Default)]
struct Block {
    /// Both planes of each feature.
    calls: Vec<[Line; 2]>,
    /// The branches reached at this level and at the next, in turn, and then the leaves reached.
    nodes: Vec<Node>,
    /// Who reached each.
    people: Vec<Line>,
}

impl Block {
    fn load(&mut self, planes: &[Planes], line: usize) {
        let calls = planes.iter().flat_map(|own| (0..own.variants()).map(|v| own.variant(v)));
        self.calls.clear();
        self.calls.extend(calls.map(|calls| [calls.any[line], calls.two[line]]));
        self.nodes.resize(LEAVES + ROOM, Node::leaf(0));
        self.people.resize(LEAVES + ROOM, Line::default());
    }

    /// Returns the number of leaves reached. Within a level no node waits for another.
    #[inline(always)]
    fn descend<S: Simd>(
        &mut self,
        simd: S,
        tree: &Tree,
        everyone: Line,
        stand_in: impl Fn(u32) -> u8,
    ) -> usize {
        let (calls, nodes, people) = (&self.calls[..], &mut self.nodes[..], &mut self.people[..]);
        let (root, mut leaves) = (tree.nodes[0], LEAVES);
        let first = if root.is_leaf() { LEAVES } else { 0 };
        (nodes[first], people[first]) = (root, everyone);
        if root.is_leaf() {
            return 1;
        }
        let mut level = 0..1;
        while !level.is_empty() {
            let next = ROOM - level.start;
            let mut end = next;
            for place in level {
                let (node, here) = (nodes[place], people[place].load(simd));
                let [any, two] = &calls[node.value as usize];
                let (any, two) = (any.load(simd) & here, two.load(simd) & here);
                let if_right = |count: u8| 0u64.wrapping_sub(node.goes_right(count).into());
                let mut right = (any & !two & if_right(1)) | (any & two & if_right(2));
                if is_anyone(two & !any) {
                    right |= two & !any & if_right(stand_in(node.value));
                }
                for (child, who) in [(node.child(0), here ^ right), (node.child(0) + 1, right)] {
                    // Each child is written and then dropped if empty: a branch would be a coin toss.
                    let (child, is_reached) = (tree.nodes[child], is_anyone(who));
                    // Trees are too large for the cache, so what the next level needs is sent for.
                    prefetch(&tree.nodes[child.child(0)]);
                    calls[(child.value as usize).min(calls.len() - 1)].iter().for_each(prefetch);
                    let top = std::hint::select_unpredictable(child.is_leaf(), leaves, end);
                    (nodes[top], people[top].0) = (child, who.to_array());
                    leaves += usize::from(is_reached & child.is_leaf());
                    end += usize::from(is_reached & !child.is_leaf());
                }
            }
            level = next..end;
        }
        leaves - LEAVES
    }

    /// One binary digit of the leaves' values at a time.
    #[inline(always)]
    fn add_leaves<S: Simd>(&self, simd: S, reached: usize, bits: u32, sums: &mut [u32]) {
        for bit in 0..bits {
            let mut with_bit = u64x8::splat(simd, 0);
            for (leaf, who) in self.nodes[LEAVES..][..reached].iter().zip(&self.people[LEAVES..]) {
                with_bit |= who.load(simd) & 0u64.wrapping_sub((leaf.value >> bit & 1).into());
            }
            let sixteens: [u16; 32] = bytemuck::cast(with_bit.to_array());
            for (sums, who) in sums.as_chunks_mut::<16>().0.iter_mut().zip(sixteens) {
                let before = u32x16::load_array_ref(simd, sums);
                let has_bit = mask32x16::from_bitmask(simd, who.into());
                has_bit.select(before + (1u32 << bit), before).store_array(sums);
            }
        }
    }
}

#[inline(always)]
fn is_anyone<S: Simd>(people: u64x8<S>) -> bool {
    people.simd_ne(0).any_true()
}
