//! The usual cells of a VCF, found and decoded many at a time.

use fearless_simd::{prelude::*, u8x64};

use super::record::UNREAD;
use super::sites::{UNUSUAL, has_unusual};
use crate::genotypes::MISSING;

/// Returns whether any call is left [`UNUSUAL`].
#[inline(always)]
pub fn usual_calls(
    words: &[[u8; 4]],
    end: u8,
    alleles: u32,
    wanted: u32,
    calls: &mut [i8],
) -> bool {
    for (call, &word) in calls.iter_mut().zip(words) {
        *call = usual_call(word, end, alleles, wanted);
    }
    has_unusual(calls)
}

/// Two one-digit alleles or two dots, a mark between them, and then a tab or `end`. Free of
/// branches, so that the compiler vectorises it.
#[inline(always)]
pub fn usual_call(word: [u8; 4], end: u8, alleles: u32, wanted: u32) -> i8 {
    let word = u32::from_le_bytes(word);
    let is = |shift: u32, byte: u8| word & 0xff << shift == u32::from(byte) << shift;
    let is_framed = (is(8, b'/') | is(8, b'|')) & (is(24, b'\t') | is(24, end));
    let digits = (word ^ 0x0030_0030) & 0x00ff_00ff;
    let (one, two) = (digits & 0xff, digits >> 16);
    let copies = i32::from(one == wanted) + i32::from(two == wanted);
    let otherwise = if is(0, b'.') & is(16, b'.') { MISSING } else { UNUSUAL };
    let call = if one.max(two) < alleles { copies } else { i32::from(otherwise) };
    (if is_framed { call } else { i32::from(UNUSUAL) }) as i8
}

/// A dot, or a digit and up to five decimals, before a tab or a colon. Free of branches, so that
/// the compiler vectorises it.
#[inline(always)]
pub fn usual_dosage(word: [u8; 8]) -> f32 {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let word = u64::from_le_bytes(word);
    let (units, has_point) = ((word & 0xff) ^ 0x30, word >> 8 & 0xff == u64::from(b'.'));
    let tail = (if has_point { word >> 16 } else { word >> 8 }) ^ (0x30 * EACH);
    // The top bit of each byte that is no digit; the first of them ends the number.
    let stops = (tail.wrapping_add(0x76 * EACH) | tail) & (0x80 * EACH);
    let stop = stops.isolate_lowest_one() >> 7;
    let (digits, end) = (stop.wrapping_sub(1), (stop << 8).wrapping_sub(stop));
    let ends_in = |byte: u8| (tail ^ (u64::from(byte ^ 0x30) * EACH)) & end == 0;
    let is_framed = (ends_in(b':') | ends_in(b'\t')) & (has_point | (stop == 1));
    // Adjacent digits join into pairs, and pairs into fours.
    let eight = units | (tail & digits) << 8;
    let pairs = eight.wrapping_mul(10).wrapping_add(eight >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16);
    let millionths = (fours & 0xffff) as i32 * 1000 + (fours >> 32 & 0xffff) as i32 / 10;
    let is_dot = (word & 0xff == u64::from(b'.')) & !has_point;
    let otherwise = if is_framed & is_dot { f32::NAN } else { UNREAD };
    let is_dosage = is_framed & (units <= 2) & (millionths <= 2_000_000);
    if is_dosage { millionths as f32 / 1e6 } else { otherwise }
}

/// Where each cell starts, and where one after the last would.
#[inline(always)]
pub fn cell_starts<S: Simd>(simd: S, cells: &[u8], samples: usize) -> Vec<u32> {
    let mut starts = Vec::with_capacity(samples + 1);
    starts.push(0);
    let (blocks, rest) = cells.as_chunks::<64>();
    let mut padded = [0; 64];
    padded[..rest.len()].copy_from_slice(rest);
    for (index, block) in blocks.iter().chain([&padded]).enumerate() {
        let mut tabs = u8x64::load_array_ref(simd, block).simd_eq(b'\t').to_bitmask();
        while tabs != 0 {
            starts.push(64 * index as u32 + tabs.trailing_zeros() + 1);
            tabs &= tabs - 1;
        }
    }
    starts.push(cells.len() as u32 + 1);
    starts
}
