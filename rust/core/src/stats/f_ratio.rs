//! The upper tail of the F distribution, in logarithms so that it never underflows.

use std::f64::consts::LN_10;

use super::chi_square;

/// With one `df`, `f` is Student's t squared. NaN for a NaN, or no degrees of freedom.
pub fn neg_log10_p(f: f64, df: f64, residual_df: f64) -> f64 {
    if f.is_nan() || df <= 0.0 || residual_df <= 0.0 {
        return f64::NAN;
    }
    if f <= 0.0 || f == f64::INFINITY {
        return f.max(0.0);
    }
    let odds = f * df / residual_df;
    if df == 1.0 && residual_df >= 100.0 && odds < 1.0 {
        // Hill's (1970) series for the normal deviate with the same tail.
        let (y, b) = ((residual_df - 0.5) * odds.ln_1p(), 48.0 * (residual_df - 0.5).powi(2));
        let last = (((-0.4 * y - 3.3) * y - 24.0) * y - 85.5) / (0.8 * y * y + 100.0 + b);
        return chi_square::neg_log10_p(y * (1.0 + (last + y + 3.0) / b).powi(2), 1);
    }
    let (a, b, left) = (residual_df / 2.0, df / 2.0, 1.0 / (1.0 + odds));
    let log_p = if df == 2.0 {
        -a * odds.ln_1p()
    } else if left < (a + 1.0) / (a + b + 2.0) {
        log_incomplete_beta(left, a, b)
    } else {
        (-log_incomplete_beta(odds * left, b, a).exp()).ln_1p()
    };
    (-log_p / LN_10).max(0.0)
}

/// The regularised function, by its continued fraction (DLMF 8.17.22), for `x` below the mean.
fn log_incomplete_beta(x: f64, a: f64, b: f64) -> f64 {
    const DEPTH: u32 = 60;
    let fraction = (0..DEPTH).rev().map(f64::from).fold(1.0, |rest, m| {
        let top = a + 2.0 * m;
        let odd = -(a + m) * (a + b + m) * x / (top * (top + 1.0));
        let even = (m + 1.0) * (b - m - 1.0) * x / ((top + 1.0) * (top + 2.0));
        1.0 + odd / (1.0 + even / rest)
    });
    let log_beta = libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b);
    a * x.ln() + b * (-x).ln_1p() - log_beta - (a * fraction).ln()
}
