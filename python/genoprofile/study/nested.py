"""Nested cross-validation of a blend, in which the inner folds are the other outer folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.columns import ID_COLUMNS
from genoprofile.evaluation.validation import Performance, selection_frequencies
from genoprofile.methods.base import Fitted
from genoprofile.stats.regression import sigmoid
from genoprofile.study.crossfit import CrossFit, LeftOut
from genoprofile.study.members import Member
from genoprofile.study.stacking import Blend


def nested_sets(folds: int) -> list[LeftOut]:
    """A fit without folds i and j is an inner fit of both: it scores j for i, and i for j."""
    return [frozenset(part) for size in (1, 2) for part in combinations(range(folds), size)]


@dataclass(frozen=True, eq=False)
class Nested:
    names: Sequence[str]
    cohort: Cohort
    fits: CrossFit

    def blend(self, hidden: LeftOut = frozenset()) -> Blend:
        """Chosen without any use of the outcomes in `hidden`."""
        is_case = self.cohort.samples["outcome"].to_numpy()[~np.isin(self.fits.fold, list(hidden))]
        scores, baseline = (self.fits.out_of_fold(c, hidden) for c in ("score", "covariate_score"))
        return Blend.fit(scores, baseline[:, 0], is_case)

    def fitted(
        self, blend: Blend, members: Sequence[Member], hidden: LeftOut = frozenset()
    ) -> Fitted:
        spreads = self.fits.out_of_fold("score", hidden).std(axis=0)
        model = members[0].model
        assert model is not None
        return blend.fitted(self.names, members, spreads, model.coding)

    def of_members(self) -> dict[str, Performance]:
        scores, performances = self.fits.out_of_fold("score"), {}
        for place, name in enumerate(self.names):
            used = [members[place].rows for _, members in self._outer()]
            performances[name] = Performance.of(
                self._table(scores[:, place]), self.cohort.groups, self._selection(used)
            )
        return performances

    def of_blend(self) -> tuple[Performance, Performance | None, list[Fitted]]:
        """The blend's figures, its gain over swapped genotypes, and each fold's blend.

        A forest may beat the covariates' logistic model through the covariates alone. Such a gain
        outlives the swap of genotypes between people of like risk, and the variants' does not.
        """
        own, swapped, baseline = map(self.fits.out_of_fold, ("score", "swapped", "covariate_score"))
        log_odds, blended = np.empty((2, len(own))), []
        for hidden, members in self._outer():
            blend, people = self.blend(hidden), np.isin(self.fits.fold, list(hidden))
            for row, scores in enumerate([own, swapped]):
                log_odds[row, people] = blend.log_odds(scores[people], baseline[people, 0])
            blended.append(self.fitted(blend, members, hidden))
        table = self._table(log_odds[0])
        table.insert_column(len(ID_COLUMNS) + 1, pl.Series("probability", sigmoid(log_odds[0])))
        whole = Performance.of(
            table, self.cohort.groups, self._selection([fitted.variants for fitted in blended])
        )
        if not self.cohort.covariates:
            return whole, None, blended
        return (
            whole,
            Performance.of(table.with_columns(covariate_score=log_odds[1]), self.cohort.groups),
            blended,
        )

    def _outer(self) -> list[tuple[LeftOut, list[Member]]]:
        return [entry for entry in self.fits.members.items() if len(entry[0]) == 1]

    def _table(self, score: NDArray[np.float64]) -> pl.DataFrame:
        table = self.cohort.samples.select(*ID_COLUMNS, pl.Series("score", score), "outcome")
        if self.cohort.covariates:
            table = table.with_columns(
                covariate_score=self.fits.out_of_fold("covariate_score")[:, 0]
            )
        return table.with_columns(fold=self.fits.fold + 1)

    def _selection(self, used: Sequence[NDArray[np.integer]]) -> pl.DataFrame:
        return selection_frequencies([self.cohort.variants["variant_id"][rows] for rows in used])
