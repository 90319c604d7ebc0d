//! The elastic net's penalty: `lambda (alpha |b| + (1 - alpha) b^2 / 2)` for a standardised term.

/// A precision, on the summed log-likelihood, that only keeps a separating covariate finite.
const COVARIATE_RIDGE: f64 = 1e-4;

#[derive(Clone, Copy)]
pub struct Penalty {
    pub lambda: f64,
    pub alpha: f64,
}

impl Penalty {
    pub fn lasso(self) -> f64 {
        self.lambda * self.alpha
    }

    pub fn of_term(self, factor: f32) -> TermPenalty {
        let factor = f64::from(factor);
        TermPenalty { lasso: self.lasso() * factor, ridge: (self.lambda - self.lasso()) * factor }
    }
}

/// `lasso |b| + ridge b^2 / 2`, against the mean loss.
#[derive(Clone, Copy, Default)]
pub struct TermPenalty {
    pub lasso: f64,
    pub ridge: f64,
}

impl TermPenalty {
    /// Of the intercept, which is the first dense column, or of a covariate.
    pub fn of_dense(column: usize, samples: f64) -> Self {
        Self { lasso: 0.0, ridge: if column == 0 { 0.0 } else { COVARIATE_RIDGE / samples } }
    }

    pub fn at(self, coefficient: f64) -> f64 {
        match coefficient == 0.0 {
            true => 0.0,
            false => self.lasso * coefficient.abs() + self.ridge * coefficient * coefficient / 2.0,
        }
    }

    /// How far the optimality condition is from holding, given the loss's downward slope.
    pub fn violation(self, coefficient: f64, gradient: f64) -> f64 {
        let slope = gradient - self.ridge * coefficient;
        match coefficient == 0.0 {
            true => (slope.abs() - self.lasso).max(0.0),
            false => (slope - self.lasso.copysign(coefficient)).abs(),
        }
    }
}
