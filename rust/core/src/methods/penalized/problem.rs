//! What every fit to one cohort shares: the terms that its variants offer, and their genotypes.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::lanes::{Column, Values};
use crate::genotypes::kernels::counts::{GenotypeCounts, count_view};
use crate::genotypes::kernels::cross_product::{Columns, Detail};
use crate::genotypes::{Line, Planes, View};
use crate::{Job, Result, require};

/// Decoded variants are kept up to this many bytes, and a quarter of the packed cohort.
const KEPT_BYTES: usize = 128 << 20;
/// The terms that share one trip through the samples.
pub(super) const BATCH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Coding {
    /// A variant is one term: its count.
    Additive,
    /// A variant is three terms in a row: its count, one copy or more, and two copies.
    Triple,
}

impl Coding {
    pub fn terms(self) -> usize {
        if self == Self::Triple { 3 } else { 1 }
    }
}

/// What one and two copies are worth in each of a variant's terms.
const WORTH: [[f64; 2]; 3] = [[1.0, 2.0], [1.0, 1.0], [0.0, 1.0]];

/// How a term is standardised. A missing call gets the mean, and a constant term is all zeros.
#[derive(Clone, Copy)]
struct Scale {
    worth: [f64; 2],
    mean: f64,
    inverse_deviation: f64,
}

/// A fitted model, on the scale of the counts.
#[derive(Clone, Default)]
pub struct Solution {
    /// The intercept, then a weight for each covariate.
    pub dense: Vec<f64>,
    pub weights: BTreeMap<usize, f64>,
    /// Whether the optimality conditions were met before the steps ran out.
    pub converged: bool,
}

pub struct Problem<'a> {
    view: &'a View,
    pub(super) is_case: &'a [bool],
    /// Ones, then the covariates.
    pub(super) dense: Vec<Values>,
    coding: Coding,
    counts: Vec<GenotypeCounts>,
    /// What each term's penalty is multiplied by.
    pub(super) factors: Vec<f32>,
    kept: Vec<OnceLock<Box<Planes>>>,
    kept_count: AtomicUsize,
    pub(super) job: &'a Job,
}

/// One variant's genotypes.
pub(super) enum Decoded<'a> {
    Kept(&'a Planes),
    Fresh(Planes),
}

impl Deref for Decoded<'_> {
    type Target = Planes;

    fn deref(&self) -> &Planes {
        match self {
            Self::Kept(planes) => planes,
            Self::Fresh(planes) => planes,
        }
    }
}

/// A standardised term.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub index: usize,
    pub variant: usize,
    table: [f32; 4],
}

impl Term {
    #[inline]
    pub fn column<'a>(&self, planes: &'a Planes) -> Column<'a> {
        Column { calls: planes.variant(0), table: self.table }
    }
}

impl<'a> Problem<'a> {
    /// `covariates` should be standardised. `factors` has one entry for each variant.
    pub fn new(
        view: &'a View,
        is_case: &'a [bool],
        covariates: &[&[f64]],
        coding: Coding,
        factors: &[f64],
        job: &'a Job,
    ) -> Result<Self> {
        let samples = view.samples();
        require!(samples > 0 && is_case.len() == samples, "each sample needs an outcome");
        require!(covariates.iter().all(|c| c.len() == samples), "each sample needs covariates");
        require!(factors.len() == view.variants(), "each variant needs a penalty factor");
        let mut dense = vec![Values::new(samples, |_| 1.0)];
        dense.extend(covariates.iter().map(|column| Values::new(samples, |sample| column[sample])));
        // The number of passes is not known, so some are always said to be still to come.
        job.expect(4 * view.variants());
        let repeated = |&factor: &f64| std::iter::repeat_n(factor as f32, coding.terms());
        Ok(Self {
            counts: count_view(view, std::slice::from_ref(view.everyone()), job)?,
            factors: factors.iter().flat_map(repeated).collect(),
            kept: (0..view.variants()).map(|_| OnceLock::new()).collect(),
            kept_count: AtomicUsize::new(0),
            view,
            is_case,
            dense,
            coding,
            job,
        })
    }

    pub(super) fn samples(&self) -> usize {
        self.view.samples()
    }

    pub(super) fn variants(&self) -> usize {
        self.view.variants()
    }

    pub(super) fn terms(&self) -> usize {
        self.factors.len()
    }

    #[inline]
    fn scale(&self, variant: usize, kind: usize) -> Scale {
        let [zero, one, two, _] = self.counts[variant];
        let (zero, one, two) = (f64::from(zero), f64::from(one), f64::from(two));
        let worth @ [of_one, of_two] = WORTH[kind];
        let mean = (one * of_one + two * of_two) / (zero + one + two).max(1.0);
        let squares =
            zero * mean.powi(2) + one * (of_one - mean).powi(2) + two * (of_two - mean).powi(2);
        let inverse = if squares > 0.0 { (self.samples() as f64 / squares).sqrt() } else { 0.0 };
        Scale { worth, mean, inverse_deviation: inverse }
    }

    pub(super) fn term(&self, index: usize) -> Term {
        let (variant, kind) = (index / self.coding.terms(), index % self.coding.terms());
        let Scale { worth: [one, two], mean, inverse_deviation } = self.scale(variant, kind);
        let table = [0.0, one, mean, two].map(|x| ((x - mean) * inverse_deviation) as f32);
        Term { index, variant, table }
    }

    /// A standardised term of each sample, in double precision.
    pub(super) fn values(&self, index: usize) -> Result<Vec<f64>> {
        self.job.check()?;
        let (variant, mut planes) = (index / self.coding.terms(), Planes::default());
        let Scale { worth: [one, two], mean, inverse_deviation } =
            self.scale(variant, index % self.coding.terms());
        let table = [0.0, one, two, mean].map(|x| (x - mean) * inverse_deviation);
        self.view.decode(variant..variant + 1, &mut planes)?;
        let calls = planes.variant(0);
        Ok((0..self.samples()).map(|sample| table[calls.count(sample) as usize & 3]).collect())
    }

    /// The genotypes of a working term, which will be wanted again soon.
    #[inline]
    pub(super) fn decode(&self, term: &Term) -> Result<Decoded<'_>> {
        match self.kept[term.variant].get() {
            Some(planes) => Ok(Decoded::Kept(planes)),
            None => self.decode_and_keep(term.variant),
        }
    }

    fn decode_and_keep(&self, variant: usize) -> Result<Decoded<'_>> {
        let mut planes = Planes::default();
        self.view.decode(variant..variant + 1, &mut planes)?;
        let room = KEPT_BYTES / (2 * planes.lines() * size_of::<Line>()) + self.variants() / 4;
        if self.kept_count.load(Relaxed) >= room {
            return Ok(Decoded::Fresh(planes));
        }
        Ok(Decoded::Kept(self.kept[variant].get_or_init(|| {
            self.kept_count.fetch_add(1, Relaxed);
            Box::new(planes)
        })))
    }

    /// The gradients of a few terms.
    pub(super) fn look_at(&self, terms: &[usize], residuals: &Values) -> Result<Vec<f64>> {
        let (mut gradients, mut planes) = (vec![0.0; terms.len()], Planes::default());
        for (batch, gradients) in terms.chunks(BATCH).zip(gradients.chunks_mut(BATCH)) {
            self.job.check()?;
            self.view.decode(batch.iter().map(|term| term / self.coding.terms()), &mut planes)?;
            let column = |(place, &term)| Column {
                calls: planes.variant(place),
                table: self.term(term).table,
            };
            let columns: Vec<_> = batch.iter().enumerate().map(column).collect();
            residuals.add_products(&columns, gradients);
        }
        Ok(gradients)
    }

    /// One pass over the genotypes: for each set of residuals, the size of every term's gradient.
    pub(super) fn gradients(&self, residuals: &[&Values], digits: usize) -> Result<Vec<Vec<f32>>> {
        let columns: Vec<_> = residuals.iter().map(|r| r.to_vec(self.samples())).collect();
        let (columns, kinds) = (Columns::new(&columns, digits)?, self.coding.terms());
        let detail = if kinds == 1 { Detail::Counts } else { Detail::Genotypes };
        let block = self.view.block_variants().max(16);
        let blocks = self.view.map_blocks(block, self.job, |variants, planes| {
            let (sums, terms) = (columns.sums(planes, detail), kinds * variants.len());
            let mut sizes = vec![0f32; columns.width() * terms];
            for (place, (variant, sums)) in variants.zip(sums.chunks(columns.width())).enumerate() {
                for kind in 0..kinds {
                    let Scale { worth: [one, two], mean, inverse_deviation } =
                        self.scale(variant, kind);
                    for (set, (sums, total)) in sums.iter().zip(columns.totals()).enumerate() {
                        let raw = one * sums.count + (two - 2.0 * one) * sums.two;
                        let gradient = (raw - mean * (total - sums.missing)) * inverse_deviation;
                        sizes[set * terms + kinds * place + kind] = gradient.abs() as f32;
                    }
                }
            }
            sizes
        })?;
        let gather = |set: usize| {
            let parts = blocks.iter().map(|sizes| {
                let terms = sizes.len() / columns.width();
                &sizes[set * terms..][..terms]
            });
            parts.collect::<Vec<_>>().concat()
        };
        Ok((0..columns.width()).map(gather).collect())
    }

    /// Takes coefficients of standardised terms back to the scale of the counts.
    pub(super) fn solution(
        &self,
        mut dense: Vec<f64>,
        coefficients: impl Iterator<Item = (usize, f64)>,
        converged: bool,
    ) -> Solution {
        let mut weights = BTreeMap::new();
        for (term, coefficient) in coefficients {
            let scale = self.scale(term / self.coding.terms(), term % self.coding.terms());
            weights.insert(term, coefficient * scale.inverse_deviation);
            dense[0] -= coefficient * scale.inverse_deviation * scale.mean;
        }
        Solution { dense, weights, converged }
    }
}
