"""AUC-RF: rank the variants once, then keep as many as give the best out-of-bag metric."""

import math
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.methods.base import Fitted, Training
from genoprofile.methods.forest.growing import ForestGrower, OutOfBag, best_first
from genoprofile.methods.forest.method import ForestMethod
from genoprofile.methods.forest.significance import significance
from genoprofile.models.model import Chart
from genoprofile.runtime import checks, track
from genoprofile.stats.arrays import Rows

STUDY_DROP = 0.45


class EliminationResults(TypedDict):
    """Of the three out-of-bag metrics, a model has that of its kind of outcome."""

    selection_oob_auc: NotRequired[float]
    selection_oob_r2: NotRequired[float]
    selection_oob_c_index: NotRequired[float]
    curve: pl.DataFrame
    ranking: pl.DataFrame


@dataclass(frozen=True, kw_only=True)
class AUCRF(ForestMethod):
    """Backward elimination on a random forest, for any kind of outcome.

    Its model has `curve`, `ranking` and `selection_oob_auc` (or `selection_oob_r2`, or
    `selection_oob_c_index`). It takes the options of `RandomForest`, and balances cases and
    controls by default.

    Args:
        drop: The share of the variants that each step drops.
        min_variants: Where the steps stop.
        jump_to: Go from all variants straight to this many.
        criterion: "auc" keeps the size with the best out-of-bag AUC, R² or C-index. "error" keeps
            the smallest within one standard error of the lowest error, as varSelRF does.

    Example:
        >>> counts = np.random.default_rng(0).binomial(2, 0.4, (200, 10))
        >>> cohort = gp.Cohort.from_numpy(counts, outcome=counts[:, 2] > 0)
        >>> gp.AUCRF(trees=50).fit(cohort).variants["variant_id"].to_list()
        ['variant3']
    """

    drop: float = 0.2
    min_variants: int = 1
    jump_to: int | None = None
    criterion: Literal["auc", "error"] = "auc"

    @property
    def is_balanced(self) -> bool:
        return self.criterion == "auc" if self.balanced is None else bool(self.balanced)

    def _check(self) -> None:
        super()._check()
        checks.number("drop", self.drop, 0, 1, ends="[)")
        checks.whole("min_variants", self.min_variants, 1)
        checks.one_of("criterion", self.criterion, ["auc", "error"])
        if self.jump_to is not None:
            checks.whole("jump_to", self.jump_to, self.min_variants)

    def _study_options(self, cohort: Cohort) -> dict[str, object]:
        return super()._study_options(cohort) | {"drop": STUDY_DROP}

    def _sizes(self, variants: int) -> list[int]:
        sizes = [variants]
        while sizes[-1] > self.min_variants:
            smaller = sizes[-1] - math.floor(self.drop * sizes[-1]) - 1
            sizes.append(max(min(smaller, self.jump_to or smaller), self.min_variants))
        return sizes

    def _choose(self, points: list[OutOfBag]) -> int:
        """The step to keep. Sizes fall, so the last that qualifies is the smallest."""
        if self.criterion == "auc":
            values = np.array([point.value for point in points])
            return int(np.flatnonzero(values == values.max())[-1])
        best = min(points, key=lambda point: point.error)
        limit = best.error + best.standard_error
        return max(step for step, point in enumerate(points) if point.error <= limit)

    def _fit_among(self, training: Training, rows: Rows) -> Fitted:
        grower, outcome = (
            ForestGrower.of(self.settings(training.outcome.kind), training, rows),
            training.outcome,
        )
        whole, importance = grower.rank(self.importance)
        order, sizes = best_first(importance), self._sizes(len(rows))
        points, chosen = [grower.out_of_bag(whole, is_selected=True)], whole
        for size in track(sizes[1:], len(sizes) - 1, "Eliminating variants"):
            forest = grower.grow(order[:size])
            points.append(grower.out_of_bag(forest, is_selected=True))
            # A step that does not lead when it is taken never leads later.
            if self._choose(points) == len(points) - 1:
                chosen = forest
        step, metric = self._choose(points), f"selection_oob_{outcome.metric}"
        kept, oob = order[: sizes[step]], points[step]

        columns = {"importance": importance}
        if training.inference:
            is_corrected = self.importance == "corrected"
            corrected = importance if is_corrected else grower.importance("corrected")
            columns |= significance(grower, corrected, self.null_forests)
        curve = {
            "variants": sizes,
            metric: [point.value for point in points],
            "selection_oob_error": [point.error for point in points],
        }
        ranking = training.cohort.variants[rows, VARIANT_COLUMNS].with_columns(**columns)
        results: EliminationResults = {"curve": pl.DataFrame(curve), "ranking": ranking[order]}
        plotted = metric if self.criterion == "auc" else "selection_oob_error"
        return Fitted(
            variants=rows[kept],
            columns={name: values[kept] for name, values in columns.items()},
            scorer=grower.scorer(chosen, oob, None if step else order),
            details={**results, metric: oob.value},
            charts=[Chart("curve", "variants", plotted, log_x=True, mark=len(kept))],
            notes=[
                f"Selection OOB {outcome.metric_label} {oob.value:.3f}. It is optimistic, and high "
                "even on noise, because the same people chose the variants."
            ],
            held_out_scores=oob.scores,
        )
