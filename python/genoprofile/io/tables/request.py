"""Finds the outcome, covariates and groups that the user asks for among the tables given."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError, examples, warn
from genoprofile.io.tables import cells
from genoprofile.io.tables.covariates import CovariateTypes
from genoprofile.io.tables.families import with_assumed_families, with_named_groups
from genoprofile.io.tables.leaks import refuse_outcome_as_covariate, refuse_outcome_as_variant
from genoprofile.io.tables.outcomes import OutcomeRequest
from genoprofile.io.tables.phenotypes import Phenotypes, noted, set_outcome, table_with

_FOLLOW_UP = re.compile(
    r"(fu|os|pfs|dfs|event|exit|censor(ing)?)?(time|years|months|days)(to\w+|years|months|days)?"
    r"|(followup|surv(ival)?)(time|years|months|days)?|tte|tstop"
)


@dataclass(frozen=True)
class Request:
    outcome: OutcomeRequest
    covariates: Sequence[str]
    groups: str | None
    types: CovariateTypes

    def __post_init__(self) -> None:
        if not isinstance(self.groups, str | None):
            raise InputError(
                f"groups= names a column by text, not by {type(self.groups).__name__}. To join a "
                "frame, use cohort.with_groups."
            )

    @property
    def named(self) -> list[str | None]:
        """The columns that have a use, and so are no variants."""
        outcome = self.outcome
        return [
            outcome.name,
            outcome.time,
            outcome.entry,
            self.groups,
            *self.covariates,
            *self.types.names,
        ]

    def applied[C: Cohort](
        self,
        cohort: C,
        own: Phenotypes,
        plink_column: pl.Series | None,
        phenotypes: Phenotypes | None = None,
        covariate_table: Phenotypes | None = None,
    ) -> C:
        """Takes each column from the first table that has it; the genotypes' `own` comes last."""
        tables = [
            t
            for t in (phenotypes, covariate_table, own)
            if t and (t.columns.width or t.rows is not None)
        ]
        outcome = replace(self.outcome, name=self._outcome_name(own, plink_column, phenotypes))
        request = replace(self, outcome=outcome)
        if covariate_table and not self.covariates:
            used = [outcome.name, outcome.time, outcome.entry, self.groups]
            request = replace(request, covariates=covariate_table.others(used))
        cohort = request._with_covariates(cohort, tables, covariate_table)
        cohort = request._with_outcome(cohort, tables, own, plink_column)
        if not self.covariates:
            refuse_outcome_as_covariate(cohort, request.covariates)
        refuse_outcome_as_variant(cohort)
        if self.groups is None:
            cohort = with_assumed_families(cohort, tables)
        else:
            cohort = with_named_groups(cohort, self.groups, tables)
        for table in tables:
            rest = table.others(request.named)
            if table is covariate_table and rest and len(rest) == table.columns.width:
                raise InputError(
                    f"No column of {table.origin} ({examples(rest, 12)}) is among the covariates "
                    f"({examples(self.covariates, 12)}). Add those that you want to covariates= "
                    "(--covariates), or leave that out to take them all."
                )
            if outcome.name is not None and outcome.kind is None and table.has(outcome.name):
                warn_of_follow_up(cohort, table, rest)
            unused = [f"Unused columns of {table.origin}: {examples(rest, 12)}."] if rest else []
            cohort = noted(table.put_sex(cohort), [*table.notes, *unused])
        return cohort

    def _with_covariates[C: Cohort](
        self, cohort: C, tables: Sequence[Phenotypes], preferred: Phenotypes | None
    ) -> C:
        for name in self.types.among(self.covariates):
            is_sex = cells.name_key(name) == "sex" and cohort.samples["sex"].count()
            if is_sex and not any(table.has(name) for table in tables):
                cohort = replace(cohort, covariates=(*cohort.covariates, "sex"))
            else:
                table = preferred if preferred and preferred.has(name) else table_with(name, tables)
                cohort = table.put_covariates(cohort, [name], self.types)
        return cohort

    def _with_outcome[C: Cohort](
        self, cohort: C, tables: Sequence[Phenotypes], own: Phenotypes, plink: pl.Series | None
    ) -> C:
        outcome = self.outcome
        if outcome.name is not None:
            return table_with(outcome.name, tables).put_outcome(cohort, outcome, tables)
        if plink is not None:
            values, notes = outcome.read_plink(plink, f"{own.origin}: the phenotype column")
            cohort = noted(set_outcome(cohort, values.alias(plink.name), outcome, tables), notes)
            is_unnamed = cells.name_key(plink.name) in ("phenotype", "pheno", "pheno1")
            return replace(cohort, outcome_name=None) if is_unnamed else cohort
        if outcome != OutcomeRequest():
            raise InputError(
                "case=, time= and kind= need the outcome's column: name it with outcome= "
                "(--outcome)."
            )
        return cohort

    def _outcome_name(
        self, own: Phenotypes, plink_column: pl.Series | None, phenotypes: Phenotypes | None
    ) -> str | None:
        if (name := self.outcome.name) is not None:
            is_elsewhere = own.has(name) or (phenotypes and phenotypes.has(name))
            is_plinks = plink_column is not None and (
                cells.name_key(name) == cells.name_key(plink_column.name)
            )
            return None if is_plinks and not is_elsewhere else name
        if phenotypes is None:
            return self._own_outcome(own) if plink_column is None else None
        rest = phenotypes.others(self.named)
        if not any([*self.covariates, *self.types.names, self.groups]) and (
            rest or plink_column is None
        ):
            return phenotypes.sole_outcome(self.outcome)
        likely = phenotypes.likely_outcome()
        return likely if likely in rest else None

    def _own_outcome(self, own: Phenotypes) -> str | None:
        """PLINK 2 takes any column of a .psam for a phenotype; a lone 1/2 one surely is."""
        if own.has("outcome"):
            return "outcome"
        if not own.is_plinks or len(names := own.others(self.named)) != 1:
            return None
        codes = set(cells.labels(own.column(names[0])).drop_nulls()) - {"0", "-9"}
        return names[0] if codes == {"1", "2"} else own.likely_outcome()


def warn_of_follow_up(cohort: Cohort, table: Phenotypes, unused: Sequence[str]) -> None:
    """Events read as cases would ignore how long each person was followed."""
    times = [name for name in unused if _FOLLOW_UP.fullmatch(cells.name_key(name))]
    if times and cohort.outcome_kind == "binary":
        warn(
            f"{table.origin} has a column {times[0]!r} beside the outcome, which is read as cases "
            f"and controls. For a survival outcome, pass time={times[0]!r} (--time {times[0]})."
        )
