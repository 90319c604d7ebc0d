"""The one reader of tables: text with any usual separator, Parquet, workbooks and frames."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import polars as pl

from genoprofile.errors import InputError, ResourceError
from genoprofile.io.tables.cells import as_frame, distinct_names, text
from genoprofile.runtime import require_memory

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SEPARATORS = ["\t", ";", ",", "|", " "]
HEAD_ROWS = 60
HEAD_COLUMNS = 40
CELL_BYTES = 24
WIDE = 20  # from this many cells on, Python counts a row's separators faster than Polars
_QUOTED = r'"[^"]*"'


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
    """The `number` and the text of each `line` that is not blank; gzip and zstd are unpacked."""
    with decoding(path, "UTF-8 text"):
        lines = pl.read_lines(existing(path).resolve(), glob=False)["line"]
    if len(lines) == 1:
        lines = pl.Series(lines[0].split("\r"))
    if len(lines) and "\0" in lines[0]:
        raise InputError(f"{path} is not UTF-8 text.")
    numbered = lines.str.strip_prefix("\ufeff").to_frame("line").with_row_index("number", 1)
    return numbered.filter(pl.col("line").str.contains(r'[^\s,;"]'))


def read_table(source: Any) -> pl.DataFrame:
    """A file or a frame. The cells of text files and workbooks stay text, and are null if empty."""
    if not is_path(source):
        return as_frame(source)
    path = existing(Path(source))
    if path.suffix.lower() == ".parquet":
        with decoding(path, "Parquet"):
            return pl.read_parquet(path.resolve(), glob=False)
    if path.suffix.lower() in WORKBOOKS:
        return _below_header(_sheet(path), path)
    return parse_table(read_lines(path), path)


def is_typed(source: Any) -> bool:
    return not is_path(source) or Path(source).suffix.lower() == ".parquet"


def parse_table(lines: pl.DataFrame, path: Path, *, pad: bool = False) -> pl.DataFrame:
    """With `pad`, rows may leave out their last cells."""
    lines = lines.filter(~pl.col("line").str.contains(r'^(##|"?sep=.?"?\s*$)'))
    if lines.is_empty():
        raise InputError(f"{path} is empty.")
    separator, width, first = _layout(lines["line"].head(HEAD_ROWS).to_list())
    if pad:
        first, width = 0, lines["line"][0].count(separator) + 1
    lines = lines[first:]
    require_memory(CELL_BYTES * width * len(lines), f"Reading {path} as a table")
    body = lines["line"]
    if separator == " ":
        body, separator = body.str.extract_all(rf"{_QUOTED}|\S+").list.join("\t"), "\t"
    elif separator == ";":
        body = _with_decimal_points(body, lines["number"], path)
    if body.str.contains(' "', literal=True).any():
        body = body.str.replace_all(rf'{re.escape(separator)} +"', f'{separator}"')
    if pad and separator == "\t":
        body = body.str.replace_all('"', "", literal=True)  # free text may leave one open
    body = _squared(body, lines["number"], separator, width, path, pad)
    with decoding(path, "a table"):
        cells = pl.read_csv(
            body.str.join("\n").cast(pl.Binary).item(),
            has_header=False,
            separator=separator,
            infer_schema=False,
        )
    return _below_header(cells, path)


def _with_decimal_points(body: pl.Series, numbers: pl.Series, path: Path) -> pl.Series:
    """Of a table with semicolons, whose numbers may have decimal commas."""
    comma, grouped = r"([+\-]?\d+),(\d+[\deE+\-]*)", r"-?[1-9]\d{0,2}\.\d{3}"
    start, end = r'((?:^|;)[ "]*)', r'([ "]*(?:;|$))'
    if not body.str.contains(start + comma + end).any():
        return body
    cells = body.str.extract(f"{start}({grouped}){end}", 2)
    if len(rows := cells.is_not_null().arg_true()):
        raise InputError(
            f"{path}, line {numbers[rows[0]]}: beside decimal commas, the point in "
            f"{cells[rows[0]]} may mark thousands or a fraction. Save the table without thousands "
            "separators."
        )
    for _ in range(2):  # neighbouring cells share a separator
        body = body.str.replace_all(start + comma + end, "${1}${2}.${3}${4}")
    return body


def _fields(line: str, separator: str) -> list[str]:
    plain = re.sub(_QUOTED, "quoted", line) if '"' in line else line
    return plain.split() if separator == " " else plain.split(separator)


def _layout(head: Sequence[str]) -> tuple[str, int, int]:
    """The separator, the cells in a row, and the first line that belongs to the table."""
    options = []
    for separator in SEPARATORS:
        widths = [len(_fields(line[:4000], separator)) for line in head]
        share = sum(width > 1 for width in widths) / len(head)
        if share > 0.5 or (len(head) <= 4 and min(widths[-2:]) > 1):
            options.append(separator)
    separator = options[0] if options else "\t"
    # Decimal commas alone part the rows of a spaced table, but never its header.
    if separator == "," and " " in options and "," not in head[0]:
        spaced = {len(_fields(line, " ")) for line in head}
        separator = " " if len(spaced) == 1 else ","
    widths = [_width(line, separator) for line in head]
    tally = Counter(widths)
    width = max(tally, key=lambda each: (tally[each], each))
    first = widths.index(width)
    # R leaves out the name of its column of row names.
    is_data = any(re.fullmatch(r"-?[\d.]+|NA", cell) for cell in _fields(head[first], separator))
    return separator, width, first - 1 if first and is_data and widths[first - 1] > 1 else first


def _width(line: str, separator: str) -> int:
    is_plain = separator != " " and '"' not in line
    return line.count(separator) + 1 if is_plain else len(_fields(line, separator))


def _squared(
    body: pl.Series, numbers: pl.Series, separator: str, width: int, path: Path, pad: bool
) -> pl.Series:
    """Refuses ragged rows, whose cells may have shifted, unless they only end in separators."""
    rows = body
    if body.str.contains('"', literal=True).any():
        is_open = body.str.count_matches('"', literal=True).cum_sum() % 2 == 1
        if is_open[-1]:
            line = numbers[int(is_open.not_().arg_true().max() or -1) + 1]  # type: ignore[arg-type]
            raise InputError(f"{path}, line {line}: a quotation mark is never closed.")
        numbers = numbers.filter(~is_open.shift(fill_value=False))
        rows = body.str.join("\n").str.replace_all(_QUOTED, "q").str.split("\n").explode()
    if width < WIDE:
        widths = rows.str.count_matches(separator, literal=True) + 1
    else:
        widths = pl.Series([row.count(separator) + 1 for row in rows.to_list()])
    if pad:
        widths = widths.clip(widths[0])
    if not pad and len(widths) > 1 and widths[0] == width - 1 and (widths[1:] == width).all():
        is_trailing = rows[1:].str.strip_chars_end(" ").str.ends_with(separator).all()
        header = body[0] + separator if is_trailing else separator + body[0]
        return pl.concat([pl.Series([header]), body[1:]])
    if (widths == widths[0]).all():
        return body
    needed = _width(rows[0].rstrip(separator + " "), separator)
    filled = (
        rows.str.strip_chars_end(separator + " ").str.count_matches(separator, literal=True) + 1
    )
    is_ragged = (widths < needed) | (filled > widths[0])
    if is_ragged.any() or len(rows) != len(body):
        row = (is_ragged if is_ragged.any() else widths != widths[0]).arg_true()[0]
        raise InputError(
            f"{path}, line {numbers[row]}: the row has {widths[row]:,} cells, and the header "
            f"(line {numbers[0]}) has {needed:,}. The table is ragged or truncated: mend or "
            f"remove {rows[row][:60]!r}."
        )
    return body.str.strip_chars_end(separator + " ")


def _sheet(path: Path) -> pl.DataFrame:
    """The first sheet that is a table."""
    excel = optional("fastexcel", path)
    with decoding(path, "a workbook"):
        book = excel.read_excel(path)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, dtypes="string")
            if sheet.width > 1 and sheet.height > 1:
                cells = pl.DataFrame(sheet)
                return cells.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    raise InputError(f"{path} has no sheet with a table.")


def _below_header(cells: pl.DataFrame, path: Path) -> pl.DataFrame:
    """The header is the first row that names every column with data; titles leave some empty."""
    head = [[bool(c and c.strip()) for c in row] for row in cells[:HEAD_ROWS, :HEAD_COLUMNS].rows()]
    used = [
        place for place, marks in enumerate(zip(*head, strict=True)) if 2 * sum(marks) >= len(head)
    ]
    # An index column has no name, so the first cell may be empty.
    first = next((at for at, row in enumerate(head[:-1]) if all(row[p] for p in used if p)), 0)
    names = [(name or "").strip() for name in cells.row(first)]
    rows = cells[first + 1 :]
    if not all(names):
        kept = [
            (n, column) for n, column in zip(names, rows, strict=True) if n or text(column).count()
        ]
        names, rows = [name or "unnamed" for name, _ in kept], pl.DataFrame([c for _, c in kept])
    if not names:
        raise InputError(f"{path} is empty.")
    rows.columns = distinct_names(names)
    return rows
