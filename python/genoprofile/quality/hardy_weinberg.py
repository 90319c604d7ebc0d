"""Hardy-Weinberg tests: pooled, within strata, or allowing for ancestry. All give -log10 p."""

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.ploidy import autosomal, diploid_in_one_sex
from genoprofile.quality.classes import two_classes
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Counts, Flags, Floats, floats, ratio
from genoprofile.stats.tails import chi_square_tail
from genoprofile.structure.inbreeding import expected_heterozygotes, shortfall

# Variants with a larger pooled p-value have nothing for ancestry to explain.
WORTH_ADJUSTING = -np.log10(0.01)
# Only a strong effect can break equilibrium, and a faulty assay breaks it in the controls too.
ASSOCIATED, CONTROLS_FAIL, CASES_DEPART = -np.log10([1e-6, 1e-4, 0.01])


def diploid_counts(cohort: Cohort, counts: Counts, threads: int | None) -> Counts:
    """From everyone's counts: on X those of the females, and none on Y or MT."""
    diploid = counts.copy()
    diploid[~autosomal(cohort)] = 0
    for rows, people in diploid_in_one_sex(cohort):
        part = cohort.genotypes.take_variants(rows)
        diploid[rows] = part.counts_within(people[None], threads)[:, 0]
    return diploid


def pooled(cohort: Cohort, counts: Counts, threads: int | None) -> Floats:
    """The exact test, given everyone's counts."""
    task = Task("Testing equilibrium", threads)
    return _core.association.hardy_weinberg(task, diploid_counts(cohort, counts, threads))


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


def adjusted(cohort: Cohort, exact: Floats, threads: int | None) -> Floats:
    """The larger p-value of a plain test and of one that allows for the cohort's inbreeding and
    its principal components.

    Where a person's allele frequency depends on the components, heterozygotes fall short by the
    variance of those frequencies over p (1 - p). Only the rest of the shortfall is tested.
    """
    record, result = cohort.preparation, exact.copy()
    if record is None or not (record.components or record.inbreeding):
        return result
    everyone = np.flatnonzero(autosomal(cohort)), np.ones(cohort.shape[0], bool)
    for variants, people in (everyone, *diploid_in_one_sex(cohort)):
        if len(rows := variants[exact[variants] > WORTH_ADJUSTING]):
            part = cohort.take_variants(rows).filter_samples(people)
            counts = part.genotypes.counts(threads)
            explained = _along_components(part, list(record.components), counts, threads)
            lacking, called = shortfall(counts), counts[:, :3].sum(axis=1)
            rest = (lacking - np.maximum(explained, record.inbreeding)).clip(0)
            statistics = np.where(lacking > 0, called * rest**2, np.nan)
            result[rows] = np.fmin(exact[rows], chi_square_tail(statistics, 1))
    return result


def _along_components(
    cohort: Cohort, names: list[str], counts: Counts, threads: int | None
) -> Floats:
    if not names:
        return np.zeros(len(counts))
    scores = cohort.samples.select(names).to_numpy()
    basis = np.linalg.qr(scores - scores.mean(axis=0))[0]
    task = Task("Testing equilibrium", threads)
    products = _core.structure.cross_product(task, cohort.genotypes.view, floats(basis.T), 3)
    scale = 2 * expected_heterozygotes(counts) * counts[:, :3].sum(axis=1)
    return ratio((products**2).sum(axis=1) * len(basis), scale)


def explained_by_the_outcome(suspects: Cohort, threads: int | None) -> Flags:
    """Of variants out of equilibrium, marks those that depart as a strong effect would.

    Such a variant is associated with the outcome, and its controls are either in equilibrium or
    depart the other way from its cases.
    """
    classes = two_classes(suspects)
    if not (suspects.shape[1] and classes.any(axis=1).all()):
        return np.zeros(suspects.shape[1], bool)
    tables, departures = [], []
    for people in map(suspects.filter_samples, classes):
        counts = people.genotypes.counts(threads)
        tables.append(diploid_counts(people, counts, threads))
        departures.append(adjusted(people, pooled(people, counts, threads), threads))
    seen = np.stack(tables, axis=1)[..., :3].astype(np.float64)
    margins = seen.sum(axis=1, keepdims=True) * seen.sum(axis=2, keepdims=True)
    expected = ratio(margins, seen.sum(axis=(1, 2), keepdims=True))
    association = chi_square_tail(np.nansum(ratio((seen - expected) ** 2, expected), (1, 2)), 2)
    controls, cases = map(shortfall, tables)
    # A shortfall in the controls is real only if the cases have the missing heterozygotes.
    is_alike = np.where(
        controls > 0, ~((cases < 0) & (departures[1] > CASES_DEPART)), cases < controls / 2
    )
    return np.asarray((association > ASSOCIATED) & ~((departures[0] > CONTROLS_FAIL) & is_alike))
