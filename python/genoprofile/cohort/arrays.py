"""The parts of a cohort, from arrays that are already in the samples' order."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from genoprofile.errors import InputError


def allele_counts(counts: ArrayLike) -> NDArray[np.int8]:
    values = np.asarray(counts)
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(
            "counts must be a numeric matrix of samples x variants, not an array of "
            f"{values.dtype} with shape {values.shape}."
        )
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), -1, values)
    is_in_range = values.min(initial=0) >= -1 and values.max(initial=0) <= 2
    if is_in_range:
        whole = values.astype(np.int8, copy=False)
        if values.dtype.kind != "f" or (whole == values).all():
            return whole
    row, column = np.argwhere(~np.isin(values, [-1, 0, 1, 2]))[0]
    raise InputError(
        f"counts[{row}, {column}] is {values[row, column]}. "
        "A call must be 0, 1 or 2, or -1 or NaN if it is missing."
    )


def covariate_table(covariates: Any) -> pl.DataFrame:
    if isinstance(covariates, pl.DataFrame):
        return covariates
    if hasattr(covariates, "items"):
        return pl.DataFrame({str(name): list(values) for name, values in covariates.items()})
    matrix = np.asarray(covariates).reshape(len(covariates), -1)
    return pl.DataFrame({f"covariate{index + 1}": column for index, column in enumerate(matrix.T)})


def outcome_column(outcome: ArrayLike) -> pl.Series:
    values = pl.Series(np.asarray(outcome, dtype=float), nan_to_null=True)
    if not values.drop_nulls().is_in([0.0, 1.0]).all():
        raise InputError("outcome must be 0 or 1.")
    return values.cast(pl.Boolean)
