"""A linear model's weights, turned to a cohort's own rows and alleles."""

from dataclasses import dataclass

import numpy as np

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.models.linear import LinearScorer
from genoprofile.models.located import locate
from genoprofile.models.model import Model
from genoprofile.runtime import thread_count
from genoprofile.stats.arrays import Floats, Rows


@dataclass(frozen=True, eq=False)
class Overlay:
    rows: Rows  # of the cohort, rising
    contributions: Floats  # of 0, 1 and 2 copies of the cohort's allele, and of a missing call
    coverage: float


def on_cohort(model: Model, cohort: Cohort, threads: int | None = None) -> Overlay:
    """Where the model knows no frequency, a missing call adds the cohort's mean."""
    model = model.with_frequencies(cohort, threads=threads)
    if not isinstance(model.scorer, LinearScorer):
        raise InputError(f"This {model.method} model is not a sum of weights over variants.")
    located = next(locate([model], cohort, thread_count(threads)))
    found, amounts = (
        located.match.without_uncalled(threads),
        located.contributions(model, model.scorer),
    )
    amounts = np.where(found.swapped[:, None], amounts[:, [2, 1, 0, 3]], amounts)
    rows, places = np.unique(found.index[found.index >= 0], return_inverse=True)
    contributions = np.zeros((len(rows), 4))
    np.add.at(contributions, places, amounts[found.index >= 0])
    return Overlay(rows, contributions, found.coverage)
