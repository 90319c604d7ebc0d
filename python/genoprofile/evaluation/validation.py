"""How well a method or a model predicts people whose outcomes it has not seen."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.errors import InputError, caught_warnings
from genoprofile.matching import MIN_COVERAGE
from genoprofile.methods.base import Method
from genoprofile.models.model import Model
from genoprofile.outcomes import Binary, roc as metrics
from genoprofile.outcomes.folds import assign_folds
from genoprofile.runtime import checks, map_in_order, thread_count, track
from genoprofile.runtime.display import Summarized

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each fold's people train the other folds' models. With no signal that doubles the variance of the
# mean over folds, compared with independent test sets.
FOLD_DEPENDENCE = 2.0
MANY_DEGREES = 40


@dataclass(frozen=True, eq=False, repr=False)
class Performance(Summarized):
    """Held-out figures, with 95% intervals. The covariate figures are None without covariates."""

    auc: float
    auc_interval: tuple[float, float]
    partial_auc: float
    covariate_auc: float | None
    gain: float | None
    gain_interval: tuple[float, float] | None
    predictions: pl.DataFrame
    folds: pl.DataFrame | None = None
    selection: pl.DataFrame | None = None

    @classmethod
    def of(
        cls,
        predictions: pl.DataFrame,
        groups: NDArray[np.int64] | None,
        selection: pl.DataFrame | None = None,
    ) -> Self:
        """From `outcome` and `score`, and any of `covariate_score`, `repeat` and `fold`."""
        keys = [key for key in ("repeat", "fold") if key in predictions]
        people = predictions.with_columns(
            group=pl.int_range(pl.len()) if groups is None else groups
        )
        tests = people.partition_by(keys, maintain_order=True) if keys else [people]
        table = pl.DataFrame([_figures(test, keys) for test in tests]).sort(keys or "auc")
        mean, folds = table.mean().row(0, named=True), table["fold"].n_unique() if keys else 1
        shrinkage = FOLD_DEPENDENCE / folds if keys else 1
        units = folds * mean["units"]

        def interval(figure: str, lowest: float) -> tuple[float, float]:
            value, variance = mean[figure], mean[f"{figure}_variance"] * shrinkage
            margin = _quantile(units - folds) * math.sqrt(variance)
            if value in (lowest, 1):
                # A perfect ranking has no variance. This is the exact bound for so many trials.
                margin = max(margin, 1 - 0.025 ** (1 / units))
            return max(value - margin, lowest), min(value + margin, 1)

        return cls(
            auc=mean["auc"],
            auc_interval=interval("auc", 0.0),
            partial_auc=mean["partial_auc"],
            covariate_auc=mean.get("covariate_auc"),
            gain=mean.get("gain"),
            gain_interval=interval("gain", -1.0) if "gain" in mean else None,
            predictions=predictions,
            folds=table.drop("units", pl.selectors.ends_with("_variance")) if keys else None,
            selection=selection,
        )

    def roc(self, score: str = "score") -> pl.DataFrame:
        """The ROC curve. Scores are ranked within each fold, whose models differ in scale."""
        keys = [key for key in ("repeat", "fold") if key in self.predictions]
        ranks = self.predictions.select(
            score=((pl.col(score).rank() - 0.5) / pl.len()).over(keys or pl.lit(0))
        )
        return metrics.roc_curve(ranks["score"].to_numpy(), self.predictions["outcome"].to_numpy())

    def plot(self) -> Figure:
        from genoprofile.plots import basic

        return basic.lines(self.roc(), "false_positive_rate", "true_positive_rate", diagonal=True)

    def _summary(self) -> list[str]:
        kind = "Held-out" if self.folds is None else "Cross-validated"
        low, high = self.auc_interval
        lines = [
            f"{kind} AUC {self.auc:.3f} (95% interval {low:.3f} to {high:.3f}); "
            f"partial AUC {self.partial_auc:.4f} (chance 0.005)"
        ]
        if self.gain_interval:
            low, high = self.gain_interval
            lines.append(
                f"Covariates alone {self.covariate_auc:.3f}; "
                f"gain {self.gain:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
            )
        return lines

    def _preview(self) -> pl.DataFrame | None:
        return self.selection


def _quantile(freedom: float) -> float:
    """For a 95% interval: Student's, where the variance rests on few people."""
    if freedom >= MANY_DEGREES:
        return metrics.Z_95
    from scipy.special import stdtrit

    return float(stdtrit(max(freedom, 1), 0.975))


def _figures(test: pl.DataFrame, keys: Sequence[str]) -> dict[str, float]:
    is_case, scores = test["outcome"].to_numpy(), test["score"].to_numpy()
    placed, groups = metrics.placements(scores, is_case), test["group"].to_numpy()
    figures = {key: test[key][0] for key in keys} | {
        "auc": placed[is_case].mean(),
        "auc_variance": metrics.delong_variance(placed, is_case, groups),
        "units": min(len(np.unique(groups[side])) for side in (is_case, ~is_case)),
        "partial_auc": metrics.partial_auc(scores, is_case),
    }
    if "covariate_score" in test:
        alone = metrics.placements(test["covariate_score"].to_numpy(), is_case)
        figures["covariate_auc"] = alone[is_case].mean()
        figures["gain"] = figures["auc"] - figures["covariate_auc"]
        figures["gain_variance"] = metrics.delong_variance(placed - alone, is_case, groups)
    return figures


def held_out_predictions(
    model: Model,
    cohort: Cohort,
    *,
    threads: int | None,
    min_coverage: float = MIN_COVERAGE,
    genetic_only: bool = False,
) -> pl.DataFrame:
    """A model's predictions beside the outcome, and the score of its covariates alone."""
    table = model.predict(
        cohort, min_coverage=min_coverage, genetic_only=genetic_only, threads=threads
    )
    table = table.with_columns(cohort.samples["outcome"])
    if genetic_only or model.coding.used.is_empty():
        return table
    with caught_warnings():  # they have just been given
        baseline = model.covariate_score(cohort, min_coverage=min_coverage, threads=threads)
    return table.with_columns(covariate_score=baseline)


def selection_frequencies(selections: Sequence[pl.Series]) -> pl.DataFrame:
    """The share of models that use each variant; ties go to the better mean rank."""
    ranked = pl.concat(ids.to_frame().with_row_index("rank") for ids in selections)
    return (
        ranked.group_by("variant_id")
        .agg(pl.col("rank").mean(), frequency=pl.len() / len(selections))
        .sort("frequency", "rank", "variant_id", descending=[True, False, False])
        .drop("rank")
    )


def _run_fold(
    method: Method, cohort: Cohort, threads: int | None, is_held_out: NDArray[np.bool]
) -> tuple[pl.DataFrame, pl.Series]:
    model = method.fit(cohort.filter_samples(~is_held_out), threads=threads, inference=False)
    # A fold may lack a covariate's level, or any call at a variant, through no fault of the user.
    with caught_warnings():
        held_out = cohort.filter_samples(is_held_out)
        table = held_out_predictions(model, held_out, threads=threads, min_coverage=0)
    if cohort.covariates and "covariate_score" not in table:
        table = table.with_columns(covariate_score=0.0)
    return table, model.variants["variant_id"]


def cross_validate(
    method: Method,
    cohort: Cohort,
    *,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
) -> Performance:
    """Fits the method, selection and tuning included, without each fold, and scores that fold."""
    if not isinstance(method, Method):
        raise InputError(
            "cross_validate takes a method, such as AUCRF(), and refits it in each fold. "
            "For a fitted model and new people, use evaluate."
        )
    checks.whole("repeats", repeats, 1, 1000)
    checks.seed(seed)
    thread_count(threads)
    require_cohort(cohort)
    known, is_case = cohort.labelled()
    splits = [
        assign_folds(Binary(is_case), known.groups, folds, seed=seed, repeat=r)
        for r in range(repeats)
    ]
    places = [(repeat, fold) for repeat in range(repeats) for fold in range(folds)]
    masks = [splits[repeat] == fold for repeat, fold in places]
    with known.shared_with(executor) as shared:
        work = map_in_order(partial(_run_fold, method, shared, threads), masks, executor)
        tables, selections = zip(*track(work, len(masks), "Cross-validating"), strict=True)
    predictions = pl.concat(
        table.with_columns(repeat=repeat + 1, fold=fold + 1, row=np.flatnonzero(mask))
        for table, (repeat, fold), mask in zip(tables, places, masks, strict=True)
    )
    predictions = predictions.sort("repeat", "row").drop("row")
    groups = None if known.groups is None else np.tile(known.groups, repeats)
    return Performance.of(predictions, groups, selection_frequencies(selections))


def evaluate(
    model: Model,
    cohort: Cohort,
    *,
    min_coverage: float = MIN_COVERAGE,
    genetic_only: bool = False,
    check_overlap: bool = True,
    threads: int | None = None,
) -> Performance:
    """Measures a fitted model on new people. It refuses people whom the model was trained on."""
    if not isinstance(model, Model):
        raise InputError("evaluate takes a fitted model. For a method, use cross_validate.")
    require_cohort(cohort)
    known, _ = cohort.labelled()
    predictions = held_out_predictions(
        model, known, threads=threads, min_coverage=min_coverage, genetic_only=genetic_only
    )
    if check_overlap and model.roster:
        model.roster.refuse_overlap(known, thread_count(threads))
    return Performance.of(predictions, known.groups)
