"""Reads cohorts from files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from genoprofile.data import Cohort, Genotypes
from genoprofile.data.columns import Label, tidy_variants
from genoprofile.io.formats.sources import combined, genotype_files, read_file
from genoprofile.io.tables.calls import HARD_CALL_THRESHOLD
from genoprofile.io.tables.cells import as_frame, listed
from genoprofile.io.tables.frames import table_contents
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
    covariate_table: Any = None,
    id_column: str | None = None,
    groups: str | None = None,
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
        covariate_table: A second table. Without `covariates`, all its columns are covariates.
        id_column: The column of sample IDs, where its name does not show it.
        groups: A column, or "family_id", whose equal values no fold may part.
        hard_call_threshold: How far a dosage may lie from 0, 1 or 2, or a probability from 1.
    """
    threads = thread_count(threads)
    threshold = _threshold(hard_call_threshold)
    files = genotype_files(path)
    request = Request(
        OutcomeRequest(outcome, case, control, time, entry, kind), listed(covariates), groups
    )
    # The small tables come first, so that a fault in one shows before a long reading.
    sides = [phenotypes, covariate_table]
    people = [
        None if side is None else read_people(side, id_column, prefix)
        for side, prefix in zip(sides, ["PHENO", "COVAR"], strict=True)
    ]
    parts, inputs = [], []
    for file in files:
        contents, used = read_file(
            file,
            id_column=id_column,
            is_id_elsewhere=any(people),
            named=request.named,
            threshold=threshold,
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
    joined = [table and Phenotypes.joined(table, cohort.samples) for table in people]
    return request.applied(cohort, own, first.plink_outcome, *joined)


def read_frame[C: Cohort](
    cls: type[C],
    frame: Any,
    request: Request,
    id_column: str | None,
    threshold: float | None,
    threads: int | None,
) -> C:
    refuse_fork()
    contents = table_contents(
        as_frame(frame),
        "the frame",
        id_column=id_column,
        named=request.named,
        threshold=_threshold(threshold),
        threads=threads,
    )
    genotypes, variants = Genotypes.of([contents.source]), tidy_variants(contents.variants)
    cohort = cls(genotypes, contents.samples, variants, notes=(*contents.notes,))
    own = Phenotypes(contents.columns, "the frame")
    return request.applied(cohort, own, contents.plink_outcome)


def _threshold(given: float | None) -> float:
    if given is None:
        return HARD_CALL_THRESHOLD
    checks.number("hard_call_threshold", given, 0, 0.5, ends="[)")
    return given
