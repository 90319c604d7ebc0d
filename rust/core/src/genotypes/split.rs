//! Splits the two-bit codes of a .bed into bit planes.
//!
//! The inverted low bit of a code is `any`, and its inverted high bit is `two`.

use fearless_simd::{prelude::*, u8x16, u8x64, u64x8};

use crate::base::simd::prefetch;

/// The bytes of a row that make one line of each plane.
const LINE_BYTES: usize = 128;

/// A row of a .bed, and the one that will be wanted after it.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub codes: &'a [u8],
    pub next: &'a [u8],
}

impl Row<'_> {
    /// One line of `any` and of `two`. The bits past the last sample hold anything.
    #[inline(always)]
    pub fn line<S: Simd>(&self, simd: S, line: usize) -> [u64x8<S>; 2] {
        if let Some(ahead) = self.next.as_chunks::<LINE_BYTES>().0.get(line) {
            prefetch(&ahead[0]);
            prefetch(&ahead[64]);
        }
        let (whole, rest) = self.codes.as_chunks::<LINE_BYTES>();
        if let Some(codes) = whole.get(line) {
            return split(simd, codes);
        }
        let mut codes = [0; LINE_BYTES];
        codes[..rest.len()].copy_from_slice(rest);
        split(simd, &codes)
    }
}

#[inline(always)]
fn split<S: Simd>(simd: S, codes: &[u8; LINE_BYTES]) -> [u64x8<S>; 2] {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let (first, second) =
        u8x64::from_slice(simd, &codes[..64]).deinterleave(u8x64::from_slice(simd, &codes[64..]));
    let (first, second): (u64x8<S>, u64x8<S>) = (first.bitcast(), second.bitcast());
    [
        unshuffle(simd, (first & EVEN) | (second << 1u32 & !EVEN)),
        unshuffle(simd, (first >> 1u32 & EVEN) | (second & !EVEN)),
    ]
}

/// Inverts each byte, and moves its even bits to its low half and its odd bits to the high.
#[inline(always)]
fn unshuffle<S: Simd>(simd: S, bits: u64x8<S>) -> u64x8<S> {
    const NIBBLES: u64 = 0x0f0f_0f0f_0f0f_0f0f;
    const OF_NIBBLE: [u8; 16] = [
        0x33, 0x32, 0x23, 0x22, 0x31, 0x30, 0x21, 0x20, 0x13, 0x12, 0x03, 0x02, 0x11, 0x10, 0x01, 0,
    ];
    let of_low: u64x8<S> = u8x64::block_splat(u8x16::simd_from(simd, OF_NIBBLE)).bitcast();
    let low = of_low.swizzle_dyn_within_blocks((bits & NIBBLES).to_bytes());
    low | (of_low << 2u32).swizzle_dyn_within_blocks((bits >> 4u32 & NIBBLES).to_bytes())
}
