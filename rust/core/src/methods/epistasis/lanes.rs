//! Arithmetic on sixteen tables at once. It is never fused, so every processor rounds alike.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::counter::Table;

/// The controls and the cases with this many copies.
#[inline(always)]
pub fn classes<S: Simd>(simd: S, table: &Table, copies: usize, group: usize) -> [f32x16<S>; 2] {
    let (controls, cases) = (&table[0][copies], &table[1][copies]);
    [controls.load(simd, group).to_float(), cases.load(simd, group).to_float()]
}

/// The controls and the cases with any call.
#[inline(always)]
pub fn called<S: Simd>(simd: S, table: &Table, group: usize) -> [f32x16<S>; 2] {
    let (zero, one) = (classes(simd, table, 0, group), classes(simd, table, 1, group));
    let two = classes(simd, table, 2, group);
    [zero[0] + one[0] + two[0], zero[1] + one[1] + two[1]]
}

/// The logarithm, within 2e-6 and rounding. That of zero is finite, so that 0 ln 0 is 0.
#[inline(always)]
pub fn ln<S: Simd>(value: f32x16<S>) -> f32x16<S> {
    let bits: i32x16<S> = value.bitcast();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23u32;
    let near_one: f32x16<S> = (bits - (exponent << 23u32)).bitcast();
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let square = ratio * ratio;
    let series = ratio * ((square * 0.4 + 2.0 / 3.0) * square + 2.0);
    exponent.to_float::<f32x16<S>>() * std::f32::consts::LN_2 + series
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::vectorized;

    #[test]
    fn the_logarithm_is_as_close_as_it_claims() {
        at_each_level(|| {
            for value in (-2000..2000).map(|step| (step as f32 / 317.0).exp()) {
                let found = vectorized!(simd => ln(f32x16::splat(simd, value)).to_array()[0]);
                assert!((f64::from(found) - f64::from(value).ln()).abs() < 2e-6);
            }
            assert!(vectorized!(simd => ln(f32x16::splat(simd, 0.0)).to_array()[0]).is_finite());
        });
    }
}
