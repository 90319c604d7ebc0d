"""PLINK-style lists of the samples or variants to keep."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import name_key
from genoprofile.io.tables.joins import SAMPLE_NAMES, People
from genoprofile.io.tables.phenotypes import noted
from genoprofile.io.tables.reader import read_lines, read_table


def _words(path: Path) -> pl.Series:
    lines = read_lines(path)["line"]
    if lines.is_empty():
        raise InputError(f"{path} is empty.")
    return lines.str.extract_all(r'[^\s,;"]+')


def kept(cohort: Cohort, path: Path) -> Cohort:
    words = _words(path)
    if len(words[0]) > 1 and {*map(name_key, words[0])} & {*map(name_key, SAMPLE_NAMES)}:
        ids = People.of(read_table(path), str(path)).ids
    else:
        first, second = words.list.first(), words.list.get(1, null_on_oob=True)
        family = first.set(second.is_null(), None)
        ids = pl.DataFrame({"sample_id": second.fill_null(first), "family_id": family})
    people = People(ids.unique(maintain_order=True), pl.DataFrame(), str(path))
    rows, notes = people.rows_for(cohort.samples)
    cohort = replace(cohort, inputs=(*cohort.inputs, path))
    return noted(cohort.filter_samples(rows.is_not_null()), notes)


def extracted(cohort: Cohort, path: Path) -> Cohort:
    wanted = _words(path).list.first().unique(maintain_order=True)
    ids = cohort.variants["variant_id"]
    written = ids.str.replace("~.*", "")
    is_kept = ids.is_in(wanted.implode()) | written.is_in(wanted.implode())
    if not is_kept.any():
        raise InputError(f"No ID in {path} ({examples(wanted)}) is a variant ({examples(ids)}).")
    absent = wanted.filter(~wanted.is_in(pl.concat([ids, written]).implode()))
    notes = [f"{len(absent):,} IDs of {path} not in the cohort: {examples(absent)}."]
    cohort = replace(cohort, inputs=(*cohort.inputs, path))
    return noted(cohort.filter_variants(is_kept), notes if len(absent) else [])
