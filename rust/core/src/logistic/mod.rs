//! The one dense logistic solver: Newton steps, halved until they gain.

mod cholesky;

pub use cholesky::Cholesky;

const MAX_STEPS: usize = 60;
const TOLERANCE: f64 = 1e-8;

pub struct Problem<'a> {
    /// The design's columns, one of them ones if there is to be an intercept.
    pub columns: &'a [&'a [f64]],
    pub is_case: &'a [bool],
    /// Half of `ridge[j]` times the squared coefficient is taken off the log-likelihood.
    pub ridge: &'a [f64],
    /// Firth's correction, which keeps estimates finite under separation.
    pub firth: bool,
}

pub struct Fit {
    pub coefficients: Vec<f64>,
    /// The inverse of the information, row by row.
    pub covariance: Vec<f64>,
    /// Without any penalty.
    pub log_likelihood: f64,
    /// False under separation, unless a penalty tames it.
    pub converged: bool,
}

struct Point {
    coefficients: Vec<f64>,
    risks: Vec<f64>,
    information: Cholesky,
    log_likelihood: f64,
    objective: f64,
}

#[inline(always)]
pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

impl Problem<'_> {
    /// `None` if the columns are collinear.
    pub fn fit(&self) -> Option<Fit> {
        let mut point = self.evaluate(vec![0.0; self.columns.len()])?;
        let mut converged = false;
        for _ in 0..MAX_STEPS {
            let step = self.newton_step(&point);
            converged = step.iter().all(|change| change.abs() < TOLERANCE);
            let floor = point.objective - 1e-12 * point.objective.abs();
            let mut trials = (0..20).filter_map(|halvings| {
                let moved = point.coefficients.iter().zip(&step);
                self.evaluate(moved.map(|(at, by)| at + by * 0.5f64.powi(halvings)).collect())
            });
            match (!converged).then(|| trials.find(|trial| trial.objective >= floor)).flatten() {
                Some(better) => point = better,
                None => break,
            }
        }
        Some(Fit {
            covariance: point.information.inverse(),
            coefficients: point.coefficients,
            log_likelihood: point.log_likelihood,
            converged,
        })
    }

    fn evaluate(&self, coefficients: Vec<f64>) -> Option<Point> {
        let size = self.columns.len();
        let mut log_odds = vec![0.0; self.is_case.len()];
        for (column, coefficient) in self.columns.iter().zip(&coefficients) {
            log_odds.iter_mut().zip(*column).for_each(|(sum, x)| *sum += coefficient * x);
        }
        let loss = |(&x, &case): (&f64, &bool)| {
            let against = if case { -x } else { x };
            against.max(0.0) + (-against.abs()).exp().ln_1p()
        };
        let log_likelihood = -log_odds.iter().zip(self.is_case).map(loss).sum::<f64>();
        let risks: Vec<f64> = log_odds.into_iter().map(sigmoid).collect();
        let mut matrix = vec![0.0; size * size];
        for (row, column) in self.columns.iter().enumerate() {
            let weighted: Vec<f64> =
                column.iter().zip(&risks).map(|(x, p)| x * p * (1.0 - p)).collect();
            for other in 0..=row {
                matrix[row * size + other] = dot(&weighted, self.columns[other]);
            }
            matrix[row * size + row] += self.ridge[row];
        }
        let information = Cholesky::new(&matrix, size)?;
        let shrinkage: f64 = coefficients.iter().zip(self.ridge).map(|(b, r)| r * b * b).sum();
        let prior = if self.firth { information.log_determinant() } else { 0.0 };
        let objective = log_likelihood + (prior - shrinkage) / 2.0;
        Some(Point { coefficients, risks, information, log_likelihood, objective })
    }

    fn newton_step(&self, point: &Point) -> Vec<f64> {
        let mut row = vec![0.0; self.columns.len()];
        let residual = |(sample, &risk): (usize, &f64)| {
            let mut residual = f64::from(u8::from(self.is_case[sample])) - risk;
            if self.firth {
                row.iter_mut().zip(self.columns).for_each(|(x, column)| *x = column[sample]);
                point.information.whiten(&mut row);
                residual += risk * (1.0 - risk) * dot(&row, &row) * (0.5 - risk);
            }
            residual
        };
        let residuals: Vec<f64> = point.risks.iter().enumerate().map(residual).collect();
        let slopes = self.columns.iter().zip(self.ridge).zip(&point.coefficients);
        let mut step: Vec<f64> = slopes.map(|((x, r), b)| dot(x, &residuals) - r * b).collect();
        point.information.solve(&mut step);
        step
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The slope and its variance for a table of (controls, cases) without and with an exposure.
    fn fit_table(table: [usize; 4], firth: bool) -> Fit {
        let cells: Vec<usize> = (0..4).flat_map(|cell| vec![cell; table[cell]]).collect();
        let exposed: Vec<f64> = cells.iter().map(|cell| (cell / 2) as f64).collect();
        let is_case: Vec<bool> = cells.iter().map(|cell| cell % 2 == 1).collect();
        let columns: [&[f64]; 2] = [&vec![1.0; cells.len()], &exposed];
        Problem { columns: &columns, is_case: &is_case, ridge: &[0.0; 2], firth }.fit().unwrap()
    }

    #[test]
    fn a_table_gives_its_odds_ratio() {
        let fit = fit_table([40, 10, 20, 25], false);
        assert!(fit.converged && (fit.coefficients[1] - 5f64.ln()).abs() < 1e-7);
        assert!((fit.covariance[3] - (0.025 + 0.1 + 0.05 + 0.04)).abs() < 1e-7);
    }

    #[test]
    fn firth_adds_a_half_to_each_cell() {
        assert!(!fit_table([40, 10, 0, 5], false).converged);
        let fit = fit_table([40, 10, 0, 5], true);
        assert!((fit.coefficients[1] - (40.5 * 5.5 / 10.5 / 0.5f64).ln()).abs() < 1e-6);
    }
}
