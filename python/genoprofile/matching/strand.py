"""Settles which allele a cohort counts, where the alleles' names do not."""

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Genotypes

AGREEMENT = 0.98
ENOUGH_WITNESSES = 10
MOST_MINOR_FREQUENCY = 0.4
FEWEST_CALLS = 20
LEAST_LOG_ODDS = np.log(1e4)
COMMON_FLIPS = 0.05
# Far above the share of sites that have a third allele.
COMMON_DOUBTFUL_FLIPS = 0.2


def are_flips_common(direct: int, sure: int, doubtful: int) -> bool:
    """A doubtful flip rests on one allele, which may as well be a third allele of the site."""
    total = direct + sure + doubtful
    is_many = doubtful >= max(ENOUGH_WITNESSES, COMMON_DOUBTFUL_FLIPS * total)
    return sure >= max(1, COMMON_FLIPS * total) or is_many or (doubtful >= 3 and not direct)


def shown_strand(direct: int, flipped: int) -> int:
    """1 if the variants that show a strand are on the same one, -1 if on the other, else 0."""
    if max(direct, flipped) < max(1, AGREEMENT * (direct + flipped)):
        return 0
    return 1 if direct > flipped else -1


def by_frequency(
    genotypes: Genotypes, expected: NDArray[np.float64], threads: int | None
) -> NDArray[np.int64]:
    """1 where the genotypes count the expected allele, -1 where the other, and 0 if unclear."""
    moments = genotypes.moments(threads)
    calls, seen = moments.called, moments.frequencies
    bounded = np.clip(expected, 0.01, 0.99)
    log_odds = 2 * calls * (2 * seen - 1) * np.log(bounded / (1 - bounded))
    is_lopsided = np.minimum(abs(seen - 0.5), abs(expected - 0.5)) >= 0.5 - MOST_MINOR_FREQUENCY
    is_clear = is_lopsided & (calls >= FEWEST_CALLS) & (abs(log_odds) >= LEAST_LOG_ODDS)
    return np.where(is_clear, np.sign(log_odds), 0).astype(np.int64)
