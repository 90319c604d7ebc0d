//! Products of rows of bytes with rows of digits, by each processor's own instructions.

use bytemuck::cast_slice;

use crate::genotypes::Line;

/// The rows of bytes that meet the digits together.
pub const ROWS: usize = 4;

/// Adds the product of every row with every digit, holding all the sums in registers.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "iterators over arrays send the sums to memory")]
pub fn multiply<B: ByteUnit, const TILE: usize>(
    unit: B,
    calls: [&[Line]; ROWS],
    digits: [&[Line]; TILE],
    exact: &mut [[i64; ROWS]; TILE],
) {
    let steps = cast_slice::<_, B::Vector>(calls[0]).len();
    let (mut left, mut right) = ([&[][..]; ROWS], [&[][..]; TILE]);
    for (vectors, lines) in left.iter_mut().zip(&calls) {
        *vectors = &cast_slice::<_, B::Vector>(lines)[..steps];
    }
    for (vectors, lines) in right.iter_mut().zip(&digits) {
        *vectors = &cast_slice::<_, B::Vector>(lines)[..steps];
    }
    let mut sums = [[<B::Sum as bytemuck::Zeroable>::zeroed(); ROWS]; TILE];
    for step in 0..steps {
        for digit in 0..TILE {
            for row in 0..ROWS {
                sums[digit][row] =
                    unit.add_products(sums[digit][row], left[row][step], right[digit][step]);
            }
        }
    }
    for digit in 0..TILE {
        let totals = unit.totals(sums[digit]);
        for row in 0..ROWS {
            exact[digit][row] += i64::from(totals[row]);
        }
    }
}

/// A processor's way to multiply bytes from 0 to 2 by signed bytes. That of AVX-512 takes any byte.
pub trait ByteUnit: Copy {
    /// The lines of samples that a sum holds without overflow, and the cache without spilling.
    const LINES: usize;
    type Vector: bytemuck::Pod;
    type Sum: bytemuck::Pod;

    fn add_products(self, sum: Self::Sum, calls: Self::Vector, digits: Self::Vector) -> Self::Sum;
    fn totals(self, sums: [Self::Sum; ROWS]) -> [i32; ROWS];
}

#[derive(Clone, Copy)]
pub struct Portable;

impl ByteUnit for Portable {
    const LINES: usize = 4;
    type Vector = [i8; 16];
    type Sum = [i16; 16];

    #[inline(always)]
    fn add_products(self, mut sum: [i16; 16], calls: [i8; 16], digits: [i8; 16]) -> [i16; 16] {
        for lane in 0..16 {
            sum[lane] += i16::from(calls[lane]) * i16::from(digits[lane]);
        }
        sum
    }

    #[inline(always)]
    fn totals(self, sums: [[i16; 16]; ROWS]) -> [i32; ROWS] {
        sums.map(|sum| sum.iter().map(|&lane| i32::from(lane)).sum())
    }
}

/// A unit for bytes up to 255, whose products overflow 16 bits.
#[derive(Clone, Copy)]
pub struct Wide<B>(pub B);

impl ByteUnit for Wide<Portable> {
    const LINES: usize = 8;
    type Vector = [i8; 16];
    type Sum = [i32; 16];

    #[inline(always)]
    fn add_products(self, mut sum: [i32; 16], bytes: [i8; 16], digits: [i8; 16]) -> [i32; 16] {
        for lane in 0..16 {
            sum[lane] += i32::from(i16::from(bytes[lane] as u8) * i16::from(digits[lane]));
        }
        sum
    }

    #[inline(always)]
    fn totals(self, sums: [[i32; 16]; ROWS]) -> [i32; ROWS] {
        sums.map(|sum| sum.iter().sum())
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;
    use fearless_simd::{Avx2, Avx512, i32x16, prelude::*};

    use super::{ByteUnit, ROWS, Wide};

    #[inline(always)]
    fn wide(avx512: Avx512, lanes: [i32; 16]) -> __m512i {
        i32x16::simd_from(avx512, lanes).into()
    }

    impl ByteUnit for Avx512 {
        const LINES: usize = 10;
        type Vector = [i32; 16];
        type Sum = [i32; 16];

        #[inline(always)]
        fn add_products(self, sum: [i32; 16], calls: [i32; 16], digits: [i32; 16]) -> [i32; 16] {
            let (sum, calls, digits) = (wide(self, sum), wide(self, calls), wide(self, digits));
            // SAFETY: the token proves that the processor has AVX-512 with VNNI.
            i32x16::simd_from(self, unsafe { _mm512_dpbusd_epi32(sum, calls, digits) }).to_array()
        }

        #[inline(always)]
        fn totals(self, sums: [[i32; 16]; ROWS]) -> [i32; ROWS] {
            let (a, b) = (wide(self, sums[0]), wide(self, sums[1]));
            let (c, d) = (wide(self, sums[2]), wide(self, sums[3]));
            // SAFETY: as above.
            cast(unsafe {
                let ab = _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
                let cd = _mm512_add_epi32(_mm512_unpacklo_epi32(c, d), _mm512_unpackhi_epi32(c, d));
                let (low, high) = (_mm512_unpacklo_epi64(ab, cd), _mm512_unpackhi_epi64(ab, cd));
                let quarters = i32x16::simd_from(self, _mm512_add_epi32(low, high)).to_array();
                let [a, b, c, d]: [__m128i; 4] = cast(quarters);
                _mm_add_epi32(_mm_add_epi32(a, b), _mm_add_epi32(c, d))
            })
        }
    }

    impl ByteUnit for Avx2 {
        const LINES: usize = 4;
        type Vector = __m256i;
        type Sum = __m256i;

        #[inline(always)]
        fn add_products(self, sum: __m256i, calls: __m256i, digits: __m256i) -> __m256i {
            // SAFETY: the token proves that the processor has AVX2.
            unsafe { _mm256_add_epi16(sum, _mm256_maddubs_epi16(calls, digits)) }
        }

        #[inline(always)]
        fn totals(self, mut sums: [__m256i; ROWS]) -> [i32; ROWS] {
            for sum in &mut sums {
                // SAFETY: as above.
                *sum = unsafe { _mm256_madd_epi16(*sum, _mm256_set1_epi16(1)) };
            }
            Wide(self).totals(sums)
        }
    }

    impl ByteUnit for Wide<Avx2> {
        const LINES: usize = 8;
        type Vector = __m128i;
        type Sum = __m256i;

        #[inline(always)]
        fn add_products(self, sum: __m256i, bytes: __m128i, digits: __m128i) -> __m256i {
            // SAFETY: the token proves that the processor has AVX2.
            unsafe {
                let (bytes, digits) = (_mm256_cvtepu8_epi16(bytes), _mm256_cvtepi8_epi16(digits));
                _mm256_add_epi32(sum, _mm256_madd_epi16(bytes, digits))
            }
        }

        #[inline(always)]
        fn totals(self, [a, b, c, d]: [__m256i; ROWS]) -> [i32; ROWS] {
            // SAFETY: as above.
            cast(unsafe {
                let halves = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
                let [low, high]: [__m128i; 2] = cast(halves);
                _mm_add_epi32(low, high)
            })
        }
    }
}
