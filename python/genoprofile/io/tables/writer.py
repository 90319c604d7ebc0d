"""Writes a table of results."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from genoprofile.errors import InputError
from genoprofile.runtime.files import PathLike, replacing


def _as_inert_text(text: pl.Expr) -> pl.Expr:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    is_formula = text.str.contains(r"^\s*[=+\-@]") & ~text.str.contains(r"^[+\-][\d.]*$")
    return pl.when(is_formula).then("'" + text).otherwise(text)


def write_table(
    table: pl.DataFrame, path: PathLike, *, overwrite: bool, inputs: Iterable[Path] = ()
) -> None:
    """Writes Parquet or CSV if the name ends so, and otherwise tab-separated text; .gz packs it."""
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xls", ".zip", ".zst", ".bz2", ".json"):
        raise InputError(f"{path}: a table is written as .tsv, .csv (either with .gz) or .parquet.")
    with replacing(path, overwrite=overwrite, inputs=inputs) as partial:
        if suffix == ".parquet":
            table.write_parquet(partial)
            return
        flat = table.with_columns(pl.selectors.list().cast(pl.List(pl.String)).list.join(","))
        flat = flat.with_columns(
            _as_inert_text(pl.nth(place).cast(pl.String)).alias(column)
            for place, (column, kind) in enumerate(flat.schema.items())
            if kind in (pl.String, pl.Categorical, pl.Enum)
        )
        names = pl.select(_as_inert_text(pl.lit(pl.Series(flat.columns)))).to_series()
        flat.columns = names.to_list()
        flat.write_csv(
            partial,
            separator="," if suffix == ".csv" else "\t",
            null_value="NA",
            compression="gzip" if name.endswith(".gz") else "uncompressed",
            check_extension=False,
        )
