"""The parts of a cohort, from arrays that are already in the samples' order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from genoprofile.data.columns import (
    SAMPLE_SCHEMA,
    VARIANT_SCHEMA,
    completed,
    numbered,
    tidy_variants,
)
from genoprofile.errors import InputError
from genoprofile.io.tables.cells import as_frame, as_series, numbers, sexes, text
from genoprofile.io.tables.joins import refuse_duplicates
from genoprofile.io.tables.outcomes import coded_outcome

# Wider types are narrowed a block at a time, so that their temporary copies stay small.
BLOCK_CELLS = 1 << 20


def allele_counts(counts: ArrayLike) -> NDArray[np.int8]:
    try:
        values = np.asarray(counts)
    except ValueError as error:
        raise InputError(f"counts must be a matrix of samples x variants: {error}") from error
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(
            "counts must be a numeric matrix of samples x variants, not an array of "
            f"{values.dtype} with shape {values.shape}."
        )
    if isinstance(counts, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(counts), np.nan, values)
    if values.dtype == np.int8:
        return _checked(values, 0)
    whole, block = np.empty(values.shape, np.int8), max(1, BLOCK_CELLS // max(1, values.shape[1]))
    for first in range(0, len(values), block):
        whole[first : first + block] = _checked(values[first : first + block], first)
    return whole


def _checked(values: NDArray[Any], first: int) -> NDArray[np.int8]:
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), -1, values)
    is_in_range = values.min(initial=0) >= -1 and values.max(initial=0) <= 2
    if is_in_range:
        whole = values.astype(np.int8, copy=False)
        if values.dtype.kind != "f" or (whole == values).all():
            return whole
    row, column = np.argwhere(~np.isin(values, [-1, 0, 1, 2]))[0]
    raise InputError(
        f"counts[{first + row}, {column}] is {values[row, column]}. "
        "A call must be 0, 1 or 2, or -1 or NaN if it is missing."
    )


def covariate_table(covariates: Any, samples: int) -> pl.DataFrame:
    if hasattr(covariates, "columns") or isinstance(covariates, Mapping):
        is_pandas = hasattr(covariates, "reset_index")
        table = as_frame(covariates.reset_index(drop=True) if is_pandas else covariates)
    else:
        matrix = np.asarray(covariates)
        if matrix.ndim not in (1, 2):
            raise InputError("covariates must be a frame, or a matrix with a row for each sample.")
        columns = matrix.reshape(len(matrix), -1).T
        table = as_frame({f"covariate{place + 1}": c for place, c in enumerate(columns)})
    return _of_length(table, samples, "covariates") if table.width else table


def outcome_table(outcome: Any, samples: int) -> pl.DataFrame:
    if np.ndim(outcome) != 1:
        raise InputError(f"outcome needs one value for each sample, not shape {np.shape(outcome)}.")
    return _of_length(as_series(outcome).to_frame("outcome"), samples, "outcome")


def sample_table(samples: Any, count: int) -> pl.DataFrame:
    """From None, IDs, or a table with `sample_id` and perhaps `family_id` and `sex`."""
    table = _id_table(samples, "sample", count, SAMPLE_SCHEMA)
    table = table.with_columns(
        text(table["sample_id"]), text(table["family_id"]), sexes(table["sex"])
    )
    refuse_duplicates(table, "samples")
    return table.with_columns(coded_outcome(table["outcome"], "samples: column 'outcome'")[0])


def variant_table(variants: Any, count: int) -> pl.DataFrame:
    """From None, IDs, or a table with `variant_id` and perhaps the other variant columns."""
    table = _id_table(variants, "variant", count, VARIANT_SCHEMA)
    return tidy_variants(table.with_columns(numbers(table["pos"])))


def _id_table(given: Any, noun: str, count: int, schema: pl.Schema) -> pl.DataFrame:
    if given is None:
        given = numbered(noun, count)
    is_table = hasattr(given, "columns") or isinstance(given, Mapping)
    table = as_frame(given if is_table else {f"{noun}_id": given})
    if f"{noun}_id" not in table or table[f"{noun}_id"].has_nulls():
        raise InputError(f"{noun}s must give every {noun} a {noun}_id.")
    return completed(_of_length(table, count, f"{noun}s"), schema)


def _of_length(table: pl.DataFrame, count: int, name: str) -> pl.DataFrame:
    if len(table) != count:
        raise InputError(f"{name} has {len(table):,} rows, where the counts need {count:,}.")
    return table
