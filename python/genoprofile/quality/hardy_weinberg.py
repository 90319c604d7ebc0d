"""Hardy-Weinberg tests: pooled, within strata, or allowing for ancestry. All give -log10 p."""

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.ploidy import autosomal, of_sex, on
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Counts, Flags, Floats, ratio
from genoprofile.stats.tails import chi_square_tail

# Variants with a larger pooled p-value have nothing for ancestry to explain.
WORTH_ADJUSTING = -np.log10(0.01)


def pooled(cohort: Cohort, counts: Counts, threads: int | None) -> Floats:
    """The exact test, given everyone's counts: on X in females, and none on Y or MT."""
    diploid = counts.copy()
    diploid[~autosomal(cohort)] = 0
    if len(rows := np.flatnonzero(on(cohort, "X"))):
        females = of_sex(cohort, "female")[None]
        diploid[rows] = cohort.genotypes.take_variants(rows).counts_within(females, threads)[:, 0]
    return _core.association.hardy_weinberg(Task("Testing equilibrium", threads), diploid)


def within(cohort: Cohort, strata: NDArray[np.integer], threads: int | None) -> Floats:
    """The exact tests of the strata in which a variant varies, combined by Fisher's method."""
    total, tests = np.zeros(cohort.shape[1]), np.zeros(cohort.shape[1], np.uint32)
    is_tested = np.zeros(cohort.shape[1], bool)
    for stratum in np.unique(strata):
        people = cohort.filter_samples(strata == stratum)
        counts = people.genotypes.counts(threads)
        found = pooled(people, counts, threads)
        is_tested |= ~np.isnan(found)
        total += np.nan_to_num(found)
        tests += ~np.isnan(found) & (counts[:, 1] + counts[:, 0].astype(bool) * counts[:, 2] > 0)
    return np.where(is_tested, chi_square_tail(2 * np.log(10) * total, 2 * tests.clip(1)), np.nan)


def adjusted(cohort: Cohort, exact: Floats, scores: Floats, threads: int | None) -> Floats:
    """The larger p-value of the pooled test and of a test that allows for the components.

    Where a person's allele frequency depends on the components, heterozygotes fall short by the
    variance of those frequencies over p (1 - p). Only the rest of the shortfall is tested.
    """
    result, everyone = exact.copy(), np.ones(cohort.shape[0], bool)
    for variants, people in (
        (autosomal(cohort), everyone),
        (on(cohort, "X"), of_sex(cohort, "female")),
    ):
        if len(rows := np.flatnonzero(variants & (exact > WORTH_ADJUSTING))):
            statistics = _unexplained(cohort.take_variants(rows), people, scores, threads)
            result[rows] = np.fmin(exact[rows], chi_square_tail(statistics, 1))
    return result


def _unexplained(cohort: Cohort, people: Flags, scores: Floats, threads: int | None) -> Floats:
    """The chi-square of the shortfall that the components leave; NaN for an excess."""
    genotypes = cohort.genotypes.take_samples(np.flatnonzero(people))
    basis = np.linalg.qr(scores[people] - scores[people].mean(axis=0))[0]
    task = Task("Testing equilibrium", threads)
    products = _core.structure.cross_product(task, genotypes.view, np.ascontiguousarray(basis.T), 3)
    zero, one, two, _ = genotypes.counts(threads).T.astype(np.float64)
    called = zero + one + two
    expected = ratio((one + 2 * two) * (one + 2 * zero), 2 * called)
    shortfall = 1 - ratio(one, expected)
    explained = ratio((products**2).sum(axis=1) * len(basis), 2 * expected * called)
    return np.where(shortfall > 0, called * (shortfall - explained).clip(0) ** 2, np.nan)
