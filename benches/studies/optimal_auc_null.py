"""How often Optimal AUC reports a set where no variant has an effect, and whether its bound holds.

Every cohort has 1,000 people and 100 variants. The confounded ones are also fitted without their
covariate, to show that there is something to adjust for. `bound <= x` is the share of cohorts whose
best set has a bound that low, which must not pass x.
"""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import expit

import genoprofile as gp
from benches.studies.common import Row, Study, show
from genoprofile.methods.epistasis.significance import PRIORS

PEOPLE, VARIANTS = 1000, 100
KINDS = [
    *("plain", "uneven missing calls", "1 case to 9 controls", "two ancestries", "a gradient"),
    *("a normal trait", "a log-normal trait", "survival", "survival, 5% events"),
]
LEVELS = [0.05, 0.5]


def null_cohort(kind: str, rng: np.random.Generator) -> tuple[gp.Cohort, pl.DataFrame | None]:
    ancestry = {
        "two ancestries": rng.choice([-1.0, 1.0], PEOPLE),
        "a gradient": rng.normal(size=PEOPLE),
    }.get(kind, np.zeros(PEOPLE))
    drift = np.outer(ancestry, rng.normal(0, 0.4, VARIANTS))
    counts = rng.binomial(2, expit(rng.uniform(-3, 0, VARIANTS) + drift))
    share = {"1 case to 9 controls": 0.1, "survival, 5% events": 0.05}.get(kind, expit(ancestry))
    is_case, normal = rng.random(PEOPLE) < share, rng.normal(size=PEOPLE)
    if kind == "uneven missing calls":
        # Each variant has one rate in cases and another in controls, from 0 to 50%.
        rates = 0.5 * rng.random((2, VARIANTS)) ** 3
        counts[rng.random(counts.shape) < rates[is_case.astype(int)]] = -1
    outcome = {"a normal trait": normal, "a log-normal trait": np.exp(normal)}.get(kind, is_case)
    time = rng.exponential(size=PEOPLE) if kind.startswith("survival") else None
    cohort = gp.Cohort.from_numpy(counts, outcome=outcome, time=time)
    return cohort, cohort.samples.select("sample_id", ancestry=ancestry) if ancestry.any() else None


def replicate(study: Study, seed: int) -> Iterator[Row]:
    method = gp.OptimalAUC(seed=seed)
    for number, kind in enumerate(KINDS):
        cohort, covariates = null_cohort(kind, np.random.default_rng([seed, number]))
        row: Row = {"cohort": kind}
        if covariates is not None:
            unadjusted = method.fit(cohort, threads=study.threads, inference=False, prepare=False)
            row["any set, unadjusted"] = len(unadjusted.sets) > 0
            cohort = cohort.with_covariates(covariates)
        model = method.fit(cohort, threads=study.threads, prepare=False)
        bound = PRIORS * method.max_order * math.exp(-model.curves["evidence"].max())
        row |= {"any set": len(model.sets) > 0, "p <= 0.05": (model.sets["p_value"] <= 0.05).any()}
        yield row | {f"bound <= {level}": bound <= level for level in LEVELS}


if __name__ == "__main__":
    study = Study.from_command_line("optimal-auc-null", __doc__, (50, 1000))
    runs = study.run(replicate)
    runs = pl.concat([runs, runs.with_columns(cohort=pl.lit("all"))])
    figures = ["any set", "p <= 0.05", *(f"bound <= {level}" for level in LEVELS)]
    show(runs, ["cohort"], dict.fromkeys(figures, 3) | {"any set, unadjusted": 2})
