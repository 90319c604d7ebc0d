"""Do the intervals of `evaluate` and `cross_validate` cover as they claim?

python -m benches.studies.evaluation [new-people] [noise] [--replicates N]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import print_table, with_error
from genoprofile.evaluation.held_out import HeldOut
from genoprofile.evaluation.metrics import paired_difference
from genoprofile.outcomes import Binary, Outcome, Quantitative, Survival
from genoprofile.stats.arrays import Floats

type Rows = Iterator[dict[str, object]]

POPULATION = 200_000
# The kind of outcome, the effect per standard deviation, and the people in a sample.
SETTINGS = [
    ("binary", 0.6, 1000), ("binary", 4.0, 100), ("binary", 4.0, 300), ("quantitative", 0.0, 500),
    ("quantitative", 0.5, 500), ("survival", 0.0, 500), ("survival", 0.6, 500),
]  # fmt: skip


def drawn_outcome(kind: str, predictor: Floats, rng: np.random.Generator) -> Outcome:
    if kind == "binary":
        return Binary(rng.logistic(size=len(predictor)) < predictor - 1)
    if kind == "quantitative":
        return Quantitative(rng.normal(predictor))
    onset, last_seen = rng.exponential(np.exp(-predictor)), rng.uniform(0, 2, len(predictor))
    return Survival(onset <= last_seen, np.minimum(onset, last_seen))


def estimates(held_out: HeldOut) -> dict[str, tuple[float, tuple[float, float]]]:
    result, other = gp.Performance(held_out), held_out.column("other")
    rival = replace(held_out, table=held_out.table.with_columns(score=other), genetic=other)
    lead, top = paired_difference(held_out, rival), result.tails.row(-1, named=True)
    found = {
        "metric": (result.value, result.interval),
        "incremental": (result.gain, result.gain_interval),
        "per SD": (result.effect_per_sd, result.effect_interval),
        "top fifth": (top["effect"], (top["low"], top["high"])),
        "calibration slope": (result.calibration_slope, result.calibration_slope_interval),
        "difference": (lead.value, lead.interval),
        "liability R²": (result.liability_r2, result.liability_r2_interval),
    }
    return {
        name: (v, interval) for name, (v, interval) in found.items() if v is not None and interval
    }


def covering(intervals: list[tuple[float, float]], truth: float) -> str:
    return f"{np.mean([low <= truth <= high for low, high in intervals]):.0%}"


def new_people(replicates: int) -> Rows:
    """A fixed score beside one covariate. The truth is each estimate in a large population."""
    rng = np.random.default_rng(0)
    for kind, effect, people in SETTINGS:
        score, covariate, noise = rng.normal(size=(3, POPULATION))
        outcome = drawn_outcome(kind, effect * score + 0.5 * covariate, rng)
        columns = [*outcome.columns(), pl.Series("score", score), pl.Series("other", score + noise)]
        prevalence = float(outcome.values.mean()) if kind == "binary" else None
        everyone = HeldOut(
            pl.DataFrame(columns), score, covariate[:, None], None, True, True, prevalence
        )
        truth = estimates(everyone)
        samples = [
            estimates(everyone.take(rng.integers(POPULATION, size=people)))
            for _ in range(replicates)
        ]
        yield {"outcome": kind, "people": people, "true metric": truth["metric"][0]} | {
            name: covering([s[name][1] for s in samples if name in s], value)
            for name, (value, _) in truth.items()
        }


def noise(replicates: int) -> Rows:
    """The lasso and C+T, cross-validated on 300 people and 100 variants of no effect."""
    for kind in "binary", "quantitative", "survival":
        for method in gp.PenalizedRegression(), gp.ClumpThreshold():
            results = []
            for seed in range(replicates // 4):
                rng = np.random.default_rng(seed)
                outcome = {
                    c.name: c.to_numpy() for c in drawn_outcome(kind, np.zeros(300), rng).columns()
                }
                cohort = gp.Cohort.from_numpy(rng.binomial(2, 0.3, (300, 100)), **outcome)
                results.append(gp.cross_validate(method, cohort, threads=1))
            chance = results[0].held_out.outcome.chance
            yield {
                "outcome": kind,
                "method": method.name,
                "metric": with_error([result.value for result in results]),
                "covers chance": covering([result.interval for result in results], chance),
                "claims a signal": f"{sum(result.signal for result in results)} of {len(results)}",
            }


if __name__ == "__main__":
    studies = {"new-people": new_people, "noise": noise}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--replicates", type=int, default=400)
    options = parser.parse_args()
    for name in options.studies:
        print_table(list(studies[name](options.replicates)))
