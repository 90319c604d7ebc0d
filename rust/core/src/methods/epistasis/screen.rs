//! A normal approximation of the log Bayes factor, which needs no table and runs on whole vectors. It
//! ranks millions of sets, so that only a few need the exact one.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, prelude::*};

use super::counter::Table;
use super::lanes::{called, classes, ln};
use super::sweep::{Block, Part, Sweep};
use crate::genotypes::kernels::tables::{GROUP, TILE, groups};
use crate::vectorized;

/// The prior's weight, in people, where nothing speaks for a lower one.
pub const STRENGTH: f32 = 32.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Lanes([[f32; GROUP]; TILE / GROUP]);

impl Lanes {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, group: usize) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0[group])
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, group: usize, values: f32x16<S>) {
        values.store_array(&mut self.0[group]);
    }
}

/// Two sums over the strata of a cell or of the margin.
#[derive(Clone, Copy, Zeroable)]
struct Pooled([Lanes; 2]);

impl Pooled {
    /// The sums so far, these values included.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        part: Part,
        group: usize,
        mut values: [f32x16<S>; 2],
    ) -> [f32x16<S>; 2] {
        for (sums, values) in self.0.iter_mut().zip(&mut values) {
            if !part.is_first {
                *values += sums.load(simd, group);
            }
            if !part.is_last {
                sums.store(group, *values);
            }
        }
        values
    }
}

/// Room that one thread reuses from block to block.
pub struct Screen {
    /// One over the prior's weight.
    looseness: f32,
    /// That of the levels; `None` for cases and controls, whose shares give it.
    precision: Option<f32>,
    scores: Lanes,
    /// Of each stratum, among the people with every call.
    case_shares: Vec<Lanes>,
    precisions: Lanes,
    pooled: [Pooled; 3],
}

impl Screen {
    pub fn new(sweep: &Sweep) -> Box<Self> {
        let (zeros, pooled) = (Lanes::zeroed(), Zeroable::zeroed());
        let case_shares = vec![zeros; sweep.everyone.strata()];
        let precision = sweep.levels.as_ref().map(|levels| levels.precision);
        Box::new(Self {
            looseness: 0.0,
            precision,
            scores: zeros,
            case_shares,
            precisions: zeros,
            pooled,
        })
    }

    /// About the log Bayes factor of the base with each variant, for the block's lanes.
    pub fn scores(&mut self, block: &mut Block, strength: f32) -> &mut [f32] {
        self.looseness = strength.recip();
        let groups = groups(&block.lanes);
        if block.partition.size() == 0 {
            self.scores = Lanes::zeroed();
        }
        block.tables(|part, table| {
            vectorized!(simd => match part.genotypes {
                None => self.add_margin(simd, part, table, groups.clone()),
                Some(_) => self.add_cells(simd, part, table, groups.clone()),
            });
        });
        &mut self.scores.0.as_flattened_mut()[block.lanes.clone()]
    }

    #[inline(always)]
    fn add_margin<S: Simd>(&mut self, simd: S, part: Part, margin: &Table, groups: Range<usize>) {
        for group in groups {
            let [controls, cases] = called(simd, margin, group);
            self.case_shares[part.stratum].store(group, cases / (controls + cases).max(1.0));
            let [controls, cases] = self.pooled[0].add(simd, part, group, [controls, cases]);
            if part.is_last {
                let people = controls + cases;
                let precision = match self.precision {
                    Some(precision) => f32x16::splat(simd, precision),
                    None => people * people / (controls * cases).max(1.0),
                };
                self.precisions.store(group, precision * self.looseness);
                self.scores.store(group, ln(people * self.looseness + 1.0) * 0.5);
            }
        }
    }

    #[inline(always)]
    fn add_cells<S: Simd>(&mut self, simd: S, part: Part, table: &Table, groups: Range<usize>) {
        let (case_shares, looseness) = (&self.case_shares[part.stratum], self.looseness);
        for group in groups {
            let share = case_shares.load(simd, group);
            // The three fractions are summed over their common denominator.
            let (mut fit, mut spread) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
            for (copies, pooled) in self.pooled.iter_mut().enumerate() {
                let [controls, cases] = classes(simd, table, copies, group);
                let own = [controls + cases, cases - share * (controls + cases)];
                let [people, excess] = pooled.add(simd, part, group, own);
                let widening = people * looseness + 1.0;
                (fit, spread) = (fit * widening + excess * excess * spread, spread * widening);
            }
            if part.is_last {
                let gain = fit / spread * self.precisions.load(simd, group) - ln(spread);
                self.scores.store(group, self.scores.load(simd, group) + gain * 0.5);
            }
        }
    }
}
