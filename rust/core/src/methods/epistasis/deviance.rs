//! Fits the two models of a test, each with a term for some groups of cells, by the dense solver.

use crate::stats::dense::add_multiple;
use crate::stats::family::Family;
use crate::stats::regression::Problem;

/// For each person. Sparse tables are often separated or collinear, where the likelihood still
/// has its limit; a ridge this faint reaches that limit without moving it.
const FAINT_RIDGE: f64 = 1e-10;
/// Of the coefficients. Only the likelihood is wanted, whose error is about the square of this.
const TOLERANCE: f64 = 1e-4;

/// A column of the design, and where its coefficient starts.
pub struct Term {
    pub column: Vec<f64>,
    pub start: f64,
}

impl Term {
    /// One effect for all the rows whose cell passes the test.
    pub fn of_cells(cells: &[usize], start: f64, is_member: impl Fn(usize) -> bool) -> Self {
        Self { column: cells.iter().map(|&cell| is_member(cell).into()).collect(), start }
    }
}

pub struct Maximum {
    pub log_likelihood: f64,
    /// For each row, observed less expected, and its variance.
    pub residuals: Vec<f64>,
    pub weights: Vec<f64>,
}

/// `None` if rounding defeats the solver at its start.
pub fn maximize(
    family: &dyn Family,
    terms: &[&Term],
    offset: Option<&[f64]>,
    people: usize,
) -> Option<Maximum> {
    let columns: Vec<&[f64]> = terms.iter().map(|term| &term.column[..]).collect();
    let ridge = vec![FAINT_RIDGE * people as f64; terms.len()];
    let problem = Problem { offset, ridge: &ridge, ..Problem::new(family, &columns) };
    let fit = problem.fit_within(terms.iter().map(|term| term.start).collect(), TOLERANCE)?;
    let rows = family.samples();
    let mut predictor = offset.map_or_else(|| vec![0.0; rows], <[f64]>::to_vec);
    for (column, &coefficient) in columns.iter().zip(&fit.coefficients) {
        add_multiple(&mut predictor, coefficient, column);
    }
    let (mut residuals, mut weights) = (vec![0.0; rows], vec![0.0; rows]);
    family.gradient_and_weights(&predictor, &mut residuals, &mut weights);
    Some(Maximum { log_likelihood: fit.log_likelihood, residuals, weights })
}
