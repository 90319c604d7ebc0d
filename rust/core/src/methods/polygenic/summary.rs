//! The sampler on a GWAS's z-scores, with the LD of a reference cohort.

use std::ops::Range;

use rayon::prelude::*;

use super::blocks::{block_ld, partition};
use super::consistency::{Expectation, Neighbourhood, flip_share};
use super::gibbs::{Block, Conditional, Effect, LANES, Ld, scale_effects};
use super::mixture::{Mixture, Tally};
use super::{Posterior, Schedule};
use crate::base::memory;
use crate::base::random::{Stream, stream};
use crate::genotypes::View;
use crate::{Job, Result, require, vectorized};

/// Blocks are kept small enough for all of them to fit in this many bytes, within these sizes.
const LD_BYTES: usize = 2 << 30;
const BLOCK_LIMITS: [usize; 2] = [256, 2048];
/// Effects whose squares sum to so many times the variance that they explain are cancelling each
/// other, to fit an error of the LD. Under the slack they may do so by chance.
const CANCELLATION: f64 = 10.0;
const SLACK: f64 = 500.0;
/// The sweeps in which a block that has been started again catches up.
const RESTART_SWEEPS: usize = 30;

/// One value for each of the view's variants, which are in the order of the genome.
pub struct Gwas<'a> {
    /// The marginal correlation with the trait, times the root of the sample size.
    pub z: &'a [f64],
    pub sizes: &'a [f64],
    pub chromosomes: &'a [u32],
    /// The sample size of a variant that everyone in the study has.
    pub full_size: f64,
}

pub struct Fit {
    /// Its weights are in standard deviations of the trait for one of the variant.
    pub posterior: Posterior,
    pub expectations: Vec<Expectation>,
    pub blocks: usize,
    /// Those in which a chain diverged, and whose LD was therefore shrunk.
    pub shrunk_blocks: usize,
}

pub fn regress(view: &View, gwas: &Gwas, schedule: Schedule, job: &Job) -> Result<Fit> {
    schedule.check()?;
    require!(schedule.chains <= LANES, "summary statistics take at most {LANES} chains");
    let lengths = [gwas.z.len(), gwas.sizes.len(), gwas.chromosomes.len()];
    require!(lengths == [view.variants(); 3], "each variant needs its statistics");
    let is_sound = |(z, &size): (&f64, &f64)| z.abs() < 1e6 && size > 0.0 && size.is_finite();
    require!(gwas.z.iter().zip(gwas.sizes).all(is_sound), "a z-score or sample size is absurd");
    job.expect(view.variants() * (2 + schedule.sweeps()));
    let mut regions = regions(view, gwas, schedule, job)?;

    let used = regions.iter().flat_map(|region| &region.lanes).filter(|&&lanes| lanes > 0).count();
    let mut rngs: Vec<_> =
        (0..schedule.chains as u64).map(|c| stream(schedule.seed, "chain", c)).collect();
    let start = |rng| Mixture::start(gwas.full_size, used as f64, rng);
    let mut mixtures: Vec<_> = rngs.iter_mut().map(start).collect();
    let traces = vec![0.0; schedule.chains * schedule.sweeps()];
    let mut posterior =
        Posterior { heritability: traces.clone(), polygenicity: traces, ..Default::default() };
    let mut factors = [1.0; LANES];
    for sweep in 0..schedule.sweeps() {
        let stale = mixtures.iter_mut().map(Mixture::take_staleness).filter(|&is| is).count();
        regions.par_iter_mut().try_for_each(|region| {
            if stale > 0 {
                region.renew_estimates();
            }
            region.advance(&mixtures, factors, sweep >= schedule.burn_in);
            job.advance(region.ld.size)
        })?;
        for (lane, (mixture, rng)) in mixtures.iter_mut().zip(&mut rngs).enumerate() {
            let (mut tally, [mut with_trait, mut with_itself, mut explained]) =
                (Tally::default(), [0.0; 3]);
            for region in &regions {
                let sums = &region.sums[lane];
                tally.add(&region.tallies[lane]);
                with_trait += sums.with_trait / region.noise(lane);
                with_itself += sums.explained / region.noise(lane);
                explained += sums.explained;
            }
            mixture.update(&tally, schedule.is_adapting(sweep), rng);
            let factor = mixture.rescale(with_trait, with_itself, rng);
            factors[lane] = factor as f32;
            let place = lane * schedule.sweeps() + sweep;
            posterior.heritability[place] = factor * factor * explained / gwas.full_size;
            posterior.polygenicity[place] = tally.polygenicity();
        }
    }
    for region in &regions {
        let share = 1.0 / (schedule.chains * region.kept) as f64;
        let mean = |sums: &[f32; LANES]| share * f64::from(sums.iter().sum::<f32>());
        for (effect, &size) in region.effects.iter().zip(&gwas.sizes[region.variants.clone()]) {
            posterior.weights.push(mean(&effect.means) / size.max(gwas.full_size).sqrt());
            posterior.inclusion.push(mean(&effect.inclusions));
        }
    }
    Ok(Fit {
        posterior,
        expectations: regions.iter().flat_map(|region| &region.expectations).copied().collect(),
        blocks: regions.len(),
        shrunk_blocks: regions.iter().filter(|region| region.is_shrunk).count(),
    })
}

fn regions<'a>(
    view: &View,
    gwas: &Gwas<'a>,
    schedule: Schedule,
    job: &Job,
) -> Result<Vec<Region<'a>>> {
    let largest = (LD_BYTES / 2 / view.variants().max(1)).clamp(BLOCK_LIMITS[0], BLOCK_LIMITS[1]);
    let (mut regions, mut first) = (Vec::new(), 0);
    for chromosome in gwas.chromosomes.chunk_by(|a, b| a == b) {
        let own = view.select_variants(first..first + chromosome.len());
        let found = partition(&own, largest, job)?.into_par_iter().map(|block| {
            Region::new(view, gwas, first + block.start..first + block.end, schedule, job)
        });
        regions.extend(found.collect::<Result<Vec<_>>>()?);
        first += chromosome.len();
    }
    let found =
        regions.par_iter().map(|own| job.check().map(|()| own.neighbourhood().predictions()));
    let found = found.collect::<Result<Vec<_>>>()?;
    let flipped = flip_share(found.iter().flatten());
    regions.par_iter_mut().zip(found).try_for_each(|(region, found)| {
        region.expectations = region.neighbourhood().judge(found, flipped);
        for (lanes, own) in region.lanes.iter_mut().zip(&region.expectations) {
            *lanes = if own.is_contradicted { 0 } else { u8::MAX >> (LANES - schedule.chains) };
        }
        job.check()
    })?;
    Ok(regions)
}

/// Of one chain's effects in one region.
#[derive(Clone, Copy, Default)]
struct Sums {
    squares: f64,
    with_trait: f64,
    explained: f64,
}

/// A block of LD, and the state of every chain in it.
struct Region<'a> {
    variants: Range<usize>,
    z: &'a [f64],
    ld: Ld,
    reference_size: f64,
    shrinkage: f32,
    is_shrunk: bool,
    expectations: Vec<Expectation>,
    lanes: Vec<u8>,
    estimates: Vec<f32>,
    effects: Vec<Effect>,
    rngs: [Stream; LANES],
    kept: usize,
    tallies: [Tally; LANES],
    sums: [Sums; LANES],
}

impl<'a> Region<'a> {
    fn new(
        view: &View,
        gwas: &Gwas<'a>,
        variants: Range<usize>,
        schedule: Schedule,
        job: &Job,
    ) -> Result<Self> {
        // Two variants that were tested on different people share less of their noise.
        let overlap = |size: &f64| (size / gwas.full_size).min(1.0).sqrt() as f32;
        let overlaps: Vec<_> = gwas.sizes[variants.clone()].iter().map(overlap).collect();
        let (ld, z) =
            (block_ld(view, variants.clone(), &overlaps, job)?, &gwas.z[variants.clone()]);
        // A reference cannot tell a correlation from 1 more finely than by a few of its people.
        let shrinkage = (0.002 + 5.0 / view.samples() as f32).min(0.5);
        let number = |lane: usize| (variants.start * LANES + lane) as u64;
        let mut region = Self {
            z,
            reference_size: view.samples() as f64,
            shrinkage,
            is_shrunk: false,
            lanes: vec![0; ld.size],
            expectations: Vec::new(),
            estimates: memory::zeroed(LANES * ld.stride())?,
            effects: memory::zeroed(ld.size)?,
            rngs: std::array::from_fn(|lane| stream(schedule.seed, "region", number(lane))),
            kept: 0,
            tallies: Default::default(),
            sums: Default::default(),
            variants,
            ld,
        };
        region.restart();
        job.advance(region.ld.size).map(|()| region)
    }

    fn neighbourhood(&self) -> Neighbourhood<'_> {
        Neighbourhood { ld: &self.ld, coupling: 1.0 - self.shrinkage, z: self.z }
    }

    fn restart(&mut self) {
        self.effects.fill(Effect::default());
        self.renew_estimates();
        (self.kept, self.sums) = Default::default();
    }

    fn renew_estimates(&mut self) {
        let coupling = 1.0 - self.shrinkage;
        let chains = self.estimates.chunks_mut(self.ld.stride()).enumerate();
        vectorized!(simd => for (lane, estimates) in chains {
            estimates.iter_mut().zip(self.z).for_each(|(estimate, &z)| *estimate = z as f32);
            for (variant, effect) in self.effects.iter().enumerate() {
                if effect.drawn[lane] != 0.0 {
                    self.ld.subtract_row(simd, variant, coupling * effect.drawn[lane], estimates);
                }
            }
        });
    }

    /// The variance of a z-score: its own, and that from the reference's error in the LD.
    fn noise(&self, lane: usize) -> f64 {
        1.0 + self.sums[lane].explained.max(0.0) / self.reference_size
    }

    /// Scales the effects, and sweeps. If a chain diverges, all start again under weaker LD, and
    /// what they had kept is dropped. That ends, since shrunk LD bounds how far effects can cancel.
    fn advance(&mut self, mixtures: &[Mixture], factors: [f32; LANES], keep: bool) {
        scale_effects(&mut self.effects, factors);
        for (estimates, factor) in self.estimates.chunks_mut(self.ld.stride()).zip(factors) {
            for (estimate, &z) in estimates.iter_mut().zip(self.z) {
                *estimate += (1.0 - factor) * (z as f32 - *estimate);
            }
        }
        self.sweep(mixtures, keep);
        let has_diverged = |sums: &Sums| sums.squares > CANCELLATION * sums.explained + SLACK;
        while self.sums.iter().any(has_diverged) && self.shrinkage < 0.5 {
            (self.shrinkage, self.is_shrunk) = (2.0 * self.shrinkage + 0.01, true);
            self.restart();
            (0..RESTART_SWEEPS).for_each(|_| self.sweep(mixtures, false));
            self.sweep(mixtures, keep);
        }
    }

    fn sweep(&mut self, mixtures: &[Mixture], keep: bool) {
        let given = Conditional::new(
            mixtures.iter().enumerate().map(|(lane, &own)| (own, self.noise(lane))),
        );
        let Self { ld, estimates, effects, lanes, rngs, .. } = self;
        let mut block =
            Block { ld, coupling: 1.0 - self.shrinkage, estimates, effects, lanes, rngs };
        self.tallies = vectorized!(simd => block.sweep(simd, &given, keep));
        self.kept += usize::from(keep);
        let mut sums = [[0.0f32; LANES]; 3];
        vectorized!(_ => for (place, (effect, &z)) in effects.iter().zip(self.z).enumerate() {
            for (lane, &drawn) in effect.drawn.iter().enumerate() {
                sums[0][lane] += drawn * drawn;
                sums[1][lane] += drawn * z as f32;
                sums[2][lane] += drawn * (z as f32 - estimates[lane * ld.stride() + place] + drawn);
            }
        });
        self.sums = std::array::from_fn(|lane| {
            let [squares, with_trait, explained] = sums.map(|sums| f64::from(sums[lane]));
            Sums { squares, with_trait, explained }
        });
    }
}
