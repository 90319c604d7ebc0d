"""Finds the genotype files that a path stands for, and reads them as one."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from genoprofile.data import Genotypes
from genoprofile.data.columns import ID_COLUMNS, VARIANT_SCHEMA, completed
from genoprofile.errors import InputError, examples
from genoprofile.io.formats.plink import read_bed
from genoprofile.io.tables.contents import Contents
from genoprofile.io.tables.joins import likely_id_column
from genoprofile.io.tables.reader import existing, is_path, read_table
from genoprofile.runtime.files import PathLike

_MAIN_FILES = {
    ".bim": ".bed",
    ".fam": ".bed",
    ".pvar": ".pgen",
    ".psam": ".pgen",
    ".sample": ".bgen",
}
_VCF = (".vcf", ".vcf.gz", ".vcf.bgz", ".gvcf", ".gvcf.gz", ".bcf", ".bcf.gz")
_NOT_GENOTYPES = (".tbi", ".csi", ".bgi", ".log", ".nosex", ".pvar.zst", ".md5")


def genotype_files(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    given = list(paths) if isinstance(paths, list | tuple) else [paths]
    if not given or not all(map(is_path, given)):
        raise InputError(
            "read needs a path, a pattern such as 'chr*.bed', or a list of paths. For data in "
            "memory, use Cohort.from_frame or Cohort.from_numpy."
        )
    files = [file for path in given for file in _expanded(Path(str(path)).expanduser())]
    if len({file.resolve() for file in files}) < len(files):
        raise InputError(f"A file is given twice among {examples(map(str, files), 30)}.")
    return files


def _expanded(path: Path) -> list[Path]:
    if path.is_file():
        return [_main_file(path)]
    for suffix in (".bed", ".pgen", ".bgen"):
        if (prefixed := Path(f"{path}{suffix}")).is_file():
            return [prefixed]
    names = sorted(glob.glob(str(path)), key=_natural_order)  # noqa: PTH207
    found = [_main_file(Path(name)) for name in names if not name.endswith(_NOT_GENOTYPES)]
    return [existing(file) for file in dict.fromkeys(found or [path])]


def _main_file(path: Path) -> Path:
    return path.with_suffix(_MAIN_FILES[path.suffix]) if path.suffix in _MAIN_FILES else path


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


@dataclass(frozen=True)
class FileOptions:
    id_column: str | None
    is_id_elsewhere: bool  # `id_column` may be meant for another of the user's tables
    named: Sequence[str | None]  # the columns that the user has another use for
    threshold: float | None
    threads: int | None
    sample_file: Path | None


def read_file(path: Path, options: FileOptions) -> tuple[Contents, list[Path]]:
    """What a file holds, and the files that this took: first the one that lists the samples."""
    threshold, threads, id_column = options.threshold, options.threads, options.id_column
    if options.sample_file and path.suffix.lower() != ".bgen":
        raise InputError(f"sample_file= (--sample-file) is for BGEN files, and {path} is none.")
    # Each reader is imported when it is needed, so that a small job starts sooner.
    name = path.name.lower()
    if name.endswith(".bed"):
        return read_bed(path, threads)
    if name.endswith(".pgen"):
        from genoprofile.io.formats.pgen import read_pgen

        return read_pgen(path, threshold, threads)
    if name.endswith(".bgen"):
        from genoprofile.io.formats.bgen import read_bgen

        return read_bgen(path, threshold, threads, options.sample_file)
    if name.endswith((".ped", ".tped", ".gen", ".bed.gz")):
        raise InputError(f"{path}: this format is not read. Convert it with plink --make-bed.")
    table = None if name.endswith(_VCF) else read_table(path)
    if table is None or table.columns[:2] == ["#CHROM", "POS"]:
        from genoprofile.io.formats.vcf import read_vcf

        return read_vcf(path, threshold, threads)
    from genoprofile.io.tables.frames import table_contents

    contents = table_contents(
        table,
        str(path),
        id_column=likely_id_column(table, id_column) if options.is_id_elsewhere else id_column,
        named=options.named,
        threshold=threshold,
        threads=threads,
    )
    return contents, [path]


def combined(parts: Sequence[Contents], paths: Sequence[Path]) -> tuple[Genotypes, pl.DataFrame]:
    """The genotypes and variants of files that hold the same people, in the first one's order."""
    people = parts[0].samples.select(ID_COLUMNS)
    sources = [parts[0].source]
    for part, path in zip(parts[1:], paths[1:], strict=True):
        theirs = part.samples.select(ID_COLUMNS)
        if theirs.equals(people):
            sources.append(part.source)
            continue
        rows = people.join(
            theirs.with_row_index(),
            ID_COLUMNS,
            "full",
            nulls_equal=True,
            maintain_order="left",
            coalesce=True,
        )
        if len(rows) > min(len(people), len(theirs)):
            odd = pl.concat([rows.filter(pl.col("index").is_null()), rows[len(people) :]])
            raise InputError(
                f"{paths[0]} and {path} must hold the same samples, but {len(odd):,} are in one "
                f"alone: {examples(odd['sample_id'])}."
            )
        sources.append(part.source.picked(rows["index"].to_numpy()).cached)
    variants = [completed(part.variants, VARIANT_SCHEMA) for part in parts]
    return Genotypes.of(sources), pl.concat(variants, how="diagonal", rechunk=True)
