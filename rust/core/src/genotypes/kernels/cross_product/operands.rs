//! Blocks of genotypes as the rows of bytes that are multiplied.

use bytemuck::cast_slice_mut;
use fearless_simd::{prelude::*, u64x8};

use super::{Detail, Sums};
use crate::genotypes::{DOSAGE_UNIT, Dosages, Line, MISSING_DOSAGE, Planes};

/// A line of bits becomes this many lines of bytes.
pub const SPREAD: usize = 8;

/// What a row of bytes holds of a variant.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Count,
    Missing,
    /// Of calls, whether there are two copies; of dosages, the low byte of the square.
    Two,
    /// The high byte of a dosage's square.
    SquareHigh,
}

pub trait Operand {
    /// The parts that [`Sums::two`] takes.
    const SECOND_ORDER: &[Part];

    /// The variants, and the lines that their samples would fill as bits.
    fn shape(&self) -> (usize, usize);
    fn has_missing(&self, variant: usize) -> bool;
    /// Fills `bytes` with one for each sample, from the line of bits `first` on.
    fn expand<S: Simd>(
        &self,
        simd: S,
        variant: usize,
        first: usize,
        part: Part,
        bytes: &mut [Line],
    );
    fn add(part: Part, product: f64, detail: Detail, sums: &mut Sums);
}

impl Operand for Planes {
    const SECOND_ORDER: &[Part] = &[Part::Two];

    #[inline(always)]
    fn shape(&self) -> (usize, usize) {
        (self.variants(), self.lines())
    }

    #[inline(always)]
    fn has_missing(&self, variant: usize) -> bool {
        let (any, two) = self.variant(variant).words();
        any.iter().zip(two).fold(0, |missing, (any, two)| missing | two & !any) != 0
    }

    /// Bit `b` of every byte of a line goes to the `b`th line of bytes, which
    /// takes a shift and a mask; the digits are stored in that order to match.
    #[inline(always)]
    fn expand<S: Simd>(
        &self,
        simd: S,
        variant: usize,
        first: usize,
        part: Part,
        bytes: &mut [Line],
    ) {
        const EVEN: u64 = 0x5555_5555_5555_5555;
        const LOWEST: u64 = 0x0303_0303_0303_0303;
        let calls = self.variant(variant);
        let lines = calls.any[first..].iter().zip(&calls.two[first..]);
        for ((any, two), bytes) in lines.zip(bytes.as_chunks_mut::<SPREAD>().0) {
            let (any, two) = (any.load(simd), two.load(simd));
            let (low, high) = match part {
                Part::Count => (any & !two, any & two),
                Part::Two | Part::SquareHigh => (any & two, u64x8::splat(simd, 0)),
                Part::Missing => (two & !any, u64x8::splat(simd, 0)),
            };
            let pairs =
                [(low & EVEN) | (high << 1u32 & !EVEN), (low >> 1u32 & EVEN) | (high & !EVEN)];
            for (bit, bytes) in bytes.iter_mut().enumerate() {
                bytes.0 = (pairs[bit % 2] >> (bit as u32 & 6) & LOWEST).to_array();
            }
        }
    }

    #[inline(always)]
    fn add(part: Part, product: f64, _: Detail, sums: &mut Sums) {
        match part {
            Part::Count => sums.count = product,
            Part::Missing => sums.missing = product,
            Part::Two | Part::SquareHigh => sums.two = product,
        }
    }
}

impl Operand for Dosages {
    const SECOND_ORDER: &[Part] = &[Part::Two, Part::SquareHigh];

    #[inline(always)]
    fn shape(&self) -> (usize, usize) {
        (self.variants(), self.width() / Line::BITS)
    }

    #[inline(always)]
    fn has_missing(&self, variant: usize) -> bool {
        self.variant(variant).iter().fold(0, |most, &byte| byte.max(most)) == MISSING_DOSAGE
    }

    #[inline(always)]
    fn expand<S: Simd>(&self, _: S, variant: usize, first: usize, part: Part, bytes: &mut [Line]) {
        let stored = &self.variant(variant)[first * Line::BITS..];
        let pairs = cast_slice_mut::<_, u8>(bytes).iter_mut().zip(stored);
        let called = |byte: u8| if byte == MISSING_DOSAGE { 0 } else { byte };
        let square = |byte: u8| u16::from(called(byte)) * u16::from(called(byte));
        match part {
            Part::Count => pairs.for_each(|(to, &byte)| *to = called(byte)),
            Part::Missing => pairs.for_each(|(to, &byte)| *to = u8::from(byte == MISSING_DOSAGE)),
            Part::Two => pairs.for_each(|(to, &byte)| *to = square(byte) as u8),
            Part::SquareHigh => pairs.for_each(|(to, &byte)| *to = (square(byte) >> 8) as u8),
        }
    }

    #[inline(always)]
    fn add(part: Part, product: f64, detail: Detail, sums: &mut Sums) {
        let unit = f64::from(DOSAGE_UNIT);
        match part {
            Part::Count if detail == Detail::Counts => sums.count = product / unit,
            Part::Count => (sums.count, sums.two) = (product / unit, -0.5 * product / unit),
            Part::Missing => sums.missing = product,
            Part::Two => sums.two += 0.5 * product / (unit * unit),
            Part::SquareHigh => sums.two += 128.0 * product / (unit * unit),
        }
    }
}
