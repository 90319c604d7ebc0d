"""Timings of the penalised methods, and of decoding: pytest benches/timing/test_penalized.py"""

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

import genoprofile as gp
from benches.harness import THREADS, workload
from benches.peers.penalized import METHODS


def fold_of(name: str) -> gp.Cohort:
    cohort = gp.read(workload(name).with_suffix(".bed"))
    return cohort.filter_samples(np.random.default_rng(0).random(cohort.shape[0]) < 0.8)


@pytest.mark.parametrize("name", ["small", "mid", "midmiss"])
@pytest.mark.parametrize("job", METHODS)
def test_fit(benchmark: BenchmarkFixture, job: str, name: str) -> None:
    benchmark.pedantic(
        METHODS[job].fit, (fold_of(name),), {"threads": THREADS, "prepare": False}, rounds=3
    )


def test_decoding_a_fold(benchmark: BenchmarkFixture) -> None:
    benchmark(fold_of("mid").genotypes.counts, THREADS)
