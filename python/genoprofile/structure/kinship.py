"""Duplicates and relatives."""

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import GENOME_WIDE, ID_COLUMNS
from genoprofile.data.ploidy import autosomal
from genoprofile.errors import InputError, warn
from genoprofile.runtime import Task, checks, require_memory
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats, Rows, ratio

# The least kinship of each relation: the geometric mean of its expectation and the next one's.
RELATIONS = {
    "duplicate": 2**-1.5,
    "first degree": 2**-2.5,
    "second degree": 2**-3.5,
    "third degree": 2**-4.5,
}
CLOSE = RELATIONS["second degree"]
FIRST_LOOK, SMALLEST_PANEL, LARGEST_PANEL = 2048, 8192, 65536
# So few pairs are cheap, and are screened on a plain random sample of the variants.
FEW_PEOPLE = 2000
LEAST_WORTH = 0.1


def kinship(
    cohort: Cohort, *, threshold: float | None = CLOSE, seed: int = 0, threads: int | None = None
) -> pl.DataFrame:
    """The pairs whose KING-robust kinship on the autosomes is `threshold` or more, closest first.

    Duplicates have about 0.5, first-degree relatives 0.25 and second-degree ones 0.125. A
    threshold of None gives all pairs.

    Args:
        cohort: The people, with several thousand variants if distant relatives matter.
        threshold: The least kinship to list; the default takes in the second degree.
        seed: For the choice of the variants on which pairs are screened.
        threads: How many to use; by default, all.

    Returns:
        The two IDs, `kinship`, `relation`, the `variants` called in both, `hethet` and `ibs0`.

    Example:
        >>> counts = np.random.default_rng(0).binomial(2, 0.3, (20, 3000))
        >>> counts[7] = counts[3]
        >>> gp.kinship(gp.Cohort.from_numpy(counts))["kinship", "relation"].rows()
        [(0.5, 'duplicate')]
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
    panel = genotypes.take_variants(_panel(genotypes, least, seed, threads))
    task = Task("Seeking relatives", threads)
    found = _core.structure.relations(task, genotypes.view, panel.view, least)
    order = np.lexsort((found["second"], found["first"], -found["kinship"]))
    called = found["variants"].astype(np.int64)
    pairs = pl.DataFrame(
        {
            "first": found["first"].astype(np.int64),
            "second": found["second"].astype(np.int64),
            "kinship": found["kinship"],
            "relation": relation_of(found["kinship"]),
            "variants": called,
            "hethet": ratio(found["both_heterozygous"], called),
            "ibs0": ratio(found["opposite"], called),
        }
    )
    return pairs[order]


def relation_of(kinships: Floats) -> pl.Series:
    degrees = np.searchsorted(sorted(RELATIONS.values()), kinships, side="right")
    return pl.Series("relation", ["unrelated", *reversed(RELATIONS)]).gather(degrees)


def all_pairs(genotypes: Genotypes, threads: int) -> tuple[Floats, Floats]:
    """The kinship and the IBS0 of each pair of a few people, in a fixed order; NaN if unknown."""
    people, first = genotypes.shape[0], genotypes.take_variants(np.arange(1))
    task = Task("Seeking relatives", threads)
    pairs = _core.structure.relations(task, genotypes.view, first.view, -np.inf)
    found, ibs0 = np.full((2, people, people), np.nan), ratio(pairs["opposite"], pairs["variants"])
    found[:, pairs["first"], pairs["second"]] = pairs["kinship"], ibs0
    rows, columns = np.triu_indices(people, 1)
    return found[0, rows, columns], found[1, rows, columns]


def _panel(genotypes: Genotypes, threshold: float, seed: int, threads: int | None) -> Rows:
    """The variants on which all pairs are screened, in the order in which they are looked at."""
    # A panel of this size tells unrelated people from the threshold.
    size = min(round(SMALLEST_PANEL * max(1, CLOSE / max(threshold, 0.01)) ** 2), LARGEST_PANEL)
    people, variants = genotypes.shape
    require_memory(people * (min(size, variants) + FIRST_LOOK) / 4, "The screen for relatives")
    rng = np.random.default_rng(seed)
    if people <= FEW_PEOPLE:
        return rng.choice(variants, min(variants, LARGEST_PANEL), replace=False)
    drawn = np.sort(rng.choice(variants, min(variants, 4 * size), replace=False))
    zero, one, two, _ = genotypes.take_variants(drawn).counts(threads).T / people
    # The heterozygosity, as far as faulty calls cannot have raised it.
    worth = np.minimum(one, 2 * np.sqrt(zero * two))
    ranks = 1 + (worth < LEAST_WORTH) + rng.random(len(drawn))
    # The best of each stretch come first, so that they are seldom in LD with each other.
    stretches = np.arange(len(drawn)) * min(FIRST_LOOK, len(drawn) // 2) // len(drawn)
    best = np.lexsort((-worth, stretches))[np.unique(stretches, return_index=True)[1]]
    ranks[best[worth[best] >= LEAST_WORTH]] -= 1
    return drawn[np.argsort(ranks)[:size]]


def named_pairs(cohort: Cohort, pairs: pl.DataFrame) -> pl.DataFrame:
    ids = cohort.samples.select(ID_COLUMNS)
    sides = [
        ids[pairs[side]].select(pl.all().name.suffix(suffix))
        for side, suffix in (("first", "_1"), ("second", "_2"))
    ]
    return sides[0].hstack(sides[1]).hstack(pairs.drop("first", "second"))
