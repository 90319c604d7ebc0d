"""One person under two IDs, on a panel too small for kinship.

The evidence is the likelihood ratio of "one person" to "two strangers" over variants in little
LD. Strangers reach a ratio of T with a chance of at most 1 / T, so the bar is the number of
pairs. A copy that is missed leaks its outcome, and a chance pair in one fold does no harm, so an
exact match has a lower bar: ten times the number of people.
"""

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Genotypes
from genoprofile.data.genotypes import some_people
from genoprofile.errors import InputError
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Floats, Rows, ratio
from genoprofile.structure.kinship import all_pairs, related_pairs

ERROR_RATE = 0.03  # of a duplicate's calls, the share that may as well be a stranger's
LEAST_AGREEMENT = 0.85
SURVEYED_PEOPLE, LD_PEOPLE, R2 = 128, 512, 0.35
# Candidates have the lowest of these kinships that leaves an affordable number of calls to compare.
CANDIDATE_KINSHIPS = (0.15, 0.25, 0.35, 0.42, 0.48)
CANDIDATE_CALLS, BATCH_CALLS = 2 * 10**6, 2**22


def duplicate_pairs(genotypes: Genotypes, seed: int, threads: int) -> pl.DataFrame | None:
    """As `related_pairs` gives them; None if even a typical person's match could be chance."""
    people, variants = genotypes.shape
    pairs_in_all = max(people * (people - 1) / 2, 1)
    bar, exact_bar = np.log(max(pairs_in_all, 1000)), np.log(10 * max(people, 100))
    counts = genotypes.counts(threads)[:, :3]
    shares = np.nan_to_num(ratio(counts, counts.sum(axis=1, keepdims=True)))
    gains = np.log(ERROR_RATE + (1 - ERROR_RATE) / shares.clip(1e-9))
    expected = (counts / people * gains).sum(axis=1)
    # Even without LD, strangers would match exactly.
    if pairs_in_all * (shares**2).sum(axis=1).prod(where=shares.any(axis=1)) > 0.01:
        return None
    free = unlinked(genotypes, seed, threads, expected)
    if expected[free].sum() < bar:
        return None
    kinships = all_pairs(some_people(genotypes, SURVEYED_PEOPLE, seed), threads)[0]
    most = CANDIDATE_CALLS / variants
    affordable = (
        k
        for k in CANDIDATE_KINSHIPS
        if (kinships >= k).sum() * pairs_in_all <= most * len(kinships)
    )
    try:
        pairs = related_pairs(genotypes, next(affordable, CANDIDATE_KINSHIPS[-1]), seed, threads)
    except InputError:
        return None
    involved, places = np.unique(pairs["first", "second"].to_numpy(), return_inverse=True)
    calls = np.ascontiguousarray(genotypes.take_samples(involved).to_numpy(threads))
    is_same, batch = np.zeros(len(pairs), bool), max(BATCH_CALLS // variants, 1)
    for start in range(0, len(pairs), batch):
        first, second = calls[places[start : start + batch].T]
        is_called = (first >= 0) & (second >= 0)
        differs = is_called & (first != second)
        near = np.flatnonzero(differs.sum(axis=1) <= (1 - LEAST_AGREEMENT) * is_called.sum(axis=1))
        cells = np.ix_(near, free)
        evidence = np.where(differs[cells], np.log(ERROR_RATE), gains[free, first[cells]])
        bars = np.where(differs[near].any(axis=1), bar, exact_bar)
        is_same[start + near] = (evidence * is_called[cells]).sum(axis=1) >= bars
    return pairs.filter(is_same).with_columns(relation=pl.lit("duplicate"))


def unlinked(genotypes: Genotypes, seed: int, threads: int, merit: Floats | None = None) -> Rows:
    """Of a small panel's variants in LD, wherever they lie, the one of most merit or variance."""
    few, count = some_people(genotypes, LD_PEOPLE, seed), genotypes.shape[1]
    if merit is None:
        merit = np.nan_to_num(few.moments(threads).variances).round(12)
    # Among few people, so large an r^2 as R2 comes by chance.
    limit = max(R2, min(20 / few.shape[0], 0.99))
    ends = np.full(count, count, np.uint32)
    links = _core.structure.Links(Task("Measuring LD", threads), few.view, ends, limit, False)
    leaders = links.clump(np.argsort(-merit, kind="stable").astype(np.uint32))
    return np.flatnonzero(leaders == np.arange(count))
