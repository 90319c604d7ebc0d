"""How well scores separate cases from controls. Higher means case, and ties count half."""

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.stats.arrays import Flags, Floats

PARTIAL_LIMIT = 0.1


def placements(scores: Floats, is_case: Flags) -> Floats:
    """Each person's share of the other class that they are ranked rightly against."""
    return _core.stats.placements(
        np.ascontiguousarray(scores, np.float64), np.ascontiguousarray(is_case)
    )


def auc(scores: Floats, is_case: Flags) -> float:
    return float(placements(scores, is_case)[is_case].mean())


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
