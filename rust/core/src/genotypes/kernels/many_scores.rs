//! Many linear scores in one pass over the genotypes.

use rayon::prelude::*;

use super::scoring::{Contributions, add_dosages};
use crate::base::memory;
use crate::genotypes::{StoreBuffers, View};
use crate::{Job, Result, require, vectorized};

/// The variants of one task.
const CHUNK: usize = 2048;

/// One score's terms.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// Places in the view, in rising order. One may be repeated.
    pub variants: &'a [u32],
    pub contributions: &'a [Contributions],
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
    for wave in firsts.chunks(rayon::current_num_threads()) {
        let parts = wave.par_iter().map(|&first| sum_chunk(view, first, scores, job));
        for part in parts.collect::<Result<Vec<_>>>()? {
            totals.iter_mut().zip(part).for_each(|(total, sum)| *total += sum);
        }
    }
    Ok(totals)
}

fn sum_chunk(view: &View, first: usize, scores: &[Terms], job: &Job) -> Result<Vec<f64>> {
    let mut sums = memory::zeroed::<f64>(scores.len() * view.samples())?;
    let (mut buffers, mut dosages) = (StoreBuffers::default(), memory::zeroed(view.samples())?);
    for variant in first..view.variants().min(first + CHUNK) {
        view.exact_dosages(variant, &mut buffers, &mut dosages)?;
        for (terms, sums) in scores.iter().zip(sums.chunks_mut(view.samples().max(1))) {
            let place = |end: usize| terms.variants.partition_point(|&v| (v as usize) < end);
            for amounts in &terms.contributions[place(variant)..place(variant + 1)] {
                vectorized!(_ => add_dosages(&dosages, amounts, sums));
            }
        }
        job.advance(1)?;
    }
    Ok(sums)
}
