//! The unpacked genotypes of one site, as each sample's chances of 0, 1 and 2 copies of an allele.

use super::OTHER_SAMPLES;
use crate::formats::cursor::{CUT_SHORT, Cursor, Fault, Parsed, ensure, field};

/// The chances are in units of which `certain` make a probability of 1. All zero is a missing call.
#[derive(Clone, Copy)]
pub struct Chances {
    pub of: [f32; 3],
    pub certain: f32,
}

const ABOVE_ONE: Fault = "a sample's probabilities add up to more than 1";
const MISSING_FLAG: u8 = 0x80;
const PLOIDY_BITS: u8 = 0x3f;

#[inline(always)]
pub fn map_layout_1<T>(block: &[u8], to: &mut [T], map: impl Fn(Chances) -> T) -> Parsed<()> {
    const CERTAIN: f32 = 32_768.0;
    ensure(block.len() == 6 * to.len(), OTHER_SAMPLES)?;
    let mut is_invalid = false;
    for (to, &[a, b, c, d, e, f]) in to.iter_mut().zip(block.as_chunks().0) {
        let value = |low: u8, high: u8| f32::from(u16::from_le_bytes([low, high]));
        let of = [value(a, b), value(c, d), value(e, f)];
        // These files come from text, in which each probability was rounded.
        is_invalid |= of[0] + of[1] + of[2] > 1.02 * CERTAIN;
        *to = map(Chances { of, certain: CERTAIN });
    }
    ensure(!is_invalid, ABOVE_ONE)
}

/// A block of layout 2.
pub struct Block<'a> {
    alleles: usize,
    /// Each sample's ploidy, and whether it is missing.
    ploidies: &'a [u8],
    is_phased: bool,
    bits: usize,
    values: &'a [u8],
}

impl<'a> Block<'a> {
    pub fn parse(bytes: &'a [u8], samples: usize, alleles: usize) -> Parsed<Self> {
        let mut block = Cursor(bytes);
        ensure(block.number(4)? == samples, OTHER_SAMPLES)?;
        ensure(block.number(2)? == alleles, "its genotypes are of another number of alleles")?;
        block.take(2)?;
        let (ploidies, phased, bits) = (block.take(samples)?, block.number(1)?, block.number(1)?);
        ensure(
            phased <= 1 && (1..=32).contains(&bits),
            "its phase or its bit depth is impossible",
        )?;
        Ok(Self { alleles, ploidies, is_phased: phased == 1, bits, values: block.0 })
    }

    pub fn has_polyploid(&self) -> bool {
        self.ploidies.iter().any(|&ploidy| (3..MISSING_FLAG).contains(&ploidy))
    }

    /// A haploid sample has 0 or 2 copies, and a polyploid one is missing.
    #[inline(always)]
    pub fn map<T>(&self, allele: usize, to: &mut [T], map: impl Fn(Chances) -> T) -> Parsed<()> {
        let odd = self.ploidies.iter().fold(0, |odd, ploidy| odd | (ploidy & PLOIDY_BITS) ^ 2);
        if odd != 0 || self.alleles != 2 {
            return self.map_any(allele, to, map);
        }
        let values = self.values.get(..(2 * to.len() * self.bits).div_ceil(8)).ok_or(CUT_SHORT)?;
        match self.bits {
            8 => {
                let pairs = values.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair));
                self.map_pairs(pairs.map(|p| [f32::from(p & 0xff), f32::from(p >> 8)]), to, map)
            }
            16 => {
                let pairs = values.as_chunks().0.iter().map(|&pair| u32::from_le_bytes(pair));
                self.map_pairs(
                    pairs.map(|p| [f32::from(p as u16), f32::from((p >> 16) as u16)]),
                    to,
                    map,
                )
            }
            _ => self.map_any(allele, to, map),
        }
    }

    /// Writers that round each probability by itself can pass certainty by a unit.
    fn slack(&self) -> u64 {
        u64::from(self.bits >= 8)
    }

    /// Diploid samples and two alleles, which is nearly every block.
    #[inline(always)]
    fn map_pairs<T>(
        &self,
        pairs: impl Iterator<Item = [f32; 2]>,
        to: &mut [T],
        map: impl Fn(Chances) -> T,
    ) -> Parsed<()> {
        let (most, slack) = (((1u32 << self.bits) - 1) as f32, self.slack() as f32);
        let (samples, mut is_invalid) = (to.iter_mut().zip(self.ploidies).zip(pairs), false);
        let if_called = |ploidy: u8, [zero, one, two]: [f32; 3]| {
            let kept = f32::from(u8::from(ploidy < MISSING_FLAG));
            [zero * kept, one * kept, two * kept]
        };
        if self.is_phased {
            for ((to, &ploidy), [left, right]) in samples {
                let of = if_called(ploidy, of_haplotypes(most - left, most - right, most));
                *to = map(Chances { of, certain: most * most });
            }
        } else {
            for ((to, &ploidy), [zero, one]) in samples {
                let two = most - zero - one;
                is_invalid |= (two < -slack) & (ploidy < MISSING_FLAG);
                let of = if_called(ploidy, [zero, one, if two < 0.0 { 0.0 } else { two }]);
                *to = map(Chances { of, certain: most });
            }
        }
        ensure(!is_invalid, ABOVE_ONE)
    }

    fn map_any<T>(&self, allele: usize, to: &mut [T], map: impl Fn(Chances) -> T) -> Parsed<()> {
        let (most, held) = ((1u64 << self.bits) - 1, 8 * self.values.len() / self.bits);
        let stored: [usize; 64] = std::array::from_fn(|ploidy| self.stored_values(ploidy));
        let mut next = 0usize;
        for (to, &ploidy) in to.iter_mut().zip(self.ploidies) {
            let first = next;
            next = next.saturating_add(stored[usize::from(ploidy & PLOIDY_BITS)]);
            ensure(next <= held, CUT_SHORT)?;
            let (mut of, mut certain) = ([0.0; 3], most as f32);
            let haplotype = |first| {
                self.sum_by_copies(first, (0..self.alleles).map(|a| usize::from(a == allele)))
            };
            match ploidy {
                1 => [of[0], of[2], _] = haplotype(first)?,
                2 if self.is_phased => {
                    let (left, right) = (haplotype(first)?, haplotype(first + self.alleles - 1)?);
                    (of, certain) = (of_haplotypes(left[1], right[1], certain), certain * certain);
                }
                2 => {
                    let copies =
                        |high, low| usize::from(high == allele) + usize::from(low == allele);
                    let genotypes = (0..self.alleles)
                        .flat_map(|high| (0..high + 1).map(move |low| copies(high, low)));
                    of = self.sum_by_copies(first, genotypes)?;
                }
                _ => {}
            }
            *to = map(Chances { of, certain });
        }
        Ok(())
    }

    /// Adds up the probabilities of outcomes with these numbers of copies. The last is not stored.
    #[inline(always)]
    fn sum_by_copies(
        &self,
        first: usize,
        mut copies: impl Iterator<Item = usize>,
    ) -> Parsed<[f32; 3]> {
        let (mut sums, mut last) = ([0u64; 3], copies.next().unwrap_or(0));
        for (next, place) in copies.zip(first..) {
            sums[std::mem::replace(&mut last, next)] += field(self.values, self.bits, place);
        }
        let (most, total) = ((1u64 << self.bits) - 1, sums.iter().sum::<u64>());
        ensure(total <= most + self.slack() * (self.alleles as u64 - 1).pow(2), ABOVE_ONE)?;
        sums[last] += most.saturating_sub(total);
        Ok(sums.map(|sum| sum.min(most) as f32))
    }

    fn stored_values(&self, ploidy: usize) -> usize {
        if self.is_phased {
            return ploidy * (self.alleles - 1);
        }
        let more =
            |count: usize, size: usize| Some(count.checked_mul(self.alleles - 1 + size)? / size);
        (1..=ploidy).try_fold(1, more).map_or(usize::MAX, |genotypes| genotypes - 1)
    }
}

/// From the chance of the allele on each haplotype, in units of which `certain` make 1.
#[inline(always)]
fn of_haplotypes(left: f32, right: f32, certain: f32) -> [f32; 3] {
    let (not_left, not_right) = (certain - left, certain - right);
    [not_left * not_right, left * not_right + not_left * right, left * right]
}
