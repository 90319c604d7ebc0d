"""Splits lines of text into the cells of a table, and finds its header."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from genoprofile.errors import InputError
from genoprofile.io.tables.cells import distinct_names, labels, name_key, numbers, text

SEPARATORS = ["\t", ";", ",", "|", " "]
HEAD_ROWS = 60
HEAD_COLUMNS = 40
WIDE = 20  # from this many cells on, Python counts a row's separators faster than Polars
QUOTED = r'"[^"]*"'


def without_preamble(lines: pl.DataFrame) -> pl.DataFrame:
    """Array software writes comments, or a [Header] section, above its table."""
    line = lines["line"]
    if line[0].startswith("[Header]") and len(marks := line.str.starts_with("[Data]").arg_true()):
        # A report in the form of a matrix leaves its column of variants unnamed.
        named = pl.col("line").str.replace(r"^([\t,;])", "SNP Name$1")
        return lines[marks[0] + 1 :].with_columns(named)
    if not line[0].startswith("#") or not len(rows := (~line.str.starts_with("#")).arg_true()):
        return lines
    # The last comment may be the header.
    is_plinks = line[: rows[0]].str.contains(r"^#(FID|IID|CHROM)\s")
    return lines[is_plinks.arg_true()[0] if is_plinks.any() else rows[0] - 1 :]


def with_decimal_points(body: pl.Series, lines: pl.Series, path: Path) -> pl.Series:
    """Of a table with semicolons, whose numbers may have decimal commas."""
    comma, grouped = r"([+\-]?\d+),(\d+[\deE+\-]*)", r"-?[1-9]\d{0,2}\.\d{3}"
    start, end = r'((?:^|;)[ "]*)', r'([ "]*(?:;|$))'
    if not body.str.contains(start + comma + end).any():
        return body
    cells = body.str.extract(f"{start}({grouped}){end}", 2)
    if len(rows := cells.is_not_null().arg_true()):
        raise InputError(
            f"{path}, line {lines[rows[0]]}: beside decimal commas, the point in "
            f"{cells[rows[0]]} may mark thousands or a fraction. Save the table without thousands "
            "separators."
        )
    has_points = body.str.contains(rf"{start}[+\-]?\d[\d,]*\.\d+{end}").any()
    if has_points and body.str.contains(rf"{start}-?[1-9]\d{{0,2}},\d{{3}}{end}").any():
        return body  # each column has to show what its commas mean
    for _ in range(2):  # neighbouring cells share a separator
        body = body.str.replace_all(start + comma + end, "${1}${2}.${3}${4}")
    return body


def _fields(line: str, separator: str) -> list[str]:
    plain = re.sub(QUOTED, "quoted", line) if '"' in line else line
    return plain.split() if separator == " " else plain.split(separator)


def shape_of(head: Sequence[str]) -> tuple[str, int, int]:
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
    # Rows that are ragged by tabs or by spaces alone may be even by both.
    if separator == "\t" and len(set(widths)) > 1 and _is_even_by_spaces(head):
        separator, widths = " ", [_width(line, " ") for line in head]
    tally = Counter(widths)
    width = max(tally, key=lambda each: (tally[each], each))
    first = widths.index(width)
    # R leaves out the name of its column of row names.
    is_data = any(re.fullmatch(r"-?[\d.]+|NA", cell) for cell in _fields(head[first], separator))
    return separator, width, first - 1 if first and is_data and widths[first - 1] > 1 else first


def _is_even_by_spaces(head: Sequence[str]) -> bool:
    """An empty cell between two tabs would vanish, and shift those after it."""
    return len({_width(line, " ") for line in head}) == 1 and not any("\t\t" in row for row in head)


def _width(line: str, separator: str) -> int:
    is_plain = separator != " " and '"' not in line
    return line.count(separator) + 1 if is_plain else len(_fields(line, separator))


def squared(
    body: pl.Series, lines: pl.Series, separator: str, width: int, path: Path, pad: bool
) -> pl.Series:
    """Refuses ragged rows, whose cells may have shifted, unless they only end in separators."""
    rows = body
    if body.str.contains('"', literal=True).any():
        is_open = body.str.count_matches('"', literal=True).cum_sum() % 2 == 1
        if is_open[-1]:
            line = lines[int(is_open.not_().arg_true().max() or -1) + 1]  # type: ignore[arg-type]
            raise InputError(f"{path}, line {line}: a quotation mark is never closed.")
        lines = lines.filter(~is_open.shift(fill_value=False))
        rows = body.str.join("\n").str.replace_all(QUOTED, "q").str.split("\n").explode()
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
            f"{path}, line {lines[row]}: the row has {widths[row]:,} cells, and the header "
            f"(line {lines[0]}) has {needed:,}. The table is ragged or truncated: mend or "
            f"remove {rows[row][:60]!r}."
        )
    return body.str.strip_chars_end(separator + " ")


def below_header(cells: pl.DataFrame, path: Path) -> pl.DataFrame:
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


def with_spaced_columns_split(table: pl.DataFrame) -> pl.DataFrame:
    """PLINK parts cells at spaces too, so scripts paste spaced columns beside tabbed ones."""
    if not any(" " in name for name in table.columns):
        return table
    columns = [part for column in table for part in _parts(column)]
    names = distinct_names([column.name for column in columns])
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _parts(column: pl.Series) -> list[pl.Series]:
    if len(names := column.name.split()) == 1 or column.has_nulls():
        return [column]
    words = column.str.extract_all(r"\S+")
    is_grouped = column.str.contains(r"^\s*-?\d{1,3}( \d{3})+([.,]\d+)?\s*$").all()
    if is_grouped or (words.list.len() != len(names)).any():
        return [column]
    parts = [words.list.get(place).alias(name) for place, name in enumerate(names)]
    is_numeric = all(numbers(part).count() == labels(part).count() for part in parts)
    return parts if is_numeric or "iid" in map(name_key, names) else [column]
