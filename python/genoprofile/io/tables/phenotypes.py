"""Puts a table's outcome, covariates and groups on a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import SAMPLE_SCHEMA, SEX_NAMES, TIME_COLUMNS, numbered
from genoprofile.errors import InputError, examples
from genoprofile.io.tables import cells
from genoprofile.io.tables.covariates import CovariateTypes, holds_sex, sex_covariate
from genoprofile.io.tables.joins import SAMPLE_NAMES, People, likely_id_column
from genoprofile.io.tables.measurements import measurements
from genoprofile.io.tables.outcomes import OUTCOME_NAMES, OutcomeRequest
from genoprofile.io.tables.reader import is_path, is_typed, read_table
from genoprofile.runtime.display import counted
from genoprofile.runtime.forks import refuse_fork


def noted[C: Cohort](cohort: C, notes: Sequence[str]) -> C:
    return replace(cohort, notes=tuple(dict.fromkeys([*cohort.notes, *notes])))


def having_read[C: Cohort](cohort: C, source: Any) -> C:
    """A file joins the cohort's inputs, which nothing may overwrite."""
    return replace(cohort, inputs=(*cohort.inputs, Path(source))) if is_path(source) else cohort


def read_people(source: Any, id_column: str | None, prefix: str = "PHENO") -> People:
    """From a file or a frame. `id_column` may be meant for another of the user's tables."""
    refuse_fork()
    table, origin = read_table(source), str(source) if is_path(source) else "the frame"
    if origin.lower().endswith(".sample"):
        table = _below_oxford_types(table)
    if not is_typed(source) and cells.find_column(table, [*SAMPLE_NAMES, id_column or ""]) is None:
        table = _with_plink_header(table, prefix)
    return People.of(table, origin, likely_id_column(table, id_column), is_typed=is_typed(source))


def _below_oxford_types(table: pl.DataFrame) -> pl.DataFrame:
    """The second line of a .sample gives each column's type, of which D has levels."""
    if table.is_empty() or not set(kinds := table.row(0)) <= set("0BCDP"):
        return table
    return pl.DataFrame(
        [
            cells.as_levels(column) if kind == "D" else column
            for column, kind in zip(table[1:], kinds, strict=True)
        ]
    )


def _with_plink_header(table: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """PLINK 1's files may lack a header: each row is a family ID, an ID, and then numbers."""
    first = [cells.as_written(name) for name in table.columns]
    values = pl.Series([cell for cell in first[2:] if cell != "NA"], dtype=pl.String)
    if len(first) < 3 or cells.numbers(values).has_nulls():
        return table
    rows = pl.concat([pl.DataFrame([first], table.schema, orient="row"), table])
    rows.columns = ["FID", "IID", *numbered(prefix, len(first) - 2)]
    return rows


@dataclass(frozen=True, eq=False)
class Phenotypes:
    """A table's columns, and the row of each of a cohort's samples."""

    columns: pl.DataFrame
    origin: str
    rows: pl.Series | None = None  # None if the table is in the samples' order
    notes: Sequence[str] = ()
    is_typed: bool = True  # false for a text file, in which numbers are text too
    families: pl.Series | None = None  # the table's own family IDs
    is_plinks: bool = False  # a .psam, in which 0 is an unknown outcome

    @classmethod
    def joined(cls, people: People, samples: pl.DataFrame) -> Self:
        rows, notes = people.rows_for(samples)
        families = people.ids["family_id"]
        return cls(people.columns, people.origin, rows, notes, people.is_typed, families)

    def has(self, name: str) -> bool:
        return cells.find_column(self.columns, [name]) is not None

    def column(self, name: str) -> pl.Series:
        return self.columns.get_column(cells.named_column(self.columns, name, self.origin))

    def where(self, column: pl.Series) -> str:
        return f"{self.origin}: column {column.name!r}"

    def others(self, names: Sequence[str | None]) -> list[str]:
        keys = {cells.name_key(name) for name in names if name}
        return [name for name in self.columns.columns if cells.name_key(name) not in keys]

    def in_order(self, column: pl.Series) -> pl.Series:
        return column if self.rows is None else column.gather(self.rows)

    def likely_outcome(self) -> str | None:
        """The one column that is named like an outcome."""
        likely = [name for name in self.columns.columns if cells.name_key(name) in OUTCOME_NAMES]
        return likely[0] if len(likely) == 1 else None

    def sole_outcome(self, request: OutcomeRequest) -> str:
        names = self.others([*SEX_NAMES, request.time, request.entry])
        if (name := names[0] if len(names) == 1 else self.likely_outcome()) is None:
            raise InputError(
                f"Beside its IDs, {self.origin} has the columns "
                f"{examples(self.columns.columns, 20)}. "
                "Say which is the outcome with outcome= (--outcome)."
            )
        return name

    def put_outcome[C: Cohort](
        self, cohort: C, request: OutcomeRequest, tables: Sequence[Phenotypes] = ()
    ) -> C:
        """The times may be in another of the `tables`."""
        column = self.column(self.sole_outcome(request) if request.name is None else request.name)
        if self.is_plinks:
            values, notes = request.read_plink(column, self.where(column))
        else:
            values, notes = request.read(column, self.where(column), is_typed=self.is_typed)
        outcome = self.in_order(values).alias(column.name)
        return noted(set_outcome(cohort, outcome, request, [self, *tables]), [*self.notes, *notes])

    def put_covariates[C: Cohort](
        self, cohort: C, names: Sequence[str], types: CovariateTypes
    ) -> C:
        added, notes, sex = {}, [*self.notes], cohort.samples["sex"]
        for name in map(cells.literal_name, names):
            column = self.column(name)
            if name in {*SAMPLE_SCHEMA, *(TIME_COLUMNS if cohort.is_timed else ())} - {"sex"}:
                raise InputError(f"{name!r} cannot be a covariate. Leave it out, or rename it.")
            if holds_sex(column):
                found, said = sex_covariate(self.in_order(column), sex, self.origin)
                is_sex = cells.name_key(name) == "sex"
                added["sex" if is_sex else name] = found.fill_null(sex)
                # Where gender and sex differ, the chromosomes go by sex.
                sex = added["sex"] if is_sex else sex.fill_null(found)
            else:
                values, said = types.read(column, self.origin, is_typed=self.is_typed)
                added[name] = self.in_order(values)
            notes += said
        columns = {column.name: column for column in cohort.samples} | {"sex": sex} | added
        covariates = tuple(dict.fromkeys([*cohort.covariates, *added]))
        return noted(replace(cohort, samples=pl.DataFrame(columns), covariates=covariates), notes)

    def put_sex[C: Cohort](self, cohort: C) -> C:
        """Fills in the sex of those who have none, for chromosome X."""
        name = cells.find_column(self.columns, SEX_NAMES)
        if name is None:
            return cohort
        found = self.in_order(cells.sexes(self.columns[name]))
        # Unless a 2 shows PLINK's coding, 0 may be either sex.
        if (cells.labels(self.columns[name]) == "0").any() and not (found == "female").any():
            return cohort
        samples = cohort.samples.with_columns(sex=cohort.samples["sex"].fill_null(found))
        return replace(cohort, samples=samples)

    def put_groups[C: Cohort](self, cohort: C, name: str) -> C:
        """Whoever has no group, or PLINK's family 0, is alone in one."""
        column = self.column(name)
        keys = cells.text(column).set(cells.labels(column).is_null(), None)
        if name == "family_id":
            keys = keys.replace("0", None)
        numbers = self.in_order(keys).rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
        alone = numbers.max(initial=0) + 1 + np.arange(len(numbers))
        groups = np.unique(np.where(numbers > 0, numbers, alone), return_inverse=True)[1]
        grouped = replace(cohort, groups=groups.astype(np.int64), has_assumed_groups=False)
        return noted(grouped, self.notes)


def table_with(name: str, tables: Sequence[Phenotypes]) -> Phenotypes:
    """The first that has this column."""
    for table in tables:
        if table.has(name):
            return table
    known = [f"{t.origin} has {examples(t.columns.columns, 20) or 'only IDs'}" for t in tables]
    advice = "; ".join(dict.fromkeys(known)) or "give its table with phenotypes= (--phenotypes)"
    raise InputError(f"There is no column {name!r}: {advice}.")


def set_outcome[C: Cohort](
    cohort: C, outcome: pl.Series, request: OutcomeRequest, tables: Sequence[Phenotypes]
) -> C:
    """`outcome` is in the samples' order, and bears its column's name."""
    covariates = {cells.name_key(name) for name in cohort.covariates}
    for name in filter(None, [outcome.name, request.time]):
        if cells.name_key(name) in covariates:
            raise InputError(f"{name!r} cannot be both the outcome and a covariate.")
    samples = cohort.samples.drop(TIME_COLUMNS if cohort.is_timed else [], strict=False)
    samples = samples.with_columns(outcome.alias("outcome"))
    cohort = replace(cohort, samples=samples, outcome_name=outcome.name, is_timed=False)
    return cohort if request.time is None else _with_times(cohort, request, tables)


def _with_times[C: Cohort](cohort: C, request: OutcomeRequest, tables: Sequence[Phenotypes]) -> C:
    if clash := set(TIME_COLUMNS) & set(cohort.covariates):
        raise InputError(f"Beside a survival outcome, no covariate can be named {min(clash)!r}.")
    samples, notes = cohort.samples.drop(TIME_COLUMNS, strict=False), []
    for role, name in zip(TIME_COLUMNS, [request.time, request.entry], strict=True):
        if name is None:
            continue
        table = table_with(name, tables)
        where = table.where(column := table.column(name))
        if column.name == cohort.outcome_name:
            raise InputError(f"{where} cannot hold both the times and who had the event.")
        values, said = measurements(column, where, is_typed=table.is_typed)
        samples = samples.with_columns(table.in_order(values).alias(role))
        if len(early := samples.filter(samples[role] < 0)):
            raise InputError(
                f"{where} holds a negative time, {early[role][0]:g}, for "
                f"{examples(early['sample_id'])}. Mend it, or write NA."
            )
        notes += said
    is_followed = samples["time"].is_not_null()
    if request.entry is not None:
        if len(late := samples.filter(samples["entry"] > samples["time"])):
            raise InputError(
                f"Entry comes after exit for {examples(late['sample_id'])}: {request.entry!r} is "
                f"{late['entry'][0]:g}, and {request.time!r} is {late['time'][0]:g}. Both must be "
                "on one scale, such as age."
            )
        is_followed = (samples["entry"] < samples["time"]).fill_null(False)
    outcome = samples["outcome"].set(~is_followed, None)
    if lost := outcome.null_count() - samples["outcome"].null_count():
        notes.append(f"The outcome is unknown for {counted(lost, 'sample')} with no time at risk.")
    return noted(replace(cohort, samples=samples.with_columns(outcome), is_timed=True), notes)
