//! Logistic tests with covariates, each on the people called at its variant.
//!
//! One product with the genotypes gives every variant's first Newton step from the null model,
//! which is the score test if no call is missing. Further steps run in single precision. What they
//! cannot settle, such as separation, goes to the dense solver.

use super::estimate::{Estimate, Inheritance, Symmetric, Table, Terms, dot};
use super::gaps::Gaps;
use super::newton::Design;
use crate::genotypes::kernels::cross_product::{Columns, Detail, Sums};
use crate::genotypes::{Calls, View};
use crate::stats::cholesky::Cholesky;
use crate::stats::family::{Binomial, sigmoid};
use crate::stats::regression::Problem;
use crate::{Job, Result, require};

const DIGITS: usize = 4;
const MOST_PASSES: usize = 15;
/// A step this short, in log odds, leaves the standard error right to about five digits.
const SETTLED: f64 = 4e-5;
/// The shares of a term's variance that the covariates may leave, for it to be tested at all, and
/// in single precision.
const COLLINEAR: f64 = 1e-7;
const DELICATE: f64 = 0.02;
/// Keeps a covariate finite that separates the people called at one variant.
const RIDGE: f64 = 1e-5;

#[derive(Clone, Copy, PartialEq)]
pub enum Test {
    Wald,
    Score,
    /// The score test with a missing call at the mean: a quicker way to rank variants.
    FilledScore,
}

/// The fitted model of the covariates alone.
pub struct Null<'a> {
    /// The intercept among them. Under the model's weights they are orthogonal, of mean square 1.
    pub columns: &'a [&'a [f64]],
    pub coefficients: &'a [f64],
    pub is_case: &'a [bool],
}

struct Scan<'a> {
    null: &'a Null<'a>,
    test: Test,
    /// The weighted covariates, and then the residuals.
    products: Columns,
    weights: Columns,
    design: Design,
    gaps: Gaps,
    job: &'a Job,
}

/// The information at the null model, and the step from it.
struct Start {
    /// Between each covariate and the terms.
    between: Vec<[f64; 2]>,
    within: Symmetric,
    covariance: Symmetric,
    beta: [f64; 2],
    /// The share of the terms' variance that the covariates leave.
    unexplained: f64,
}

pub fn scan(
    view: &View,
    tables: &[Table],
    null: &Null,
    inheritance: Inheritance,
    test: Test,
    job: &Job,
) -> Result<Vec<Estimate>> {
    require!(tables.len() == view.variants(), "each variant needs its table");
    require!(null.is_case.len() == view.samples(), "each sample needs an outcome");
    let scan = Scan::new(null, test, job)?;
    let is_additive = inheritance == Inheritance::Additive;
    let detail = if is_additive { Detail::Counts } else { Detail::Genotypes };
    let blocks = view.map_blocks(view.block_variants().max(16), job, |variants, planes| {
        let products = scan.products.sums(planes, detail);
        let weights = scan.weights.sums(planes, Detail::Genotypes);
        let sums = products.chunks(scan.products.width()).zip(weights);
        let estimates = tables[variants].iter().zip(sums).enumerate();
        let estimates = estimates.map(|(variant, (table, (products, weights)))| {
            let estimate = Terms::new(table, inheritance).and_then(|terms| {
                let start = scan.start(&terms, products, &weights);
                scan.finish(planes.variant(variant), table, &terms, &start)
            });
            estimate.unwrap_or(Estimate::UNTESTED)
        });
        estimates.collect::<Vec<_>>()
    })?;
    Ok(blocks.concat())
}

fn by_genotype(sums: &Sums, total: f64) -> [f64; 3] {
    let one = sums.count - 2.0 * sums.two;
    [total - one - sums.two - sums.missing, one, sums.two]
}

impl<'a> Scan<'a> {
    fn new(null: &'a Null, test: Test, job: &'a Job) -> Result<Self> {
        let risk = |sample: usize| {
            sigmoid(null.columns.iter().zip(null.coefficients).map(|(x, b)| x[sample] * b).sum())
        };
        let risks: Vec<f64> = (0..null.is_case.len()).map(risk).collect();
        let weights: Vec<f64> = risks.iter().map(|risk| risk * (1.0 - risk)).collect();
        let weighted = |column: &&[f64]| column.iter().zip(&weights).map(|(x, w)| x * w).collect();
        let mut products: Vec<Vec<f64>> = null.columns.iter().map(weighted).collect();
        products.push(null.is_case.iter().zip(&risks).map(|(&y, p)| f64::from(y) - p).collect());
        Ok(Self {
            null,
            test,
            gaps: Gaps::new(null.columns, &weights, &products[null.columns.len()]),
            products: Columns::new(&products, DIGITS)?,
            weights: Columns::new(&[weights], DIGITS)?,
            design: Design::new(null.columns, null.is_case)?,
            job,
        })
    }

    /// Of each covariate, at the null model.
    fn information(&self) -> f64 {
        self.weights.totals()[0]
    }

    fn start(&self, terms: &Terms, products: &[Sums], weights: &Sums) -> Start {
        let sums = products.iter().zip(self.products.totals());
        let mut between: Vec<[f64; 2]> = sums
            .map(|(sums, &total)| terms.values.map(|values| dot(values, by_genotype(sums, total))))
            .collect();
        let score = between.pop().expect("the residuals come last");
        let within = terms.products(by_genotype(weights, self.information()));
        let mut left = within;
        for [a, b] in &between {
            for (entry, product) in left.0.iter_mut().zip([a * a, a * b, b * b]) {
                *entry -= product / self.information();
            }
        }
        let covariance = terms.invert(left);
        let share = |place: usize| 1.0 / (covariance.0[place] * within.0[place]);
        let unexplained = if terms.count == 1 { share(0) } else { share(0).min(share(2)) };
        Start { between, within, covariance, beta: covariance.times(score), unexplained }
    }

    fn finish(
        &self,
        calls: Calls,
        table: &Table,
        terms: &Terms,
        start: &Start,
    ) -> Option<Estimate> {
        if start.unexplained < COLLINEAR || !start.unexplained.is_finite() {
            return None;
        }
        let is_complete = table[0][3] + table[1][3] == 0;
        if self.test == Test::FilledScore || (self.test == Test::Score && is_complete) {
            return Some(terms.estimate(start.beta, start.covariance, false));
        }
        self.job.check().ok()?;
        if self.test == Test::Wald && terms.separates(table) {
            return self.solve(calls, terms, true);
        }
        let quick = (start.unexplained > DELICATE).then(|| {
            self.score_nearby(calls, terms, start).or_else(|| self.iterate(calls, terms, start))
        });
        let plain = quick.flatten().or_else(|| self.solve(calls, terms, false));
        plain.or_else(|| (self.test == Test::Wald).then(|| self.solve(calls, terms, true))?)
    }

    /// The score test where few calls are missing, in one pass. The term is made orthogonal to the
    /// covariates first, so that what one step leaves of the null's error hardly reaches it.
    fn score_nearby(&self, calls: Calls, terms: &Terms, start: &Start) -> Option<Estimate> {
        if self.test != Test::Score || terms.count > 1 {
            return None;
        }
        let (mut null, information) = self.gaps.step(calls)?;
        null.iter_mut().zip(self.null.coefficients).for_each(|(step, from)| *step += from);
        let mut slopes: Vec<f64> = start.between.iter().map(|between| between[0]).collect();
        information.solve(&mut slopes);
        let (score, information) = self.design.score(calls, terms, &null, &slopes);
        let total = start.within.0[0];
        let covariance = Symmetric([1.0 / information, 0.0, 0.0]);
        (information > DELICATE * total)
            .then(|| terms.estimate([score / information, 0.0], covariance, false))
    }

    /// Newton steps. The information costs most, so the null's serves while steps shrink quickly.
    fn iterate(&self, calls: Calls, terms: &Terms, start: &Start) -> Option<Estimate> {
        let covariates = self.null.columns.len();
        let size = covariates + terms.count;
        // The score test refits the covariates alone.
        let free = if self.test == Test::Wald { size } else { covariates };
        let beta = start.beta.map(|beta| if free == size { beta.clamp(-1.5, 1.5) } else { 0.0 });
        let mut coefficients = self.null.coefficients.to_vec();
        let mut information = vec![0.0; size * size];
        for (place, (value, between)) in coefficients.iter_mut().zip(&start.between).enumerate() {
            *value -= (between[0] * beta[0] + between[1] * beta[1]) / self.information();
            information[place * size + place] = self.information();
            for term in 0..terms.count {
                information[(covariates + term) * size + place] = between[term];
            }
        }
        coefficients.extend(&beta[..terms.count]);
        for (term, other) in [(0, 0), (1, 0), (1, 1)].into_iter().take(2 * terms.count - 1) {
            information[(covariates + term) * size + covariates + other] =
                start.within.0[term + other];
        }
        let mut factor = Cholesky::new(&information, size)?;
        let mut last = beta[0].abs().max(beta[1].abs());
        let mut is_exact = last > 0.5;
        for pass in 0..MOST_PASSES {
            let found = self.design.derivatives(calls, terms, &coefficients, is_exact);
            if is_exact {
                factor = Cholesky::new(&found.information, size)?;
            }
            let mut step = found.gradient[..free].to_vec();
            factor.solve(&mut step);
            let length = step.iter().fold(0.0f64, |longest, change| longest.max(change.abs()));
            if is_exact && length < SETTLED {
                return Some(conclude(terms, &coefficients, found.gradient, &factor));
            }
            let damping = (1.5 / length).min(1.0);
            coefficients.iter_mut().zip(step).for_each(|(value, by)| *value += damping * by);
            is_exact =
                pass >= 2 || !(25.0 * SETTLED..0.1).contains(&length) || is_exact && last > 0.5;
            last = length;
        }
        None
    }

    fn solve(&self, calls: Calls, terms: &Terms, firth: bool) -> Option<Estimate> {
        let called: Vec<usize> =
            (0..self.null.is_case.len()).filter(|&sample| calls.count(sample) >= 0).collect();
        let pick = |column: &&[f64]| called.iter().map(|&sample| column[sample]).collect();
        let code = |values: &[f64; 3]| {
            called.iter().map(|&sample| values[calls.count(sample) as usize]).collect()
        };
        let covariates = self.null.columns.iter().map(pick);
        let columns: Vec<Vec<f64>> =
            covariates.chain(terms.values[..terms.count].iter().map(code)).collect();
        let columns: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
        let is_case: Vec<bool> = called.iter().map(|&sample| self.null.is_case[sample]).collect();
        let (mut start, mut ridge) =
            (self.null.coefficients.to_vec(), vec![RIDGE; self.null.columns.len()]);
        ridge.resize(columns.len(), 0.0);
        let family = Binomial::new(&is_case);
        let full = Problem { ridge: &ridge, firth, ..Problem::new(&family, &columns) };
        if self.test == Test::Wald {
            start.resize(columns.len(), 0.0);
            let fit = full.fit_from(start).filter(|fit| fit.converged)?;
            return Some(terms.of_fit(&fit.coefficients, &fit.covariance, firth));
        }
        let null = Problem { columns: &columns[..start.len()], ..full };
        let mut refitted = null.fit_from(start)?.coefficients;
        refitted.resize(columns.len(), 0.0);
        let fit = full.step_from(refitted)?;
        Some(terms.of_fit(&fit.coefficients, &fit.covariance, false))
    }
}

/// Takes the last step, in all the coefficients.
fn conclude(
    terms: &Terms,
    coefficients: &[f64],
    mut step: Vec<f64>,
    factor: &Cholesky,
) -> Estimate {
    factor.solve(&mut step);
    let (first, mut beta, mut covariance) = (step.len() - terms.count, [0.0; 2], [0.0; 3]);
    for term in 0..terms.count {
        beta[term] = coefficients[first + term] + step[first + term];
        let mut column = vec![0.0; step.len()];
        column[first + term] = 1.0;
        factor.solve(&mut column);
        covariance[term..=2 * term].copy_from_slice(&column[first..=first + term]);
    }
    terms.estimate(beta, Symmetric(covariance), false)
}
