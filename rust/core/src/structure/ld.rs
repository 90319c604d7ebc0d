//! Which neighbouring variants are in linkage disequilibrium, and greedy clumps of them.

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::pairs::{PairSums, Row, recode};
use crate::base::memory;
use crate::genotypes::kernels::gram::{Filled, correlations};
use crate::genotypes::{Planes, View};
use crate::{Job, Result, require, vectorized};

const BLOCK: usize = 256;
/// Every pair of two blocks of dosages is multiplied, so large ones would waste narrow windows.
const DOSAGE_BLOCK: usize = 48;
/// The bytes of later variants that meet a block together.
const CACHED: usize = 24 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    /// The squared correlation of allele counts, or of dosages.
    Genotypes,
    /// That of alleles on the likeliest haplotypes, assuming Hardy-Weinberg equilibrium.
    Haplotypes,
}

/// Each variant's partners. One graph serves any order of preference.
pub struct Links {
    starts: Vec<usize>,
    partners: Vec<u32>,
}

impl Links {
    /// Links variant `i` to those in `i + 1..ends[i]` whose r^2 with it is above `threshold`.
    pub fn find(
        view: &View,
        ends: &[u32],
        threshold: f64,
        measure: Measure,
        job: &Job,
    ) -> Result<Self> {
        let variants = view.variants();
        require!(ends.len() == variants, "each variant needs the end of its window");
        require!(ends.iter().all(|&end| end as usize <= variants), "a window is too long");
        job.expect(variants);
        let found = if view.has_dosages() && measure == Measure::Genotypes {
            by_blocks::<DosageBlock>(view, ends, threshold, measure, job)?
        } else {
            by_blocks::<CallBlock>(view, ends, threshold, measure, job)?
        };
        let mut starts = vec![0; variants + 1];
        found.iter().flatten().flatten().for_each(|&variant| starts[variant as usize] += 1);
        for variant in 0..variants {
            starts[variant + 1] += starts[variant];
        }
        let mut partners = memory::zeroed(starts[variants])?;
        for [left, right] in found.into_iter().flatten() {
            for (variant, partner) in [(left as usize, right), (right as usize, left)] {
                starts[variant] -= 1;
                partners[starts[variant]] = partner;
            }
        }
        Ok(Self { starts, partners })
    }

    /// In the given order, each variant that is still free takes its free partners. Returns every
    /// variant's index variant, or -1 if none took it.
    pub fn clump(&self, order: &[u32]) -> Result<Vec<i64>> {
        let mut leaders = vec![-1; self.starts.len() - 1];
        for &variant in order {
            let place = variant as usize;
            require!(place < leaders.len(), "a variant index is out of range");
            if leaders[place] < 0 {
                leaders[place] = i64::from(variant);
                for &partner in &self.partners[self.starts[place]..self.starts[place + 1]] {
                    if leaders[partner as usize] < 0 {
                        leaders[partner as usize] = i64::from(variant);
                    }
                }
            }
        }
        Ok(leaders)
    }
}

/// Adjacent variants, decoded.
trait Block: Default {
    fn size(view: &View) -> usize;
    fn load(&mut self, view: &View, first: usize, end: usize) -> Result<()>;
    /// The linked pairs of a variant of this block and a later one of the other.
    fn links(&self, later: &Self, ends: &[u32], threshold: f64, measure: Measure) -> Vec<[u32; 2]>;
}

fn by_blocks<B: Block>(
    view: &View,
    ends: &[u32],
    threshold: f64,
    measure: Measure,
    job: &Job,
) -> Result<Vec<Vec<[u32; 2]>>> {
    let (variants, size) = (view.variants(), B::size(view));
    let firsts = (0..variants).into_par_iter().step_by(size);
    let found = firsts.map_init(<[B; 2]>::default, |[own, later], first| {
        let last = variants.min(first + size);
        let reach = ends[first..last].iter().fold(0, |most, &end| most.max(end as usize));
        own.load(view, first, last)?;
        let mut links = own.links(own, ends, threshold, measure);
        for next in (last..reach).step_by(size) {
            later.load(view, next, reach.min(next + size))?;
            links.extend(own.links(later, ends, threshold, measure));
            job.check()?;
        }
        job.advance(last - first).map(|()| links)
    });
    found.collect()
}

/// A missing dosage counts as its variant's mean.
#[derive(Default)]
struct DosageBlock {
    dosages: Filled,
    first: usize,
}

impl Block for DosageBlock {
    fn size(_: &View) -> usize {
        DOSAGE_BLOCK
    }

    fn load(&mut self, view: &View, first: usize, end: usize) -> Result<()> {
        self.first = first;
        self.dosages.load(view, first..end)
    }

    fn links(&self, later: &Self, ends: &[u32], threshold: f64, _: Measure) -> Vec<[u32; 2]> {
        let (mut found, mut links) = (Vec::new(), Vec::new());
        correlations(&self.dosages, &later.dosages, &mut found);
        for (variant, row) in (self.first..).zip(found.chunks(later.dosages.variants())) {
            let window = variant + 1..ends[variant] as usize;
            let linked = (later.first..)
                .zip(row)
                .filter(|(other, r)| window.contains(other) && f64::from(**r).powi(2) > threshold);
            links.extend(linked.map(|(other, _)| [variant as u32, other as u32]));
        }
        links
    }
}

#[derive(Default)]
struct CallBlock {
    planes: Planes,
    first: usize,
    /// Of each variant with itself.
    sums: Vec<PairSums>,
}

impl Block for CallBlock {
    fn size(view: &View) -> usize {
        (16 * view.block_variants()).min(BLOCK)
    }

    fn load(&mut self, view: &View, first: usize, end: usize) -> Result<()> {
        view.decode(first..end, &mut self.planes)?;
        self.first = first;
        self.sums.clear();
        vectorized!(simd => {
            recode(simd, &mut self.planes, view.everyone());
            for variant in 0..end - first {
                let row = Row::of(&self.planes, variant);
                self.sums.push(PairSums::of(simd, row, row));
            }
        });
        Ok(())
    }

    fn links(&self, later: &Self, ends: &[u32], threshold: f64, measure: Measure) -> Vec<[u32; 2]> {
        let mut links = Vec::new();
        vectorized!(simd => self.link(simd, later, ends, threshold, measure, &mut links));
        links
    }
}

impl CallBlock {
    #[inline(always)]
    fn link<S: Simd>(
        &self,
        simd: S,
        later: &Self,
        ends: &[u32],
        threshold: f64,
        measure: Measure,
        links: &mut Vec<[u32; 2]>,
    ) {
        let (width, end) = ((CACHED / 128 / self.planes.lines()).max(4), later.sums.len());
        for part in (0..end).step_by(width) {
            for (place, own) in self.sums.iter().enumerate() {
                let (variant, row) = (self.first + place, Row::of(&self.planes, place));
                let from = (variant + 1).saturating_sub(later.first).max(part);
                let to = (ends[variant] as usize).saturating_sub(later.first).min(part + width);
                for other in from..to.min(end) {
                    let (its, other_row) = (&later.sums[other], Row::of(&later.planes, other));
                    let sums = if own.missing + its.missing > 0 {
                        PairSums::of(simd, row, other_row)
                    } else {
                        PairSums {
                            homozygous: [own.homozygous[0], its.homozygous[0]],
                            two: [own.two[0], its.two[0]],
                            missing: 0,
                            ..PairSums::of(simd, row, other_row)
                        }
                    };
                    let people = self.planes.samples() as f64 - f64::from(sums.missing);
                    let is_linked = match measure {
                        Measure::Genotypes => is_correlated(&sums, people, threshold),
                        Measure::Haplotypes => is_coupled(&sums, people, threshold),
                    };
                    if is_linked {
                        links.push([variant as u32, (later.first + other) as u32]);
                    }
                }
            }
        }
    }
}

/// The sums of x and of y.
#[inline(always)]
fn margins(sums: &PairSums) -> [f64; 2] {
    let sum = |row: usize| 2.0 * f64::from(sums.two[row]) - f64::from(sums.homozygous[row]);
    [sum(0), sum(1)]
}

#[inline(always)]
fn is_correlated(sums: &PairSums, people: f64, threshold: f64) -> bool {
    let [x, y] = margins(sums);
    let spread = |row: usize, sum: f64| people * f64::from(sums.homozygous[row]) - sum * sum;
    (people * sums.product() - x * y).powi(2) > threshold * spread(0, x) * spread(1, y)
}

/// Only double heterozygotes hide their phase. EM from each end of what they allow reaches the
/// lowest and the highest stationary point, and the likelier one is the maximum. It stops as
/// soon as the two ends agree on the answer.
#[inline(always)]
fn is_coupled(sums: &PairSums, people: f64, threshold: f64) -> bool {
    let [x, y] = margins(sums);
    let homozygous = f64::from(sums.homozygous[0] + sums.homozygous[1] - sums.both_homozygous);
    let (hidden, first, second) = (people - homozygous, people + x, people + y);
    let both = (sums.product() + x + y + people - hidden) / 2.0;
    let (first_only, second_only) = (first - both - hidden, second - both - hidden);
    let neither = 2.0 * (people - hidden) - both - first_only - second_only;
    let counts = |coupled: f64| {
        let apart = hidden - coupled;
        [both + coupled, neither + coupled, first_only + apart, second_only + apart]
    };
    let spread = first * (2.0 * people - first) * second * (2.0 * people - second);
    let (independent, reach) = (first * second, (threshold * spread).sqrt());
    let side = |coupled: f64| {
        let excess = 2.0 * people * (both + coupled) - independent;
        i8::from(excess > reach) - i8::from(excess < -reach)
    };
    let (mut ends, mut bounds) = ([0.001 * hidden, 0.999 * hidden], [0.0, hidden]);
    for _ in 0..1000 {
        if side(bounds[0]) == side(bounds[1]) {
            return side(bounds[0]) != 0;
        }
        let before = ends;
        ends = ends.map(|coupled| {
            let [a, b, c, d] = counts(coupled);
            hidden * a * b / (a * b + c * d)
        });
        // A run never turns back, so one that moves inward is a bound.
        bounds[0] = if ends[0] > before[0] { ends[0] } else { bounds[0] };
        bounds[1] = if ends[1] < before[1] { ends[1] } else { bounds[1] };
        if (ends[0] - before[0]).abs().max((ends[1] - before[1]).abs()) < 1e-8 * people {
            break;
        }
    }
    let log_likelihood = |coupled: f64| {
        let [a, b, c, d] = counts(coupled);
        let terms = [(both, a), (neither, b), (first_only, c), (second_only, d)];
        let terms = terms.into_iter().chain([(hidden, a * b + c * d)]);
        terms.filter(|(seen, _)| *seen > 0.0).map(|(seen, size)| seen * size.ln()).sum::<f64>()
    };
    side(ends[usize::from(log_likelihood(ends[0]) <= log_likelihood(ends[1]))]) != 0
}
