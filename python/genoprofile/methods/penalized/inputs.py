"""What the solver takes: training sets, in batches that share their passes over the genotypes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Genotypes
from genoprofile.data.inheritance import CODINGS
from genoprofile.methods.base import Training
from genoprofile.outcomes import Outcome, Quantitative
from genoprofile.stats.arrays import Floats, floats

if TYPE_CHECKING:
    from genoprofile._core.genotypes import View
    from genoprofile._core.stats import Outcome as Family

type Coding = Sequence[tuple[float, float, float]]  # what 0, 1 and 2 copies are worth in each term

ADDITIVE: Coding = [CODINGS["additive"]]
TRIPLE: Coding = [CODINGS["additive"], CODINGS["dominant"], CODINGS["recessive"]]
MOST_FOLDS = 100
# A batch may take this much memory, and a quarter of the packed genotypes.
BASE_BYTES = 192 << 20
# A fast fit has this many folds, and stops fitting them once it has held out this many people.
FAST_FOLDS, ENOUGH_HELD_OUT = 5, 10_000


@dataclass(frozen=True, eq=False)
class Folds:
    labels: NDArray[np.uint32]
    fitted: int  # the folds past these are never held out

    @staticmethod
    def sizes(people: int, count: int, fast: bool) -> tuple[int, int]:
        """The folds to make, and how many of them to fit."""
        if not fast:
            return count, count
        count = min(count, max(FAST_FOLDS, FAST_FOLDS * people // ENOUGH_HELD_OUT))
        return count, min(count, FAST_FOLDS, -(-ENOUGH_HELD_OUT * count // max(people, 1)))

    @classmethod
    def of(cls, training: Training, count: int, seed: int, fast: bool, least: int = 1) -> Self:
        # Precision is that of a cohort whose classes are all as small as the rarest.
        classes = [int(members.sum()) for members in training.outcome.informative]
        count, fitted = cls.sizes(len(classes) * min(classes), count, fast)
        labels = training.folds(count, seed).astype(np.uint32)
        return cls(labels, min(max(fitted, least), int(labels.max()) + 1))


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A training as the solver sees it. A trait is centred, and measured in `unit`s."""

    training: Training
    outcome: Outcome
    centre: float
    unit: float
    factors: Floats
    # Its places among the genotypes of its batch.
    samples: NDArray[np.uint32]
    variants: NDArray[np.uint32]

    @classmethod
    def of(cls, training: Training, factors: Floats | None = None, residual: bool = False) -> Self:
        """The unit is the trait's standard deviation, or with `residual` what covariates leave."""
        outcome, centre, unit = training.outcome, 0.0, 1.0
        if isinstance(outcome, Quantitative):
            centre, unit = float(outcome.trait.mean()), float(outcome.trait.std())
            if residual:
                unit = max(float(training.residuals.std()), 1e-3 * unit)
            outcome = Quantitative((outcome.trait - centre) / unit)
        people, variants = (np.arange(size, dtype=np.uint32) for size in training.cohort.shape)
        factors = np.ones(len(variants)) if factors is None else floats(factors)
        return cls(training, outcome, centre, unit, factors, people, variants)

    @property
    def family(self) -> Family:
        return self.outcome.family

    @cached_property
    def covariates(self) -> Floats:
        """Terms x samples."""
        return floats(self.training.design.T)


@dataclass(frozen=True, eq=False)
class Inputs:
    view: View
    sets: Sequence[TrainingSet]
    coding: Coding
    cache_bytes: int
    is_fast: bool
    threads: int


def working_bytes(genotypes: Genotypes, coding: Coding, folds: int) -> tuple[int, int]:
    """What the solver needs for one training set, and what it would cache of the genotypes."""
    people, variants = genotypes.shape
    needed = variants * (40 + len(coding) * (20 + 8 * folds)) + 80 * people * folds
    active = min(variants, people // 2, 12_000)
    return needed, active * people // (1 if genotypes.has_dosages else 4)


def batches(
    sets: Sequence[TrainingSet], coding: Coding, folds: int, fast: bool
) -> Iterator[Inputs]:
    """The sets in their order, as many at a time as can share passes and fit in memory."""
    while sets:
        first = sets[0].training.cohort.genotypes
        needed, cached = working_bytes(first, coding, Folds.sizes(first.shape[0], folds, fast)[1])
        budget = BASE_BYTES + first.packed_bytes // 4
        room = max(1, budget // (needed + cached))
        size = -(-len(sets) // -(-len(sets) // room))
        shared, placed = _union(sets[:size]) or (first, sets[:1])
        cache_bytes = max(budget - len(placed) * needed, BASE_BYTES // 2)
        threads = sets[0].training.threads
        yield Inputs(shared.cached().view, placed, coding, cache_bytes, bool(fast), threads)
        sets = sets[len(placed) :]


def _union(sets: Sequence[TrainingSet]) -> tuple[Genotypes, list[TrainingSet]] | None:
    """None unless they are views of the same sources, without repeats, and in the files' order."""
    views = [each.training.cohort.genotypes for each in sets]
    if len(views) == 1 or any(view.sources != views[0].sources for view in views):
        return None
    keys = [2 * view.variant_index + view.flipped for view in views]
    is_repeated = any(np.bincount(view.sample_index).max() > 1 for view in views)
    if is_repeated or any(key[0] < 0 or (np.diff(key) <= 0).any() for key in keys):
        return None
    people, samples = _merged([view.sample_index for view in views])
    variants, rows = _merged(keys)
    shared = Genotypes(views[0].sources, people.astype(np.uint32), variants // 2, variants % 2 == 1)
    places = zip(sets, samples, rows, strict=True)
    return shared, [replace(each, samples=own, variants=rows) for each, own, rows in places]


def _merged(
    indices: Sequence[NDArray[np.integer]],
) -> tuple[NDArray[np.int64], list[NDArray[np.uint32]]]:
    """Every value in order, and the places of each array's values among them."""
    is_used = np.zeros(max(int(index.max()) for index in indices) + 1, dtype=bool)
    for index in indices:
        is_used[index] = True
    places = (is_used.cumsum() - 1).astype(np.uint32)
    return np.flatnonzero(is_used), [places[index] for index in indices]
