"""Outcomes as scans and searches of cells take them, once the covariates have had their say."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.outcomes import Binary, Outcome, Survival
from genoprofile.stats.arrays import Floats, floats

if TYPE_CHECKING:
    from genoprofile._core.epistasis import Response


@dataclass(frozen=True, eq=False)
class CellOutcome:
    outcome: Outcome
    residuals: Floats
    is_ranked: bool = False  # the residuals were far from normal, and are their normal scores

    @classmethod
    def of(cls, outcome: Outcome, residuals: Floats) -> Self:
        """Among millions of small cells, one always holds the few extreme values of a skewed or
        heavy-tailed trait. Normal scores keep that from passing for an effect."""
        if outcome.kind != "quantitative" or _is_about_normal(residuals):
            return cls(outcome, floats(residuals))
        from scipy.special import ndtri

        ranks = pl.Series(residuals).rank().to_numpy()
        return cls(outcome, floats(ndtri((ranks - 0.5) / len(ranks))), is_ranked=True)

    @property
    def response(self) -> Response:
        responses, outcome = _core.epistasis.Response, self.outcome
        if isinstance(outcome, Binary):
            return responses.classes(outcome.is_case)
        if isinstance(outcome, Survival):
            return responses.events(outcome.is_event, (outcome.values - self.residuals).clip(0))
        return responses.normal(self.residuals)

    def take(self, people: NDArray[np.integer]) -> Self:
        return type(self)(self.outcome.take(people), self.residuals[people], self.is_ranked)


def _is_about_normal(residuals: Floats) -> bool:
    """False only for departures that are both beyond chance and large enough to matter."""
    people, spread = len(residuals), residuals.std()
    if not spread:
        return True
    z = (residuals - residuals.mean()) / spread
    squares = z * z
    return bool(
        abs((squares * z).mean()) < max(0.3, 3.5 * math.sqrt(6 / people))
        and (squares * squares).mean() - 3 < max(0.5, 4.5 * math.sqrt(24 / people))
        and squares.max() < (math.sqrt(2 * math.log(people)) + 1.5) ** 2
    )
