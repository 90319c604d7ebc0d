"""AUC-RF: rank the variants once, then keep as many as give the best out-of-bag AUC."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from genoprofile.data import Cohort
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.methods.forest.growing import ForestMethod, Nursery, best_first
from genoprofile.models.model import Chart
from genoprofile.runtime import checks, track

STUDY_VARIANTS = 1000


@dataclass(frozen=True, kw_only=True)
class AUCRF(ForestMethod):
    """Backward elimination on a forest. Its model has `curve`, `ranking` and `selection_oob_auc`.

    `criterion="error"` is varSelRF's rule. `jump_to` goes from all variants straight to that many.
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

    def for_study(self, cohort: Cohort) -> tuple[Method, str | None]:
        if self.jump_to is not None or len(cohort.variants) <= 2 * STUDY_VARIANTS:
            return self, None
        note = f"To save time, it went from all variants straight to the top {STUDY_VARIANTS:,}."
        return replace(self, jump_to=max(STUDY_VARIANTS, self.min_variants)), note

    def _sizes(self, variants: int) -> list[int]:
        sizes = [variants]
        while sizes[-1] > self.min_variants:
            smaller = sizes[-1] - math.floor(self.drop * sizes[-1]) - 1
            sizes.append(max(min(smaller, self.jump_to or smaller), self.min_variants))
        return sizes

    def _choose(self, curve: pl.DataFrame, samples: int) -> int:
        """The row of the size to keep. Sizes fall, so the last that qualifies is the smallest."""
        aucs, errors = curve["selection_oob_auc"], curve["selection_oob_error"]
        if self.criterion == "auc":
            return int((aucs == aucs.max()).arg_true()[-1])
        lowest = errors.to_numpy().min()
        return int((errors <= lowest + math.sqrt(lowest * (1 - lowest) / samples)).arg_true()[-1])

    def _fit(self, training: Training) -> Fitted:
        nursery = Nursery(self, training)
        whole, importance = nursery.rank()
        order, sizes = best_first(importance), self._sizes(len(importance))
        points = [nursery.out_of_bag(whole)]
        for size in track(sizes[1:], len(sizes) - 1, "Eliminating variants"):
            points.append(nursery.out_of_bag(nursery.grow(order[:size])))
        curve = pl.DataFrame(points, ["selection_oob_auc", "selection_oob_error"], orient="row")
        curve.insert_column(0, pl.Series("variants", sizes))
        row = self._choose(curve, len(training.is_case))
        kept = order[: sizes[row]]
        # Growing the winner again from its seed is cheaper than holding every forest.
        scorer = nursery.scorer(nursery.grow(kept)) if row else nursery.scorer(whole, order)

        columns = {"importance": importance}
        if training.inference:
            is_corrected = self.importance == "corrected"
            columns |= nursery.significance(
                importance if is_corrected else nursery.importance("corrected")
            )
        return Fitted(
            variants=kept,
            columns={name: values[kept] for name, values in columns.items()},
            scorer=scorer,
            details={
                "curve": curve,
                "ranking": nursery.ranking(order, columns),
                "selection_oob_auc": points[row][0],
            },
            charts=[
                Chart(
                    "curve",
                    "variants",
                    f"selection_oob_{self.criterion}",
                    log_x=True,
                    mark=len(kept),
                )
            ],
            notes=[
                f"Selection OOB AUC {points[row][0]:.3f}. It is optimistic, and high even on "
                "noise, because the same people chose the variants."
            ],
        )
