"""The scorer that looks people up in tables of multi-locus genotypes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.association.cells import MAX_ORDER, cell_index
from genoprofile.data import Genotypes
from genoprofile.models.scorer import Record, Scorer, Scores, expect
from genoprofile.stats.regression import weighted_sum


@dataclass(frozen=True, eq=False)
class CellScorer(Scorer):
    """Adds a shrunken log odds ratio, mean or log hazard ratio for each of some disjoint sets."""

    kind: ClassVar[str] = "cells"
    sets: Sequence[Sequence[int]]  # rows of the model's variants
    tables: Sequence[NDArray[np.float64]]  # flat, in the order of `cell_index`
    covariate_weights: NDArray[np.float64]
    intercept: float
    has_small_cells: bool = False

    @property
    def disclosure(self) -> str | None:
        if not self.has_small_cells:
            return None
        return (
            "Its tables rest on multi-locus genotypes that only a few training people have, and "
            "their outcomes can be worked out from them."
        )

    def score(self, genotypes: Genotypes, design: NDArray[np.float64], threads: int) -> Scores:
        genetic = np.zeros(len(design))
        for rows, table in zip(self.sets, self.tables, strict=True):
            genetic += table[cell_index(genotypes.take_variants(np.array(rows)).to_numpy(threads))]
        score = self.intercept + genetic + weighted_sum(design, self.covariate_weights)
        return Scores(score, genetic_score=genetic)

    def to_record(self) -> Record:
        return Record(
            self.kind,
            {
                "intercept": float(self.intercept),
                "sets": [list(rows) for rows in self.sets],
                "has_small_cells": self.has_small_cells,
            },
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
        tables = np.split(ratios, ends)[1:-1]
        expect(all(table[-1] == 0 for table in tables), "a table scores people who have no calls")
        weights = record.numbers("covariates", "weight", terms)
        # Format 1 does not say, and only sets of several variants have rare genotypes of their own.
        has_small_cells = record.values.get("has_small_cells", any(len(rows) > 1 for rows in sets))
        return cls(sets, tables, weights, record.number("intercept"), bool(has_small_cells))
