"""Puts a table's outcome, covariates and groups on a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
import polars as pl

from genoprofile.errors import InputError, examples
from genoprofile.io.tables import cells
from genoprofile.io.tables.frames import VARIANT_NAME
from genoprofile.io.tables.joins import FAMILY_NAMES, People
from genoprofile.io.tables.outcomes import OUTCOME_NAMES, Label, coded_outcome, plink_outcome

if TYPE_CHECKING:
    from genoprofile.data.cohort import Cohort

C = TypeVar("C", bound="Cohort")
MISSING_CODES = (-9, -99, -999, -9999)
LARGEST_FAMILY = 20  # a larger group is taken for a population, a centre or a batch
FEWEST_FOR_COPY = 20  # among fewer people, a column may equal the outcome by chance


def noted[C: "Cohort"](cohort: C, notes: Sequence[str]) -> C:
    return replace(cohort, notes=tuple(dict.fromkeys([*cohort.notes, *notes])))


@dataclass(frozen=True, eq=False)
class Phenotypes:
    """A table's columns, and the row of each of a cohort's samples."""

    columns: pl.DataFrame
    origin: str
    rows: pl.Series | None = None  # None if the table is in the samples' order
    notes: Sequence[str] = ()
    is_typed: bool = True  # false for a text file, in which numbers are text too
    families: pl.Series | None = None  # the table's own family IDs

    @classmethod
    def joined(cls, people: People, samples: pl.DataFrame, *, is_typed: bool = True) -> Self:
        rows, notes = people.rows_for(samples)
        return cls(people.columns, people.origin, rows, notes, is_typed, people.ids["family_id"])

    def has(self, name: str) -> bool:
        return cells.find_column(self.columns, [str(name)]) is not None

    def column(self, name: str) -> pl.Series:
        return self.columns[cells.named_column(self.columns, name, self.origin)]

    def likely_outcome(self) -> str | None:
        """The one column that is named like an outcome."""
        likely = [name for name in self.columns.columns if cells.name_key(name) in OUTCOME_NAMES]
        return likely[0] if len(likely) == 1 else None

    def sole_outcome(self) -> str:
        names = self.others(["sex", "gender"])
        if (name := names[0] if len(names) == 1 else self.likely_outcome()) is None:
            raise InputError(
                f"Beside its IDs, {self.origin} has the columns "
                f"{examples(self.columns.columns, 20)}. "
                "Say which is the outcome with outcome= (--outcome)."
            )
        return name

    def put_outcome(self, cohort: C, name: str | None, case: Label, control: Label) -> C:
        column = self.column(self.sole_outcome() if name is None else name)
        if cells.name_key(column.name) in map(cells.name_key, cohort.covariates):
            raise InputError(f"{column.name!r} cannot be both the outcome and a covariate.")
        where = f"{self.origin}: column {column.name!r}"
        outcome, notes = coded_outcome(column, where, case, control)
        samples = cohort.samples.with_columns(outcome=self._in_order(outcome))
        return noted(replace(cohort, samples=samples), [*self.notes, *notes])

    def put_covariates(self, cohort: C, names: Sequence[str]) -> C:
        added, notes = {}, [*self.notes]
        for name in names:
            column = self.column(name)
            if name in ("outcome", "sample_id", "family_id"):
                raise InputError(f"{name!r} cannot be a covariate. Leave it out, or rename it.")
            if cells.name_key(name) == "sex":
                known = cohort.samples["sex"]
                found, said = cells.sex_covariate(self._in_order(column), known, self.origin)
                added["sex"] = found.fill_null(known)
                notes += said
                continue
            values = cells.covariate(column, self.origin, is_typed=self.is_typed)
            if not self.is_typed and values.dtype.is_numeric() and (code := _missing_code(values)):
                values = values.set(values == code, None)
                notes.append(f"In covariate {name!r}, {code} is taken as missing.")
            added[name] = self._in_order(values)
        samples = cohort.samples.with_columns(v.alias(name) for name, v in added.items())
        covariates = tuple(dict.fromkeys([*cohort.covariates, *added]))
        return noted(replace(cohort, samples=samples, covariates=covariates), notes)

    def put_sex(self, cohort: C) -> C:
        """Fills in the sex of those who have none, for the checks on chromosome X."""
        name = cells.find_column(self.columns, ["sex", "gender"])
        if name is None or (cells.labels(self.columns[name]) == "0").any():
            return cohort
        found = self._in_order(cells.sexes(self.columns[name]))
        samples = cohort.samples.with_columns(sex=cohort.samples["sex"].fill_null(found))
        return replace(cohort, samples=samples)

    def put_groups(self, cohort: C, name: str) -> C:
        """Whoever has no group, or PLINK's family 0, is alone in one."""
        column = self.column(name)
        keys = cells.text(column).set(cells.labels(column).is_null(), None)
        if name == "family_id":
            keys = keys.replace("0", None)
        numbers = self._in_order(keys).rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
        alone = numbers.max(initial=0) + 1 + np.arange(len(numbers))
        groups = np.unique(np.where(numbers > 0, numbers, alone), return_inverse=True)[1]
        return noted(replace(cohort, groups=groups.astype(np.int64)), self.notes)

    def others(self, names: Sequence[str | None]) -> list[str]:
        keys = {cells.name_key(str(name)) for name in names if name}
        return [name for name in self.columns.columns if cells.name_key(name) not in keys]

    def _in_order(self, column: pl.Series) -> pl.Series:
        return column if self.rows is None else column.gather(self.rows)


def _missing_code(values: pl.Series) -> int | None:
    negative = values.filter(values < 0).unique().to_list()
    return next((code for code in MISSING_CODES if negative == [code]), None)


def refuse_outcome_copies(cohort: Cohort, names: Sequence[str]) -> None:
    """For covariates that the user has not named one by one, among which the outcome may hide."""
    for name in set(names) & set(cohort.covariates):
        known = cohort.samples[["outcome", name]].drop_nulls()
        if len(known) >= FEWEST_FOR_COPY and known.n_unique() == 2 == min(
            c.n_unique() for c in known
        ):
            raise InputError(
                f"The column {name!r} is the outcome under another name, and cannot be a "
                "covariate. Name the covariates with covariates= (--covariates)."
            )


def _refuse_outcome_as_variant(cohort: Cohort) -> None:
    """In a table of genotypes, a second coding of the outcome can pass for a variant."""
    is_doubtful = pl.col("chrom").is_null() & ~pl.col("variant_id").str.contains(VARIANT_NAME)
    doubtful, outcome = cohort.filter_variants(is_doubtful), cohort.samples["outcome"]
    if not doubtful.shape[1] or outcome.count() < FEWEST_FOR_COPY:
        return
    classes = np.array([outcome.eq_missing(is_case).to_numpy() for is_case in (False, True)])
    calls = doubtful.genotypes.counts_within(classes)[..., :3]
    is_pure = ((calls > 0).sum(axis=2) == 1) & (2 * calls.sum(axis=2) >= FEWEST_FOR_COPY)
    is_copy = is_pure.all(axis=1) & (calls[:, 0].argmax(axis=1) != calls[:, 1].argmax(axis=1))
    if len(copies := doubtful.variants["variant_id"].filter(is_copy)):
        raise InputError(
            f"The column {examples(copies)} is the outcome under another name, and cannot be a "
            "variant. Remove it from the table."
        )


def with_evident_families[C: "Cohort"](cohort: C) -> C:
    """Relatives in different folds leak outcomes, and on a small panel only their IDs show them."""
    people, family = len(cohort.samples), cohort.samples["family_id"].replace("0", None)
    sizes = family.to_frame().select(pl.len().over("family_id")).to_series()
    is_family = family.is_not_null() & (sizes > 1) & (sizes <= min(LARGEST_FAMILY, people // 10))
    if not is_family.any():
        return cohort
    families = family.set(~is_family, None)
    note = (
        f"{families.count():,} people share {families.drop_nulls().n_unique():,} family IDs, and "
        "are grouped as relatives."
    )
    return Phenotypes(families.to_frame(), "The cohort", notes=[note]).put_groups(
        cohort, "family_id"
    )


def _with_families[C: "Cohort"](cohort: C, tables: Sequence[Phenotypes]) -> C:
    """A VCF names no families, and a .fam may give each person their own; a table may know more."""
    choices = [Phenotypes(cohort.samples.select("family_id"), "The cohort")]
    choices += [
        replace(table, columns=table.families.to_frame())
        for table in tables
        if table.families is not None
    ]
    if not any(choice.columns["family_id"].count() for choice in choices):
        raise InputError("No file has family IDs (FID) to make groups of.")
    grouped = [choice.put_groups(cohort, "family_id") for choice in choices]
    return min(grouped, key=lambda each: len(np.unique(np.asarray(each.groups))))


@dataclass(frozen=True)
class Request:
    """The columns that the user asks for, and the values that mark cases and controls."""

    outcome: str | None
    case: Label
    control: Label
    covariates: Sequence[str]
    groups: str | None

    def __post_init__(self) -> None:
        for option, name in ("outcome", self.outcome), ("groups", self.groups):
            if not isinstance(name, str | None):
                raise InputError(
                    f"{option}= names a column by text, not by {type(name).__name__}. To join a "
                    f"frame, use cohort.with_{option}."
                )

    def applied(
        self,
        cohort: C,
        own: Phenotypes,
        plink_column: pl.Series | None,
        phenotypes: Phenotypes | None = None,
        covariate_table: Phenotypes | None = None,
    ) -> C:
        """Takes each column from the first table that has it; the genotypes' `own` comes last."""
        tables = [
            t for t in (phenotypes, covariate_table, own) if t and (t.columns.width or t.notes)
        ]
        outcome, covariates = self._outcome_name(own, plink_column, phenotypes), self.covariates
        if covariate_table and not covariates:
            covariates = covariate_table.others([outcome, self.groups])
        for name in covariates:
            is_sex = cells.name_key(str(name)) == "sex" and cohort.samples["sex"].count()
            if is_sex and not any(table.has(name) for table in tables):
                cohort = replace(cohort, covariates=(*cohort.covariates, "sex"))
            else:
                first = [covariate_table] if covariate_table and covariate_table.has(name) else []
                cohort = _holder(first or tables, name).put_covariates(cohort, [name])
        if outcome is not None:
            cohort = _holder(tables, outcome).put_outcome(cohort, outcome, self.case, self.control)
        elif plink_column is not None:
            where = f"{own.origin}: the phenotype column"
            column, notes = plink_outcome(plink_column, where, self.case, self.control)
            cohort = noted(replace(cohort, samples=cohort.samples.with_columns(column)), notes)
        elif self.case is not None or self.control is not None:
            raise InputError("case= (--case) needs a column: name it with outcome= (--outcome).")
        if not self.covariates:
            refuse_outcome_copies(cohort, covariates)
        _refuse_outcome_as_variant(cohort)
        if self.groups is not None and _means_families(self.groups, tables):
            cohort = _with_families(cohort, [t for t in (phenotypes, covariate_table) if t])
        elif self.groups is not None:
            cohort = _holder(tables, self.groups).put_groups(cohort, self.groups)
        else:
            cohort = with_evident_families(cohort)
        for table in tables:
            rest = table.others([outcome, self.groups, *covariates])
            unused = [f"Unused columns of {table.origin}: {examples(rest, 12)}."] if rest else []
            cohort = noted(table.put_sex(cohort), [*table.notes, *unused])
        return cohort

    def _outcome_name(
        self, own: Phenotypes, plink_column: pl.Series | None, phenotypes: Phenotypes | None
    ) -> str | None:
        if self.outcome is not None:
            is_elsewhere = own.has(self.outcome) or (phenotypes and phenotypes.has(self.outcome))
            is_plinks = plink_column is not None and (
                cells.name_key(str(self.outcome)) == cells.name_key(plink_column.name)
            )
            return None if is_plinks and not is_elsewhere else self.outcome
        if phenotypes is None:
            return "outcome" if own.has("outcome") and plink_column is None else None
        if not self.covariates and self.groups is None:
            return phenotypes.sole_outcome()
        likely = phenotypes.likely_outcome()
        return likely if likely in phenotypes.others([self.groups, *self.covariates]) else None


def _means_families(name: str, tables: Sequence[Phenotypes]) -> bool:
    """The column of family IDs has left its table; in a pedigree, `fid` is the father's."""
    key = cells.name_key(name)
    is_other = key != "fid" and any(table.has(name) for table in tables)
    return key in map(cells.name_key, FAMILY_NAMES) and not is_other


def _holder(tables: Sequence[Phenotypes], name: str) -> Phenotypes:
    for table in tables:
        if table.has(name):
            return table
    known = [f"{t.origin} has {examples(t.columns.columns, 20) or 'only IDs'}" for t in tables]
    advice = "; ".join(known) or "give its table with phenotypes= (--phenotypes)"
    raise InputError(f"There is no column {name!r}: {advice}.")
