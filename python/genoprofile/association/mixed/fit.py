"""Fits the null model of the mixed tests."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from genoprofile.association.mixed.effects import fitted_effects
from genoprofile.association.mixed.kinship import Kinship, Panel, TooSmallError
from genoprofile.association.mixed.model import MixedModel, Stratum, rows_in
from genoprofile.association.null_model import NullModel
from genoprofile.association.scan import Estimates, scan_parts
from genoprofile.association.traits import Traits, Transform, prepared_aloud, with_known_sex
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import ID_COLUMNS
from genoprofile.data.ploidy import ONE_COPY_IN, on
from genoprofile.errors import InputError, examples, warn
from genoprofile.prepare import prepared
from genoprofile.runtime import checks, serial_blas, thread_count
from genoprofile.runtime.display import counted

FEWEST_PEOPLE = 30


@serial_blas()
def fit_mixed_model(
    cohort: Cohort,
    *,
    outcomes: Any = None,
    transform: Transform | None = None,
    bayesian: bool = True,
    prepare: bool = True,
    seed: int = 0,
    threads: int | None = None,
) -> MixedModel:
    """Fits the null model of `test="mixed"` once, so that many files or jobs can share it.

    Args:
        cohort: The people, with the genome-wide variants that carry the random effect.
        outcomes: A frame or file of IDs and many traits, in place of the cohort's outcome.
        transform: "rank-normal" fits quantitative traits by their normal scores.
        bayesian: Whether a Bayesian regression on the other chromosomes is an offset.
        prepare: Whether the recipe adds principal components and sex to the covariates.
        seed: Of the random probes and the sampler.
        threads: By default, all available cores.

    Returns:
        The model, for `associate(..., null_model=model)`.

    Example:
        >>> variants = {"variant_id": np.arange(1200), "chrom": np.repeat(["1", "2", "3"], 400)}
        >>> counts = np.random.default_rng(0).binomial(2, 0.3, (100, 1200))
        >>> cohort = gp.Cohort.from_numpy(counts, outcome=np.arange(100) % 2, variants=variants)
        >>> model = gp.fit_mixed_model(cohort)
        >>> gp.associate(cohort, null_model=model)["test", "n"].row(0)
        ('mixed', 100)
    """
    require_cohort(cohort)
    checks.seed(seed)
    threads, traits = thread_count(threads), Traits.of(cohort, outcomes, transform)
    ready = with_known_sex(prepared_aloud(cohort, prepare, seed, threads))
    try:
        return mixed_model(ready, traits.on(ready), "a fitted null model", bayesian, seed, threads)
    except TooSmallError as error:
        raise InputError(f"No mixed model can be fitted: {error}.") from None


def mixed_model(
    cohort: Cohort, traits: Traits, reason: str, bayesian: bool, seed: int, threads: int
) -> MixedModel:
    """Of a prepared cohort. It keeps only the people who have some outcome."""
    panel = Panel.of(cohort)
    model = _fitted(cohort, panel, traits.null_models(with_relatives=True), bayesian, seed, threads)
    if unsettled := model.outcomes.filter(~pl.col("converged"))["outcome"].to_list():
        warn(
            f"The mixed model of {examples(unsettled)} did not converge in full, and its tests "
            "use the last iterate. Check their inflation, and look for repeated samples."
        )
    inputs = {path: None for each in traits.cohorts.values() for path in each.inputs}
    notes = cohort.preparation.notes if cohort.preparation else ()
    return replace(model, reasons=traits.reasons(reason), notes=notes, inputs=tuple(inputs))


def _fitted(
    cohort: Cohort,
    panel: Panel,
    nulls: dict[str, NullModel],
    bayesian: bool,
    seed: int,
    threads: int,
) -> MixedModel:
    everyone = np.unique(np.concatenate([null.people for null in nulls.values()]))
    on_x, strata = cohort.genotypes.take_variants(np.flatnonzero(on(cohort, *ONE_COPY_IN))), []
    for alike in _sharing(nulls):
        first = next(iter(alike.values()))
        if len(first.people) < FEWEST_PEOPLE + len(first.columns):
            raise TooSmallError(f"{counted(len(first.people), 'sample')} are too few")
        kinship = Kinship.of(panel, first.people, first.columns, threads)
        subspace, effects = fitted_effects(
            kinship,
            [*alike.values()],
            on_x.take_samples(first.people),
            bayesian=bayesian,
            seed=seed,
        )
        people = np.searchsorted(everyone, first.people)
        placed = {name: replace(null, people=people) for name, null in alike.items()}
        strata.append(
            Stratum(kinship.fixed, subspace, placed, dict(zip(alike, effects, strict=True)))
        )
    cohort.genotypes.verify()
    samples = cohort.samples[everyone][ID_COLUMNS]
    return MixedModel(
        samples, dict.fromkeys(nulls, ""), panel.numbers, tuple(strata), rows=everyone
    )


def _sharing(nulls: dict[str, NullModel]) -> list[dict[str, NullModel]]:
    """Sets of null models with the same people, and covariates of the same span."""

    def is_alike(null: NullModel, other: NullModel) -> bool:
        if null.columns.shape != other.columns.shape or (null.people != other.people).any():
            return False
        if null.columns is other.columns:
            return True
        slopes = np.linalg.lstsq(other.columns.T, null.columns.T)[0]
        return np.allclose(slopes.T @ other.columns, null.columns, atol=1e-6)

    sets: list[dict[str, NullModel]] = []
    for name, null in nulls.items():
        alike = next((each for each in sets if is_alike(null, next(iter(each.values())))), None)
        if alike is None:
            sets.append(alike := {})
        alike[name] = null
    return sets


def with_variants_of(cohort: Cohort, other: Cohort) -> tuple[Cohort, Cohort]:
    """The people whom both have: as they are in `cohort`, and with the other's variants.

    The outcome and covariates are the cohort's, or the other's if it has neither.
    """
    require_cohort(other)
    rows = rows_in(other, cohort.samples, "random_effect")
    if rows.has_nulls():
        absent = cohort.samples["sample_id"].filter(rows.is_null())
        warn(
            f"random_effect lacks {counted(len(absent), 'sample')} ({examples(absent)}), who were "
            "left out of the tests."
        )
        cohort = cohort.filter_samples(rows.is_not_null())
    other = other.take_samples(rows.drop_nulls().to_numpy().astype(np.intp))
    inputs = (*cohort.inputs, *other.inputs)
    if cohort.outcome_kind is None and not cohort.covariates:
        return cohort, replace(other, inputs=inputs)
    # What the recipe found on the variants to test says nothing of the panel.
    people = replace(prepared(cohort, prepare=False), preparation=None, inputs=inputs)
    return cohort, replace(people, genotypes=other.genotypes, variants=other.variants)


def mixed_tests(cohort: Cohort, null: NullModel, threads: int) -> Estimates | None:
    """First steps under a random effect, for ranking variants inside a fit.

    The cohort holds the null model's people. None unless it has relatives and can carry one.
    """
    if not (cohort.preparation and cohort.preparation.has_relatives):
        return None
    nulls = {"": replace(null, people=np.arange(len(null.people)))}
    try:
        model = _fitted(cohort, Panel.of(cohort), nulls, False, 0, threads)
    except TooSmallError:
        return None
    parts = model.parts(cohort.variants, "first step")
    return scan_parts(cohort.genotypes, parts, "additive", threads)[0]
