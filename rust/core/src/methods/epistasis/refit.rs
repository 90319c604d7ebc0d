//! Tests chosen sets person by person, for any outcome and with covariates in both models.

use rayon::prelude::*;

use super::Set;
use super::deviance::{Maximum, Term, maximize};
use super::partition::{Partition, Scratch};
use super::scan::Hit;
use super::significance::{Departure, Test, sparse_p};
use crate::genotypes::View;
use crate::stats::f_ratio;
use crate::stats::family::Outcome;
use crate::{Job, Result, require};

/// The model of the covariates alone.
#[derive(Clone, Copy)]
pub struct Baseline<'a> {
    /// One column after another, without the intercept.
    pub columns: &'a [f64],
    pub predictor: &'a [f64],
}

/// Likelihood-ratio tests, or F tests of a quantitative trait. A set without a test is left out.
pub fn refit(
    view: &View,
    outcome: &Outcome,
    baseline: Baseline,
    test: Test,
    sets: Vec<Set>,
    job: &Job,
) -> Result<Vec<Hit>> {
    let people = view.samples();
    require!([outcome.samples(), baseline.predictor.len()] == [people; 2], "the people differ");
    require!(baseline.columns.len().is_multiple_of(people), "each person needs covariates");
    let is_set = |set: &Set| set.len() <= 3 && set.iter().all(|&v| (v as usize) < view.variants());
    require!(sets.iter().all(is_set), "not a pair or a triple of variants");
    let everyone = Partition::undivided(people);
    job.expect(sets.len());
    let hits = sets.into_par_iter().map_init(Scratch::default, |scratch, set| {
        let partition = everyone.split(view, &set, scratch)?;
        let hit = test_set(&partition, outcome, baseline, test, set);
        job.advance(1).map(|()| hit)
    });
    hits.filter_map(Result::transpose).collect()
}

fn test_set(
    partition: &Partition,
    outcome: &Outcome,
    baseline: Baseline,
    test: Test,
    set: Set,
) -> Option<Hit> {
    let (mut people, mut cells) = (Vec::new(), Vec::new());
    let mut sizes = vec![[0; 2]; 3usize.pow(set.len() as u32)];
    for cell in &partition.cells {
        people.extend(partition.people(cell, 0).iter().map(|&person| person as usize));
        cells.resize(people.len(), cell.genotypes as usize);
        sizes[cell.genotypes as usize] = cell.classes();
    }
    let df = Some(test.df(&sizes)).filter(|&df| df > 0)?;
    let pick = |values: &[f64]| people.iter().map(|&person| values[person]).collect::<Vec<_>>();
    let covariate = |column| Term { column: pick(column), start: 0.0 };
    let covariates: Vec<_> = baseline.columns.chunks(outcome.samples()).map(covariate).collect();
    let (offset, outcome) = (pick(baseline.predictor), outcome.select(&people));
    // Cox's likelihood has no use for a level, so the first term of cells is left out.
    let fit = |terms: &[Term]| {
        let terms = terms.iter().skip(usize::from(!outcome.has_intercept())).chain(&covariates);
        let terms: Vec<&Term> = terms.collect();
        outcome.with_family(|family| maximize(family, &terms, Some(&offset), people.len()))
    };
    let null = fit(&test.null_terms(&cells, &sizes, |_| 0.0))?;
    let occupied = partition.cells.iter().map(|cell| cell.genotypes as usize);
    let full: Vec<_> = occupied.map(|own| Term::of_cells(&cells, 0.0, |c| c == own)).collect();
    let best = fit(&full)?.log_likelihood;
    let gain = (best - null.log_likelihood).max(0.0);
    let (statistic, neg_log10_p) = match &outcome {
        Outcome::Quantitative(_) => {
            let free = people.len().checked_sub(full.len() + covariates.len())? as f64;
            let ratio = gain / f64::from(df) * free / (-best).max(1e-12 * gain);
            (
                ratio,
                (ratio >= 0.0 && free > 0.0)
                    .then(|| f_ratio::neg_log10_p(ratio, df.into(), free))?,
            )
        }
        Outcome::Binary(is_case) => {
            (2.0 * gain, sparse_p(2.0 * gain, df, departures(partition, is_case, &null, true)))
        }
        Outcome::Survival(cox) => {
            let departures = departures(partition, cox.is_event(), &null, false);
            (2.0 * gain, sparse_p(2.0 * gain, df, departures))
        }
    };
    Some(Hit { set, people: people.len() as u32, statistic, df, neg_log10_p })
}

/// The rows lie cell after cell.
fn departures(
    partition: &Partition,
    is_event: &[bool],
    null: &Maximum,
    is_binomial: bool,
) -> impl Iterator<Item = Departure> {
    let mut end = 0;
    partition.cells.iter().map(move |cell| {
        let rows = end..end + cell.size();
        end = rows.end;
        let observed = is_event[rows.clone()].iter().filter(|&&event| event).count() as f64;
        Departure {
            observed,
            expected: observed - null.residuals[rows.clone()].iter().sum::<f64>(),
            information: null.weights[rows].iter().sum(),
            people: is_binomial.then_some(cell.size() as f64),
        }
    })
}
