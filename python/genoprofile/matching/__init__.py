"""Finds a model's variants in a cohort."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort, Genotypes
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.genotypes import ABSENT
from genoprofile.errors import InputError, examples, warn
from genoprofile.matching import strand
from genoprofile.matching.candidates import candidates, is_palindromic
from genoprofile.runtime.display import Summarized, counted

MIN_COVERAGE = 0.75
# A flip that rests on one allele may as well be a third allele, unless flips are this common.
COMMON_FLIPS = 0.05
FOUND = [
    "matched", "strand flipped", "strand from other variants", "settled by frequency",
    "alleles not named",
]  # fmt: skip
LOST = [
    "absent", "other alleles", "several candidates", "strand unknown", "counted allele unknown",
    "no calls", "cannot be scored",
]  # fmt: skip
STATUSES = [*FOUND, *LOST]
_STATUS_OF_FIT = {
    "direct": "matched",
    "assumed": "matched",
    "flipped": "strand flipped",
    "either": "strand unknown",
    "unnamed": "counted allele unknown",
    "several": "several candidates",
    "none": "other alleles",
}


@dataclass(frozen=True, eq=False, repr=False)
class Match(Summarized):
    """For each wanted variant, its row in the cohort (-1 if absent), and whether it is swapped."""

    index: NDArray[np.int64]
    swapped: NDArray[np.bool]
    genotypes: Genotypes  # the wanted variants, in order, counting the wanted effect allele
    table: pl.DataFrame  # the variant columns, `status`, `swapped`, `share` and `cohort_id`
    coverage: float
    causes: tuple[str, ...] = ()

    @property
    def summary(self) -> pl.DataFrame:
        """For each status, the number of variants and their share of the weight."""
        totals = self.table.group_by("status").agg(variants=pl.len(), share=pl.sum("share"))
        return totals.sort(pl.col("status").cast(pl.Enum(STATUSES)))

    def require(self, min_coverage: float) -> None:
        """Refuses a coverage under the limit, and warns of any loss or doubt above it.

        Variants with no calls are no ground for refusal: that would depend on who else is scored.
        """
        is_short = self.coverage < min_coverage - 1e-12
        uncalled = self.table.filter(status="no calls")["share"].sum() if is_short else 0
        if self.coverage + float(uncalled) < min_coverage - 1e-12:
            raise InputError(
                f"{self._report()} The least coverage allowed is {min_coverage:g}: lower "
                "min_coverage= (--min-coverage) to score all the same."
            )
        if self.causes or self.coverage < 1 - 1e-12:
            warn(self._report())

    def _report(self) -> str:
        lost = self.summary.filter(pl.col("status").is_in(LOST)).iter_rows()
        losses = [
            f"{status.capitalize()}: {count:,} ({share:.1%} of the weight), such as "
            f"{examples(self.table.filter(status=status)['variant_id'], 3)}."
            for status, count, share in lost
        ]
        return " ".join([*self._summary(), *losses])

    def _summary(self) -> list[str]:
        found = f"{np.count_nonzero(self.index >= 0):,} of {counted(len(self.index), 'variant')}"
        return [f"The cohort covers {self.coverage:.1%} of the weight, with {found}.", *self.causes]

    def _preview(self) -> pl.DataFrame:
        return self.summary


@dataclass
class _Pairing:
    index: NDArray[np.int64]
    swapped: NDArray[np.bool]
    status: NDArray[np.uint8]  # places in STATUSES
    causes: list[str]

    def having(self, status: str) -> NDArray[np.intp]:
        return np.flatnonzero(self.status == STATUSES.index(status))

    def settle(self, rows: NDArray[np.intp], status: str, swap: NDArray[np.bool] | bool) -> None:
        self.status[rows] = STATUSES.index(status)
        self.swapped[rows] ^= swap


def match(
    wanted: pl.DataFrame,
    cohort: Cohort,
    *,
    weights: NDArray[np.float64] | None = None,
    guides: pl.DataFrame | None = None,
    threads: int | None = None,
) -> Match:
    """`wanted` has the variant columns, and may have the effect allele's `frequency`.

    `guides` are further variants from the same source as `wanted`, which help to show the strand.
    """
    if not isinstance(cohort, Cohort):
        raise InputError(
            f"A Cohort is needed, not a {type(cohort).__name__}. Make one with genoprofile.read, "
            "Cohort.from_frame or Cohort.from_numpy."
        )
    count, tables = len(wanted), [wanted] if guides is None else [wanted, guides]
    pairing = _identical(tables, cohort.variants) or _searched(tables, cohort, threads)
    status = pairing.status[:count]
    if "usable" in wanted:
        status[~wanted["usable"].to_numpy()] = STATUSES.index("cannot be scored")
    if len(cohort.samples) >= strand.FEWEST_CALLS:
        rows = np.flatnonzero(status < len(FOUND))
        status[_uncalled(cohort.genotypes, pairing.index, rows, threads)] = STATUSES.index(
            "no calls"
        )
    is_found = status < len(FOUND)
    index = np.where(is_found, pairing.index[:count], ABSENT)
    swapped = pairing.swapped[:count] & is_found
    shares = np.ones(count) if weights is None or not weights.any() else np.abs(weights)
    shares = shares / shares.sum()
    table = wanted.select(VARIANT_COLUMNS).with_columns(
        status=pl.Series(STATUSES).gather(status),
        swapped=swapped,
        share=shares,
        cohort_id=cohort.variants["variant_id"].gather(
            pl.Series(index).set(pl.Series(~is_found), None)
        ),
    )
    coverage = 1.0 if is_found.all() else float(shares[is_found].sum())
    genotypes = cohort.genotypes.take_variants(index, swapped)
    return Match(index, swapped, genotypes, table, coverage, tuple(pairing.causes))


def _uncalled(
    genotypes: Genotypes, index: NDArray[np.int64], rows: NDArray[np.intp], threads: int | None
) -> NDArray[np.intp]:
    """The rows whose variants failed in everyone. The first few people clear nearly all others."""
    for people in (genotypes.take_samples(np.arange(min(64, genotypes.shape[0]))), genotypes):
        if len(rows):
            rows = rows[people.take_variants(index[rows]).counts(threads)[:, 3] == people.shape[0]]
    return rows


def _identical(tables: list[pl.DataFrame], present: pl.DataFrame) -> _Pairing | None:
    """The fast path of folds: every variant stands in the cohort exactly as it is wanted."""
    wanted, ids = pl.concat(t.select(VARIANT_COLUMNS) for t in tables), present["variant_id"]
    if present.is_empty():
        return None
    if wanted["variant_id"].equals(ids):
        index = np.arange(len(ids))
    else:
        hashes, sought = ids.hash().to_frame("hash"), wanted["variant_id"].hash().to_frame("hash")
        rows = sought.join(hashes.with_row_index(), "hash", "left", maintain_order="left")["index"]
        if rows.has_nulls() or len(rows) != len(wanted):
            return None
        index = rows.cast(pl.Int64).to_numpy()
    if not present.select(VARIANT_COLUMNS)[index].equals(wanted):
        return None
    # A/T variants look unchanged after a flip and a swap, so some other variant must vouch.
    alleles = pl.col("effect_allele"), pl.col("other_allele")
    if len(wanted) and wanted.select(is_palindromic(*alleles).all()).item():
        return None
    count = len(wanted)
    return _Pairing(index, np.zeros(count, dtype=bool), np.zeros(count, dtype=np.uint8), [])


def _searched(tables: list[pl.DataFrame], cohort: Cohort, threads: int | None) -> _Pairing:
    unknown = pl.lit(None, pl.Float64).alias("frequency")
    wanted = pl.concat(
        t.select(
            *VARIANT_COLUMNS, pl.col("frequency").cast(pl.Float64) if "frequency" in t else unknown
        )
        for t in tables
    )
    pairs, is_other_build = candidates(wanted, cohort.variants)
    count, rows = len(wanted), pairs["row"].to_numpy()
    pairing = _Pairing(
        np.full(count, ABSENT),
        np.zeros(count, dtype=bool),
        np.full(count, STATUSES.index("absent"), dtype=np.uint8),
        [],
    )
    codes = {fit: STATUSES.index(status) for fit, status in _STATUS_OF_FIT.items()}
    pairing.index[rows], pairing.swapped[rows] = pairs["row_found"], pairs["swapped"]
    pairing.status[rows] = pairs["fit"].replace_strict(codes, return_dtype=pl.UInt8)

    direct, flipped = (int((pairs["fit"] == fit).sum()) for fit in ("direct", "flipped"))
    if flipped < COMMON_FLIPS * (direct + flipped):
        doubtful = pairs.filter(~pl.col("is_complete"), fit="flipped")["row"].to_numpy()
        pairing.settle(doubtful, "other alleles", False)
    frequencies = wanted["frequency"].to_numpy()

    def verdicts(rows: NDArray[np.intp]) -> NDArray[np.int64]:
        genotypes = cohort.genotypes.take_variants(pairing.index[rows], pairing.swapped[rows])
        return strand.by_frequency(genotypes, frequencies[rows], threads)

    if len(unsure := pairing.having("strand unknown")):
        shown = strand.shown_strand(direct, flipped)
        is_proven = shown and direct + flipped >= strand.ENOUGH_WITNESSES
        verdict = np.zeros(len(unsure), dtype=np.int64) if is_proven else verdicts(unsure)
        is_unchanged = not pairing.swapped[unsure].any() and pairs["has_name"].all()
        if direct + flipped == 0 and is_unchanged:
            shown = 1
        if shown and not (verdict == -shown).any():
            pairing.settle(unsure, "strand from other variants", shown < 0)
        else:
            pairing.settle(unsure[verdict != 0], "settled by frequency", verdict[verdict != 0] < 0)
    if len(unsure := pairing.having("counted allele unknown")):
        verdict = verdicts(unsure)
        if (verdict > 0).any() and not (verdict < 0).any():
            pairing.settle(unsure, "alleles not named", False)
        else:
            pairing.settle(unsure[verdict != 0], "settled by frequency", verdict[verdict != 0] < 0)
        pairing.causes.append(
            "Alleles are named on one side only, so frequencies had to show which is counted. "
            "Name them, as in a column rs1_A."
        )
    own = pairs.filter(pl.col("row") < len(tables[0]))
    pairing.causes += _causes(own, is_other_build, tables[0], cohort.variants)
    return pairing


def _causes(
    pairs: pl.DataFrame, is_other_build: bool, wanted: pl.DataFrame, present: pl.DataFrame
) -> list[str]:
    if is_other_build:
        return [
            "Equal IDs lie at other positions, so the cohort is probably on another genome build; "
            "variants were matched by ID and alleles alone."
        ]
    if 10 * len(pairs) >= len(wanted):
        return []

    def shown(variants: pl.DataFrame) -> str:
        place = pl.format(" at {}:{}", "chrom", "pos").fill_null("")
        return examples(variants.head(2).select(pl.col("variant_id") + place).to_series())

    return [
        f"Few IDs or positions are shared: {shown(wanted)} are sought, and the cohort has "
        f"{shown(present)}. Other chromosomes, or another genome build, may be the cause."
    ]
