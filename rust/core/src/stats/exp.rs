//! The exponential function, a vector at a time.

use std::f32::consts::LOG2_E;
use std::f64::consts::LN_2;

use fearless_simd::prelude::*;

/// A power of two, times the Taylor series of the rest: within two units of the last place.
/// Callers keep `x` between -87 and 88, which they mostly do anyway to avoid subnormal numbers.
#[inline(always)]
pub fn exp<S: Simd, V: SimdFloat<S, Element = f32>>(x: V) -> V {
    // Adding this leaves the nearest whole number, plus the exponent's bias, in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // Whole multiples of this short form are exact, even with no fused multiplication.
    const SHORT_LN_2: f32 = 355.0 / 512.0;
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let rest = power.mul_add(-SHORT_LN_2, x);
    let rest = power.mul_add((f64::from(SHORT_LN_2) - LN_2) as f32, rest);
    let mut series = V::splat(x.token(), 1.0 / 5040.0);
    for factorial in &[720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0f32] {
        series = series.mul_add(rest, 1.0 / factorial);
    }
    series * V::from_bits(rounded.to_bits() << 23u32)
}

#[cfg(test)]
mod tests {
    use fearless_simd::f32x16;

    use super::*;
    use crate::base::simd::at_each_level;

    #[test]
    fn it_matches_the_library_function() {
        at_each_level(|| {
            for x in (-870..=880).map(|step| step as f32 / 10.0) {
                let found = crate::vectorized!(simd => exp(f32x16::splat(simd, x))[0]);
                assert!((f64::from(found) / f64::from(x).exp() - 1.0).abs() < 3e-7);
            }
        });
    }
}
