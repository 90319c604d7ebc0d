//! Draws a node's candidates: a few random tiles, and random slots of each.
//!
//! Every variant is a candidate with the same chance, `mtry` in the number of variants.

use rand::Rng;
use rand::seq::SliceRandom;

use super::bootstrap::below;
use super::tiles::{CUTS, LANES, SLOTS, Tiles};
use crate::base::random::Stream;

const SHUFFLES: usize = 64;

/// Up to `LANES` candidates from one tile.
#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    pub tile: usize,
    /// The first `size` are the candidates.
    pub slots: &'a [u8; LANES],
    pub size: usize,
    pub is_shadow: bool,
}

/// Slots come as a run, from a random start, of one of many shuffled orders: far cheaper than a
/// shuffle at each node, which would cost more than a small node's counts.
pub struct CandidateSampler {
    orders: Vec<u8>,
    width: usize,
    tiles: usize,
    terms: usize,
    /// For each cut, its slot in each covariate term.
    cuts: [[u8; LANES]; CUTS],
    /// The candidates taken from each tile, for the real variants and then for any shadows.
    shares: Vec<Vec<usize>>,
}

impl CandidateSampler {
    pub fn new(tiles: &Tiles, mtry: usize, with_shadows: bool, rng: &mut Stream) -> Self {
        let mut order: Vec<u8> = (0..tiles.width).map(|slot| slot as u8).collect();
        let mut orders = Vec::new();
        for _ in 0..SHUFFLES {
            order.shuffle(rng);
            orders.extend(order.iter().chain(&order));
        }
        orders.extend([0; LANES]);
        let share_out = |total: usize| {
            let parts = total.div_ceil(LANES).min(tiles.variant_tiles);
            (0..parts).map(|part| (total + part) / parts).collect()
        };
        let totals = if with_shadows { vec![mtry.div_ceil(2), mtry / 2] } else { vec![mtry] };
        Self {
            orders,
            width: tiles.width,
            tiles: tiles.variant_tiles,
            terms: tiles.covariate_columns / CUTS,
            cuts: std::array::from_fn(|cut| std::array::from_fn(|term| (term * CUTS + cut) as u8)),
            shares: totals.into_iter().map(share_out).collect(),
        }
    }

    /// `tile_order` is the caller's own list of all tiles of variants, which this keeps shuffling.
    #[inline(always)]
    pub fn draw<'a>(
        &'a self,
        rng: &mut Stream,
        tile_order: &mut [u32],
        drawn: &mut Vec<Candidates<'a>>,
    ) {
        drawn.clear();
        // Earlier candidates win ties, so the shadows must go first as often as the variants do.
        let mut is_shadow = self.shares.len() > 1 && rng.next_u64() >> 63 == 1;
        for shares in &self.shares {
            for (part, &share) in shares.iter().enumerate() {
                let bits = &mut rng.next_u64();
                tile_order.swap(part, part + below(bits, self.tiles - part));
                let start = 2 * self.width * below(bits, SHUFFLES) + below(bits, self.width);
                let mut taken = 0;
                while taken < share {
                    let slots =
                        self.orders[start + taken..].first_chunk().expect("orders are padded");
                    let size = (share - taken).min(LANES);
                    drawn.push(Candidates {
                        tile: tile_order[part] as usize,
                        slots,
                        size,
                        is_shadow,
                    });
                    taken += size;
                }
            }
            is_shadow = !is_shadow;
        }
        // Each covariate term offers one of its cuts, and so competes as one variant does.
        for index in 0..self.terms.div_ceil(SLOTS / CUTS) {
            drawn.push(Candidates {
                tile: self.tiles + index,
                slots: &self.cuts[below(&mut rng.next_u64(), CUTS)],
                size: (self.terms - index * SLOTS / CUTS).min(SLOTS / CUTS),
                is_shadow: false,
            });
        }
    }
}
