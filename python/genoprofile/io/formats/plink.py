"""PLINK 1 filesets, and the sample and variant files that PLINK 2 shares with them."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Genotypes, Source
from genoprofile.data.columns import SAMPLE_SCHEMA, completed
from genoprofile.data.genotypes import BED_MAGIC
from genoprofile.errors import InputError
from genoprofile.io.tables.cells import find_column, numbers, sexes, with_centimorgans, with_parents
from genoprofile.io.tables.contents import Contents
from genoprofile.io.tables.joins import checked_ids
from genoprofile.io.tables.reader import decoding, existing, read_lines
from genoprofile.runtime import checks

FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
BIM_COLUMNS = ["chrom", "variant_id", "centimorgans", "pos", "effect_allele", "other_allele"]
_LOOSE_TAB = r"\t[\t ]| \t|^\s|\s$"
SAMPLE_MAJOR_MAGIC = BED_MAGIC[:2] + b"\0"
TRANSPOSED_CELLS = 1 << 26


def companion(path: Path, *suffixes: str) -> Path:
    for suffix in suffixes:
        if (found := path.with_suffix(suffix)).is_file():
            return found
    raise InputError(f"{path} needs {path.with_suffix(suffixes[0])} beside it, which is not found.")


def as_plink_writes(path: Path, names: list[str]) -> pl.DataFrame | None:
    """The fast path, for exactly these fields with one tab or one space between them."""
    schema = {name: pl.Int64 if name == "pos" else pl.String for name in names}
    with suppress(pl.exceptions.PolarsError, OSError):
        content = path.read_bytes()
        marks = [mark for mark in "\t \r\0" if mark.encode() in content]
        if marks in (["\t"], [" "]):
            table = pl.read_csv(
                content, has_header=False, separator=marks[0], quote_char=None, schema=schema
            )
            if len(table) and not any(column.has_nulls() for column in table):
                return table
    return None


def split_fields(lines: pl.DataFrame, names: list[str], path: Path) -> pl.DataFrame:
    """The leading fields of each line. Further fields are ignored."""
    text, width = lines["line"], len(names)
    fields = text.str.split("\t")
    if lines.is_empty():
        raise InputError(f"{path} is empty.")
    # Tabs are the rule, are far faster to split on than a pattern, and let an ID hold a space.
    is_tabbed = (fields.list.len() >= width).all() and not text.str.contains(_LOOSE_TAB).any()
    if not is_tabbed:
        fields = text.str.extract_all(r"\S+")
    lengths = fields.list.len()
    usual = max(width, lengths.mode().sort()[0])
    if len(odd := (lengths != usual).arg_true()):
        row = odd[0]
        raise InputError(
            f"{path}, line {lines['number'][row]}: {lengths[row]} fields, where "
            f"{usual} are needed: {text[row][:80]!r}."
        )
    columns = {name: fields.list.get(place) for place, name in enumerate(names)}
    return pl.DataFrame(columns)


def with_positions(table: pl.DataFrame, lines: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Parses `pos`, which R may have written as 1e+05."""
    values = table["pos"].cast(pl.Int64, strict=False)
    if values.has_nulls():
        values = numbers(table["pos"].replace({"NA": "0", ".": "0"}))
        if len(odd := ((values % 1 != 0) | (values.abs() > 2**53)).fill_null(True).arg_true()):
            raise InputError(
                f"{path}, line {lines['number'][odd[0]]}: the position "
                f"{table['pos'][odd[0]]!r} is not a whole number."
            )
    return table.with_columns(values.cast(pl.Int64))


def read_bim(lines: pl.DataFrame, path: Path) -> pl.DataFrame:
    return with_centimorgans(with_positions(split_fields(lines, BIM_COLUMNS, path), lines, path))


def plink_samples(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    ids = table.select(
        sample_id="IID", family_id=pl.col("FID") if "FID" in table else pl.lit(None, pl.String)
    )
    if "SEX" in table:
        ids = ids.with_columns(sex=sexes(table["SEX"]))
    if "PAT" in table and "MAT" in table:
        ids = with_parents(ids, table["PAT"], table["MAT"])
    return completed(checked_ids(ids, str(path)), SAMPLE_SCHEMA)


def psam_columns(people: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series | None]:
    """A .psam's other columns, and the one that is named as its phenotype."""
    outcome = find_column(people, ["PHENO1", "PHENO", "PHENOTYPE"])
    rest = [column for column in people if column.name not in (*FAM_COLUMNS[:5], "SID", outcome)]
    known = pl.DataFrame([column.set(column == "NONE", None) for column in rest])
    return known, None if outcome is None else people[outcome]


def read_bed(path: Path, threads: int | None) -> tuple[Contents, list[Path]]:
    with decoding(path, "readable"), existing(path).open("rb") as file:
        magic = file.read(len(BED_MAGIC))
    if magic not in (BED_MAGIC, SAMPLE_MAJOR_MAGIC):
        raise InputError(
            f"{path} is not a PLINK .bed: it begins with the bytes [{magic.hex(' ')}], not the "
            f"magic number [{BED_MAGIC.hex(' ')}]."
        )
    bim, fam = companion(path, ".bim", ".bim.gz"), companion(path, ".fam", ".fam.gz")
    if (people := as_plink_writes(fam, FAM_COLUMNS)) is None:
        people = split_fields(read_lines(fam), FAM_COLUMNS, fam)
    if (sites := as_plink_writes(bim, BIM_COLUMNS)) is None:
        variants = read_bim(read_lines(bim), bim)
    else:
        variants = with_centimorgans(sites)
    samples = plink_samples(people, fam)
    checks.cohort_size(len(samples), len(variants))
    if magic == BED_MAGIC:
        source = Source.map(path, len(samples), len(variants))
    else:
        source = _transposed(path, len(samples), len(variants), threads)
    contents = Contents(source, samples, variants, pl.DataFrame(), (), people["PHENOTYPE"])
    return contents, [fam, bim, path]


def _transposed(path: Path, samples: int, variants: int, threads: int | None) -> Source:
    """A sample-major file is a .bed in which samples and variants have changed places."""
    expected = len(BED_MAGIC) + -(-variants // 4) * samples
    if (size := path.stat().st_size) != expected:
        raise InputError(
            f"{path}: {samples} samples and {variants} variants need {expected} bytes, but the "
            f"file has {size}. It is truncated, or belongs to another .bim or .fam."
        )
    turned, block = Genotypes.of([Source.map(path, variants, samples)]), TRANSPOSED_CELLS // samples
    rows = _core.formats.Rows(samples)
    for index in np.split(np.arange(variants), range(block, variants, block)):
        rows.add_calls(turned.take_samples(index).to_numpy(threads).ravel())
    return Source(rows.finish()[0])
