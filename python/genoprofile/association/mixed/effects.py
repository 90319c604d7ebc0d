"""Fits the random effects of traits that share their people and covariates.

One Lanczos run gives the restricted likelihood at every heritability (Border and Becker 2019), and
the exact information of a few variants. One whole-genome fit is made for each trait, by BLUP or by
Bayesian regression. Its residuals without a chromosome are its own, plus that chromosome's part of
the prediction shrunk by the others: a small correction, which few passes solve.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.mixed.kinship import LABEL, NONE, Chromosomes, Kinship, row_products
from genoprofile.association.mixed.spectrum import Lanczos, Quadrature, Subspace, solved, unit
from genoprofile.association.null_model import NullModel
from genoprofile.association.scan import RandomEffect
from genoprofile.data import Genotypes
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Flags, Floats, floats

HERITABILITIES = np.linspace(0, 0.95, 381)
RATIOS = HERITABILITIES / (1 - HERITABILITIES)
# By the most people that they serve: the random probes, and the variants for calibration.
SAMPLES = {4_000: (15, 48), 20_000: (15, 32), np.inf: (7, 24)}
ON_X = 16
FIRST_STEPS, MORE_STEPS, MOST_ROUNDS, SETTLED = 6, 2, 60, 1e-3
# As shares of the residuals' length. An error of 1% moves a z by 0.01.
FINE, COARSE = 1e-3, 1e-2
# The Bayesian fit is tried above this heritability, and kept if it adds this much information.
LEAST_HERITABILITY, LEAST_GAIN = 0.02, 1.01


@dataclass(frozen=True, eq=False)
class Effects:
    """Of one trait. Rows are chromosomes left out, and last NONE."""

    heritability: float  # of the residuals, on the observed scale
    is_bayesian: bool
    has_converged: bool
    residuals: Floats
    precisions: Floats
    bulk: Floats
    bulk_on_x: float

    def without(self, chromosome: int, directions: Floats, is_x: bool) -> RandomEffect:
        bulk = self.bulk_on_x if is_x else float(self.bulk[chromosome])
        residuals, precisions = self.residuals[chromosome], self.precisions[chromosome]
        return RandomEffect(floats(residuals), directions, floats(precisions), bulk)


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
class _Genomewide:
    """The fits to all chromosomes. (I + ratio K) residuals is a trait less its offset."""

    ratios: Floats
    residuals: Floats
    shrunk: Floats  # chromosomes x traits x people: ratio K residuals, in its parts
    predicted: Floats  # likewise, the whole prediction

    def variances(self, freedom: int) -> Floats:
        return row_products(self.residuals, self.residuals + self.shrunk.sum(axis=0)) / freedom


@dataclass(frozen=True, eq=False)
class Structure:
    """What the traits of one set of people share."""

    kinship: Kinship
    subspace: Subspace
    spectrum: Quadrature  # of the whole matrix
    autosomal: tuple[Calibration, Quadrature]
    on_x: tuple[Calibration, Quadrature] | None


def fitted_effects(
    kinship: Kinship, nulls: Sequence[NullModel], on_x: Genotypes, *, bayesian: bool, seed: int
) -> tuple[Subspace, list[Effects]]:
    """`on_x` holds these people's variants on X, of which there may be none."""
    traits = unit(kinship.projected(np.array([null.residuals for null in nulls])))
    structure, ratios, has_settled = _surveyed(kinship, traits, on_x, seed)
    # Each trait holds several arrays of chromosomes x people, so only a few go at a time.
    size = max((1 << 25) // (kinship.people * len(kinship.sizes)), 1)
    effects = []
    for first in range(0, len(nulls), size):
        some = slice(first, first + size)
        stream = seed if bayesian else None
        effects += _effects(structure, nulls[some], traits[some], ratios[some], has_settled, stream)
    return structure.subspace, effects


def _surveyed(
    kinship: Kinship, traits: Floats, on_x: Genotypes, seed: int
) -> tuple[Structure, Floats, bool]:
    """With each trait's ratio by REML, and whether the rules settled."""
    rng = np.random.default_rng(seed)
    probes, count = next(sizes for most, sizes in SAMPLES.items() if kinship.people <= most)
    rows = _spread(len(kinship.means), count, rng)
    own = Calibration.of(kinship, kinship.genotypes.take_variants(rows), kinship.chromosomes[rows])
    rows = _spread(on_x.shape[1], min(ON_X, on_x.shape[1]), rng)
    other = Calibration.of(kinship, on_x.take_variants(rows), np.full(len(rows), NONE))
    signs = kinship.projected(rng.choice([-1.0, 1.0], (probes, kinship.people)))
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


def _effects(
    structure: Structure,
    nulls: Sequence[NullModel],
    traits: Floats,
    ratios: Floats,
    has_settled: bool,
    seed: int | None,
) -> list[Effects]:
    """Without a seed, no Bayesian fit is tried."""
    kinship, subspace, count = structure.kinship, structure.subspace, len(traits)
    residuals, is_whole = solved(
        kinship, subspace, traits, ratios, np.full(count, NONE), np.full(count, FINE)
    )
    shrunk = ratios[:, None] * _kinship_parts(kinship, residuals)
    fit, heritabilities = _Genomewide(ratios, residuals, shrunk, shrunk), ratios / (1 + ratios)
    is_capped = ratios == RATIOS[-1]
    is_bayesian = (heritabilities >= LEAST_HERITABILITY) & ~is_capped & (seed is not None)
    if seed is not None and is_bayesian.any():
        fit, is_bayesian = _with_offsets(structure, traits, fit, is_bayesian, seed)

    # The other chromosomes' matrix is scaled up to stand for the whole genome.
    shares = (kinship.sizes / (len(kinship.means) - kinship.sizes))[:-1, None, None]
    total = fit.shrunk.sum(axis=0)
    goals = fit.predicted - shares * (total - fit.shrunk)
    left_out = np.repeat(np.arange(len(goals)), count)
    tolerances = COARSE * np.sqrt(row_products(fit.residuals, fit.residuals))
    changes, is_each = solved(
        kinship,
        subspace,
        goals.reshape(-1, kinship.people),
        np.tile(fit.ratios, len(goals)),
        left_out,
        np.tile(tolerances, len(goals)),
    )
    each = fit.residuals + changes.reshape(goals.shape)
    targets = fit.residuals + total + fit.predicted - fit.shrunk
    variances = row_products(each, targets) / kinship.freedom
    variances = np.vstack([variances, fit.variances(kinship.freedom)])
    each = np.concatenate([each, fit.residuals[None]])
    # At REML's estimate the residuals have the expected length along the genotypes. At the cap
    # they are longer, and so is every score.
    expected = 1 - structure.spectrum.inverse(RATIOS[-1])
    related = row_products(fit.residuals, total) / fit.variances(1)
    variances *= np.where(is_capped, related / expected, 1)

    effects = []
    for place, (null, ratio) in enumerate(zip(nulls, fit.ratios, strict=True)):
        # The traits had unit length, and so a variance of one over the degrees of freedom.
        gains = 1 / (kinship.freedom * variances[:, place])
        calibration, rules = structure.autosomal
        factor, bulk = calibration.fitted(rules, subspace, ratio)
        calibration, rules = structure.on_x or structure.autosomal
        length = np.linalg.norm(kinship.projected(null.residuals))
        effects.append(
            Effects(
                heritability=float(heritabilities[place]),
                is_bayesian=bool(is_bayesian[place]),
                has_converged=has_settled and is_whole and is_each,
                residuals=length * gains[:, None] * each[:, place],
                precisions=factor * gains[:, None] / (1 + ratio * subspace.values),
                bulk=bulk * gains,
                bulk_on_x=float(gains[NONE] * calibration.fitted(rules, subspace, ratio)[1]),
            )
        )
    return effects


def _kinship_parts(kinship: Kinship, vectors: Floats) -> Floats:
    """Chromosomes x vectors x people: K times each vector is their sum."""
    loadings = kinship.loadings(vectors, kinship.genotypes)
    return kinship.by_chromosome(loadings * (kinship.weights / len(kinship.means))[:, None])


@dataclass(frozen=True, eq=False)
class _Sampled:
    """A trait as the Gibbs sampler takes it."""

    people: NDArray[np.uint32]
    values: Floats
    covariates: Floats
    variants: None = None
    stream: int = 0


def _with_offsets(
    structure: Structure, traits: Floats, blup: _Genomewide, is_tried: Flags, seed: int
) -> tuple[_Genomewide, Flags]:
    """Takes the Bayesian regression's residuals wherever they leave a variant more information.

    They are correlated as BLUP's would be for a lower heritability, the part that the sampler
    could not resolve into variants. That is the one at which they satisfy REML's equation.
    """
    kinship, people = structure.kinship, np.arange(structure.kinship.people, dtype=np.uint32)
    scale, rows = np.sqrt(kinship.people), np.flatnonzero(is_tried)
    sampled = [_Sampled(people, scale * traits[row], scale * kinship.fixed[1:]) for row in rows]
    task, view = Task(LABEL, kinship.threads), kinship.genotypes.view
    draws = _core.polygenic.regress(task, view, sampled, seed=seed)
    predicted = kinship.by_chromosome(np.column_stack([draw["weights"] for draw in draws]) / scale)
    residuals = traits[rows] - predicted.sum(axis=0)
    parts = _kinship_parts(kinship, residuals)
    related = row_products(residuals, parts.sum(axis=0)) / row_products(residuals, residuals)
    spectrum = structure.spectrum
    weighted = Quadrature(spectrum.nodes, spectrum.weights * spectrum.nodes)
    expected = (weighted.inverse(RATIOS) / spectrum.inverse(RATIOS))[:, 0]
    ratios = np.interp(-related, -expected, RATIOS)
    found = _Genomewide(ratios, residuals, ratios[:, None] * parts, predicted)

    def information(fit: _Genomewide) -> Floats:
        return structure.autosomal[1].inverse(fit.ratios).mean(axis=1) / fit.variances(1)

    is_better = information(found) > LEAST_GAIN * information(blup)[rows]
    best = _Genomewide(
        blup.ratios.copy(), blup.residuals.copy(), blup.shrunk.copy(), blup.predicted.copy()
    )
    rows = rows[is_better]
    best.ratios[rows], best.residuals[rows] = ratios[is_better], residuals[is_better]
    best.shrunk[:, rows], best.predicted[:, rows] = (
        found.shrunk[:, is_better],
        predicted[:, is_better],
    )
    return best, np.isin(np.arange(len(traits)), rows)
