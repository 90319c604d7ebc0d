"""One Lanczos run over the genotypes, for all the traits of one set of people.

It gives the restricted likelihood at every heritability (Border and Becker 2019), and the exact
information of a few variants, by which that of all the others is calibrated.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genoprofile.association.mixed.kinship import NONE, Chromosomes, Kinship, row_products
from genoprofile.association.mixed.spectrum import Lanczos, Quadrature, Subspace, unit
from genoprofile.data import Genotypes
from genoprofile.stats.arrays import Floats

HERITABILITIES = np.linspace(0, 0.95, 381)
RATIOS = HERITABILITIES / (1 - HERITABILITIES)
# By the most people that they serve: the random probes, and the variants for calibration.
SAMPLES = {4_000: (15, 48), 20_000: (15, 32), np.inf: (7, 24)}
ON_X = 16
FIRST_STEPS, MORE_STEPS, MOST_ROUNDS, SETTLED = 6, 2, 60, 1e-3


@dataclass(frozen=True, eq=False)
class Calibration:
    """A few variants, each with the matrix that leaves out its chromosome."""

    vectors: Floats  # of unit length
    left_out: Chromosomes

    @classmethod
    def of(cls, kinship: Kinship, genotypes: Genotypes, left_out: Chromosomes) -> Self:
        dosages = genotypes.to_dosages(kinship.threads).T.astype(np.float64)
        means = np.nan_to_num(genotypes.moments(kinship.threads).means)
        centred = np.nan_to_num(dosages - means[:, None])
        vectors = kinship.projected(centred)
        is_left = row_products(vectors, vectors) > 1e-4 * row_products(centred, centred)
        return cls(unit(vectors[is_left]), left_out[is_left])

    def fitted(self, rules: Quadrature, subspace: Subspace, ratio: float) -> tuple[float, float]:
        """The factor on the subspace's precisions, and the precision outside it, that between
        them give these variants their exact information in sum."""
        along = self.vectors @ subspace.basis.T
        squares = row_products(subspace.rotations[self.left_out], along[:, None]) ** 2
        inside = (squares / (1 + ratio * subspace.values[self.left_out])).sum()
        outside, exact = max(len(along) - squares.sum(), 1e-9), rules.inverse(ratio).sum()
        bulk = float(np.clip((exact - inside) / outside, exact / len(along) / 2, 1))
        factor = float(exact / (inside + bulk * outside))
        return factor, factor * bulk


@dataclass(frozen=True, eq=False)
class Structure:
    """What the traits of one set of people share."""

    kinship: Kinship
    subspace: Subspace
    spectrum: Quadrature  # of the whole matrix
    autosomal: tuple[Calibration, Quadrature]
    on_x: tuple[Calibration, Quadrature] | None


def surveyed(
    kinship: Kinship, traits: Floats, on_x: Genotypes, seed: int
) -> tuple[Structure, Floats, bool]:
    """With each trait's ratio by REML, and whether the rules settled."""
    rng = np.random.default_rng(seed)
    probes, count = next(sizes for most, sizes in SAMPLES.items() if kinship.people <= most)
    rows = _spread(len(kinship.means), count, rng)
    own = Calibration.of(kinship, kinship.genotypes.take_variants(rows), kinship.chromosomes[rows])
    rows = _spread(on_x.shape[1], min(ON_X, on_x.shape[1]), rng)
    other = Calibration.of(kinship, on_x.take_variants(rows), np.full(len(rows), NONE))
    signs = kinship.projected(np.sign(rng.random((probes, kinship.people)) - 0.5))
    vectors = np.vstack([signs, own.vectors, other.vectors, traits])
    ends = np.cumsum([probes, len(own.vectors), len(other.vectors)])
    left_out = np.full(len(vectors), NONE)
    left_out[ends[0] : ends[1]] = own.left_out
    lanczos = Lanczos(kinship, vectors, left_out)
    rules, has_settled = lanczos.advance(FIRST_STEPS), False
    for _ in range(MOST_ROUNDS):
        earlier, rules = rules, lanczos.advance(MORE_STEPS)
        spectrum = rules[: ends[0]].pooled()
        deviances = spectrum.logarithm(RATIOS) + np.log(rules[ends[2] :].inverse(RATIOS))
        ratios = RATIOS[deviances.argmin(axis=0)]
        # Sums converge more slowly at a higher ratio, so this vouches for the likelihood nearby.
        highest = 1.25 * ratios.max() + 0.05
        now, before = rules.inverse(highest), earlier.inverse(highest)
        if has_settled := bool(np.abs(before / now - 1).max() < SETTLED):
            break
    subspace = Subspace.of(kinship, float(spectrum.nodes.max()), rng)
    x = (other, rules[ends[1] : ends[2]]) if 2 * len(other.vectors) >= ON_X else None
    structure = Structure(kinship, subspace, spectrum, (own, rules[ends[0] : ends[1]]), x)
    return structure, ratios, has_settled


def _spread(total: int, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """One drawn from each of `count` equal runs."""
    return ((np.arange(count) + rng.random(count)) * total / max(count, 1)).astype(np.intp)
