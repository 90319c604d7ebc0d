"""Leading eigenvectors of a symmetric operator, by block Lanczos steps from a random start."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genoprofile.stats.arrays import Floats

BLOCK = 16  # the columns that one pass of the product kernel serves


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Approximate eigenpairs, the largest first."""

    values: Floats
    residuals: Floats  # each value is within this of an eigenvalue
    shares: Floats  # of all eigenvalues, the estimated share that each value stands for
    basis: NDArray[np.float32]
    coordinates: Floats

    def vectors(self, count: int) -> Floats:
        """As rows."""
        rows = (self.coordinates[:, :count].T.astype(np.float32) @ self.basis).astype(np.float64)
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def refine(
    apply: Callable[[Floats], Floats], size: int, steps: int, seed: int, fewest_steps: int = 1
) -> Iterator[Spectrum]:
    """Yields ever better spectra, from `fewest_steps` on. `apply` maps rows to rows."""
    rng = np.random.default_rng(seed)
    most = min(size, steps * BLOCK)
    basis, projected = np.empty((most, size), np.float32), np.zeros((most, most))
    noise = rng.standard_normal((min(BLOCK, size), size), np.float32)
    block = noise
    for step, first in enumerate(range(0, most, BLOCK)):
        end = min(first + BLOCK, most)
        # The noise fills in directions that the operator has run out of.
        block = block[: end - first] + 1e-6 * block.std() * np.roll(noise[: end - first], step, 1)
        for _ in range(2):
            block = _orthonormal(block - block @ basis[:first].T @ basis[:first])
        basis[first:end] = block
        images = apply(block.astype(np.float64)).astype(np.float32)
        overlaps = images @ basis[:end].T
        projected[first:end, :end] = overlaps
        block = images - overlaps @ basis[:end]
        if end == most or (step + 1 >= fewest_steps and (step < 12 or step % 4 == 3)):
            values, coordinates = np.linalg.eigh(projected[:end, :end])
            values, coordinates = values[::-1], coordinates[:, ::-1]
            squares = (coordinates[first:] * (block @ block.T @ coordinates[first:])).sum(axis=0)
            shares = (coordinates[: size if end == size else BLOCK] ** 2).mean(axis=0)
            yield Spectrum(values, np.sqrt(np.abs(squares)), shares, basis[:end], coordinates)


def _orthonormal(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    wide = rows.astype(np.float64)
    sizes, directions = np.linalg.eigh(wide @ wide.T)
    whitening = directions / np.sqrt(np.maximum(sizes, 1e-15 * sizes[-1]))
    return np.asarray(whitening.T @ wide, np.float32)
