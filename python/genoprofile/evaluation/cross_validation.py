"""How well a method predicts, when it is refitted from the start without each fold."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import ID_COLUMNS
from genoprofile.errors import InputError, caught_warnings
from genoprofile.evaluation.held_out import HeldOut
from genoprofile.evaluation.performance import Performance
from genoprofile.evaluation.subgroups import Grouping, group_labels, with_groups
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.outcomes.folds import assign_folds
from genoprofile.prepare import prepared
from genoprofile.runtime import (
    check_executor,
    checks,
    map_in_order,
    serial_blas,
    thread_count,
    track,
)
from genoprofile.stats.arrays import Flags, Floats
from genoprofile.stats.regression import sigmoid


@serial_blas()
def cross_validate(
    method: Method,
    cohort: Cohort,
    *,
    folds: int = 5,
    repeats: int = 1,
    by: Grouping | None = None,
    prevalence: float | None = None,
    prepare: bool = True,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
) -> Performance:
    """Fits the method, selection and tuning included, without each fold, and scores that fold.

    Args:
        method: Any method, such as `AUCRF()`.
        cohort: The people. Those without an outcome are left out.
        folds: The number of folds. Relatives share one.
        repeats: How often to split the people anew.
        by: A column of `cohort.samples`, or a label for each person: each level is measured too.
        prevalence: The share of cases in the population, for liability R² and calibration.
        prepare: False skips the guards against relatives, ancestry, sex and batch effects.
        seed: Decides the folds.
        threads: For each fit; by default, all cores.
        executor: Runs the folds.

    Returns:
        The held-out metrics, each person's score, and how often each variant was chosen.

    Example:
        >>> people = gp.simulate.genotypes(samples=400, variants=30)
        >>> cohort = gp.simulate.liability(people, causal=3, h2=0.8).cohort
        >>> gp.cross_validate(gp.PenalizedRegression(), cohort).signal
        True
    """
    if not isinstance(method, Method):
        raise InputError(
            "cross_validate takes a method, such as AUCRF(), and refits it in each fold. "
            "For a fitted model and new people, use evaluate."
        )
    checks.whole("folds", folds, 2)
    checks.whole("repeats", repeats, 1, 1000)
    checks.seed(seed)
    thread_count(threads)
    check_executor(executor)
    require_cohort(cohort)
    check_prevalence(prevalence, cohort)
    method = method.bound_to(cohort)
    cohort = prepared(cohort, prepare=prepare, threads=threads)
    labels = group_labels(cohort, by)
    everyone = Training.of(cohort, threads)
    known, outcome = everyone.cohort, everyone.outcome
    splits = [
        assign_folds(outcome, known.groups, folds, seed=seed, repeat=r) for r in range(repeats)
    ]
    masks = [split == fold for split in splits for fold in range(folds)]
    with known.shared_with(executor) as shared:
        work = map_in_order(partial(_run_fold, method, shared, threads), masks, executor)
        results = list(track(work, len(masks), "Cross-validating"))
    # From the order of the folds back to that of the repeats and the people.
    order = np.argsort(
        np.concatenate([np.flatnonzero(m) + p // folds * len(m) for p, m in enumerate(masks)])
    )
    scores = pl.concat(result.scores for result in results)[order]
    is_predictor = all(result.is_predictor for result in results)
    held_out = folded(everyone, scores, np.concatenate(splits), is_predictor, prevalence)
    people = np.repeat(np.arange(1, repeats + 1), len(outcome))
    held_out.table.insert_column(held_out.table.width - 1, pl.Series("repeat", people))
    selection = selection_frequencies([result.variant_ids for result in results])
    notes = known.preparation.notes if known.preparation else ()
    return with_groups(Performance(held_out, selection, notes=notes), labels)


def check_prevalence(prevalence: float | None, cohort: Cohort) -> None:
    if prevalence is None:
        return
    checks.number("prevalence", prevalence, 0, 1, ends="()")
    if cohort.outcome_kind not in ("binary", None):
        raise InputError(
            f"prevalence needs cases and controls; this outcome is {cohort.outcome_kind}."
        )


def folded(
    everyone: Training,
    scores: pl.DataFrame,
    fold: NDArray[np.int64],
    is_predictor: bool,
    prevalence: float | None,
) -> HeldOut:
    """From `score`, `genetic_score` and `covariate_score`, for the cohort once or several times."""
    cohort, outcome = everyone.cohort, everyone.outcome
    rows, is_binary = np.arange(len(fold)) % len(outcome), outcome.kind == "binary"
    risk = pl.Series(sigmoid(scores["score"].to_numpy())) if is_predictor and is_binary else None
    table = cohort.samples.select(ID_COLUMNS)[rows].with_columns(
        scores["score"],
        pl.lit(risk, pl.Float64).alias("probability"),
        scores["genetic_score"],
        *outcome.take(rows).columns(),
        *([scores["covariate_score"]] if cohort.covariates else []),
        fold=fold + 1,
    )
    return HeldOut(
        table,
        scores["genetic_score"].to_numpy(),
        everyone.design[rows],
        None if cohort.groups is None else cohort.groups[rows],
        is_predictor=is_predictor,
        prevalence=prevalence,
        assumed_share=float(outcome.values.mean()) if is_binary else None,
    )


def fold_scores(fitted: Fitted, training: Training, people: Cohort) -> pl.DataFrame:
    """What a fit makes of other people of its own cohort, whose variants need no matching."""
    # A fold may have a covariate's level that the others lack, through no fault of the user.
    with caught_warnings():
        design = training.coding.design(people.samples)
    genotypes = people.genotypes.take_variants(fitted.variants)
    scores = fitted.scorer.score(genotypes, design, training.threads)
    genetic: Floats | None = scores.genetic_score
    if genetic is None:
        # A forest mixes covariates with variants, so here everyone gets the mean covariates.
        held = (
            fitted.scorer.score(genotypes, 0 * design, training.threads) if design.size else scores
        )
        genetic = held.score
    columns = {"score": scores.score, "genetic_score": genetic}
    return pl.DataFrame(columns | {"covariate_score": training.coding.score(design)})


@dataclass(frozen=True, eq=False)
class FoldResult:
    scores: pl.DataFrame
    variant_ids: pl.Series
    is_predictor: bool


def _run_fold(method: Method, cohort: Cohort, threads: int | None, is_out: Flags) -> FoldResult:
    training = Training.of(cohort.filter_samples(~is_out), threads, whole=cohort)
    fitted = training.run(method)
    scores = fold_scores(fitted, training, cohort.filter_samples(is_out))
    return FoldResult(
        scores, cohort.variants["variant_id"][fitted.variants], fitted.scorer.is_predictor
    )


def selection_frequencies(selections: Sequence[pl.Series]) -> pl.DataFrame:
    """The share of models that use each variant; ties go to the better mean rank."""
    ranked = pl.concat(ids.to_frame().with_row_index("rank") for ids in selections)
    return (
        ranked.group_by("variant_id")
        .agg(pl.col("rank").mean(), frequency=pl.len() / len(selections))
        .sort("frequency", "rank", "variant_id", descending=[True, False, False])
        .drop("rank")
    )
