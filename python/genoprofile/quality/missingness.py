"""Whether a variant is missing more often in one class, a sign of batches that follow outcomes."""

from collections.abc import Iterator

import numpy as np

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.ploidy import present_in_one_sex
from genoprofile.quality.classes import two_classes
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Counts, Flags, Floats, Rows

# A variant stands out if its ratio of missing rates is surely half as large again as the cohort's.
LEEWAY, DEVIANCE = 1.5, 18.2  # one-sided p = 1e-5
# The cohort's ratio is taken from this share of the variants, those with the fewest missing calls.
TYPICAL_SHARE = 0.75


def differential_missingness(cohort: Cohort, counts: Counts, threads: int | None) -> Floats:
    """-log10 p of Fisher's exact test, given everyone's counts; on Y among males. NaN where no
    call is missing, or there are not both classes."""
    result = np.full(cohort.shape[1], np.nan)
    for rows, sizes, missing in _missing_by_class(cohort, counts[:, 3] > 0, threads):
        tables = np.zeros((len(rows), 2, 4), np.uint32)
        tables[..., 0], tables[..., 1] = sizes - missing, missing
        task = Task("Testing missingness", threads)
        found = _core.association.exact_tables(task, tables, [(0, 1, 0), (0, 0, 1)])
        result[rows] = found["neg_log10_p"][0]
    return result


def missing_with_the_outcome(cohort: Cohort, threads: int | None) -> Flags:
    """Marks the variants whose gap in missing calls lies well beyond the cohort-wide gap.

    A gap that all variants share comes from the samples, and spoils no call. One that a single
    assay has is often a genotype that drops out in one batch, which biases the calls that remain.
    """
    gaps = cohort.shape[0] - cohort.genotypes.moments(threads).called
    fails, typical = np.zeros(cohort.shape[1], bool), np.quantile(gaps, TYPICAL_SHARE)
    for rows, sizes, missing in _missing_by_class(cohort, gaps > 0, threads):
        total = missing.sum(axis=1)
        rates = missing[gaps[rows] <= typical].sum(axis=0) / sizes + 10 / sizes.sum()
        for side in range(2):
            odds = LEEWAY * max(rates[side] / rates[1 - side], 1) * sizes[side] / sizes[1 - side]
            expected = total[:, None] * np.array([odds, 1]) / (odds + 1)
            seen = missing[:, [side, 1 - side]]
            deviance = 2 * (seen * np.log(seen.clip(1) / expected.clip(1e-9))).sum(axis=1)
            fails[rows] |= (seen[:, 0] > expected[:, 0]) & (deviance > DEVIANCE)
    return fails


def _missing_by_class(
    cohort: Cohort, has_gaps: Flags, threads: int | None
) -> Iterator[tuple[Rows, Floats, Floats]]:
    """Variants that lack calls, the sizes of the two classes, and the calls missing in each."""
    if not has_gaps.any():
        return
    classes, is_shared, parts = two_classes(cohort), has_gaps.copy(), []
    for rows, people in present_in_one_sex(cohort):
        is_shared[rows] = False
        parts.append((rows[has_gaps[rows]], classes & people))
    for rows, masks in [(np.flatnonzero(is_shared), classes), *parts]:
        if len(rows) and masks.any(axis=1).all():
            missing = cohort.genotypes.take_variants(rows).counts_within(masks, threads)[..., 3]
            yield rows, masks.sum(axis=1).astype(np.float64), missing.astype(np.float64)
