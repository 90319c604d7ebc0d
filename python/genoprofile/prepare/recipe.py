"""Runs the steps: once for those that use no outcome, and in every fit for those that do."""

from dataclasses import dataclass, replace

import numpy as np

from genoprofile.data import Cohort
from genoprofile.data.preparation import Preparation
from genoprofile.outcomes import Outcome
from genoprofile.stats.arrays import Rows


@dataclass(frozen=True, eq=False)
class Screening:
    kept: Rows  # the variants that a fit may use
    notes: tuple[str, ...] = ()


def prepared(cohort: Cohort, *, prepare: bool = True, threads: int | None = None) -> Cohort:
    """The cohort with its relatives grouped and its covariates added. Its views stay prepared."""
    if cohort.preparation:
        return cohort
    return replace(cohort, preparation=Preparation(is_bare=not prepare))


def screened(cohort: Cohort, outcome: Outcome, threads: int | None) -> Screening:
    """The steps that use the outcome, on one fit's training people."""
    return Screening(np.arange(cohort.shape[1]))
