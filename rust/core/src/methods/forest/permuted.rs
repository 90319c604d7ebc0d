//! Permutation importance: how far a tree's out-of-bag error rises when a feature is permuted.

use rand::Rng;
use rand::seq::SliceRandom;

use super::bootstrap::{Entry, below};
use super::target::Target;
use super::tiles::Tiles;
use super::tree::Tree;
use crate::base::random::Stream;

/// The rises, by position. Only the features on a sample's own path can change its leaf.
pub fn error_rises(
    tree: &Tree,
    tiles: &Tiles,
    left_out: &[Entry],
    (target, levels): (Target, &[u8]),
    rng: &mut Stream,
) -> Vec<(u32, f64)> {
    // Each feature's permutation is its own rotation of one shuffled order.
    let mut left_out: Vec<u32> = left_out.iter().map(|entry| entry.sample).collect();
    left_out.shuffle(rng);
    let salt = rng.next_u64() | 1;
    let rotation =
        |position: u32| below(&mut (u64::from(position) + 1).wrapping_mul(salt), left_out.len());
    let nodes = &tree.nodes;
    let (mut rises, mut path) = (vec![0.0; nodes.len()], Vec::new());
    for (place, &sample) in left_out.iter().enumerate() {
        path.clear();
        let mut at = 0;
        while !nodes[at].is_leaf() {
            let count = tiles.count(nodes[at].value, sample);
            path.push((at, count));
            at = nodes[at].child(count);
        }
        let level = levels[sample as usize];
        let own_loss = target.loss(nodes[at].value, level);
        for (step, &(fork, own)) in path.iter().enumerate() {
            let position = nodes[fork].value;
            let donated =
                tiles.count(position, left_out[(place + rotation(position)) % left_out.len()]);
            if donated == own
                || path[..step].iter().any(|&(above, _)| nodes[above].value == position)
            {
                continue;
            }
            let mut node = nodes[fork];
            while !node.is_leaf() {
                let count =
                    if node.value == position { donated } else { tiles.count(node.value, sample) };
                node = nodes[node.child(count)];
            }
            rises[fork] += target.loss(node.value, level) - own_loss;
        }
    }
    let rises = nodes.iter().zip(rises).filter(|&(_, rise)| rise != 0.0);
    rises.map(|(node, rise)| (node.value, rise / left_out.len() as f64)).collect()
}
