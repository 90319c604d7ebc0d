"""P-values, and their correction for many tests."""

import numpy as np
from numpy.typing import ArrayLike

from genoprofile import _core
from genoprofile.stats.arrays import Floats


def chi_square_tail(statistics: Floats, df: ArrayLike) -> Floats:
    """-log10 of the p-values."""
    degrees = np.broadcast_to(df, statistics.shape).astype(np.uint32)
    return _core.association.chi_square_tail(statistics, degrees)


def p_values(neg_log10_p: Floats) -> Floats:
    return np.asarray(np.exp(-np.log(10) * neg_log10_p))


def q_values(p_values: Floats) -> Floats:
    """Benjamini-Hochberg false discovery rates. NaN stays NaN, and is not counted as a test."""
    tested = np.flatnonzero(~np.isnan(p_values))
    order = tested[np.argsort(p_values[tested])]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    rates = np.full(len(p_values), np.nan)
    rates[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return rates
