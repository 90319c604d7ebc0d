//! Finds the best split of a node among a hand of candidates.

use fearless_simd::{f32x16, prelude::*, u8x64};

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

/// For each candidate: the weight with one copy, its cases, the weight with two, and its cases.
/// Floats hold these exactly, as samples are limited to fewer than 2^24.
#[repr(align(64))]
pub struct Tally([[[f32; 16]; LANES / 16]; 4]);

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
        let bytes = slots >> 2u32;
        let low_bits = u8x64::from_fn(
            simd,
            #[inline(always)]
            |lane| 1 << (2 * (lane % 4)),
        );
        let one_bit = low_bits.swizzle_dyn_within_blocks(slots & 3);
        let (two_bit, zero) = (one_bit + one_bit, u8x64::splat(simd, 0));
        for (run, entries) in entries.chunks(RUN).enumerate() {
            let mut sums = [zero; 4];
            for entry in entries {
                let calls = u8x64::load_array_ref(simd, &row_of(entry.sample).0).swizzle_dyn(bytes);
                let (is_one, is_two) =
                    ((calls & one_bit).simd_ne(zero), (calls & two_bit).simd_ne(zero));
                sums[0] = is_one.select(sums[0] + entry.weight, sums[0]);
                sums[1] = is_one.select(sums[1] + entry.case_weight, sums[1]);
                sums[2] = is_two.select(sums[2] + entry.weight, sums[2]);
                sums[3] = is_two.select(sums[3] + entry.case_weight, sums[3]);
            }
            let sums =
                [sums[0].to_array(), sums[1].to_array(), sums[2].to_array(), sums[3].to_array()];
            for quarter in 0..hand.size.div_ceil(16).min(LANES / 16) {
                for (totals, sums) in self.0.iter_mut().zip(&sums) {
                    let sums = &sums.as_chunks::<16>().0[quarter];
                    let added = f32x16::from_fn(
                        simd,
                        #[inline(always)]
                        |lane| f32::from(sums[lane]),
                    );
                    let total = if run == 0 {
                        added
                    } else {
                        added + f32x16::load_array(simd, totals[quarter])
                    };
                    totals[quarter] = total.to_array();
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
        let (all, cases) = (node.all as f32, node.cases as f32);
        let (none, lanes) = (
            f32x16::splat(simd, -1.0),
            f32x16::from_fn(
                simd,
                #[inline(always)]
                |lane| lane as f32,
            ),
        );
        // For each lane, its best merit so far, and 4 * candidate + right bits for that split.
        let (mut merits, mut choices) = (none, none);
        for quarter in 0..hand.size.div_ceil(16).min(LANES / 16) {
            let one = (
                f32x16::load_array(simd, self.0[0][quarter]),
                f32x16::load_array(simd, self.0[1][quarter]),
            );
            let two = (
                f32x16::load_array(simd, self.0[2][quarter]),
                f32x16::load_array(simd, self.0[3][quarter]),
            );
            let candidates = lanes + (16 * quarter) as f32;
            let is_dealt = candidates.simd_lt(hand.size as f32);
            for (bits, (right, right_cases)) in
                [(3.0, (one.0 + two.0, one.1 + two.1)), (2.0, two), (1.0, one)]
            {
                let left = f32x16::splat(simd, all) - right;
                let excess = right_cases * all - right * cases;
                let merit = excess * excess / (left * right);
                let is_better =
                    is_dealt & left.min(right).simd_ge(min_leaf) & merit.simd_gt(merits);
                merits = is_better.select(merit, merits);
                choices = is_better.select(candidates * 4.0 + bits, choices);
            }
        }
        let merit = merits.reduce_max();
        if merit > best.merit {
            let lane = merits.simd_eq(merit).to_bitmask().trailing_zeros() as usize;
            let choice = choices.to_array()[lane % 16] as u8;
            let (candidate, right_bits) = (usize::from(choice / 4), choice % 4);
            let at = |sum: usize| self.0[sum].as_flattened()[candidate] as u32;
            let (with_one, with_two) = (u32::from(right_bits & 1), u32::from(right_bits >> 1));
            let right = ClassCounts {
                all: with_one * at(0) + with_two * at(2),
                cases: with_one * at(1) + with_two * at(3),
            };
            *best = Split { merit, hand: index, slot: hand.slots[candidate], right_bits, right };
        }
    }
}
