"""The forest scorer: a person's score comes from the mean of their leaves."""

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
from genoprofile.stats.arrays import Floats
from genoprofile.stats.regression import weighted_sum

if TYPE_CHECKING:
    from genoprofile._core.forest import Features, Trees

CUTS = _core.forest.CUTS
# People are scored in blocks, so that the working copy of their genotypes stays this small.
BLOCK_BYTES = 256 << 20
HALF_VOTES = 2  # the leaves of format 1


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


def genotype_shares(counts: NDArray[np.integer]) -> NDArray[np.float32]:
    """Variants x 2: the shares of the called people who have one copy, and two."""
    called = np.maximum(counts[:, :3].sum(axis=1, keepdims=True), 1)
    return np.ascontiguousarray(counts[:, 1:3] / called, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class ForestScorer(Scorer):
    """The score is `intercept + slope * mean leaf`, with leaves from 0 to 1.

    With `covariate_weights` the trees were grown on residuals, and the covariates' part is added.
    Without, the score is a share of votes.
    """

    kind: ClassVar[str] = "forest"
    trees: Trees
    shares: NDArray[np.float32]  # what each tree draws its stand-ins for missing calls from
    cuts: Floats
    intercept: float = 0.0
    slope: float = 1.0
    covariate_weights: Floats | None = None
    is_regrown: bool = False  # on synthetic people

    @property
    def is_predictor(self) -> bool:
        return self.covariate_weights is not None

    @property
    def disclosure(self) -> str | None:
        if self.is_regrown:
            return None
        return (
            "Its forest was grown on the training people themselves, so their scores show who "
            "they are and what their outcomes were."
        )

    def features(self, genotypes: Genotypes, design: Floats, threads: int) -> Features:
        levels = covariate_levels(design, self.cuts, threads)
        return {"variants": genotypes.view, "shares": self.shares, "covariates": levels.view}

    def mean_leaves(self, genotypes: Genotypes, design: Floats, threads: int) -> Floats:
        means = np.empty(len(design))
        blocks = 1 + genotypes.packed_bytes // BLOCK_BYTES
        for rows in np.array_split(np.arange(len(design)), blocks):
            features = self.features(genotypes.take_samples(rows), design[rows], threads)
            means[rows] = self.trees.predict(Task("Scoring", threads), features)
        return means

    def score(self, genotypes: Genotypes, design: Floats, threads: int) -> Scores:
        scores = self.intercept + self.slope * self.mean_leaves(genotypes, design, threads)
        if self.covariate_weights is None:
            return Scores(scores.clip(0, 1))
        return Scores(scores + weighted_sum(design, self.covariate_weights))

    def to_record(self) -> Record:
        columns = self.trees.columns()
        values = {
            "highest_leaf": self.trees.highest_leaf,
            "intercept": float(self.intercept),
            "slope": float(self.slope),
            "is_regrown": self.is_regrown,
        }
        tables = {
            "trees": pl.DataFrame({"nodes": columns["sizes"]}),
            "nodes": pl.DataFrame({"value": columns["values"], "link": columns["links"]}),
            "shares": pl.DataFrame(self.shares, ["one", "two"], orient="row"),
            "cuts": pl.DataFrame({"threshold": self.cuts.ravel()}),
        }
        if self.covariate_weights is not None:
            tables["covariates"] = pl.DataFrame({"weight": self.covariate_weights})
        return Record(self.kind, values, tables)

    @classmethod
    def from_record(cls, record: Record, variants: int, terms: int) -> Self:
        if "fills" in record.tables:
            record = _from_format_1(record, variants)
        sizes, nodes = record.tables["trees"]["nodes"].to_list(), record.tables["nodes"]
        shares = np.column_stack([record.numbers("shares", n, variants) for n in ("one", "two")])
        highest_leaf = int(record.number("highest_leaf"))
        expect(variants > 0 and len(sizes) > 0, "the forest is empty")
        expect(sum(sizes) == len(nodes), "the trees and their nodes do not agree")
        expect(((shares >= 0) & (shares <= 1)).all(), "a genotype frequency is impossible")
        expect(0 < highest_leaf < 2**32, "the leaves have no scale")
        columns = nodes["value"].to_numpy(), nodes["link"].to_numpy()
        has_weights = "covariates" in record.tables
        return cls(
            _core.forest.Trees(sizes, *columns, variants + CUTS * terms, highest_leaf),
            shares.astype(np.float32),
            record.numbers("cuts", "threshold", 2 * CUTS * terms).reshape(terms, CUTS, 2),
            record.number("intercept"),
            record.number("slope"),
            record.numbers("covariates", "weight", terms) if has_weights else None,
            record.values["is_regrown"] is True,
        )


def _from_format_1(record: Record, variants: int) -> Record:
    """Those forests take a missing call as one count, which is a draw with a certain result."""
    fills = record.numbers("fills", "count", variants)
    expect(np.isin(fills, [0, 1, 2]).all(), "a fill is not a count")
    values = {"highest_leaf": HALF_VOTES, "intercept": 0, "slope": 1, "is_regrown": False}
    shares = pl.DataFrame({"one": fills == 1, "two": fills == 2})
    return Record(record.kind, values, record.tables | {"shares": shares})
