"""Duplicates and relatives."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core, checks
from genoprofile.analysis.common import GENOME_WIDE, autosomal, require_cohort
from genoprofile.cohort import Cohort, Genotypes
from genoprofile.cohort.genotypes import allele_frequencies
from genoprofile.cohort.tables import ID_COLUMNS
from genoprofile.display import counted
from genoprofile.errors import InputError, warn
from genoprofile.runtime import Task, require_memory

# The least kinship of each relation: the geometric mean of its expectation and the next one's.
RELATIONS = {
    "duplicate": 2**-1.5,
    "first degree": 2**-2.5,
    "second degree": 2**-3.5,
    "third degree": 2**-4.5,
}
CLOSE = RELATIONS["second degree"]
SMALLEST_PANEL, LARGEST_PANEL = 8192, 65536


def kinship(
    cohort: Cohort, *, threshold: float | None = CLOSE, seed: int = 0, threads: int | None = None
) -> pl.DataFrame:
    """The pairs whose KING-robust kinship on the autosomes is `threshold` or more, closest first.

    Duplicates have about 0.5, first-degree relatives 0.25 and second-degree ones 0.125. A
    threshold of None gives all pairs.
    """
    require_cohort(cohort)
    checks.seed(seed)
    if threshold is not None:
        checks.number("threshold", threshold, -1, 0.5)
    genotypes = cohort.genotypes.take_variants(np.flatnonzero(autosomal(cohort)))
    if not genotypes.shape[1]:
        raise InputError("Kinship needs variants on the autosomes, and the cohort has none.")
    if genotypes.shape[1] < GENOME_WIDE:
        warn(
            f"On only {counted(genotypes.shape[1], 'variant')}, unrelated people can look like "
            "relatives. Kinship needs several thousand."
        )
    return named_pairs(cohort, related_pairs(genotypes, threshold, seed, threads))


def related_pairs(
    genotypes: Genotypes, threshold: float | None, seed: int, threads: int | None
) -> pl.DataFrame:
    """With the rows of the two people as `first` and `second`."""
    least = -np.inf if threshold is None else threshold
    # A panel of this size tells unrelated people from the threshold.
    size = min(round(SMALLEST_PANEL * max(1, CLOSE / max(least, 0.01)) ** 2), LARGEST_PANEL)
    people, variants = genotypes.shape
    require_memory(people * min(size, variants) / 4, "The screen for relatives")
    drawn = np.random.default_rng(seed).choice(variants, min(variants, 4 * size), replace=False)
    frequencies = allele_frequencies(genotypes.take_variants(drawn).counts(threads))
    is_rare = ~(np.abs(frequencies - 0.5) <= 0.45)
    panel = genotypes.take_variants(drawn[np.argsort(is_rare, kind="stable")[:size]])
    task = Task("Seeking relatives", threads)
    counts, kinships = _core.structure.relations(task, genotypes.view, panel.view, least)
    first, second, called, heterozygous, opposite = counts.T.astype(np.int64)
    relation = pl.coalesce(
        *(pl.when(pl.col("kinship") >= low).then(pl.lit(name)) for name, low in RELATIONS.items()),
        pl.lit("unrelated"),
    )
    pairs = pl.DataFrame({"first": first, "second": second, "kinship": kinships}).with_columns(
        relation=relation, variants=called, hethet=heterozygous / called, ibs0=opposite / called
    )
    return pairs.sort(-pl.col("kinship"), "first", "second")


def named_pairs(cohort: Cohort, pairs: pl.DataFrame) -> pl.DataFrame:
    ids = cohort.samples.select(ID_COLUMNS)
    sides = [
        ids[pairs[side]].select(pl.all().name.suffix(suffix))
        for side, suffix in (("first", "_1"), ("second", "_2"))
    ]
    return sides[0].hstack(sides[1]).hstack(pairs.drop("first", "second"))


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
