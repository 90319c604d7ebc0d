"""Scores of people whose outcomes had no part in them, with all that measuring them needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.outcomes import Outcome, outcome_in
from genoprofile.stats.arrays import Flags, Floats, Rows

# Each fold's people train the other folds' models. With no signal that doubles the variance of the
# mean over folds, compared with independent test sets.
FOLD_DEPENDENCE = 2.0


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`table` has the outcome's columns and `score`, and may have `covariate_score`, `probability`,
    `repeat` and `fold`. The arrays have its rows.
    """

    table: pl.DataFrame
    genetic: Floats  # the part of the score that depends on genotypes alone
    covariates: Floats  # people x standardised terms, for which effects are adjusted
    groups: NDArray[np.int64] | None = None
    is_predictor: bool = False  # the score is log odds, the trait's value or a log hazard ratio
    needs_refit: bool = False  # there are covariates that the score's model did not know
    prevalence: float | None = None  # in the population; the cohort's share of cases by default
    assumed_share: float | None = None  # of cases, by `probability`, if not the prevalence
    horizon: float | None = None  # the time at which `probability` is a risk of the event

    @classmethod
    def of_scores(cls, table: pl.DataFrame, groups: NDArray[np.int64] | None = None) -> Self:
        """For scores of which nothing else is known."""
        return cls(table, table["score"].to_numpy(), np.empty((len(table), 0)), groups)

    @cached_property
    def outcome(self) -> Outcome:
        return outcome_in(self.table, is_timed="time" in self.table)

    @property
    def keys(self) -> list[str]:
        return [key for key in ("repeat", "fold") if key in self.table]

    @property
    def dependence(self) -> float:
        return FOLD_DEPENDENCE if self.keys else 1.0

    def column(self, name: str) -> Floats:
        return self.table[name].to_numpy()

    def take(self, people: Rows | Flags) -> Self:
        rows = np.arange(len(self.table))[people]
        return replace(
            self,
            table=self.table[rows],
            genetic=self.genetic[rows],
            covariates=self.covariates[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    @cached_property
    def test_sets(self) -> list[Rows]:
        """The people whom one model scored. The scores of different models are never pooled."""
        return self._parts(self.keys)

    @cached_property
    def repeats(self) -> list[Self]:
        """Each has everyone once."""
        return (
            [self.take(rows) for rows in self._parts(["repeat"])]
            if "repeat" in self.table
            else [self]
        )

    def _parts(self, keys: list[str]) -> list[Rows]:
        if not keys:
            return [np.arange(len(self.table))]
        place = self.table.select(pl.struct(keys).rank("dense")).to_series().to_numpy()
        return [np.flatnonzero(place == number) for number in range(1, place.max() + 1)]

    @cached_property
    def standard_score(self) -> Floats:
        """The genetic score in standard deviations of its test set; 0 where it does not vary."""
        standard = np.zeros(len(self.genetic))
        for rows in self.test_sets:
            if np.ptp(scores := self.genetic[rows]):
                standard[rows] = (scores - scores.mean()) / scores.std(ddof=1)
        return standard

    def ranks(self, scores: Floats) -> Floats:
        """From 0 to 1 within each test set. People who tie share a rank."""
        share = (pl.lit(pl.Series(scores)).rank() - 0.5) / len(scores)
        if not self.keys:
            return pl.select(share).to_series().to_numpy()
        within = ((pl.col("ranked").rank() - 0.5) / pl.len()).over(self.keys)
        return self.table.with_columns(ranked=scores).select(within).to_series().to_numpy()
