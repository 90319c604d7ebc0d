"""P-values that allow for the whole search: by a bound where it settles the matter, or else by
repeating the search on permuted outcomes."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.cell_outcomes import CellOutcome
from genoprofile.association.cells import group_numbers
from genoprofile.data import Genotypes
from genoprofile.methods.base import Training
from genoprofile.methods.working_set import working_sets
from genoprofile.prepare import families
from genoprofile.runtime import Task, map_in_order, track
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats

if TYPE_CHECKING:
    from genoprofile._core.epistasis import Options

LEVEL = 0.05
PRIORS = 4  # a set's log Bayes factor is the best under this many
# Once the bound shows the best set to be significant, weaker ones are worth only this much time.
SPARE_SECONDS = 2


@dataclass(frozen=True, eq=False)
class Search:
    """All that a worker needs to repeat a search."""

    outcome: CellOutcome
    strata: NDArray[np.uint32]
    groups: NDArray[np.uint32]
    options: Options
    width: int  # of the working set
    seed: int
    threads: int

    def permuted_best(self, genotypes: Genotypes, permutations: range) -> list[float]:
        """The best log Bayes factor under each permutation, which chooses its own working set."""
        donors = _core.epistasis.donors(self.strata, self.groups, self.seed, list(permutations))
        batches = [(genotypes, donors)]
        if self.width < genotypes.shape[1]:
            views, residuals = [genotypes] * len(donors), list(self.outcome.residuals[donors])
            chosen = working_sets(views, residuals, self.width, self.threads)
            batches = list(zip(map(genotypes.take_variants, chosen), donors[:, None], strict=True))
        task, response = Task("Searching permuted outcomes", self.threads), self.outcome.response
        return [
            best
            for own, rows in batches
            for best in _core.epistasis.permuted_best(
                task, own.view, response, self.strata, self.options, rows
            )
        ]

    def bounds(self, genotypes: Genotypes, sets: Sequence[list[int]], factors: Floats) -> Floats:
        """A Bayes factor has a null mean of 1, so by Markov's inequality it passes B with a chance
        of at most 1 / B. Each factor has already paid for the sets of its order, which leaves the
        priors and the orders. Relatives break the mean, so one person of each group is taken."""
        unrelated = np.sort(np.unique(self.groups, return_index=True)[1])
        if len(unrelated) < len(self.groups):
            view, response = (
                genotypes.take_samples(unrelated).view,
                self.outcome.take(unrelated).response,
            )
            weigh = partial(_core.epistasis.assess, Task("Weighing sets", 1), view, response)
            factors = np.array([weigh(self.strata[unrelated], rows).log_factor for rows in sets])
        orders = min(self.options["max_order"], self.width)
        return np.exp(np.minimum(math.log(PRIORS * orders) - factors, 0))


def family_numbers(training: Training) -> NDArray[np.uint32]:
    return group_numbers(families(training.cohort), len(training.outcome))


def p_values(
    search: Search,
    training: Training,
    sets: Sequence[list[int]],
    factors: Floats,
    permutations: int,
    seconds_each: float,
) -> tuple[Floats, str]:
    """For sets in falling order of their log Bayes factors, with a note on the method."""
    bounds = search.bounds(training.cohort.genotypes, sets, factors)
    is_open = bounds > 1 / (1 + permutations)
    is_dear = permutations * seconds_each > SPARE_SECONDS
    if not is_open.any() or (is_dear and bounds[0] <= LEVEL):
        return (
            bounds,
            "The p-values are upper bounds from the log Bayes factors, and allow for the search.",
        )
    as_high, done = _permute(search, training, factors, permutations)
    note = f"The p-values rest on {counted(done, 'permutation')} of the whole search"
    if not is_open.all():
        note += ", or are upper bounds from the log Bayes factors where those are lower"
    note += "." if done == permutations else f"; more could not have given p <= {LEVEL}."
    return np.where(is_open, (1 + as_high) / (1 + done), bounds), note


def _permute(
    search: Search, training: Training, factors: Floats, total: int
) -> tuple[NDArray[np.int64], int]:
    """How many permutations match each factor, and how many ran. They stop once none can pass."""
    executor = training.executor
    size = 10 if executor else max(10, training.threads)
    blocks = [range(start, min(start + size, total)) for start in range(0, total, size)]
    hopeless = max(math.floor(LEVEL * (1 + total)), 10)
    as_high, done = np.zeros(len(factors), dtype=np.int64), 0
    with (
        training.cohort.shared_with(executor) as shared,
        closing(
            map_in_order(partial(search.permuted_best, shared.genotypes), blocks, executor)
        ) as bests,
    ):
        for best in track(chain.from_iterable(bests), total, "Permuting outcomes"):
            # Equal tables can differ in the rounding of their sums.
            as_high += best >= factors - 1e-8
            done += 1
            if as_high[0] >= hopeless:
                break
    return as_high, done
