"""Timings of the single-variant and structure analyses."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from benches.harness import THREADS, workload


@cache
def cohort(name: str, covariates: int = 0) -> gp.Cohort:
    plain = gp.read(workload(name).with_suffix(".bed"))
    values = np.random.default_rng(0).normal(size=(covariates, plain.shape[0]))
    table = plain.samples.select("sample_id").with_columns(
        pl.Series(f"c{place}", row) for place, row in enumerate(values)
    )
    return plain.with_covariates(table) if covariates else plain


JOBS = {
    "wald": lambda name: gp.associate(cohort(name, 10), threads=THREADS),
    "score": lambda name: gp.associate(cohort(name, 10), "score", threads=THREADS),
    "exact": lambda name: gp.associate(cohort(name), "exact", threads=THREADS),
    "qc": lambda name: gp.qc(cohort(name), threads=THREADS),
    "pca": lambda name: gp.pca(cohort(name), threads=THREADS),
    "prune": lambda name: gp.ld_prune(cohort(name), threads=THREADS),
    "c+t": lambda name: gp.ClumpThreshold().fit(cohort(name, 10), threads=THREADS),
}


@pytest.mark.parametrize("name", ["small", "mid", "midmiss"])
@pytest.mark.parametrize("job", JOBS)
def test_time(benchmark: pytest.FixtureRequest, job: str, name: str) -> None:
    benchmark.pedantic(JOBS[job], (name,), rounds=2, warmup_rounds=1)
