"""Writing results: whole or not at all, and over earlier ones only on request."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import polars as pl

from genoprofile.errors import InputError, ResourceError

PathLike: TypeAlias = str | os.PathLike[str]


def check_target(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuses a path that must not be written. Commands ask before they start to work."""
    if not path.exists():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input, and is never overwritten. Choose another name.")
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Give the name of a file to write.")
    if not overwrite:
        raise InputError(
            f"{path} already exists. Choose another name, or pass overwrite=True (--overwrite)."
        )


@contextmanager
def replacing(path: PathLike, *, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Gives a temporary name to write to, which becomes `path` if the block ends well."""
    target = Path(path)
    partial = target.parent / f".{secrets.token_hex(6)}.partial"
    try:
        check_target(target, overwrite=overwrite, inputs=inputs)
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(target)
    except OSError as error:
        raise ResourceError(f"{target} could not be written: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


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
