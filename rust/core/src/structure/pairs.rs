//! Sums over two rows of calls, by popcounts. The rows are variants for LD and people for kinship.
//!
//! A call is x = -1, 0 or 1 for 0, 1 or 2 copies. A row has two planes, `homozygous` and `two`;
//! a missing call sets `two` alone, and the bits past the row's end are zero.

use std::ops::AddAssign;

use fearless_simd::{prelude::*, u64x8};

use crate::genotypes::{Line, Planes, SampleMask};

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub homozygous: &'a [Line],
    pub two: &'a [Line],
}

/// Turns the `any` planes into `homozygous` planes, to be read by [`Row::of`].
#[inline(always)]
pub(super) fn recode<S: Simd>(simd: S, planes: &mut Planes, everyone: &SampleMask) {
    for variant in 0..planes.variants() {
        let (any, two) = planes.variant_mut(variant);
        for ((any, two), everyone) in any.iter_mut().zip(two).zip(&everyone.lines) {
            any.0 = (any.load(simd) ^ two.load(simd) ^ everyone.load(simd)).to_array();
        }
    }
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn of(recoded: &'a Planes, variant: usize) -> Self {
        let calls = recoded.variant(variant);
        Self { homozygous: calls.any, two: calls.two }
    }
}

/// Over the places where both rows are called.
#[derive(Clone, Copy, Default)]
pub(super) struct PairSums {
    pub both_homozygous: u32,
    pub opposite: u32,
    /// Of each row.
    pub homozygous: [u32; 2],
    pub two: [u32; 2],
    /// The other places.
    pub missing: u32,
}

impl PairSums {
    /// A caller pays only for the sums that it reads, since this is inlined.
    #[inline(always)]
    pub fn of<S: Simd>(simd: S, left: Row, right: Row) -> Self {
        let mut sums = [u64x8::splat(simd, 0); 7];
        let lines = left.homozygous.iter().zip(left.two);
        for (own, other) in lines.zip(right.homozygous.iter().zip(right.two)) {
            let (same, two) = (own.0.load(simd), own.1.load(simd));
            let (other_same, other_two) = (other.0.load(simd), other.1.load(simd));
            let (missing, other_missing) = (two & !same, other_two & !other_same);
            sums[0] += (same & other_same).count_ones();
            sums[1] += (same & other_same & (two ^ other_two)).count_ones();
            sums[2] += (same & !other_missing).count_ones();
            sums[3] += (other_same & !missing).count_ones();
            sums[4] += (same & !other_missing & two).count_ones();
            sums[5] += (other_same & !missing & other_two).count_ones();
            sums[6] += (missing | other_missing).count_ones();
        }
        let [both_homozygous, opposite] = totals(sums[0], sums[1]);
        Self {
            both_homozygous,
            opposite,
            homozygous: totals(sums[2], sums[3]),
            two: totals(sums[4], sums[5]),
            missing: sums[6].reduce_sum() as u32,
        }
    }

    /// The sum of x y.
    #[inline(always)]
    pub fn product(&self) -> f64 {
        f64::from(self.both_homozygous) - 2.0 * f64::from(self.opposite)
    }
}

/// Two reductions for the price of one.
#[inline(always)]
fn totals<S: Simd>(low: u64x8<S>, high: u64x8<S>) -> [u32; 2] {
    let both = (low + (high << 32u32)).reduce_sum();
    [both as u32, (both >> 32) as u32]
}

/// Adds all but `two`, which only LD reads, and in one piece.
impl AddAssign for PairSums {
    #[inline(always)]
    fn add_assign(&mut self, more: Self) {
        self.both_homozygous += more.both_homozygous;
        self.opposite += more.opposite;
        self.homozygous[0] += more.homozygous[0];
        self.homozygous[1] += more.homozygous[1];
        self.missing += more.missing;
    }
}
