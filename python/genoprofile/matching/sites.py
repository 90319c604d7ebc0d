"""Sites that have several rows in a cohort: split multi-allelic sites, and repeated probes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort, Genotypes, Source
from genoprofile.data.genotypes import ABSENT
from genoprofile.matching import keys
from genoprofile.matching.keys import ALLELES, EFFECT, OTHER, SITE
from genoprofile.stats.arrays import Flags

BLOCK_CALLS = 1 << 24

type Dosages = NDArray[np.float32]


def neighbours(cohort: Cohort, index: NDArray[np.integer]) -> pl.DataFrame:
    """For each `place` in `index`, the keys of its row and, ending in `_beside`, of each other row
    at that site."""
    variants = cohort.variants
    rows = np.arange(len(variants))
    if not keys.may_be_padded(variants):
        # Few rows share their position with another, even on other chromosomes.
        positions = variants["pos"].to_numpy()
        ordered = np.sort(positions)
        shared = np.intersect1d(
            ordered[1:][np.diff(ordered) == 0], positions[index[index != ABSENT]]
        )
        rows = np.flatnonzero(np.isin(positions, shared))
        rows = rows[variants[rows, SITE].is_duplicated().to_numpy()] if len(rows) else rows
    if not len(rows):
        return pl.DataFrame(schema={"place": pl.UInt32})
    table = keys.keys(variants[rows], cohort.autosomes).with_columns(row=rows.astype(np.int64))
    own = pl.DataFrame({"row": index.astype(np.int64)}).with_row_index("place").join(table, "row")
    pairs = own.join(table, on=SITE, suffix="_beside").filter(pl.col("row") != pl.col("row_beside"))
    return pairs.sort("place", "variant_id_beside")


def _relations(cohort: Cohort, index: NDArray[np.int64], swapped: Flags) -> pl.DataFrame:
    """The neighbours that repeat a row (`is_copy`) or hold another ALT of the REF that is wanted.

    With `flip`, a copy counts the wanted allele, and another ALT's row counts that ALT.
    """
    if (pairs := neighbours(cohort, index)).is_empty():
        return pairs
    is_swapped = pl.lit(pl.Series(swapped[pairs["place"].to_numpy()]))
    first, second = (pl.col(f"{allele}_beside") for allele in ALLELES)
    wanted = pl.when(is_swapped).then(OTHER).otherwise(EFFECT)
    indels = keys.is_indel(EFFECT, OTHER), keys.is_indel(first, second)
    has_indel = indels[0] | indels[1]
    is_same, is_reverse = (
        (first == EFFECT) & (second == OTHER),
        (second == EFFECT) & (first == OTHER),
    )
    is_copy = (is_same | (is_reverse & ~has_indel)).fill_null(False)
    # Among SNPs the shared allele is REF, whichever a file counts. Indels must show it by its role.
    is_alt = (
        pl.when(has_indel)
        .then(is_swapped & ((second == wanted) | (indels[0] & indels[1])))
        .otherwise((first == wanted) | (second == wanted))
    )
    flip = pl.when(is_copy).then(second == wanted).otherwise(~has_indel & (first == wanted))
    pairs = pairs.with_columns(is_copy=is_copy, flip=flip)
    pairs = pairs.filter(pl.col("is_copy") | (is_alt & first.is_not_null() & second.is_not_null()))
    # An ALT that has two probes is still taken off once.
    alleles = pl.when("flip").then(second + "/" + first).otherwise(first + "/" + second)
    return pairs.filter(pl.col("is_copy") | pl.struct("place", alleles).is_first_distinct())


def best_probes(
    cohort: Cohort, index: NDArray[np.int64], swapped: Flags, threads: int | None
) -> tuple[NDArray[np.int64], Flags]:
    """Moves each variant that has no calls to the repeat of it that has most."""
    if (pairs := _relations(cohort, index, swapped)).is_empty():
        return index, swapped
    pairs = pairs.filter("is_copy")
    own, other = (
        cohort.genotypes.take_variants(pairs[name].to_numpy()).moments(threads).called
        for name in ("row", "row_beside")
    )
    better = pairs.with_columns(called=other).filter((own == 0) & (other > 0)).sort("called")
    index, swapped, places = index.copy(), swapped.copy(), better["place"].to_numpy()
    index[places], swapped[places] = better["row_beside"], better["flip"]
    return index, swapped


def own_counts(
    cohort: Cohort, index: NDArray[np.int64], swapped: Flags, among: Flags, threads: int | None
) -> Genotypes:
    """The wanted alleles' own counts. For those `among` them, another ALT is no copy of REF, and a
    person with no call takes that of a repeated probe."""
    genotypes = cohort.genotypes.take_variants(index, swapped)
    if (pairs := _relations(cohort, np.where(among, index, ABSENT), swapped)).is_empty():
        return genotypes
    places, targets = np.unique(pairs["place"].to_numpy(), return_inverse=True)
    beside = cohort.genotypes.take_variants(*(pairs[n].to_numpy() for n in ("row_beside", "flip")))
    is_copy = pairs["is_copy"].to_numpy()

    def counted(block: slice, read: Callable[[Genotypes], Dosages]) -> Dosages:
        counts = read(genotypes.take_variants(places[block]))
        terms = np.flatnonzero((targets >= block.start) & (targets < block.stop))
        terms = terms[np.argsort(~is_copy[terms], kind="stable")]
        for term, values in zip(terms, read(beside.take_variants(terms)).T, strict=True):
            column = counts[:, targets[term] - block.start]
            if is_copy[term]:
                np.copyto(column, values, where=np.isnan(column))
            else:
                column -= np.nan_to_num(values)
        return counts.clip(0, 2)

    extended = with_rows(genotypes, len(places), counted, threads)
    order = np.arange(len(index))
    order[places] = len(index) + np.arange(len(places))
    return extended.take_variants(order)


def with_rows(
    genotypes: Genotypes,
    count: int,
    compute: Callable[[slice, Callable[[Genotypes], Dosages]], Dosages],
    threads: int | None,
) -> Genotypes:
    """Appends variants, which `compute` makes a block at a time from views that it has read."""
    # Sources must hold the same people, so the new ones have those that the view leaves out too.
    everyone = np.arange(genotypes.sources[0].rows.samples, dtype=np.uint32)
    step = max(1, BLOCK_CALLS // max(1, len(everyone)))

    def read(view: Genotypes) -> Dosages:
        return replace(view, sample_index=everyone).to_dosages(threads)

    sources = [
        Source.from_dosages(compute(slice(first, min(count, first + step)), read))
        for first in range(0, count, step)
    ]
    start = sum(source.rows.variants for source in genotypes.sources)
    return replace(
        genotypes,
        sources=(*genotypes.sources, *sources),
        variant_index=np.append(genotypes.variant_index, start + np.arange(count)),
        flipped=np.append(genotypes.flipped, np.zeros(count, dtype=bool)),
    )
