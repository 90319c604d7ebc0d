"""What a covariate's column holds: numbers, levels, or sex."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from genoprofile.data.columns import SEXES
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import (
    labels,
    listed,
    name_key,
    numbers,
    plain_numbers,
    sexes,
    text,
)
from genoprofile.io.tables.measurements import measurements, without_missing_code

FEW_LEVELS = 20
# A number with a sign, a unit, a limit or a grouping that only a person can read safely.
_DRESSED_NUMBER = r"^[+\-(<>=\u2264\u2265\p{Sc} ]*\d([\d\s.,'\u2019]*\d)?[ )%\-\p{Sc}]*$"
_NO_SEX = ["0", "-1", "-9", "u", "unknown", "other", "missing"]
_BATCH = re.compile(
    r"(.*(batch|plate|centre|center|array|chip)|(.* )?(site|lab|clinic|hospital|cohort|study|"
    r"country|region|platform|scanner|run|ethnicity|race|ancestry|population))"
    r" ?(id|no|nr|num|number|code)?"
)
_MEASURE = re.compile(r"\b(age|years?|days|time|distance|km|n|count|size|per|at|to|in|of)\b")


@dataclass(frozen=True)
class CovariateTypes:
    """The covariates that the user declares to be levels, and to be numbers."""

    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()

    @classmethod
    def of(
        cls, categorical: str | Sequence[str] | None, numeric: str | Sequence[str] | None
    ) -> Self:
        types = cls(listed(categorical), listed(numeric))
        if both := [name for name in types.numeric if _is_among(name, types.categorical)]:
            raise InputError(f"{examples(both)} cannot be both categorical and numeric.")
        return types

    @property
    def names(self) -> list[str]:
        return [*self.categorical, *self.numeric]

    def among(self, covariates: Sequence[str]) -> list[str]:
        """To declare a covariate's type is to ask for it."""
        return [*covariates, *(name for name in self.names if not _is_among(name, covariates))]

    def read(
        self, column: pl.Series, origin: str, *, is_typed: bool
    ) -> tuple[pl.Series, list[str]]:
        """Numbers, Booleans or levels; and notes on what was assumed."""
        name, where = column.name, f"{origin}: covariate {column.name!r}"
        if _is_among(name, self.numeric):
            return measurements(column, where, is_typed=is_typed)
        if _is_among(name, self.categorical):
            return _levels(column, is_typed=is_typed), []
        values, notes = _as_written(column, where, is_typed=is_typed), list[str]()
        if not values.dtype.is_numeric():
            return values, notes
        if not is_typed:
            values, notes = without_missing_code(values, where)
        known = values.drop_nulls()
        if (variety := known.n_unique()) <= 2 or (known % 1 != 0).any():
            return values, notes
        if _is_named_as_batch(name):
            note = f"is taken as {variety} levels. If it is a measure, pass numeric= (--numeric)."
            return text(values), [*notes, f"{where} {note}"]
        if variety <= min(FEW_LEVELS, len(known) // 3):
            note = "is taken as a number. If it has levels, pass categorical= (--categorical)."
            notes.append(f"{where} {note}")
        return values, notes


def _is_among(name: str, names: Sequence[str]) -> bool:
    return name_key(name) in map(name_key, names)


def _is_named_as_batch(name: str) -> bool:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()
    return bool(_BATCH.fullmatch(words)) and not _MEASURE.search(words)


def _levels(column: pl.Series, *, is_typed: bool) -> pl.Series:
    words = labels(column) if is_typed else labels(column).replace("-9", None)
    return text(column).zip_with(numbers(words).is_null(), words).set(words.is_null(), None)


def _as_written(column: pl.Series, where: str, *, is_typed: bool) -> pl.Series:
    """Where a table has types, a few numbered levels stay text."""
    if column.dtype.is_float():
        return measurements(column, where, is_typed=True)[0]
    if not is_typed and (plain := plain_numbers(column)) is not None and plain.count():
        whole = column.cast(pl.Int64, strict=False)
        if whole.count() == plain.count():
            return whole
        if (plain % 1 != 0).any():
            return measurements(plain, where, is_typed=True)[0]
    words = labels(column)
    if column.dtype != pl.String:
        return column
    cells = text(column).set(words.is_null(), None)
    values, known = numbers(cells), words.drop_nulls()
    if len(known) and known.is_in(["true", "false"]).all():
        return words == "true"
    strays = cells.filter(values.is_null()).drop_nulls()
    variety = values.drop_nulls().n_unique()
    if len(strays):
        is_measure = 2 * len(strays) < len(known) and variety > min(10, len(known) // 2)
        is_dressed = strays.str.contains(_DRESSED_NUMBER).all() and (
            variety or strays.n_unique() > min(FEW_LEVELS, len(known) // 2)
        )
        if is_measure or is_dressed:
            raise InputError(
                f"{where} holds numbers, but also {examples(strays.unique(maintain_order=True))}. "
                "Write plain numbers, such as 1234.5, and NA where one is missing; or, if these "
                "are levels, pass categorical= (--categorical)."
            )
        return cells
    if not known.str.contains(r"^-?\d{1,15}$").all():
        return measurements(values, where, is_typed=True)[0]
    is_levels = is_typed and variety <= FEW_LEVELS and len(known) == column.count() > 0
    return cells if is_levels else values.cast(pl.Int64)


def _not_sexes(column: pl.Series) -> pl.Series:
    return column.filter(~labels(column).is_in([*SEXES, *_NO_SEX])).unique(maintain_order=True)


def holds_sex(column: pl.Series) -> bool:
    """A `gender` with further values is a covariate like any other."""
    key = name_key(column.name)
    return key == "sex" or (key == "gender" and _not_sexes(column).is_empty())


def sex_covariate(column: pl.Series, known: pl.Series, origin: str) -> tuple[pl.Series, list[str]]:
    """One spelling for every table, so that a model's `sex` means the same in every cohort."""
    words = labels(column)
    if len(strays := _not_sexes(column)):
        raise InputError(
            f"{origin}: column {column.name!r} holds {examples(strays)}. Write male and female, "
            "M and F, or 1 and 2; or give the column another name."
        )
    is_binary = (words == "0").any() and not (sexes(column) == "female").any()
    found = sexes(column, zero="female" if is_binary else None)
    agreeing, differing = (found == known).sum(), (found != known).sum()
    is_numbered = words.is_in(["0", "1", "2"]).any()
    if is_numbered and differing > agreeing:
        reverse = found.replace({"male": "female", "female": "male"})
        return reverse, [f"In {origin}, sex 1 is female, as the genotypes' own sample file shows."]
    notes = [f"In {origin}, sex is taken as 1 for male and 0 for female."] if is_binary else []
    if differing:
        notes.append(
            f"For {differing:,} people, the {column.name} in {origin} replaces another sex."
        )
    return found, notes
