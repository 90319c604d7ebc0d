"""Which sets of variants lie so close together that one untyped variant can explain them.

Two tags of one additive variant predict it better together than their effects add up to, which
any test takes for an interaction.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort, Genotypes
from genoprofile.stats.arrays import Flags, Floats

WINDOW = 1_000_000
# People times r², a chi-square of one degree of freedom: p is about 1e-6, and 0.001.
LINKED, ASSOCIATED = 24, 11
BLOCK_CALLS = 4_000_000


def are_local(
    cohort: Cohort, sets: NDArray[np.integer], residuals: Floats, threads: int | None
) -> Flags:
    """For each row of `sets`, whether two of its variants lie within the window.

    Where a position is unknown, clear LD stands in for nearness, if one of the two has an effect
    alone, as a tag does. Sampling cases correlates a truly interacting pair as well.
    """
    members, places = np.unique(sets, return_inverse=True)
    sites = cohort.variants[members, ["chrom", "pos"]].select(
        pl.col("chrom").replace("0", None).rank("dense").fill_null(0), pl.col("pos").fill_null(0)
    )
    chroms, positions = (column.to_numpy().astype(np.int64)[places] for column in sites)
    is_local = np.zeros(len(sets), dtype=bool)
    for pair in map(list, combinations(range(sets.shape[1]), 2)):
        chrom, position = chroms[:, pair], positions[:, pair]
        is_apart = (chrom > 0).all(axis=1) & (chrom[:, 0] != chrom[:, 1])
        is_placed = ((chrom > 0) & (position > 0)).all(axis=1)
        is_local |= is_placed & ~is_apart & (np.ptp(position, axis=1) <= WINDOW)
        unplaced = np.flatnonzero(~(is_placed | is_apart | is_local))
        step = max(BLOCK_CALLS // cohort.shape[0], 1)
        for rows in np.split(unplaced, range(step, len(unplaced), step)):
            is_local[rows] = _are_tags(cohort.genotypes, sets[rows][:, pair], residuals, threads)
    return is_local


def has_local_pair(
    cohort: Cohort, sets: Sequence[Sequence[int]], residuals: Floats, threads: int | None
) -> Flags:
    """As `are_local`, for sets of any sizes."""
    pairs = [(place, *pair) for place, own in enumerate(sets) for pair in combinations(own, 2)]
    table = np.array(pairs, dtype=np.intp).reshape(-1, 3)
    return np.isin(
        np.arange(len(sets)), table[are_local(cohort, table[:, 1:], residuals, threads), 0]
    )


def _are_tags(
    genotypes: Genotypes, pairs: NDArray[np.integer], residuals: Floats, threads: int | None
) -> Flags:
    first, second = (genotypes.take_variants(rows).to_numpy(threads).T for rows in pairs.T)
    is_called = (first >= 0) & (second >= 0)
    people = np.maximum(is_called.sum(axis=1), 1)

    def centred(values: NDArray[np.number]) -> NDArray[np.float32]:
        called: NDArray[np.float32] = np.multiply(values, is_called, dtype=np.float32)
        called -= is_called * (called.sum(axis=1) / people).astype(np.float32)[:, None]
        return called

    def passes(left: NDArray[np.float32], right: NDArray[np.float32], limit: float) -> Flags:
        shared, spreads = np.vecdot(left, right), np.vecdot(left, left) * np.vecdot(right, right)
        return np.asarray(people * shared**2 > limit * spreads)

    x, y, outcome = centred(first), centred(second), centred(residuals / (residuals.std() or 1))
    is_associated = passes(x, outcome, ASSOCIATED) | passes(y, outcome, ASSOCIATED)
    return passes(x, y, LINKED) & is_associated
