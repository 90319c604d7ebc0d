"""What is known of the kinship matrix's eigenvalues, and the linear systems that they speed up.

`ratio` is always the genetic variance over the residual one, so the covariance is I + ratio K.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from genoprofile.association.mixed.kinship import NONE, Chromosomes, Kinship, row_products
from genoprofile.stats.arrays import Floats, floats, ratio as divided

MOST_STEPS = 200
# An eigenvector matters to a variant's information if it holds this share of all the variance.
LEAST_SHARE = 0.002
# A second, larger subspace is sought if the first holds more than this share.
WIDTHS, CROWDED = (64, 160), 0.3
POWER_STEPS = 2
# The values that one batch of systems holds in each of its arrays.
BATCH_VALUES = 1 << 23


@dataclass(frozen=True, eq=False)
class Quadrature:
    """For each of some unit vectors v, Gauss's rule for v' f(K) v (Golub and Meurant 2010)."""

    nodes: Floats  # vectors x steps
    weights: Floats

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.nodes[rows], self.weights[rows])

    def pooled(self) -> Self:
        """The mean over the vectors, as one rule."""
        return type(self)(self.nodes.reshape(1, -1), self.weights.reshape(1, -1) / len(self.nodes))

    def inverse(self, ratios: Floats | float) -> Floats:
        """Of v' (I + ratio K)^-1 v: ratios x vectors."""
        return row_products(self.weights, 1 / (1 + np.multiply.outer(ratios, self.nodes)))

    def logarithm(self, ratios: Floats) -> Floats:
        return row_products(self.weights, np.log1p(np.multiply.outer(ratios, self.nodes)))


class Lanczos:
    """Many recurrences in the same passes. The rules need no reorthogonalisation."""

    def __init__(self, kinship: Kinship, vectors: Floats, left_out: Chromosomes) -> None:
        self.kinship, self.left_out = kinship, left_out
        self.current, self.previous = unit(vectors), np.zeros(vectors.shape)
        self.diagonals: list[Floats] = []
        self.lengths = [np.zeros(len(vectors))]

    def advance(self, steps: int) -> Quadrature:
        for _ in range(steps):
            following = self.kinship.times(self.current, self.left_out)
            following -= self.lengths[-1][:, None] * self.previous
            self.diagonals.append(row_products(following, self.current))
            following -= self.diagonals[-1][:, None] * self.current
            self.lengths.append(np.sqrt(row_products(following, following)))
            self.previous, self.current = self.current, unit(self.kinship.projected(following))
        size = len(self.diagonals)
        matrices, places = np.zeros((len(self.current), size, size)), np.arange(size)
        matrices[:, places, places] = np.transpose(self.diagonals)
        matrices[:, places[1:], places[:-1]] = np.transpose(self.lengths[1:-1])
        nodes, vectors = np.linalg.eigh(matrices)
        return Quadrature(nodes.clip(0), vectors[:, 0] ** 2)


def unit(vectors: Floats) -> Floats:
    """A row of zeros stays so."""
    return np.nan_to_num(divided(vectors, np.sqrt(row_products(vectors, vectors))[:, None]))


@dataclass(frozen=True, eq=False)
class Subspace:
    """The leading eigenvectors, and the matrix within them as each chromosome is left out.

    A variant that lies along them is shared by whole families or populations, and so tells far
    less than its variance suggests.
    """

    basis: Floats  # orthonormal rows
    values: Floats  # chromosomes (and last NONE) x eigenvalues
    rotations: Floats  # for each of those, its eigenvectors as rows over the basis

    @classmethod
    def of(cls, kinship: Kinship, largest: float, rng: np.random.Generator) -> Self:
        """`largest` is the largest eigenvalue. If even that is slight, no vector is sought."""
        least, basis = LEAST_SHARE * kinship.people, np.empty((0, kinship.people))
        for width in WIDTHS if largest > least else ():
            extra = min(width, kinship.freedom // 2) - len(basis)
            basis = np.vstack([basis, kinship.projected(rng.normal(size=(extra, kinship.people)))])
            for _ in range(POWER_STEPS):
                basis = np.linalg.qr(kinship.times(basis).T)[0].T
            found = cls._within(kinship, kinship.projected(basis))
            basis = found.directions(NONE)[found.values[NONE] > least]
            if len(basis) < width or found.values[NONE].sum() < CROWDED * kinship.people:
                break
        return cls._within(kinship, basis)

    @classmethod
    def _within(cls, kinship: Kinship, basis: Floats) -> Self:
        parts = np.zeros((len(kinship.sizes), len(basis), len(basis)))
        for part, (rows, genotypes) in zip(parts, kinship.each_chromosome, strict=False):
            if part.size and len(rows):
                loadings = kinship.loadings(basis, genotypes)
                part[:] = loadings.T @ (kinship.weights[rows, None] * loadings)
        others = (parts.sum(axis=0) - parts) / (len(kinship.means) - kinship.sizes)[:, None, None]
        values, vectors = np.linalg.eigh(others)
        return cls(floats(basis), values.clip(0), floats(vectors.transpose(0, 2, 1)))

    def directions(self, left_out: int) -> Floats:
        return floats(self.rotations[left_out] @ self.basis)


def solved(
    kinship: Kinship,
    subspace: Subspace,
    goals: Floats,
    ratios: Floats,
    left_out: Chromosomes,
    tolerances: Floats,
) -> tuple[Floats, bool]:
    """(I + ratio K)^-1 times each goal, by conjugate gradients; and whether all converged.

    A system leaves the passes once its remainder is shorter than its tolerance.
    """
    directions, values = subspace.directions(NONE), subspace.values[NONE]
    answers, has_converged = np.zeros(goals.shape), True
    size = max(BATCH_VALUES // kinship.people, 16)
    for first in range(0, len(goals), size):
        rows = np.arange(first, min(first + size, len(goals)))
        remainder, step, last = goals[rows], np.zeros(goals[rows].shape), np.ones(len(rows))
        for _ in range(MOST_STEPS):
            is_open = row_products(remainder, remainder) > tolerances[rows] ** 2
            rows, last = rows[is_open], last[is_open]
            remainder, step = remainder[is_open], step[is_open]
            if not len(rows):
                break
            # Brings the leading eigenvalues down to the least of them.
            scales = 1 + ratios[rows, None] * values
            excess = 1 - scales.min(axis=1, keepdims=True, initial=np.inf) / scales
            eased = remainder - (remainder @ directions.T * excess) @ directions
            length = row_products(remainder, eased)
            step = eased + (length / last)[:, None] * step
            image = step + ratios[rows, None] * kinship.times(step, left_out[rows])
            share = (length / row_products(step, image))[:, None]
            answers[rows] += share * step
            remainder, last = remainder - share * image, length
        has_converged &= not len(rows)
    return answers, has_converged
