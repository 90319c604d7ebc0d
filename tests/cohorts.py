"""Small cohorts for tests, made with NumPy alone."""

from dataclasses import replace

import numpy as np
import polars as pl

import genoprofile as gp
from genoprofile.data import Genotypes, Source

KINDS = ["binary", "quantitative", "survival"]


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


def with_trait(cohort, predictor, kind, *, seed=0):
    """An outcome of this kind whose log odds, mean or log hazard is `predictor`."""
    rng, people = np.random.default_rng([seed, 2]), len(predictor)
    if kind == "binary":
        columns = {"outcome": rng.logistic(size=people) < predictor}
    elif kind == "quantitative":
        columns = {"outcome": predictor + rng.normal(size=people)}
    else:
        onset, censoring = rng.exponential(np.exp(-predictor)), rng.uniform(0, 3, people)
        columns = {"outcome": onset <= censoring, "time": np.minimum(onset, censoring)}
    samples = cohort.samples.with_columns(**columns)
    return replace(cohort, samples=samples, is_timed=kind == "survival", preparation=None)


def trait_cohort(kind, samples=600, variants=60, *, causal=4, effect=0.5, seed=0, **extra):
    """As `additive_cohort`, for any kind of outcome."""
    cohort = additive_cohort(samples, variants, causal=causal, seed=seed, **extra)
    counts = np.nan_to_num(cohort.to_numpy(dosages=True)[:, :causal] - 0.8)
    return with_trait(cohort, effect * counts.sum(axis=1, dtype=float), kind, seed=seed)


def blurred(cohort, *, noise=0.25, seed=0):
    """The same cohort with dosages scattered about its calls."""
    calls = cohort.to_numpy(dosages=True)
    dosages = (calls + np.random.default_rng([seed, 3]).normal(0, noise, calls.shape)).clip(0, 2)
    return replace(cohort, genotypes=Genotypes.of([Source.from_dosages(dosages)]))
