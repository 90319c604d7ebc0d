"""The spectrum of the genetic relationship matrix, and which of its components are significant."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from genoprofile import _core
from genoprofile.data import Genotypes
from genoprofile.runtime import Task, require_memory
from genoprofile.stats.arrays import Floats, Rows, floats
from genoprofile.stats.lanczos import BLOCK, Spectrum, refine

MOST_SIGNIFICANT = 10
FEWEST_PEOPLE, FEWEST_VARIANTS, FEWEST_REGIONS = 21, 20, 4
# In Tracy-Widom units, which noise exceeds about once in 5,000 cohorts.
MARGIN = 4.0
# A component of fewer people is a family or an outlier, unless it is twice the bulk's edge.
FEWEST_CARRIERS = 4
# A component with more of its excess than this in neighbouring regions is a haplotype.
MOST_IN_ONE_PLACE = 0.6


@dataclass(frozen=True, eq=False)
class Relationship:
    """The matrix as an operator: variants are scaled by sqrt(2p(1 - p)), and missing calls are
    at the mean."""

    genotypes: Genotypes
    frequencies: Floats
    task: Task

    @property
    def precisions(self) -> Floats:
        variances = 2 * self.frequencies * (1 - self.frequencies)
        return 1 / (variances * len(variances))[:, None]

    def loadings(self, vectors: Floats, digits: int = 3) -> Floats:
        """Variants x vectors, for vectors over the people in rows."""
        view = self.genotypes.view
        loadings = _core.structure.cross_product(self.task, view, floats(vectors), digits)
        loadings *= self.precisions
        return loadings

    def scores(self, genotypes: Genotypes, loadings: Floats, part: slice = slice(None)) -> Floats:
        """People x columns of `loadings`. The genotypes are of the variants in `part`."""
        means = 2 * self.frequencies[part]
        return _core.structure.product(self.task, genotypes.view, means, floats(loadings[part]))

    def spectra(self, steps: int, fewest_steps: int, seed: int) -> Iterator[Spectrum]:
        people, variants = self.genotypes.shape
        require_memory(4.0 * people * BLOCK * steps + 32.0 * variants * BLOCK, "PCA")

        def relate(vectors: Floats) -> Floats:
            return self.scores(self.genotypes, self.loadings(vectors, 2)).T

        return refine(relate, people, steps, seed, fewest_steps)

    def significant(self, spectrum: Spectrum, regions: Rows, reach: int = 0) -> list[int]:
        """The places of the components that rise above the bulk, and not through local LD.

        `regions` has the first variant of each stretch of the genome, and then their number.
        LD may join a region to the `reach` before it.
        """
        people, variants = self.genotypes.shape
        count = above_the_bulk(spectrum, people, variants)
        if not count or len(regions) <= FEWEST_REGIONS:
            return []
        vectors = spectrum.vectors(count)
        loadings = self.loadings(vectors, 2)
        parts = np.add.reduceat(loadings**2 / self.precisions, regions[:-1])
        values, local, concentration = parts.sum(axis=0), np.zeros(count), np.zeros(count)
        before: deque[tuple[Floats, Floats]] = deque(maxlen=reach)
        for (first, end), share in zip(pairwise(regions), parts / values, strict=True):
            region = self.genotypes.take_variants(np.arange(first, end))
            scores = self.scores(region, loadings, slice(first, end))
            local += (scores * (scores + 2 * sum(near for near, _ in before))).sum(axis=0)
            concentration += share * (share + 2 * sum(near for _, near in before))
            before.append((scores, share))
        # What local LD gives a component, without any agreement between distant regions.
        own = (local / values - concentration * values) / (1 - concentration).clip(1e-3)
        bulk = Bulk.under(spectrum, count)
        edges = bulk.edge(people) * np.maximum(own / bulk.dispersion, 1)
        excess = parts - bulk.mean * np.diff(regions)[:, None] / variants
        places = sliding_window_view(excess, max(reach + 1, 2), axis=0).sum(axis=-1)
        is_spread = places.max(axis=0) <= MOST_IN_ONE_PLACE * excess.sum(axis=0)
        is_shared = (vectors**4).sum(axis=1) * FEWEST_CARRIERS <= 1
        is_significant = is_spread & (values > np.where(is_shared, 1, 2) * edges)
        return list(map(int, np.flatnonzero(is_significant)[:MOST_SIGNIFICANT]))


@dataclass(frozen=True)
class Bulk:
    """A Marchenko-Pastur law fitted by its moments, which allows for LD as fewer variants would
    (Patterson et al. 2006)."""

    mean: float
    dispersion: float  # the variance over the mean: people over variants, if there is no LD

    @classmethod
    def under(cls, spectrum: Spectrum, leading: int) -> Self:
        values, shares = spectrum.values[leading:].clip(0), spectrum.shares[leading:]
        mean = max(float(np.average(values, 0, shares)), 1e-12)
        return cls(mean, max(float(np.average((values - mean) ** 2, 0, shares)) / mean, 1e-12))

    def edge(self, people: int) -> float:
        """The eigenvalue that noise does not reach."""
        roots = np.sqrt([people, people * self.mean / self.dispersion])
        tracy_widom_unit = (1 / roots).sum() ** (1 / 3) / roots.sum()
        return float((self.mean**0.5 + self.dispersion**0.5) ** 2 * (1 + MARGIN * tracy_widom_unit))

    def strength(self, value: float) -> float:
        """The variance, over that of noise, of the factor that gives so large an eigenvalue."""
        half = (value - self.mean - self.dispersion) / 2
        root = max(half**2 - self.mean * self.dispersion, 0) ** 0.5
        return max(float(half + root) / self.dispersion, 1e-6)

    def accuracy(self, value: float) -> float:
        """The squared correlation of a component's scores with the factor behind it."""
        strength = self.strength(value)
        return max(1 - self.mean / self.dispersion / strength**2, 0) / (1 + 1 / strength)


def above_the_bulk(spectrum: Spectrum, people: int, variants: int) -> int:
    """How many leading eigenvalues lie past the edge of the rest, up to a block of them."""
    if people < FEWEST_PEOPLE or variants < FEWEST_VARIANTS:
        return 0
    values = spectrum.values
    most = min(BLOCK, int((values > 1e-4 * values[0]).sum()) // 2)
    counts = range(most, 0, -1)
    return next((k for k in counts if values[k - 1] > Bulk.under(spectrum, k).edge(people)), 0)
