"""Tells a table's genotype columns from its others."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data.columns import SAMPLE_SCHEMA, completed, numbered
from genoprofile.data.source import budget_memory
from genoprofile.errors import InputError, examples
from genoprofile.io.tables import cells
from genoprofile.io.tables.calls import (
    Calls,
    Column,
    coded_columns,
    packed,
    paired_calls,
    refuse_centred,
)
from genoprofile.io.tables.contents import Contents
from genoprofile.io.tables.joins import People, checked_ids, sample_column
from genoprofile.io.tables.outcomes import OUTCOME_NAMES
from genoprofile.io.tables.variant_rows import VariantRows

PLINK_COLUMNS = ["pat", "mat", "sex", "phenotype"]
_NEVER_GENOTYPES = {*PLINK_COLUMNS, *OUTCOME_NAMES, "gender", "fid", "mid", "y", "label", "target"}
_NEVER_GENOTYPES |= {f"pc{number}" for number in range(1, 101)}
_TEXT = (pl.String, pl.Null, pl.Categorical, pl.Enum)
_DIGITS = re.compile(r"\d+")
_VARIANT = re.compile(cells.VARIANT_NAME)
# A real variant lacks a genotype that this many people should have once in three million times.
EXPECTED_PEOPLE = 15
_HALF = re.compile(r"(.+?)[._ \-](a|allele_?)?([12ab])", re.IGNORECASE)
_COUNTED = re.compile(r"(.+)_([^_()]+)(?:\(/([^()]+)\))?")
_WITH_ALLELE = re.compile(r".+_([ACGT]+|[0ID]|[^_()]+\(/[^()]+\))")


def table_contents(
    frame: pl.DataFrame,
    origin: str,
    *,
    id_column: str | None,
    named: Sequence[str | None],
    threshold: float | None,
    threads: int | None,
) -> Contents:
    """`named` are the columns that the user has another use for."""
    if frame.is_empty():
        raise InputError(f"{origin} has no rows, and so no genotypes.")
    budget_memory()
    is_of_people = cells.find_column(frame, (str(n) for n in (id_column, *named) if n)) is not None
    if not is_of_people and (turned := VariantRows.find(frame)):
        return turned.contents(origin, threshold)
    _refuse_totals(frame.to_series(0), origin)
    notes = []
    if sample_column(frame, origin, id_column) is None:
        ids = pl.DataFrame({"sample_id": numbered("sample", len(frame))})
        notes.append(f"{origin} has no ID column (id_column=), so the samples are numbered.")
    else:
        people = People.of(frame, origin, id_column)
        _refuse_totals(people.ids["sample_id"], origin)
        ids, frame = checked_ids(people.ids, origin), people.columns
    samples = completed(ids, SAMPLE_SCHEMA)
    is_plink = [cells.name_key(name) for name in frame.columns[:4]] == PLINK_COLUMNS
    reserved = _NEVER_GENOTYPES | {cells.name_key(str(name)) for name in named if name}
    candidates = [
        column
        for column in frame.get_columns()
        if cells.name_key(column.name.partition("~")[0]) not in reserved
        and (column.dtype in _TEXT or column.dtype.is_numeric())
        and not (is_plink and column.name.endswith("_HET"))
    ]
    coded = coded_columns(candidates, threads)
    if is_plink:
        found = _plink_calls(coded, origin, threshold)
    else:
        found = _calls(coded, [column.name for column in candidates], origin, threshold)
    calls = _with_named_alleles([c for group in found.values() for c in group], is_plink)
    if not calls:
        raise InputError(
            f"{origin} has no genotypes: none of its columns ({examples(frame.columns, 8)}) holds "
            "only calls such as 0, 1 and 2, or AG."
        )
    variants = pl.DataFrame(
        [(call.name, call.effect_allele, call.other_allele) for call in calls],
        dict.fromkeys(["variant_id", "effect_allele", "other_allele"], pl.String),
        orient="row",
    )
    rows = _core.formats.Rows(len(samples))
    for call in calls:
        if call.dosages is None:
            rows.add_calls(call.counts)
        else:
            rows.add_dosages(call.dosages)
    source, lost = packed(rows, threshold, sum(call.halves for call in calls))
    notes += lost
    rest = pl.DataFrame([column for column in frame.get_columns() if column.name not in found])
    if not is_plink:
        return Contents(source, samples, variants, rest, notes)
    samples = cells.with_parents(samples, rest.to_series(0), rest.to_series(1))
    samples = samples.with_columns(sex=cells.sexes(rest.to_series(2)))
    return Contents(source, samples, variants, rest[:, 4:], notes, rest.to_series(3))


def _refuse_totals(first: pl.Series, origin: str) -> None:
    """A row that is no person would be read as one."""
    if first.dtype != pl.String:
        return
    if (last := first[-1]) and re.fullmatch(
        r"(?i)\s*((grand )?totals?|sum|mean|average):?\s*", last
    ):
        raise InputError(f"{origin} ends with a row {last!r}, which is no person. Remove it.")


def _plink_calls(
    columns: Iterable[Column], origin: str, threshold: float | None
) -> dict[str, list[Calls]]:
    found = {}
    for column in columns:
        if (calls := column.as_counts(threshold)) is None:
            raise column.refusal(column.strays()[0], origin)
        found[column.name] = [calls]
    return found


def _calls(
    columns: Iterable[Column], names: Sequence[str], origin: str, threshold: float | None
) -> dict[str, list[Calls]]:
    """The variants of each genotype column, in the table's order."""
    partners = _partners(names)
    firsts = {first for first, _, _ in partners.values()}
    waiting: dict[str, Column] = {}
    lettered: dict[str, list[Calls]] = {}
    counted: dict[str, list[Calls]] = {}
    uncertain: dict[str, list[Calls]] = {}
    rejected, centred = [], set()
    for column in columns:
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
                is_called = counts.uncertain <= len(counts.counts) // 2
                is_variant = is_called or _VARIANT.match(single.name)
                (counted if is_variant else uncertain)[single.name] = [counts]
                if counts.counts.max() < 2 and "-1" in single.words():
                    centred.add(single.name)
            elif letters := single.as_letters():
                lettered[single.name] = letters
            elif _DIGITS.search(single.name):
                rejected.append(single)
    found = _without_flags(_likeliest(lettered, counted))
    # A poorly imputed variant is no measurement if it is named as the others are.
    stems = {_DIGITS.sub("0", name) for name in found if name in counted and _DIGITS.search(name)}
    found |= {name: calls for name, calls in uncertain.items() if _DIGITS.sub("0", name) in stems}
    if not centred.isdisjoint(found):
        refuse_centred([call.counts for calls in found.values() for call in calls], origin)
    for column in rejected:
        is_lettered = not found.keys().isdisjoint(lettered)
        if not found:
            is_lettered = len(column.strays(True)) < len(column.strays())
        _refuse_typo(column, origin, is_lettered=is_lettered)
    return {name: found[name] for name in names if name in found}


def _without_flags(found: dict[str, list[Calls]]) -> dict[str, list[Calls]]:
    """Among columns of genotypes, a two-valued one such as `smoke` or `arm` is no variant."""
    doubtful = (name for name, calls in found.items() if calls and not _VARIANT.match(name))
    flags = {name for name in doubtful if _is_flag(name, found[name][0])}
    if not flags:
        return found
    # A table of carriers, or of inbred lines, has two values everywhere.
    others = (calls[0].counts for name, calls in found.items() if calls and name not in flags)
    if not any(np.isin([0, 1, 2], counts).all() for counts in others):
        return found
    return {name: calls for name, calls in found.items() if name not in flags}


def _is_flag(name: str, call: Calls) -> bool:
    """Whether a genotype is unseen that Hardy-Weinberg proportions would make common."""
    zero, one, two = seen = [np.count_nonzero(call.counts == copies) for copies in range(3)]
    # On X, males have no heterozygotes; so only a name without a number is judged by those.
    if all(seen) or not any(seen) or call.name != name or (not one and _DIGITS.search(name)):
        return False
    share = (one / 2 + two) / (zero + one + two)
    expected = sum(seen) * np.array([(1 - share) ** 2, 2 * share * (1 - share), share**2])
    return bool(expected[np.equal(seen, 0)].max() >= EXPECTED_PEOPLE)


def _refuse_typo(column: Column, origin: str, *, is_lettered: bool) -> None:
    """One wrong cell must not cost a whole variant."""
    strays, people = column.strays(is_lettered), len(column.codes)
    is_named = re.fullmatch(r"(?i)(rs|snp_?)\d+", column.name)
    if len(strays) and len(strays) <= (people // 2 if is_named else people // 50):
        raise column.refusal(strays[0], origin)


def _likeliest(
    lettered: dict[str, list[Calls]], counted: dict[str, list[Calls]]
) -> dict[str, list[Calls]]:
    """A table writes and names its SNPs in one way, so a 0/1 `smoke` beside `rs1` is no SNP.

    In doubt a column goes unused, which is reported: a phenotype among the SNPs would be a leak.
    """
    counted = {name: calls for name, calls in counted.items() if not name.startswith("unnamed")}
    numbered = {name: calls for name, calls in counted.items() if _DIGITS.search(name)}
    certain = {name: calls for name, calls in numbered.items() if _VARIANT.match(name)}
    if lettered and (any(map(_DIGITS.search, lettered)) or len(lettered) >= len(numbered)):
        blank = {name: calls for name, calls in numbered.items() if calls[0].counts.max() < 0}
        return lettered | certain | blank
    if 2 * len(certain) >= max(1, len(counted)):
        others = ((name, calls) for name, calls in numbered.items() if name not in certain)
        return certain | {n: c for n, c in others if np.isin([0, 1, 2], c[0].counts).all()}
    return numbered if 2 * len(numbered) > len(counted) else counted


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
    zeros = [
        (column.spellings.dosages[column.used] == 0)[column.codes] for column in (first, second)
    ]
    is_small = all(word in "01234" or not word.isdigit() for word in words)
    return is_small and np.array_equal(*zeros) and 2 * zeros[0].sum() < len(zeros[0])


def _with_named_alleles(calls: list[Calls], is_plink: bool) -> list[Calls]:
    """PLINK's `rs1_A` and `rs1_A(/G)` name the counted allele."""
    is_named = all(c.other_allele is None and _WITH_ALLELE.fullmatch(c.name) for c in calls)
    if not (is_plink or is_named):
        return calls
    parts = [_COUNTED.fullmatch(cells.as_written(call.name)) for call in calls]
    return [
        replace(call, name=part[1], effect_allele=part[2], other_allele=part[3]) if part else call
        for call, part in zip(calls, parts, strict=True)
    ]
