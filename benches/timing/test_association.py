"""Timings of the single-variant and structure analyses."""

from functools import cache, partial

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from benches.harness import THREADS, workload


@cache
def cohort(name: str, covariates: int = 0, **outcome: str) -> gp.Cohort:
    phenotypes = workload(name).with_suffix(".pheno") if outcome else None
    plain = gp.read(workload(name).with_suffix(".bed"), phenotypes=phenotypes, **outcome)
    values = np.random.default_rng(0).normal(size=(covariates, plain.shape[0]))
    table = plain.samples.select("sample_id").with_columns(
        pl.Series(f"c{place}", row) for place, row in enumerate(values)
    )
    return plain.with_covariates(table) if covariates else plain


bare = partial(gp.associate, prepare=False, threads=THREADS)
JOBS = {
    "wald": lambda name: bare(cohort(name, 10)),
    "score": lambda name: bare(cohort(name, 10), "score"),
    "linear": lambda name: bare(cohort(name, 10, outcome="trait")),
    "cox": lambda name: bare(cohort(name, 10, outcome="event", time="time")),
    "mixed": lambda name: bare(cohort(name, outcome="trait"), "mixed"),
    "exact": lambda name: bare(cohort(name), "exact"),
    "qc": lambda name: gp.qc(cohort(name), threads=THREADS),
    "pca": lambda name: gp.pca(cohort(name), threads=THREADS),
    "prune": lambda name: gp.ld_prune(cohort(name), threads=THREADS),
    "c+t": lambda name: gp.ClumpThreshold().fit(cohort(name, 10), threads=THREADS),
}


@pytest.mark.parametrize("name", ["small", "mid", "midmiss"])
@pytest.mark.parametrize("job", JOBS)
def test_time(benchmark: pytest.FixtureRequest, job: str, name: str) -> None:
    benchmark.pedantic(JOBS[job], (name,), rounds=2, warmup_rounds=1)
