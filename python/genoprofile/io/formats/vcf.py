"""VCF and BCF, which the core reads."""

from pathlib import Path

import polars as pl

from genoprofile import _core
from genoprofile.data.columns import SAMPLE_SCHEMA, VARIANT_SCHEMA, completed
from genoprofile.errors import InputError
from genoprofile.io.tables.calls import packed
from genoprofile.io.tables.frames import Contents
from genoprofile.io.tables.joins import checked_ids
from genoprofile.runtime import Task
from genoprofile.runtime.display import counted

_COLUMNS = ["chrom", "pos", "variant_id", "effect_allele", "other_allele"]


def read_vcf(path: Path, threshold: float, threads: int | None) -> tuple[Contents, list[Path]]:
    try:
        rows, names, sites, skipped = _core.formats.read_vcf(
            Task(f"Reading {path.name}", threads), path, threshold
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    source, notes = packed(rows, threshold)
    ids = pl.DataFrame({"sample_id": pl.Series(names).replace("", None)})
    variants = pl.read_csv(
        sites,
        has_header=False,
        separator="\t",
        quote_char=None,
        schema={name: VARIANT_SCHEMA[name] for name in _COLUMNS},
    )
    if skipped:
        notes.append(f"{counted(skipped, 'record')} with no GT, GP or DS values went unused.")
    samples = checked_ids(completed(ids, SAMPLE_SCHEMA), str(path))
    return Contents(source, samples, variants, pl.DataFrame(), notes), [path]
