"""What was observed against what was predicted, by group of the held-out score."""

import math

import numpy as np
import polars as pl

from genoprofile.evaluation.held_out import HeldOut
from genoprofile.outcomes import Binary, Survival
from genoprofile.stats.arrays import Flags, Floats, floats
from genoprofile.stats.intervals import Interval, critical_value, wilson_interval

SCORE_GROUPS = {"lowest fifth": (0.0, 0.2), "middle": (0.2, 0.8), "highest fifth": (0.8, 1.0)}
DECILE_SCHEMA = pl.Schema(
    dict.fromkeys(["decile", "people", "cases"], pl.Int64())
    | dict.fromkeys(["observed", "predicted", "observed_low", "observed_high"], pl.Float64())
)


def deciles(held_out: HeldOut) -> pl.DataFrame:
    """By tenth of the score; people who tie share a row.

    With a prevalence, cases and controls are weighted to stand for the population.
    """
    once = held_out.repeats[0]
    outcome, weights, predicted = once.outcome, _population_weights(once), _predicted(once)
    score = once.column("score")
    level = np.unique(score if once.is_predictor else once.ranks(score), return_inverse=True)[1]
    mass = np.bincount(level, weights) / weights.sum()
    decile = (10 * (mass.cumsum() - mass / 2)).astype(np.int64)[level] + 1
    rows = []
    for number in np.unique(decile):
        members = decile == number
        observed, interval = _observed(once, members, weights)
        mean = (
            None if predicted is None else np.average(predicted[members], weights=weights[members])
        )
        cases = None if outcome.kind == "quantitative" else int(outcome.values[members].sum())
        rows.append((int(number), int(members.sum()), cases, observed, mean, *interval))
    table = pl.DataFrame(rows, DECILE_SCHEMA, orient="row")
    if isinstance(outcome, Survival):
        return table.rename({"cases": "events"}).with_columns(horizon=_horizon(once, outcome))
    return table if isinstance(outcome, Binary) else table.drop("cases")


def _population_weights(held_out: HeldOut) -> Floats:
    outcome, prevalence = held_out.outcome, held_out.prevalence
    if not (isinstance(outcome, Binary) and prevalence):
        return np.ones(len(outcome))
    share = outcome.values.mean()
    return np.where(outcome.is_case, prevalence / share, (1 - prevalence) / (1 - share))


def _horizon(held_out: HeldOut, outcome: Survival) -> float:
    return held_out.horizon or float(np.median(outcome.time[outcome.is_event]))


def _predicted(held_out: HeldOut) -> Floats | None:
    """Each person's risk, or the trait's value. None for a score that only ranks people."""
    outcome, score = held_out.outcome, held_out.column("score")
    if not held_out.is_predictor:
        return None
    if isinstance(outcome, Survival) and held_out.horizon is None:
        centred = score - score.mean()
        times, hazards = outcome.baseline(centred)
        hazard = hazards[np.searchsorted(times, _horizon(held_out, outcome), side="right") - 1]
        return floats(-np.expm1(-hazard * np.exp(centred)))
    if outcome.kind == "quantitative":
        return score
    risk, assumed, prevalence = (
        held_out.column("probability"),
        held_out.assumed_share,
        held_out.prevalence,
    )
    if not (assumed and prevalence):
        return risk
    cases = risk * prevalence / assumed
    return cases / (cases + (1 - risk) * (1 - prevalence) / (1 - assumed))


def _observed(held_out: HeldOut, members: Flags, weights: Floats) -> tuple[float, Interval]:
    outcome, people = held_out.outcome, int(members.sum())
    if isinstance(outcome, Survival):
        curve = kaplan_meier(outcome.take(members))
        last = curve.filter(pl.col("time") <= _horizon(held_out, outcome)).row(-1, named=True)
        return 1 - last["survival"], (1 - last["high"], 1 - last["low"])
    values = outcome.values[members]
    if isinstance(outcome, Binary):
        of_case, of_control = (weights[side][0] for side in outcome.informative)
        risk, low, high = (
            share * of_case / (share * of_case + (1 - share) * of_control)
            for share in (values.mean(), *wilson_interval(values.sum(), people))
        )
        return risk, (low, high)
    margin = critical_value(people - 1) * values.std() / math.sqrt(max(people - 1, 1))
    return values.mean(), (values.mean() - margin, values.mean() + margin)


def kaplan_meier(outcome: Survival) -> pl.DataFrame:
    """From time 0, with Greenwood's interval on the log-log scale."""
    times, events = np.unique(outcome.time[outcome.is_event], return_counts=True)
    entered = (
        len(outcome) if outcome.entry is None else np.searchsorted(np.sort(outcome.entry), times)
    )
    at_risk = entered - np.searchsorted(np.sort(outcome.time), times)
    survival = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        error = np.sqrt(np.cumsum(events / at_risk / (at_risk - events))) / -np.log(survival)
        power = np.exp(critical_value(math.inf) * error)
        low, high = (np.nan_to_num(survival**exponent) for exponent in (power, 1 / power))
    first = {
        "time": 0.0,
        "survival": 1.0,
        "low": wilson_interval(len(outcome), len(outcome))[0],
        "high": 1.0,
    }
    columns = zip(first.items(), (times, survival, low, high), strict=True)
    return pl.DataFrame({name: np.append(start, rest) for (name, start), rest in columns})


def survival_curves(held_out: HeldOut, outcome: Survival) -> pl.DataFrame:
    """Kaplan-Meier curves of three groups of the genetic score."""
    ranks = held_out.ranks(held_out.genetic)
    groups = {name: (ranks > low) & (ranks <= high) for name, (low, high) in SCORE_GROUPS.items()}
    return pl.concat(
        kaplan_meier(outcome.take(members)).with_columns(group=pl.lit(name))
        for name, members in groups.items()
        if members.any()
    )
