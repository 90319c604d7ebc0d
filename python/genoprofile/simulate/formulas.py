"""Closed forms of the multiplicative risk model, for independent loci that are all alike."""

import math

from genoprofile.errors import InputError
from genoprofile.runtime import checks
from genoprofile.simulate.common import rounded_down


def prevalence(*, loci: int, maf: float, relative_risk: float, baseline: float) -> float:
    """The mean risk, where `baseline` is the risk with no effect allele.

    Args:
        loci: The number of independent loci.
        maf: The effect allele's frequency at each locus.
        relative_risk: Of each copy of the effect allele.
        baseline: From 0 to 1.

    Returns:
        The share of the population that is ill.

    Example:
        >>> round(gp.simulate.prevalence(loci=5, maf=0.2, relative_risk=1.3, baseline=0.02), 4)
        0.0358
    """
    checks.whole("loci", loci, 0)
    checks.number("baseline", baseline, 0, 1, ends="()")
    growth = 2 * loci * _log_moments(maf, relative_risk)[0]
    if math.log(baseline) + growth >= 0:
        raise InputError(
            f"The mean risk would be above 1. These loci allow a baseline between 0 and "
            f"{rounded_down(math.exp(-growth))}."
        )
    return math.exp(math.log(baseline) + growth)


def heritability(*, loci: int, maf: float, relative_risk: float, prevalence: float) -> float:
    """On the observed scale: the variance of the risk over the variance of the outcome.

    Args:
        loci: The number of independent loci.
        maf: The effect allele's frequency at each locus.
        relative_risk: Of each copy of the effect allele.
        prevalence: The share of the population that is ill.

    Returns:
        That share, in the multiplicative model.

    Example:
        >>> h2 = gp.simulate.heritability(loci=5, maf=0.2, relative_risk=1.3, prevalence=0.0358)
        >>> round(h2, 3)
        0.005
    """
    checks.whole("loci", loci, 0)
    checks.number("prevalence", prevalence, 0, 1, ends="()")
    spread = 2 * loci * _log_spread(maf, relative_risk)
    if spread > -math.log(prevalence):
        raise InputError(
            "The heritability would be above 1. These loci allow a prevalence between 0 and "
            f"{rounded_down(math.exp(-spread))}."
        )
    return prevalence / (1 - prevalence) * math.expm1(spread)


def loci_needed(*, h2: float, prevalence: float, maf: float, relative_risk: float) -> float:
    """The number of loci that gives this heritability on the observed scale.

    Args:
        h2: The heritability.
        prevalence: The share of the population that is ill.
        maf: The effect allele's frequency at each locus.
        relative_risk: Of each copy of the effect allele.

    Returns:
        The number, not rounded, in the multiplicative model.

    Example:
        >>> round(gp.simulate.loci_needed(h2=0.005, prevalence=0.0358, maf=0.2, relative_risk=1.3))
        5
    """
    checks.number("h2", h2, 0, 1)
    checks.number("prevalence", prevalence, 0, 1, ends="()")
    spread = _log_spread(maf, relative_risk)
    if spread <= 0:
        raise InputError("No number of loci gives any heritability at a relative risk of 1.")
    return math.log(h2 / prevalence + 1 - h2) / (2 * spread)


def _log_moments(maf: float, relative_risk: float) -> tuple[float, float]:
    """The logs of the mean, and of the mean square, of one allele's factor."""
    checks.number("maf", maf, 0, 1, ends="()")
    checks.number("relative_risk", relative_risk, 1e-6, 1e6)
    return math.log1p(maf * (relative_risk - 1)), math.log1p(maf * (relative_risk**2 - 1))


def _log_spread(maf: float, relative_risk: float) -> float:
    mean, square = _log_moments(maf, relative_risk)
    return square - 2 * mean
