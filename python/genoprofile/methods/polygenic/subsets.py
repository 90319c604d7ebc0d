"""Where a fit's people and variants lie in the cohort that it shares with other fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.columns import ID_COLUMNS
from genoprofile.methods.base import Fitted, Training
from genoprofile.stats.arrays import Rows


@dataclass(frozen=True, eq=False)
class Subset:
    """Only the genotypes and variants of `whole` may be read, never its outcomes."""

    training: Training
    whole: Cohort
    people: Rows
    variants: Rows

    @classmethod
    def alone(cls, training: Training) -> Self:
        people, variants = training.cohort.shape
        return cls(training, training.cohort, np.arange(people), np.arange(variants))

    @classmethod
    def of(cls, training: Training) -> Self:
        if (whole := training.whole) is None:
            return cls.alone(training)
        own, everyone = training.cohort, whole.samples.select(ID_COLUMNS).with_row_index()
        found = own.samples.select(ID_COLUMNS).join(
            everyone, ID_COLUMNS, nulls_equal=True, maintain_order="left"
        )
        people = found["index"].to_numpy().astype(np.intp)
        variants = _places(own.genotypes.variant_index, whole.genotypes.variant_index)
        # Repeats, as in a bootstrap sample, leave a place in doubt.
        if len(people) != own.shape[0] or (np.diff(people) <= 0).any() or variants is None:
            return cls.alone(training)
        return cls(training, whole, people, variants)


def _places(some: NDArray[np.int64], every: NDArray[np.int64]) -> Rows | None:
    if np.array_equal(some, every):
        return np.arange(len(every))
    order = np.argsort(every)
    places = order[np.searchsorted(every, some, sorter=order).clip(max=len(every) - 1)]
    is_clear = np.diff(every[order]).all() and np.array_equal(every[places], some)
    return places if is_clear else None


def fit_by_cohort(
    subsets: Sequence[Subset], fit: Callable[[Sequence[Subset]], list[Fitted]]
) -> list[Fitted]:
    """Calls `fit` once for the subsets of each cohort."""
    found: dict[Subset, Fitted] = {}
    for whole in dict.fromkeys(id(subset.whole) for subset in subsets):
        batch = [subset for subset in subsets if id(subset.whole) == whole]
        found.update(zip(batch, fit(batch), strict=True))
    return [found[subset] for subset in subsets]
