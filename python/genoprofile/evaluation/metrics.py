"""The held-out metric of a score, and the difference between two, with intervals."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genoprofile.errors import InputError
from genoprofile.evaluation.held_out import HeldOut
from genoprofile.outcomes.folds import assign_folds
from genoprofile.stats.arrays import Floats
from genoprofile.stats.intervals import Interval, clustered_variance, critical_value

REFIT_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    interval: Interval
    by_test_set: Floats


def metric(held_out: HeldOut, scores: Floats) -> Estimate:
    """Measured in each test set, and then pooled."""
    found = [held_out.outcome.take(rows).measure(scores[rows]) for rows in held_out.test_sets]
    values = np.array([one.value for one in found])
    margin, units = _margin(held_out, [one.influences for one in found], held_out.dependence)
    value = held_out.outcome.pooled(values)
    return Estimate(value, held_out.outcome.interval(value, margin, units), values)


def difference(held_out: HeldOut, scores: Floats, others: Floats, dependence: float) -> Estimate:
    """The metric of `scores` less that of `others`, on the same people."""
    values, influences = [], []
    for rows in held_out.test_sets:
        ours, theirs = map(held_out.outcome.take(rows).measure, (scores[rows], others[rows]))
        values.append((ours.value, theirs.value))
        influences.append(ours.slope * ours.influences - theirs.slope * theirs.influences)
    margin, _ = _margin(held_out, influences, dependence)
    first, second = np.array(values).T
    value = held_out.outcome.pooled(first) - held_out.outcome.pooled(second)
    return Estimate(value, (max(value - margin, -1), min(value + margin, 1)), first - second)


def _margin(held_out: HeldOut, influences: list[Floats], dependence: float) -> tuple[float, float]:
    """Half the interval's width, and the independent units behind it. Repeats add none."""
    variances, units = [], []
    for rows, own in zip(held_out.test_sets, influences, strict=True):
        groups = None if held_out.groups is None else held_out.groups[rows]
        units.append(held_out.outcome.take(rows).units(groups))
        variances.append(clustered_variance(own, groups) if units[-1] > 1 else math.inf)
    folds = len(held_out.test_sets) / len(held_out.repeats)
    total, variance = folds * float(np.mean(units)), float(np.mean(variances)) * dependence / folds
    return critical_value(total - folds) * math.sqrt(variance), total


@dataclass(frozen=True, eq=False)
class Increment:
    """The metric of the covariates alone and beside the score, and the difference."""

    alone: Estimate
    joint: Estimate
    gain: Estimate


def increment(held_out: HeldOut) -> Increment | None:
    """None without covariates, or with too few people to fit them."""
    if held_out.needs_refit:
        if (folded := _with_refit_folds(held_out)) is None:
            return None
        joint, alone = _refitted(folded, held_out.standard_score), _refitted(folded)
    elif "covariate_score" in held_out.table:
        folded, joint, alone = held_out, *map(held_out.column, ("score", "covariate_score"))
    else:
        return None
    gain, baseline = difference(folded, joint, alone, held_out.dependence), metric(folded, alone)
    # Refitted weights tie the folds together only where they may be noise.
    if held_out.needs_refit and not (
        gain.value > gain.interval[1] - gain.interval[0]
        and baseline.interval[0] > held_out.outcome.chance
    ):
        gain = difference(folded, joint, alone, folded.dependence)
    return Increment(baseline, metric(folded, joint), gain)


def paired_difference(ours: HeldOut, theirs: HeldOut) -> Estimate:
    """Between two scores of the same people, each beside any covariates that its model lacks."""
    widest = max(ours, theirs, key=lambda one: one.covariates.shape[1])
    if (ours.needs_refit or theirs.needs_refit) and (folded := _with_refit_folds(widest)):
        first, second = (_refitted(folded, one.standard_score) for one in (ours, theirs))
        return difference(folded, first, second, ours.dependence)
    return difference(ours, ours.column("score"), theirs.column("score"), ours.dependence)


def _with_refit_folds(held_out: HeldOut) -> HeldOut | None:
    folds = min(REFIT_FOLDS, held_out.outcome.units(held_out.groups) // 2)
    try:
        fold = assign_folds(held_out.outcome, held_out.groups, folds, seed=0)
    except InputError:
        return None
    return replace(held_out, table=held_out.table.with_columns(fold=pl.Series(fold)))


def _refitted(folded: HeldOut, *terms: Floats) -> Floats:
    """Each fold's predictor from a fit of the covariates and `terms` to the other folds."""
    design, scores = np.column_stack([folded.covariates, *terms]), np.zeros(len(folded.table))
    for rows in folded.test_sets:
        others = np.delete(np.arange(len(scores)), rows)
        fit = folded.outcome.take(others).covariate_model(design[others])
        scores[rows] = fit.predictor(design[rows])
    return scores
