"""VCF and BCF, which the core reads."""

import sys
from pathlib import Path

import polars as pl

from genoprofile import _core
from genoprofile.data.columns import SAMPLE_SCHEMA, completed
from genoprofile.data.source import budget_memory
from genoprofile.errors import InputError
from genoprofile.io.formats.haploid import LACKS_PLOIDY
from genoprofile.io.tables.calls import packed
from genoprofile.io.tables.contents import Contents
from genoprofile.io.tables.joins import checked_ids
from genoprofile.runtime import Task, memory_limit
from genoprofile.runtime.display import counted

_SCHEMA = pl.Schema(
    {
        "chrom": pl.String(),
        "pos": pl.Int64(),
        "variant_id": pl.String(),
        "effect_allele": pl.String(),
        "other_allele": pl.String(),
        "end": pl.Int64(),
        LACKS_PLOIDY: pl.Int8(),
    }
)


def read_vcf(
    path: Path, threshold: float | None, threads: int | None
) -> tuple[Contents, list[Path]]:
    budget_memory()
    task, memory = Task(f"Reading {path.name}", threads), int(min(memory_limit(), sys.maxsize))
    try:
        vcf = _core.formats.read_vcf(task, path, threshold, memory)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    source, notes = packed(vcf["rows"], threshold)
    ids = pl.DataFrame({"sample_id": pl.Series(vcf["samples"]).replace("", None)})
    variants = pl.read_csv(
        vcf["variants"], has_header=False, separator="\t", quote_char=None, schema=_SCHEMA
    )
    variants = variants.drop(name for name in ("end", LACKS_PLOIDY) if not variants[name].count())
    if (fields := [name for name, records in vcf["records"] if records]) != ["GT"]:
        shares = (
            f"{name} in {counted(count, 'record')}" for name, count in vcf["records"] if count
        )
        notes.append(f"Genotypes are from {', '.join(shares if len(fields) > 1 else fields)}.")
    if "end" in variants:
        blocks = counted(variants["end"].count(), "reference block")
        notes.append(f"{blocks} of a gVCF, each listed as a variant with an `end`.")
    if vcf["unread"]:
        notes.append(f"{counted(vcf['unread'], 'call')} with a depth (DP) of 0 set to missing.")
    if vcf["skipped"]:
        notes.append(f"{counted(vcf['skipped'], 'record')} with no GT, DS, HDS or GP went unused.")
    samples = checked_ids(completed(ids, SAMPLE_SCHEMA), str(path))
    contents = Contents(source, samples, variants, pl.DataFrame(), notes, contigs=vcf["contigs"])
    return contents, [path]
