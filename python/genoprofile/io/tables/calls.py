"""Genotypes as tables write them: counts, dosages, letters, or two columns of alleles."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data.genotypes import Source
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import numbers
from genoprofile.io.tables.letters import (
    MOST_SPELLINGS,
    NO_ALLELE,
    NO_CALL,
    is_genotype,
    is_half,
    letter_pairs,
)
from genoprofile.runtime import Task
from genoprofile.runtime.display import counted

if TYPE_CHECKING:
    from genoprofile._core.formats import Rows

# To tell genotypes from other numbers, a dosage this near to 0, 1 or 2 counts as a call.
HARD_CALL_THRESHOLD = 0.1
MOST_ALLELES = 4
BLOCK_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Calls:
    """One variant of a table."""

    name: str
    counts: NDArray[np.int8]
    effect_allele: str | None = None
    other_allele: str | None = None
    uncertain: int = 0  # dosages too far from a whole number
    halves: int = 0  # calls with one allele known
    dosages: NDArray[np.float32] | None = None  # if any is kept that is no whole number


def packed(rows: Rows, threshold: float | None, halves: int = 0) -> tuple[Source, list[str]]:
    """The genotypes, and notes on the calls that they could not hold."""
    source, counts = rows.finish()
    counts[0] += halves
    causes = [
        ("half call", ""),
        ("polyploid call", ""),
        ("uncertain call", f" (hard_call_threshold={threshold or 0:g})"),
    ]
    notes = [
        f"{counted(count, kind)} set to missing{why}."
        for count, (kind, why) in zip(counts, causes, strict=True)
        if count
    ]
    return Source(source), notes


def refuse_centred(variants: Sequence[NDArray[np.int8]], origin: str) -> None:
    """In the coding -1, 0, 1, a homozygote looks like a missing call, and 0 is heterozygous."""
    if any(counts.max() == 2 for counts in variants):
        return
    cells = sum(map(len, variants))
    if cells >= 100 and sum(map(np.count_nonzero, variants)) > 0.4 * cells:
        raise InputError(
            f"{origin} holds -1, 0 and 1 and never 2, so -1 may be a genotype or a missing call. "
            "Add 1 to every call, or write NA for the missing ones."
        )


@dataclass(frozen=True, eq=False)
class Spellings:
    """The distinct cells of a block of columns, so that each is interpreted once."""

    words: list[str]
    dosages: NDArray[np.float64]  # NaN for a missing call, and infinite for what is no dosage

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        words = cells.fill_null("").str.strip_chars().str.to_uppercase()
        first, second = (words.str.extract(r"^([01.])[/|]([01.])$", group) for group in (1, 2))
        values = numbers(words).fill_null(numbers(first) + numbers(second)).to_numpy()
        is_missing = words.is_in(NO_CALL) | (first == ".") | (second == ".")
        dosages = np.where((values >= 0) & (values <= 2), values, np.inf)
        dosages[is_missing.fill_null(False).to_numpy() | np.isin(values, [-1, -9])] = np.nan
        return cls(words.to_list(), dosages)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    codes: NDArray[np.integer]  # for each person, a place in `used`
    spellings: Spellings
    used: NDArray[np.intp]  # the places in `spellings` that occur
    tally: NDArray[np.intp]  # how often each does

    def words(self) -> list[str]:
        return [self.spellings.words[code] for code in self.used.tolist()]

    def strays(self, is_lettered: bool = False) -> NDArray[np.intp]:
        """The rows whose cells are no counts or dosages, or no letter genotypes."""
        if is_lettered:
            is_stray = np.array([not is_genotype(word) for word in self.words()])
        else:
            is_stray = np.isinf(self.spellings.dosages[self.used])
        return np.flatnonzero(is_stray[self.codes])

    def refusal(self, row: int, origin: str) -> InputError:
        return InputError(
            f"{origin}: column {self.name!r} holds {self.words()[self.codes[row]]!r} for sample "
            f"{row + 1:,}, which is not a genotype like the others. Mend the cell, or write NA; "
            "if the column is no variant, remove it or name it as a covariate."
        )

    def as_counts(self, threshold: float | None) -> Calls | None:
        dosages = self.spellings.dosages[self.used]
        if np.isinf(dosages).any():
            return None
        values = dosages.astype(np.float32)
        counts = _core.formats.hard_calls(
            values, HARD_CALL_THRESHOLD if threshold is None else threshold
        )
        kept = values.take(self.codes) if threshold is None and (values % 1 > 0).any() else None
        lost = int(self.tally[counts < -1].sum())
        halves = self.halves(np.isnan(dosages))
        return Calls(
            self.name, counts.take(self.codes), uncertain=lost, halves=halves, dosages=kept
        )

    def halves(self, is_missing: Sequence[bool] | NDArray[np.bool]) -> int:
        """Among the used codes that are missing, the calls of which one allele is known."""
        words = self.spellings.words
        places = np.flatnonzero(is_missing).tolist()
        return sum(int(self.tally[at]) for at in places if is_half(words[self.used[at]]))

    def as_letters(self) -> list[Calls] | None:
        if len(self.used) > MOST_SPELLINGS:
            return None
        pairs = letter_pairs(tuple(self.words()))
        if pairs is None:
            return None
        dashed = [word for word in self.words() if "-" in word and is_half(word)]
        if dashed and not any(len(set(pair)) == 2 for pair in pairs):
            raise InputError(
                f"Marker {self.name!r} holds {dashed[0]!r}, in which the dash may be a deletion or "
                "a missing allele. Write II, ID and DD for an indel, or NA for a missing call."
            )
        return self.split(pairs, self.halves([not pair for pair in pairs]))

    def split(self, pairs: Sequence[tuple[str, ...]], halves: int) -> list[Calls]:
        """One variant for each allele but the commonest, given each used code's two alleles."""
        copies: Counter[str] = Counter()
        for pair, people in zip(pairs, self.tally.tolist(), strict=True):
            for allele in pair:
                copies[allele] += people
        if len(copies) > MOST_ALLELES:
            raise InputError(
                f"Marker {self.name!r} is multi-allelic, with {len(copies)} alleles "
                f"({examples(sorted(copies))}); a SNP has at most {MOST_ALLELES}. Remove such "
                "markers, or recode them as counts of one allele."
            )
        ranked = sorted(copies, key=lambda allele: (-copies[allele], allele))
        minors: Sequence[str | None] = ranked[1:] or [None]
        return [
            Calls(
                self.name,
                np.array([p.count(minor) if p else -1 for p in pairs], np.int8).take(self.codes),
                minor,
                ranked[0] if ranked else None,
                halves=halves,
            )
            for minor in minors
        ]


def coded_columns(columns: Sequence[pl.Series], threads: int | None) -> Iterator[Column]:
    """Codes whole blocks at once: Polars takes longer to start on a column than to read it."""
    block = max(1, BLOCK_CELLS // len(columns[0])) if columns else 1
    for first in range(0, len(columns), block):
        part, by_type = columns[first : first + block], defaultdict(list)
        for column in part:
            by_type[column.dtype].append(column)
        coded = {c.name: c for alike in by_type.values() for c in _coded(alike, threads)}
        yield from (coded[column.name] for column in part)


def _coded(columns: Sequence[pl.Series], threads: int | None) -> Iterator[Column]:
    cells, length = pl.concat(columns), len(columns[0])
    keys = cells.hash().to_numpy()
    codes, distinct = _core.formats.number_cells(Task("Reading calls", threads), keys, length)
    owners, places, tally = distinct.T
    _, firsts, used = np.unique(keys[places], return_index=True, return_inverse=True)
    spellings = Spellings.of(cells.gather(places[firsts]).cast(pl.String))
    edges = pairwise(np.searchsorted(owners, np.arange(len(columns) + 1)).tolist())
    for column, row, (start, end) in zip(columns, codes.reshape(-1, length), edges, strict=True):
        yield Column(column.name, row, spellings, used[start:end], tally[start:end])


def paired_calls(name: str, first: Column, second: Column) -> list[Calls] | None:
    """A marker in two columns, one for each allele; None if these are no such columns."""
    if max(len(first.used), len(second.used)) > MOST_SPELLINGS:
        return None
    alleles = [[word.removesuffix(".0") for word in side.words()] for side in (first, second)]
    alleles = [["" if w in NO_ALLELE or w in NO_CALL else w for w in side] for side in alleles]
    if not all(re.fullmatch(r"[ACGT]*|[A-Z]|\d+", word) for side in alleles for word in side):
        return None
    codes = first.codes * len(second.used) + second.codes
    tally = np.bincount(codes, minlength=len(first.used) * len(second.used))
    both = Column(name, codes, first.spellings, np.arange(len(tally)), tally)
    pairs = list(zip(product(*alleles), tally.tolist(), strict=True))
    halves = sum(people for pair, people in pairs if any(pair) and not all(pair))
    return both.split([pair if people and all(pair) else () for pair, people in pairs], halves)
