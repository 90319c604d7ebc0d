"""Regressions of the outcome on a held-out score, beside the covariates."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from genoprofile.evaluation.held_out import HeldOut
from genoprofile.outcomes import Quantitative
from genoprofile.stats.arrays import Floats
from genoprofile.stats.intervals import (
    Interval,
    clustered_variance,
    correlation_interval,
    critical_value,
)

TOP_PERCENTS, MIDDLE, FEWEST_IN_TAIL = (1, 5, 10, 20), (0.4, 0.6), 5
# Lets a covariate be constant within a group, and moves no estimate that matters.
FAINT_RIDGE = 1e-6
TAIL_SCHEMA = pl.Schema(
    {"top_percent": pl.Int64(), "people": pl.Int64()}
    | dict.fromkeys(["observed", "observed_middle", "effect", "low", "high"], pl.Float64())
)


@dataclass(frozen=True)
class Slope:
    """A weight on the predictor's scale: log odds, the trait's units or log hazard."""

    value: float
    error: float
    freedom: float

    @property
    def interval(self) -> Interval:
        margin = critical_value(self.freedom) * self.error
        return self.value - margin, self.value + margin

    @property
    def p_value(self) -> float:
        """Two-sided."""
        from scipy.special import stdtr

        return float(2 * stdtr(max(self.freedom, 1), -abs(self.value) / self.error))


def slope(held_out: HeldOut, term: Floats, *, is_adjusted: bool = True) -> Slope | None:
    """Wald's, and cluster-robust if there are groups. None if term or outcome is constant."""
    outcome, covariates = held_out.outcome, held_out.covariates
    if outcome.fault() or not np.ptp(term):
        return None
    scale = term.std()
    others = covariates if is_adjusted else covariates[:, :0]
    design = np.column_stack([others - others.mean(axis=0), (term - term.mean()) / scale])
    fit = outcome.fit(design, ridge=FAINT_RIDGE)
    if outcome.kind != "quantitative" and not (fit.converged and fit.standard_errors[-1] < 10):
        fit = outcome.fit(design, ridge=FAINT_RIDGE, firth=True)
    variance, units = float(fit.covariance[-1, -1]), len(term)
    if held_out.groups is not None and (units := len(np.unique(held_out.groups))) < len(term):
        residuals, weights = outcome.gradient_and_weights(fit.predictor(design))
        leverage = fit.covariance[-1, 0] + design @ fit.covariance[-1, 1:]
        leverage *= variance / (weights * leverage**2).sum() if outcome.has_intercept else 1
        variance = max(variance, clustered_variance(leverage * residuals, held_out.groups))
    error = max(math.sqrt(variance * held_out.dependence), math.ulp(fit.weights[-1]))
    return Slope(float(fit.weights[-1] / scale), error / scale, units - design.shape[1] - 1)


def _mean_slope(slopes: list[Slope | None]) -> Slope | None:
    """Over repeats, which steady the estimate and do not narrow its interval."""
    if not (known := [one for one in slopes if one]):
        return None
    value, variance = np.mean([(one.value, one.error**2) for one in known], axis=0)
    return Slope(float(value), math.sqrt(variance), known[0].freedom)


def effect_per_sd(held_out: HeldOut) -> Slope | None:
    return _mean_slope([slope(one, one.standard_score) for one in held_out.repeats])


def calibration_slope(held_out: HeldOut) -> Slope | None:
    """1 if the scores are neither too bold nor too timid."""
    if not held_out.is_predictor:
        return None
    slopes = []
    for one in held_out.repeats:
        # The folds' intercepts differ, and each leans against its own people's outcomes.
        centred = one.column("score").copy()
        for rows in one.test_sets:
            centred[rows] = centred[rows] - centred[rows].mean() if np.ptp(centred[rows]) else 0
        slopes.append(slope(one, centred, is_adjusted=False))
    return _mean_slope(slopes)


def tails(held_out: HeldOut) -> pl.DataFrame:
    """The people at the top of the genetic score against those of its middle fifth."""
    once = held_out.repeats[0]
    ranks, values, rows = once.ranks(once.genetic), once.outcome.values, []
    is_middle = (ranks >= MIDDLE[0]) & (ranks <= MIDDLE[1])
    for percent in TOP_PERCENTS:
        is_top = ranks > 1 - percent / 100
        row: list[float | None] = [None] * 5
        if min(is_top.sum(), is_middle.sum()) >= FEWEST_IN_TAIL:
            row[:2] = values[is_top].mean(), values[is_middle].mean()
            is_compared = is_top | is_middle
            if found := slope(once.take(is_compared), is_top[is_compared].astype(np.float64)):
                row[2:] = once.outcome.effect(np.array([found.value, *found.interval]))
        rows.append((percent, int(is_top.sum()), *row))
    return pl.DataFrame(rows, TAIL_SCHEMA, orient="row")


def liability_r2(held_out: HeldOut) -> tuple[float, Interval] | None:
    """The R² that the score adds on the 0/1 scale, carried to liability (Lee et al. 2012)."""
    once, prevalence = held_out.repeats[0], held_out.prevalence
    if prevalence is None or once.outcome.kind != "binary":
        return None
    score, status = once.standard_score, once.outcome.values
    fit = Quantitative(score).fit(once.covariates, ridge=FAINT_RIDGE)
    found = Quantitative(status).correlation(score - fit.predictor(once.covariates))
    variance = clustered_variance(found.influences, once.groups) * once.dependence
    margin = critical_value(once.outcome.units(once.groups) - 1) * math.sqrt(variance)

    threshold, share = NormalDist().inv_cdf(1 - prevalence), status.mean()
    density = NormalDist().pdf(threshold)
    factor = (prevalence * (1 - prevalence) / density) ** 2 / (share * (1 - share))
    shift = density / prevalence * (share - prevalence) / (1 - prevalence)
    curvature = shift * (shift - threshold)

    def on_liability(root: float) -> float:
        scaled = factor * root**2
        return math.copysign(scaled / max(1 + curvature * scaled, scaled), root)

    low, high = correlation_interval(found.value, margin)
    return on_liability(found.value), (on_liability(low), on_liability(high))
