"""Ancestry components as covariates, which a model works out from the genotypes by itself."""

from dataclasses import replace

import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.structure.projection import Projection, covariate_names as numbered_names


def covariate_names(projection: Projection | None) -> list[str]:
    return numbered_names(len(projection.names) if projection else 0)


def with_components(cohort: Cohort, projection: Projection, scores: pl.DataFrame) -> Cohort:
    """Adds the components in `scores`, which has the cohort's rows, to its covariates."""
    names = covariate_names(projection)
    columns = [scores[old].alias(new) for old, new in zip(projection.names, names, strict=True)]
    covariates = tuple(dict.fromkeys([*cohort.covariates, *names]))
    return replace(cohort, samples=cohort.samples.with_columns(columns), covariates=covariates)


def projected(
    cohort: Cohort, projection: Projection, min_coverage: float, threads: int | None
) -> Cohort:
    """The cohort with the model's components. The one that they came from has them already."""
    if cohort.preparation and cohort.preparation.made(projection.table):
        return cohort
    try:
        scores = projection.project(cohort, min_coverage=min_coverage, threads=threads)
    except InputError as error:
        raise InputError(
            f"The model adjusts for ancestry, which it works out from {len(projection.table):,} "
            f"variants. {error} Or pass genetic_only=True (--genetic-only) to hold ancestry and "
            "the other covariates at their training means."
        ) from error
    return with_components(cohort, projection, scores)
