"""Small cohorts for tests, made with NumPy alone."""

from dataclasses import replace

import numpy as np
import polars as pl

import genoprofile as gp


def random_counts(samples, variants, *, seed=0, missing=0.0, maf=(0.05, 0.5)):
    rng = np.random.default_rng(seed)
    counts = rng.binomial(2, rng.uniform(*maf, variants), (samples, variants)).astype(np.int8)
    counts[rng.random(counts.shape) < missing] = -1
    return counts


def with_positions(cohort):
    """Gives every variant a place on chromosome 1, and alleles A and G."""
    variants = cohort.variants.with_columns(
        chrom=pl.lit("1"),
        pos=10_000 * (pl.int_range(pl.len()) + 1),
        effect_allele=pl.lit("A"),
        other_allele=pl.lit("G"),
    )
    return replace(cohort, variants=variants)


def additive_cohort(
    samples=600, variants=60, *, causal=4, effect=0.8, seed=0, missing=0.0, **extra
):
    """The first `causal` variants each add `effect` to the log odds; none gives noise."""
    rng = np.random.default_rng([seed, 1])
    counts = random_counts(samples, variants, seed=seed, missing=missing)
    counts[:, :causal] = rng.binomial(2, 0.4, (samples, causal))
    log_odds = effect * (counts[:, :causal] - 0.8).sum(axis=1)
    outcome = rng.logistic(size=samples) < log_odds
    counts[:, :causal][rng.random((samples, causal)) < missing] = -1
    return with_positions(gp.Cohort.from_numpy(counts, outcome=outcome, **extra))
