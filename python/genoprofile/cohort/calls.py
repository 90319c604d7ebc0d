"""Genotypes as tables write them: counts, dosages, letters, or two columns of alleles."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.cohort.cells import MISSING_WORDS, numbers
from genoprofile.cohort.genotypes import Source
from genoprofile.display import counted
from genoprofile.errors import InputError, examples

if TYPE_CHECKING:
    from genoprofile._core.formats import Rows

HARD_CALL_THRESHOLD = 0.1
MOST_ALLELES = 4
MOST_SPELLINGS = 64
BLOCK_CELLS = 4_000_000
_NO_ALLELE = {"", "0", ".", "-", "N", "?", "NA", "-9"}
_NO_CALL = {*(word.upper() for word in MISSING_WORDS), "00", "--", "-9", "-1", "NC", "NOCALL"}
_ALPHABETS = [re.compile(letters) for letters in ("[ACGT]+", "[AB]", "[ID]")]


@dataclass(frozen=True, eq=False)
class Calls:
    """One variant of a table."""

    name: str
    counts: NDArray[np.int8]
    effect_allele: str | None = None
    other_allele: str | None = None
    uncertain: int = 0  # dosages too far from a whole number


def packed(rows: "Rows", threshold: float) -> tuple[Source, list[str]]:
    """The genotypes, and notes on the calls that they could not hold."""
    source, counts = rows.finish()
    causes = [
        ("half call", ""),
        ("polyploid call", ""),
        ("uncertain call", f" (hard_call_threshold={threshold:g})"),
    ]
    notes = [
        f"{counted(count, kind)} set to missing{why}."
        for count, (kind, why) in zip(counts, causes, strict=True)
        if count
    ]
    return Source(source), notes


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
        is_missing = words.is_in(_NO_CALL) | (first == ".") | (second == ".")
        dosages = np.where((values >= 0) & (values <= 2), values, np.inf)
        dosages[is_missing.fill_null(False).to_numpy() | np.isin(values, [-1, -9])] = np.nan
        return cls(words.to_list(), dosages)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    codes: NDArray[np.integer]  # for each person, a place in `spellings`
    spellings: Spellings
    used: NDArray[np.intp]  # the codes that occur
    tally: NDArray[np.intp]  # how often each does

    def words(self) -> list[str]:
        return [self.spellings.words[code] for code in self.used]

    def stray(self) -> str | None:
        """A cell that is no count or dosage."""
        strays = self.used[np.isinf(self.spellings.dosages[self.used])]
        return self.spellings.words[strays[0]] if len(strays) else None

    def as_counts(self, threshold: float) -> Calls | None:
        dosages = self.spellings.dosages[self.used]
        if np.isinf(dosages).any():
            return None
        counts = _core.formats.hard_calls(dosages.astype(np.float32), threshold)
        lost = int(self.tally[counts < -1].sum())
        return Calls(self.name, self._spread(counts), uncertain=lost)

    def as_letters(self) -> list[Calls] | None:
        if len(self.used) > MOST_SPELLINGS:
            return None
        pairs = [_alleles(word) for word in self.words()]
        if None in pairs:
            return None
        known = [pair for pair in pairs if pair is not None]
        alleles = {allele for pair in known for allele in pair}
        if not alleles or not any(all(map(a.fullmatch, alleles)) for a in _ALPHABETS):
            return None
        is_haploid = all(len(word) == 1 or word in _NO_CALL for word in self.words())
        if is_haploid and (len(alleles) > 2 or not alleles <= set("ACGT")):
            return None
        return self.split(known)

    def split(self, pairs: Sequence[tuple[str, ...]]) -> list[Calls]:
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
                self._spread(np.array([p.count(minor) if p else -1 for p in pairs], np.int8)),
                minor,
                ranked[0] if ranked else None,
            )
            for minor in minors
        ]

    def _spread(self, counts: NDArray[np.int8]) -> NDArray[np.int8]:
        table = np.empty(self.used[-1] + 1, dtype=np.int8)
        table[self.used] = counts
        return table.take(self.codes)


@cache
def _alleles(word: str) -> tuple[str, ...] | None:
    """Two alleles; none for a missing or half call; None for what is no genotype."""
    if word in _NO_CALL:
        return ()
    parts = re.split(r"\s*[/|:_]\s*|\s+", word)
    if len(parts) == 1:
        parts = [word, word] if len(word) == 1 else list(word)
    if len(parts) != 2:
        return None
    return () if _NO_ALLELE.intersection(parts) else tuple(parts)


def coded_columns(columns: Sequence[pl.Series]) -> Iterator[Column]:
    """Codes whole blocks at once: Polars takes longer to start on a column than to read it."""
    block = max(1, BLOCK_CELLS // len(columns[0])) if columns else 1
    for first in range(0, len(columns), block):
        part = columns[first : first + block]
        codes, spellings = _coded(part)
        for column, row in zip(part, codes.reshape(len(part), -1), strict=True):
            yield _tallied(column.name, row, spellings)


def _coded(columns: Sequence[pl.Series]) -> tuple[NDArray[np.integer], Spellings]:
    cells = pl.concat([c if c.dtype == pl.String else c.cast(pl.String) for c in columns])
    categories = pl.Categories.random()
    coded = cells.cast(pl.Categorical(categories))
    words = pl.Series([*categories, None], dtype=pl.String)
    return coded.to_physical().fill_null(len(words) - 1).to_numpy(), Spellings.of(words)


def _tallied(name: str, codes: NDArray[np.integer], spellings: Spellings) -> Column:
    tally = np.bincount(codes)
    used = tally.nonzero()[0]
    return Column(name, codes, spellings, used, tally[used])


def paired_calls(name: str, first: Column, second: Column) -> list[Calls] | None:
    """A marker in two columns, one for each allele; None if these are no such columns."""
    if max(len(first.used), len(second.used)) > MOST_SPELLINGS:
        return None
    alleles = [[word.removesuffix(".0") for word in side.words()] for side in (first, second)]
    alleles = [["" if w in _NO_ALLELE or w in _NO_CALL else w for w in side] for side in alleles]
    if not all(re.fullmatch(r"[ACGT]*|[A-Z]|\d+", word) for side in alleles for word in side):
        return None
    left, right = (np.searchsorted(side.used, side.codes) for side in (first, second))
    width = len(second.used)
    both = _tallied(name, left * width + right, first.spellings)
    pairs = [(alleles[0][code // width], alleles[1][code % width]) for code in both.used]
    return both.split([pair if all(pair) else () for pair in pairs])
