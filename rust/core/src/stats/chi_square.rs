//! The upper tail of the chi-square distribution, in logarithms so that it never underflows.

use std::f64::consts::{LN_10, PI};

/// NaN for a statistic that is NaN, or no degrees of freedom.
pub fn neg_log10_p(statistic: f64, df: u32) -> f64 {
    if df == 0 || statistic.is_nan() {
        return f64::NAN;
    }
    if statistic <= 0.0 || statistic == f64::INFINITY {
        return statistic.max(0.0);
    }
    // Two more degrees of freedom add a term e^-x x^a / Gamma(a + 1), where x is half the
    // statistic and a half the degrees so far.
    let x = statistic / 2.0;
    let mut log_tail = if df % 2 == 1 { log_erfc(x.sqrt()) } else { -x };
    for so_far in (2 - df % 2..df).step_by(2) {
        let a = f64::from(so_far) / 2.0;
        let term = a * x.ln() - x - libm::lgamma(a + 1.0);
        log_tail = log_tail.max(term) + (-(log_tail - term).abs()).exp().ln_1p();
    }
    (-log_tail / LN_10).max(0.0)
}

fn log_erfc(x: f64) -> f64 {
    if x < 25.0 {
        return libm::erfc(x).ln();
    }
    let small = 0.5 / (x * x);
    let series = [9.0, 7.0, 5.0, 3.0, 1.0].iter().fold(1.0, |rest, odd| 1.0 - odd * small * rest);
    (series / (x * PI.sqrt())).ln() - x * x
}
