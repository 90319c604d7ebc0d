"""The statistics of each variant, and the filters on them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.ploidy import allele_counts, allele_dosages, present_in_one_sex
from genoprofile.quality.removals import Removals
from genoprofile.stats.arrays import Counts, Flags, nullable, ratio
from genoprofile.structure.inbreeding import shortfall

# By default a variant goes only if it is under both limits.
RARE_FREQUENCY, RARE_COUNT = 0.01, 20


@dataclass(frozen=True)
class Limits:
    call_rate: float
    maf: float | None
    mac: float | None
    info: float

    def apply(self, table: pl.DataFrame, people: int, removals: Removals) -> None:
        """`table` is from `variant_statistics`."""
        rate, maf, mac, info = table["call_rate", "maf", "mac", "info"].to_numpy().T
        removals.remove(f"call rate under {self.call_rate:g}", rate < self.call_rate)
        if self.maf is not None:
            removals.remove(f"minor allele frequency under {self.maf:g}", maf < self.maf)
        if self.mac is not None:
            removals.remove(f"minor allele count under {self.mac:g}", mac < self.mac)
        if self.maf is None and self.mac is None:
            is_large = 2 * people * RARE_FREQUENCY > RARE_COUNT
            limit = f"count under {RARE_COUNT}" if is_large else f"frequency under {RARE_FREQUENCY}"
            removals.remove(f"minor allele {limit}", (maf < RARE_FREQUENCY) & (mac < RARE_COUNT))
        removals.remove(f"imputation quality under {self.info:g}", info < self.info)


def variant_statistics(cohort: Cohort, counts: Counts, threads: int) -> pl.DataFrame:
    everyone, info = np.ones((1, cohort.shape[0]), bool), np.full(len(counts), np.nan)
    if cohort.has_dosages:
        effect, total = allele_dosages(cohort, everyone, threads)
        moments = cohort.genotypes.moments(threads)
        info = ratio(moments.variances, moments.means * (1 - moments.means / 2))
    else:
        effect, total = allele_counts(cohort, counts[:, None], everyone, threads)
    # Rounded, so that a frequency right on the limit is judged alike for either allele.
    minor = np.minimum(effect, total - effect)[:, 0].round(6)
    called = cohort.shape[0] - counts[:, 3]
    call_rate = called / cohort.shape[0]
    for rows, people in present_in_one_sex(cohort):
        missing = cohort.genotypes.take_variants(rows).counts_within(people[None], threads)[:, 0, 3]
        call_rate[rows] = ratio(people.sum() - missing, people.sum())
    return cohort.variants.select(VARIANT_COLUMNS).with_columns(
        nullable(
            call_rate=call_rate,
            frequency=ratio(effect, total)[:, 0],
            maf=ratio(minor, total[:, 0]).round(14),
            mac=minor,
            info=info,
            heterozygosity=ratio(counts[:, 1], called),
        )
    )


def departs_by_rounding(cohort: Cohort, counts: Counts, table: pl.DataFrame, threads: int) -> Flags:
    """The likeliest calls of an imputed variant miss equilibrium by as much as it is uncertain."""
    if not cohort.has_dosages:
        return np.zeros(len(counts), bool)
    one, two, called = counts[:, 1], counts[:, 2], counts[:, :3].sum(axis=1)
    of_calls = ratio(one + 4.0 * two, called) - ratio(one + 2.0 * two, called) ** 2
    is_imputed = np.abs(cohort.genotypes.moments(threads).variances - of_calls) > 1e-4
    return np.asarray(is_imputed & (np.abs(shortfall(counts)) <= 1 - table["info"].to_numpy()))
