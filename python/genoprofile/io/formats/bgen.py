"""BGEN files, with their Oxford .sample."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data.columns import SAMPLE_SCHEMA, completed, numbered
from genoprofile.data.source import FileSource
from genoprofile.errors import InputError, examples
from genoprofile.io.formats.bgen_sites import listed_sites
from genoprofile.io.formats.plink import split_fields
from genoprofile.io.formats.streamed import as_asked
from genoprofile.io.tables.cells import as_levels, distinct_names, find_column, labels, sexes
from genoprofile.io.tables.contents import Contents
from genoprofile.io.tables.joins import People, checked_ids
from genoprofile.io.tables.reader import existing, read_lines
from genoprofile.runtime import Task, checks

if TYPE_CHECKING:
    from genoprofile._core.genotypes import Source as Store

COLUMN_TYPES = {"0", "B", "C", "D", "P"}


def read_bgen(
    path: Path, threshold: float | None, threads: int | None, sample_file: Path | None = None
) -> tuple[Contents, list[Path]]:
    file, task = _core.stores.BgenFile(existing(path)), Task(f"Reading {path.name}", threads)
    checks.cohort_size(file.samples, file.sites)
    if not (file.samples and file.sites):
        raise InputError(f"{path} has no genotypes: its header counts no samples or no variants.")
    sheet = existing(sample_file) if sample_file else path.with_suffix(".sample")
    given = file.names()
    names = None if given is None else pl.Series(given, dtype=pl.String)
    outcome, notes, columns = None, [], pl.DataFrame()
    if sheet.is_file():
        samples, columns, outcome = _read_sample(sheet, names, file.samples, path)
    elif names is None:
        samples = numbered("sample", file.samples).to_frame("sample_id")
        notes.append(
            f"{path} names no samples and has no {sheet.name}, so they are numbered. "
            "sample_file= (--sample-file) names a .sample elsewhere."
        )
    else:
        samples = names.to_frame("sample_id")
    samples = checked_ids(completed(samples, SAMPLE_SCHEMA), str(path))
    sites = listed_sites(path, file, task)
    opened = FileSource.open(_open, path, sites.starts, sites.alternates)
    if _core.stores.shows_polyploidy(task, opened.rows):
        notes.append(f"{path} has polyploid calls, which are set to missing.")
    source, lost = as_asked(opened, threshold, threads)
    notes += [*sites.notes, *lost]
    contents = Contents(source, samples, sites.variants, columns, notes, outcome)
    return contents, [sheet, path] if sheet.is_file() else [path]


def _open(path: Path, starts: NDArray[np.uint64], alternates: NDArray[np.uint32]) -> Store:
    return _core.stores.open_bgen(path, starts, alternates)


def _read_sample(
    path: Path, names: pl.Series | None, count: int, bgen: Path
) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series | None]:
    """The samples in the order of the BGEN, their other columns, and their one binary phenotype."""
    lines = read_lines(path)
    if len(lines) != count + 2:
        raise InputError(
            f"{path} has {len(lines):,} lines, but two header lines and the {count:,} samples of "
            f"{bgen.name} make {count + 2:,}."
        )
    table = split_fields(lines[1:], distinct_names(lines["line"][0].split()), path)
    kinds, table = (
        {name: kind.upper() for name, kind in table.row(0, named=True).items()},
        table[1:],
    )
    if unknown := [kind for kind in kinds.values() if kind not in COLUMN_TYPES]:
        raise InputError(
            f"{path}: the second line gives each column's type, which is 0, B, C, D or P, but it "
            f"has {examples(unknown)}."
        )
    people = People.of(table, str(path), find_column(table, ["ID_2"]) or table.columns[0])
    ids, columns = people.ids, people.columns
    if names is not None and not names.str.contains(r"^\(?(anonymous_)?sample_\d+\)?$").all():
        order, _ = people.rows_for(completed(names.to_frame("sample_id"), SAMPLE_SCHEMA))
        if order.has_nulls():
            raise InputError(
                f"{path} lacks samples of {bgen.name}: {examples(names.filter(order.is_null()))}."
            )
        ids, columns = ids[order], columns[order] if columns.width else columns
    if sex := find_column(columns, ["sex"]):
        ids = ids.with_columns(sex=sexes(columns[sex]))
    binary = [name for name in columns.columns if kinds[name] == "B" and name != sex]
    outcome = binary[0] if len(binary) == 1 else None
    rest = [column for column in columns if column.name not in ("missing", sex, outcome)]
    others = pl.DataFrame([as_levels(c) if kinds[c.name] == "D" else c for c in rest])
    if outcome is None:
        return ids, others, None
    # Here 1 is a case, and must not fall under PLINK's rule.
    return ids, others, labels(columns[outcome]).replace({"1": "true", "0": "false"})
