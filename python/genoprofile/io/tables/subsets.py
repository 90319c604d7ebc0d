"""Narrows a cohort as PLINK does: by lists of samples or variants, chromosomes and frequency."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import chromosome_names
from genoprofile.data.ploidy import allele_dosages
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import name_key
from genoprofile.io.tables.joins import SAMPLE_NAMES, People
from genoprofile.io.tables.phenotypes import having_read, noted
from genoprofile.io.tables.reader import read_lines, read_table
from genoprofile.runtime import checks
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import ratio

_WORD = r'[^\s,;"]+'


def _lines(path: Path, *, may_be_empty: bool) -> pl.Series:
    """A pipeline's list of what to leave out is often empty."""
    lines = read_lines(path)["line"]
    if lines.is_empty() and not may_be_empty:
        raise InputError(f"{path} is empty.")
    return lines.str.replace_all(r"""(^|[\s,;"])'([=+\-@])""", "$1$2")  # our own formula guard


def _listed_people(path: Path, lines: pl.Series, samples: pl.DataFrame) -> People:
    words = lines.str.extract_all(_WORD)
    first, second = words.list.first(), words.list.get(1, null_on_oob=True)
    if len(words[0]) > 1 and {*map(name_key, words[0])} & {*map(name_key, SAMPLE_NAMES)}:
        ids = People.of(read_table(path), str(path)).ids
    elif len(words) == 1 and _is_a_row_of_ids(words[0], samples):
        ids = words[0].to_frame("sample_id").with_columns(family_id=pl.lit(None, pl.String))
    else:
        family = first.set(second.is_null(), None)
        ids = pl.DataFrame({"sample_id": second.fill_null(first), "family_id": family})
    return People(ids.unique(maintain_order=True), pl.DataFrame(), str(path))


def _is_a_row_of_ids(words: pl.Series, samples: pl.DataFrame) -> bool:
    """As against one person's family ID and own ID."""
    is_pair = (samples["family_id"] == words[0]) & (samples["sample_id"] == words[:2][-1])
    return bool(words[:2].is_in(samples["sample_id"].implode()).all() and not is_pair.any())


def kept(cohort: Cohort, path: Path) -> Cohort:
    people = _listed_people(path, _lines(path, may_be_empty=False), cohort.samples)
    rows, notes = people.rows_for(cohort.samples)
    return noted(having_read(cohort, path).filter_samples(rows.is_not_null()), notes)


def removed(cohort: Cohort, path: Path) -> Cohort:
    is_listed = pl.repeat(False, cohort.shape[0], eager=True)
    if len(lines := _lines(path, may_be_empty=True)):
        people = _listed_people(path, lines, cohort.samples)
        is_listed = people.matching_rows(cohort.samples).is_not_null()
    if is_listed.all():
        raise InputError(f"{path} removes every sample.")
    note = f"Removed {counted(int(is_listed.sum()), 'sample')} listed in {path}."
    return noted(having_read(cohort, path).filter_samples(~is_listed), [note])


def _listed_variants(cohort: Cohort, lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Which variants are named anywhere in the lines, and the words that name none."""
    ids, words = cohort.variants["variant_id"], lines.str.extract_all(_WORD).explode().drop_nulls()
    # A VCF's own ID may hold a semicolon.
    wanted = pl.concat([words, lines.str.extract_all(r"\S+").explode()]).implode()
    written = ids.str.replace("~.*", "")
    is_listed = ids.is_in(wanted) | written.is_in(wanted)
    found = pl.concat([ids.filter(is_listed), written.filter(is_listed)]).str.split(";").explode()
    return is_listed, words.filter(~words.is_in(found.implode())).unique(maintain_order=True)


def extracted(cohort: Cohort, path: Path) -> Cohort:
    is_listed, absent = _listed_variants(cohort, _lines(path, may_be_empty=False))
    if not is_listed.any():
        ids = cohort.variants["variant_id"]
        raise InputError(f"No ID in {path} ({examples(absent)}) is a variant ({examples(ids)}).")
    note = f"{counted(len(absent), 'ID')} of {path} not in the cohort: {examples(absent)}."
    return _narrowed(having_read(cohort, path), is_listed, [note] if len(absent) else [], str(path))


def excluded(cohort: Cohort, path: Path) -> Cohort:
    is_listed, _ = _listed_variants(cohort, _lines(path, may_be_empty=True))
    note = f"Excluded {counted(int(is_listed.sum()), 'variant')} listed in {path}."
    return _narrowed(having_read(cohort, path), ~is_listed, [note], str(path))


def on_chromosomes(cohort: Cohort, wanted: Sequence[str]) -> Cohort:
    """Each of `wanted` is a name or a range such as `1-22`, or several between commas."""
    names: list[str] = []
    for word in re.findall(r"[^\s,]+", " ".join(wanted)):
        ends = re.fullmatch(r"(?i)(?:chr)?(\d{1,3})-(?:chr)?(\d{1,3})", word)
        names += map(str, range(int(ends[1]), int(ends[2]) + 1)) if ends else [word]
    tidy = chromosome_names(pl.Series(names, dtype=pl.String), cohort.autosomes)
    chromosomes = cohort.variants["chrom"]
    is_kept = chromosomes.is_in(tidy.implode()).fill_null(False)
    known = examples(chromosomes.drop_nulls().unique(maintain_order=True), 30) or "none"
    narrow = _narrowed(
        cohort, is_kept, [], f"Of the chromosomes ({known}), --chr {','.join(wanted)}"
    )
    # Whole chromosomes still list every site that differs from the reference.
    return replace(narrow, absent_as_reference=cohort.absent_as_reference)


def common(cohort: Cohort, maf: float, threads: int | None) -> Cohort:
    checks.number("maf", maf, 0, 0.5)
    everyone = np.ones((1, cohort.shape[0]), bool)
    frequencies = ratio(*allele_dosages(cohort, everyone, threads))[:, 0]
    is_kept = np.nan_to_num(np.minimum(frequencies, 1 - frequencies)) >= maf - 1e-12
    note = f"Excluded {counted(int((~is_kept).sum()), 'variant')} with a MAF under {maf:g}."
    return _narrowed(cohort, pl.Series(is_kept), [note], f"--maf {maf:g}")


def _narrowed(cohort: Cohort, is_kept: pl.Series, notes: Sequence[str], cause: str) -> Cohort:
    if not is_kept.any():
        raise InputError(f"{cause} leaves no variants.")
    return noted(cohort.filter_variants(is_kept), notes)
