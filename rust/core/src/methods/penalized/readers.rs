//! Turns a variant's genotypes into vectors of the values that they stand for.
//!
//! A table of four values makes centring, scaling, any coding and missing calls cost nothing.

use bytemuck::cast_slice;
use fearless_simd::{f32x4, f32x16, i32x16, prelude::*, u32x16};

use crate::base::simd::prefetch;
use crate::genotypes::{Calls, DOSAGE_UNIT, Line, MISSING_DOSAGE};

/// The lines of values that stay in the nearest cache while several columns meet them.
pub const STRETCH: usize = 10;
/// The lines of bytes that hold the dosages of one line of samples.
const BYTE_LINES: usize = 8;

/// The values of 0 copies, 1 copy, a missing call and 2 copies: `any + 2 * two` is the index.
/// A dosage takes its value from between those of the nearest counts.
pub type Table = [f32; 4];

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Calls,
    /// With none missing, and tables that are linear in the count.
    PlainDosages,
    Dosages,
}

/// Genotypes with the value that each stands for.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    /// Both planes of calls, or the bytes of dosages and nothing.
    lines: [&'a [Line]; 2],
    table: Table,
    pub encoding: Encoding,
}

impl<'a> Column<'a> {
    /// Fills the unused places of an array.
    pub const NONE: Self = Self { lines: [&[]; 2], table: [0.0; 4], encoding: Encoding::Calls };

    #[inline]
    pub fn of_calls(calls: Calls<'a>, table: Table) -> Self {
        Self { lines: [calls.any, calls.two], table, encoding: Encoding::Calls }
    }

    #[inline]
    pub fn of_dosages(bytes: &'a [u8], table: Table, encoding: Encoding) -> Self {
        Self { lines: [cast_slice(bytes), &[]], table, encoding }
    }

    /// The column with each value `x` changed to `scale * (x - centre)`.
    #[inline]
    pub fn shifted(self, centre: f64, scale: f64) -> Self {
        Self { table: self.table.map(|x| (scale * (f64::from(x) - centre)) as f32), ..self }
    }

    /// A working set outgrows the near caches, and its rows are too short for the processor's guess.
    #[inline(always)]
    pub fn prefetch_start(&self) {
        self.lines.iter().flat_map(|lines| lines.iter().take(STRETCH)).for_each(prefetch);
    }
}

/// The values of one line of a column.
pub trait Reader<'a, S: Simd> {
    fn new(simd: S, column: &Column<'a>, line: usize) -> Self;

    /// The first or second `half` of a `group` of four vectors. They must be read in order.
    fn pair(&mut self, group: usize, half: usize) -> [f32x16<S>; 2];

    #[inline(always)]
    fn group(&mut self, group: usize) -> [f32x16<S>; 4] {
        let ([a, b], [c, d]) = (self.pair(group, 0), self.pair(group, 1));
        [a, b, c, d]
    }
}

pub struct CallReader<S: Simd> {
    table: f32x16<S>,
    /// The two-bit codes of the even samples, and of the odd.
    codes: [u32x16<S>; 2],
}

impl<S: Simd> Reader<'_, S> for CallReader<S> {
    #[inline(always)]
    fn new(simd: S, column: &Column, line: usize) -> Self {
        const EVEN: u32 = 0x5555_5555;
        let [any, two] = column.lines;
        if let (Some(any), Some(two)) = (any.get(line + STRETCH), two.get(line + STRETCH)) {
            prefetch(any);
            prefetch(two);
        }
        let any: u32x16<S> = any[line].load(simd).bitcast();
        let two: u32x16<S> = two[line].load(simd).bitcast();
        Self {
            table: f32x16::block_splat(f32x4::simd_from(simd, column.table)),
            codes: [(any & EVEN) | (two << 1u32 & !EVEN), (any >> 1u32 & EVEN) | (two & !EVEN)],
        }
    }

    #[inline(always)]
    fn pair(&mut self, _: usize, _: usize) -> [f32x16<S>; 2] {
        let [even, odd] = self.codes;
        self.codes = [even >> 2u32, odd >> 2u32];
        [look_up(self.table, even), look_up(self.table, odd)]
    }
}

/// Picks from the table, which repeats along the vector, by the lowest two bits of each lane.
#[inline(always)]
fn look_up<S: Simd>(table: f32x16<S>, codes: u32x16<S>) -> f32x16<S> {
    let simd = table.token();
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm256_permutevar_ps, _mm512_permutevar_ps};
        if simd.level().as_avx512().is_some() {
            // SAFETY: the level proves that the processor has AVX-512.
            return unsafe { _mm512_permutevar_ps(table.into(), codes.into()) }.simd_into(simd);
        } else if simd.level().as_avx2().is_some() {
            let (table, (low, high)) = (table.split().0.into(), codes.split());
            // SAFETY: the level proves that the processor has AVX2.
            let (low, high) = unsafe {
                (_mm256_permutevar_ps(table, low.into()), _mm256_permutevar_ps(table, high.into()))
            };
            return fearless_simd::f32x8::simd_from(simd, low).combine(high);
        }
    }
    let bytes = u32x16::splat(simd, 0x0302_0100) + (codes & 3) * 0x0404_0404;
    table.swizzle_dyn_within_blocks(bytes.to_bytes())
}

pub struct DosageReader<'a, S: Simd, const IS_PLAIN: bool> {
    simd: S,
    lines: &'a [Line; BYTE_LINES],
    table: Table,
}

impl<S: Simd, const IS_PLAIN: bool> DosageReader<'_, S, IS_PLAIN> {
    /// Of bytes that were left `scale` times too large, which spares a shift.
    #[inline(always)]
    fn value(&self, bytes: u32x16<S>, scale: f32) -> f32x16<S> {
        let ([zero, one, missing, two], unit) = (self.table, scale * f32::from(DOSAGE_UNIT));
        let x: f32x16<S> = bytes.bitcast::<i32x16<S>>().to_float();
        let linear = x.mul_add((one - zero) * unit.recip(), zero);
        if IS_PLAIN {
            return linear;
        }
        let bent = (x - unit).max(0.0).mul_add((two - one - (one - zero)) * unit.recip(), linear);
        x.simd_eq(scale * f32::from(MISSING_DOSAGE)).select(f32x16::splat(self.simd, missing), bent)
    }
}

impl<'a, S: Simd, const IS_PLAIN: bool> Reader<'a, S> for DosageReader<'a, S, IS_PLAIN> {
    #[inline(always)]
    fn new(simd: S, column: &Column<'a>, line: usize) -> Self {
        let lines = column.lines[0].as_chunks().0;
        if let Some(ahead) = lines.get(line + 2) {
            <[Line; BYTE_LINES]>::as_slice(ahead).iter().for_each(prefetch);
        }
        Self { simd, lines: &lines[line], table: column.table }
    }

    #[inline(always)]
    fn pair(&mut self, group: usize, half: usize) -> [f32x16<S>; 2] {
        let words: u32x16<S> = self.lines[group].load(self.simd).bitcast();
        match half {
            0 => [self.value(words & 0xff, 1.0), self.value(words & 0xff00, 256.0)],
            _ => [self.value(words & 0xff_0000, 65536.0), self.value(words >> 24u32, 1.0)],
        }
    }
}
