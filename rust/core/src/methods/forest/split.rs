//! Finds the best split of a node among a hand of candidates.

use fearless_simd::{f32x16, prelude::*, u8x64, u16x32, u32x16};

use super::bootstrap::{Entry, MAX_WEIGHT};
use super::candidates::Hand;
use super::tiles::{LANES, Row};

/// The entries that byte counters can take.
const RUN: usize = (u8::MAX as u32 / MAX_WEIGHT) as usize;

/// Bootstrap-weighted counts of the samples in a node.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct ClassCounts {
    pub all: u32,
    pub cases: u32,
}

impl ClassCounts {
    #[inline(always)]
    pub fn without(self, part: Self) -> Self {
        Self { all: self.all - part.all, cases: self.cases - part.cases }
    }

    #[inline(always)]
    pub fn is_pure(self) -> bool {
        self.cases == 0 || self.cases == self.all
    }
}

#[derive(Clone, Copy)]
pub struct Split {
    /// The Gini decrease, times half the node's weight. Negative until a split is found.
    pub merit: f32,
    pub hand: usize,
    pub slot: u8,
    /// A count goes right if it shares a bit with this: 3 is 0|12, 2 is 01|2, and 1 is 02|1.
    pub right_bits: u8,
    pub right: ClassCounts,
}

impl Split {
    pub const NONE: Self = Self {
        merit: -1.0,
        hand: 0,
        slot: 0,
        right_bits: 0,
        right: ClassCounts { all: 0, cases: 0 },
    };
}

/// For each candidate: the weight without one copy, its cases, the weight without two, and its
/// cases. Floats hold these exactly, as samples are limited to fewer than 2^24.
#[repr(align(64))]
pub struct Tally([[[f32; 16]; LANES / 16]; 4]);

const LANE_NUMBERS: [f32; 16] =
    [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

impl Tally {
    pub const EMPTY: Self = Self([[[0.0; 16]; LANES / 16]; 4]);

    #[inline(always)]
    pub fn count<'a, S: Simd>(
        &mut self,
        simd: S,
        hand: &Hand,
        entries: &[Entry],
        row_of: impl Fn(u32) -> &'a Row,
    ) {
        let slots = u8x64::load_array_ref(simd, hand.slots);
        let low_bits: u8x64<S> = u32x16::splat(simd, u32::from_le_bytes([1, 4, 16, 64])).bitcast();
        let (bytes, one_bit) = (slots >> 2u32, low_bits.swizzle_dyn_within_blocks(slots & 3));
        let (two_bit, zero) = (one_bit + one_bit, u8x64::splat(simd, 0));
        for (run, entries) in entries.chunks(RUN).enumerate() {
            let mut sums = [zero; 4];
            for entry in entries {
                let calls = u8x64::load_array_ref(simd, &row_of(entry.sample).0).swizzle_dyn(bytes);
                // Testing for a clear bit, not a set one, compiles to single masked additions.
                let (not_one, not_two) =
                    ((calls & one_bit).simd_eq(zero), (calls & two_bit).simd_eq(zero));
                sums[0] = not_one.select(sums[0] + entry.weight, sums[0]);
                sums[1] = not_one.select(sums[1] + entry.case_weight, sums[1]);
                sums[2] = not_two.select(sums[2] + entry.weight, sums[2]);
                sums[3] = not_two.select(sums[3] + entry.case_weight, sums[3]);
            }
            for (totals, sums) in self.0.iter_mut().zip(sums) {
                let (low, high) = sums.widen();
                let (low_totals, high_totals) = totals.split_at_mut(2);
                add_half(simd, low, low_totals, run == 0);
                if hand.size > LANES / 2 {
                    add_half(simd, high, high_totals, run == 0);
                }
            }
        }
    }

    /// Replaces `best` if a split of the counted hand beats it.
    #[inline(always)]
    pub fn improve<S: Simd>(
        &self,
        simd: S,
        (index, hand): (usize, &Hand),
        node: ClassCounts,
        min_leaf: f32,
        best: &mut Split,
    ) {
        let (all, cases) =
            (f32x16::splat(simd, node.all as f32), f32x16::splat(simd, node.cases as f32));
        let none = f32x16::splat(simd, -1.0);
        // For each lane, its best merit so far, and 4 * candidate + right bits for that split.
        let (mut merits, mut choices) = (none, none);
        for quarter in 0..hand.size.div_ceil(16).min(LANES / 16) {
            let one = all - f32x16::load_array(simd, self.0[0][quarter]);
            let one_cases = cases - f32x16::load_array(simd, self.0[1][quarter]);
            let two = all - f32x16::load_array(simd, self.0[2][quarter]);
            let two_cases = cases - f32x16::load_array(simd, self.0[3][quarter]);
            let (one_excess, two_excess) =
                (one_cases * all - one * cases, two_cases * all - two * cases);
            let candidates = f32x16::load_array(simd, LANE_NUMBERS) + (16 * quarter) as f32;
            let is_dealt = candidates.simd_lt(hand.size as f32);
            let splits = [
                (3.0, one + two, one_excess + two_excess),
                (2.0, two, two_excess),
                (1.0, one, one_excess),
            ];
            for (bits, right, excess) in splits {
                let merit = excess * excess / ((all - right) * right);
                let is_allowed = is_dealt & (all - right).min(right).simd_ge(min_leaf);
                let is_better = is_allowed & merit.simd_gt(merits);
                merits = is_better.select(merit, merits);
                choices = is_better.select(candidates * 4.0 + bits, choices);
            }
        }
        let merit = merits.reduce_max();
        if merit > best.merit {
            let lane = merits.simd_eq(merit).to_bitmask().trailing_zeros() as usize;
            let choice = choices.to_array()[lane % 16] as u8;
            let (candidate, right_bits) = (usize::from(choice / 4), choice % 4);
            let without = |sum: usize| self.0[sum].as_flattened()[candidate] as u32;
            let (with_one, with_two) = (u32::from(right_bits & 1), u32::from(right_bits >> 1));
            let right = ClassCounts {
                all: with_one * (node.all - without(0)) + with_two * (node.all - without(2)),
                cases: with_one * (node.cases - without(1)) + with_two * (node.cases - without(3)),
            };
            *best = Split { merit, hand: index, slot: hand.slots[candidate], right_bits, right };
        }
    }
}

#[inline(always)]
fn add_half<S: Simd>(simd: S, sums: u16x32<S>, totals: &mut [[f32; 16]], is_first: bool) {
    let (low, high) = sums.widen();
    for (total, sums) in totals.iter_mut().zip([low, high]) {
        let added: f32x16<S> = sums.cast_signed().to_float();
        *total = if is_first { added } else { added + f32x16::load_array(simd, *total) }.to_array();
    }
}
