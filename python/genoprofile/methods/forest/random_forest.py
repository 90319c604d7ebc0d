"""A random forest of all variants, and the stability of its ranking."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.methods.base import Fitted, Training
from genoprofile.methods.forest.growing import ForestMethod, Nursery, best_first
from genoprofile.outcomes import Binary
from genoprofile.outcomes.folds import assign_folds
from genoprofile.runtime import checks, track
from genoprofile.runtime.display import Summarized

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Summarized):
    ranks: pl.DataFrame  # variant_id, rank, mean_rank, and the list of ranks in the repeats
    overlap: pl.DataFrame  # top, overlap: the mean share of the top variants that stay there

    def plot(self) -> Figure:
        from genoprofile.plots import basic

        return basic.lines(self.overlap, "top", "overlap", log_x=True)

    def _summary(self) -> list[str]:
        return ["The share of the top-ranked variants that stay there when people are left out"]

    def _preview(self) -> pl.DataFrame:
        return self.overlap


@dataclass(frozen=True, kw_only=True)
class RandomForest(ForestMethod):
    """A forest of all variants. Its model has `oob_auc`, `oob_error` and `covariate_importance`."""

    def _fit(self, training: Training) -> Fitted:
        nursery = Nursery(self, training)
        forest, importance = nursery.rank()
        columns = {"importance": importance}
        if self.importance == "corrected" and training.inference:
            columns |= nursery.significance(importance)
        order = best_first(importance)
        oob_auc, oob_error = nursery.out_of_bag(forest)
        return Fitted(
            variants=order,
            columns={name: values[order] for name, values in columns.items()},
            scorer=nursery.scorer(forest, order),
            details={
                "oob_auc": oob_auc,
                "oob_error": oob_error,
                "covariate_importance": nursery.covariate_importance(forest),
            },
            notes=[f"Out-of-bag AUC {oob_auc:.3f}."],
        )

    def stability(
        self,
        cohort: Cohort,
        *,
        repeats: int = 20,
        leave_out: float = 0.1,
        top: int | Iterable[int] = (5, 10, 20, 50, 100),
        threads: int | None = None,
    ) -> Stability:
        """Ranks the variants on everyone, and again with one part in `1 / leave_out` left out."""
        checks.whole("repeats", repeats, 1, 10_000)
        checks.number("leave_out", leave_out, 0, 0.5, ends="(]")
        top = list(top) if isinstance(top, Iterable) else [top]
        for size in top:
            checks.whole("top", size, 1)
        known, is_case = cohort.labelled()

        def ranks(people: Cohort, repeat: int) -> pl.Series:
            method = replace(self, seed=(self.seed + repeat) % 2**64)
            importance = Nursery(method, Training.of(people, threads)).importance(self.importance)
            return pl.Series(np.argsort(best_first(importance)) + 1, dtype=pl.UInt32)

        original, again = ranks(known, 0).to_numpy(), []
        for repeat in track(range(1, repeats + 1), repeats, "Ranking again"):
            fold = assign_folds(
                Binary(is_case), known.groups, round(1 / leave_out), seed=self.seed, repeat=repeat
            )
            again.append(ranks(known.filter_samples(fold != 0), repeat))
        table = np.column_stack(again)
        sizes = sorted({min(size, len(original)) for size in top})
        overlap = [(table[original <= size] <= size).mean() for size in sizes]
        listed = known.variants.select("variant_id").with_columns(
            rank=original, mean_rank=table.mean(axis=1), ranks=pl.Series(table).arr.to_list()
        )
        return Stability(listed.sort("rank"), pl.DataFrame({"top": sizes, "overlap": overlap}))
