"""The one linear scorer."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.cohort import Genotypes
from genoprofile.logistic import sigmoid, weighted_sum
from genoprofile.models.scorer import Record, Scorer, Scores, expect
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
    # Variants with no training frequency, whose missing calls take the scored cohort's mean.
    filled_by_cohort: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))

    def score(self, genotypes: Genotypes, design: NDArray[np.float64], threads: int) -> Scores:
        contributions = np.array(self.contributions, order="C")
        if len(rows := self.filled_by_cohort):
            counts = genotypes.take_variants(rows).counts(threads)
            contributions[rows] = with_mean_fill(contributions[rows, :3], counts)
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
                "filled_by_cohort": pl.DataFrame({"row": self.filled_by_cohort}),
            },
        )

    @classmethod
    def from_record(cls, record: Record, variants: int, terms: int) -> Self:
        rows = record.numbers("filled_by_cohort", "row")
        expect(((rows >= 0) & (rows < variants)).all(), "a variant's row is out of range")
        return cls(
            np.column_stack([record.numbers("contributions", call, variants) for call in CALLS]),
            record.numbers("covariates", "weight", terms),
            record.number("intercept"),
            bool(record.values["is_log_odds"]),
            rows.astype(np.intp),
        )
