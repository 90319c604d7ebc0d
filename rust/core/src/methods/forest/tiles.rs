//! The sample-major working copy: for each tile of 256 features, one cache line for each sample.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{mask8x64, prelude::*, u8x64};
use rayon::prelude::*;

use crate::base::memory::Pages;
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
    /// The count that stands in for each variant's missing calls.
    pub fills: &'a [u8],
    pub covariates: &'a View,
}

impl<'a> Features<'a> {
    pub fn new(variants: &'a View, fills: &'a [u8], covariates: &'a View) -> Result<Self> {
        require!(fills.len() == variants.variants(), "each variant needs a fill");
        require!(covariates.samples() == variants.samples(), "each sample needs covariates");
        require!(covariates.variants().is_multiple_of(CUTS), "each term needs {CUTS} cuts");
        Ok(Self { variants, fills, covariates })
    }

    pub fn samples(&self) -> usize {
        self.variants.samples()
    }

    pub fn count(&self) -> usize {
        self.variants.variants() + self.covariates.variants()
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

    /// Deals the variants round the tiles in this order. Covariates follow, in their own order.
    pub fn fill(&mut self, features: &Features, order: &[u32], job: &Job) -> Result<()> {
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
        tiles.enumerate().try_for_each_init(Planes::default, |planes, (tile, (rows, members))| {
            let members = &members[..members.partition_point(|&feature| feature != Self::EMPTY)];
            let (view, first) = match tile < variant_tiles {
                true => (features.variants, 0),
                false => (features.covariates, order.len()),
            };
            view.decode(members.iter().map(|&feature| feature as usize - first), planes)?;
            vectorized!(simd => {
                for (slot, &feature) in members.iter().enumerate() {
                    let fill = features.fills.get(feature as usize).copied().unwrap_or(0);
                    to_binary_counts(simd, planes.variant_mut(slot), fill);
                }
                transpose(simd, planes, rows);
            });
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

/// Rewrites the two planes as the low and the high bit of the count, with missing calls filled.
#[inline(always)]
fn to_binary_counts<S: Simd>(simd: S, (low, high): (&mut [Line], &mut [Line]), fill: u8) {
    let [is_one, is_two] = [1, 2].map(|count| if fill == count { u64::MAX } else { 0 });
    for (low, high) in low.iter_mut().zip(high) {
        let (any, two) = (low.load(simd), high.load(simd));
        low.0 = ((any & !two) | (two & !any & is_one)).to_array();
        high.0 = (two & (any | is_two)).to_array();
    }
}

/// Takes 64 samples at a time: spreads each four slots over a byte a sample, then transposes.
#[inline(always)]
fn transpose<S: Simd>(simd: S, planes: &Planes, rows: &mut [Row]) {
    let zero = u8x64::splat(simd, 0);
    let (mut square, mut turned) = ([zero; 64], [zero; 64]);
    for (word, rows) in rows.chunks_mut(64).enumerate() {
        for (byte, column) in square.iter_mut().enumerate() {
            let mut bytes = zero;
            for pair in 0..4 {
                if 4 * byte + pair < planes.variants() {
                    let (low, high) = planes.variant(4 * byte + pair).words();
                    for (bits, value) in [(low[word], 1u8), (high[word], 2)] {
                        let is_set = mask8x64::from_bitmask(simd, bits);
                        bytes = is_set.select(bytes + (value << (2 * pair)), bytes);
                    }
                }
            }
            *column = bytes;
        }
        shuffle_thrice(&square, &mut turned);
        shuffle_thrice(&turned, &mut square);
        for (row, bytes) in rows.iter_mut().zip(&square) {
            row.0 = bytes.to_array();
        }
    }
}

/// Three perfect shuffles of a 64 x 64 square of bytes, in registers. Six make a transposition.
#[inline(always)]
fn shuffle_thrice<S: Simd>(from: &[u8x64<S>; 64], to: &mut [u8x64<S>; 64]) {
    for (first, to) in to.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        let mut eight: [_; 8] = std::array::from_fn(|index| from[first + 8 * index]);
        for _ in 0..3 {
            let before = eight;
            for index in 0..4 {
                (eight[2 * index], eight[2 * index + 1]) =
                    before[index].interleave(before[index + 4]);
            }
        }
        *to = eight;
    }
}
