"""The one linear scorer."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.cohort import Genotypes
from genoprofile.logistic import sigmoid, weighted_sum
from genoprofile.models.scorer import Record, Scorer, Scores
from genoprofile.runtime import Task

CALLS = ["zero", "one", "two", "missing"]


def additive(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """What 0, 1 and 2 copies add, given a weight for each copy."""
    return weights[:, None] * np.arange(3.0)


def with_mean_fill(
    amounts: NDArray[np.float64], counts: NDArray[np.integer]
) -> NDArray[np.float64]:
    """Adds the column for a missing call: the mean over training genotypes with these counts."""
    called = counts[:, :3]
    fill = (amounts * called).sum(axis=1) / np.maximum(called.sum(axis=1), 1)
    return np.column_stack([amounts, fill])


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer):
    kind: ClassVar[str] = "linear"
    contributions: NDArray[np.float64]  # variants x 4: for 0, 1 and 2 copies and a missing call
    covariate_weights: NDArray[np.float64]  # one for each column of the design
    intercept: float = 0.0
    is_log_odds: bool = False

    def score(self, genotypes: Genotypes, design: NDArray[np.float64], threads: int) -> Scores:
        contributions = np.ascontiguousarray(self.contributions)
        genetic = _core.scoring.score(Task("Scoring", threads), genotypes.view, contributions)
        score = self.intercept + genetic + weighted_sum(design, self.covariate_weights)
        return Scores(score, sigmoid(score) if self.is_log_odds else None, genetic)

    def to_record(self) -> Record:
        return Record(
            self.kind,
            {"intercept": float(self.intercept), "is_log_odds": self.is_log_odds},
            {
                "contributions": pl.DataFrame(dict(zip(CALLS, self.contributions.T, strict=True))),
                "covariates": pl.DataFrame({"weight": self.covariate_weights}),
            },
        )

    @classmethod
    def from_record(cls, record: Record, variants: int, terms: int) -> Self:
        return cls(
            np.column_stack([record.numbers("contributions", call, variants) for call in CALLS]),
            record.numbers("covariates", "weight", terms),
            record.number("intercept"),
            bool(record.values["is_log_odds"]),
        )
