"""Finds several models' variants in a cohort, once for all those that share them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS, chromosome_names
from genoprofile.matching import Match, matched
from genoprofile.matching.result import Status, shares_of
from genoprofile.models.contents import ModelContents
from genoprofile.models.linear import LinearScorer
from genoprofile.stats.arrays import Floats, Rows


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
    def on_y(self) -> Rows:
        return np.flatnonzero((self._chromosomes == "Y").fill_null(False))

    @cached_property
    def haploid(self) -> Rows:
        return np.flatnonzero(self._chromosomes.is_in(["Y", "MT"]).fill_null(False))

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
    earlier: list[tuple[pl.DataFrame, Located]] = []
    for model in models:
        wanted, located = model.variants, None
        named = [name for name in (*VARIANT_COLUMNS, "ref_allele", "usable") if name in wanted]
        is_plain = len(models) > 1 and model.panel is None and model.as_fitted is None
        for table, known in earlier[-4:] if is_plain else ():
            if located := _reused(known, table, wanted[named], wanted):
                shares = shares_of(model.influence, len(wanted))
                located = replace(
                    located, match=replace(located.match, shares=shares, wanted=wanted)
                )
                break
        if located is None:
            found, guides = matched(
                wanted,
                cohort,
                weights=model.influence,
                guides=model.panel.variants if model.panel else None,
                own_counts=np.ones(len(wanted), bool)
                if model.as_fitted is None
                else ~model.as_fitted,
                threads=threads,
            )
            located = Located(found, guides, Layout(found, cohort, threads))
            # What frequencies settled may come out otherwise for a model with other frequencies.
            is_sure = np.isin(found.status, _SETTLED_BY_ALLELES).all() or "frequency" not in wanted
            if is_plain and (is_sure or not wanted["frequency"].count()):
                earlier.append((wanted[named], located))
        yield located


_SETTLED_BY_ALLELES = [
    Status.MATCHED,
    Status.STRAND_FLIPPED,
    Status.STRAND_FROM_OTHER_VARIANTS,
    Status.ABSENT,
    Status.OTHER_ALLELES,
    Status.SEVERAL_CANDIDATES,
    Status.CANNOT_BE_SCORED,
]


def _reused(
    known: Located, table: pl.DataFrame, own: pl.DataFrame, wanted: pl.DataFrame
) -> Located | None:
    """The match of `table`, for the same variants in the same order or in another."""
    found = known.match
    if table.schema != own.schema or len(table) != len(own):
        return None
    if wanted["frequency"].count() and not np.isin(found.status, _SETTLED_BY_ALLELES).all():
        return None
    if table.equals(own):
        return known
    rows = np.empty(len(own), dtype=np.intp)
    rows[own.hash_rows().arg_sort()] = table.hash_rows().arg_sort()
    if not table[rows].equals(own):
        return None
    found = replace(
        found,
        index=found.index[rows],
        swapped=found.swapped[rows],
        status=found.status[rows],
        genotypes=found.genotypes.take_variants(rows),
        wanted=wanted,
    )
    return Located(found, None, replace(known.layout, match=found))
