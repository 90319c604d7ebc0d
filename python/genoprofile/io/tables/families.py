"""Groups of people whom no fold may part: by family IDs, or by a column that the user names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import FAMILY_GROUP, HOUSEHOLD
from genoprofile.errors import InputError
from genoprofile.io.tables import cells
from genoprofile.io.tables.joins import FAMILY_NAMES
from genoprofile.io.tables.phenotypes import Phenotypes, noted, read_people, table_with

FOLDS = 5  # a group that one of so many folds cannot hold is a population, a centre or a batch


def with_assumed_families[C: Cohort](cohort: C, tables: Sequence[Phenotypes] = ()) -> C:
    """Relatives in different folds leak outcomes, and on a small panel only their IDs show them.

    A large family may be a population, so it is left for the recipe to judge by its genotypes.
    """
    largest, best = len(cohort.samples) // FOLDS, pl.Series("family_id", [], pl.String)
    for family in _family_ids(cohort, tables):
        if family.n_unique() == len(family) or not family.count():
            continue
        family = family.set(cells.labels(family).fill_null("0") == "0", None)
        sizes = family.to_frame().select(pl.len().over("family_id")).to_series()
        best = max(best, family.set(~sizes.is_between(2, largest), None), key=_links)
    cohort = _with_family_ids(cohort, tables)
    if not best.count():
        return cohort
    is_large = best.to_frame().select(pl.len().over(best.name) > HOUSEHOLD).to_series()
    small = best.set(is_large, None)
    if small.count() < best.count():
        every = pl.Series(FAMILY_GROUP, _grouped(cohort, best).groups)
        cohort = replace(cohort, samples=cohort.samples.with_columns(every))
    if small.count():
        note = (
            f"{small.count():,} people share {small.drop_nulls().n_unique():,} family IDs, and are "
            "grouped as relatives."
        )
        cohort = noted(_grouped(cohort, small), [note])
    return replace(cohort, has_assumed_groups=True)


def _grouped[C: Cohort](cohort: C, families: pl.Series) -> C:
    return Phenotypes(families.to_frame(), "The cohort").put_groups(cohort, families.name)


def _with_family_ids[C: Cohort](cohort: C, tables: Sequence[Phenotypes]) -> C:
    own, *given = _family_ids(cohort, tables)
    if own.count() or not (known := [family for family in given if family.count()]):
        return cohort
    return replace(cohort, samples=cohort.samples.with_columns(family_id=known[0]))


def _links(families: pl.Series) -> int:
    return families.count() - families.drop_nulls().n_unique()


def _family_ids(cohort: Cohort, tables: Sequence[Phenotypes]) -> list[pl.Series]:
    """A VCF names no families, and a .fam may give each person their own; a table may know more."""
    given = [table.in_order(table.families) for table in tables if table.families is not None]
    return [cohort.samples["family_id"], *given]


def with_named_groups[C: Cohort](cohort: C, name: str, tables: Sequence[Phenotypes]) -> C:
    key = cells.name_key(name)
    # The column of family IDs has left its table; in a pedigree, `fid` may be the father's.
    is_other = key != "fid" and any(table.has(name) for table in tables)
    if is_other or key not in map(cells.name_key, FAMILY_NAMES):
        return table_with(name, tables).put_groups(cohort, name)
    choices = [family for family in _family_ids(cohort, tables) if family.count()]
    if not choices:
        raise InputError("No file has family IDs (FID) to make groups of.")
    grouped = [_grouped(cohort, families) for families in choices]
    return min(grouped, key=lambda each: len(np.unique(np.asarray(each.groups))))


def with_table_groups[C: Cohort](
    cohort: C, source: Any, name: str | None, id_column: str | None
) -> C:
    """`source` is a table with IDs, or the name of a column of the cohort's own samples."""
    if isinstance(source, str):
        return Phenotypes(cohort.samples, "The cohort").put_groups(cohort, source)
    people = read_people(source, id_column)
    names = people.columns.columns
    if name is None and len(names) > 1:
        name = cells.named_column(people.columns, "group", "The frame (name one with groups=)")
    if name in ("family_id", "FID") or not names:
        if not people.ids["family_id"].count():
            raise InputError("The frame needs a column of groups beside its IDs.")
        people, name = replace(people, columns=people.ids), "family_id"
    return Phenotypes.joined(people, cohort.samples).put_groups(cohort, name or names[0])
