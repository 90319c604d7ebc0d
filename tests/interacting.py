"""Cohorts with planted interactions, and with awkward variants."""

import numpy as np

import genoprofile as gp
from cohorts import random_counts, with_positions, with_trait


def parity_counts(samples, variants, causal, *, seed=0, missing=0.0, effect=1.2, shift=0.0):
    """Risk follows the parity of the causal counts' sum, so no smaller set says anything."""
    rng = np.random.default_rng([seed, 2])
    counts = random_counts(samples, variants, seed=seed)
    counts[:, causal] = rng.binomial(2, 0.5, (samples, len(causal)))
    log_odds = effect * (counts[:, causal].sum(axis=1) % 2 * 2 - 1) + shift
    counts[rng.random(counts.shape) < missing] = -1
    return counts, rng.logistic(size=samples) < log_odds


def cohort_of(counts, is_case, **covariates):
    names = [f"v{column}" for column in range(counts.shape[1])]
    return with_positions(
        gp.Cohort.from_numpy(counts, outcome=is_case, variants=names, covariates=covariates or None)
    )


def parity_cohort(*shape, **options):
    return cohort_of(*parity_counts(*shape, **options))


def parity_trait(kind, samples, variants, causal, *, effect=0.4, seed=0, **covariates):
    """As `parity_cohort`, for any kind of outcome. Each covariate adds its own value."""
    counts, _ = parity_counts(samples, variants, causal, seed=seed)
    predictor = effect * (counts[:, causal].sum(axis=1) % 2 * 2 - 1) + sum(covariates.values())
    return with_trait(cohort_of(counts, None, **covariates), predictor, kind, seed=seed)


def awkward_counts(samples=240, variants=9, seed=0):
    """Missing calls and empty cells, and variants that are rare, constant, uncalled or copies."""
    counts, is_case = parity_counts(samples, variants, [0, 1], seed=seed, missing=0.08, shift=-0.7)
    counts[:, 2] = np.arange(samples) % 40 == 0
    counts[:, 3] = 1
    counts[:, 4] = -1
    counts[:, 5] = counts[:, 0]
    counts[is_case & (np.arange(samples) % 2 == 0), 6] = -1
    return counts, is_case


def columns(variant_ids):
    return sorted(int(name[1:]) for name in variant_ids)
