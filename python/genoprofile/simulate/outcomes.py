"""Continuous and time-to-event phenotypes, made from a binary outcome."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.runtime import checks
from genoprofile.simulate.common import Floats, generator, require_cohort, solve, with_columns
from genoprofile.stats.arrays import Flags
from genoprofile.stats.regression import sigmoid


@dataclass(frozen=True)
class Weibull:
    """On the scale of the cumulative hazard, events and censoring are both exponential."""

    shape: float
    scale: float
    censoring_rate: float

    @classmethod
    def of(
        cls, shape: float, scale: float, censoring: float, log_hazards: Floats, shares: Floats
    ) -> Self:
        """Censors that share of a population with these log hazard ratios."""
        checks.number("shape", shape, 0.1, 100)
        checks.number("scale", scale, 0, 1e100, ends="(]")
        checks.number("censoring", censoring, 0, 1, ends="[)")
        log_rate = solve(
            lambda rate: (shares * sigmoid(rate - log_hazards)).sum(), censoring, -60, 60
        )
        return cls(shape, scale, float(np.exp(log_rate)) if censoring else 0.0)

    def draw(self, hazard_ratios: Floats, rng: np.random.Generator) -> tuple[Floats, Flags]:
        """Each person's time, and whether it is that of the event."""
        event = rng.standard_exponential(len(hazard_ratios)) / hazard_ratios
        end = np.full(len(event), np.inf)
        if self.censoring_rate:
            end = rng.standard_exponential(len(event)) / self.censoring_rate
        return self.scale * np.minimum(event, end) ** (1 / self.shape), event <= end


def continuous(cohort: Cohort, *, shift: float = 1.0, sd: float = 1.0, seed: int = 0) -> Cohort:
    """Adds `trait` to `samples`: normal with this `sd`, and a mean of 0, or `shift` in cases.

    Args:
        cohort: Cases and controls.
        shift: The mean in cases.
        sd: The standard deviation in each class.
        seed: One seed gives one result.

    Returns:
        The cohort, whose outcome is still binary.

    Example:
        >>> disease = gp.simulate.liability(gp.simulate.genotypes(samples=50, variants=40))
        >>> "trait" in gp.simulate.continuous(disease.cohort).samples
        True
    """
    checks.number("shift", shift, -1e100, 1e100)
    checks.number("sd", sd, 0, 1e100)
    status = _status(cohort)
    trait = generator(seed, "trait").normal(shift * status, sd)
    return with_columns(cohort, [pl.Series("trait", trait, nan_to_null=True)])


def survival(
    cohort: Cohort,
    *,
    hazard_ratio: float = 2.0,
    shape: float = 1.5,
    scale: float = 10.0,
    censoring: float = 0.3,
    seed: int = 0,
) -> Cohort:
    """Adds `time` and `event` to `samples`.

    Args:
        cohort: Cases and controls.
        hazard_ratio: Of cases to controls.
        shape: Of the controls' Weibull hazard.
        scale: Of that hazard, in the unit of time.
        censoring: The share of the events that independent censoring hides, on average.
        seed: One seed gives one result.

    Returns:
        The cohort, whose outcome is still binary.

    Example:
        >>> disease = gp.simulate.liability(gp.simulate.genotypes(samples=50, variants=40))
        >>> gp.simulate.survival(disease.cohort).samples.columns[-2:]
        ['time', 'event']
    """
    checks.number("hazard_ratio", hazard_ratio, 1e-6, 1e6)
    status = _status(cohort)
    shares = np.array([1 - np.nanmean(status), np.nanmean(status)])
    times = Weibull.of(shape, scale, censoring, np.log([1, hazard_ratio]), shares)
    ends, is_event = times.draw(hazard_ratio**status, generator(seed, "survival"))
    time = pl.Series("time", ends, nan_to_null=True)
    return with_columns(cohort, [time, pl.Series("event", is_event).set(time.is_null(), None)])


def _status(cohort: Cohort) -> Floats:
    """1 for a case, 0 for a control, and NaN if unknown."""
    require_cohort(cohort)
    outcome = cohort.samples["outcome"]
    if outcome.is_null().all():
        raise InputError("The cohort has no outcomes. Pass a simulated disease's `cohort`.")
    if cohort.outcome_kind != "binary":
        raise InputError(f"This needs cases and controls, not a {cohort.outcome_kind} outcome.")
    return outcome.cast(pl.Float64).to_numpy()
