"""The kinds of array that are passed around, and arithmetic that leaves NaN for what is unknown."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type Flags = NDArray[np.bool]
type Rows = NDArray[np.intp]
type Counts = NDArray[np.uint32]


def floats(values: ArrayLike) -> Floats:
    """As the core takes them: in double precision, and contiguous."""
    return np.ascontiguousarray(values, np.float64)


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """NaN, and no warning, for 0 / 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.divide(numerator, denominator, dtype=np.float64))


def nullable(**columns: Floats) -> list[pl.Series]:
    """Columns in which NaN becomes null."""
    return [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
