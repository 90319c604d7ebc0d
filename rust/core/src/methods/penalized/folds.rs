//! The people whom a fit learns from, and those that it is judged on.

use rayon::prelude::*;

use super::likelihood::Likelihood;
use super::problem::Problem;
use crate::{Result, require};

/// Each sample's fold, from 0. Only the first `fitted` folds are ever held out.
#[derive(Clone, Copy)]
pub struct Folds<'a> {
    pub labels: &'a [u32],
    pub fitted: u32,
}

pub struct Fold<'a> {
    pub problem: &'a Problem<'a>,
    pub training: Likelihood,
    pub held_out: Likelihood,
}

impl<'a> Fold<'a> {
    /// For each problem, one fold that holds nobody out.
    pub fn everyone(problems: &'a [Problem<'a>]) -> Vec<Vec<Self>> {
        problems.iter().map(|problem| vec![Self::new(problem, |_| false)]).collect()
    }

    /// The folds of each problem.
    pub fn all(problems: &'a [Problem<'a>], folds: &[Folds]) -> Result<Vec<Vec<Self>>> {
        require!(folds.len() == problems.len(), "each training set needs folds");
        let of_problem = |(problem, &Folds { labels, fitted }): (&'a Problem, &Folds)| {
            require!(fitted > 0 && labels.len() == problem.samples(), "each sample needs a fold");
            Ok((0..fitted).map(|fold| Self::new(problem, |s| labels[s] == fold)).collect())
        };
        problems.par_iter().zip(folds).map(of_problem).collect()
    }

    fn new(problem: &'a Problem<'a>, is_held_out: impl Fn(usize) -> bool) -> Self {
        let (outcome, layout) = (problem.outcome, problem.layout);
        Self {
            problem,
            training: Likelihood::new(outcome, layout, |sample| !is_held_out(sample)),
            held_out: Likelihood::new(outcome, layout, is_held_out),
        }
    }
}
