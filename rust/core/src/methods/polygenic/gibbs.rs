//! One Gibbs sweep over a block of variants, for as many chains as a vector has lanes.

use fearless_simd::{f32x8, f32x16, i16x32, mask32x8, prelude::*};
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use super::mixture::{Mixture, NORMALS, Tally, VARIANCES};
use crate::Result;
use crate::base::memory;
use crate::base::random::Stream;
use crate::stats::exp::exp;

pub const LANES: usize = 8;
/// An effect this large is seldom drawn as zero, and so is slow to pass to another variant.
const LARGE: f32 = 3.0;
const CORRELATION_UNIT: f32 = i16::MAX as f32;

/// One variant in each chain: the present draw, and the sums of the kept sweeps.
#[derive(Clone, Copy, Default, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub struct Effect {
    pub drawn: [f32; LANES],
    pub means: [f32; LANES],
    pub inclusions: [f32; LANES],
}

pub fn scale_effects(effects: &mut [Effect], factors: [f32; LANES]) {
    for effect in effects {
        effect.drawn = std::array::from_fn(|lane| effect.drawn[lane] * factors[lane]);
    }
}

/// The correlations within a block, in two bytes each, with zeros on the diagonal.
pub struct Ld {
    values: Vec<i16>,
    pub size: usize,
}

impl Ld {
    pub fn new(size: usize) -> Result<Self> {
        Ok(Self { values: memory::zeroed(size * size.next_multiple_of(32))?, size })
    }

    /// The length of a row, and of each chain's estimates.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.size.next_multiple_of(32)
    }

    #[inline(always)]
    pub fn set(&mut self, left: usize, right: usize, correlation: f32) {
        let stored = if left == right { 0.0 } else { correlation * CORRELATION_UNIT };
        let (stored, stride) = (stored.round_ties_even() as i16, self.stride());
        self.values[left * stride + right] = stored;
        self.values[right * stride + left] = stored;
    }

    #[inline(always)]
    pub fn get(&self, left: usize, right: usize) -> f32 {
        f32::from(self.row(left)[right]) / CORRELATION_UNIT
    }

    #[inline(always)]
    pub fn row(&self, variant: usize) -> &[i16] {
        &self.values[variant * self.stride()..][..self.stride()]
    }

    #[inline(always)]
    pub fn subtract_row<S: Simd>(
        &self,
        simd: S,
        variant: usize,
        factor: f32,
        estimates: &mut [f32],
    ) {
        let factor = f32x16::splat(simd, -factor / CORRELATION_UNIT);
        let estimates = estimates.as_chunks_mut::<16>().0.as_chunks_mut::<2>().0;
        for (row, estimates) in self.row(variant).as_chunks::<32>().0.iter().zip(estimates) {
            let (low, high) = i16x32::load_array_ref(simd, row).widen();
            for (half, estimates) in [low, high].into_iter().zip(estimates) {
                let before = f32x16::load_array_ref(simd, estimates);
                *estimates = half.to_float::<f32x16<S>>().mul_add(factor, before).to_array();
            }
        }
    }
}

/// How each normal turns an estimate into a draw, in each chain.
#[derive(Default)]
pub struct Conditional {
    precisions: [f32; LANES],
    /// The odds at an estimate of 0, and the slope of their logarithm in its square. Both begin
    /// with the point mass, and the slopes are less that of the widest normal.
    odds: [[f32; LANES]; NORMALS + 1],
    slopes: [[f32; LANES]; NORMALS],
    shrinkages: [[f32; LANES]; NORMALS],
    spreads: [[f32; LANES]; NORMALS],
}

impl Conditional {
    /// Given each chain's mixture, and the variance of an estimate about its effect.
    pub fn new(chains: impl Iterator<Item = (Mixture, f64)>) -> Self {
        let mut own = Self { odds: [[1.0; LANES]; NORMALS + 1], ..Self::default() };
        for (lane, (mixture, noise)) in chains.enumerate() {
            let rests = VARIANCES.map(|variance| noise / (noise + mixture.scale * variance));
            own.precisions[lane] = (1.0 / noise) as f32;
            own.odds[0][lane] = mixture.zero_share as f32;
            for (normal, rest) in rests.into_iter().enumerate() {
                let before = normal.checked_sub(1).map_or(1.0, |narrower| rests[narrower]);
                own.odds[normal + 1][lane] = (mixture.shares[normal] * rest.sqrt()) as f32;
                own.slopes[normal][lane] = ((rests[NORMALS - 1] - before) / (2.0 * noise)) as f32;
                own.shrinkages[normal][lane] = (1.0 - rest) as f32;
                own.spreads[normal][lane] = ((1.0 - rest) * noise).sqrt() as f32;
            }
        }
        own
    }
}

/// A block's state. A chain's draws depend on its own lane alone.
pub struct Block<'a> {
    pub ld: &'a Ld,
    /// What the correlations are multiplied by.
    pub coupling: f32,
    /// Lanes x stride: each variant's marginal effect, less what the others' draws explain of it.
    pub estimates: &'a mut [f32],
    pub effects: &'a mut [Effect],
    /// For each variant, a bit for each lane in which it may have an effect.
    pub lanes: &'a [u8],
    pub rngs: &'a mut [Stream; LANES],
}

impl Block<'_> {
    /// Draws each effect given the others. A kept sweep adds the conditional means, which vary
    /// less than the draws.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "each index serves several arrays")]
    pub fn sweep<S: Simd>(&mut self, simd: S, given: &Conditional, keep: bool) -> [Tally; LANES] {
        let (stride, zero) = (self.ld.stride(), f32x8::splat(simd, 0.0));
        let load = |values: &[f32; LANES]| f32x8::load_array_ref(simd, values);
        let mut largest = zero;
        for effect in &*self.effects {
            largest = largest.max(load(&effect.drawn).abs());
        }
        for lane in set_bits(largest.simd_gt(LARGE).to_bitmask()) {
            self.relocate(simd, lane, given.precisions[lane]);
        }
        let (mut variants, mut squares) = (zero, zero);
        let [mut at_least, mut chances, mut squared_chances] = [[zero; NORMALS]; 3];
        let mut normals: [f32; LANES] = self.rngs.each_mut().map(|rng| rng.sample(StandardNormal));
        for (variant, (effect, &lanes)) in self.effects.iter_mut().zip(self.lanes).enumerate() {
            let (mut uniforms, mut estimate) = ([0.0; LANES], [0.0; LANES]);
            for lane in 0..LANES {
                uniforms[lane] = self.rngs[lane].random();
                estimate[lane] = self.estimates[lane * stride + variant];
            }
            let is_used = mask32x8::from_bitmask(simd, lanes.into());
            let estimate = is_used.select(load(&estimate), zero);
            let mut odds = [load(&given.odds[NORMALS]); NORMALS + 1];
            for part in 0..NORMALS {
                let exponent = load(&given.slopes[part]) * (estimate * estimate);
                odds[part] = load(&given.odds[part]) * exp(exponent.max(-50.0));
            }
            let total = (odds[0] + odds[1]) + (odds[2] + odds[3]) + odds[4];
            let (point, inverse) = (load(&uniforms) * total, is_used.select(total.recip(), zero));
            let (mut below, mut drawn, mut weight) = (odds[0], zero, zero);
            let (mut mean, mut inclusion) = (zero, zero);
            for normal in 0..NORMALS {
                let centre = load(&given.shrinkages[normal]) * estimate;
                let is_past = point.simd_gt(below) & is_used;
                let draw = load(&given.spreads[normal]).mul_add(load(&normals), centre);
                drawn = is_past.select(draw, drawn);
                weight = is_past.select(zero + (1.0 / VARIANCES[normal]) as f32, weight);
                at_least[normal] += is_past.select(zero + 1.0, zero);
                below += odds[normal + 1];
                let chance = odds[normal + 1] * inverse;
                (mean, inclusion) = (chance.mul_add(centre, mean), inclusion + chance);
                chances[normal] += chance;
                // The floor keeps the square from being subnormal, which is slow.
                let chance = chance.max(1e-15);
                squared_chances[normal] += chance * chance;
            }
            let change = drawn - load(&effect.drawn);
            effect.drawn = drawn.to_array();
            for lane in set_bits(change.simd_ne(zero).to_bitmask()) {
                let estimates = &mut self.estimates[lane * stride..][..stride];
                self.ld.subtract_row(simd, variant, self.coupling * change[lane], estimates);
                normals[lane] = self.rngs[lane].sample(StandardNormal);
            }
            variants += is_used.select(zero + 1.0, zero);
            squares += drawn * drawn * weight;
            if keep {
                effect.means = (load(&effect.means) + mean).to_array();
                effect.inclusions = (load(&effect.inclusions) + inclusion).to_array();
            }
        }
        std::array::from_fn(|lane| {
            let of = |sums: [f32x8<S>; NORMALS]| sums.map(|sums| f64::from(sums[lane]));
            let mut counts = of(at_least);
            (1..NORMALS).for_each(|normal| counts[normal - 1] -= counts[normal]);
            Tally {
                variants: variants[lane].into(),
                counts,
                squares: squares[lane].into(),
                chances: of(chances),
                squared_chances: of(squared_chances),
            }
        })
    }

    /// Takes one large effect off its variant, and draws its place and sign anew among the
    /// variants without one. The prior is the same for each, so only the likelihood decides.
    #[inline(always)]
    fn relocate<S: Simd>(&mut self, simd: S, lane: usize, precision: f32) {
        let (stride, rng) = (self.ld.stride(), &mut self.rngs[lane]);
        let is_large = |&variant: &usize| self.effects[variant].drawn[lane].abs() > LARGE;
        let large: Vec<_> = (0..self.ld.size).filter(is_large).collect();
        let from = large[rng.random_range(0..large.len())];
        let effect = std::mem::take(&mut self.effects[from].drawn[lane]);
        let estimates = &mut self.estimates[lane * stride..][..stride];
        self.ld.subtract_row(simd, from, -self.coupling * effect, estimates);
        // The highest log-likelihood plus Gumbel noise is a draw. Places far behind never win.
        let (mut best, slope) = ((f32::NEG_INFINITY, from, effect), effect.abs() * precision);
        let least = effect * estimates[from] * precision - 15.0;
        for (variant, (own, &estimate)) in self.effects.iter().zip(&*estimates).enumerate() {
            let is_free = || own.drawn[lane] == 0.0 && self.lanes[variant] >> lane & 1 == 1;
            if slope * estimate.abs() > least && is_free() {
                for sign in [1.0, -1.0] {
                    let key = sign * slope * estimate - rng.sample::<f32, _>(Exp1).ln();
                    best = if key > best.0 { (key, variant, sign * effect.abs()) } else { best };
                }
            }
        }
        let (_, to, effect) = best;
        self.effects[to].drawn[lane] = effect;
        self.ld.subtract_row(simd, to, self.coupling * effect, estimates);
    }
}

#[inline(always)]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
