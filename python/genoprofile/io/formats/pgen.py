"""PLINK 2 filesets."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data.source import FileSource
from genoprofile.errors import InputError
from genoprofile.io.formats.plink import (
    FAM_COLUMNS,
    companion,
    plink_samples,
    psam_columns,
    read_bim,
    split_fields,
    with_positions,
)
from genoprofile.io.formats.streamed import as_asked
from genoprofile.io.tables.cells import distinct_names, with_centimorgans
from genoprofile.io.tables.contents import Contents
from genoprofile.io.tables.reader import existing, read_lines
from genoprofile.runtime import checks

if TYPE_CHECKING:
    from genoprofile._core.genotypes import Source as Store

PVAR_COLUMNS = {
    "CHROM": "chrom",
    "POS": "pos",
    "ID": "variant_id",
    "REF": "other_allele",
    "ALT": "effect_allele",
}


def read_pgen(
    path: Path, threshold: float | None, threads: int | None
) -> tuple[Contents, list[Path]]:
    pvar = companion(existing(path), ".pvar", ".pvar.zst", ".pvar.gz", ".bim")
    psam = companion(path, ".psam", ".fam")
    people, variants = _read_psam(psam), _read_pvar(pvar)
    samples = plink_samples(people, psam)
    alternates = variants["effect_allele"].str.count_matches(",", literal=True) + 1
    checks.cohort_size(len(samples), int(alternates.cast(pl.Int64).sum()))
    if (alternates > 1).any():
        split = variants.with_columns(pl.col("effect_allele").str.split(","))
        variants = split.explode("effect_allele")
    opened = FileSource.open(_open, path, len(samples), alternates.cast(pl.UInt32).to_numpy())
    source, notes = as_asked(opened, threshold, threads)
    columns, outcome = psam_columns(people)
    return Contents(source, samples, variants, columns, notes, outcome), [psam, pvar, path]


def _open(path: Path, samples: int, alternates: NDArray[np.uint32]) -> Store:
    return _core.stores.open_pgen(path, samples, alternates)


def _header(lines: pl.DataFrame, *starts: str) -> tuple[list[str] | None, pl.DataFrame]:
    """The names in the line that begins with one of `starts`, if any, and the rows below."""
    is_comment = lines["line"].str.starts_with("#")
    names = [line[1:].split() for line in lines["line"].filter(is_comment)]
    header = next((words for words in names if words and words[0] in starts), None)
    return header, lines.filter(~is_comment)


def _read_psam(path: Path) -> pl.DataFrame:
    names, lines = _header(read_lines(path), "FID", "IID")
    if names and "IID" not in names:
        raise InputError(f"{path}: the header has no column IID.")
    return split_fields(lines, distinct_names(names or FAM_COLUMNS), path)


def _read_pvar(path: Path) -> pl.DataFrame:
    if (table := _tabbed_pvar(path)) is None:
        names, lines = _header(read_lines(path), "CHROM")
        if names is None or lines.is_empty():
            return read_bim(lines, path)
        if lacking := [name for name in PVAR_COLUMNS if name not in names]:
            raise InputError(f"{path}: the header has no column {lacking[0]}.")
        used = _used_columns(names)
        width = max(map(names.index, used)) + 1
        if width < len(names):  # INFO is long, and may hold spaces
            leading = pl.col("line").str.extract(rf"^\s*\S+(?:\s+\S+){{{width - 1}}}", 0)
            lines = lines.with_columns(leading.fill_null(pl.col("line")))
        fields = split_fields(lines, distinct_names(names[:width]), path)
        table = with_positions(fields.select(*used).rename(used), lines, path)
    return with_centimorgans(table) if "centimorgans" in table else table


def _used_columns(names: list[str]) -> dict[str, str]:
    return PVAR_COLUMNS | ({"CM": "centimorgans"} if "CM" in names else {})


def _tabbed_pvar(path: Path) -> pl.DataFrame | None:
    """The fast path, for a file as PLINK 2 writes it. It leaves INFO unparsed."""
    with suppress(pl.exceptions.PolarsError, OSError):
        scan = pl.scan_csv(
            path.resolve(),
            separator="\t",
            comment_prefix="##",
            quote_char=None,
            infer_schema=False,
            glob=False,
        ).rename({"#CHROM": "CHROM"})
        used = _used_columns(scan.collect_schema().names())
        table = scan.select(*used).rename(used).cast({"pos": pl.Int64}).collect()
        is_spaced = pl.col(pl.String).str.contains(" ", literal=True).any()
        if (
            len(table)
            and not table.select(pl.any_horizontal(pl.all().has_nulls(), is_spaced)).item()
        ):
            return table
    return None
