//! Priors sharper than the lasso's, through the slopes of their penalties.
//!
//! A slope is a ratio of special functions, each of which overflows or underflows long before the
//! ratio does. Both are integrals of smooth peaks, on which the trapezoid rule is exact to rounding.

/// Integrands are followed until their logarithm has fallen this far.
const NEGLIGIBLE: f64 = 32.0;

/// A prior without its scale, which is set by the slope `d` of the lasso that it starts from.
#[derive(Clone, Copy)]
pub enum Prior {
    /// GeneRaVE's: a normal whose variance is gamma, of this shape and the scale `2 / d^2`.
    NormalGamma { shape: f64 },
    /// HyperLasso's, scaled so that its slope at zero is `d`.
    NormalExponentialGamma { shape: f64, unit: f64 },
}

impl Prior {
    pub fn normal_exponential_gamma(shape: f64) -> Self {
        Self::NormalExponentialGamma { shape, unit: cylinder_ratio(2.0 * shape + 1.0, 0.0) }
    }

    /// The prior's own scale parameter, given `d`.
    pub fn scale(self, d: f64) -> f64 {
        match self {
            Self::NormalGamma { .. } => 2.0 / (d * d),
            Self::NormalExponentialGamma { unit, .. } => unit / d,
        }
    }

    /// The inverse of [`Self::scale`].
    pub fn lasso_slope(self, scale: f64) -> f64 {
        match self {
            Self::NormalGamma { .. } => (2.0 / scale).sqrt(),
            Self::NormalExponentialGamma { unit, .. } => unit / scale,
        }
    }

    /// The slope of minus the log density at a coefficient of this size.
    pub fn slope(self, d: f64, size: f64) -> f64 {
        d * match self {
            Self::NormalGamma { shape: 1.0 } => 1.0,
            Self::NormalGamma { .. } if size == 0.0 => f64::INFINITY,
            Self::NormalGamma { shape } => bessel_ratio(0.5 - shape, d * size),
            Self::NormalExponentialGamma { .. } if size == 0.0 => 1.0,
            Self::NormalExponentialGamma { shape, unit } => {
                cylinder_ratio(2.0 * shape + 1.0, d * size / unit) / unit
            }
        }
    }

    /// Whether a zero can become anything else.
    pub fn admits_terms(self) -> bool {
        matches!(self, Self::NormalExponentialGamma { .. })
    }
}

/// `K(order + 1, z) / K(order, z)`, where `K(v, z)` integrates `exp(-z cosh t) cosh(v t)`.
fn bessel_ratio(order: f64, z: f64) -> f64 {
    let z = z.clamp(1e-150, 1e150);
    if order == 0.5 {
        return 1.0 + 1.0 / z;
    }
    let step = 0.8 / (z + 8.0).sqrt();
    let growth = [(order * step).exp(), ((order + 1.0) * step).exp()];
    let (mut powers, mut sums, mut t) = ([1.0f64; 2], [1.0; 2], 0.0);
    loop {
        t += step;
        let fall = 2.0 * z * (t / 2.0).sinh().powi(2);
        if fall > NEGLIGIBLE + 1.5 * t {
            return sums[1] / sums[0];
        }
        let height = (-fall).exp();
        for ((power, sum), growth) in powers.iter_mut().zip(&mut sums).zip(growth) {
            *power *= growth;
            *sum += height * (*power + 1.0 / *power);
        }
    }
}

/// `order D(-order - 1, z) / D(-order, z)`: the mean of `t^(order - 1) exp(-t^2 / 2 - z t)`.
fn cylinder_ratio(order: f64, z: f64) -> f64 {
    // A higher order has a narrower peak, and a recurrence that damps errors leads back down.
    const LIFT: u32 = 12;
    let (z, lifted) = (z.min(1e150), order + f64::from(LIFT));
    let mode = 2.0 * lifted / (z + (z * z + 4.0 * lifted).sqrt());
    let step = 0.7 / (lifted + mode * mode).sqrt();
    let (mut mass, mut moment) = (1.0, mode);
    for step in [-step, step] {
        let (growth, mut t, mut u) = (step.exp(), mode, 0.0);
        loop {
            (t, u) = (t * growth, u + step);
            let fall = (t - mode) * ((t + mode) / 2.0 + z) - lifted * u;
            if fall > NEGLIGIBLE || fall.is_nan() {
                break;
            }
            let height = (-fall).exp();
            (mass, moment) = (mass + height, moment + height * t);
        }
    }
    (0..LIFT).rev().fold(moment / mass, |above, lift| (order + f64::from(lift)) / (z + above))
}
