//! What every fit to one training set shares: its outcome, its terms and their decoded genotypes.

use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::effort::Effort;
use super::passes::{Genotypes, Scale, Terms, Worth};
use super::readers::{Column, Encoding, Table};
use super::values::{Layout, Values};
use crate::genotypes::kernels::cross_product::Columns;
use crate::genotypes::{DOSAGE_UNIT, Dosages, Line, MISSING_DOSAGE, Planes, View};
use crate::stats::family::Outcome;
use crate::{Job, Result, require};

/// The terms that share one trip through the samples.
pub(super) const BATCH: usize = 16;

/// Some of the people and variants of shared [`Genotypes`].
pub struct TrainingSet<'a> {
    /// With no repeats.
    pub samples: &'a [u32],
    /// Rising.
    pub variants: &'a [u32],
    /// A quantitative trait should be standardised, like the covariates.
    pub outcome: &'a Outcome,
    pub covariates: Vec<&'a [f64]>,
    /// What each variant's penalty is multiplied by.
    pub factors: &'a [f64],
}

/// A fitted model, on the scale of the counts.
#[derive(Clone, Default)]
pub struct Solution {
    /// The intercept, then a weight for each covariate.
    pub dense: Vec<f64>,
    pub terms: Vec<usize>,
    pub weights: Vec<f64>,
    /// What a missing call counts as in each term.
    pub means: Vec<f64>,
    /// Whether the optimality conditions were met before the steps ran out.
    pub converged: bool,
}

pub struct Problem<'a> {
    shared: &'a Genotypes<'a>,
    /// Its people's places in the shared genotypes.
    samples: &'a [u32],
    view: View,
    terms: Terms<'a>,
    encoding: Encoding,
    pub(super) layout: Layout,
    pub(super) outcome: &'a Outcome,
    /// Ones, then the covariates. Where the likelihood ignores a shift, as Cox's does, the ones
    /// still centre each step, and so make diagonal weights a close guide.
    pub(super) dense: Vec<Values>,
    /// What each term's penalty is multiplied by.
    pub(super) factors: Vec<f32>,
    kept: Vec<OnceLock<Box<Block>>>,
    kept_count: AtomicUsize,
    most_kept: usize,
    pub(super) effort: &'a Effort,
    pub(super) job: &'a Job,
}

/// Some variants' genotypes.
pub(super) enum Block {
    Calls(Planes),
    Dosages(Dosages, Encoding),
}

impl Block {
    #[inline]
    fn column(&self, place: usize, table: Table) -> Column<'_> {
        match self {
            Self::Calls(planes) => Column::of_calls(planes.variant(place), table),
            Self::Dosages(bytes, encoding) => {
                Column::of_dosages(bytes.variant(place), table, *encoding)
            }
        }
    }
}

/// One variant's genotypes.
pub(super) enum Decoded<'a> {
    Kept(&'a Block),
    Fresh(Box<Block>),
}

impl Deref for Decoded<'_> {
    type Target = Block;

    fn deref(&self) -> &Block {
        match self {
            Self::Kept(block) => block,
            Self::Fresh(block) => block,
        }
    }
}

/// A standardised term.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub index: usize,
    pub variant: usize,
    table: Table,
}

impl Term {
    #[inline]
    pub fn column<'a>(&self, decoded: &'a Block) -> Column<'a> {
        decoded.column(0, self.table)
    }
}

impl<'a> Problem<'a> {
    /// The problems together keep up to `cache_bytes` of decoded variants.
    pub fn all(
        shared: &'a Genotypes<'a>,
        sets: &[TrainingSet<'a>],
        effort: &'a Effort,
        cache_bytes: usize,
    ) -> Result<Vec<Self>> {
        require!(!shared.coding.is_empty(), "a variant needs a term");
        sets.iter().try_for_each(|set| set.check(shared.view))?;
        // The number of passes is not known, so some are always said to be still to come.
        shared.job.expect(4 * shared.view.variants());
        let parts: Vec<_> = sets.iter().map(|set| (set.samples, set.variants)).collect();
        let each = sets.par_iter().zip(shared.terms(&parts)?);
        Ok(each
            .map(|(set, terms)| Self::new(shared, set, terms, effort, cache_bytes / sets.len()))
            .collect())
    }

    fn new(
        shared: &'a Genotypes,
        set: &TrainingSet<'a>,
        terms: Terms<'a>,
        effort: &'a Effort,
        bytes: usize,
    ) -> Self {
        let layout = Layout { samples: set.samples.len(), has_dosages: shared.view.has_dosages() };
        let mut dense = vec![layout.values(|_| 1.0)];
        dense.extend(set.covariates.iter().map(|column| layout.values(|sample| column[sample])));
        let (encoding, bits) = match layout.has_dosages {
            false => (Encoding::Calls, 2),
            true if shared.is_additive() && !terms.has_missing => (Encoding::PlainDosages, 8),
            true => (Encoding::Dosages, 8),
        };
        let repeated = |&factor: &f64| std::iter::repeat_n(factor as f32, shared.coding.len());
        Self {
            samples: set.samples,
            view: shared.own_view(set.samples, set.variants),
            outcome: set.outcome,
            factors: set.factors.iter().flat_map(repeated).collect(),
            kept: set.variants.iter().map(|_| OnceLock::new()).collect(),
            kept_count: AtomicUsize::new(0),
            most_kept: bytes / (layout.samples.next_multiple_of(Line::BITS) / 8 * bits),
            effort,
            job: shared.job,
            shared,
            terms,
            encoding,
            layout,
            dense,
        }
    }

    pub(super) fn samples(&self) -> usize {
        self.layout.samples
    }

    pub(super) fn variants(&self) -> usize {
        self.view.variants()
    }

    pub(super) fn terms(&self) -> usize {
        self.factors.len()
    }

    /// A term's variant, and its standardised values in the order of a [`Table`].
    #[inline]
    fn table(&self, index: usize) -> (usize, [f64; 4]) {
        let coding = self.shared.coding;
        let Worth { one, two } = coding[index % coding.len()];
        let Scale { mean, inverse_deviation } = self.terms.scales[index];
        (index / coding.len(), [0.0, one, mean, two].map(|x| (x - mean) * inverse_deviation))
    }

    pub(super) fn term(&self, index: usize) -> Term {
        let (variant, table) = self.table(index);
        Term { index, variant, table: table.map(|x| x as f32) }
    }

    /// A standardised term of each sample, in double precision.
    pub(super) fn values(&self, index: usize) -> Result<Vec<f64>> {
        self.job.check()?;
        let ((variant, [zero, one, _, two]), mut bytes) = (self.table(index), Dosages::default());
        self.view.decode_dosages(variant..variant + 1, &mut bytes)?;
        let value = |&byte: &u8| match f64::from(byte) / f64::from(DOSAGE_UNIT) {
            _ if byte == MISSING_DOSAGE => 0.0,
            copies => zero + (one - zero) * copies.min(1.0) + (two - one) * (copies - 1.0).max(0.0),
        };
        Ok(bytes.variant(0)[..self.samples()].iter().map(value).collect())
    }

    fn empty_block(&self) -> Block {
        match self.encoding {
            Encoding::Calls => Block::Calls(Planes::default()),
            encoding => Block::Dosages(Dosages::default(), encoding),
        }
    }

    fn fill(
        &self,
        block: &mut Block,
        variants: impl ExactSizeIterator<Item = usize>,
    ) -> Result<()> {
        match block {
            Block::Calls(planes) => self.view.decode(variants, planes),
            Block::Dosages(bytes, _) => self.view.decode_dosages(variants, bytes),
        }
    }

    /// The genotypes of a working term, which will be wanted again soon.
    #[inline]
    pub(super) fn decode(&self, term: &Term) -> Result<Decoded<'_>> {
        match self.kept[term.variant].get() {
            Some(block) => Ok(Decoded::Kept(block)),
            None => self.decode_and_keep(term.variant),
        }
    }

    fn decode_and_keep(&self, variant: usize) -> Result<Decoded<'_>> {
        let mut block = Box::new(self.empty_block());
        self.fill(&mut block, variant..variant + 1)?;
        if self.kept_count.load(Relaxed) >= self.most_kept {
            return Ok(Decoded::Fresh(block));
        }
        Ok(Decoded::Kept(self.kept[variant].get_or_init(|| {
            self.kept_count.fetch_add(1, Relaxed);
            block
        })))
    }

    /// The gradients of a few terms.
    pub(super) fn gradients_of(&self, terms: &[usize], residuals: &Values) -> Result<Vec<f64>> {
        let (mut gradients, mut block) = (vec![0.0; terms.len()], self.empty_block());
        let (mut batch, mut unkept) = (Vec::new(), Vec::new());
        for (indices, gradients) in terms.chunks(BATCH).zip(gradients.chunks_mut(BATCH)) {
            self.job.check()?;
            batch.clear();
            unkept.clear();
            for term in indices.iter().map(|&index| self.term(index)) {
                let kept = self.kept[term.variant].get();
                if kept.is_none() && unkept.last() != Some(&term.variant) {
                    unkept.push(term.variant);
                }
                batch.push((term, kept, unkept.len()));
            }
            self.fill(&mut block, unkept.iter().copied())?;
            let columns = batch.iter().map(|&(term, kept, decoded)| match kept {
                Some(kept) => term.column(kept),
                None => block.column(decoded - 1, term.table),
            });
            residuals.add_products(&columns.collect::<Vec<_>>(), gradients);
        }
        Ok(gradients)
    }

    /// One pass, for problems of the same shared genotypes: writes the size of every term's
    /// gradient under each set of residuals, which are rounded to so many bytes.
    pub(super) fn pass(requests: Vec<(&Self, &Values, &mut [f32])>, digits: usize) -> Result<()> {
        let Some(shared) = requests.first().map(|request| request.0.shared) else { return Ok(()) };
        let spread = |(problem, residuals, _): &(&Self, &Values, &mut [f32])| {
            let (mut column, flat) = (vec![0.0; shared.view.samples()], residuals.flat());
            for (sample, &place) in problem.samples.iter().enumerate() {
                column[place as usize] = f64::from(flat[problem.layout.place(sample)]);
            }
            column
        };
        let residuals = Columns::new(&requests.par_iter().map(spread).collect::<Vec<_>>(), digits)?;
        let outputs = requests.into_iter().map(|(problem, _, sizes)| (&problem.terms, sizes));
        shared.gradients(&residuals, outputs.collect())
    }

    /// Takes coefficients of standardised terms back to the scale of the counts.
    pub(super) fn solution(
        &self,
        dense: Vec<f64>,
        coefficients: impl Iterator<Item = (usize, f64)>,
        converged: bool,
    ) -> Solution {
        let mut solution = Solution { dense, converged, ..Solution::default() };
        if !self.outcome.has_intercept() {
            solution.dense[0] = 0.0;
        }
        for (term, coefficient) in coefficients {
            let Scale { mean, inverse_deviation } = self.terms.scales[term];
            solution.terms.push(term);
            solution.weights.push(coefficient * inverse_deviation);
            solution.means.push(mean);
            solution.dense[0] -= coefficient * inverse_deviation * mean;
        }
        solution
    }
}

impl TrainingSet<'_> {
    fn check(&self, shared: &View) -> Result<()> {
        let samples = self.samples.len();
        require!(samples > 0 && self.outcome.samples() == samples, "each sample needs an outcome");
        require!(
            self.covariates.iter().all(|c| c.len() == samples),
            "each sample needs covariates"
        );
        require!(self.factors.len() == self.variants.len(), "each variant needs a penalty factor");
        let are_under = |places: &[u32], end: usize| places.iter().all(|&p| (p as usize) < end);
        require!(are_under(self.samples, shared.samples()), "a sample index is out of range");
        require!(are_under(self.variants, shared.variants()), "a variant index is out of range");
        require!(self.variants.is_sorted_by(|a, b| a < b), "the variants must rise");
        Ok(())
    }
}
