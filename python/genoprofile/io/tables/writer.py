"""Writes a table of results."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from genoprofile.errors import InputError
from genoprofile.runtime.files import PathLike, replacing

# With any apostrophes that it has already, so that exactly one can be taken off in reading.
_FORMULA = r"'*\s*[=+\-@]"


def _guarded(text: pl.Series) -> pl.Series:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    is_formula = text.str.contains(f"^{_FORMULA}") & ~text.str.contains(r"^[+\-][\d.]*$")
    return ("'" + text).zip_with(is_formula.fill_null(False), text) if is_formula.any() else text


def without_formula_guard(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.select(pl.all().str.replace(f"^'({_FORMULA})", "$1"))


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.List:
        column = column.cast(pl.List(pl.String)).list.join(",")
    is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
    return _guarded(column.cast(pl.String)) if is_text else column


def write_table(
    table: pl.DataFrame, path: PathLike, *, overwrite: bool, inputs: Iterable[Path] = ()
) -> None:
    """Writes Parquet or CSV if the name ends so, and otherwise tab-separated text; .gz packs it."""
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xls", ".zip", ".zst", ".bz2", ".json"):
        raise InputError(f"{path}: a table is written as .tsv, .csv (either with .gz) or .parquet.")
    with replacing(path, overwrite=overwrite, inputs=inputs) as partial:
        try:
            if suffix == ".parquet":
                table.write_parquet(partial)
                return
            names = _guarded(pl.Series(table.columns, dtype=pl.String))
            pl.DataFrame(dict(zip(names, map(_as_text, table), strict=True))).write_csv(
                partial,
                separator="," if suffix == ".csv" else "\t",
                null_value="NA",
                compression="gzip" if name.endswith(".gz") else "uncompressed",
                check_extension=False,
            )
        except pl.exceptions.ComputeError as error:  # as Polars reports a full disk
            raise OSError(str(error).partition("\n")[0]) from error
