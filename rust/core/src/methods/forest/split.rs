//! Finds the best split of a node among the candidates of one tile.

use fearless_simd::{f32x16, i32x16, prelude::*, u8x64, u16x32, u32x16};

use super::bootstrap::{Entry, MAX_WEIGHT};
use super::candidates::Candidates;
use super::target::{Sums, Target};
use super::tiles::{LANES, Row};

/// The entries that counters can take: bytes for two classes, and 16 bits for 256 levels.
const RUN: usize = (u8::MAX as u32 / MAX_WEIGHT) as usize;

#[derive(Clone, Copy)]
pub struct Split {
    /// The fall in the sum of squares, times the node's weight. Negative until a split is found.
    pub merit: f32,
    /// Which of the node's groups of candidates it is from.
    pub group: usize,
    pub slot: u8,
    /// A count goes right if it shares a bit with this: 3 is 0|12, 2 is 01|2, and 1 is 02|1.
    pub right_bits: u8,
    pub right: Sums,
}

impl Split {
    pub const NONE: Self =
        Self { merit: -1.0, group: 0, slot: 0, right_bits: 0, right: Sums { weight: 0, total: 0 } };
}

/// For each candidate: the weight without one copy, its total, the weight without two, its total.
#[repr(align(64))]
pub struct Tally([[[i32; 16]; LANES / 16]; 4]);

const LANE_NUMBERS: [f32; 16] =
    [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

impl Tally {
    pub const EMPTY: Self = Self([[[0; 16]; LANES / 16]; 4]);

    #[inline(always)]
    pub fn count<'a, S: Simd>(
        &mut self,
        simd: S,
        (target, drawn): (Target, &Candidates),
        entries: &[Entry],
        row_of: impl Fn(u32) -> &'a Row,
    ) {
        match target {
            Target::Votes | Target::Shares => self.count_classes(simd, drawn, entries, row_of),
            _ if drawn.size <= LANES / 2 => self.sum_levels::<S, 1>(simd, drawn, entries, row_of),
            _ => self.sum_levels::<S, 2>(simd, drawn, entries, row_of),
        }
    }

    #[inline(always)]
    fn count_classes<'a, S: Simd>(
        &mut self,
        simd: S,
        drawn: &Candidates,
        entries: &[Entry],
        row_of: impl Fn(u32) -> &'a Row,
    ) {
        let (bytes, one_bit) = locate(simd, u8x64::load_array_ref(simd, drawn.slots));
        let (two_bit, zero) = (one_bit + one_bit, u8x64::splat(simd, 0));
        for (run, entries) in entries.chunks(RUN).enumerate() {
            let mut sums = [zero; 4];
            for entry in entries {
                let calls = u8x64::load_array_ref(simd, &row_of(entry.sample).0).swizzle_dyn(bytes);
                // Testing for a clear bit, not a set one, compiles to single masked additions.
                let (not_one, not_two) =
                    ((calls & one_bit).simd_eq(zero), (calls & two_bit).simd_eq(zero));
                let (weight, cases) = (entry.weight as u8, entry.total as u8);
                sums[0] = not_one.select(sums[0] + weight, sums[0]);
                sums[1] = not_one.select(sums[1] + cases, sums[1]);
                sums[2] = not_two.select(sums[2] + weight, sums[2]);
                sums[3] = not_two.select(sums[3] + cases, sums[3]);
            }
            for (totals, sums) in self.0.iter_mut().zip(sums) {
                let (low, high) = sums.widen();
                let (low_totals, high_totals) = totals.split_at_mut(2);
                add_half(simd, low, low_totals, run == 0);
                if drawn.size > LANES / 2 {
                    add_half(simd, high, high_totals, run == 0);
                }
            }
        }
    }

    /// Sums take 16 bits, so a vector holds half of the candidates. One shuffle still serves both
    /// halves: it puts the first in the low bytes and the second in the high ones.
    #[inline(always)]
    fn sum_levels<'a, S: Simd, const HALVES: usize>(
        &mut self,
        simd: S,
        drawn: &Candidates,
        entries: &[Entry],
        row_of: impl Fn(u32) -> &'a Row,
    ) {
        let slots = u8x64::load_array_ref(simd, drawn.slots);
        let (bytes, one_bit) = locate(simd, slots.interleave(slots.slide::<32>(slots)).0);
        let (one_bit, zero): (u16x32<S>, _) = (one_bit.bitcast(), u16x32::splat(simd, 0));
        let one_bits = [one_bit & 0x00ff, one_bit & 0xff00];
        for (run, entries) in entries.chunks(RUN).enumerate() {
            let mut halves = [[zero; 4]; HALVES];
            for entry in entries {
                let row = u8x64::load_array_ref(simd, &row_of(entry.sample).0);
                let calls: u16x32<S> = row.swizzle_dyn(bytes).bitcast();
                for (sums, one_bit) in halves.iter_mut().zip(one_bits) {
                    let not_one = (calls & one_bit).simd_eq(zero);
                    let not_two = (calls & (one_bit + one_bit)).simd_eq(zero);
                    sums[0] = not_one.select(sums[0] + entry.weight, sums[0]);
                    sums[1] = not_one.select(sums[1] + entry.total, sums[1]);
                    sums[2] = not_two.select(sums[2] + entry.weight, sums[2]);
                    sums[3] = not_two.select(sums[3] + entry.total, sums[3]);
                }
            }
            for (half, sums) in halves.into_iter().enumerate() {
                for (totals, sums) in self.0.iter_mut().zip(sums) {
                    add_half(simd, sums, &mut totals[2 * half..], run == 0);
                }
            }
        }
    }

    /// Replaces `best` if a split of the counted candidates beats it.
    #[inline(always)]
    pub fn improve<S: Simd>(
        &self,
        simd: S,
        (group, drawn): (usize, &Candidates),
        node: Sums,
        min_leaf: f32,
        best: &mut Split,
    ) {
        let (weight, total) =
            (i32x16::splat(simd, node.weight as i32), i32x16::splat(simd, node.total as i32));
        let (all, sum): (f32x16<S>, f32x16<S>) = (weight.to_float(), total.to_float());
        let none = f32x16::splat(simd, -1.0);
        // For each lane, its best merit so far, and 4 * candidate + right bits for that split.
        let (mut merits, mut choices) = (none, none);
        for quarter in 0..drawn.size.div_ceil(16).min(LANES / 16) {
            let one = rest(simd, weight, &self.0[0][quarter]);
            let one_sum = rest(simd, total, &self.0[1][quarter]);
            let two = rest(simd, weight, &self.0[2][quarter]);
            let two_sum = rest(simd, total, &self.0[3][quarter]);
            let (one_excess, two_excess) = (one_sum * all - one * sum, two_sum * all - two * sum);
            let candidates = f32x16::load_array(simd, LANE_NUMBERS) + (16 * quarter) as f32;
            let is_drawn = candidates.simd_lt(drawn.size as f32);
            let splits = [
                (3.0, one + two, one_excess + two_excess),
                (2.0, two, two_excess),
                (1.0, one, one_excess),
            ];
            for (bits, right, excess) in splits {
                let merit = excess * excess / ((all - right) * right);
                let is_allowed = is_drawn & (all - right).min(right).simd_ge(min_leaf);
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
            let right = Sums {
                weight: with_one * (node.weight - without(0))
                    + with_two * (node.weight - without(2)),
                total: with_one * (node.total - without(1)) + with_two * (node.total - without(3)),
            };
            *best = Split { merit, group, slot: drawn.slots[candidate], right_bits, right };
        }
    }
}

/// For each slot, its byte in a row and the bit that says "one copy".
#[inline(always)]
fn locate<S: Simd>(simd: S, slots: u8x64<S>) -> (u8x64<S>, u8x64<S>) {
    let low_bits: u8x64<S> = u32x16::splat(simd, u32::from_le_bytes([1, 4, 16, 64])).bitcast();
    (slots >> 2u32, low_bits.swizzle_dyn_within_blocks(slots & 3))
}

#[inline(always)]
fn rest<S: Simd>(simd: S, whole: i32x16<S>, part: &[i32; 16]) -> f32x16<S> {
    (whole - i32x16::load_array_ref(simd, part)).to_float()
}

#[inline(always)]
fn add_half<S: Simd>(simd: S, sums: u16x32<S>, totals: &mut [[i32; 16]], is_first: bool) {
    let (low, high) = sums.widen();
    for (total, sums) in totals.iter_mut().zip([low, high]) {
        let added: i32x16<S> = sums.cast_signed();
        *total = if is_first { added } else { added + i32x16::load_array(simd, *total) }.to_array();
    }
}
