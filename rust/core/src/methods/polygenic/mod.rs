//! Bayesian regression on all variants at once: one Gibbs sampler, fed from genotypes
//! ([`individual`]) or from a GWAS and a reference's LD ([`summary`]).
//!
//! An effect is that of a centred variant scaled to length 1, on a trait of variance 1. It is thus
//! on the scale of a z-score, and the products of variants are their correlations.

mod blocks;
mod consistency;
mod gibbs;
pub mod individual;
mod mixture;
mod residuals;
pub mod summary;
pub mod thresholds;

use crate::{Result, require};

#[derive(Clone, Copy)]
pub struct Schedule {
    pub chains: usize,
    /// The sweeps that are discarded, and those that are then averaged.
    pub burn_in: usize,
    pub draws: usize,
    pub seed: u64,
}

impl Schedule {
    fn check(&self) -> Result<()> {
        require!(self.chains > 0 && self.draws > 0, "the sampler needs a chain and a draw");
        Ok(())
    }

    fn sweeps(&self) -> usize {
        self.burn_in + self.draws
    }

    /// Whether the shares may still take steps that leave the posterior, to get near it sooner.
    fn is_adapting(&self, sweep: usize) -> bool {
        sweep < self.burn_in * 3 / 4
    }
}

/// What the chains of one trait found.
#[derive(Default)]
pub struct Posterior {
    /// Of each variant: the mean effect, and the probability that it is not zero.
    pub weights: Vec<f64>,
    pub inclusion: Vec<f64>,
    /// Chains x sweeps, the burn-in included.
    pub heritability: Vec<f64>,
    pub polygenicity: Vec<f64>,
}
