//! Transposes of bits, which turn rows of variants into rows of samples.

use fearless_simd::{prelude::*, u8x64, u64x8};

use crate::genotypes::Line;

/// Bit `j` of line `i` changes places with bit `i` of line `j`.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, square: &mut [Line; Line::BITS]) {
    // Each pass settles three binary digits of a bit's place, on eight lines held in registers.
    for stride in [1, 8, 64] {
        for group in 0..Line::BITS / 8 {
            let first = group / stride * stride * 8 + group % stride;
            let mut eight = [u64x8::splat(simd, 0); 8];
            for (place, bits) in eight.iter_mut().enumerate() {
                *bits = square[first + place * stride].load(simd);
            }
            match stride {
                64 => swap_words(&mut eight),
                _ => swap_fields(&mut eight, stride as u32),
            }
            for (place, bits) in eight.into_iter().enumerate() {
                square[first + place * stride].0 = bits.to_array();
            }
        }
    }
}

/// Transposes every square of `N` vectors by `N` adjacent bits, for a power of two up to the width
/// of a lane.
#[inline(always)]
pub fn bit_squares<S: Simd, V: Bytes<Bytes = u8x64<S>> + Copy, const N: usize>(
    simd: S,
    rows: &mut [V; N],
) {
    let mut words = [u64x8::splat(simd, 0); N];
    for (words, row) in words.iter_mut().zip(&*rows) {
        *words = row.bitcast();
    }
    swap_fields(&mut words, 1);
    for (row, words) in rows.iter_mut().zip(words) {
        *row = words.bitcast();
    }
}

/// Transposes squares of `N` by `N` fields of `bits` each, by swapping off-diagonal quarters.
#[inline(always)]
fn swap_fields<S: Simd, const N: usize>(rows: &mut [u64x8<S>; N], bits: u32) {
    for step in 0..N.ilog2() {
        let (distance, width) = (1 << step, bits << step);
        let low = u64::MAX / ((1 << width) + 1);
        for pair in 0..N / 2 {
            let first = (pair >> step << (step + 1)) + pair % distance;
            let (upper, lower) = (rows[first], rows[first + distance]);
            rows[first] = (upper & low) | ((lower << width) & !low);
            rows[first + distance] = ((upper >> width) & low) | (lower & !low);
        }
    }
}

/// Three perfect shuffles transpose eight by eight words.
#[inline(always)]
fn swap_words<S: Simd>(rows: &mut [u64x8<S>; 8]) {
    for _ in 0..3 {
        let before = *rows;
        for index in 0..4 {
            (rows[2 * index], rows[2 * index + 1]) = before[index].interleave(before[index + 4]);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::random::stream;
    use crate::base::simd::at_each_level;
    use crate::vectorized;

    #[test]
    fn bits_change_places() {
        let mut rng = stream(0, "transpose", 0);
        let before: [Line; 512] = std::array::from_fn(|_| Line(rng.random()));
        let bit = |line: &Line, place: usize| line.0[place / 64] >> (place % 64) & 1;
        at_each_level(|| {
            let mut after = before;
            let small: [Line; 8] = vectorized!(simd => {
                transpose(simd, &mut after);
                let mut rows = std::array::from_fn(|row| before[row].load(simd));
                bit_squares(simd, &mut rows);
                rows.map(|row| Line(row.to_array()))
            });
            for (i, j) in (0..512).flat_map(|i| (0..512).map(move |j| (i, j))) {
                assert_eq!(bit(&after[i], j), bit(&before[j], i));
                assert!(i >= 8 || bit(&small[i], j) == bit(&before[j % 8], j / 8 * 8 + i));
            }
        });
    }
}
