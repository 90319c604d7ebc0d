"""Dosages as imputation gives them: uncertain, but right on average."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Cohort, Genotypes, Source
from genoprofile.data.genotypes import allele_frequencies
from genoprofile.runtime import require_memory, track
from genoprofile.simulate.common import Floats, Numbers, generator, require_cohort
from genoprofile.simulate.sources import per_variant
from genoprofile.stats.regression import sigmoid

BLOCK_GENOTYPES = 1 << 24
# Variants alike to within these steps, of log odds and of quality, share a table of so many draws.
FREQUENCY_STEP, INFO_STEP, DRAWS = 0.1, 0.02, 4096


def imputed(
    cohort: Cohort, *, info: Numbers = (0.6, 1.0), seed: int = 0, threads: int | None = None
) -> Cohort:
    """Replaces each call by a calibrated dosage. Outcomes stay, so simulate them first.

    Args:
        cohort: Any people, whose calls are taken as the truth.
        info: The squared correlation of dosage and truth, to the nearest 0.02: a number, a
            `(low, high)` range, or a list with one for each variant.
        seed: Chooses the errors.
        threads: Threads to use; by default, all available cores.

    Returns:
        The same people and variants. A missing call becomes its variant's mean.

    Example:
        >>> gp.simulate.imputed(gp.simulate.genotypes(samples=50, variants=5), info=0.8).has_dosages
        True
    """
    require_cohort(cohort)
    (people, variants), rng = cohort.shape, generator(seed, "imputation")
    require_memory(2 * people * variants, "Simulating these dosages")
    quality = per_variant("info", info, variants, rng, "(]")
    p = np.nan_to_num(allele_frequencies(cohort.genotypes.counts(threads))).clip(1e-9, 1 - 1e-9)
    steps = np.column_stack([np.log(p / (1 - p)) / FREQUENCY_STEP, quality / INFO_STEP]).round()
    kinds, kind_of = np.unique(steps, axis=0, return_inverse=True)
    tables = _tables(sigmoid(FREQUENCY_STEP * kinds[:, 0]), INFO_STEP * kinds[:, 1], rng)

    size, sources = max(1, BLOCK_GENOTYPES // people), []
    firsts = range(0, variants, size)
    for first in track(firsts, len(firsts), "Imputing"):
        rows = np.arange(first, min(variants, first + size))
        counts = cohort.genotypes.take_variants(rows).to_numpy(threads).T
        places = (3 * kind_of[rows, None].astype(np.int32) + counts.clip(0)) * DRAWS
        dosages = tables.take(places + rng.integers(DRAWS, size=counts.shape, dtype=np.int16))
        np.copyto(dosages, 2 * p[rows, None], where=counts < 0, casting="same_kind")
        sources.append(Source.from_dosages(dosages.T, threads))
    return replace(cohort, genotypes=Genotypes.of(sources))


def _tables(p: Floats, info: Floats, rng: np.random.Generator) -> NDArray[np.float32]:
    """Kinds x copies x draws. An allele's probability has a beta distribution of mean p and
    variance `info` p (1 - p); given the true allele, that distribution is again a beta."""
    size = (1 / info.clip(INFO_STEP / 2, 1 - 1e-12) - 1)[:, None]
    a, b, shape = size * p[:, None], size * (1 - p[:, None]), (len(p), DRAWS)
    absent, present = rng.beta(a, b + 1, shape), rng.beta(a + 1, b, shape)
    pairs = (absent, absent), (absent, present), (present, present)
    return np.stack([x + np.roll(y, 1, axis=1) for x, y in pairs], axis=1).astype(np.float32)
