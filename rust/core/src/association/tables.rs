//! Tests without covariates, which need only each variant's 2 x 3 table.

use rayon::prelude::*;

use super::estimate::{Estimate, Inheritance, Symmetric, Table, Terms, called, dot};
use super::exact::Factorials;
use crate::stats::family::Binomial;
use crate::stats::regression::Problem;
use crate::{Job, Result};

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

/// Armitage's trend test; for a codominant model, Pearson's genotypic test.
pub fn score(tables: &[Table], inheritance: Inheritance, job: &Job) -> Result<Vec<Estimate>> {
    each(tables, job, |table| {
        Terms::new(table, inheritance).map_or(Estimate::UNTESTED, |terms| {
            let (_, beta, covariance) = first_step(table, &terms);
            terms.estimate(beta, covariance, false)
        })
    })
}

/// The share of cases, and the Newton step from there.
fn first_step(table: &Table, terms: &Terms) -> (f64, [f64; 2], Symmetric) {
    let (people, cases) = (called(table), [0, 1, 2].map(|copies| f64::from(table[1][copies])));
    let risk = cases.iter().sum::<f64>() / people.iter().sum::<f64>();
    let covariance = terms.invert(terms.products(people.map(|n| n * risk * (1.0 - risk))));
    (risk, covariance.times(terms.values.map(|values| dot(values, cases))), covariance)
}

/// Logistic regression, with Firth's correction under separation.
pub fn wald(tables: &[Table], inheritance: Inheritance, job: &Job) -> Result<Vec<Estimate>> {
    let fit = |table: &Table| {
        let terms = Terms::new(table, inheritance)?;
        let [first, second] = terms.values.map(|[a, b, c]| [a, b, c, a, b, c]);
        let people: [f64; 6] = std::array::from_fn(|cell| f64::from(table[cell / 3][cell % 3]));
        let problem = Problem {
            columns: &[&[1.0; 6][..], &first, &second][..=terms.count],
            family: &Binomial {
                is_case: &[false, false, false, true, true, true],
                people: Some(&people),
            },
            offset: None,
            ridge: &[],
            firth: terms.separates(table),
        };
        let (risk, beta, _) = first_step(table, &terms);
        let [one, two] = beta.map(|beta| beta.clamp(-1.0, 1.0));
        let start = [(risk / (1.0 - risk)).ln(), one, two];
        let fit = problem.fit_from(start[..=terms.count].to_vec())?;
        fit.converged.then(|| terms.of_fit(&fit.coefficients, &fit.covariance, problem.firth))
    };
    each(tables, job, |table| fit(table).unwrap_or(Estimate::UNTESTED))
}

/// The exact conditional test. Genotypes that the model does not tell apart are pooled.
pub fn exact(tables: &[Table], inheritance: Inheritance, job: &Job) -> Result<Vec<Estimate>> {
    let most = tables.iter().map(|table| called(table).iter().sum::<f64>() as usize).max();
    let factorials = Factorials::up_to(most.unwrap_or(0));
    each(tables, job, |table| {
        Terms::new(table, inheritance).map_or(Estimate::UNTESTED, |_| {
            let pooled = table.map(|[zero, one, two, _]| match inheritance {
                Inheritance::Dominant => [zero, one + two, 0],
                Inheritance::Recessive => [zero + one, two, 0],
                _ => [zero, one, two],
            });
            Estimate { neg_log10_p: factorials.test_table(pooled), ..Estimate::UNTESTED }
        })
    })
}
