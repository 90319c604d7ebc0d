"""The whole study: quality control, every method on the same folds, and the best stack of them."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genoprofile.association.interactions import interactions
from genoprofile.association.single import associate
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.errors import InputError, caught_warnings, warn
from genoprofile.evaluation.cross_validation import check_prevalence
from genoprofile.methods.base import Method, Training
from genoprofile.models.model import Model
from genoprofile.outcomes.folds import assign_folds
from genoprofile.prepare import controlled
from genoprofile.quality.qc import QualityControl
from genoprofile.runtime import check_executor, checks, serial_blas, thread_count
from genoprofile.runtime.files import PathLike
from genoprofile.runtime.progress import command_words, tell
from genoprofile.study import folder
from genoprofile.study.agreement import LEAST_AGREEMENT, variant_agreement
from genoprofile.study.checkpoints import Checkpoints
from genoprofile.study.choice import chosen_methods, outside_methods
from genoprofile.study.crossfit import CrossFit, Folds
from genoprofile.study.members import Member
from genoprofile.study.nested import Nested
from genoprofile.study.plan import Plan
from genoprofile.study.results import Study
from genoprofile.study.stack import Stack

MOST_FOLDS, FEWEST_PER_FOLD = 10, 2
LEADERS = 30


@serial_blas()
def profile(
    cohort: Cohort,
    *,
    methods: str | Method | Sequence[str | Method] | None = None,
    scores: Any = (),
    summary_statistics: Any = (),
    folds: int = 5,
    prevalence: float | None = None,
    qc: bool | QualityControl = True,
    prepare: bool = True,
    inference: bool = True,
    out: PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
) -> Study:
    """Compares methods, keeps the best or stacks several, and measures that on held-out people.

    Args:
        cohort: People with a binary, quantitative or survival outcome.
        methods: Names or method objects. By default, seven that suit different architectures.
        scores: Published scores, as models or paths, to compare and stack with the methods.
        summary_statistics: Other people's GWAS results; each gives a Bayesian score to stack.
        folds: From 3 to 10.
        prevalence: The share of cases in the population. Probabilities become absolute risks.
        qc: False applies no filter. Or pass the result of `genoprofile.qc` with your own limits.
        prepare: False skips the guards against relatives, ancestry, sex and batch effects.
        inference: False skips the p- and q-values that need permutations.
        out: A folder for the results, and for each fit as it ends, so that a killed run resumes.
        overwrite: Replaces finished results in `out`.
        seed: Of the folds, and of the methods given by name.
        threads: For each fit; by default, all cores.
        executor: Runs the fits.

    Returns:
        The final model, its held-out metrics, and the tables behind them.

    Example:
        >>> people = gp.simulate.genotypes(samples=500, variants=30)
        >>> cohort = gp.simulate.liability(people, causal=3, h2=0.8).cohort
        >>> study = gp.profile(cohort, methods="lasso,clump-threshold")
        >>> study.signal, study.metric
        (True, 'auc')
    """
    require_cohort(cohort)
    checks.seed(seed)
    checks.whole("folds", folds, 3, MOST_FOLDS)
    check_prevalence(prevalence, cohort)
    threads = thread_count(threads)
    check_executor(executor)
    _require_people(cohort, folds)
    outside, inputs = outside_methods(cohort, scores, summary_statistics, seed, threads)
    cohort = replace(cohort, inputs=(*cohort.inputs, *inputs)) if inputs else cohort
    members = [*(method.bound_to(cohort) for method in chosen_methods(methods, seed)), *outside]
    stack = Stack(members, folds=folds, prevalence=prevalence, seed=seed)
    with (
        nullcontext()
        if out is None
        else folder.reserved(Path(out), folder.STUDY, overwrite, cohort.inputs)
    ):
        tell(str(Plan.of(stack.methods, cohort, folds, threads)))
        with caught_warnings() as cautions:
            clean, quality = controlled(cohort, qc, prepare=prepare, seed=seed, threads=threads)
            _require_people(clean, folds)
            everyone = Training.of(clean, threads, inference, executor)
            everyone = replace(everyone, whole=everyone.cohort)
            saved = None if out is None else Checkpoints(Path(out, folder.FOLDS), everyone.cohort)
            study = _study(stack, everyone, saved, cohort, quality)
        cautions = list(dict.fromkeys([*study.cautions, *cautions]))
        study = replace(study, cautions=tuple(cautions))
        if out is not None and saved:
            study.write(out, overwrite=overwrite)
            saved.tidy()
    for message in cautions:
        warn(message)
    return study


def _study(
    stack: Stack,
    everyone: Training,
    saved: Checkpoints | None,
    given: Cohort,
    quality: QualityControl | None,
) -> Study:
    cohort, threads = everyone.cohort, everyone.threads
    plan = Plan.of(stack.methods, cohort, stack.folds, threads)
    names, methods = list(plan.methods), list(plan.methods.values())
    association = associate(cohort, seed=stack.seed, threads=threads, executor=everyone.executor)
    fold = assign_folds(everyone.outcome, cohort.groups, stack.folds, seed=stack.seed)
    folds = Folds(cohort, fold, threads, keeps_models=True, everyone=everyone)
    fits = CrossFit(methods, folds, everyone.executor, saved, plan.together)
    nested = Nested.run(names, fits, everyone, stack.prevalence, stops_early=plan.stops_early)
    finals = [fits.to_everyone(place) for place in range(len(methods))]
    cohort.genotypes.verify()

    performance, fold_fits = nested.of_stacking()
    fitted = nested.final(finals)
    model = everyone.model(stack, fitted)
    models = {
        name: replace(member.model, method=name, roster=model.roster, inputs=model.inputs)
        for name, member in zip(names, finals, strict=True)
        if member.model
    }
    agreement = variant_agreement(fitted, fold_fits, cohort.shape[1])
    cautions = [*everyone.screening.notes]
    if performance.signal and agreement < LEAST_AGREEMENT:
        cautions.append(
            f"The final model and the fold models differ much in their variants ({agreement:.0%} "
            "of the importance agrees), so it may not predict as they did. "
            "Evaluate it on new people."
        )
    economies = plan.economies.copy()
    if stopped := [f"{name} ({count})" for name, count in nested.stopped().items()]:
        economies.append(
            "These methods were far behind among a fold's training people, and so were dropped "
            f"from that many of the {stack.folds} folds: {', '.join(stopped)}. Their metrics there "
            "are those of fits to fewer people."
        )
    return Study(
        model=_named(model, models),
        performance=performance,
        models=models,
        performances=nested.of_members(finals),
        fold_fits=tuple(
            (folds.training(frozenset({number})), stack, one)
            for number, one in enumerate(fold_fits)
        ),
        variant_agreement=agreement,
        given=given,
        cohort=cohort,
        qc=quality,
        screened=everyone.screening.removed,
        association=association,
        pairs=_interacting_pairs(cohort, finals, threads),
        options={name: stack.options[name] for name in ("folds", "prevalence", "seed")}
        | {"qc": bool(quality), "inference": bool(everyone.inference)},
        command=command_words(),
        economies=tuple(economies),
        cautions=tuple(cautions),
        resumed=saved.reused if saved else 0,
    )


def _require_people(cohort: Cohort, folds: int) -> None:
    _, outcome = cohort.observed()
    if outcome.units(None) < (fewest := FEWEST_PER_FOLD * folds):
        raise InputError(
            f"A study with {folds} folds needs at least {outcome.least(fewest)}, "
            f"and there are {outcome.describe()}."
        )


def _interacting_pairs(
    cohort: Cohort, members: Sequence[Member], threads: int | None
) -> pl.DataFrame | None:
    """Tests the models' leading variants, two at a time, for more than their main effects.

    The outcomes chose those variants, so the correction is for all the pairs of the cohort.
    """
    leaders = np.unique(np.concatenate([member.rows[:LEADERS] for member in members]))
    if len(leaders) < 2:
        return None
    with caught_warnings():  # the single-variant tests have said the same
        pairs = interactions(
            cohort.take_variants(leaders), test="interaction", top=20, threads=threads
        )
    corrected = pl.col("p_value") * float(math.comb(cohort.shape[1], 2))
    return pairs.with_columns(bonferroni=corrected.clip(upper_bound=1))


def _named(stacked: Model, models: dict[str, Model]) -> Model:
    """A stack of one method takes that method's name and results, such as `sets` or `curve`."""
    kept = stacked.details["members"]["method"].to_list()
    if len(kept) != 1:
        return stacked
    sole = models[kept[0]]
    return replace(
        stacked, method=sole.method, details={**sole.details, **stacked.details}, charts=sole.charts
    )
