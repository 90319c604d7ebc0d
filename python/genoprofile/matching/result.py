"""What matching found, and how much of a model that covers."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Genotypes
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.genotypes import ABSENT
from genoprofile.errors import InputError, examples, warn
from genoprofile.matching.strand import FEWEST_CALLS
from genoprofile.runtime.display import Summarized, counted
from genoprofile.stats.arrays import Flags, Floats

MIN_COVERAGE = 0.75


class Status(IntEnum):
    """Those before `ABSENT` are used."""

    MATCHED = 0
    STRAND_FLIPPED = auto()
    STRAND_FROM_OTHER_VARIANTS = auto()
    SETTLED_BY_FREQUENCY = auto()
    ALLELES_NOT_NAMED = auto()
    ABSENT = auto()
    OTHER_ALLELES = auto()
    SEVERAL_CANDIDATES = auto()
    STRAND_UNKNOWN = auto()
    COUNTED_ALLELE_UNKNOWN = auto()
    NO_CALLS = auto()
    CANNOT_BE_SCORED = auto()


STATUSES = [status.name.lower().replace("_", " ") for status in Status]


@dataclass(frozen=True, eq=False, repr=False)
class Match(Summarized):
    """For each wanted variant, its row in the cohort (-1 if absent), and whether it is swapped."""

    index: NDArray[np.int64]
    swapped: Flags
    genotypes: Genotypes  # the wanted variants, in order, counting the wanted effect allele
    status: NDArray[np.uint8]
    weights: Floats | None
    wanted: pl.DataFrame
    present: pl.DataFrame  # the cohort's variants
    causes: tuple[str, ...] = ()

    @cached_property
    def shares(self) -> Floats:
        """Each variant's share of the weight."""
        is_even = self.weights is None or not self.weights.any()
        sizes = np.ones(len(self.index)) if is_even else np.abs(np.asarray(self.weights))
        return np.asarray(sizes / sizes.sum())

    @cached_property
    def coverage(self) -> float:
        """The share of the weight that was found."""
        is_found = self.index != ABSENT
        return 1.0 if is_found.all() else float(self.shares[is_found].sum())

    @cached_property
    def table(self) -> pl.DataFrame:
        """The variant columns, `status`, `swapped`, `share` and `cohort_id`."""
        return self.wanted.select(VARIANT_COLUMNS).with_columns(
            status=pl.Series(STATUSES).gather(self.status),
            swapped=self.swapped,
            share=self.shares,
            cohort_id=self.in_cohort("variant_id"),
        )

    @property
    def summary(self) -> pl.DataFrame:
        """For each status, the number of variants and their share of the weight."""
        counts, shares = np.bincount(self.status), np.bincount(self.status, self.shares)
        table = pl.DataFrame(
            {"status": STATUSES[: len(counts)], "variants": counts, "share": shares},
            {"status": pl.String, "variants": pl.UInt32, "share": pl.Float64},
        )
        return table.filter(counts > 0)

    def in_cohort(self, column: str) -> pl.Series:
        """What the cohort's table has for each wanted variant; null if it was not found."""
        return self.present[column].gather(pl.Series(self.index).replace(ABSENT, None))

    def without_uncalled(self, threads: int | None) -> Self:
        """Variants that failed in everyone cover nothing. A few people clear most of the rest."""
        rows, count = np.flatnonzero(self.index != ABSENT), self.genotypes.shape[0]
        if count < FEWEST_CALLS:
            return self
        for people in self.genotypes.take_samples(np.arange(min(64, count))), self.genotypes:
            rows = rows[people.take_variants(rows).counts(threads)[:, 3] == people.shape[0]]
            if not len(rows):
                return self
        index, swapped, status = self.index.copy(), self.swapped.copy(), self.status.copy()
        index[rows], swapped[rows], status[rows] = ABSENT, False, Status.NO_CALLS
        return replace(self, index=index, swapped=swapped, status=status)

    def refuse_under(self, min_coverage: float) -> None:
        """Variants with no calls do not count against it: they depend on who else is scored."""
        shortfall = min_coverage - self.coverage - 1e-12
        if shortfall > 0 and shortfall > self.shares[self.status == Status.NO_CALLS].sum():
            raise InputError(
                f"{self._report()} The least coverage allowed is {min_coverage:g}: lower "
                "min_coverage= (--min-coverage) to score all the same."
            )

    def require(self, min_coverage: float) -> None:
        """Refuses a coverage under the limit, and warns of any loss or doubt above it."""
        self.refuse_under(min_coverage)
        if self.causes or self.coverage < 1 - 1e-12:
            warn(self._report())

    def _report(self) -> str:
        lost = self.summary.filter(pl.col("status").is_in(STATUSES[Status.ABSENT :])).iter_rows()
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
