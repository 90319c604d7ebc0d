"""95% intervals."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from genoprofile.stats.arrays import Floats

type Interval = tuple[float, float]

Z_95 = NormalDist().inv_cdf(0.975)
MANY_DEGREES = 40


def critical_value(freedom: float) -> float:
    """Student's, where the variance rests on few people."""
    if freedom >= MANY_DEGREES:
        return Z_95
    from scipy.special import stdtrit

    return float(stdtrit(max(freedom, 1), 0.975))


def clustered_variance(influences: Floats, groups: NDArray[np.int64] | None) -> float:
    """Relatives do not vary apart, so the influences within each group are summed first."""
    if groups is None:
        return float((influences**2).sum())
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], influences)
    if len(sums) < 2:
        return math.inf
    return float((sums**2).sum() * len(sums) / (len(sums) - 1) * (1 - 1 / len(groups)))


def logit_interval(share: float, margin: float) -> Interval:
    """Symmetric in log odds. Near 0 or 1, a high estimate comes with too small a variance."""
    centre, width = math.log(share / (1 - share)), margin / (share * (1 - share))
    return (1 + math.tanh((centre - width) / 2)) / 2, (1 + math.tanh((centre + width) / 2)) / 2


def correlation_interval(correlation: float, margin: float) -> Interval:
    """Symmetric on Fisher's scale."""
    if abs(correlation) >= 1:
        return correlation, correlation
    centre, width = math.atanh(correlation), margin / (1 - correlation**2)
    return math.tanh(centre - width), math.tanh(centre + width)


def wilson_interval(successes: float, trials: float) -> Interval:
    spread = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    centre, total = successes + Z_95**2 / 2, trials + Z_95**2
    return max((centre - spread) / total, 0.0), min((centre + spread) / total, 1.0)
