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
from genoprofile.data.columns import GENOME_WIDE
from genoprofile.data.genotypes import some_people
from genoprofile.errors import InputError
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Floats, Rows, ratio
from genoprofile.structure.kinship import related_pairs, some_kinships

ERROR_RATE = 0.03  # of a duplicate's calls, the share that may as well be a stranger's
LEAST_AGREEMENT = 0.85
LD_PEOPLE, R2 = 2048, 0.35
# Candidates have the lowest of these kinships that leaves an affordable number of calls to compare.
CANDIDATE_KINSHIPS = (-0.5, 0.0, 0.15, 0.25, 0.35, 0.42, 0.48)
CANDIDATE_CALLS, BATCH_CALLS = 4 * 10**7, 2**22


def duplicate_pairs(genotypes: Genotypes, seed: int, threads: int) -> pl.DataFrame | None:
    """As `related_pairs` gives them; None if even a typical person's match could be chance."""
    people, variants = genotypes.shape
    pairs_in_all = max(people * (people - 1) / 2, 1)
    bar, exact_bar = np.log(max(pairs_in_all, 1000)), np.log(10 * max(people, 100))
    counts = genotypes.counts(threads)[:, :3]
    shares = np.nan_to_num(ratio(counts, counts.sum(axis=1, keepdims=True)))
    gains = np.log(ERROR_RATE + (1 - ERROR_RATE) / shares.clip(1e-9))
    expected = (counts / people * gains).sum(axis=1)
    free = _unlinked(some_people(genotypes, LD_PEOPLE, seed), expected, threads)
    if expected[free].sum() < bar:
        return None
    kinships, most = some_kinships(genotypes, seed, threads), CANDIDATE_CALLS / variants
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


def _unlinked(genotypes: Genotypes, merit: Floats, threads: int) -> Rows:
    """Of variants in LD, wherever they lie, the one of most merit."""
    count = genotypes.shape[1]
    ends = np.minimum(np.arange(count) + GENOME_WIDE, count).astype(np.uint32)
    links = _core.structure.Links(Task("Measuring LD", threads), genotypes.view, ends, R2, False)
    leaders = links.clump(np.argsort(-merit, kind="stable").astype(np.uint32))
    return np.flatnonzero(leaders == np.arange(count))
