"""Strata, as users give them."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.io.tables.reader import read_table

MOST_STRATA = 200


def stratum_numbers(cohort: Cohort, strata: Any) -> NDArray[np.int64]:
    """From a column's name, or a table of IDs and one more column. Whoever is alone in a stratum,
    or has none, joins one stratum of the rest."""
    strata = read_table(strata) if isinstance(strata, PathLike) else strata
    groups = cohort.with_groups(strata).groups
    assert groups is not None
    is_alone = np.bincount(groups)[groups] == 1
    numbers = np.unique(np.where(is_alone, -1, groups), return_inverse=True)[1]
    if 2 * is_alone.sum() > len(groups) or numbers.max() >= MOST_STRATA:
        raise InputError(
            f"strata must put most people in up to {MOST_STRATA} groups, such as ancestries. It "
            f"has {len(np.unique(groups[~is_alone])):,}, and leaves {is_alone.sum():,} alone."
        )
    outcome = cohort.samples["outcome"]
    cases, controls = (
        np.unique(numbers[(outcome == value).fill_null(False).to_numpy()])
        for value in (True, False)
    )
    if len(cases) == len(controls) == 1 and cases != controls:
        raise InputError(
            "These strata are the cases and the controls, and a filter that looks at outcomes "
            "must run inside the folds: use genoprofile.Filtered(method, control_hwe_p=1e-6)."
        )
    return numbers.astype(np.int64)
