//! A grown tree, and how samples find their leaves.

use bytemuck::{Pod, Zeroable};

use super::bootstrap::Entry;
use super::lists::Lists;
use super::tiles::{SLOTS, Tiles};
use crate::{Result, require, vectorized};

#[derive(Clone, Copy, PartialEq, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Node {
    /// A branch's feature, or a leaf's value, from 0 to `Target::highest_leaf`.
    pub value: u32,
    /// 0 in a leaf. Otherwise 4 times the left child, which the right one follows, plus the bits
    /// that send a count to the right.
    pub link: u32,
}

impl Node {
    #[inline(always)]
    pub(super) fn leaf(value: u32) -> Self {
        Self { value, link: 0 }
    }

    #[inline(always)]
    pub(super) fn branch(feature: u32, right_bits: u8, left_child: u32) -> Self {
        Self { value: feature, link: 4 * left_child + u32::from(right_bits) }
    }

    #[inline(always)]
    pub fn is_leaf(self) -> bool {
        self.link == 0
    }

    #[inline(always)]
    pub fn goes_right(self, count: u8) -> bool {
        self.link & u32::from(count) != 0
    }

    #[inline(always)]
    pub fn child(self, count: u8) -> usize {
        (self.link / 4) as usize + usize::from(self.goes_right(count))
    }
}

#[derive(Clone, PartialEq, Debug)]
pub struct Tree {
    pub nodes: Vec<Node>,
}

impl Tree {
    /// Checks a loaded tree, so that every walk ends in a leaf.
    pub fn checked(nodes: Vec<Node>, features: usize, highest_leaf: u32) -> Result<Self> {
        let is_sound = |(index, node): (usize, &Node)| match node.is_leaf() {
            true => node.value <= highest_leaf,
            false => {
                (node.value as usize) < features
                    && node.child(0) > index
                    && node.child(0) + 1 < nodes.len()
            }
        };
        require!(
            !nodes.is_empty() && nodes.iter().enumerate().all(is_sound),
            "a tree is malformed"
        );
        Ok(Self { nodes })
    }

    pub fn rename(&mut self, new_name: impl Fn(u32) -> u32) {
        for node in &mut self.nodes {
            // Leaves look up feature 0 and keep their value, as half of all nodes are leaves.
            let renamed = new_name(node.value * u32::from(!node.is_leaf()));
            node.value = std::hint::select_unpredictable(node.is_leaf(), node.value, renamed);
        }
    }

    /// Calls `visit(sample, leaf)` for each sample. The tree must be named in positions.
    pub(super) fn walk(
        &self,
        tiles: &Tiles,
        samples: &[Entry],
        lists: &mut Lists,
        mut visit: impl FnMut(usize, u32),
    ) {
        let (rows, mut pending) = (tiles.rows(), vec![(self.nodes[0], lists.start(samples))]);
        vectorized!(simd => while let Some((node, list)) = pending.pop() {
            if node.is_leaf() {
                for entry in lists.entries(list) {
                    visit(entry.sample as usize, node.value);
                }
                continue;
            }
            let rows = &rows[node.value as usize / SLOTS * tiles.samples..][..tiles.samples];
            let rule = (node.value as u8, (node.link % 4) as u8);
            let (left, right) = lists.split(simd, list, rule, |sample| &rows[sample as usize]);
            for (child, list) in [(node.child(0), left), (node.child(0) + 1, right)] {
                pending.push((self.nodes[child], list));
                pending.truncate(pending.len() - usize::from(list.len() == 0));
            }
        });
    }
}
