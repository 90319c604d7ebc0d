"""Each trait's residuals as each chromosome is left out, by BLUP or by Bayesian regression.

One whole-genome fit is made. Its residuals without a chromosome are its own, plus that chromosome's
part of the prediction shrunk by the others: a small correction, which few passes solve.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.mixed.kinship import LABEL, NONE, Kinship, row_products
from genoprofile.association.mixed.spectrum import Quadrature, solved
from genoprofile.association.mixed.survey import RATIOS, Structure
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Floats, Rows

# As shares of the residuals' length. An error of 1% moves a z by 0.01.
FINE, COARSE = 1e-3, 1e-2
# The Bayesian fit is tried above this heritability, and kept if it adds this much information.
LEAST_HERITABILITY, LEAST_GAIN = 0.02, 1.01
# Where the genome is a few long segments, as in a deep pedigree, the sampler cannot resolve them.
# Its fit is dropped if its own noise widens a score's variance by more than this.
MOST_NOISE = 1.05
DRAWS = 80


@dataclass(frozen=True, eq=False)
class Residuals:
    """Of one trait of unit length. Rows are chromosomes left out, and last NONE."""

    ratio: float
    values: Floats
    variances: Floats
    has_converged: bool
    is_bayesian: bool = False


@dataclass(frozen=True, eq=False)
class _Genomewide:
    """The fits to all chromosomes. (I + ratio K) residuals is a trait less its offset."""

    ratios: Floats
    residuals: Floats
    shrunk: Floats  # chromosomes x traits x people: ratio K residuals, in its parts
    predicted: Floats  # likewise, the whole prediction

    @property
    def squares(self) -> Floats:
        return row_products(self.residuals, self.residuals + self.shrunk.sum(axis=0))

    def take(self, rows: Rows) -> Self:
        parts = self.shrunk[:, rows], self.predicted[:, rows]
        return type(self)(self.ratios[rows], self.residuals[rows], *parts)

    def replaced(self, rows: Rows, others: Self) -> Self:
        fit = self.take(np.arange(len(self.ratios)))
        fit.ratios[rows], fit.residuals[rows] = others.ratios, others.residuals
        fit.shrunk[:, rows], fit.predicted[:, rows] = others.shrunk, others.predicted
        return fit


def left_out_residuals(
    structure: Structure, traits: Floats, ratios: Floats, seed: int | None
) -> list[Residuals]:
    """Without a seed, no Bayesian fit is tried."""
    kinship, subspace, count = structure.kinship, structure.subspace, len(traits)
    whole, tolerances = np.full(count, NONE), np.full(count, FINE)
    residuals, has_converged = solved(kinship, subspace, traits, ratios, whole, tolerances)
    shrunk = ratios[:, None] * _kinship_parts(kinship, residuals)
    blup = _Genomewide(ratios, residuals, shrunk, shrunk)
    rows = np.flatnonzero((ratios / (1 + ratios) >= LEAST_HERITABILITY) & (ratios < RATIOS[-1]))
    if seed is None or not len(rows):
        return _leaving_out(structure, blup, has_converged)

    (sampled, noise), rules = (
        _sampled(structure, traits[rows], seed),
        structure.autosomal[1].pooled(),
    )
    own, plain = (rules.inverse(f.ratios)[:, 0] / f.squares for f in (sampled, blup.take(rows)))
    better = np.flatnonzero((own > LEAST_GAIN * noise * plain) & (noise < MOST_NOISE))
    chosen = blup.replaced(rows[better], sampled.take(better))
    found = _leaving_out(structure, chosen, has_converged)
    for row, excess in zip(rows[better], noise[better], strict=True):
        found[row] = replace(found[row], variances=excess * found[row].variances, is_bayesian=True)
    return found


def _leaving_out(structure: Structure, fit: _Genomewide, has_converged: bool) -> list[Residuals]:
    kinship, total = structure.kinship, fit.shrunk.sum(axis=0)
    # The other chromosomes' matrix is scaled up to stand for the whole genome.
    shares = (kinship.sizes / (len(kinship.means) - kinship.sizes))[:-1, None, None]
    goals = fit.predicted - shares * (total - fit.shrunk)
    changes, is_each = solved(
        kinship,
        structure.subspace,
        goals.reshape(-1, kinship.people),
        np.tile(fit.ratios, len(goals)),
        np.repeat(np.arange(len(goals)), len(fit.ratios)),
        np.tile(COARSE * np.linalg.norm(fit.residuals, axis=1), len(goals)),
    )
    each = fit.residuals + changes.reshape(goals.shape)
    targets = fit.residuals + total + fit.predicted - fit.shrunk
    variances = np.vstack([row_products(each, targets), fit.squares]) / kinship.freedom
    # At REML's estimate the residuals have the expected length along the genotypes. At the cap
    # they are longer, and so is every score.
    related = row_products(fit.residuals, total) / fit.squares
    expected = 1 - structure.spectrum.inverse(RATIOS[-1])
    variances *= np.where(fit.ratios == RATIOS[-1], related / expected, 1)
    values = np.concatenate([each, fit.residuals[None]])
    return [
        Residuals(float(ratio), values[:, place], variances[:, place], has_converged and is_each)
        for place, ratio in enumerate(fit.ratios)
    ]


def _kinship_parts(kinship: Kinship, vectors: Floats) -> Floats:
    """Chromosomes x vectors x people: K times each vector is their sum."""
    loadings = kinship.loadings(vectors, kinship.genotypes)
    return kinship.by_chromosome(loadings * (kinship.weights / len(kinship.means))[:, None])


@dataclass(frozen=True, eq=False)
class _Trait:
    """A trait as the Gibbs sampler takes it."""

    people: NDArray[np.uint32]
    values: Floats
    covariates: Floats
    stream: int
    variants: None = None


def _sampled(structure: Structure, traits: Floats, seed: int) -> tuple[_Genomewide, Floats]:
    """The Bayesian fit, and the factor by which the sampler's noise widens a score's variance.

    Its residuals are correlated as BLUP's would be at a lower heritability: the part that it could
    not resolve into variants. That is the one at which they satisfy REML's equation. The noise
    would pass for a lower one still, but drops out of the products of two chains.
    """
    kinship, spectrum, count = structure.kinship, structure.spectrum, len(traits)
    scale, people = np.sqrt(kinship.people), np.arange(kinship.people, dtype=np.uint32)
    covariates = scale * kinship.fixed[1:]
    given = [
        _Trait(people, scale * trait, covariates, chain) for chain in (0, 1) for trait in traits
    ]
    task, view = Task(LABEL, kinship.threads), kinship.genotypes.view
    draws = _core.polygenic.regress(task, view, given, draws=DRAWS, seed=seed)
    predicted = kinship.by_chromosome(np.column_stack([draw["weights"] for draw in draws]) / scale)
    chains = traits - predicted.sum(axis=0).reshape(2, count, -1)
    parts = _kinship_parts(kinship, chains.reshape(2 * count, -1))
    images = parts.sum(axis=0).reshape(chains.shape)
    shared = row_products(chains[0], images[1]).clip(1e-12)
    weighted = Quadrature(spectrum.nodes, spectrum.weights * spectrum.nodes)
    expected = (weighted.inverse(RATIOS) / spectrum.inverse(RATIOS))[:, 0]
    ratios = np.interp(-shared / row_products(chains[0], chains[1]), -expected, RATIOS)
    residuals = chains.mean(axis=0)
    parts, predicted = ((x[:, :count] + x[:, count:]) / 2 for x in (parts, predicted))
    noise = row_products(residuals, images.mean(axis=0)) / shared
    return _Genomewide(ratios, residuals, ratios[:, None] * parts, predicted), noise
