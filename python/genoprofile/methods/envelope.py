"""What a method found, and how that becomes a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.covariates import CovariateCoding
from genoprofile.data.genotypes import allele_frequencies
from genoprofile.models.model import Chart, Model
from genoprofile.models.roster import Roster
from genoprofile.models.scorer import Scorer
from genoprofile.outcomes import Outcome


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


def enveloped(
    fitted: Fitted,
    method: str,
    options: Mapping[str, Any],
    cohort: Cohort,
    outcome: Outcome,
    coding: CovariateCoding,
    unknown: int,
    threads: int,
) -> Model:
    counts = cohort.genotypes.take_variants(fitted.variants).counts(threads)
    variants = cohort.variants.select(VARIANT_COLUMNS)[fitted.variants].with_columns(
        *(pl.Series(name, values) for name, values in fitted.columns.items()),
        pl.Series("frequency", allele_frequencies(counts), nan_to_null=True),
    )
    people = f"Fitted to {outcome.describe()}" + (
        f"; {unknown:,} with an unknown outcome were left out." if unknown else "."
    )
    return Model(
        method=method,
        variants=variants,
        scorer=fitted.scorer,
        coding=coding,
        options=options,
        details=fitted.details,
        charts=tuple(fitted.charts),
        notes=(people, *coding.notes, *fitted.notes),
        roster=Roster.of(cohort, threads),
        inputs=cohort.inputs,
    )
