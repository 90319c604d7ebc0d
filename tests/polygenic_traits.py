"""Cohorts with LD and a polygenic trait, and their GWAS, made with NumPy alone."""

from functools import cache

import numpy as np
import polars as pl

import genoprofile as gp
from cohorts import with_positions

BLOCK, FOUNDERS = 20, 12


@cache
def population(people=9000, variants=1000, causal=40, h2=0.5):
    """A cohort without outcomes, with each person's genetic value and quantitative trait."""
    rng = np.random.default_rng([variants, causal])
    starts, lengths = rng.integers(FOUNDERS, size=variants), rng.integers(2, 7, variants)
    founders = ((np.arange(FOUNDERS)[:, None] - starts) % FOUNDERS < lengths).astype(np.int8)
    founders ^= rng.random(founders.shape) < 0.05
    counts = np.hstack(
        [
            block[rng.integers(FOUNDERS, size=(2, people))].sum(axis=0, dtype=np.int8)
            for block in np.split(founders, variants // BLOCK, axis=1)
        ]
    )
    genetic = counts[:, rng.choice(variants, causal, replace=False)] @ rng.normal(size=causal)
    genetic = np.sqrt(h2) * (genetic - genetic.mean()) / genetic.std()
    trait = genetic + np.sqrt(1 - h2) * rng.normal(size=people)
    return with_positions(gp.Cohort.from_numpy(counts)), genetic, trait


def gwas(cohort, trait, is_tested=True):
    """Least squares, each variant among the people of its column of `is_tested`."""
    x = np.where(is_tested, cohort.to_numpy(dosages=True), np.nan)
    y = np.where(is_tested, trait[:, None].astype(np.float32), np.nan)
    n = np.isfinite(x).sum(axis=0)
    x, y = (np.nan_to_num(values - np.nanmean(values, axis=0)) for values in (x, y))
    squares = (x * x).sum(axis=0, dtype=float)
    beta = (x * y).sum(axis=0, dtype=float) / squares
    se = np.sqrt(((y * y).sum(axis=0, dtype=float) / squares - beta**2) / (n - 2))
    return cohort.variants.with_columns(beta=beta, se=se, n=pl.Series(n))
