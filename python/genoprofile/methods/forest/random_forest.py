"""A random forest of all variants, and the stability of its ranking."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NotRequired, TypedDict

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.methods.base import Fitted, Training
from genoprofile.methods.forest.growing import ForestGrower, best_first
from genoprofile.methods.forest.method import ForestMethod
from genoprofile.methods.forest.significance import significance
from genoprofile.outcomes.folds import assign_folds
from genoprofile.prepare import prepared
from genoprofile.runtime import checks, serial_blas, track
from genoprofile.runtime.display import Summarized
from genoprofile.stats.arrays import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Summarized):
    ranks: pl.DataFrame  # variant_id, rank, mean_rank, and the list of ranks in the repeats
    overlap: pl.DataFrame  # top, overlap: the mean share of the top variants that stay there
    notes: tuple[str, ...] = ()

    def plot(self) -> Figure:
        from genoprofile.plots import basic

        return basic.lines(self.overlap, "top", "overlap", log_x=True)

    def _summary(self) -> list[str]:
        title = "The share of the top-ranked variants that stay there when people are left out"
        return [title, *self.notes]

    def _preview(self) -> pl.DataFrame:
        return self.overlap


class ForestResults(TypedDict):
    """Of the three out-of-bag metrics, a model has that of its kind of outcome."""

    oob_auc: NotRequired[float]
    oob_r2: NotRequired[float]
    oob_c_index: NotRequired[float]
    oob_error: float
    covariate_importance: pl.DataFrame


@dataclass(frozen=True, kw_only=True)
class RandomForest(ForestMethod):
    """A random forest of all variants, for any kind of outcome.

    Its model has `oob_auc` (or `oob_r2`, or `oob_c_index`), `oob_error` and
    `covariate_importance`, and an `importance` for each variant.

    Args:
        trees: How many to grow.
        importance: "gini" (the fall in impurity), "permutation", or "corrected", which comes
            with p- and q-values.
        mtry: The candidates at each node; by default the square root of the number of variants
            for cases and controls, or else twice that.
        min_leaf: The fewest draws of the bootstrap in a leaf; by default 1 for cases and controls,
            or else 8, which are about 5 different people.
        max_depth: The most splits on the way to a leaf; by default there is no limit.
        balanced: Draw as many cases as controls for each tree.
        leaves: For cases and controls, whether a leaf holds a "vote" or its "share" of cases.
        null_forests: The forests on permuted outcomes that p-values rest on.
        working_set: Grow on only so many variants, the best by a test of each alone.
        seed: Fixes the result, at any number of threads.

    Example:
        >>> counts = np.random.default_rng(0).binomial(2, 0.4, (200, 10))
        >>> cohort = gp.Cohort.from_numpy(counts, outcome=counts[:, 2] > 0)
        >>> model = gp.RandomForest(trees=50).fit(cohort)
        >>> model.variants["variant_id"][0], round(model.oob_auc, 1)
        ('variant3', 1.0)
    """

    def _fit_among(self, training: Training, rows: Rows) -> Fitted:
        grower, outcome = (
            ForestGrower.of(self.settings(training.outcome.kind), training, rows),
            training.outcome,
        )
        forest, importance = grower.rank(self.importance)
        columns = {"importance": importance}
        if self.importance == "corrected" and training.inference:
            columns |= significance(grower, importance, self.null_forests)
        order, oob = best_first(importance), grower.out_of_bag(forest)
        results: ForestResults = {
            "oob_error": oob.error,
            "covariate_importance": grower.covariate_importance(forest),
        }
        return Fitted(
            variants=rows[order],
            columns={name: values[order] for name, values in columns.items()},
            scorer=grower.scorer(forest, oob, order),
            details={f"oob_{outcome.metric}": oob.value, **results},
            notes=[f"Out-of-bag {outcome.metric_label} {oob.value:.3f}."],
            held_out_scores=oob.scores,
        )

    @serial_blas()
    def stability(
        self,
        cohort: Cohort,
        *,
        repeats: int = 20,
        leave_out: float = 0.1,
        top: int | Iterable[int] = (5, 10, 20, 50, 100),
        prepare: bool = True,
        threads: int | None = None,
    ) -> Stability:
        """Ranks the variants on everyone, and again with some people left out.

        Args:
            cohort: People with an outcome.
            repeats: How often to rank again.
            leave_out: The share of the people that each repeat leaves out.
            top: The numbers of leading variants whose overlap is wanted.
            prepare: False skips the guards against artefacts.
            threads: How many to use; by default, all cores.

        Returns:
            Each variant's `ranks`, and the mean `overlap` of the leaders with those on everyone.

        Example:
            >>> counts = np.random.default_rng(0).binomial(2, 0.4, (200, 10))
            >>> cohort = gp.Cohort.from_numpy(counts, outcome=counts[:, 2] > 0)
            >>> gp.RandomForest(trees=20).stability(cohort, repeats=3, top=1).overlap.row(0)
            (1, 1.0)
        """
        checks.whole("repeats", repeats, 1, 10_000)
        checks.number("leave_out", leave_out, 0, 0.5, ends="(]")
        top = list(top) if isinstance(top, Iterable) else [top]
        for size in top:
            checks.whole("top", size, 1)
        require_cohort(cohort)
        known, outcome = prepared(
            cohort, prepare=prepare, seed=self.seed, threads=threads
        ).observed()

        def ranks(people: Cohort, repeat: int) -> pl.Series:
            method = replace(self, seed=(self.seed + repeat) % 2**64)
            training = Training.of(people, threads)
            usable, importance = training.screened, np.full(people.shape[1], -np.inf)
            (rows,) = method._working_sets([usable])
            grower = ForestGrower.of(method.settings(usable.outcome.kind), usable, rows)
            importance[training.screening.kept[rows]] = grower.importance(self.importance)
            return pl.Series(np.argsort(best_first(importance)) + 1, dtype=pl.UInt32)

        original, again = ranks(known, 0).to_numpy(), []
        for repeat in track(range(1, repeats + 1), repeats, "Ranking again"):
            fold = assign_folds(
                outcome, known.groups, round(1 / leave_out), seed=self.seed, repeat=repeat
            )
            again.append(ranks(known.filter_samples(fold != 0), repeat))
        table = np.column_stack(again)
        sizes = sorted({min(size, len(original)) for size in top})
        overlap = [(table[original <= size] <= size).mean() for size in sizes]
        listed = known.variants.select("variant_id").with_columns(
            rank=original, mean_rank=table.mean(axis=1), ranks=pl.Series(table).arr.to_list()
        )
        notes = known.preparation.notes if known.preparation else ()
        return Stability(
            listed.sort("rank"), pl.DataFrame({"top": sizes, "overlap": overlap}), notes
        )
