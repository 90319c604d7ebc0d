"""The one reader of tables: text with any usual separator, Parquet, workbooks and frames."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import polars as pl

from genoprofile.errors import InputError, ResourceError
from genoprofile.io.tables import layout
from genoprofile.io.tables.cells import as_frame
from genoprofile.io.tables.writer import without_formula_guard
from genoprofile.runtime import require_memory

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
CELL_BYTES = 24
COLUMN_BYTES = 6000
MOST_COLUMNS = 500_000


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def existing(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path} is {'not a file' if path.exists() else 'not found'}.")
    return path


def optional(module: str, path: Path) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ResourceError(
            f"Reading {path} needs the package {module}: pip install 'genoprofile[formats]'."
        ) from error


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """Names the file in whatever a library raises on meeting damage."""
    try:
        yield
    except InputError, ResourceError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"{path} is truncated or damaged, or is not {kind}: {cause}") from error


def read_lines(path: Path) -> pl.DataFrame:
    """The `number` and text of each `line` that is not blank. Unpacks gzip, zstd and zip."""
    with decoding(path, "UTF-8 text"):
        source = _unzipped(path) if path.suffix.lower() == ".zip" else existing(path).resolve()
        lines = pl.read_lines(source, glob=False)["line"]
    if len(lines) == 1:
        lines = pl.Series(lines[0].split("\r"))
    if len(lines) and "\0" in lines[0]:
        raise InputError(f"{path} is not UTF-8 text.")
    numbered = lines.str.strip_prefix("\ufeff").to_frame("line").with_row_index("number", 1)
    return numbered.filter(pl.col("line").str.contains(r'[^\s,;"]'))


def _unzipped(path: Path) -> bytes:
    with zipfile.ZipFile(existing(path)) as archive:
        if len(members := archive.infolist()) != 1:
            raise InputError(f"{path} holds {len(members)} files. Unpack the one to read.")
        require_memory(3 * members[0].file_size, f"Unpacking {path}")
        return archive.read(members[0])


def read_table(source: Any) -> pl.DataFrame:
    """A file or a frame. The cells of text files and workbooks stay text, and are null if empty."""
    if not is_path(source):
        return as_frame(source)
    path = existing(Path(source))
    if path.suffix.lower() == ".parquet":
        with decoding(path, "Parquet"):
            table = pl.scan_parquet(path.resolve(), glob=False)
            _check_size(table.select(pl.len()).collect().item(), len(table.collect_schema()), path)
            return as_frame(table)
    if path.suffix.lower() in WORKBOOKS:
        return layout.below_header(without_formula_guard(_sheet(path)), path)
    return parse_table(read_lines(path), path)


def is_typed(source: Any) -> bool:
    return not is_path(source) or Path(source).suffix.lower() == ".parquet"


def parse_table(lines: pl.DataFrame, path: Path, *, pad: bool = False) -> pl.DataFrame:
    """With `pad`, rows may leave out their last cells."""
    lines = lines.filter(~pl.col("line").str.contains(r'^(##|"?sep=.?"?\s*$)'))
    if len(lines) and not pad:
        lines = layout.without_preamble(lines)
    if lines.is_empty():
        raise InputError(f"{path} is empty.")
    separator, width, first = layout.shape_of(lines["line"].head(layout.HEAD_ROWS).to_list())
    if pad:
        first, width = 0, lines["line"][0].count(separator) + 1
    lines = lines[first:]
    _check_size(len(lines), width, path)
    body, is_tabbed = lines["line"], separator == "\t"
    if separator == " ":
        body, separator = body.str.extract_all(rf"{layout.QUOTED}|\S+").list.join("\t"), "\t"
    elif separator == ";":
        body = layout.with_decimal_points(body, lines["number"], path)
    if body.str.contains(' "', literal=True).any():
        body = body.str.replace_all(rf'{re.escape(separator)} +"', f'{separator}"')
    if pad and separator == "\t":
        body = body.str.replace_all('"', "", literal=True)  # free text may leave one open
    body = layout.squared(body, lines["number"], separator, width, path, pad)
    with decoding(path, "a table"):
        cells = pl.read_csv(
            body.str.join("\n").cast(pl.Binary).item(),
            has_header=False,
            separator=separator,
            infer_schema=False,
        )
    if body.str.contains("'", literal=True).any():
        cells = without_formula_guard(cells)
    table = layout.below_header(cells, path)
    return layout.with_spaced_columns_split(table) if is_tabbed and not pad else table


def _check_size(rows: int, columns: int, path: Path) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{path} has {columns:,} columns, and the limit for a table is {MOST_COLUMNS:,}. "
            "Write so many variants as .bed, .pgen or VCF, or with a row for each."
        )
    require_memory((CELL_BYTES * rows + COLUMN_BYTES) * columns, f"Reading {path} as a table")


def _sheet(path: Path) -> pl.DataFrame:
    """The first sheet that is a table."""
    excel = optional("fastexcel", path)
    with decoding(path, "a workbook"):
        book = excel.read_excel(path)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, dtypes="string")
            if sheet.width > 1 and sheet.height > 1:
                exact = pl.DataFrame(book.load_sheet(name, header_row=None, dtypes="float"))
                cells = pl.DataFrame(list(map(_in_full, pl.DataFrame(sheet), exact, strict=True)))
                return cells.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    raise InputError(f"{path} has no sheet with a table.")


def _in_full(cells: pl.Series, exact: pl.Series) -> pl.Series:
    """As text, the library cuts numbers to nine decimals."""
    is_cut = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return cells.zip_with(~is_cut, exact.cast(pl.String))
