"""PLINK 2 filesets."""

import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Source
from genoprofile.errors import InputError
from genoprofile.io.formats.plink import (
    FAM_COLUMNS,
    companion,
    plink_samples,
    read_bim,
    split_fields,
    with_positions,
)
from genoprofile.io.tables.calls import packed
from genoprofile.io.tables.cells import distinct_names, find_column
from genoprofile.io.tables.frames import Contents
from genoprofile.io.tables.reader import decoding, existing, optional, read_lines
from genoprofile.runtime import checks, require_memory, track

BLOCK_CALLS = 1 << 18
_PVAR_COLUMNS = {
    "CHROM": "chrom",
    "POS": "pos",
    "ID": "variant_id",
    "ALT": "effect_allele",
    "REF": "other_allele",
}


def read_pgen(path: Path, threshold: float) -> tuple[Contents, list[Path]]:
    library = optional("pgenlib", existing(path))
    pvar = companion(path, ".pvar", ".pvar.zst", ".pvar.gz", ".bim")
    psam = companion(path, ".psam", ".fam")
    people, sites = _read_psam(psam), _read_pvar(pvar)
    samples = plink_samples(people, psam)
    sites = sites.with_columns(pl.col("effect_allele").str.split(","))
    alternates = sites["effect_allele"].list.len().to_numpy()
    checks.cohort_size(len(samples), len(sites))
    require_memory(len(samples) * int(alternates.sum()) / 4, f"Reading {path}")
    offsets = np.append(0, np.cumsum(alternates + 1)).astype(np.uintp)
    with (
        decoding(path, f"the .pgen of {pvar.name} and {psam.name}"),
        library.PgenReader(
            os.fsencode(path),
            raw_sample_ct=len(samples),
            variant_ct=len(sites),
            allele_idx_offsets=offsets if alternates.max() > 1 else None,
        ) as reader,
    ):
        source, notes = _genotypes(reader, alternates, threshold, f"Reading {path.name}")
    outcome = find_column(people, ["PHENO1", "PHENO", "PHENOTYPE"])
    rest = [c for c in people if c.name not in (*FAM_COLUMNS[:5], "SID", outcome)]
    contents = Contents(
        source,
        samples,
        sites.explode("effect_allele"),
        pl.DataFrame(rest),
        notes,
        None if outcome is None else people[outcome],
    )
    return contents, [psam, pvar, path]


def _genotypes(
    reader: Any, alternates: NDArray[np.integer], threshold: float, label: str
) -> tuple[Source, list[str]]:
    """Reads dosages, since a .pgen's own hard calls were made at another threshold."""
    samples = reader.get_raw_sample_ct()
    block = max(1, BLOCK_CALLS // samples)
    # A multi-allelic site is a block of its own, and has no dosages.
    several = np.flatnonzero(alternates > 1)
    edges = np.unique(
        np.concatenate(
            [np.arange(0, len(alternates), block), several, several + 1, [len(alternates)]]
        )
    ).tolist()
    rows = _core.formats.Rows(samples)
    dosages, calls = np.empty((block, samples), np.float32), np.empty(samples, np.int8)
    for first, end in track(pairwise(edges), len(edges) - 1, label):
        if alternates[first] == 1:
            reader.read_dosages_range(first, end, dosages[: end - first])
            rows.add_calls(_core.formats.hard_calls(dosages[: end - first].ravel(), threshold))
            continue
        for allele in range(1, alternates[first] + 1):
            reader.read(first, calls, allele)
            rows.add_calls(calls)
    return packed(rows, threshold)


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
    names, lines = _header(read_lines(path), "CHROM")
    if names is None or lines.is_empty():
        return read_bim(lines, path)
    if lacking := [name for name in _PVAR_COLUMNS if name not in names]:
        raise InputError(f"{path}: the header has no column {lacking[0]}.")
    width = max(map(names.index, _PVAR_COLUMNS)) + 1
    if width < len(names):  # INFO is long, and may hold spaces
        leading = pl.col("line").str.extract(rf"^\s*\S+(?:\s+\S+){{{width - 1}}}", 0)
        lines = lines.with_columns(leading.fill_null(pl.col("line")))
    fields = split_fields(lines, distinct_names(names[:width]), path)
    return with_positions(fields.select(*_PVAR_COLUMNS).rename(_PVAR_COLUMNS), lines, path)
