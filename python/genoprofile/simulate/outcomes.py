"""Continuous and time-to-event phenotypes, made from a binary outcome."""

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.runtime import checks
from genoprofile.simulate.common import Floats, generator, require_cohort, solve, with_columns
from genoprofile.stats.regression import sigmoid


def continuous(cohort: Cohort, *, shift: float = 1.0, sd: float = 1.0, seed: int = 0) -> Cohort:
    """Adds `trait` to `samples`: normal with this `sd`, and a mean of 0, or `shift` in cases."""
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

    Controls have a Weibull hazard of this `shape` and `scale`, and cases `hazard_ratio` times that.
    Censoring is independent of both, and hides the share `censoring` of the events on average.
    """
    checks.number("hazard_ratio", hazard_ratio, 1e-6, 1e6)
    checks.number("shape", shape, 0.1, 100)
    checks.number("scale", scale, 0, 1e100, ends="(]")
    checks.number("censoring", censoring, 0, 1, ends="[)")
    status, rng = _status(cohort), generator(seed, "survival")
    # On the scale of the cumulative hazard, events and censoring are both exponential.
    event = rng.standard_exponential(len(status)) / hazard_ratio**status
    end = np.full(len(status), np.inf)
    if censoring:
        shares = np.array([1 - np.nanmean(status), np.nanmean(status)])
        log_hazards = np.log([1, hazard_ratio])
        log_rate = solve(
            lambda rate: (shares * sigmoid(rate - log_hazards)).sum(), censoring, -60, 60
        )
        end = rng.standard_exponential(len(status)) / np.exp(log_rate)
    time = pl.Series("time", scale * np.minimum(event, end) ** (1 / shape), nan_to_null=True)
    return with_columns(cohort, [time, pl.Series("event", event <= end).set(time.is_null(), None)])


def _status(cohort: Cohort) -> Floats:
    """1 for a case, 0 for a control, and NaN if unknown."""
    require_cohort(cohort)
    outcome = cohort.samples["outcome"]
    if outcome.is_null().all():
        raise InputError("The cohort has no outcomes. Pass a simulated disease's `cohort`.")
    return outcome.cast(pl.Float64).to_numpy()
