//! The sampler on genotypes. One pass over them serves the chains of several traits or folds.
//!
//! A block's estimates come from each chain's own residuals, and the draws within the block then
//! move each other through its LD. That LD is the whole view's, so a trait of only some of its
//! people has exact residuals and scales, and LD that is off by its sampling error.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::Simd;
use rayon::prelude::*;

use super::gibbs::{Block, Conditional, Effect, LANES, Ld, scale_effects};
use super::mixture::{Mixture, Tally, Variance};
pub use super::residuals::Trait;
use super::residuals::{Adjusted, Change, Residuals};
use super::{Posterior, Schedule};
use crate::base::memory;
use crate::base::random::{Stream, stream};
use crate::genotypes::kernels::gram::{Bytes, Filled, byte_products, correlations};
use crate::genotypes::{DOSAGE_UNIT, Line, View};
use crate::stats::dense::dot;
use crate::{Job, Result, require, vectorized};

const BLOCK: usize = 64;
const NOISE_PRIOR: Variance = Variance { degrees: 2.0, centre: 0.7 };
/// In copies. A variant that varies less than half a carrier would get an absurd weight.
const LEAST_SQUARES: f64 = 0.4;

/// The posterior of each trait, with weights for one copy in the trait's units. It does not depend
/// on the other traits.
pub fn regress(
    view: &View,
    traits: &[Trait],
    schedule: Schedule,
    job: &Job,
) -> Result<Vec<Posterior>> {
    schedule.check()?;
    let is_whole = |given: &Trait| given.variants.is_none_or(|used| used.len() == view.variants());
    require!(traits.iter().all(is_whole), "a trait needs a flag for each variant");
    let adjusted = traits.iter().map(|&given| Adjusted::new(given, view.samples()));
    let adjusted = adjusted.collect::<Result<Vec<_>>>()?;
    // The LD of everyone is too far from that of a minority.
    let shares_ld = |adjusted: &&Adjusted| 2 * adjusted.values.len() >= view.samples();
    let shared: Vec<_> = adjusted.iter().filter(shares_ld).collect();
    let mut found = regress_together(view, &shared, schedule, job)?.into_iter();
    let each = adjusted.iter().map(|adjusted| {
        if shares_ld(&adjusted) {
            return Ok(found.next().unwrap_or_default());
        }
        let own = view.select_samples(adjusted.given.people.iter().map(|&person| person as usize));
        let people: Vec<_> = (0..own.samples() as u32).collect();
        Ok(regress(&own, &[Trait { people: &people, ..adjusted.given }], schedule, job)?.remove(0))
    });
    each.collect()
}

fn regress_together(
    view: &View,
    traits: &[&Adjusted],
    schedule: Schedule,
    job: &Job,
) -> Result<Vec<Posterior>> {
    if traits.is_empty() {
        return Ok(Vec::new());
    }
    let chains: Vec<_> = (0..traits.len() * schedule.chains).collect();
    let passes = chains.len().div_ceil(LANES).next_multiple_of(rayon::current_num_threads());
    let passes = chains.chunks(chains.len().div_ceil(passes).max(2)).collect::<Vec<_>>();
    job.expect(view.variants() * (1 + passes.len() * schedule.sweeps()));
    let firsts = (0..view.variants()).into_par_iter().step_by(BLOCK);
    let stretches = firsts.map_init(Filled::default, |filled, first| {
        let stretch =
            Stretch::new(view, first..view.variants().min(first + BLOCK), traits, filled)?;
        job.advance(stretch.ld.size).map(|()| stretch)
    });
    let stretches = stretches.collect::<Result<Vec<_>>>()?;
    let mut posteriors: Vec<_> = traits.iter().map(|_| Posterior::default()).collect();
    for wave in passes.chunks(rayon::current_num_threads()) {
        let done = wave.par_iter().map(|chains| {
            let mut pass = Pass::new(view, traits, &stretches, chains, schedule)?;
            (0..schedule.sweeps()).try_for_each(|sweep| pass.sweep(sweep, job)).map(|()| pass)
        });
        done.collect::<Result<Vec<_>>>()?.iter().for_each(|pass| pass.add_to(&mut posteriors));
    }
    Ok(posteriors)
}

/// Of a variant's bytes among one trait's people: their mean, and the inverse of their centred
/// length. That is 0 if the variant takes no part.
#[derive(Clone, Copy)]
struct Standard {
    mean: f32,
    scale: f32,
}

/// What every sweep needs to know of a block of variants.
struct Stretch {
    variants: Range<usize>,
    ld: Ld,
    /// Traits x variants.
    standards: Vec<Standard>,
}

impl Stretch {
    fn new(
        view: &View,
        variants: Range<usize>,
        traits: &[&Adjusted],
        filled: &mut Filled,
    ) -> Result<Self> {
        filled.load(view, variants.clone())?;
        let (size, mut found) = (variants.len(), Vec::new());
        let mut ld = Ld::new(size)?;
        correlations(filled, filled, &mut found);
        (0..size).for_each(|a| (0..a).for_each(|b| ld.set(a, b, found[a * size + b])));

        let members: Vec<_> = traits.iter().map(|adjusted| adjusted.members()).collect();
        let mut squares = memory::zeroed::<Line>(2 * filled.groups())?;
        let (low, high) = cast_slice_mut::<_, Bytes>(&mut squares).split_at_mut(filled.groups());
        let mut standards = vec![Standard { mean: 0.0, scale: 0.0 }; traits.len() * size];
        let mut sums = vec![0; 3 * traits.len()];
        for (place, variant) in variants.clone().enumerate() {
            let halves = low.as_flattened_mut().iter_mut().zip(high.as_flattened_mut());
            let bytes = filled.row(place).as_flattened();
            vectorized!(_ => for ((low, high), &byte) in halves.zip(bytes) {
                [*low, *high] = u16::from(byte).pow(2).to_le_bytes();
            });
            byte_products(&[filled.row(place), low, high], &members, &mut sums);
            for (index, adjusted) in traits.iter().enumerate() {
                // A member's byte counts as -1.
                let [sum, low, high] =
                    [0, 1, 2].map(|row| -sums[row * traits.len() + index] as f64);
                let mean = sum / adjusted.values.len() as f64;
                let squares = low + 256.0 * high - mean * sum;
                let is_used = adjusted.given.variants.is_none_or(|used| used[variant])
                    && squares > LEAST_SQUARES * f64::from(DOSAGE_UNIT).powi(2);
                let scale = if is_used { squares.powf(-0.5) as f32 } else { 0.0 };
                standards[index * size + place] = Standard { mean: mean as f32, scale };
            }
        }
        Ok(Self { variants, ld, standards })
    }

    fn standards(&self, index: usize) -> &[Standard] {
        &self.standards[index * self.ld.size..][..self.ld.size]
    }
}

struct Chain<'a> {
    /// The trait, and its place among the traits.
    adjusted: &'a Adjusted<'a>,
    index: usize,
    residuals: Residuals,
    /// Those that this sweep is summing anew, if it is.
    renewed: Option<Residuals>,
    mixture: Mixture,
    noise: f64,
    heritability: Vec<f64>,
    polygenicity: Vec<f64>,
}

impl Chain<'_> {
    /// Refits the covariates and draws all but the effects, which are to be scaled by the result.
    fn finish_sweep(&mut self, tally: &Tally, is_adapting: bool, rng: &mut Stream) -> f64 {
        let (adjusted, values) = (self.adjusted, &self.adjusted.values);
        let mut fitted = self.renewed.take().as_ref().unwrap_or(&self.residuals).get(adjusted);
        adjusted.project(&mut fitted);
        fitted.iter_mut().zip(values).for_each(|(fitted, value)| *fitted = value - *fitted);
        self.mixture.update(tally, is_adapting, rng);
        let (with_trait, with_itself) = (dot(&fitted, values), dot(&fitted, &fitted));
        let factor = match tally.polygenicity() > 0.0 {
            true => self.mixture.rescale(with_trait / self.noise, with_itself / self.noise, rng),
            false => 1.0,
        };
        let rest: Vec<_> = values.iter().zip(&fitted).map(|(y, g)| y - factor * g).collect();
        self.residuals.set(adjusted, &rest);
        self.noise = NOISE_PRIOR.draw(dot(&rest, &rest), adjusted.degrees, rng);
        let genetic = factor * factor * with_itself / adjusted.degrees;
        self.heritability.push(genetic / (genetic + self.noise));
        self.polygenicity.push(tally.polygenicity());
        factor
    }
}

/// The chains that go over the genotypes together, on one thread.
struct Pass<'a> {
    view: &'a View,
    stretches: &'a [Stretch],
    schedule: Schedule,
    chains: Vec<Chain<'a>>,
    rngs: [Stream; LANES],
    effects: Vec<Effect>,
    filled: Filled,
}

impl<'a> Pass<'a> {
    fn new(
        view: &'a View,
        traits: &[&'a Adjusted],
        stretches: &'a [Stretch],
        numbers: &[usize],
        schedule: Schedule,
    ) -> Result<Self> {
        let mut rngs = std::array::from_fn(|_| stream(schedule.seed, "idle lane", 0));
        let chains = numbers.iter().zip(&mut rngs).map(|(number, rng)| {
            let (index, chain) = (number / schedule.chains, number % schedule.chains);
            let adjusted = traits[index];
            let own = u64::from(adjusted.given.stream) << 32 | chain as u64;
            *rng = stream(schedule.seed, "chain", own);
            let standards = stretches.iter().flat_map(|stretch| stretch.standards(index));
            let variants = standards.filter(|standard| standard.scale > 0.0).count();
            Ok(Chain {
                adjusted,
                index,
                residuals: Residuals::new(adjusted)?,
                renewed: None,
                mixture: Mixture::start(adjusted.degrees, variants as f64, rng),
                noise: 1.0,
                heritability: Vec::new(),
                polygenicity: Vec::new(),
            })
        });
        let (chains, effects) = (chains.collect::<Result<_>>()?, memory::zeroed(view.variants())?);
        Ok(Self { view, stretches, schedule, chains, rngs, effects, filled: Filled::default() })
    }

    fn sweep(&mut self, sweep: usize, job: &Job) -> Result<()> {
        let given = Conditional::new(self.chains.iter().map(|chain| (chain.mixture, chain.noise)));
        let (mut tallies, keep) = ([Tally::default(); LANES], sweep >= self.schedule.burn_in);
        for stretch in self.stretches {
            self.filled.decode(self.view, stretch.variants.clone())?;
            let found = vectorized!(simd => self.draw(simd, stretch, &given, keep));
            tallies.iter_mut().zip(&found).for_each(|(tally, more)| tally.add(more));
            job.advance(stretch.ld.size)?;
        }
        let (mut factors, is_adapting) = ([1.0; LANES], self.schedule.is_adapting(sweep));
        for (lane, chain) in self.chains.iter_mut().enumerate() {
            let rng = &mut self.rngs[lane];
            factors[lane] = chain.finish_sweep(&tallies[lane], is_adapting, rng) as f32;
            if chain.mixture.take_staleness() {
                chain.renewed = Some(Residuals::new(chain.adjusted)?);
            }
        }
        scale_effects(&mut self.effects, factors);
        Ok(())
    }

    #[inline(always)]
    fn draw<S: Simd>(
        &mut self,
        simd: S,
        stretch: &Stretch,
        given: &Conditional,
        keep: bool,
    ) -> [Tally; LANES] {
        let (ld, width, rows) = (&stretch.ld, self.chains.len(), self.filled.rows());
        let digits: Vec<_> = self.chains.iter().map(|chain| chain.residuals.digits()).collect();
        let mut sums = [0; BLOCK * LANES];
        byte_products(&rows, &digits, &mut sums[..ld.size * width]);

        let effects = &mut self.effects[stretch.variants.clone()];
        let (mut estimates, mut lanes) = ([0.0; LANES * BLOCK], [0; BLOCK]);
        let mut before = [[0.0; LANES]; BLOCK];
        before.iter_mut().zip(&*effects).for_each(|(before, effect)| *before = effect.drawn);
        for (lane, Chain { residuals, index, .. }) in self.chains.iter().enumerate() {
            for (place, &Standard { mean, scale }) in stretch.standards(*index).iter().enumerate() {
                let centred = sums[place * width + lane] as f64 - f64::from(mean) * residuals.total;
                estimates[lane * ld.stride() + place] =
                    (centred * residuals.unit) as f32 * scale + before[place][lane];
                lanes[place] |= u8::from(scale > 0.0) << lane;
            }
        }
        let (estimates, rngs) = (&mut estimates, &mut self.rngs);
        let mut block = Block { ld, coupling: 1.0, estimates, effects, lanes: &lanes, rngs };
        let tallies = block.sweep(simd, given, keep);

        let mut changes = Vec::with_capacity(BLOCK);
        for (lane, chain) in self.chains.iter_mut().enumerate() {
            // The running residuals hold the earlier draws already, and the renewed ones do not.
            let renewed = chain.renewed.as_mut().map(|renewed| (renewed, 0.0));
            for (residuals, held) in [(&mut chain.residuals, 1.0)].into_iter().chain(renewed) {
                changes.clear();
                for (place, own) in stretch.standards(chain.index).iter().enumerate() {
                    let change = effects[place].drawn[lane] - held * before[place][lane];
                    if change != 0.0 {
                        let (bytes, factor) = (rows[place], change * own.scale);
                        changes.push(Change { bytes, mean: own.mean, factor });
                    }
                }
                if !changes.is_empty() {
                    residuals.subtract(simd, chain.adjusted, &changes);
                }
            }
        }
        tallies
    }

    fn add_to(&self, posteriors: &mut [Posterior]) {
        let share = 1.0 / (self.schedule.chains * self.schedule.draws) as f64;
        for (lane, chain) in self.chains.iter().enumerate() {
            let posterior = &mut posteriors[chain.index];
            posterior.weights.resize(self.effects.len(), 0.0);
            posterior.inclusion.resize(self.effects.len(), 0.0);
            let per_copy = share * f64::from(DOSAGE_UNIT) * chain.adjusted.spread;
            let standards =
                self.stretches.iter().flat_map(|stretch| stretch.standards(chain.index));
            for (variant, (effect, standard)) in self.effects.iter().zip(standards).enumerate() {
                posterior.weights[variant] +=
                    per_copy * f64::from(effect.means[lane] * standard.scale);
                posterior.inclusion[variant] += share * f64::from(effect.inclusions[lane]);
            }
            posterior.heritability.extend(&chain.heritability);
            posterior.polygenicity.extend(&chain.polygenicity);
        }
    }
}
