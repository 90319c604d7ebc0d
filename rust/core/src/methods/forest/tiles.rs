//! The sample-major working copy: for each tile of 256 features, one cache line for each sample.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::base::memory::Pages;
use crate::base::transpose::transpose;
use crate::genotypes::{Line, Planes, View};
use crate::{Job, Result, require, vectorized};

pub const SLOTS: usize = 256;
/// The candidates that one vector counts.
pub const LANES: usize = 64;
/// The ways in which each covariate term is cut into three levels.
pub const CUTS: usize = 8;

/// What trees split on: the variants, then `CUTS` columns of levels for each covariate term.
pub struct Features<'a> {
    pub variants: &'a View,
    /// Each variant's shares of one copy and of two copies, among the called in training.
    pub shares: &'a [[f32; 2]],
    pub covariates: &'a View,
}

impl<'a> Features<'a> {
    pub fn new(variants: &'a View, shares: &'a [[f32; 2]], covariates: &'a View) -> Result<Self> {
        require!(shares.len() == variants.variants(), "each variant needs genotype frequencies");
        require!(covariates.samples() == variants.samples(), "each sample needs covariates");
        require!(covariates.variants().is_multiple_of(CUTS), "each term needs {CUTS} cuts");
        Ok(Self { variants, shares, covariates })
    }

    pub fn samples(&self) -> usize {
        self.variants.samples()
    }

    pub fn count(&self) -> usize {
        self.variants.variants() + self.covariates.variants()
    }

    /// A count to stand in for a missing call: one draw from the training frequencies for each key.
    /// Saved forests are scored through this hash, so it must never change.
    #[inline(always)]
    pub fn draw(&self, feature: u32, key: u64) -> u8 {
        let [one, two] = self.shares.get(feature as usize).copied().unwrap_or_default();
        let mut bits = key.rotate_right(32) ^ u64::from(feature);
        for factor in [0x9e37_79b9_7f4a_7c15, 0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb] {
            bits = (bits ^ bits >> 29).wrapping_add(1).wrapping_mul(factor);
        }
        let uniform = (bits >> 40) as f32 / (1 << 24) as f32;
        u8::from(uniform < two) + u8::from(uniform < one + two)
    }

    fn tiles(&self) -> usize {
        self.variants.variants().div_ceil(SLOTS) + self.covariates.variants().div_ceil(SLOTS)
    }
}

/// One sample's counts. Slot `s` is the two bits from bit `2 * (s % 4)` of byte `s / 4`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Row(pub [u8; 64]);

impl Row {
    #[inline(always)]
    pub fn count(&self, slot: u8) -> u8 {
        self.0[usize::from(slot / 4)] >> (2 * (slot % 4)) & 3
    }
}

/// A feature's position is `SLOTS * tile + slot`. Slots without a feature hold zeros.
pub struct Tiles {
    rows: Pages<Row>,
    features: Vec<u32>,
    pub samples: usize,
    pub variant_tiles: usize,
    /// The slots in use in a tile of variants, of which the last may be empty.
    pub width: usize,
    pub covariate_columns: usize,
}

impl Tiles {
    pub const EMPTY: u32 = u32::MAX;

    pub fn bytes(features: &Features) -> usize {
        (features.tiles() * features.samples() * size_of::<Row>()).max(1)
    }

    pub fn new(features: &Features) -> Result<Self> {
        let variant_tiles = features.variants.variants().div_ceil(SLOTS);
        Ok(Self {
            rows: Pages::zeroed(features.tiles() * features.samples())?,
            features: vec![Self::EMPTY; features.tiles() * SLOTS],
            samples: features.samples(),
            variant_tiles,
            width: features.variants.variants().div_ceil(variant_tiles.max(1)),
            covariate_columns: features.covariates.variants(),
        })
    }

    /// Spreads the variants over the tiles in this order. Covariates follow, in their own order.
    ///
    /// Each missing call is drawn by itself, from `key`: one stand-in for them all would let trees
    /// learn who lacks calls.
    pub fn fill(&mut self, features: &Features, order: &[u32], key: u64, job: &Job) -> Result<()> {
        let variant_tiles = self.variant_tiles;
        for (place, &variant) in order.iter().enumerate() {
            self.features[place % variant_tiles * SLOTS + place / variant_tiles] = variant;
        }
        let columns = order.len() as u32..features.count() as u32;
        for (slot, feature) in self.features[variant_tiles * SLOTS..].iter_mut().zip(columns) {
            *slot = feature;
        }
        let tiles =
            self.rows.par_chunks_mut(self.samples.max(1)).zip(self.features.par_chunks(SLOTS));
        tiles.enumerate().try_for_each_init(Room::default, |room, (tile, (rows, members))| {
            let members = &members[..members.partition_point(|&feature| feature != Self::EMPTY)];
            let (view, first) = match tile < variant_tiles {
                true => (features.variants, 0),
                false => (features.covariates, order.len()),
            };
            view.decode(members.iter().map(|&feature| feature as usize - first), &mut room.planes)?;
            vectorized!(simd => room.turn(simd, (features, members), key, rows));
            job.check()
        })
    }

    /// All tiles, one after another.
    #[inline(always)]
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    #[inline(always)]
    pub fn count(&self, position: u32, sample: u32) -> u8 {
        self.rows[position as usize / SLOTS * self.samples + sample as usize].count(position as u8)
    }

    pub fn feature_at(&self, position: u32) -> u32 {
        self.features[position as usize]
    }

    /// The position of each feature.
    #[cfg(test)]
    pub fn positions(&self) -> Vec<u32> {
        let mut positions = vec![0; self.features.len()];
        for (&feature, position) in self.features.iter().zip(0..) {
            if feature != Self::EMPTY {
                positions[feature as usize] = position;
            }
        }
        positions
    }
}

/// Room that one thread reuses from tile to tile.
struct Room {
    planes: Planes,
    square: Box<[Line; Line::BITS]>,
}

impl Default for Room {
    fn default() -> Self {
        Self { planes: Planes::default(), square: bytemuck::zeroed_box() }
    }
}

impl Room {
    /// Turns the decoded `members` into one row for each sample.
    #[inline(always)]
    fn turn<S: Simd>(
        &mut self,
        simd: S,
        (features, members): (&Features, &[u32]),
        key: u64,
        rows: &mut [Row],
    ) {
        for (line, rows) in rows.chunks_mut(Line::BITS).enumerate() {
            let (used, empty) = self.square.as_chunks_mut::<2>().0.split_at_mut(members.len());
            empty.fill(Default::default());
            for (slot, ([low, high], &feature)) in used.iter_mut().zip(members).enumerate() {
                let calls = self.planes.variant(slot);
                let (any, two) = (calls.any[line].load(simd), calls.two[line].load(simd));
                (low.0, high.0) = ((any ^ two).to_array(), two.to_array());
                if (two & !any).simd_ne(0).any_true() {
                    let first = key.wrapping_add((line * Line::BITS) as u64);
                    draw_missing(low, high, |bit| features.draw(feature, first.wrapping_add(bit)));
                }
            }
            transpose(simd, &mut self.square);
            rows.copy_from_slice(bytemuck::cast_slice(&self.square[..rows.len()]));
        }
    }
}

/// Replaces each count of 3 in the low and the high bits of some counts.
#[inline(always)]
fn draw_missing(low: &mut Line, high: &mut Line, draw: impl Fn(u64) -> u8) {
    for (word, (low, high)) in low.0.iter_mut().zip(&mut high.0).enumerate() {
        let mut gaps = *low & *high;
        while gaps != 0 {
            let bit = gaps.trailing_zeros();
            let cleared = u64::from(!draw(64 * word as u64 + u64::from(bit)));
            *low ^= (cleared & 1) << bit;
            *high ^= (cleared >> 1 & 1) << bit;
            gaps &= gaps - 1;
        }
    }
}
