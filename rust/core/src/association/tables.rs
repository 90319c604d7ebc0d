//! Tests of cases and controls without covariates, which need only each variant's 2 x 3 table.

use rayon::prelude::*;

use super::estimate::{Coding, Effects, Estimate, Statistic, Terms};
use super::exact::Factorials;
use super::saddlepoint::{Distribution, Link, People};
use super::score::{Score, conclude};
use crate::genotypes::kernels::counts::GenotypeCounts;
use crate::stats::dense::dot;
use crate::stats::family::Binomial;
use crate::stats::regression::Problem;
use crate::{Job, Result};

/// The genotype counts of the controls, and of the cases.
pub type Table = [GenotypeCounts; 2];

/// Applies a quick test to every item, in parallel.
pub(super) fn each<T: Sync, R: Send>(
    items: &[T],
    job: &Job,
    test: impl Fn(&T) -> R + Sync,
) -> Result<Vec<R>> {
    job.expect(items.len());
    let blocks = items.par_chunks(256).map(|block| {
        job.advance(block.len()).map(|()| block.iter().map(&test).collect::<Vec<_>>())
    });
    let mut results = Vec::with_capacity(items.len());
    blocks.collect::<Result<Vec<_>>>()?.into_iter().for_each(|block| results.extend(block));
    Ok(results)
}

/// The people called at a variant, by their copies.
struct Tally {
    controls: [f64; 3],
    cases: [f64; 3],
    people: [f64; 3],
    terms: Terms,
    /// Of each term: centred, and orthogonal to the other.
    values: [[f64; 3]; 2],
}

fn total(people: [f64; 3]) -> f64 {
    people.iter().sum()
}

fn by_class(table: &Table) -> [[f64; 3]; 3] {
    let [controls, cases] = table.map(|class| [0, 1, 2].map(|copies| f64::from(class[copies])));
    [[0, 1, 2].map(|copies| controls[copies] + cases[copies]), controls, cases]
}

impl Tally {
    /// `None` if the people called are of one class, or alike in the terms.
    fn new(table: &Table, coding: Coding) -> Option<Self> {
        let [people, controls, cases] = by_class(table);
        let mut terms = if coding.len() == 2 { Terms::codominant(people) } else { Terms::SINGLE };
        let mut values =
            [coding[usize::from(terms.is_second)], coding[coding.len() - 1]].map(|x| {
                let mean = dot(&x, &people) / total(people);
                x.map(|value| value - mean)
            });
        let weighted = [0, 1, 2].map(|copies| values[0][copies] * people[copies]);
        let squares = dot(&weighted, &values[0]);
        if terms.count == 2 {
            terms.overlap = dot(&weighted, &values[1]) / squares;
            values[1] = [0, 1, 2].map(|at| values[1][at] - terms.overlap * values[0][at]);
        }
        let is_testable = squares > 0.0 && total(controls) > 0.0 && total(cases) > 0.0;
        is_testable.then_some(Self { controls, cases, people, terms, values })
    }

    fn risk(&self) -> f64 {
        total(self.cases) / total(self.people)
    }

    fn score(&self, values: [f64; 3]) -> Score {
        let (risk, sum) = (self.risk(), |power| dot(&values.map(|x| x.powi(power)), &self.people));
        let weight = risk * (1.0 - risk);
        let third = weight * (1.0 - 2.0 * risk) * sum(3);
        Score::new([dot(&values, &self.cases), weight * sum(2), third, weight * sum(4)])
    }

    fn distribution(&self, term: usize) -> Distribution {
        let (genotypes, expected) = (self.values[term].into_iter().zip(self.people), self.risk());
        Distribution::new(
            Link::Logit,
            genotypes.map(|(value, count)| People { value, expected, count }),
        )
    }

    /// Whether an estimate runs to infinity.
    fn is_separated(&self) -> bool {
        if self.terms.count == 2 {
            return self.controls.contains(&0.0) || self.cases.contains(&0.0);
        }
        let [controls, cases] = [self.controls, self.cases].map(|class| {
            let seen = (0..3).filter(|&copies| class[copies] > 0.0).map(|c| self.values[0][c]);
            seen.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
        });
        controls.1 <= cases.0 || cases.1 <= controls.0
    }

    fn fit(&self, start: &[f64], firth: bool) -> Option<Effects> {
        let [first, second] = self.values.map(|[a, b, c]| [a, b, c, a, b, c]);
        let people = [self.controls, self.cases];
        let family = Binomial {
            is_case: &[false, false, false, true, true, true],
            people: Some(people.as_flattened()),
        };
        let columns = [&[1.0; 6][..], &first, &second];
        let problem = Problem { firth, ..Problem::new(&family, &columns[..=start.len()]) };
        let log_odds = (total(self.cases) / total(self.controls)).ln();
        let fit = problem.fit_from([&[log_odds], start].concat()).filter(|fit| fit.converged)?;
        Some(Effects::of_fit(&fit.coefficients, &fit.covariance, start.len()))
    }
}

fn each_tally(
    tables: &[Table],
    coding: Coding,
    job: &Job,
    test: impl Fn(&Table, Tally) -> Option<Estimate> + Sync,
) -> Result<Vec<Estimate>> {
    each(tables, job, |table| {
        let found = Tally::new(table, coding).and_then(|tally| test(table, tally));
        let classes = by_class(table);
        Estimate {
            people: total(classes[0]) as u32,
            means: classes.map(|people| dot(&coding[0], &people) / total(people)),
            ..found.unwrap_or(Estimate::UNTESTED)
        }
    })
}

/// Logistic regression. Its classical score tests are Armitage's trend test and, for a codominant
/// model, Pearson's genotypic test.
pub fn regress(
    tables: &[Table],
    coding: Coding,
    statistic: Statistic,
    job: &Job,
) -> Result<Vec<Estimate>> {
    each_tally(tables, coding, job, |_, tally| {
        conclude(
            statistic,
            &tally.terms,
            &tally.values.map(|values| tally.score(values))[..tally.terms.count],
            || tally.is_separated(),
            |term| tally.distribution(term),
            |start, firth| tally.fit(start, firth),
        )
    })
}

/// The exact conditional test. Genotypes that the coding does not tell apart are pooled.
pub fn exact(tables: &[Table], coding: Coding, job: &Job) -> Result<Vec<Estimate>> {
    let most = tables.iter().map(|table| total(by_class(table)[0]) as usize).max();
    let factorials = Factorials::up_to(most.unwrap_or(0));
    let is_like_one = |copies: usize| coding.iter().all(|values| values[copies] == values[1]);
    each_tally(tables, coding, job, |table, _| {
        let pooled = table.map(|[zero, one, two, _]| match (is_like_one(0), is_like_one(2)) {
            (_, true) => [zero, one + two, 0],
            (true, _) => [zero + one, two, 0],
            _ => [zero, one, two],
        });
        Some(Estimate { neg_log10_p: factorials.test_table(pooled), ..Estimate::UNTESTED })
    })
}
