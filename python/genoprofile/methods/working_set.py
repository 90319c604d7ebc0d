"""Methods that can learn from the most promising variants alone, chosen anew in every fit."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Genotypes
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.runtime import Task, checks
from genoprofile.stats.arrays import Floats, Rows

# Residuals are counted in four bits, over this many standard deviations each way.
HIGHEST_LEVEL, WIDEST = 15, 3.5
# For each call, in a pass that serves many training sets.
SCREENING_SECONDS = 2e-11


@dataclass(frozen=True, kw_only=True)
class WorkingSetMethod(Method):
    working_set: int | None = None  # how many variants to keep, by a test of each alone

    def _check(self) -> None:
        if self.working_set is not None:
            checks.whole("working_set", self.working_set, 1)

    @abstractmethod
    def _fit_among(self, training: Training, rows: Rows) -> Fitted:
        """Learns from these variants, which are in rising order."""

    def _width(self, variants: int) -> int:
        return min(self.working_set or variants, variants)

    def _fit(self, training: Training) -> Fitted:
        return self._fit_each([training])[0]

    def _fit_each(self, trainings: Sequence[Training]) -> list[Fitted]:
        return list(map(self._fit_among, trainings, self._working_sets(trainings), strict=True))

    def _working_sets(self, trainings: Sequence[Training]) -> list[Rows]:
        widths = [one.cohort.shape[1] for one in trainings]
        if self.working_set is None or self.working_set >= max(widths, default=0):
            return [np.arange(width) for width in widths]
        genotypes = [one.cohort.genotypes for one in trainings]
        residuals = [one.residuals for one in trainings]
        return working_sets(genotypes, residuals, self.working_set, trainings[0].threads)


def working_sets(
    views: Sequence[Genotypes], residuals: Sequence[Floats], size: int, threads: int
) -> list[Rows]:
    """For each view, the `size` variants that best explain its residuals, in rising order.

    Views of the same sources share one pass. Each gets what it would get alone.
    """
    sources = views[0].sources
    if any(view.sources != sources for view in views):
        alone = zip(views, residuals, strict=True)
        return [working_sets([view], [own], size, threads)[0] for view, own in alone]
    people, places = _union([view.sample_index for view in views])
    variants, columns = _union([view.variant_index for view in views])
    levels = np.full((len(views), len(people)), -1, dtype=np.int8)
    for row, own, values in zip(levels, places, residuals, strict=True):
        row[own] = _levels(values)
    union = Genotypes(sources, people.astype(np.uint32), variants, np.zeros(len(variants), bool))
    scores = _core.epistasis.marginal_scores(
        Task("Screening variants", threads), union.view, levels
    )
    return [
        np.sort(np.argpartition(-scores[own, place], min(size, len(own)) - 1)[:size])
        for place, own in enumerate(columns)
    ]


def _union(indices: Sequence[NDArray[np.integer]]) -> tuple[NDArray[np.int64], list[Rows]]:
    """The distinct values, from -1 up, and where each index's values lie among them."""
    is_used = np.zeros(max(int(index.max()) for index in indices) + 2, dtype=bool)
    for index in indices:
        is_used[index + 1] = True
    places = is_used.cumsum() - 1
    return np.flatnonzero(is_used) - 1, [places[index + 1] for index in indices]


def _levels(residuals: Floats) -> NDArray[np.int8]:
    reach = WIDEST * residuals.std()
    low, high = max(residuals.min(), -reach), min(residuals.max(), reach)
    shares = ((residuals - low) / (high - low or 1)).clip(0, 1)
    levels: NDArray[np.int8] = np.rint(HIGHEST_LEVEL * shares).astype(np.int8)
    # Cases and controls without covariates need a single bit.
    return levels if (levels % HIGHEST_LEVEL).any() else levels // HIGHEST_LEVEL
