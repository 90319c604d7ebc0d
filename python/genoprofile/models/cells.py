"""The scorer that looks people up in tables of multi-locus genotypes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.association.cells import MAX_ORDER, cell_index, cell_sums
from genoprofile.data import Genotypes
from genoprofile.models.scorer import Record, Scorer, Scores, expect
from genoprofile.stats.regression import sigmoid, weighted_sum

MISSING = 3
# Keeps the log odds finite where covariates alone all but settle the outcome.
LEAST_RISK = 1e-9
# With that least risk, no fit comes near this.
LARGEST_LOG_RATIO = 100


@dataclass(frozen=True, eq=False)
class CellScorer(Scorer):
    """Adds one shrunken log likelihood ratio for each of some disjoint sets."""

    kind: ClassVar[str] = "cells"
    sets: Sequence[Sequence[int]]  # rows of the model's variants
    tables: Sequence[NDArray[np.float64]]  # flat, in the order of `cell_index`
    covariate_weights: NDArray[np.float64]
    intercept: float

    def score(self, genotypes: Genotypes, design: NDArray[np.float64], threads: int) -> Scores:
        genetic = np.zeros(len(design))
        for rows, table in zip(self.sets, self.tables, strict=True):
            genetic += table[cell_index(genotypes.take_variants(np.array(rows)).to_numpy(threads))]
        score = self.intercept + genetic + weighted_sum(design, self.covariate_weights)
        return Scores(score, sigmoid(score), genetic)

    def to_record(self) -> Record:
        return Record(
            self.kind,
            {"intercept": float(self.intercept), "sets": [list(rows) for rows in self.sets]},
            {
                "cells": pl.DataFrame({"log_ratio": np.concatenate([[], *self.tables])}),
                "covariates": pl.DataFrame({"weight": self.covariate_weights}),
            },
        )

    @classmethod
    def from_record(cls, record: Record, variants: int, terms: int) -> Self:
        sets = [list(rows) for rows in record.values["sets"]]
        members = [row for rows in sets for row in rows]
        is_whole = all(type(row) is int for row in members)
        expect(is_whole and sorted(members) == list(range(variants)), "sets and variants differ")
        expect(all(1 <= len(rows) <= MAX_ORDER for rows in sets), "a set has an impossible size")
        ends = np.cumsum([0, *(4 ** len(rows) for rows in sets)])
        ratios = record.numbers("cells", "log_ratio", int(ends[-1]))
        expect((np.abs(ratios) <= LARGEST_LOG_RATIO).all(), "a cell's ratio is impossible")
        tables = np.split(ratios, ends)[1:-1]
        expect(all(table[-1] == 0 for table in tables), "a table scores people who have no calls")
        weights = record.numbers("covariates", "weight", terms)
        return cls(sets, tables, weights, record.number("intercept"))


def fit_table(
    counts: NDArray[np.int8],
    is_case: NDArray[np.bool],
    log_odds: NDArray[np.float64],
    strength: float,
    min_cell: int,
) -> tuple[NDArray[np.float64], float]:
    """What each cell adds to the `log_odds` known so far, and the log Bayes factor for adding it.

    A cell is shrunk by `strength` imaginary people at its expected risk. With a missing call, the
    table is that of the other variants. A cell of fewer than `min_cell` people takes the value
    that it would have without its last called variant.
    """
    from scipy.special import betaln, expit, logit

    order, values = counts.shape[1], (np.ones(len(counts)), 1.0 * is_case, sigmoid(log_odds))
    people, cases, expected = (_with_margins(cell_sums(counts, value)) for value in values)

    def rate(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
        return (part / np.maximum(whole, 1)).clip(LEAST_RISK, 1 - LEAST_RISK)

    # Who has a call says nothing of new people, so each table is centred on its own people.
    called = _over_calls(people)
    drift = logit(rate(_over_calls(cases), called)) - logit(rate(_over_calls(expected), called))
    risk = expit(logit(rate(expected, people)) + drift).clip(LEAST_RISK, 1 - LEAST_RISK)
    prior_cases, prior_controls = strength * risk, strength * (1 - risk)
    controls = people - cases
    table = np.log1p(cases / prior_cases) - np.log1p(controls / prior_controls)
    gains = betaln(cases + prior_cases, controls + prior_controls)
    gains -= betaln(prior_cases, prior_controls) + cases * np.log(risk) + controls * np.log1p(-risk)

    table[(MISSING,) * order] = 0
    for axis in range(order):
        last_called = (slice(None),) * (axis + 1) + (MISSING,) * (order - axis - 1)
        part, is_small = table[last_called], people[last_called] < min_cell
        part[...] = np.where(is_small, part[..., MISSING:], part)
    return table.ravel(), float(gains[(slice(MISSING),) * order].sum())


def _with_margins(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """Makes "missing" stand for everyone, whatever their call at that variant."""
    for axis in range(table.ndim):
        along = np.moveaxis(table, axis, 0)
        along[MISSING] = along.sum(axis=0)
    return table


def _over_calls(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each cell, the sum over all cells that have calls at the same variants."""
    table = table.copy()
    for axis in range(table.ndim):
        along = np.moveaxis(table, axis, 0)
        along[:MISSING] = along[:MISSING].sum(axis=0)
    return table
