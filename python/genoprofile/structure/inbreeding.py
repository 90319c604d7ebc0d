"""The shortfall of heterozygotes that a whole genome shares, as in inbred lines and herds."""

import numpy as np

from genoprofile.data import Cohort
from genoprofile.data.ploidy import autosomal
from genoprofile.stats.arrays import Counts, Floats, ratio
from genoprofile.stats.sampling import spread_evenly

SURVEYED_VARIANTS, FEWEST_VARIANTS, FEWEST_EXPECTED = 512, 10, 3
# Two generations of selfing. Pooling the most distant of human populations gives about 0.15.
INBRED_LINES = 0.7


def expected_heterozygotes(counts: Counts) -> Floats:
    zero, one, two = (counts[..., copies].astype(np.float64) for copies in range(3))
    return ratio((one + 2 * two) * (one + 2 * zero), 2 * (zero + one + two))


def shortfall(counts: Counts) -> Floats:
    """F: the share of the expected heterozygotes that is lacking. Negative for an excess."""
    return 1 - ratio(counts[..., 1], expected_heterozygotes(counts))


def inbreeding(cohort: Cohort, threads: int | None) -> float:
    """The median F of common variants, if nine in ten of them share a third of it; otherwise 0."""
    rows = spread_evenly(np.flatnonzero(autosomal(cohort)), SURVEYED_VARIANTS)
    counts = cohort.genotypes.take_variants(rows).counts(threads)
    common = counts[expected_heterozygotes(counts) >= FEWEST_EXPECTED]
    if len(common) < FEWEST_VARIANTS:
        return 0.0
    low, median = np.quantile(shortfall(common), [0.1, 0.5])
    return float(median) if median > 0 and low > median / 3 else 0.0
