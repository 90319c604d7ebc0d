//! Passes over the genotypes, each of which serves several training sets.
//!
//! Sums are exact integers, to which people outside a set add nothing. So a set gets the same
//! numbers whatever others share its passes.

use std::ops::Range;
use std::sync::Mutex;

use crate::genotypes::kernels::counts::count;
use crate::genotypes::kernels::cross_product::{Columns, Detail, Sums};
use crate::genotypes::{DOSAGE_UNIT, Dosages, MISSING_DOSAGE, SampleMask, View};
use crate::{Job, Result, vectorized};

/// The sums of a block should stay in a core's own cache.
const SUMS_IN_A_BLOCK: usize = 4096;

/// What one and two copies are worth in one of a variant's terms.
#[derive(Clone, Copy)]
pub struct Worth {
    pub one: f64,
    pub two: f64,
}

impl Worth {
    /// A term is `one` times the dosage, plus this times its excess over one copy.
    #[inline]
    pub(super) fn bend(self) -> f64 {
        self.two - 2.0 * self.one
    }
}

/// How a term is standardised. A missing call gets the mean, and a constant term is all zeros.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub mean: f64,
    pub inverse_deviation: f64,
}

/// One training set's terms.
pub(super) struct Terms<'a> {
    /// The rows of its variants among the shared genotypes, rising.
    pub rows: &'a [u32],
    /// Those of one variant are adjacent.
    pub scales: Vec<Scale>,
    pub has_missing: bool,
}

/// The people and variants of all the training sets together.
pub struct Genotypes<'a> {
    pub view: &'a View,
    /// The terms that each variant offers.
    pub coding: &'a [Worth],
    pub job: &'a Job,
}

impl Genotypes<'_> {
    pub(super) fn is_additive(&self) -> bool {
        self.coding.iter().all(|worth| worth.bend() == 0.0)
    }

    /// Standardises the terms of each set, given as its samples and rows.
    pub(super) fn terms<'a>(&self, sets: &[(&[u32], &'a [u32])]) -> Result<Vec<Terms<'a>>> {
        let blank = |&(_, rows): &(&[u32], &'a [u32])| {
            let unknown = Scale { mean: 0.0, inverse_deviation: 0.0 };
            Terms {
                rows,
                scales: vec![unknown; self.coding.len() * rows.len()],
                has_missing: false,
            }
        };
        let mut terms: Vec<Terms> = sets.iter().map(blank).collect();
        if self.view.has_dosages() {
            for (terms, (samples, _)) in terms.iter_mut().zip(sets) {
                self.scale_dosages(samples, terms)?;
            }
        } else {
            self.scale_calls(sets.iter().map(|set| set.0), &mut terms)?;
        }
        Ok(terms)
    }

    fn scale_calls<'s>(
        &self,
        sets: impl Iterator<Item = &'s [u32]>,
        terms: &mut [Terms],
    ) -> Result<()> {
        let mask = |samples: &[u32]| {
            let mut is_member = vec![false; self.view.samples()];
            samples.iter().for_each(|&sample| is_member[sample as usize] = true);
            SampleMask::new(is_member.len(), |sample| is_member[sample])
        };
        let (masks, block) = (sets.map(mask).collect::<Vec<_>>(), self.view.block_variants());
        let parts = self.split(block, terms.iter_mut().map(|t| (t.rows, &mut t.scales[..])));
        self.view.map_blocks(block, self.job, |variants, planes| {
            let mut parts = parts[variants.start / block].lock().expect("no holder panics");
            vectorized!(simd => for (part, mask) in parts.iter_mut().zip(&masks) {
                for (&row, scales) in part.rows.iter().zip(part.out.chunks_mut(self.coding.len())) {
                    let calls = planes.variant(row as usize - variants.start);
                    let [zero, one, two, _] = count(simd, calls, mask).map(f64::from);
                    let dosage = [zero + one + two, one + 2.0 * two, one + 4.0 * two];
                    self.scale(mask.members as usize, dosage, [two, two], scales);
                }
            });
        })?;
        Ok(())
    }

    fn scale_dosages(&self, samples: &[u32], terms: &mut Terms) -> Result<()> {
        let view = self.own_view(samples, terms.rows);
        let (block, kinds) = (view.block_dosage_variants(), self.coding.len());
        let parts: Vec<_> = terms.scales.chunks_mut(block * kinds).map(Mutex::new).collect();
        let gaps = view.map_dosage_blocks(block, self.job, |variants, dosages| {
            let mut part = parts[variants.start / block].lock().expect("no holder panics");
            let mut has_missing = false;
            vectorized!(_ => for (variant, scales) in part.chunks_mut(kinds).enumerate() {
                let (dosage, mut excess) = (dosages.moments(variant), [0.0; 3]);
                if !self.is_additive() {
                    keep_excess(dosages.variant_mut(variant));
                    excess = dosages.moments(variant);
                }
                has_missing |= dosage[0] < samples.len() as f64;
                self.scale(samples.len(), dosage, [excess[1], excess[2]], scales);
            });
            has_missing
        })?;
        terms.has_missing = gaps.contains(&true);
        Ok(())
    }

    /// From the people called, and the sums and sums of squares of the dosage and its excess.
    #[inline(always)]
    fn scale(&self, samples: usize, dosage: [f64; 3], excess: [f64; 2], scales: &mut [Scale]) {
        let ([called, sum, squares], [excess, excess_squares]) = (dosage, excess);
        for (scale, worth) in scales.iter_mut().zip(self.coding) {
            let (a, b) = (worth.one, worth.bend());
            let raw = a * a * squares + b * (2.0 * a + b) * excess_squares + 2.0 * a * b * excess;
            let total = a * sum + b * excess;
            let mean = total / called.max(1.0);
            // One byte's difference in one person is far more than this; the rest is rounding.
            let varies = raw - mean * total > 1e-6;
            let inverse = if varies { (samples as f64 / (raw - mean * total)).sqrt() } else { 0.0 };
            *scale = Scale { mean, inverse_deviation: inverse };
        }
    }

    pub(super) fn own_view(&self, samples: &[u32], rows: &[u32]) -> View {
        let view = self.view.select_variants(rows.iter().map(|&row| row as usize));
        view.select_samples(samples.iter().map(|&sample| sample as usize))
    }

    /// One pass: for each column of residuals, the size of the gradient of each of its terms.
    pub(super) fn gradients<'o>(
        &self,
        residuals: &Columns,
        outputs: Vec<(&'o Terms, &'o mut [f32])>,
    ) -> Result<()> {
        let (width, kinds) = (residuals.width(), self.coding.len());
        let fitting = match self.view.has_dosages() {
            true => self.view.block_dosage_variants(),
            false => self.view.block_variants(),
        };
        let block = fitting.min(SUMS_IN_A_BLOCK / width).max(width.clamp(16, 32));
        let (terms, sizes): (Vec<&Terms>, Vec<_>) = outputs.into_iter().unzip();
        let parts = self.split(block, terms.iter().map(|terms| terms.rows).zip(sizes));
        let write = |variants: Range<usize>, sums: Vec<Sums>| {
            let mut parts = parts[variants.start / block].lock().expect("no holder panics");
            for (column, (part, terms)) in parts.iter_mut().zip(&terms).enumerate() {
                let (total, scales) = (residuals.totals()[column], &terms.scales[part.first..]);
                for (kind, worth) in self.coding.iter().enumerate() {
                    for (variant, &row) in part.rows.iter().enumerate() {
                        let sums = sums[(row as usize - variants.start) * width + column];
                        let Scale { mean, inverse_deviation } = scales[variant * kinds + kind];
                        let raw = worth.one * sums.count + worth.bend() * sums.two;
                        let gradient = (raw - mean * (total - sums.missing)) * inverse_deviation;
                        part.out[variant * kinds + kind] = gradient.abs() as f32;
                    }
                }
            }
        };
        if self.view.has_dosages() {
            self.view.map_dosage_blocks(block, self.job, |variants, dosages| {
                write(variants, self.dosage_sums(residuals, dosages));
            })?;
        } else {
            let detail = if self.is_additive() { Detail::Counts } else { Detail::Genotypes };
            self.view.map_blocks(block, self.job, |variants, planes| {
                write(variants, residuals.sums(planes, detail));
            })?;
        }
        Ok(())
    }

    /// With the excess over one copy in place of the samples with two.
    fn dosage_sums(&self, residuals: &Columns, dosages: &mut Dosages) -> Vec<Sums> {
        let mut sums = residuals.dosage_sums(dosages, Detail::Counts);
        if !self.is_additive() {
            vectorized!(_ => for variant in 0..dosages.variants() {
                keep_excess(dosages.variant_mut(variant));
            });
            let excess = residuals.dosage_sums(dosages, Detail::Counts);
            sums.iter_mut().zip(excess).for_each(|(sums, excess)| sums.two = excess.count);
        }
        sums
    }

    /// For each block of variants, the part of each set's output that its task may write.
    fn split<'o, T>(
        &self,
        block: usize,
        outputs: impl Iterator<Item = (&'o [u32], &'o mut [T])>,
    ) -> Vec<Mutex<Vec<Part<'o, T>>>> {
        let mut outputs: Vec<_> = outputs.map(|(rows, out)| Part { rows, first: 0, out }).collect();
        let mut parts_before = |end: usize| {
            let take = |rest: &mut Part<'o, T>| {
                let near = &rest.rows[..block.min(rest.rows.len())];
                let rows;
                (rows, rest.rows) = rest.rows.split_at(near.partition_point(|&r| r < end as u32));
                let (first, terms) = (rest.first, rows.len() * self.coding.len());
                rest.first += terms;
                Part { rows, first, out: rest.out.split_off_mut(..terms).unwrap_or_default() }
            };
            Mutex::new(outputs.iter_mut().map(take).collect())
        };
        (0..self.view.variants()).step_by(block).map(|first| parts_before(first + block)).collect()
    }
}

struct Part<'a, T> {
    rows: &'a [u32],
    /// The index of the first term.
    first: usize,
    out: &'a mut [T],
}

#[inline(always)]
fn keep_excess(bytes: &mut [u8]) {
    for byte in bytes {
        *byte = if *byte == MISSING_DOSAGE { *byte } else { byte.saturating_sub(DOSAGE_UNIT) };
    }
}
