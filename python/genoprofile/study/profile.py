"""The whole study: quality control, every method on the same folds, and the best blend of them."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genoprofile.association.interactions import interactions
from genoprofile.association.single import associate
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.errors import InputError, caught_warnings, warn
from genoprofile.methods.base import Method, Training
from genoprofile.models.model import Model
from genoprofile.outcomes.folds import assign_folds
from genoprofile.quality.qc import QualityControl
from genoprofile.runtime import check_executor, checks, thread_count, track
from genoprofile.runtime.files import PathLike
from genoprofile.study import folder
from genoprofile.study.checkpoints import Checkpoints
from genoprofile.study.choice import affordable, chosen_methods
from genoprofile.study.crossfit import cross_fit
from genoprofile.study.members import Member, fit_member
from genoprofile.study.nested import Nested, nested_sets
from genoprofile.study.preparation import for_tests, outcome_filter, prepared
from genoprofile.study.results import Study
from genoprofile.study.stack import Stack

MOST_FOLDS, FEWEST_PER_FOLD = 10, 2
LEADERS = 30


def profile(
    cohort: Cohort,
    *,
    methods: str | Method | Sequence[str | Method] | None = None,
    folds: int = 5,
    prevalence: float | None = None,
    qc: bool | QualityControl = True,
    inference: bool = True,
    out: PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
) -> Study:
    """Compares methods, keeps the best or a blend, and measures that choice on held-out people.

    `methods` are names or method objects. `qc` may be False, or the result of `genoprofile.qc` with
    options of your own. `inference=False` skips permutations. With `out`, the results are written
    there, and so is each fit as it ends, so that a run that was killed resumes.
    """
    require_cohort(cohort)
    checks.seed(seed)
    checks.whole("folds", folds, 3, MOST_FOLDS)
    stack = Stack(chosen_methods(methods, seed), folds=folds, prevalence=prevalence, seed=seed)
    thread_count(threads)
    check_executor(executor)
    _require_people(cohort, folds)
    if out is not None:
        folder.prepare(Path(out), overwrite=overwrite, inputs=cohort.inputs)

    with caught_warnings() as cautions:
        clean, quality, projection = prepared(cohort, qc, seed, threads)
        _require_people(clean, folds)
        training = Training.of(clean, threads)
        known = training.cohort
        named, economies = affordable(stack.methods, known)
        tested = unrelated = for_tests(known, cohort, quality)
        if filtered := outcome_filter(training, quality):
            named = {name: filtered(method) for name, method in named.items()}
            tested = unrelated.filter_variants(~filtered(stack).failing(training))
        association = associate(tested, "score", threads=threads)

        fold = assign_folds(training.outcome, known.groups, folds, seed=seed)
        saved = None if out is None else Checkpoints(Path(out, folder.FOLDS), known, threads)
        fits = cross_fit(
            list(named.values()), known, fold, nested_sets(folds),
            keep_models=True, threads=threads, executor=executor, checkpoints=saved,
        )  # fmt: skip
        finals = [
            _fit_to_everyone(method, known, inference, threads, executor, saved)
            for method in track(named.values(), len(named), "Fitting to everyone")
        ]
        pairs = _interacting_pairs(unrelated, finals, threads)
    for message in dict.fromkeys(cautions):
        warn(message)

    nested = Nested(list(named), known, fits)
    performance, swap, fold_blends = nested.of_blend()
    blend = nested.blend()
    if prevalence is not None:
        blend = blend.at_prevalence(prevalence, float(training.is_case.mean()))
    models = {
        name: replace(member.model, method=name, projection=projection)
        for name, member in zip(named, finals, strict=True)
        if member.model
    }
    model = training.model(stack, nested.fitted(blend, finals))
    study = Study(
        model=_named(replace(model, projection=projection), models),
        performance=performance,
        swap=swap,
        models=models,
        performances=nested.of_members(),
        fold_models=tuple(
            replace(
                Training.of(known.filter_samples(fold != number), threads).model(stack, fitted),
                projection=projection,
            )
            for number, fitted in enumerate(fold_blends)
        ),
        given=cohort,
        cohort=known,
        qc=quality,
        association=association,
        pairs=pairs,
        options={name: stack.options[name] for name in ("folds", "prevalence", "seed")}
        | {"qc": bool(quality), "inference": bool(inference)},
        economies=tuple(economies),
        cautions=tuple(dict.fromkeys(cautions)),
        resumed=saved.reused if saved else 0,
    )
    if out is not None and saved:
        study.write(out, overwrite=overwrite)
        saved.tidy()
    return study


def _require_people(cohort: Cohort, folds: int) -> None:
    _, is_case = cohort.labelled()
    cases, controls, fewest = int(is_case.sum()), int((~is_case).sum()), FEWEST_PER_FOLD * folds
    if min(cases, controls) < fewest:
        raise InputError(
            f"A study with {folds} folds needs at least {fewest} cases and {fewest} controls, "
            f"and there are {cases:,} and {controls:,}."
        )


def _fit_to_everyone(
    method: Method,
    cohort: Cohort,
    inference: bool,
    threads: int | None,
    executor: Executor | None,
    saved: Checkpoints | None,
) -> Member:
    nobody = np.zeros(cohort.shape[0], dtype=bool)
    if saved and (member := saved.load(method, nobody, inference)):
        return member
    member = fit_member(
        method, cohort, nobody,
        keep_model=True, threads=threads, inference=inference, executor=executor,
    )  # fmt: skip
    if saved:
        saved.save(member, method, nobody, inference)
    return member


def _interacting_pairs(
    cohort: Cohort, members: Sequence[Member], threads: int | None
) -> pl.DataFrame | None:
    """Tests the models' leading variants, two at a time, for more than their main effects.

    The outcomes chose those variants, so the correction is for all the pairs of the cohort.
    """
    leaders = np.unique(np.concatenate([member.rows[:LEADERS] for member in members]))
    if len(leaders) < 2:
        return None
    pairs = interactions(cohort.take_variants(leaders), test="interaction", top=20, threads=threads)
    corrected = pl.col("p_value") * float(math.comb(cohort.shape[1], 2))
    return pairs.with_columns(bonferroni=corrected.clip(upper_bound=1))


def _named(blend: Model, models: dict[str, Model]) -> Model:
    """A blend of one method takes that method's name and results, such as `sets` or `curve`."""
    kept = blend.details["members"]["method"].to_list()
    if len(kept) != 1:
        return blend
    sole = models[kept[0]]
    return replace(
        blend, method=sole.method, details={**sole.details, **blend.details}, charts=sole.charts
    )
