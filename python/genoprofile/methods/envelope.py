"""What a method found, and how that becomes a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort, Genotypes
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.covariates import CovariateCoding
from genoprofile.data.preparation import Preparation
from genoprofile.matching.sites import neighbours
from genoprofile.models.calibration import BaselineHazard, Calibration
from genoprofile.models.linear import LinearScorer, additive
from genoprofile.models.model import Chart, Model
from genoprofile.models.panel import Panel
from genoprofile.models.roster import Roster
from genoprofile.models.scorer import Scorer
from genoprofile.outcomes import Outcome, Survival
from genoprofile.stats.arrays import Floats, floats


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a method found."""

    variants: NDArray[np.integer]  # rows of the training cohort, best first
    columns: Mapping[str, Any]  # one value for each of them: `importance` or `weight`, and more
    scorer: Scorer
    details: Mapping[str, Any] = field(default_factory=dict)
    charts: Sequence[Chart] = ()
    notes: Sequence[str] = ()
    # Where the scorer overrates its own training people: their out-of-bag or out-of-fold scores.
    held_out_scores: NDArray[np.float64] | None = None
    prevalence: float | None = None  # that the log odds assume, if not the training share of cases


def linear_fitted(
    genotypes: Genotypes,
    variants: NDArray[np.integer],
    weights: Floats,
    covariate_weights: Floats,
    intercept: float,
    threads: int,
    *,
    dominance: Floats | None = None,
    columns: Mapping[str, NDArray[Any]] | None = None,
    is_plain_sum: bool = False,
) -> Fitted:
    """A linear model of some rows of the training genotypes, ranked by `importance`: the standard
    deviation of what each one adds. A missing call adds the training mean.

    `weights` are per copy of the effect allele, uncentred, and a heterozygote adds `dominance`
    besides. `columns` has further values for each variant.
    """
    own = genotypes.take_variants(variants)
    moments, amounts = own.moments(threads), additive(weights)
    means, variances = np.nan_to_num(moments.means), np.nan_to_num(moments.variances)
    fill, variance, table = weights * means, weights**2 * variances, {"weight": weights}
    if dominance is not None:
        shares = own.counts(threads)[:, :3] / np.maximum(moments.called, 1)[:, None]
        heterozygous = shares[:, 1]
        amounts[:, 1] += dominance
        fill += dominance * heterozygous
        covariance = heterozygous * (shares[:, 0] - shares[:, 2])
        variance += dominance**2 * heterozygous * (1 - heterozygous)
        variance += 2 * weights * dominance * covariance
        table["dominance"] = dominance
    importance = np.sqrt(variance.clip(0) * moments.called / max(own.shape[0], 1))
    table |= {"importance": importance, **(columns or {}), "frequency": moments.means / 2}
    order = np.argsort(-importance, kind="stable")
    contributions = np.column_stack([amounts, fill])[order]
    return Fitted(
        variants[order],
        {name: values[order] for name, values in table.items()},
        LinearScorer(contributions, covariate_weights, intercept, is_plain_sum=is_plain_sum),
    )


def enveloped(
    fitted: Fitted,
    method: str,
    options: Mapping[str, Any],
    cohort: Cohort,
    outcome: Outcome | None,
    coding: CovariateCoding,
    unknown: int,
    threads: int,
    *,
    roster: bool = True,
) -> Model:
    """With no `outcome`, the cohort was only a reference for LD and frequencies, and has no roster.

    `roster=False` leaves out the roster and the panel, for a model that scores only its own cohort.
    """
    genotypes, columns = cohort.genotypes.take_variants(fitted.variants), dict(fitted.columns)
    if (frequency := columns.pop("frequency", None)) is None:
        frequency = genotypes.moments(threads).means / 2
    variants = cohort.variants[fitted.variants, VARIANT_COLUMNS].hstack(
        [
            *(pl.Series(name, values) for name, values in columns.items()),
            pl.Series("frequency", frequency, nan_to_null=True),
        ]
    )
    recipe, calibration, notes = cohort.preparation or Preparation(), None, []
    if outcome is not None:
        baseline, share = None, None
        if outcome.kind == "binary":
            share = fitted.prevalence or float(outcome.values.mean())
        if isinstance(outcome, Survival) and fitted.scorer.is_predictor:
            if (scores := fitted.held_out_scores) is None:
                scores = fitted.scorer.score(
                    genotypes, coding.design(cohort.samples), threads
                ).score
            baseline = BaselineHazard.of(outcome, floats(scores))
        calibration = Calibration(outcome.kind, cohort.outcome_name, len(outcome), share, baseline)
        left_out = f"; {unknown:,} with an unknown outcome were left out" if unknown else ""
        notes.append(f"Fitted to {outcome.describe()}{left_out}.")
    as_fitted = np.zeros(len(variants), dtype=bool)
    as_fitted[neighbours(cohort, fitted.variants)["place"]] = True
    return Model(
        method=method,
        variants=variants,
        scorer=fitted.scorer,
        coding=coding,
        options=options,
        details=fitted.details,
        charts=tuple(fitted.charts),
        notes=(*notes, *recipe.notes, *coding.notes, *fitted.notes),
        roster=Roster.of(cohort, threads) if roster and outcome is not None else None,
        inputs=cohort.inputs,
        calibration=calibration,
        panel=Panel.of(cohort, threads) if roster else None,
        as_fitted=as_fitted if as_fitted.any() else None,
    )
