//! Draws a node's candidates: a few random tiles, and random slots of each.
//!
//! Every variant is a candidate with the same chance, `mtry` in the number of variants.

use rand::Rng;
use rand::seq::SliceRandom;

use super::bootstrap::below;
use super::tiles::{CUTS, LANES, SLOTS, Tiles};
use crate::base::random::Stream;

const DECKS: usize = 64;

/// Up to `LANES` candidates from one tile.
#[derive(Clone, Copy)]
pub struct Hand<'a> {
    pub tile: usize,
    /// The first `size` are the candidates.
    pub slots: &'a [u8; LANES],
    pub size: usize,
    pub is_shadow: bool,
}

/// Slots come as a run, from a random start, of one of many shuffled decks: far cheaper than a
/// shuffle at each node, which would cost more than a small node's counts.
pub struct Dealer {
    decks: Vec<u8>,
    width: usize,
    tiles: usize,
    terms: usize,
    /// For each cut, its slot in each covariate term.
    cuts: [[u8; LANES]; CUTS],
    /// The candidates taken from each tile, for the real variants and then for any shadows.
    shares: Vec<Vec<usize>>,
}

impl Dealer {
    pub fn new(tiles: &Tiles, mtry: usize, with_shadows: bool, rng: &mut Stream) -> Self {
        let mut deck: Vec<u8> = (0..tiles.width).map(|slot| slot as u8).collect();
        let mut decks = Vec::new();
        for _ in 0..DECKS {
            deck.shuffle(rng);
            decks.extend(deck.iter().chain(&deck));
        }
        decks.extend([0; LANES]);
        let share_out = |total: usize| {
            let parts = total.div_ceil(LANES).min(tiles.variant_tiles);
            (0..parts).map(|part| (total + part) / parts).collect()
        };
        let totals = if with_shadows { vec![mtry.div_ceil(2), mtry / 2] } else { vec![mtry] };
        Self {
            decks,
            width: tiles.width,
            tiles: tiles.variant_tiles,
            terms: tiles.covariate_columns / CUTS,
            cuts: std::array::from_fn(|cut| std::array::from_fn(|term| (term * CUTS + cut) as u8)),
            shares: totals.into_iter().map(share_out).collect(),
        }
    }

    /// `tile_order` is the caller's own list of all tiles of variants, which this keeps shuffling.
    #[inline(always)]
    pub fn deal<'a>(&'a self, rng: &mut Stream, tile_order: &mut [u32], hands: &mut Vec<Hand<'a>>) {
        hands.clear();
        // Earlier hands win ties, so the shadows must go first as often as the variants do.
        let mut is_shadow = self.shares.len() > 1 && rng.next_u64() >> 63 == 1;
        for shares in &self.shares {
            for (part, &share) in shares.iter().enumerate() {
                let bits = &mut rng.next_u64();
                tile_order.swap(part, part + below(bits, self.tiles - part));
                let start = 2 * self.width * below(bits, DECKS) + below(bits, self.width);
                let mut dealt = 0;
                while dealt < share {
                    let slots =
                        self.decks[start + dealt..].first_chunk().expect("decks are padded");
                    let size = (share - dealt).min(LANES);
                    hands.push(Hand { tile: tile_order[part] as usize, slots, size, is_shadow });
                    dealt += size;
                }
            }
            is_shadow = !is_shadow;
        }
        // Each covariate term offers one of its cuts, and so competes as one variant does.
        for index in 0..self.terms.div_ceil(SLOTS / CUTS) {
            hands.push(Hand {
                tile: self.tiles + index,
                slots: &self.cuts[below(&mut rng.next_u64(), CUTS)],
                size: (self.terms - index * SLOTS / CUTS).min(SLOTS / CUTS),
                is_shadow: false,
            });
        }
    }
}
