"""Fits the random effects of traits that share their people and covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genoprofile.association.mixed.kinship import NONE, Kinship
from genoprofile.association.mixed.residuals import Residuals, left_out_residuals
from genoprofile.association.mixed.spectrum import Subspace, unit
from genoprofile.association.mixed.survey import Structure, surveyed
from genoprofile.association.null_model import NullModel
from genoprofile.association.scan import RandomEffect
from genoprofile.data import Genotypes
from genoprofile.stats.arrays import Floats, floats

# The values in one array of chromosomes x traits x people. A fit holds about ten of them.
MOST_VALUES = 1 << 22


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


def fitted_effects(
    kinship: Kinship, nulls: Sequence[NullModel], on_x: Genotypes, *, bayesian: bool, seed: int
) -> tuple[Subspace, list[Effects]]:
    """`on_x` holds these people's variants on X, of which there may be none."""
    plain = kinship.projected(np.array([null.residuals for null in nulls]))
    traits, lengths = unit(plain), np.linalg.norm(plain, axis=1)
    structure, ratios, has_settled = surveyed(kinship, traits, on_x, seed)
    size, effects = max(MOST_VALUES // (kinship.people * len(kinship.sizes)), 1), []
    for first in range(0, len(nulls), size):
        some = slice(first, first + size)
        fits = left_out_residuals(structure, traits[some], ratios[some], seed if bayesian else None)
        for fit, ratio, length in zip(fits, ratios[some], lengths[some], strict=True):
            effects.append(_calibrated(structure, fit, ratio / (1 + ratio), length, has_settled))
    return structure.subspace, effects


def _calibrated(
    structure: Structure, fit: Residuals, heritability: float, length: float, has_settled: bool
) -> Effects:
    # The trait had unit length, and so a variance of one over the degrees of freedom.
    subspace, gains = structure.subspace, 1 / (structure.kinship.freedom * fit.variances)
    calibration, rules = structure.autosomal
    factor, bulk = calibration.fitted(rules, subspace, fit.ratio)
    calibration, rules = structure.on_x or structure.autosomal
    return Effects(
        heritability=float(heritability),
        is_bayesian=fit.is_bayesian,
        has_converged=has_settled and fit.has_converged,
        residuals=length * gains[:, None] * fit.values,
        precisions=factor * gains[:, None] / (1 + fit.ratio * subspace.values),
        bulk=bulk * gains,
        bulk_on_x=float(gains[NONE] * calibration.fitted(rules, subspace, fit.ratio)[1]),
    )
