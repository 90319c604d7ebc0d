"""Finds each wanted variant's row in a cohort, and settles which allele that row counts."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.genotypes import ABSENT
from genoprofile.errors import examples
from genoprofile.matching import keys, strand
from genoprofile.matching.candidates import candidates
from genoprofile.matching.result import Status
from genoprofile.stats.arrays import Flags, Rows

_STATUS_OF_FIT = {
    "direct": Status.MATCHED,
    "assumed": Status.MATCHED,
    "flipped": Status.STRAND_FLIPPED,
    "either": Status.STRAND_UNKNOWN,
    "unnamed": Status.COUNTED_ALLELE_UNKNOWN,
    "several": Status.SEVERAL_CANDIDATES,
    "none": Status.OTHER_ALLELES,
}


@dataclass
class Pairing:
    index: NDArray[np.int64]
    swapped: Flags
    status: NDArray[np.uint8]
    causes: list[str] = field(default_factory=list)

    def having(self, status: Status) -> Rows:
        return np.flatnonzero(self.status == status)

    def settle(self, rows: Rows, status: Status, swap: Flags | bool = False) -> None:
        self.status[rows] = status
        self.swapped[rows] ^= swap


def paired(
    wanted: pl.DataFrame, guides: pl.DataFrame | None, cohort: Cohort, threads: int | None
) -> Pairing:
    """For the wanted variants, and then for the guides."""
    tables = [wanted] if guides is None else [wanted, guides]
    return _identical(tables, cohort.variants) or _searched(tables, cohort, threads)


def _identical(tables: list[pl.DataFrame], present: pl.DataFrame) -> Pairing | None:
    """The fast path of folds: every variant stands in the cohort exactly as it is wanted."""
    lacks = (tables[0][n].has_nulls() and not present[n].has_nulls() for n in VARIANT_COLUMNS)
    if present.is_empty() or "end" in present or any(lacks):
        return None
    wanted, ids = pl.concat(table[VARIANT_COLUMNS] for table in tables), present["variant_id"]
    if wanted["variant_id"].equals(ids):
        index = np.arange(len(ids))
    else:
        hashes, sought = ids.hash().to_frame("hash"), wanted["variant_id"].hash().to_frame("hash")
        rows = sought.join(hashes.with_row_index(), "hash", "left", maintain_order="left")["index"]
        if rows.has_nulls() or len(rows) != len(wanted):
            return None
        index = rows.cast(pl.Int64).to_numpy()
    if not present[index, VARIANT_COLUMNS].equals(wanted):
        return None
    # A/T variants look unchanged after a flip and a swap, so some other variant must vouch.
    is_unsure = keys.is_palindromic(keys.EFFECT, keys.OTHER).all()
    if "ref_allele" in tables[0]:  # a published indel may be the mirror image of the cohort's
        is_unsure |= keys.is_indel(keys.EFFECT, keys.OTHER).any()
    if len(wanted) and wanted.select(is_unsure).item():
        return None
    return Pairing(index, np.zeros(len(index), dtype=bool), np.zeros(len(index), dtype=np.uint8))


def _searched(tables: list[pl.DataFrame], cohort: Cohort, threads: int | None) -> Pairing:
    kept = pl.selectors.by_name(*VARIANT_COLUMNS, "frequency", "ref_allele", require_all=False)
    wanted = pl.concat((table.select(kept) for table in tables), how="diagonal_relaxed")
    pairs, is_other_build = candidates(wanted, cohort.variants, cohort.autosomes)
    count, rows = len(wanted), pairs["row"].to_numpy()
    absent = np.full(count, Status.ABSENT, dtype=np.uint8)
    pairing = Pairing(np.full(count, ABSENT), np.zeros(count, dtype=bool), absent)
    codes = {fit: int(status) for fit, status in _STATUS_OF_FIT.items()}
    pairing.index[rows], pairing.swapped[rows] = pairs["row_found"], pairs["swapped"]
    pairing.status[rows] = pairs["fit"].replace_strict(codes, return_dtype=pl.UInt8)

    # Programs that turn SNPs to the other strand leave indels as they are, so those show nothing.
    direct = int(((pairs["fit"] == "direct") & ~pairs["is_indel"]).sum())
    flips = pairs.filter(fit="flipped")
    doubtful, flipped = flips.filter(~pl.col("is_complete"))["row"].to_numpy(), len(flips)
    if not strand.are_flips_common(direct, flipped - len(doubtful), len(doubtful)):
        pairing.settle(doubtful, Status.OTHER_ALLELES)
        flipped -= len(doubtful)
    frequencies = np.full(count, np.nan)
    if "frequency" in wanted:
        frequencies = wanted["frequency"].cast(pl.Float64).to_numpy()

    def signs(rows: Rows) -> NDArray[np.int64]:
        genotypes = cohort.genotypes.take_variants(pairing.index[rows], pairing.swapped[rows])
        return strand.by_frequency(genotypes, frequencies[rows], threads)

    if len(unsure := pairing.having(Status.STRAND_UNKNOWN)):
        shown = strand.shown_strand(direct, flipped)
        is_proven = shown and direct + flipped >= strand.ENOUGH_WITNESSES
        sign = np.zeros(len(unsure), dtype=np.int64) if is_proven else signs(unsure)
        is_unchanged = not pairing.swapped[unsure].any() and pairs["has_name"].all()
        if direct + flipped == 0 and is_unchanged:
            shown = 1
        if shown and not (sign == -shown).any():
            pairing.settle(unsure, Status.STRAND_FROM_OTHER_VARIANTS, shown < 0)
        else:
            pairing.settle(unsure[sign != 0], Status.SETTLED_BY_FREQUENCY, sign[sign != 0] < 0)
    if len(unsure := pairing.having(Status.COUNTED_ALLELE_UNKNOWN)):
        # A table of letters shows no alleles where nobody is called.
        called = cohort.genotypes.take_variants(pairing.index[unsure]).moments(threads).called
        pairing.settle(unsure[called == 0], Status.NO_CALLS)
    if len(unsure := pairing.having(Status.COUNTED_ALLELE_UNKNOWN)):
        sign = signs(unsure)
        if (sign > 0).any() and not (sign < 0).any():
            pairing.settle(unsure, Status.ALLELES_NOT_NAMED)
        else:
            pairing.settle(unsure[sign != 0], Status.SETTLED_BY_FREQUENCY, sign[sign != 0] < 0)
        pairing.causes.append(
            "Alleles are named on one side only, so frequencies had to show which is counted. "
            "Name them, as in a column rs1_A."
        )
    if is_other_build:
        pairing.causes.append(
            "Equal IDs lie at other positions, so the cohort is probably on another genome build; "
            "variants were matched by ID and alleles alone."
        )
    elif 10 * (rows < len(tables[0])).sum() < len(tables[0]):
        pairing.causes.append(
            f"Few IDs or positions are shared: {_shown(tables[0])} are sought, and the cohort has "
            f"{_shown(cohort.variants)}. Other chromosomes, or another genome build, may be the "
            "cause; a chain file lifts a model to another build (chain=, --chain)."
        )
    return pairing


def _shown(variants: pl.DataFrame) -> str:
    place = pl.format(" at {}:{}", "chrom", "pos").fill_null("")
    return examples(variants.head(2).select(pl.col("variant_id") + place).to_series())
