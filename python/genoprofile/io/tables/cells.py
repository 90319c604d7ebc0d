"""The columns of users' tables: finding them by name, and what their cells mean."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from genoprofile.data.columns import SEXES
from genoprofile.errors import InputError, examples

MISSING_WORDS = ["", ".", "-", "?", "na", "n/a", "#na", "#n/a", "<na>", "nan", "null"]
VARIANT_NAME = r"(?i)^((rs|snp_?|variant|chr)\d|\w+:\d|.*\d{5}|.*\(/.+\))"
_PUNCTUATION = str.maketrans("", "", " \t\r\n\xa0#_.-")
# 1,234 may be a thousand or one; another cell, such as 0,5 or 2.5, has to show which.
_AMBIGUOUS = r"^[+\-]?[1-9]\d{0,2}[.,]\d{3}$"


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
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        literal = table.clone()
        literal.columns = distinct_names(table.columns)
        return literal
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
    cells = values
    if hasattr(values, "isna"):
        cells = [None if gone else cell for cell, gone in zip(values, values.isna(), strict=True)]
    items = [cell.item() if hasattr(cell, "item") else cell for cell in cells]
    series = pl.Series([None if item != item else item for item in items], strict=False)
    is_category = str(getattr(values, "dtype", "")) == "category"
    return series.cast(pl.String).cast(pl.Categorical) if is_category else series


def literal_name(name: str) -> str:
    """Polars takes `*` and `^...$` for patterns. With an underscore they are found as before."""
    return f"{name}_" if name == "*" or (name[:1], name[-1:]) == ("^", "$") else name


def distinct_names(names: Sequence[str]) -> list[str]:
    """Literal names, of which a repeated one gets `~2`, `~3` and so on."""
    taken: dict[str, int] = {}
    for name in map(literal_name, names):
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


def _is_plain(column: pl.Series) -> bool:
    """Whether it has only PLINK's codes. Polars takes longer to build a pattern than to run it."""
    return column.dtype == pl.String and set(column.unique().head(6)) <= {"0", "1", "2", "-9", None}


def labels(column: pl.Series) -> pl.Series:
    """Cells as they are compared: in lower case, `1.0` as `1`, and null if missing."""
    if _is_plain(column):
        return column
    words = text(column).str.to_lowercase().str.replace(r"^\+?(-?\d+)(?:[.,]0*)?$", "$1")
    return words.replace(MISSING_WORDS, [None] * len(MISSING_WORDS))


def plain_numbers(column: pl.Series) -> pl.Series | None:
    """The quick way, for text that holds only NA and numbers as programs write them."""
    if column.dtype != pl.String:
        return None
    values = column.cast(pl.Float64, strict=False)
    lost = values.null_count() - column.null_count()
    return values.fill_nan(None) if not lost or lost == (column == "NA").sum() else None


def numbers(column: pl.Series) -> pl.Series:
    """Float64, with null for whatever is missing or is not a number."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).fill_nan(None)
    if (plain := plain_numbers(column)) is not None:
        return plain
    words = text(column).str.replace("\u2212", "-", literal=True)
    if not words.str.contains(",", literal=True).any():
        return words.cast(pl.Float64, strict=False).fill_nan(None)
    telling = words.filter(~words.str.contains(_AMBIGUOUS))
    for mark, other in (",", "."), (".", ","):
        grouped = rf"^[+\-]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d+)?$"
        fraction = rf"^[+\-]?\d*[{mark}]\d+([eE][+\-]?\d+)?$"
        if telling.str.contains(f"{fraction}|{grouped}").any():
            is_grouped = words.str.contains(grouped).fill_null(False)
            # Beside decimal commas, a lone 1.234 is as likely typed by hand as a thousand.
            if mark == "," and not telling.str.contains(grouped).any():
                words = words.set(is_grouped, None)
            words = words.str.replace_all(other, "", literal=True).zip_with(is_grouped, words)
            words = words.str.replace(",", ".", literal=True) if mark == "," else words
            break
    return words.cast(pl.Float64, strict=False).fill_nan(None)


def as_levels(column: pl.Series) -> pl.Series:
    """For a text column whose numbers are labels, and no measurements."""
    is_missing = labels(column).fill_null("-9") == "-9"
    return column.set(is_missing, None).cast(pl.Categorical)


def sexes(column: pl.Series, *, zero: str | None = None) -> pl.Series:
    """`male`, `female` or null, from PLINK's numbers or from words. `zero` is what 0 means."""
    return labels(column).replace_strict(SEXES | {"0": zero}, default=None, return_dtype=pl.String)


def with_parents(samples: pl.DataFrame, fathers: pl.Series, mothers: pl.Series) -> pl.DataFrame:
    """Adds `father_id` and `mother_id`, unless they hold only PLINK's 0."""
    if not any((column.cast(pl.String) != "0").any() for column in (fathers, mothers)):
        return samples
    father, mother = (text(column).replace("0", None) for column in (fathers, mothers))
    return samples.with_columns(father_id=father, mother_id=mother)


def with_centimorgans(variants: pl.DataFrame) -> pl.DataFrame:
    """Parses that column, or drops it if it holds only zeros."""
    written = variants["centimorgans"]
    if (written.cast(pl.String) != "0").any() and ((values := numbers(written)) != 0).any():
        return variants.with_columns(values)
    return variants.drop("centimorgans")
