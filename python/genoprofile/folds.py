"""The one splitter of samples into folds."""

import numpy as np
from numpy.typing import NDArray

from genoprofile import checks
from genoprofile.errors import InputError


def assign_folds(
    is_case: NDArray[np.bool],
    groups: NDArray[np.int64] | None,
    folds: int,
    *,
    seed: int,
    repeat: int = 0,
) -> NDArray[np.int64]:
    """Each sample's fold. Classes are spread evenly, and samples of one group stay together."""
    checks.whole("folds", folds, 2)
    cases, controls = int(is_case.sum()), int((~is_case).sum())
    if min(cases, controls) < folds:
        raise InputError(
            f"{folds} folds need at least {folds} cases and {folds} controls, "
            f"and there are {cases} and {controls}."
        )
    rng = np.random.default_rng([seed, repeat])
    _, group = np.unique(np.arange(len(is_case)) if groups is None else groups, return_inverse=True)
    sizes = np.bincount(group)
    makeup = np.column_stack([np.bincount(group, ~is_case), np.bincount(group, is_case)])
    filled = np.zeros((folds, 2))
    fold_of_group = np.zeros(len(sizes), dtype=np.int64)

    # The largest groups go first, each to where its classes are scarcest.
    families = rng.permutation(np.flatnonzero(sizes > 1))
    for family in families[np.argsort(-sizes[families], kind="stable")]:
        fold = int(np.argmin(filled @ (makeup[family] / np.array([controls, cases]) ** 2)))
        fold_of_group[family] = fold
        filled[fold] += makeup[family]

    # Single people then take the lowest free places, which levels each class across the folds.
    for kind in (1, 0):
        singles = rng.permutation(np.flatnonzero((sizes == 1) & (makeup[:, kind] == 1)))
        emptiest_first = np.argsort(filled.sum(axis=1), kind="stable")
        depth = min(len(singles), int(makeup[:, kind].sum()) // folds + 1)
        places = filled[emptiest_first, kind] + np.arange(depth)[:, None]
        taken = emptiest_first[np.argsort(places, axis=None, kind="stable")[: len(singles)] % folds]
        fold_of_group[singles] = taken
        filled[:, kind] += np.bincount(taken, minlength=folds)

    if not filled.all():
        raise InputError(
            f"The groups cannot be spread over {folds} folds so that each has cases and controls: "
            f"there are {len(sizes):,} groups, the largest of {sizes.max():,} people. "
            "Use fewer folds, or smaller groups."
        )
    return fold_of_group[group]
