"""Penalty factors: checked against the cohort that the user gave, then found by variant ID."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from genoprofile.errors import InputError, examples, warn

LEAST_FACTOR, MOST_FACTOR = 1e-6, 1e12


@dataclass(frozen=True, eq=False)
class PenaltyFactors:
    """Those that are not 1. They hold whichever variants quality control then removes."""

    names: list[str]
    values: NDArray[np.float64]

    @classmethod
    def of(cls, factors: ArrayLike | pl.DataFrame, variants: pl.DataFrame) -> Self:
        values, names = checked_values(factors), variants["variant_id"]
        if isinstance(factors, pl.DataFrame):
            _check_names(given := factors["variant_id"].cast(pl.String), names)
            names = given
        elif len(values) != len(names):
            raise InputError(
                f"There are {len(values):,} penalty_factors and {len(names):,} variants. "
                "Give one for each, or a frame of variant_id and penalty_factor."
            )
        return cls(names.filter(values != 1).to_list(), values[values != 1])

    def over(self, variants: pl.DataFrame) -> NDArray[np.float64]:
        names = pl.Series(self.names, dtype=pl.String)
        found = variants["variant_id"].replace_strict(names, self.values, default=1.0)
        return found.to_numpy().astype(np.float64)


def _check_names(names: pl.Series, known: pl.Series) -> None:
    absent = names.filter(~names.is_in(known.implode()))
    if len(absent) == len(names):
        raise InputError(
            f"No variant of penalty_factors is in the cohort. It has {examples(names)}, "
            f"and the cohort has {examples(known)}."
        )
    if len(absent):
        warn(f"{len(absent):,} penalty_factors match no variant: {examples(absent)}.")


def checked_values(factors: ArrayLike | pl.DataFrame) -> NDArray[np.float64]:
    if isinstance(factors, pl.DataFrame):
        if not {"variant_id", "penalty_factor"} <= set(factors.columns):
            raise InputError(
                "A frame of penalty_factors needs the columns variant_id and penalty_factor, "
                f"and has {examples(factors.columns)}."
            )
        names = factors["variant_id"]
        if len(bad := names.filter(names.is_duplicated() | names.is_null()).unique().sort()):
            raise InputError(f"penalty_factors has repeated or empty IDs: {examples(bad)}.")
        factors = factors["penalty_factor"].to_numpy()
    try:
        values = np.asarray(factors, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"penalty_factors must be numbers: {error}.") from error
    if values.ndim != 1:
        raise InputError(
            f"penalty_factors must be one list of numbers, not of shape {values.shape}."
        )
    is_bad = ~((values == 0) | ((values >= LEAST_FACTOR) & (values <= MOST_FACTOR)))
    if is_bad.any():
        raise InputError(
            f"Each of penalty_factors must be 0, or from {LEAST_FACTOR:g} to {MOST_FACTOR:g}, "
            f"not {examples(values[is_bad].tolist())}."
        )
    return values
