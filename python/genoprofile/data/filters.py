"""Turns a user's condition into the rows that meet it."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from genoprofile.errors import InputError
from genoprofile.runtime.forks import refuse_fork

type Condition = pl.Expr | pl.Series | ArrayLike


def rows_where(table: pl.DataFrame, condition: Condition, rows: str) -> NDArray[np.intp]:
    refuse_fork()
    if isinstance(condition, pl.Expr):
        try:
            condition = table.with_columns(condition.alias("kept"))["kept"]
        except pl.exceptions.PolarsError as error:
            raise InputError(f"The filter does not apply to the {rows}: {error}") from error
    if isinstance(condition, pl.Series) and condition.dtype == pl.Boolean:
        condition = condition.fill_null(False)
    mask = np.asarray(condition)
    if mask.dtype != np.bool or mask.shape != (len(table),):
        raise InputError(
            f"A filter must give true or false for each of the {len(table):,} {rows}, "
            f"not {mask.dtype} values of shape {mask.shape}."
        )
    return np.flatnonzero(mask)
