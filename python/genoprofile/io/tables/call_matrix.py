"""The cells of a table with a row for each variant and a column for each person."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Source
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.calls import Spellings, packed, refuse_centred
from genoprofile.io.tables.letters import MOST_SPELLINGS, is_genotype, is_half, letter_alleles

# HapMap files may write a heterozygote as one letter.
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
_ALLELE_COLUMNS = ["effect_allele", "other_allele"]


@dataclass(frozen=True, eq=False)
class CallMatrix:
    names: list[str]  # of the people
    codes: NDArray[np.uint32]  # variants x people: a place in `spellings`
    spellings: Spellings
    origin: str
    unused: Sequence[str] = ()

    @classmethod
    def of(cls, columns: Sequence[pl.Series], origin: str) -> Self:
        """Leaves out the columns in which most cells are no calls."""
        flat = [
            c.cast(pl.String) for c in columns if not (c.dtype.is_nested() or c.dtype == pl.Binary)
        ]
        if not flat:
            raise InputError(f"{origin} has a row for each variant, but no genotypes.")
        cells = pl.concat(flat).fill_null("")
        # An Illumina matrix may give each call its score, as in AG|0.87.
        if cells.head(100).str.contains(r"^[A-Z\-]{2}\|").any():
            cells = cells.str.replace(r"\|.*", "")
        distinct = cells.unique(maintain_order=True)
        codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32).to_numpy()
        codes = codes.reshape(len(flat), -1)
        spellings = Spellings.of(distinct.str.strip_chars().str.to_uppercase().replace(_IUPAC))
        is_call = ~np.isinf(spellings.dosages)
        is_call[~is_call] = [is_genotype(spellings.words[at]) for at in np.flatnonzero(~is_call)]
        is_person = 2 * is_call[codes].sum(axis=1) >= codes.shape[1]
        names = pl.Series([column.name for column in flat])
        if not is_person.any():
            raise InputError(
                f"{origin} has a row for each variant, but no genotypes: none of its other columns "
                f"({examples(names, 8)}) holds calls such as 0, 1 and 2, or AG."
            )
        people, unused = (names.filter(marks).to_list() for marks in (is_person, ~is_person))
        return cls(people, np.ascontiguousarray(codes[is_person].T), spellings, origin, unused)

    def read(
        self, variants: pl.DataFrame, threshold: float | None
    ) -> tuple[Source, pl.DataFrame, list[str]]:
        """The genotypes; the variants with their alleles, split where they have more than two."""
        dosages, rows = self.spellings.dosages, _core.formats.Rows(len(self.names))
        tally = np.bincount(self.codes.ravel(), minlength=len(dosages))
        used = [(at, self.spellings.words[at]) for at in np.flatnonzero(tally).tolist()]
        # Among letters, 0 is a missing call.
        if tally[np.isinf(dosages)].sum() > tally[np.isfinite(dosages) & (dosages > 0)].sum():
            variants = self._add_letters(rows, variants, used)
            halves = sum(int(tally[at]) for at, word in used if is_half(word))
        else:
            self._refuse(np.isinf(dosages), variants)
            values = dosages.astype(np.float32)
            if "-1" in dict(used).values():
                counts = _core.formats.hard_calls(values, 0.5)[self.codes]
                refuse_centred(list(counts), self.origin)
            if threshold is None:
                rows.add_dosages(values[self.codes].ravel())
            else:
                rows.add_calls(_core.formats.hard_calls(values, threshold)[self.codes].ravel())
            halves = sum(
                int(tally[at]) for at, word in used if np.isnan(values[at]) and is_half(word)
            )
        source, notes = packed(rows, threshold, halves)
        if self.unused:
            notes.append(f"Unused columns of {self.origin}: {examples(self.unused, 12)}.")
        return source, variants.drop("alleles", strict=False), notes

    def _refuse(self, is_stray: NDArray[np.bool], variants: pl.DataFrame) -> None:
        if len(strays := np.argwhere(is_stray[self.codes])):
            row, person = strays[0].tolist()
            raise InputError(
                f"{self.origin}: variant {variants['variant_id'][row]!r} holds "
                f"{self.spellings.words[self.codes[row, person]]!r} for {self.names[person]!r}, "
                "which is not a genotype like the others. Mend the cell, or write NA."
            )

    def _add_letters(
        self, rows: _core.formats.Rows, variants: pl.DataFrame, used: Sequence[tuple[int, str]]
    ) -> pl.DataFrame:
        """Counts each allele but the reference; where the table names none, but the commonest."""
        is_stray = np.zeros(len(self.spellings.words), bool)
        is_stray[[at for at, word in used if not is_genotype(word)]] = True
        self._refuse(is_stray, variants)
        pairs = {at: letter_alleles(word) or () for at, word in used}
        alleles = sorted({*"ACGT", *(allele for pair in pairs.values() for allele in pair)})
        if len(alleles) > MOST_SPELLINGS:
            raise InputError(f"{self.origin} has {len(alleles):,} alleles. Write it as a VCF.")
        copies = np.full((len(alleles), len(is_stray)), -1, np.int8)
        for at, pair in pairs.items():
            copies[:, at] = [pair.count(allele) if pair else -1 for allele in alleles]
        totals = np.column_stack([each.clip(0)[self.codes].sum(axis=1) for each in copies])
        is_present, reference = totals > 0, totals.argmax(axis=1)
        other, effect = _declared(variants, alleles)
        is_declared = (np.arange(len(alleles)) == np.stack([other, effect])[..., None]).any(axis=0)
        # Calls on another strand than the declared alleles speak for themselves.
        is_trusted = (other >= 0) & (effect >= 0) & ~(is_present & ~is_declared).any(axis=1)
        is_present[is_trusted], reference[is_trusted] = is_declared[is_trusted], other[is_trusted]
        is_counted = is_present & (np.arange(len(alleles)) != reference[:, None])
        # One more column stands for the unseen allele of a variant that does not vary.
        source, counted = np.nonzero(np.column_stack([is_counted, ~is_counted.any(axis=1)]))
        copies = np.vstack([copies, copies[0].clip(max=0)])
        rows.add_calls(copies[counted[:, None], self.codes[source]].ravel())
        names = pl.Series([*alleles, None], dtype=pl.String)
        reference[~is_present.any(axis=1)] = len(alleles)
        return variants.select(pl.all().gather(source)).with_columns(
            effect_allele=names.gather(counted), other_allele=names.gather(reference[source])
        )


def _declared(variants: pl.DataFrame, alleles: list[str]) -> list[NDArray[np.int64]]:
    """The places of each variant's other and effect allele, as its row names them; else -1."""
    if "alleles" in variants:
        pattern = r"^\[?(\w+)[/|](\w+)\]?$"
        columns = [variants["alleles"].str.extract(pattern, group) for group in (1, 2)]
    elif all(name in variants for name in _ALLELE_COLUMNS):
        columns = [variants[name] for name in reversed(_ALLELE_COLUMNS)]
    else:
        return [np.full(len(variants), -1)] * 2
    places = {allele: place for place, allele in enumerate(alleles)}
    return [
        column.str.to_uppercase().replace_strict(places, default=-1).to_numpy()
        for column in columns
    ]
