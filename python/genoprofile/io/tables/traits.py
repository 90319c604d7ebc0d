"""Many outcomes, or labels to report by, from one table."""

from typing import Any

import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import SEX_NAMES
from genoprofile.errors import InputError
from genoprofile.io.tables.cells import find_column, labels, text
from genoprofile.io.tables.outcomes import OutcomeRequest
from genoprofile.io.tables.phenotypes import Phenotypes, having_read, read_people
from genoprofile.outcomes import OutcomeKind


def with_each_outcome[C: Cohort](
    cohort: C, outcomes: Any, *, id_column: str | None = None, kind: OutcomeKind | None = None
) -> dict[str, C]:
    """For each trait of a frame or file with IDs, the cohort with that outcome.

    Sex and the cohort's covariates are no traits. Beside `T`, the columns `T_time` and `T_entry`
    make it a survival outcome.
    """
    table = Phenotypes.joined(read_people(outcomes, id_column), cohort.samples)
    cohort = having_read(cohort, outcomes)
    names = table.others([*SEX_NAMES, *cohort.covariates])
    follow_up = {f"{name}_{role}" for name in names for role in ("time", "entry")} & set(names)
    traits = {}
    for name in (name for name in names if name not in follow_up):
        time, entry = (n if n in follow_up else None for n in (f"{name}_time", f"{name}_entry"))
        request = OutcomeRequest(name, time=time, entry=entry, kind=None if time else kind)
        traits[name] = table.put_outcome(cohort, request)
    if not traits:
        raise InputError(f"{table.origin} has no column of outcomes beside its IDs and covariates.")
    return traits


def labels_for(
    cohort: Cohort, source: Any, column: str, *, id_column: str | None = None
) -> pl.Series | None:
    """A table's column as text, in the cohort's order; None if the table lacks it."""
    people = read_people(source, id_column)
    if find_column(people.columns, [column]) is None:
        return None
    table = Phenotypes.joined(people, cohort.samples)
    values = table.column(column)
    return table.in_order(text(values).set(labels(values).is_null(), None)).alias(column)
