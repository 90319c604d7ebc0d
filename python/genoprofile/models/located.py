"""Finds several models' variants in a cohort, once for all those that share them."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS, chromosome_names
from genoprofile.data.ploidy import HAPLOID, ONLY_IN, OTHER_SEX, of_sex
from genoprofile.matching import Match, matched
from genoprofile.matching.result import Status
from genoprofile.models.contents import ModelContents
from genoprofile.models.linear import LinearScorer
from genoprofile.stats.arrays import Flags, Floats, Rows

REMEMBERED = 4
_MATCHED_BY = [*VARIANT_COLUMNS, "ref_allele", "usable"]
_LEFT_TO_FREQUENCIES = [
    Status.SETTLED_BY_FREQUENCY,
    Status.ALLELES_NOT_NAMED,
    Status.STRAND_UNKNOWN,
    Status.COUNTED_ALLELE_UNKNOWN,
]


@dataclass(frozen=True, eq=False)
class Layout:
    """What follows from a match alone, whatever the weights."""

    match: Match
    cohort: Cohort
    threads: int

    @cached_property
    def _chromosomes(self) -> pl.Series:
        own = chromosome_names(self.match.wanted["chrom"], self.cohort.autosomes)
        return self.match.in_cohort("chrom").fill_null(own)

    @cached_property
    def in_one_sex(self) -> Rows:
        """The variants on Y, or on a bird's W."""
        return np.flatnonzero(self._chromosomes.is_in(list(ONLY_IN)).fill_null(False))

    @cached_property
    def is_other_sex(self) -> Flags:
        """Who is known to lack that chromosome."""
        return of_sex(self.cohort, OTHER_SEX[ONLY_IN[self._chromosomes[int(self.in_one_sex[0])]]])

    @cached_property
    def haploid(self) -> Rows:
        return np.flatnonzero(self._chromosomes.is_in(HAPLOID).fill_null(False))

    @cached_property
    def with_missing_calls(self) -> Rows:
        return np.flatnonzero(
            self.match.genotypes.moments(self.threads).called < self.cohort.shape[0]
        )


@dataclass(frozen=True, eq=False)
class Located:
    match: Match
    guides: Match | None  # of the model's panel
    layout: Layout

    def contributions(self, model: ModelContents, scorer: LinearScorer) -> Floats:
        """A haploid call is stored as two copies. To a published score it is one, as in PLINK 2."""
        if not (model.is_haploid_once and len(rows := self.layout.haploid)):
            return scorer.contributions
        amounts = scorer.contributions.copy()
        none, step = amounts[rows, :1], amounts[rows, 1:2] - amounts[rows, :1]
        frequency = model.variants["frequency"].fill_null(0).to_numpy()[rows]
        shares = np.column_stack([np.tile([0, 0.5, 1], (len(rows), 1)), frequency])
        amounts[rows] = none + step * shares
        return amounts


def locate(models: Sequence[ModelContents], cohort: Cohort, threads: int) -> Iterator[Located]:
    earlier: deque[Located] = deque(maxlen=REMEMBERED)
    for model in models:
        is_plain = model.panel is None and model.as_fitted is None
        reuses = (_reused(known, model) for known in (earlier if is_plain else ()))
        if (located := next(filter(None, reuses), None)) is None:
            count = len(model.variants)
            found, guides = matched(
                model.variants,
                cohort,
                weights=model.influence,
                guides=model.panel.variants if model.panel else None,
                own_counts=np.ones(count, bool) if model.as_fitted is None else ~model.as_fitted,
                threads=threads,
            )
            located = Located(found, guides, Layout(found, cohort, threads))
            if is_plain:
                earlier.appendleft(located)
        yield located


def _reused(known: Located, model: ModelContents) -> Located | None:
    """An earlier match, if it was of the same variants, in the same order or in another."""
    found, own, table = known.match, model.variants, known.match.wanted
    names = [name for name in _MATCHED_BY if name in own]
    if len(table) != len(own) or names != [name for name in _MATCHED_BY if name in table]:
        return None
    has_frequencies = own["frequency"].count() or table["frequency"].count()
    if has_frequencies and np.isin(found.status, _LEFT_TO_FREQUENCIES).any():
        names.append("frequency")
    found = replace(found, weights=model.influence, wanted=own)
    if all(table[name].equals(own[name]) for name in names):
        return replace(known, match=found)
    rows = np.empty(len(own), dtype=np.intp)
    rows[own[names].hash_rows().arg_sort()] = table[names].hash_rows().arg_sort()
    if not table[rows, names].equals(own[names]):
        return None
    found = replace(
        found,
        index=found.index[rows],
        swapped=found.swapped[rows],
        status=found.status[rows],
        genotypes=found.genotypes.take_variants(rows),
    )
    return Located(found, None, replace(known.layout, match=found))
