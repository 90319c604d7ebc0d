"""How well scores separate cases from controls. Higher means case, and ties count half."""

import math
from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.stats.arrays import Flags, Floats

PARTIAL_LIMIT = 0.1
Z_95 = NormalDist().inv_cdf(0.975)


def placements(scores: Floats, is_case: Flags) -> Floats:
    """Each person's share of the other class that they are ranked rightly against."""
    return _core.stats.placements(
        np.ascontiguousarray(scores, np.float64), np.ascontiguousarray(is_case)
    )


def auc(scores: Floats, is_case: Flags) -> float:
    return float(placements(scores, is_case)[is_case].mean())


def delong_variance(
    placed: Floats, is_case: Flags, groups: NDArray[np.int64] | None = None
) -> float:
    """The variance of an AUC from placements, or of a gain from the differences of two sets.

    Relatives do not vary apart, so the deviations within each of the `groups` are summed first.
    """
    group = np.arange(len(placed)) if groups is None else np.unique(groups, return_inverse=True)[1]
    deviations = np.empty(len(placed))
    for members in is_case, ~is_case:
        units = np.count_nonzero(np.bincount(group[members]))
        if units < 2:
            return math.inf
        spread = placed[members] - placed[members].mean()
        deviations[members] = spread / members.sum() * math.sqrt(units / (units - 1))
    return float((np.bincount(group, deviations) ** 2).sum())


def roc_curve(scores: Floats, is_case: Flags) -> pl.DataFrame:
    levels, level = np.unique(-scores, return_inverse=True)

    def rate(members: Flags) -> Floats:
        reached = np.bincount(level[members], minlength=len(levels)).cumsum()
        return np.concatenate([[0.0], reached / members.sum()])

    return pl.DataFrame(
        {"false_positive_rate": rate(~is_case), "true_positive_rate": rate(is_case)}
    )


def partial_auc(scores: Floats, is_case: Flags) -> float:
    """The raw area at false-positive rates up to 0.1; chance gives 0.005."""
    false, true = roc_curve(scores, is_case).to_numpy().T
    inside = int(np.searchsorted(false, PARTIAL_LIMIT, side="right"))
    edge = np.interp(PARTIAL_LIMIT, false[inside - 1 : inside + 1], true[inside - 1 : inside + 1])
    return float(
        np.trapezoid(np.append(true[:inside], edge), np.append(false[:inside], PARTIAL_LIMIT))
    )
