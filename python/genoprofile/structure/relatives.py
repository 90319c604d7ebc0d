"""Puts duplicates and close relatives in groups, as far as a panel can tell them from chance."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort, Genotypes
from genoprofile.data.columns import GENOME_WIDE
from genoprofile.data.ploidy import autosomal
from genoprofile.errors import InputError, warn
from genoprofile.runtime.display import counted
from genoprofile.structure.duplicates import duplicate_pairs
from genoprofile.structure.kinship import RELATIONS, named_pairs, related_pairs, some_kinships

FOLDS = 5
# A threshold is raised if chance alone would give more pairs than this for each person.
CHANCE_PAIRS = 0.05


def group_relatives(
    cohort: Cohort, threshold: float, seed: int, notes: list[str], threads: int
) -> tuple[Cohort, pl.DataFrame | None]:
    """The cohort with its own groups and those found merged, and the pairs behind them."""
    genotypes = cohort.genotypes.take_variants(np.flatnonzero(autosomal(cohort)))
    people, variants = genotypes.shape
    if variants >= GENOME_WIDE:
        pairs = _close_pairs(genotypes, threshold, seed, notes, threads)
    else:
        pairs = duplicate_pairs(cohort.genotypes, seed, threads)
        notes.append(
            f"Kinship was skipped: it needs {GENOME_WIDE:,} variants, and there are {variants:,}. "
            + (
                "They are too few even to tell duplicates from chance."
                if pairs is None
                else "Only duplicates were sought."
            )
        )
    if pairs is None:
        return cohort, None
    if len(pairs):
        groups = families(people, pairs, cohort.groups)
        cohort, sizes = replace(cohort, groups=groups), np.bincount(groups)
        duplicates = int((pairs["relation"] == "duplicate").sum())
        notes.append(
            f"{counted(duplicates, 'pair')} of duplicates and {len(pairs) - duplicates:,} of "
            f"relatives will share folds, in {counted(int((sizes > 1).sum()), 'group')}; the "
            f"largest has {sizes.max():,} people."
        )
        if _overflows(groups):
            notes.append(f"A group of {sizes.max():,} of {people:,} people is larger than a fold.")
            warn(notes[-1])
    return cohort, named_pairs(cohort, pairs)


def _close_pairs(
    genotypes: Genotypes, threshold: float, seed: int, notes: list[str], threads: int
) -> pl.DataFrame | None:
    """At the threshold, or at the lowest degree above it that chance does not reach."""
    people, kinships = genotypes.shape[0], some_kinships(genotypes, seed, threads)
    # Unrelated people of one ancestry lie around zero, and those of two ancestries below it.
    above = kinships[(kinships > 0) & (kinships < RELATIONS["duplicate"])]
    spread = np.median(above) / NormalDist().inv_cdf(0.75) if len(above) > 2 * people**0.5 else 1e-9
    levels = [threshold, *sorted(low for low in RELATIONS.values() if low > 1.01 * threshold)]
    pairs = None
    for level in levels:
        is_last = level == levels[-1]
        if not is_last and people / 2 * NormalDist().cdf(-level / spread) > CHANCE_PAIRS:
            continue
        try:
            pairs = related_pairs(genotypes, level, seed, threads) if pairs is None else pairs
        except InputError:
            continue
        pairs = pairs.filter(pl.col("kinship") >= level)
        if pairs.is_empty() or is_last or not _overflows(families(people, pairs, None)):
            if level != threshold:
                notes.append(
                    f"Relatives were grouped from a kinship of {level:.3g}: on these variants, "
                    f"{threshold:.3g} would chain too many people together."
                )
            return pairs
    notes.append("Kinship was skipped: too many pairs look like duplicates to count them all.")
    warn(notes[-1])
    return None


def _overflows(groups: NDArray[np.int64]) -> bool:
    return bool(np.bincount(groups).max() > max(len(groups) / FOLDS, 2))


def families(
    people: int, pairs: pl.DataFrame, groups: NDArray[np.int64] | None
) -> NDArray[np.int64]:
    """Numbers the sets that the pairs, and any earlier groups, chain together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = pairs["first"].to_numpy(), pairs["second"].to_numpy()
    if groups is not None:
        _, founders, group = np.unique(groups, return_index=True, return_inverse=True)
        first, second = np.append(first, np.arange(people)), np.append(second, founders[group])
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(people, people))
    return connected_components(graph.tocsr(), directed=False)[1].astype(np.int64)
