"""A table of many outcomes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.io.tables.outcomes import OutcomeRequest
from genoprofile.io.tables.phenotypes import Phenotypes, read_people
from genoprofile.io.tables.reader import is_path
from genoprofile.outcomes import OutcomeKind


def with_each_outcome[C: Cohort](
    cohort: C, outcomes: Any, *, id_column: str | None = None, kind: OutcomeKind | None = None
) -> dict[str, C]:
    """For each trait of a frame or file with IDs, the cohort with that outcome.

    Sex and the cohort's covariates are no traits. Beside `T`, the columns `T_time` and `T_entry`
    make it a survival outcome.
    """
    table = Phenotypes.joined(read_people(outcomes, id_column), cohort.samples)
    if is_path(outcomes):
        cohort = replace(cohort, inputs=(*cohort.inputs, Path(outcomes)))
    names = table.others(["sex", "gender", *cohort.covariates])
    follow_up = {f"{name}_{role}" for name in names for role in ("time", "entry")} & set(names)
    traits = {}
    for name in (name for name in names if name not in follow_up):
        time, entry = (n if n in follow_up else None for n in (f"{name}_time", f"{name}_entry"))
        request = OutcomeRequest(name, time=time, entry=entry, kind=None if time else kind)
        traits[name] = table.put_outcome(cohort, request)
    if not traits:
        raise InputError(f"{table.origin} has no column of outcomes beside its IDs and covariates.")
    return traits
