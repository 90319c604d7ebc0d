"""Tells a table's genotype columns from its others."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.cohort import cells
from genoprofile.cohort.calls import Calls, Column, coded_columns, packed, paired_calls
from genoprofile.cohort.genotypes import Source
from genoprofile.cohort.joins import People, checked_ids, sample_column
from genoprofile.cohort.outcomes import OUTCOME_NAMES
from genoprofile.cohort.tables import SAMPLE_SCHEMA, completed, numbered
from genoprofile.errors import InputError, examples

PLINK_COLUMNS = ["pat", "mat", "sex", "phenotype"]
_NEVER_GENOTYPES = {*PLINK_COLUMNS, *OUTCOME_NAMES, "gender", "fid", "mid", "y", "label", "target"}
_HALF = re.compile(r"(.+?)[._ \-](a|allele_?)?([12ab])", re.IGNORECASE)
_COUNTED = re.compile(r"(.+)_([^_()]+)(?:\(/([^()]+)\))?")
_NUCLEOTIDES = re.compile(r".+_([ACGT]+|0)(\(/.+\))?")


@dataclass(frozen=True, eq=False)
class Contents:
    """What one file or frame holds."""

    source: Source
    samples: pl.DataFrame  # with the sample schema
    variants: pl.DataFrame  # as written, with some or all of the variant columns
    columns: pl.DataFrame  # whatever else it says of the samples
    notes: Sequence[str] = ()
    plink_outcome: pl.Series | None = None


def table_contents(
    frame: pl.DataFrame,
    origin: str,
    *,
    id_column: str | None,
    named: Sequence[str | None],
    threshold: float,
    threads: int | None,
) -> Contents:
    """`named` are the columns that the user has another use for."""
    if frame.is_empty():
        raise InputError(f"{origin} has no rows, and so no genotypes.")
    notes = []
    if sample_column(frame, origin, id_column) is None:
        ids = pl.DataFrame({"sample_id": numbered("sample", len(frame))})
        notes.append(f"{origin} has no ID column (id_column=), so the samples are numbered.")
    else:
        people = People.of(frame, origin, id_column)
        ids, frame = checked_ids(people.ids, origin), people.columns
    samples = completed(ids, SAMPLE_SCHEMA)
    is_plink = [cells.name_key(name) for name in frame.columns[:4]] == PLINK_COLUMNS
    reserved = _NEVER_GENOTYPES | {cells.name_key(str(name)) for name in named if name}
    candidates = [
        column
        for column in frame
        if cells.name_key(column.name.partition("~")[0]) not in reserved
        and (
            column.dtype in (pl.String, pl.Null, pl.Categorical, pl.Enum)
            or column.dtype.is_numeric()
        )
        and not (is_plink and column.name.endswith("_HET"))
    ]
    found = (
        _plink_calls(candidates, origin, threshold) if is_plink else _calls(candidates, threshold)
    )
    calls = _with_named_alleles([c for group in found.values() for c in group], is_plink)
    if not calls:
        raise InputError(
            f"{origin} has no genotypes: none of its columns ({examples(frame.columns, 8)}) holds "
            "only calls such as 0, 1 and 2, or AG. A table needs one row for each person."
        )
    variants = pl.DataFrame(
        [(call.name, call.effect_allele, call.other_allele) for call in calls],
        dict.fromkeys(["variant_id", "effect_allele", "other_allele"], pl.String),
        orient="row",
    )
    rows = _core.formats.Rows(len(samples))
    for call in calls:
        rows.add_calls(call.counts)
    source, lost = packed(rows, threshold)
    notes += lost
    rest = pl.DataFrame([column for column in frame if column.name not in found])
    if not is_plink:
        return Contents(source, samples, variants, rest, notes)
    samples = samples.with_columns(sex=cells.sexes(rest.to_series(2)))
    return Contents(source, samples, variants, rest[:, 4:], notes, rest.to_series(3))


def _plink_calls(
    columns: Sequence[pl.Series], origin: str, threshold: float
) -> dict[str, list[Calls]]:
    found = {}
    for column in coded_columns(columns):
        if (calls := column.as_counts(threshold)) is None:
            raise InputError(
                f"{origin}: column {column.name!r} holds {column.stray()!r}, which is not a "
                "count from 0 to 2."
            )
        found[column.name] = [calls]
    return found


def _calls(columns: Sequence[pl.Series], threshold: float) -> dict[str, list[Calls]]:
    """The variants of each genotype column, in the table's order."""
    partners = _partners([column.name for column in columns])
    firsts = {first for first, _, _ in partners.values()}
    waiting: dict[str, Column] = {}
    lettered: dict[str, list[Calls]] = {}
    counted: dict[str, list[Calls]] = {}
    for column in coded_columns(columns):
        if column.name in firsts:
            waiting[column.name] = column
            continue
        singles = [column]
        if column.name in partners:
            first, stem, is_certain = partners[column.name]
            singles.insert(0, waiting.pop(first))
            is_pair = is_certain or _are_alleles(*singles)
            if is_pair and (both := paired_calls(stem, *singles)):
                lettered |= {first: both, column.name: []}
                continue
        for single in singles:
            if (counts := single.as_counts(threshold)) is not None:
                if counts.uncertain <= len(counts.counts) // 2:
                    counted[single.name] = [counts]
            elif letters := single.as_letters():
                lettered[single.name] = letters
    found = _likeliest(lettered, counted)
    return {column.name: found[column.name] for column in columns if column.name in found}


def _likeliest(
    lettered: dict[str, list[Calls]], counted: dict[str, list[Calls]]
) -> dict[str, list[Calls]]:
    """A table writes its SNPs in one way, so a 0/1 `smoke` beside `AG` is no SNP.

    Among counts, SNPs have digits in their names or all three genotypes, and `smoke` has neither.
    """
    numbered_names = {name for name in counted if re.search(r"\d", name)}
    blank = {name: calls for name, calls in counted.items() if calls[0].counts.max() < 0}
    with_rsid = {name: calls for name, calls in counted.items() if re.match(r"(?i)rs\d", name)}
    is_snp_like = any(re.search(r"\d", name) for name in lettered)
    if lettered and (is_snp_like or len(lettered) >= len(numbered_names)):
        return lettered | with_rsid | {n: c for n, c in blank.items() if n in numbered_names}
    if 2 * len(numbered_names) <= len(counted):
        return {name: calls for name, calls in counted.items() if not name.startswith("unnamed")}
    return {
        name: calls
        for name, calls in counted.items()
        if (name in numbered_names and not name.startswith("unnamed"))
        or np.isin([0, 1, 2], calls[0].counts).all()
    }


def _partners(names: Sequence[str]) -> dict[str, tuple[str, str, bool]]:
    """For each second allele column: the first, the marker, and whether the names prove it."""
    stems = defaultdict(list)
    for name in names:
        half = _HALF.fullmatch(name)
        stems[half[1] if half else re.sub(r"(~|_duplicated_|[._ \-])\d+$", "", name)].append(name)
    return {
        pair[1]: (pair[0], stem, bool((half := _HALF.fullmatch(pair[1])) and half[2]))
        for stem, pair in stems.items()
        if len(pair) == 2 and (pair[0] == stem or all(map(_HALF.fullmatch, pair)))
    }


def _are_alleles(first: Column, second: Column) -> bool:
    """`m_1` and `m_2` may as well be two SNPs: then they hold genotypes, and 0 is not missing."""
    words = {word for column in (first, second) for word in column.words()}
    if any(word.isalpha() and word not in ("NA", "NAN", "N") for word in words):
        return all(len(word) == 1 or word == "NA" or not word.isalpha() for word in words)
    zeros = [column.spellings.dosages[column.codes] == 0 for column in (first, second)]
    is_small = all(word in "01234" or not word.isdigit() for word in words)
    return is_small and np.array_equal(*zeros) and 2 * zeros[0].sum() < len(zeros[0])


def _with_named_alleles(calls: list[Calls], is_plink: bool) -> list[Calls]:
    """PLINK's `rs1_A` and `rs1_A(/G)` name the counted allele."""
    is_named = all(c.other_allele is None and _NUCLEOTIDES.fullmatch(c.name) for c in calls)
    if not (is_plink or is_named):
        return calls
    parts = [_COUNTED.fullmatch(re.sub(r"~\d+$", "", call.name)) for call in calls]
    return [
        Calls(part[1], call.counts, part[2], part[3], call.uncertain) if part else call
        for call, part in zip(calls, parts, strict=True)
    ]
