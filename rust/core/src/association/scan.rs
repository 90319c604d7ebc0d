//! One pass over the genotypes that tests every variant against any number of outcomes.

use rayon::prelude::*;

use super::coded::{Coded, Members, expand};
use super::estimate::{Coding, Estimate, Statistic};
use super::likelihood::{Likelihood, Room};
use super::linear::Linear;
use super::tiles::{Column, ROWS, products, scattered, values_mut, zeros};
use crate::genotypes::{Planes, StoreBuffers, View};
use crate::stats::dense::dot;
use crate::stats::family::Outcome;
use crate::{Job, Result, require};

/// A term is tested only if the covariates leave this share of its variance.
pub(super) const COLLINEAR: f64 = 1e-7;
/// The variants that meet the covariates together, and those that make one task.
const BLOCK: usize = 2 * ROWS;
const TASK: usize = 8 * BLOCK;
const ADDITIVE: [f64; 3] = [0.0, 1.0, 2.0];

/// Null models with the same people and covariates. Only quantitative traits come in numbers.
pub struct Group<'a> {
    /// Their places among the view's samples, rising.
    pub people: &'a [u32],
    /// Ones first. Under the model's weights they are orthogonal, of mean square 1.
    pub columns: Vec<&'a [f64]>,
    /// For random effects, orthonormal columns: as many as span `columns`, and then the leading
    /// eigenvectors of the kinship matrix.
    pub directions: Vec<&'a [f64]>,
    pub traits: Vec<Trait<'a>>,
    pub statistic: Statistic,
}

pub struct Trait<'a> {
    pub outcome: &'a Outcome,
    /// Of the covariates alone.
    pub predictor: &'a [f64],
    pub random_effect: Option<RandomEffect<'a>>,
}

/// Stands for the inverse of the residuals' correlation matrix.
pub struct RandomEffect<'a> {
    /// That inverse times the residuals.
    pub residuals: &'a [f64],
    /// Its value along each eigenvector of the group.
    pub precisions: &'a [f64],
    /// Its mean value for a variant, across all the other directions.
    pub bulk: f64,
}

impl Trait<'_> {
    pub(super) fn residuals_and_weights(&self) -> (Vec<f64>, Vec<f64>) {
        let [mut residuals, mut weights] = [(); 2].map(|()| vec![0.0; self.predictor.len()]);
        self.outcome
            .with_family(|f| f.gradient_and_weights(self.predictor, &mut residuals, &mut weights));
        (residuals, weights)
    }
}

impl RandomEffect<'_> {
    /// A variant's information over what it would be for independent people, from its sum of
    /// squares and its products with the directions.
    fn ratio(&self, squares: f64, along: &[f64]) -> f64 {
        let (fixed, leading) = along.split_at(along.len() - self.precisions.len());
        let (mut explained, mut information) = (0.0, 0.0);
        for (product, precision) in leading.iter().zip(self.precisions) {
            explained += product * product;
            information += precision * product * product;
        }
        let rest = (squares - dot(fixed, fixed) - explained).max(COLLINEAR * squares);
        (information + self.bulk * rest) / (explained + rest)
    }
}

enum Solver<'a> {
    Linear(Linear<'a>),
    Likelihood(Box<Likelihood<'a>>),
}

struct Tests<'a> {
    group: &'a Group<'a>,
    members: Members<'a>,
    solver: Solver<'a>,
    /// The solver's own, then a likelihood's residuals under a random effect, then the directions.
    columns: Vec<Column>,
}

/// One thread's room for a block of variants.
struct Block {
    /// For each variant and term, the values of all the samples.
    raw: Vec<Vec<Column>>,
    coded: Vec<Coded>,
    planes: Planes,
    buffers: StoreBuffers,
    room: Room,
}

/// For each run of variants, in order: variant after variant, the estimates of all the traits.
pub fn scan(
    view: &View,
    groups: &[Group],
    coding: Coding,
    job: &Job,
) -> Result<Vec<Vec<Estimate>>> {
    let tests = groups.iter().map(|group| Tests::new(group, view.samples(), coding));
    let tests = tests.collect::<Result<Vec<_>>>()?;
    let traits: usize = groups.iter().map(|group| group.traits.len()).sum();
    job.expect(view.variants());
    let firsts = (0..view.variants()).into_par_iter().step_by(TASK);
    let runs = firsts.map_init(Option::<Block>::default, |block, first| {
        let block = match block {
            Some(block) => block,
            None => block.insert(Block::new(view.samples(), coding)?),
        };
        let end = view.variants().min(first + TASK);
        let mut estimates = vec![Estimate::UNTESTED; (end - first) * traits];
        for (estimates, start) in estimates.chunks_mut(BLOCK * traits).zip((first..).step_by(BLOCK))
        {
            let variants = estimates.len() / traits;
            block.decode(view, start..start + variants, coding)?;
            let mut left = 0;
            for tests in &tests {
                let width = tests.group.traits.len();
                let rows = estimates.chunks_mut(traits).map(|row| &mut row[left..][..width]);
                tests.run(block, rows, job)?;
                left += width;
            }
            job.advance(variants)?;
        }
        Ok(estimates)
    });
    runs.collect()
}

impl Block {
    fn new(samples: usize, coding: Coding) -> Result<Self> {
        let raw = (0..BLOCK).map(|_| coding.iter().map(|_| zeros(samples)).collect());
        Ok(Self {
            raw: raw.collect::<Result<_>>()?,
            coded: (0..BLOCK).map(|_| Coded::new(samples, coding)).collect::<Result<_>>()?,
            planes: Planes::default(),
            buffers: StoreBuffers::default(),
            room: Room::new(samples, coding.len())?,
        })
    }

    /// Any coding but the additive one needs classes, and so takes the likeliest calls.
    fn decode(
        &mut self,
        view: &View,
        variants: std::ops::Range<usize>,
        coding: Coding,
    ) -> Result<()> {
        if view.has_dosages() && coding == [ADDITIVE] {
            return variants.zip(&mut self.raw).try_for_each(|(variant, raw)| {
                let dosages = &mut values_mut(&mut raw[0])[..view.samples()];
                view.exact_dosages(variant, &mut self.buffers, dosages)
            });
        }
        view.decode(variants, &mut self.planes)?;
        for (variant, raw) in self.raw.iter_mut().enumerate().take(self.planes.variants()) {
            for (column, &values) in raw.iter_mut().zip(coding) {
                expand(self.planes.variant(variant), values, column);
            }
        }
        Ok(())
    }
}

impl<'a> Tests<'a> {
    fn new(group: &'a Group, samples: usize, coding: Coding) -> Result<Self> {
        group.check(samples, coding)?;
        let column = |values: &[f64]| scattered(samples, group.people, values.iter().copied());
        let (solver, mut columns) = if let Outcome::Quantitative(_) = group.traits[0].outcome {
            let (linear, columns) = Linear::new(group, samples)?;
            (Solver::Linear(linear), columns)
        } else {
            let (likelihood, mut columns) = Likelihood::new(group, samples)?;
            if let Some(effect) = &group.traits[0].random_effect {
                columns.push(column(effect.residuals)?);
            }
            (Solver::Likelihood(Box::new(likelihood)), columns)
        };
        for direction in &group.directions {
            columns.push(column(direction)?);
        }
        let flags = scattered(samples, group.people, std::iter::repeat(1.0))?;
        Ok(Self { group, members: Members { people: group.people, flags }, solver, columns })
    }

    /// Fills a row of estimates, one for each trait, for each of the block's variants.
    fn run<'b>(
        &self,
        block: &mut Block,
        rows: impl ExactSizeIterator<Item = &'b mut [Estimate]>,
        job: &Job,
    ) -> Result<()> {
        for (coded, raw) in block.coded.iter_mut().zip(&block.raw).take(rows.len()) {
            coded.fill(raw, &self.members);
        }
        let terms = block.coded.iter().flat_map(|coded| &coded.columns).map(Vec::as_slice);
        let products = products(&terms.collect::<Vec<_>>(), &self.columns);
        let products: Vec<&[f64]> = products.chunks(self.columns.len()).collect();
        let variants = block.coded.iter_mut().zip(products.chunks(products.len() / BLOCK));
        for (estimates, (variant, products)) in rows.zip(variants) {
            self.test(variant, products, &mut block.room, estimates);
            job.check()?;
        }
        Ok(())
    }

    fn test(
        &self,
        variant: &mut Coded,
        products: &[&[f64]],
        room: &mut Room,
        estimates: &mut [Estimate],
    ) {
        let (members, size) = (&self.members, self.group.columns.len());
        let people = (members.people.len() - variant.missing.len()) as u32;
        let mut means = [variant.mean, f64::NAN, f64::NAN];
        let along = &products[0][self.columns.len() - self.group.directions.len()..];
        let squares = variant.squares[0];
        let ratio = |place: usize| {
            let effect = self.group.traits[place].random_effect.as_ref();
            effect.map(|effect| effect.ratio(squares, along))
        };
        match &self.solver {
            Solver::Linear(linear) => {
                if let Some(adjusted) = linear.adjust(variant, products) {
                    for (place, estimate) in estimates.iter_mut().enumerate() {
                        let found = linear.test(place, variant, &adjusted, products, ratio(place));
                        *estimate = found.unwrap_or(Estimate::UNTESTED);
                    }
                }
            }
            Solver::Likelihood(likelihood) => {
                let excess = products[0][size] / variant.terms.map_or(1.0, |terms| terms.scale);
                let classes = likelihood.classes(variant).into_iter().zip([-excess, excess]);
                for (mean, (people, excess)) in means[1..].iter_mut().zip(classes) {
                    if people > 0.0 {
                        *mean = (variant.mean + excess / people).clamp(0.0, 2.0);
                    }
                }
                let adjusted = ratio(0).map(|ratio| [products[0][size + 1], ratio]);
                let found = likelihood.test(members, variant, products, adjusted, room);
                estimates[0] = found.unwrap_or(Estimate::UNTESTED);
            }
        }
        estimates
            .iter_mut()
            .for_each(|estimate| (estimate.people, estimate.means) = (people, means));
    }
}

impl Group<'_> {
    fn check(&self, samples: usize, coding: Coding) -> Result<()> {
        let (people, traits) = (self.people, &self.traits);
        let is_inside = people.last().is_some_and(|&last| (last as usize) < samples);
        require!(
            is_inside && people.is_sorted_by(|a, b| a < b),
            "people must be samples, in order"
        );
        let is_linear = traits.iter().all(|null| matches!(null.outcome, Outcome::Quantitative(_)));
        require!(
            traits.len() == 1 || (is_linear && !traits.is_empty()),
            "these traits make no group"
        );
        let mut columns = self.columns.iter().chain(&self.directions);
        let is_whole = !self.columns.is_empty() && columns.all(|x| x.len() == people.len());
        require!(is_whole, "each person needs every covariate");
        for null in traits {
            let is_whole = [null.outcome.samples(), null.predictor.len()] == [people.len(); 2];
            require!(is_whole, "each person needs an outcome");
            let fits = null.random_effect.as_ref().map_or(self.directions.is_empty(), |effect| {
                effect.residuals.len() == people.len()
                    && self.columns.len() + effect.precisions.len() == self.directions.len()
                    && coding.len() == 1
            });
            require!(fits, "the random effect does not fit its group");
        }
        Ok(())
    }
}
