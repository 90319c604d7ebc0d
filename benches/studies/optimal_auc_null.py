"""How often Optimal AUC reports a set where no variant has an effect.

Every cohort has 1,000 people and 200 variants. The confounded ones are also fitted without their
covariate, to show that there is something to adjust for.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import expit

import genoprofile as gp
from benches.studies.common import Row, Study, show

PEOPLE, VARIANTS = 1000, 200
KINDS = ["plain", "uneven missing calls", "1 case to 9 controls", "two ancestries", "a gradient"]


def null_cohort(kind: str, rng: np.random.Generator) -> tuple[gp.Cohort, pl.DataFrame | None]:
    ancestry = {
        "two ancestries": rng.choice([-1.0, 1.0], PEOPLE),
        "a gradient": rng.normal(size=PEOPLE),
    }.get(kind, np.zeros(PEOPLE))
    drift = np.outer(ancestry, rng.normal(0, 0.4, VARIANTS))
    counts = rng.binomial(2, expit(rng.uniform(-3, 0, VARIANTS) + drift))
    is_case = rng.random(PEOPLE) < (0.1 if kind == "1 case to 9 controls" else expit(ancestry))
    if kind == "uneven missing calls":
        # Each variant has one rate in cases and another in controls, from 0 to 50%.
        rates = 0.5 * rng.random((2, VARIANTS)) ** 3
        counts[rng.random(counts.shape) < rates[is_case.astype(int)]] = -1
    cohort = gp.Cohort.from_numpy(counts, outcome=is_case)
    return cohort, cohort.samples.select("sample_id", ancestry=ancestry) if ancestry.any() else None


def replicate(study: Study, seed: int) -> Iterator[Row]:
    method = gp.OptimalAUC(seed=seed)
    for number, kind in enumerate(KINDS):
        cohort, covariates = null_cohort(kind, np.random.default_rng([seed, number]))
        row: Row = {"cohort": kind}
        if covariates is not None:
            unadjusted = method.fit(cohort, threads=study.threads, inference=False)
            row["any set, unadjusted"] = len(unadjusted.sets) > 0
            cohort = cohort.with_covariates(covariates)
        sets = method.fit(cohort, threads=study.threads).sets
        yield row | {"any set": len(sets) > 0, "p <= 0.05": (sets["p_value"] <= 0.05).any()}


if __name__ == "__main__":
    study = Study.from_command_line("optimal-auc-null", __doc__, (50, 1000))
    runs = study.run(replicate)
    runs = pl.concat([runs, runs.with_columns(cohort=pl.lit("all"))])
    show(runs, ["cohort"], {"any set": 3, "p <= 0.05": 3, "any set, unadjusted": 2})
