"""The one splitter of samples into folds."""

import numpy as np
from numpy.typing import NDArray

from genoprofile.errors import InputError
from genoprofile.outcomes.base import Outcome
from genoprofile.runtime import checks


def assign_folds(
    outcome: Outcome,
    groups: NDArray[np.int64] | None,
    folds: int,
    *,
    seed: int,
    repeat: int = 0,
) -> NDArray[np.int64]:
    """Each sample's fold. Classes are spread evenly, and samples of one group stay together."""
    checks.whole("folds", folds, 2)
    if min(members.sum() for members in outcome.informative) < folds:
        raise InputError(
            f"{folds} folds need at least {outcome.least(folds)}, "
            f"and there are {outcome.describe()}."
        )
    strata = outcome.strata
    totals = np.bincount(strata)
    rng = np.random.default_rng([seed, repeat])
    _, group = np.unique(np.arange(len(outcome)) if groups is None else groups, return_inverse=True)
    sizes = np.bincount(group)
    makeup = np.column_stack([np.bincount(group, strata == kind) for kind in range(len(totals))])
    filled = np.zeros((folds, len(totals)))
    fold_of_group = np.zeros(len(sizes), dtype=np.int64)

    # The largest groups go first, each to where its classes are scarcest.
    families = rng.permutation(np.flatnonzero(sizes > 1))
    for family in families[np.argsort(-sizes[families], kind="stable")]:
        lightest = int(np.argmin(filled @ (makeup[family] / totals.clip(1) ** 2)))
        fold_of_group[family] = lightest
        filled[lightest] += makeup[family]

    # Single people then take the lowest free places, which levels each class across the folds.
    for kind in reversed(range(len(totals))):
        singles = rng.permutation(np.flatnonzero((sizes == 1) & (makeup[:, kind] == 1)))
        emptiest_first = np.argsort(filled.sum(axis=1), kind="stable")
        depth = min(len(singles), int(makeup[:, kind].sum()) // folds + 1)
        places = filled[emptiest_first, kind] + np.arange(depth)[:, None]
        taken = emptiest_first[np.argsort(places, axis=None, kind="stable")[: len(singles)] % folds]
        fold_of_group[singles] = taken
        filled[:, kind] += np.bincount(taken, minlength=folds)

    fold = fold_of_group[group]
    if any(len(np.unique(fold[members])) < folds for members in outcome.informative):
        raise InputError(
            f"The groups cannot be spread over {folds} folds so that each has {outcome.least(1)}: "
            f"there are {len(sizes):,} groups, the largest of {sizes.max():,} people. "
            "Use fewer folds, or smaller groups."
        )
    return fold
