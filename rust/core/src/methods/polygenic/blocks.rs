//! A reference's LD in blocks. Unlike a band of a noisy matrix, blocks stay positive semidefinite.

use std::ops::Range;

use rayon::prelude::*;

use super::gibbs::Ld;
use crate::genotypes::View;
use crate::genotypes::kernels::gram::{Filled, correlations};
use crate::{Job, Result, vectorized};

const CHUNK: usize = 128;
/// The variants over which LD is sought when choosing the cuts, and the people who suffice for it.
const REACH: usize = 4 * CHUNK;
const PEOPLE: usize = 1024;
/// One place in so many is a candidate for a cut: the one that least LD crosses.
const SPACING: usize = 8;
/// What a pair within a block costs, beside the r^2 of a pair that is cut, for each unit of its
/// sampling variance. With enough people, what is left of the cost is time.
const PAIR_COST: f64 = 0.05;
const ENOUGH_PEOPLE: usize = 2500;

/// Cuts one chromosome into blocks of at most `largest` variants, where little LD crosses.
pub fn partition(view: &View, largest: usize, job: &Job) -> Result<Vec<Range<usize>>> {
    let (crossing, variants) = (crossing_ld(view, job)?, view.variants());
    let weakest = |first: usize| {
        (first..variants.min(first + SPACING)).min_by(|&a, &b| crossing[a].total_cmp(&crossing[b]))
    };
    let inner = (1..variants).step_by(SPACING).filter_map(weakest);
    let cuts: Vec<usize> = [0].into_iter().chain(inner).chain([variants]).collect();
    // For each cut: the least cost of the blocks before it, and the cut that begins the last one.
    let pair_cost = PAIR_COST / view.samples().min(ENOUGH_PEOPLE) as f64;
    let mut best = vec![(0.0, 0)];
    for (place, &cut) in cuts.iter().enumerate().skip(1) {
        let starts = (0..place).rev().take_while(|&start| cut - cuts[start] <= largest);
        let costs = starts
            .map(|start| (best[start].0 + pair_cost * ((cut - cuts[start]) as f64).powi(2), start));
        let (cost, start) = costs.min_by(|a, b| a.0.total_cmp(&b.0)).expect("cuts lie close");
        best.push((cost + crossing[cut], start));
    }
    let ends = std::iter::successors(Some(cuts.len() - 1), |&place| Some(best[place].1));
    let ends = ends.take_while(|&place| place > 0);
    let mut blocks: Vec<_> = ends.map(|place| cuts[best[place].1]..cuts[place]).collect();
    blocks.reverse();
    Ok(blocks)
}

/// For a cut before each variant, the sum of the r^2 that it would part, of those above chance.
fn crossing_ld(view: &View, job: &Job) -> Result<Vec<f64>> {
    let people = view.samples().min(PEOPLE);
    let view = view.select_samples((0..people).map(|person| person * view.samples() / people));
    let (variants, least) = (view.variants(), (20.0 / people as f32).min(0.5));
    let firsts = (0..variants).into_par_iter().step_by(CHUNK);
    let room = <(Filled, Filled, Vec<f32>)>::default;
    let parts = firsts.map_init(room, |(own, later, found), first| {
        // A pair adds its r^2 at its first variant, and takes it back at its second.
        let mut steps = vec![0.0f32; REACH];
        own.load(&view, first..variants.min(first + CHUNK))?;
        for next in (first..variants.min(first + REACH)).step_by(CHUNK) {
            later.load(&view, next..variants.min(next + CHUNK))?;
            correlations(own, later, found);
            vectorized!(_ => for (place, row) in found.chunks_mut(later.variants()).enumerate() {
                let from = if next == first { place + 1 } else { 0 };
                for (r, step) in row.iter_mut().zip(&mut steps[next - first..]).skip(from) {
                    *r = if *r * *r > least { *r * *r } else { 0.0 };
                    *step -= *r;
                }
                steps[place] += row[from..].iter().filter(|&&r2| r2 > 0.0).sum::<f32>();
            });
        }
        job.advance(own.variants()).map(|()| steps)
    });
    let mut crossing = vec![0.0; variants + 1];
    for (index, steps) in parts.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
        let places = crossing[index * CHUNK + 1..].iter_mut();
        places.zip(steps).for_each(|(sum, step)| *sum += f64::from(step));
    }
    (0..variants).for_each(|variant| crossing[variant + 1] += crossing[variant]);
    Ok(crossing)
}

/// The correlations of some variants, each multiplied by the `factors` of its two variants.
pub fn block_ld(view: &View, variants: Range<usize>, factors: &[f32], job: &Job) -> Result<Ld> {
    let (mut ld, mut found) = (Ld::new(variants.len())?, Vec::new());
    let mut chunks: Vec<Filled> = Vec::new();
    for first in variants.clone().step_by(CHUNK) {
        let mut own = Filled::default();
        own.load(view, first..variants.end.min(first + CHUNK))?;
        chunks.push(own);
        for (index, earlier) in chunks.iter().enumerate() {
            correlations(&chunks[chunks.len() - 1], earlier, &mut found);
            let rows = (first - variants.start..).zip(found.chunks(earlier.variants()));
            vectorized!(_ => for (left, row) in rows {
                for (right, &r) in (index * CHUNK..left).zip(row) {
                    ld.set(left, right, r * factors[left] * factors[right]);
                }
            });
        }
        job.check()?;
    }
    Ok(ld)
}
