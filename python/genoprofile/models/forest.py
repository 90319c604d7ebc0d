"""The forest scorer: a person's score is the share of trees that vote "case"."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Genotypes, Source
from genoprofile.data.covariates import widest_gap
from genoprofile.models.scorer import Record, Scorer, Scores, expect
from genoprofile.runtime import Task

if TYPE_CHECKING:
    from genoprofile._core.forest import Trees

CUTS = _core.forest.CUTS
# People are scored in blocks, so that the working copy of their genotypes stays this small.
BLOCK_BYTES = 256 << 20


def choose_cuts(design: NDArray[np.float64]) -> NDArray[np.float64]:
    """Terms x CUTS x 2 thresholds. Each pair, half the people apart, makes three levels."""
    cuts = np.empty((design.shape[1], CUTS, 2))
    for term, values in enumerate(design.T):
        levels = np.unique(values)
        between = (levels[1:] + levels[:-1]) / 2
        quantiles = np.quantile(values, np.arange(1, 2 * CUTS) / (2 * CUTS), method="lower")
        above = between[np.searchsorted(between, quantiles).clip(max=len(between) - 1)]
        cuts[term] = np.sort(np.append(above, widest_gap(values))).reshape(2, CUTS).T
    return cuts


def covariate_levels(
    design: NDArray[np.float64], cuts: NDArray[np.float64], threads: int
) -> Genotypes:
    """The covariates as made-up variants, so that trees split them as they split genotypes."""
    levels = (design[:, :, None, None] > cuts).sum(axis=3, dtype=np.int8)
    return Genotypes.of([Source.pack(levels.reshape(len(design), len(cuts) * CUTS), threads)])


@dataclass(frozen=True, eq=False)
class ForestScorer(Scorer):
    kind: ClassVar[str] = "forest"
    trees: Trees
    fills: NDArray[np.uint8]  # each variant's commonest count in training
    cuts: NDArray[np.float64]

    def score(self, genotypes: Genotypes, design: NDArray[np.float64], threads: int) -> Scores:
        scores = np.empty(len(design))
        blocks = 1 + genotypes.packed_bytes // BLOCK_BYTES
        for rows in np.array_split(np.arange(len(design)), blocks):
            levels = covariate_levels(design[rows], self.cuts, threads)
            inputs = genotypes.take_samples(rows).view, self.fills, levels.view
            scores[rows] = self.trees.predict(Task("Scoring", threads), inputs)
        return Scores(scores)

    def to_record(self) -> Record:
        sizes, values, links = self.trees.columns()
        tables = {
            "trees": pl.DataFrame({"nodes": sizes}),
            "nodes": pl.DataFrame({"value": values, "link": links}),
            "fills": pl.DataFrame({"count": self.fills}),
            "cuts": pl.DataFrame({"threshold": self.cuts.ravel()}),
        }
        return Record(self.kind, tables=tables)

    @classmethod
    def from_record(cls, record: Record, variants: int, terms: int) -> Self:
        sizes, nodes = record.tables["trees"]["nodes"].to_list(), record.tables["nodes"]
        fills = record.numbers("fills", "count", variants)
        expect(variants > 0 and len(sizes) > 0, "the forest is empty")
        expect(sum(sizes) == len(nodes), "the trees and their nodes do not agree")
        expect(np.isin(fills, [0, 1, 2]).all(), "a fill is not a count")
        columns = nodes["value"].to_numpy(), nodes["link"].to_numpy()
        return cls(
            _core.forest.Trees(sizes, *columns, variants + CUTS * terms),
            fills.astype(np.uint8),
            record.numbers("cuts", "threshold", 2 * CUTS * terms).reshape(terms, CUTS, 2),
        )
