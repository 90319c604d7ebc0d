"""The columns of users' tables: finding them by name, and what their cells mean."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from genoprofile.errors import InputError, examples

MISSING_WORDS = ["", ".", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"]
FEW_LEVELS = 20
_SEXES = {
    **dict.fromkeys(["1", "m", "male", "males", "man", "men", "true"], "male"),
    **dict.fromkeys(["2", "f", "female", "females", "woman", "women", "false"], "female"),
}
_PUNCTUATION = str.maketrans("", "", " \t\r\n\xa0#_.-")
# A number with a sign, a unit or a grouping that only a person can read safely.
_DRESSED_NUMBER = r"^[+\-(\p{Sc} ]*\d([\d\s.,'\u2019]*\d)?[ )%\-\p{Sc}]*$"
_NO_SEX = ["0", "-1", "-9", "u", "unknown", "other", "missing"]


@lru_cache(1 << 14)
def name_key(name: str) -> str:
    """`#IID` is `iid`, and `Sample ID` is `sample_id`."""
    return name.translate(_PUNCTUATION).lower()


def find_column(frame: pl.DataFrame, names: Iterable[str]) -> str | None:
    """The column that has the earliest of these names, whatever its case and punctuation."""
    keys = {name_key(column): column for column in reversed(frame.columns)}
    return next((keys[key] for key in map(name_key, names) if key in keys), None)


def named_column(frame: pl.DataFrame, name: str, origin: str) -> str:
    """The column that the user means by `name`."""
    if not isinstance(name, str):
        raise InputError(f"A column of {origin} is named by text, not by {type(name).__name__}.")
    columns = frame.columns
    alike = [name] if name in columns else [c for c in columns if name_key(c) == name_key(name)]
    if not alike:
        raise InputError(f"{origin} has no column {name!r}. It has {examples(columns, 20)}.")
    if len(alike) > 1 or f"{alike[0]}~2" in columns:
        raise InputError(f"{origin} has more than one column {name!r}. Rename all but one.")
    return alike[0]


def listed(names: str | Sequence[str] | None) -> list[str]:
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    found = [] if names is None else list(names) if isinstance(names, Iterable) else [names]
    if not all(isinstance(name, str) for name in found):
        raise InputError(f"Columns are named by text, and not as {names!r}.")
    return list(dict.fromkeys(found))


def as_frame(table: Any) -> pl.DataFrame:
    """From a Polars or pandas frame, or a mapping of columns."""
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if isinstance(table, pl.DataFrame):
        return table
    is_pandas = hasattr(table, "reset_index") and hasattr(table, "columns")
    if not (is_pandas or isinstance(table, Mapping)):
        raise InputError(f"A Polars or pandas frame is needed, not a {type(table).__name__}.")
    try:
        if is_pandas and (table.index.name is not None or table.index.dtype.kind == "O"):
            table = table.reset_index(allow_duplicates=True)
        columns = [(str(name), as_series(values)) for name, values in table.items()]
        names = distinct_names([name for name, _ in columns])
        return pl.DataFrame(dict(zip(names, (column for _, column in columns), strict=True)))
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise InputError(f"The columns do not make a table: {error}") from error


def as_series(values: Any) -> pl.Series:
    """Goes through NumPy or a list, since Polars would need pyarrow for pandas' own types."""
    if isinstance(values, pl.Series):
        return values
    if type(getattr(values, "dtype", None)).__module__.startswith("numpy") and (
        values.dtype.kind in "biuf"
    ):
        return pl.Series(values.__array__(), nan_to_null=True)
    cells = (
        values.astype(object).where(values.notna(), None) if hasattr(values, "notna") else values
    )
    items = [cell.item() if hasattr(cell, "item") else cell for cell in cells]
    series = pl.Series([None if item != item else item for item in items], strict=False)
    is_category = str(getattr(values, "dtype", "")) == "category"
    return series.cast(pl.String).cast(pl.Categorical) if is_category else series


def distinct_names(names: Sequence[str]) -> list[str]:
    """A repeated name gets `~2`, `~3` and so on."""
    taken: dict[str, int] = {}
    for name in names:
        distinct = name
        while distinct in taken:
            taken[name] += 1
            distinct = f"{name}~{taken[name]}"
        taken[distinct] = 1
    return list(taken)


def as_written(name: str) -> str:
    """A name without what `distinct_names` added."""
    return re.sub(r"~\d+$", "", name)


def text(column: pl.Series) -> pl.Series:
    """Cells as trimmed text, in which a whole number has no decimal point; null if empty."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(f"Column {column.name!r} holds {column.dtype}, not text or numbers.")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    cells = pl.first().cast(pl.String).str.strip_chars().str.normalize("NFC")
    return column.to_frame().select(pl.when(cells != "").then(cells)).to_series()


def labels(column: pl.Series) -> pl.Series:
    """Cells as they are compared: in lower case, `1.0` as `1`, and null if missing."""
    words = text(column).str.to_lowercase().str.replace(r"^\+?(-?\d+)(?:[.,]0*)?$", "$1")
    return words.replace(MISSING_WORDS, [None] * len(MISSING_WORDS))


def numbers(column: pl.Series) -> pl.Series:
    """Float64, with null for whatever is missing or is not a number."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).fill_nan(None)
    if column.dtype == pl.String:
        plain = column.cast(pl.Float64, strict=False)
        if plain.null_count() == column.null_count():
            return plain.fill_nan(None)
    words = text(column).str.replace("\u2212", "-", literal=True)
    with_comma = words.filter(words.str.contains(r"^[+\-]?\d*,\d+([eE][+\-]?\d+)?$"))
    # 1,234 may be a thousand or one; another cell, such as 0,5, has to show which.
    if not with_comma.str.contains(r"^[+\-]?[1-9]\d{0,2},\d{3}$").all():
        words = words.str.replace(",", ".", literal=True)
    return words.cast(pl.Float64, strict=False).fill_nan(None)


def covariate(column: pl.Series, origin: str, *, is_typed: bool) -> pl.Series:
    """Numbers, Booleans or levels. Where a table has types, a few numbered levels stay text."""
    if column.dtype.is_float():
        return _finite(column.fill_nan(None), origin)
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
                f"{origin}: covariate {column.name!r} holds numbers, but also "
                f"{examples(strays.unique(maintain_order=True))}. Write plain numbers, such as "
                "1234.5, and NA where one is missing."
            )
        return cells
    if not known.str.contains(r"^-?\d{1,15}$").all():
        return _finite(values, origin)
    is_levels = is_typed and variety <= FEW_LEVELS and len(known) == column.count() > 0
    return cells if is_levels else values.cast(pl.Int64)


def _finite(values: pl.Series, origin: str) -> pl.Series:
    if values.is_infinite().any():
        raise InputError(f"{origin}: covariate {values.name!r} holds an infinite value. Write NA.")
    return values


def sexes(column: pl.Series, *, zero: str | None = None) -> pl.Series:
    """`male`, `female` or null, from PLINK's numbers or from words. `zero` is what 0 means."""
    return labels(column).replace_strict(_SEXES | {"0": zero}, default=None, return_dtype=pl.String)


def sex_covariate(column: pl.Series, known: pl.Series, origin: str) -> tuple[pl.Series, list[str]]:
    """One spelling for every table, so that a model's `sex` means the same in every cohort."""
    words = labels(column)
    if len(strays := column.filter(~words.is_in([*_SEXES, *_NO_SEX]))):
        raise InputError(
            f"{origin}: column {column.name!r} holds {examples(strays.unique(maintain_order=True))}"
            ". Write male and female, M and F, or 1 and 2; or give the column another name."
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
        notes.append(f"For {differing:,} people, the sex in {origin} replaces another one.")
    return found, notes
