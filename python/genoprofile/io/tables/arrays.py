"""A cohort, from arrays that are already in the samples' order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from genoprofile.data import Cohort, Genotypes, Source
from genoprofile.data.columns import (
    SAMPLE_SCHEMA,
    VARIANT_SCHEMA,
    autosome_count,
    completed,
    numbered,
    tidy_variants,
)
from genoprofile.errors import InputError
from genoprofile.io.tables.cells import as_frame, as_series, numbers, sexes, text
from genoprofile.io.tables.covariates import CovariateTypes
from genoprofile.io.tables.families import with_assumed_families
from genoprofile.io.tables.joins import refuse_duplicates
from genoprofile.io.tables.outcomes import OutcomeRequest
from genoprofile.io.tables.phenotypes import Phenotypes

# Wider types are narrowed a block at a time, so that their temporary copies stay small.
BLOCK_CELLS = 1 << 20
ROUNDING = 1e-5  # a sum of probabilities may pass 0 or 2 by this much


def cohort_from_arrays[C: Cohort](
    cls: type[C],
    counts: ArrayLike,
    outcomes: Mapping[str, ArrayLike | None],
    request: OutcomeRequest,
    covariates: Any,
    types: CovariateTypes,
    samples: Any,
    variants: Any,
) -> C:
    """`outcomes` has the arrays that `request` names."""
    genotypes = Genotypes.of([_source(counts)])
    people, markers = genotypes.shape
    written = variant_table(variants, markers)
    autosomes = autosome_count(written["chrom"])
    cohort = cls(
        genotypes, sample_table(samples, people), tidy_variants(written), autosomes=autosomes
    )
    given = [_column(n, values, people) for n, values in outcomes.items() if values is not None]
    if covariates is not None:
        table = Phenotypes(covariate_table(covariates, people), "The covariates")
        cohort = table.put_covariates(cohort, types.among(table.columns.columns), types)
    if outcomes["outcome"] is not None:
        cohort = Phenotypes(pl.DataFrame(given), "The arrays").put_outcome(cohort, request)
    elif request != OutcomeRequest("outcome"):
        raise InputError("case=, time= and kind= need outcome= too.")
    return with_assumed_families(replace(cohort, outcome_name=None))


def _source(counts: ArrayLike) -> Source:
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
        return Source.pack(_checked(values, 0))
    whole, block = np.empty(values.shape, np.int8), max(1, BLOCK_CELLS // max(1, values.shape[1]))
    is_whole = True
    for first in range(0, len(values), block):
        part = _checked(values[first : first + block], first)
        whole[first : first + block] = part
        is_whole = is_whole and (
            part.dtype.kind != "f" or (whole[first : first + block] == part).all()
        )
    if is_whole:
        return Source.pack(whole)
    return Source.from_dosages(np.where(whole < 0, np.nan, values.clip(0, 2)))


def _checked(values: NDArray[Any], first: int) -> NDArray[Any]:
    """With -1 for every missing call."""
    is_float = values.dtype.kind == "f"
    if is_float:
        values = np.where(np.isnan(values), -1, values)
    elif values.min(initial=0) >= -1 and values.max(initial=0) <= 2:
        return values
    if not (is_stray := (abs(values - 1.0) > 1 + ROUNDING) & (values != -1)).any():
        return values
    row, column = np.argwhere(is_stray)[0]
    raise InputError(
        f"counts[{first + row}, {column}] is {values[row, column]}. "
        "A call or dosage must lie from 0 to 2, or be -1 or NaN if it is missing."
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


def _column(name: str, values: Any, samples: int) -> pl.Series:
    if np.ndim(values) != 1:
        raise InputError(f"{name} needs one value for each sample, not shape {np.shape(values)}.")
    return _of_length(as_series(values).to_frame(name), samples, name).to_series()


def sample_table(samples: Any, count: int) -> pl.DataFrame:
    """From None, IDs, or a table with `sample_id` and perhaps `family_id` and `sex`."""
    table = _id_table(samples, "sample", count, SAMPLE_SCHEMA)
    table = table.with_columns(
        text(table["sample_id"]), text(table["family_id"]), sexes(table["sex"])
    )
    refuse_duplicates(table, "samples")
    outcome, _ = OutcomeRequest().read(table["outcome"], "samples: column 'outcome'", is_typed=True)
    return table.with_columns(outcome)


def variant_table(variants: Any, count: int) -> pl.DataFrame:
    """From None, IDs, or a table with `variant_id` and perhaps the other variant columns."""
    table = _id_table(variants, "variant", count, VARIANT_SCHEMA)
    return table.with_columns(numbers(table["pos"]))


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
