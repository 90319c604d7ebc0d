"""BGEN files, with their Oxford .sample."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Source
from genoprofile.data.columns import SAMPLE_SCHEMA, VARIANT_SCHEMA, completed, numbered
from genoprofile.errors import InputError, examples
from genoprofile.io.formats.plink import split_fields
from genoprofile.io.tables.calls import packed
from genoprofile.io.tables.cells import distinct_names, find_column, labels, sexes
from genoprofile.io.tables.frames import Contents
from genoprofile.io.tables.joins import People, checked_ids
from genoprofile.io.tables.reader import decoding, existing, optional, read_lines
from genoprofile.runtime import checks, require_memory, track


def read_bgen(path: Path, threshold: float) -> tuple[Contents, list[Path]]:
    library, sheet = optional("bgen", existing(path)), path.with_suffix(".sample")
    with decoding(path, "BGEN"), library.BgenReader(str(path), delay_parsing=True) as reader:
        count, sites = reader.header.nsamples, reader.header.nvariants
        checks.cohort_size(count, sites)
        require_memory(count * sites / 4, f"Reading {path}")
        names = pl.Series(reader.samples, dtype=pl.String) if reader.header.has_sample_ids else None
        outcome, notes, columns = None, [], pl.DataFrame()
        if sheet.is_file():
            samples, columns, outcome = _read_sample(sheet, names, count)
        elif names is None:
            samples = numbered("sample", count).to_frame("sample_id")
            notes.append(f"{path} names no samples and has no {sheet.name}, so they are numbered.")
        else:
            samples = names.to_frame("sample_id")
        samples = checked_ids(completed(samples, SAMPLE_SCHEMA), str(path))
        source, variants, lost = _genotypes(reader, path, threshold)
    contents = Contents(source, samples, variants, columns, [*notes, *lost], outcome)
    return contents, [sheet, path] if sheet.is_file() else [path]


def _genotypes(reader: Any, path: Path, threshold: float) -> tuple[Source, pl.DataFrame, list[str]]:
    """Counts each allele but the first. The minor allele would change from cohort to cohort."""
    rows, found, sites = _core.formats.Rows(reader.header.nsamples), [], 0
    for site in track(reader, reader.header.nvariants, f"Reading {path.name}"):
        table, (first, *others) = site.probabilities, site.alleles
        alleles, is_phased = 1 + len(others), site.is_phased
        # The entries of a sample's row that count, by its ploidy; any past 2 is polyploid.
        diploid = 2 * alleles if is_phased else alleles * (alleles + 1) // 2
        lengths = np.array([0, alleles, diploid, table.shape[1]]).take(site.ploidy, mode="clip")
        rows.add_probabilities(table, lengths, alleles, is_phased, threshold)
        name = site.varid if site.rsid in ("", ".") else site.rsid
        found += [(name, site.chrom, site.pos, allele, first) for allele in others]
        sites += 1
    if sites != reader.header.nvariants or not found:
        raise InputError(
            f"{path} has {sites:,} of the {reader.header.nvariants:,} variants that its header "
            "announces. It is truncated, or has no genotypes."
        )
    source, notes = packed(rows, threshold)
    return source, pl.DataFrame(found, VARIANT_SCHEMA, orient="row"), notes


def _read_sample(
    path: Path, names: pl.Series | None, count: int
) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series | None]:
    """The samples in the order of the BGEN, their other columns, and their one binary phenotype."""
    lines = read_lines(path)
    if len(lines) != count + 2:
        raise InputError(
            f"{path} has {len(lines):,} lines, but two header lines and the BGEN's {count:,} "
            f"samples make {count + 2:,}."
        )
    table = split_fields(lines[1:], distinct_names(lines["line"][0].split()), path)
    kinds, table = table.row(0, named=True), table[1:]
    people = People.of(table, str(path), find_column(table, ["ID_2"]) or table.columns[0])
    ids, columns = people.ids, people.columns
    if names is not None and not names.str.contains(r"^\(?(anonymous_)?sample_\d+\)?$").all():
        order, _ = people.rows_for(completed(names.to_frame("sample_id"), SAMPLE_SCHEMA))
        if order.has_nulls():
            raise InputError(
                f"{path} lacks samples of its BGEN: {examples(names.filter(order.is_null()))}."
            )
        ids, columns = ids[order], columns[order] if columns.width else columns
    if sex := find_column(columns, ["sex"]):
        ids = ids.with_columns(sex=sexes(columns[sex]))
    binary = [name for name in columns.columns if kinds[name] == "B" and name != sex]
    outcome = binary[0] if len(binary) == 1 else None
    rest = pl.DataFrame([c for c in columns if c.name not in ("missing", sex, outcome)])
    if outcome is None:
        return ids, rest, None
    # Here 1 is a case, and must not fall under PLINK's rule.
    return ids, rest, labels(columns[outcome]).replace({"1": "true", "0": "false"})
