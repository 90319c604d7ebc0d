"""Reads cohorts from files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import numbered, tidy_variants
from genoprofile.io.formats.sources import combined, genotype_files, read_file
from genoprofile.io.tables.calls import HARD_CALL_THRESHOLD
from genoprofile.io.tables.cells import find_column, listed, numbers
from genoprofile.io.tables.joins import SAMPLE_NAMES, People, likely_id_column
from genoprofile.io.tables.outcomes import Label
from genoprofile.io.tables.phenotypes import Phenotypes, Request
from genoprofile.io.tables.reader import is_path, is_typed, read_table
from genoprofile.runtime import checks, thread_count
from genoprofile.runtime.display import counted
from genoprofile.runtime.files import PathLike

__all__ = ["read"]


def read(
    path: PathLike | Sequence[PathLike],
    *,
    phenotypes: Any = None,
    outcome: str | None = None,
    case: Label = None,
    control: Label = None,
    covariates: str | Sequence[str] | None = None,
    covariate_table: Any = None,
    id_column: str | None = None,
    groups: str | None = None,
    hard_call_threshold: float = HARD_CALL_THRESHOLD,
    threads: int | None = None,
) -> Cohort:
    """Reads a cohort from .bed, .pgen, VCF, BCF, BGEN, PLINK .raw or a table.

    Args:
        path: One file, or a list or pattern of files that hold the same people.
        phenotypes: A table or frame with the outcome and covariates, joined by ID.
        outcome: The outcome's column.
        case: The value that marks a case, where the coding does not show it.
        control: The value that marks a control, where there are more than two.
        covariates: The columns to adjust for, from any of the tables.
        covariate_table: A second table. Without `covariates`, all its columns are covariates.
        id_column: The column of sample IDs, where its name does not show it.
        groups: A column, or "family_id", whose equal values no fold may part.
        hard_call_threshold: How far a dosage may lie from 0, 1 or 2, or a probability from 1.
    """
    threads = thread_count(threads)
    checks.number("hard_call_threshold", hard_call_threshold, 0, 0.5, ends="[)")
    files = genotype_files(path)
    request = Request(outcome, case, control, listed(covariates), groups)
    # The small tables come first, so that a fault in one shows before a long reading.
    sides = [phenotypes, covariate_table]
    people = [
        None if side is None else _people(side, id_column, prefix)
        for side, prefix in zip(sides, ["PHENO", "COVAR"], strict=True)
    ]
    parts, inputs = [], []
    for file in files:
        contents, used = read_file(
            file,
            id_column=id_column,
            is_id_elsewhere=any(people),
            named=[outcome, groups, *request.covariates],
            threshold=hard_call_threshold,
            threads=threads,
        )
        parts.append(contents)
        inputs += used
    genotypes, written = combined(parts, files, threads)
    variants, first = tidy_variants(written), parts[0]
    notes = [
        note if len(files) == 1 or str(file) in note else f"{file.name}: {note}"
        for part, file in zip(parts, files, strict=True)
        for note in part.notes
    ]
    if renamed := int(variants["variant_id"].ne_missing(written["variant_id"]).sum()):
        notes.append(
            f"{counted(renamed, 'variant')} with no ID or a repeated ID got a distinct one."
        )
    cohort = Cohort(
        genotypes,
        first.samples,
        variants,
        notes=tuple(notes),
        inputs=(*inputs, *(Path(side) for side in sides if is_path(side))),
    )
    own = Phenotypes(first.columns, str(inputs[0]), is_typed=is_typed(inputs[0]))
    joined = [
        Phenotypes.joined(table, cohort.samples, is_typed=is_typed(side)) if table else None
        for table, side in zip(people, sides, strict=True)
    ]
    return request.applied(cohort, own, first.plink_outcome, *joined)


def _people(source: Any, id_column: str | None, prefix: str) -> People:
    """`id_column` may be meant for another of the tables."""
    table, origin = read_table(source), str(source) if is_path(source) else "the frame"
    if not is_typed(source) and find_column(table, [*SAMPLE_NAMES, id_column or ""]) is None:
        table = _with_plink_header(table, prefix)
    return People.of(table, origin, likely_id_column(table, id_column))


def _with_plink_header(table: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """PLINK 1's files may lack a header: each row is a family ID, an ID, and then numbers."""
    first = [re.sub(r"~\d+$", "", name) for name in table.columns]
    values = pl.Series([cell for cell in first[2:] if cell != "NA"], dtype=pl.String)
    if len(first) < 3 or numbers(values).has_nulls():
        return table
    rows = pl.concat([pl.DataFrame([first], table.schema, orient="row"), table])
    rows.columns = ["FID", "IID", *numbered(prefix, len(first) - 2)]
    return rows
