"""How well a fitted model, or a published score, predicts a new cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import overload

import numpy as np
import polars as pl

from genoprofile.association.null_model import orthogonal
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.covariates import CovariateCoding
from genoprofile.errors import InputError, caught_warnings, warn
from genoprofile.evaluation.comparison import Comparison
from genoprofile.evaluation.cross_validation import check_prevalence
from genoprofile.evaluation.held_out import HeldOut
from genoprofile.evaluation.performance import Performance
from genoprofile.evaluation.subgroups import Grouping, group_labels, with_groups
from genoprofile.matching import MIN_COVERAGE
from genoprofile.models.model import Model
from genoprofile.models.opening import ModelSource, named_models
from genoprofile.models.prediction import Prediction
from genoprofile.prepare import prepared
from genoprofile.runtime import serial_blas, thread_count
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats

# A covariate is new to a model if the model's own leave this share of its variance unexplained.
NEW_VARIANCE = 0.1


@overload
def evaluate(
    model: ModelSource,
    cohort: Cohort,
    *,
    by: Grouping | None = ...,
    prevalence: float | None = ...,
    horizon: float | None = ...,
    min_coverage: float = ...,
    genetic_only: bool = ...,
    check_overlap: bool = ...,
    prepare: bool = ...,
    threads: int | None = ...,
) -> Performance: ...


@overload
def evaluate(
    model: list[ModelSource] | Mapping[str, ModelSource],
    cohort: Cohort,
    *,
    by: Grouping | None = ...,
    prevalence: float | None = ...,
    horizon: float | None = ...,
    min_coverage: float = ...,
    genetic_only: bool = ...,
    check_overlap: bool = ...,
    prepare: bool = ...,
    threads: int | None = ...,
) -> Comparison: ...


@serial_blas()
def evaluate(
    model: ModelSource | Sequence[ModelSource] | Mapping[str, ModelSource],
    cohort: Cohort,
    *,
    by: Grouping | None = None,
    prevalence: float | None = None,
    horizon: float | None = None,
    min_coverage: float = MIN_COVERAGE,
    genetic_only: bool = False,
    check_overlap: bool = True,
    prepare: bool = True,
    threads: int | None = None,
) -> Performance | Comparison:
    """Measures a score on new people, beside their covariates and principal components.

    Args:
        model: A model, or the path of a model or scoring file; or a list or dict of them.
        cohort: People with outcomes. Anyone whom a model was trained on is refused.
        by: A column of `cohort.samples`, or a label for each person: each level is measured too.
            "ancestry" without such a column clusters people by their principal components.
        prevalence: The share of cases in the population, for liability R² and calibration.
        horizon: For survival, the time at which the model's own risks are checked.
        min_coverage: People with calls at less than this share of a model are left out.
        genetic_only: Holds a model's covariates at their training means.
        check_overlap: False skips the search for training people.
        prepare: False adds no principal components or sex, and seeks no relatives.
        threads: By default, all cores.

    Returns:
        The metrics of one score; for several, a comparison on the same people.

    Example:
        >>> people = gp.simulate.genotypes(samples=400, variants=30)
        >>> disease = gp.simulate.liability(people, causal=3, h2=0.8)
        >>> model = gp.PenalizedRegression().fit(disease.cohort)
        >>> result = gp.evaluate(model, disease.sample(cases=200, controls=200, seed=1))
        >>> result.metric, result.effect_interval[0] > 1
        ('auc', True)
    """
    threads, models = thread_count(threads), named_models(model)
    require_cohort(cohort)
    check_prevalence(prevalence, cohort)
    known, outcome = cohort.observed()
    notes: list[str] = []
    for one in models.values():
        if one.outcome_kind not in (None, outcome.kind):
            raise InputError(
                f"The model was fitted to a {one.outcome_kind} outcome, and this cohort's is "
                f"{outcome.kind}."
            )
    for one in models.values() if check_overlap else ():
        notes += filter(None, [one.check_overlap(known, threads=threads)])
    # Otherwise a missing call would count as no copy, and a batch effect would look like a signal.
    models = {name: one.with_frequencies(known, threads=threads) for name, one in models.items()}
    predictions = [
        one.prediction(
            known,
            min_coverage=min_coverage,
            genetic_only=genetic_only,
            horizon=horizon,
            threads=threads,
        )
        for one in models.values()
    ]

    ready = prepared(cohort, prepare=prepare, threads=threads)
    labels, (adjusted, _) = group_labels(ready, by), ready.observed()
    notes += adjusted.preparation.notes if adjusted.preparation else ()
    with caught_warnings():
        design = CovariateCoding.fit(adjusted, outcome, curves=True).design(adjusted.samples)
    is_covered = np.all([p.table["coverage"] >= min_coverage - 1e-9 for p in predictions], axis=0)
    if thin := int((~is_covered).sum()):
        if fault := outcome.take(is_covered).fault():
            raise InputError(f"{fault}, and {counted(thin, 'sample')} are under min_coverage.")
        notes.append(f"{counted(thin, 'sample')} under the least coverage went unmeasured.")
        warn(notes[-1])

    results = {}
    for (name, one), prediction in zip(models.items(), predictions, strict=True):
        held_out = _held_out(one, prediction, design, genetic_only, threads)
        held_out = replace(
            held_out,
            table=held_out.table.with_columns(outcome.columns()),
            groups=adjusted.groups,
            prevalence=prevalence,
            horizon=horizon,
        )
        whole = Performance(held_out.take(is_covered), notes=tuple(dict.fromkeys(notes)))
        results[name] = with_groups(whole, None if labels is None else labels.filter(is_covered))
    is_several = len(results) > 1 or isinstance(model, list | tuple | Mapping)
    return Comparison(results) if is_several else next(iter(results.values()))


def _held_out(
    model: Model, prediction: Prediction, design: Floats, genetic_only: bool, threads: int
) -> HeldOut:
    table, own = prediction.table, prediction.design[:, :0] if genetic_only else prediction.design
    if "genetic_score" in table or not own.size:
        genetic = table["genetic_score" if "genetic_score" in table else "score"].to_numpy()
    else:
        genetic = model.scorer.score(prediction.match.genotypes, 0 * own, threads).score
    if own.size:
        table = table.with_columns(covariate_score=pl.Series(prediction.covariate_score))
    own = orthogonal(own - own.mean(axis=0))
    rest = design - own @ (own.T @ design) / len(own)
    return HeldOut(
        table,
        genetic,
        orthogonal(np.column_stack([own, rest - rest.mean(axis=0)]), 1e-6),
        is_predictor=model.outcome_kind is not None and model.scorer.is_predictor,
        needs_refit=bool((rest.var(axis=0) > NEW_VARIANCE).any()),
        assumed_share=model.case_share,
    )
