"""The record that a cohort keeps of the recipe, so that its views are not prepared again."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True, eq=False)
class Preparation:
    """What the steps that use no outcome found and did."""

    is_bare: bool = False  # the user asked for no step at all, with `prepare=False`
    notes: tuple[str, ...] = ()
    added_covariates: tuple[str, ...] = ()  # sex and the principal components
    loadings: pl.DataFrame | None = None  # of the components, as `Projection.table`
    has_relatives: bool = False
