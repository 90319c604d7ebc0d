//! A few terms that move together, with correlated ones kept in the same cluster.
//!
//! Coordinate descent crawls along terms in strong linkage disequilibrium, or along the collinear
//! codings of one variant. Here it crawls on their small Gram matrix and not on the samples.

use super::penalty::TermPenalty;
use super::problem::{Decoded, Problem, Term};
use super::readers::Column;
use super::values::Values;
use crate::Result;
use crate::stats::cholesky::triangle;

pub const MOST_MEMBERS: usize = 8;
const MOST_ROUNDS: usize = 200;

/// A term of the working set.
#[derive(Clone)]
pub struct Member {
    pub term: Term,
    pub coefficient: f64,
    /// The coefficient that the predictor was last computed with.
    pub committed: f64,
    /// The coefficient one step back along the path.
    pub earlier: f64,
    pub penalty: TermPenalty,
    /// The loss's downward slope, when last seen.
    pub gradient: f64,
    /// Moving along the term less its weighted mean leaves the best intercept unchanged.
    mean: f64,
}

impl Member {
    pub fn new(term: Term, penalty: TermPenalty) -> Self {
        let (coefficient, committed, earlier) = (0.0, 0.0, 0.0);
        Self { term, coefficient, committed, earlier, penalty, gradient: 0.0, mean: 0.0 }
    }

    fn violation(&self) -> f64 {
        self.penalty.violation(self.coefficient, self.gradient)
    }
}

#[derive(Clone, Default)]
pub struct Cluster {
    pub members: Vec<Member>,
    /// Weighted and centred: the lower triangle, row by row, as far as it has been computed.
    gram: Vec<f64>,
}

/// The quadratic approximation of the loss that a cluster moves on.
#[derive(Clone)]
pub struct Quadratic {
    pub weights: Values,
    pub total_weight: f64,
    pub residuals: Values,
}

impl Cluster {
    fn gram(&self, row: usize, column: usize) -> f64 {
        self.gram[triangle(row.max(column)) + row.min(column)]
    }

    /// To be called when the weights change.
    pub fn forget_gram(&mut self) {
        self.gram.clear();
    }

    pub fn retain(&mut self, keep: impl Fn(&Member) -> bool) {
        if self.members.iter().all(&keep) {
            return;
        }
        let known = |&row: &usize| triangle(row) < self.gram.len() && keep(&self.members[row]);
        let rows: Vec<usize> = (0..self.members.len()).filter(known).collect();
        let pairs =
            rows.iter().enumerate().flat_map(|(i, &a)| rows[..=i].iter().map(move |&b| (a, b)));
        self.gram = pairs.map(|(row, column)| self.gram(row, column)).collect();
        self.members.retain(keep);
    }

    /// Minimises over the members, moving the intercept with them. Returns the worst violation that
    /// it found. A zero stays while its violation is under half the tolerance, so that rounding
    /// gives no weight to the copy of a working term.
    pub fn descend(
        &mut self,
        problem: &Problem,
        quadratic: &mut Quadratic,
        intercept: &mut f64,
        tolerance: f64,
    ) -> Result<f64> {
        let mut decoded: [Option<Decoded>; MOST_MEMBERS] = Default::default();
        for (decoded, member) in decoded.iter_mut().zip(&self.members) {
            *decoded = Some(problem.decode(&member.term)?);
        }
        let column = |place: usize, member: &Member| -> Column {
            member.term.column(decoded[place].as_ref().expect("each member was decoded"))
        };
        let Quadratic { weights, total_weight, residuals } = quadratic;
        let (mut columns, size) = ([Column::NONE; MOST_MEMBERS], self.members.len());
        for (row, centred) in columns[..size].iter_mut().enumerate() {
            let own = column(row, &self.members[row]);
            if triangle(row) == self.gram.len() {
                let [sum, squares] = own.moments(weights);
                for (place, other) in self.members[..row].iter().enumerate() {
                    self.gram.push(own.cross(&column(place, other), weights) - sum * other.mean);
                }
                self.members[row].mean = sum / *total_weight;
                // The margin covers rounding, which could otherwise make the matrix indefinite.
                self.gram.push(squares * (1.0 + 2e-6) - sum * sum / *total_weight + 1e-20);
            }
            *centred = own.shifted(self.members[row].mean, 1.0);
        }
        let (mut gradients, mut before) = ([0.0; MOST_MEMBERS], [0.0; MOST_MEMBERS]);
        residuals.add_products(&columns[..size], &mut gradients);
        let mut worst = 0f64;
        for (place, member) in self.members.iter_mut().enumerate() {
            (member.gradient, before[place]) = (gradients[place], member.coefficient);
            worst = worst.max(member.violation());
        }
        self.minimise(tolerance);
        let mut moved = 0;
        for (place, member) in self.members.iter().enumerate() {
            let change = member.coefficient - before[place];
            if change != 0.0 {
                columns[moved] = columns[place].shifted(0.0, -change);
                moved += 1;
                *intercept -= change * member.mean;
            }
        }
        if moved > 0 {
            residuals.add_columns(&columns[..moved], Some(weights));
        }
        Ok(worst)
    }

    fn minimise(&mut self, tolerance: f64) {
        for _ in 0..MOST_ROUNDS {
            let mut is_settled = true;
            for row in 0..self.members.len() {
                let curvature = self.gram(row, row);
                let member = &mut self.members[row];
                let least = if member.coefficient == 0.0 { 0.5 } else { 0.1 };
                if member.violation() <= least * tolerance {
                    continue;
                }
                let pull = member.gradient + curvature * member.coefficient;
                let TermPenalty { lasso, ridge } = member.penalty;
                let size = (pull.abs() - lasso).max(0.0) / (curvature + ridge);
                let change = size.copysign(pull) - member.coefficient;
                member.coefficient = size.copysign(pull);
                for other in 0..self.members.len() {
                    self.members[other].gradient -= change * self.gram(row, other);
                }
                is_settled = false;
            }
            if is_settled {
                return;
            }
        }
    }
}
