//! Many linear scores in one pass over the genotypes.
//!
//! Additive terms of the scores that use most variants make a dense product of matrices. Other
//! terms are added one by one. Sums are in double precision, and in an order that depends on
//! neither the other samples nor the thread count.

use bytemuck::Zeroable;
use fearless_simd::{f64x8, prelude::*};
use rayon::prelude::*;

use super::scoring::{Contributions, add_dosages};
use crate::base::memory;
use crate::genotypes::{StoreBuffers, View};
use crate::{Job, Result, require, vectorized};

/// The variants of one task, and the most of them that are multiplied together.
const CHUNK: usize = 2048;
const BLOCK: usize = 96;
/// The samples and the scores whose sums are held in registers.
const STRIP: usize = 32;
const GROUP: usize = 4;
/// A term that is added by itself costs about as much as this many in the product.
const TERM_COST: usize = 6;

#[derive(Clone, Copy, Zeroable)]
#[repr(align(64))]
struct Strip([f64; STRIP]);

/// One score's terms.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// Places in the view, in rising order. One may be repeated.
    pub variants: &'a [u32],
    pub contributions: &'a [Contributions],
}

impl<'a> Terms<'a> {
    /// Removes and returns the terms of the variants before `end`.
    fn take_before(&mut self, end: usize) -> Self {
        let count = self.variants.partition_point(|&variant| (variant as usize) < end);
        let (variants, contributions) =
            (self.variants.split_at(count), self.contributions.split_at(count));
        *self = Self { variants: variants.1, contributions: contributions.1 };
        Self { variants: variants.0, contributions: contributions.0 }
    }
}

/// Scores x samples.
pub fn score_many(view: &View, scores: &[Terms], job: &Job) -> Result<Vec<f64>> {
    for Terms { variants, contributions } in scores {
        require!(variants.len() == contributions.len(), "each variant needs its contributions");
        let is_inside = variants.last().is_none_or(|&last| (last as usize) < view.variants());
        require!(variants.is_sorted() && is_inside, "a score's variants must rise within the view");
    }
    job.expect(view.variants());
    let mut totals = memory::zeroed::<f64>(scores.len() * view.samples())?;
    let firsts: Vec<usize> = (0..view.variants()).step_by(CHUNK).collect();
    // A wave's partial sums wait in memory until they can be added in order.
    let per_wave = ((4 << 20) / totals.len().max(1)).max(rayon::current_num_threads());
    for wave in firsts.chunks(per_wave).filter(|_| !scores.is_empty() && view.samples() > 0) {
        let parts = wave.par_iter().map(|&first| sum_chunk(view, first, scores, job));
        for part in parts.collect::<Result<Vec<_>>>()? {
            totals.iter_mut().zip(part).for_each(|(total, sum)| *total += sum);
        }
    }
    Ok(totals)
}

fn sum_chunk(view: &View, first: usize, scores: &[Terms], job: &Job) -> Result<Vec<f64>> {
    let (samples, end) = (view.samples(), view.variants().min(first + CHUNK));
    let mut left = scores.to_vec();
    left.iter_mut().for_each(|terms| _ = terms.take_before(first));
    let is_dense = |&score: &usize| {
        let own = { left[score] }.take_before(end).contributions.iter();
        TERM_COST * own.filter(|amounts| !is_flat(amounts)).count() >= end - first
    };
    let mut product = Product::new(samples, (0..scores.len()).filter(is_dense).collect())?;
    let mut sums = memory::zeroed::<f64>(scores.len() * samples)?;
    // What each score adds for a person with no copies, in the terms that leave that out.
    let (mut constants, mut buffers) = (vec![0.0; scores.len()], StoreBuffers::default());
    for start in (first..end).step_by(product.block) {
        let count = product.block.min(end - start);
        for (row, variant) in product.dosages.chunks_mut(product.width).zip(start..start + count) {
            view.exact_dosages(variant, &mut buffers, &mut row[..samples])?;
        }
        vectorized!(simd => {
            product.begin_block(count);
            for (score, (terms, sums)) in left.iter_mut().zip(sums.chunks_mut(samples)).enumerate() {
                let (terms, column) = (terms.take_before(start + count), product.scores.binary_search(&score));
                for (&variant, amounts) in terms.variants.iter().zip(terms.contributions) {
                    let row = variant as usize - start;
                    let [zero, one, _, missing] = *amounts;
                    match column {
                        _ if is_flat(amounts) => {}
                        Ok(column) if is_additive(amounts) => {
                            product.weights[column / GROUP][row][column % GROUP] += one - zero;
                        }
                        _ => {
                            add_dosages(product.row(row), amounts, sums);
                            continue;
                        }
                    }
                    constants[score] += zero;
                    product.missing[row].iter().for_each(|&s| sums[s as usize] += missing - zero);
                }
            }
            #[cfg(target_arch = "x86_64")]
            if simd.level().as_avx512().is_some() {
                return product.multiply::<_, 4>(simd, count);
            }
            product.multiply::<_, 1>(simd, count);
        });
        job.advance(count)?;
    }
    product.add_to(&mut sums);
    for (sums, constant) in sums.chunks_mut(samples).zip(constants) {
        sums.iter_mut().for_each(|sum| *sum += constant);
    }
    Ok(sums)
}

/// Whether only a missing call makes a difference, as in a count of the calls.
#[inline(always)]
fn is_flat(&[zero, one, two, _]: &Contributions) -> bool {
    zero == one && one == two
}

/// To within the rounding of its three amounts.
#[inline(always)]
fn is_additive(&[zero, one, two, _]: &Contributions) -> bool {
    (zero + two - 2.0 * one).abs() <= 4.0 * f64::EPSILON * (zero.abs() + two.abs())
}

/// A block of dosages times the weights of the dense scores. A missing call counts as no copy.
struct Product {
    samples: usize,
    /// The score of each column.
    scores: Vec<usize>,
    block: usize,
    /// The block's rows, each padded to `width`.
    dosages: Vec<f32>,
    width: usize,
    /// For each row, the samples with a missing call.
    missing: Vec<Vec<u32>>,
    /// For each group of columns, each row's weights.
    weights: Vec<[[f64; GROUP]; BLOCK]>,
    /// Strip by strip, each group's sums.
    sums: Vec<[Strip; GROUP]>,
}

impl Product {
    fn new(samples: usize, scores: Vec<usize>) -> Result<Self> {
        let (width, groups) = (samples.next_multiple_of(STRIP), scores.len().div_ceil(GROUP));
        let block = ((8 << 20) / width).clamp(8, BLOCK);
        Ok(Self {
            dosages: memory::zeroed(block * width)?,
            missing: vec![Vec::new(); block],
            weights: memory::zeroed(groups)?,
            sums: memory::zeroed(width / STRIP * groups)?,
            samples,
            scores,
            block,
            width,
        })
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[f32] {
        &self.dosages[row * self.width..][..self.samples]
    }

    #[inline(always)]
    fn begin_block(&mut self, rows: usize) {
        self.weights.fill([[0.0; GROUP]; BLOCK]);
        for (dosages, missing) in self.dosages.chunks(self.width).zip(&mut self.missing).take(rows)
        {
            missing.clear();
            if !dosages.iter().fold(false, |is_any, dosage| is_any | dosage.is_nan()) {
                continue;
            }
            for (strip, first) in dosages.as_chunks::<STRIP>().0.iter().zip((0..).step_by(STRIP)) {
                let mut bits =
                    (0..STRIP).fold(0u32, |bits, s| bits | u32::from(strip[s].is_nan()) << s);
                while bits != 0 {
                    missing.push(first + bits.trailing_zeros());
                    bits &= bits - 1;
                }
            }
        }
    }

    /// `VECTORS` of a strip's four are summed at a time, as the registers allow.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "iterators over arrays send the sums to memory")]
    fn multiply<S: Simd, const VECTORS: usize>(&mut self, simd: S, rows: usize) {
        let mut strips = [Strip::zeroed(); BLOCK];
        for (strip, sums) in self.sums.chunks_mut(self.weights.len().max(1)).enumerate() {
            for (to, row) in strips[..rows].iter_mut().zip(self.dosages.chunks(self.width)) {
                for (to, &dosage) in to.0.iter_mut().zip(&row.as_chunks::<STRIP>().0[strip]) {
                    *to = f64::from(if dosage.is_nan() { 0.0 } else { dosage });
                }
            }
            for (sums, weights) in sums.iter_mut().zip(&self.weights) {
                for first in (0..STRIP / 8).step_by(VECTORS) {
                    let mut totals = [[f64x8::splat(simd, 0.0); VECTORS]; GROUP];
                    for column in 0..GROUP {
                        for at in 0..VECTORS {
                            totals[column][at] = vector(simd, &sums[column], first + at);
                        }
                    }
                    for (dosages, weights) in strips[..rows].iter().zip(weights) {
                        for column in 0..GROUP {
                            for at in 0..VECTORS {
                                let total = &mut totals[column][at];
                                *total = vector(simd, dosages, first + at)
                                    .mul_add(weights[column], *total);
                            }
                        }
                    }
                    for column in 0..GROUP {
                        for at in 0..VECTORS {
                            sums[column].0.as_chunks_mut().0[first + at] =
                                totals[column][at].to_array();
                        }
                    }
                }
            }
        }
    }

    fn add_to(&self, sums: &mut [f64]) {
        for (column, score) in self.scores.iter().enumerate() {
            let strips = self.sums[column / GROUP..].iter().step_by(self.weights.len());
            for (sums, strip) in
                sums[score * self.samples..][..self.samples].chunks_mut(STRIP).zip(strips)
            {
                sums.iter_mut().zip(strip[column % GROUP].0).for_each(|(sum, part)| *sum += part);
            }
        }
    }
}

#[inline(always)]
fn vector<S: Simd>(simd: S, strip: &Strip, place: usize) -> f64x8<S> {
    f64x8::load_array_ref(simd, &strip.0.as_chunks().0[place])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::kernels::scoring::score;
    use crate::genotypes::testing::{dosage_view_of, random_counts, random_dosages, view_of};

    #[test]
    fn each_score_is_what_it_is_alone_and_does_not_depend_on_other_samples() {
        let (samples, variants, job) = (70, CHUNK + 99, &Job::default());
        let places = |step: usize| (0..2 * variants as u32).step_by(step).map(|v| v / 2).collect();
        let places: [Vec<u32>; 7] = [1, 2, 2, 3, 5, 40, 9999].map(places);
        let amounts = |(term, score): (usize, usize)| {
            let [a, b, c] = [0, 1, 2].map(|k| ((3 * term + 7 * score + k) as f64).cos());
            let b = if term % 7 == 0 { 0.0 } else { b };
            [a, a + b, if term % 9 == 0 { a } else { a + 2.0 * b }, c]
        };
        let amounts: [Vec<_>; 7] =
            std::array::from_fn(|s| (0..places[s].len()).map(|t| amounts((t, s))).collect());
        let scores: [_; 7] =
            std::array::from_fn(|s| Terms { variants: &places[s], contributions: &amounts[s] });
        let calls = view_of(&random_counts(samples, variants, 0.1, 4));
        for view in [calls, dosage_view_of(&random_dosages(samples, variants, 0.1, 4))] {
            at_each_level(|| {
                let together = score_many(&view, &scores, job).unwrap();
                let last = score_many(&view.select_samples([samples - 1]), &scores, job).unwrap();
                for ((terms, found), last) in scores.iter().zip(together.chunks(samples)).zip(last)
                {
                    let own = view.select_variants(terms.variants.iter().map(|&v| v as usize));
                    let alone = score(&own, terms.contributions, job).unwrap();
                    assert!(
                        found.iter().zip(alone).all(|(found, alone)| (found - alone).abs() < 1e-10)
                    );
                    assert_eq!(found[samples - 1], last);
                }
            });
        }
    }
}
