"""Columns that must hold numbers: traits, times and numeric covariates."""

import polars as pl

from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import labels, numbers

MISSING_CODES = (-9, -99, -999, -9999)
# Among z-scores or principal components, a code this many standard deviations down is no value.
CODE_DISTANCE = 7


def measurements(column: pl.Series, where: str, *, is_typed: bool) -> tuple[pl.Series, list[str]]:
    """Finite Float64 values, null where missing; and a note if a code stands for that."""
    values = numbers(column)
    if values.null_count() > column.null_count():
        words = column.filter(values.is_null()).unique(maintain_order=True)
        if len(strays := words.filter(~labels(words).is_in(["unknown", "missing"]))):
            raise InputError(
                f"{where} must hold numbers, but has {examples(strays)}. Write plain numbers, "
                "such as 1234.5, and NA where one is missing."
            )
    if values.is_infinite().any():
        raise InputError(f"{where} holds an infinite value. Write NA.")
    return (values, []) if is_typed else without_missing_code(values, where)


def without_missing_code(values: pl.Series, where: str) -> tuple[pl.Series, list[str]]:
    """A text file may write -9 for a missing value, which shows by lying apart from the rest."""
    if (code := values.min()) not in MISSING_CODES:
        return values, []
    rest = values.filter(values != code).to_numpy()
    if (rest < 0).any() and rest.mean() - code < CODE_DISTANCE * rest.std():
        return values, []
    return values.set(values == code, None), [f"{where}: {code:g} is taken as missing."]
