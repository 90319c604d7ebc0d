"""Reads cohorts from files."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import HUMAN_AUTOSOMES, Label, autosome_count, tidy_variants
from genoprofile.io.formats.haploid import with_haploid_dosages_doubled
from genoprofile.io.formats.sources import FileOptions, combined, genotype_files, read_file
from genoprofile.io.tables.cells import as_frame, listed
from genoprofile.io.tables.contents import Contents
from genoprofile.io.tables.covariates import CovariateTypes
from genoprofile.io.tables.outcomes import OutcomeRequest
from genoprofile.io.tables.phenotypes import Phenotypes, read_people
from genoprofile.io.tables.reader import is_path, is_typed
from genoprofile.io.tables.request import Request
from genoprofile.outcomes import OutcomeKind
from genoprofile.runtime import checks, thread_count
from genoprofile.runtime.display import counted
from genoprofile.runtime.files import PathLike
from genoprofile.runtime.forks import refuse_fork

__all__ = ["read"]


def read(
    path: PathLike | Sequence[PathLike],
    *,
    phenotypes: Any = None,
    outcome: str | None = None,
    case: Label = None,
    control: Label = None,
    time: str | None = None,
    entry: str | None = None,
    kind: OutcomeKind | None = None,
    covariates: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] | None = None,
    numeric: str | Sequence[str] | None = None,
    covariate_table: Any = None,
    id_column: str | None = None,
    groups: str | None = None,
    sample_file: PathLike | None = None,
    autosomes: int | None = None,
    absent_as_reference: bool = False,
    hard_call_threshold: float | None = None,
    threads: int | None = None,
) -> Cohort:
    """Reads a cohort from .bed, .pgen, VCF, BCF, BGEN, PLINK .raw or a table.

    Args:
        path: One file, or a list or pattern of files that hold the same people.
        phenotypes: A table or frame with the outcome and covariates, joined by ID.
        outcome: The outcome's column: two classes, a trait or, with `time`, who had the event.
        case: The value that marks a case, where the coding does not show it.
        control: The value that marks a control, where there are more than two.
        time: The column of times to the event or to censoring, for a survival outcome.
        entry: The column of times at which people came under observation.
        kind: "binary", "quantitative" or "survival", where the values do not show it.
        covariates: The columns to adjust for, from any of the tables.
        categorical: The covariates whose numbers are levels, such as batches.
        numeric: The covariates that are numbers, though named like a batch.
        covariate_table: A second table. Without `covariates`, all its columns are covariates.
        id_column: The column of sample IDs, where its name does not show it.
        groups: A column, or "family_id", whose equal values no fold may part.
        sample_file: One .sample for all the BGEN files.
        autosomes: How many the species has, where the chromosomes' names do not show it.
        absent_as_reference: In scoring, take sites that a variant-only VCF lacks as REF/REF.
        hard_call_threshold: Turn dosages into calls: how far one may lie from 0, 1 or 2, or a
            probability from 1, before its call is missing. By default, dosages are kept.
        threads: Threads to use; by default, all available cores.

    Returns:
        The cohort. Its `notes` say what was assumed, changed or left unused.

    Example:
        >>> _ = gp.Cohort.from_numpy([[0], [1], [2]], samples=["a", "b", "c"]).write("study.bed")
        >>> clinic = pl.DataFrame({"id": ["c", "b", "a"], "ldl": [4.1, 3.3, 2.7]})
        >>> gp.read("study.bed", phenotypes=clinic, outcome="ldl").samples["outcome"].to_list()
        [2.7, 3.3, 4.1]
    """
    threads, files = thread_count(threads), genotype_files(path)
    _check_threshold(hard_call_threshold)
    if autosomes is not None:
        checks.whole("autosomes", autosomes, 1, 999)
    wanted = OutcomeRequest(outcome, case, control, time, entry, kind)
    request = Request(wanted, listed(covariates), groups, CovariateTypes.of(categorical, numeric))
    # The small tables come first, so that a fault in one shows before a long reading.
    sides = {"PHENO": phenotypes, "COVAR": covariate_table}
    people = [None if s is None else read_people(s, id_column, name) for name, s in sides.items()]
    sheet = None if sample_file is None else Path(sample_file)
    options = FileOptions(
        id_column, any(people), request.named, hard_call_threshold, threads, sheet
    )
    parts, used = zip(*(read_file(file, options) for file in files), strict=True)
    inputs = [*chain(*used), *(Path(side) for side in sides.values() if is_path(side))]
    cohort = replace(
        _assembled(Cohort, parts, files, autosomes),
        inputs=tuple(dict.fromkeys(inputs)),
        absent_as_reference=absent_as_reference,
    )
    first, sheet = parts[0], inputs[0]
    own = Phenotypes(
        first.columns, str(sheet), is_typed=is_typed(sheet), is_plinks=sheet.suffix == ".psam"
    )
    joined = [Phenotypes.joined(table, cohort.samples) if table else None for table in people]
    cohort = request.applied(cohort, own, first.plink_outcome, *joined)
    return with_haploid_dosages_doubled(cohort, threads)


def read_frame[C: Cohort](
    cls: type[C],
    frame: Any,
    request: Request,
    id_column: str | None,
    threshold: float | None,
    threads: int | None,
) -> C:
    from genoprofile.io.tables.frames import table_contents

    refuse_fork()
    _check_threshold(threshold)
    contents = table_contents(
        as_frame(frame),
        "the frame",
        id_column=id_column,
        named=request.named,
        threshold=threshold,
        threads=threads,
    )
    cohort = _assembled(cls, [contents], [Path()], None)
    own = Phenotypes(contents.columns, "the frame")
    return request.applied(cohort, own, contents.plink_outcome)


def _check_threshold(threshold: float | None) -> None:
    if threshold is not None:
        checks.number("hard_call_threshold", threshold, 0, 0.5, ends="[)")


def _assembled[C: Cohort](
    cls: type[C], parts: Sequence[Contents], files: Sequence[Path], autosomes: int | None
) -> C:
    genotypes, written = combined(parts, files)
    notes = _notes(parts, files)
    names = written["chrom"].unique().cast(pl.String)
    if autosomes is None:
        declared = pl.Series([name for part in parts for name in part.contigs], dtype=pl.String)
        autosomes = max(autosome_count(names), autosome_count(declared))
        notes += _species_notes(names, autosomes)
    variants = tidy_variants(written, autosomes)
    is_renamed = variants["variant_id"].ne_missing(written["variant_id"])
    if "end" in variants:
        is_renamed &= variants["end"].is_null()
    if renamed := int(is_renamed.sum()):
        notes.append(
            f"{counted(renamed, 'variant')} with no ID or a repeated ID got a distinct one."
        )
    return cls(genotypes, parts[0].samples, variants, notes=tuple(notes), autosomes=autosomes)


def _notes(parts: Sequence[Contents], files: Sequence[Path]) -> list[str]:
    """What holds for every file is said once, unless it is a count."""
    shared = set(parts[0].notes).intersection(*(part.notes for part in parts))
    shared = {note for note in shared if len(parts) == 1 or not note[0].isdigit()}
    notes = (
        note if note in shared or str(file) in note else f"{file.name}: {note}"
        for part, file in zip(parts, files, strict=True)
        for note in part.notes
    )
    return list(dict.fromkeys(notes))


def _species_notes(names: pl.Series, autosomes: int) -> list[str]:
    if autosomes != HUMAN_AUTOSOMES:
        return [
            f"Chromosomes are numbered up to {autosomes}, and all are taken as autosomes. If the "
            "last ones are PLINK's codes for X, Y, XY and MT, pass autosomes= (--autosomes)."
        ]
    if {"23", "24", "25", "26"}.isdisjoint(name.removeprefix("chr") for name in names.drop_nulls()):
        return []
    return [
        "Chromosomes 23 to 26 are taken as the human X, Y, XY and MT. For another species, pass "
        "autosomes= (--autosomes)."
    ]
