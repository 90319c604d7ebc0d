"""The genetic relationship matrix as an operator: products and solutions, with no n x n matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.columns import GENOME_WIDE
from genoprofile.data.ploidy import autosomal
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Floats, Rows, floats

type Chromosomes = NDArray[np.int64]

NONE = -1  # as the chromosome that is left out
FEWEST_CHROMOSOMES, MOST_CHROMOSOMES = 3, 40
FEWEST_VARIANTS, MOST_VARIANTS = GENOME_WIDE // 3, 500_000
LEAST_FREQUENCY, LEAST_CALL_RATE = 0.01, 0.9
# The rounding of columns in a product with the genotypes, in bytes.
DIGITS = 3
LABEL = "Fitting the mixed model"


class TooSmallError(Exception):
    """The cohort cannot carry a random effect; the message says why."""


@dataclass(frozen=True, eq=False)
class Panel:
    """The variants that carry the random effect. Contigs past the limit share their numbers."""

    genotypes: Genotypes
    chromosomes: Chromosomes
    numbers: dict[str, int]

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        rows = np.flatnonzero(autosomal(cohort) & cohort.variants["chrom"].is_not_null().to_numpy())
        rows = rows[:: len(rows) // (2 * MOST_VARIANTS) + 1]
        names = cohort.variants["chrom"][rows]
        distinct = names.unique(maintain_order=True)
        numbers = {name: place % MOST_CHROMOSOMES for place, name in enumerate(distinct)}
        _require_enough(len(rows), len(numbers), "placed")
        chromosomes = names.replace_strict(numbers, return_dtype=pl.Int64).to_numpy()
        return cls(cohort.genotypes.take_variants(rows).cached(), chromosomes, numbers)

    @property
    def count(self) -> int:
        return min(len(self.numbers), MOST_CHROMOSOMES)


def _require_enough(variants: int, chromosomes: int, kind: str) -> None:
    if variants < FEWEST_VARIANTS or chromosomes < FEWEST_CHROMOSOMES:
        raise TooSmallError(
            f"a random effect needs {FEWEST_VARIANTS:,} {kind} variants on {FEWEST_CHROMOSOMES} "
            f"autosomes, and there are {variants:,} on {chromosomes}"
        )


@dataclass(frozen=True, eq=False)
class Kinship:
    """The mean outer product of standardised genotypes, with the covariates projected out.

    Vectors over the people are the rows of an array.
    """

    genotypes: Genotypes
    means: Floats
    weights: Floats  # one over each variant's variance
    chromosomes: Chromosomes
    sizes: NDArray[np.int64]  # the variants on each chromosome, and last a 0 for NONE
    fixed: Floats  # orthonormal rows that span the covariates
    threads: int

    @classmethod
    def of(cls, panel: Panel, people: Rows, columns: Floats, threads: int) -> Self:
        genotypes = panel.genotypes.take_samples(people)
        moments = genotypes.moments(threads)
        is_common = np.abs(moments.frequencies - 0.5) <= 0.5 - LEAST_FREQUENCY
        is_called = moments.called >= LEAST_CALL_RATE * len(people)
        rows = np.flatnonzero(is_common & is_called & (moments.variances > LEAST_FREQUENCY / 2))
        rows = rows[:: len(rows) // MOST_VARIANTS + 1]
        sizes = np.bincount(panel.chromosomes[rows], minlength=panel.count + 1)
        _require_enough(len(rows), int(np.count_nonzero(sizes)), "common, well-called")
        return cls(
            genotypes.take_variants(rows),
            moments.means[rows],
            1 / moments.variances[rows],
            panel.chromosomes[rows],
            sizes,
            floats(np.linalg.qr(columns.T)[0].T),
            threads,
        )

    @property
    def people(self) -> int:
        return int(self.fixed.shape[1])

    @property
    def freedom(self) -> int:
        return self.people - len(self.fixed)

    @cached_property
    def each_chromosome(self) -> list[tuple[Rows, Genotypes]]:
        numbers = range(len(self.sizes) - 1)
        rows = [np.flatnonzero(self.chromosomes == number) for number in numbers]
        return [(each, self.genotypes.take_variants(each)) for each in rows]

    def projected(self, vectors: Floats) -> Floats:
        return floats(vectors - vectors @ self.fixed.T @ self.fixed)

    def times(self, vectors: Floats, left_out: Chromosomes | int = NONE) -> Floats:
        """For projected vectors, each with the matrix of all chromosomes but its `left_out`."""
        left_out = np.full(len(vectors), left_out)
        task, view = Task(LABEL, self.threads), self.genotypes.view
        sums = _core.mixed.kinship_times(task, view, self, floats(vectors), left_out)
        return self.projected((sums / (len(self.means) - self.sizes[left_out])).T)

    def loadings(self, vectors: Floats, genotypes: Genotypes) -> Floats:
        """Variants x vectors: their products with some of the centred genotypes."""
        task = Task(LABEL, self.threads)
        return _core.structure.cross_product(task, genotypes.view, floats(vectors), DIGITS)

    def by_chromosome(self, effects: Floats) -> Floats:
        """Chromosomes x traits x people: the genetic values, from variants x traits of effects."""
        task, values = Task(LABEL, self.threads), []
        for rows, genotypes in self.each_chromosome:
            sums = _core.structure.product(task, genotypes.view, self.means[rows], effects[rows])
            values.append(self.projected(sums.T))
        return np.array(values)


def row_products(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", left, right))
