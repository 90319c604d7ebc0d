"""Timings of reading, packing, matching and scoring."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

import genoprofile as gp
from benches.harness import workload
from benches.peers.dosages import fileset


@pytest.fixture(scope="module")
def cohort() -> gp.Cohort:
    return gp.read(workload("midmiss"))


def test_read_bed(benchmark: BenchmarkFixture) -> None:
    assert benchmark(gp.read, workload("mid")).shape == (5000, 50000)


@pytest.mark.parametrize("order", ["C", "F"])
def test_from_numpy(benchmark: BenchmarkFixture, cohort: gp.Cohort, order: str) -> None:
    counts = np.asarray(cohort.to_numpy(), order=order)
    assert benchmark(gp.Cohort.from_numpy, counts).shape == cohort.shape


def test_write_a_view(benchmark: BenchmarkFixture, cohort: gp.Cohort, tmp_path: Path) -> None:
    cases = cohort.filter_samples(pl.col("outcome"))
    assert gp.read(benchmark(cases.write_bed, tmp_path / "a", overwrite=True)).shape == cases.shape


def test_match_and_score(benchmark: BenchmarkFixture, cohort: gp.Cohort, tmp_path: Path) -> None:
    cohort.variants.with_columns(effect_weight=0.01).write_csv(tmp_path / "score.csv")
    swapped = cohort.variants.with_columns(
        effect_allele="other_allele", other_allele="effect_allele"
    )
    scores = benchmark(
        gp.read_score(tmp_path / "score.csv").predict, replace(cohort, variants=swapped)
    )
    assert scores["score"].is_finite().all()


@pytest.mark.parametrize("suffix", [".pgen", ".bgen"])
def test_open_and_sum_dosages(benchmark: BenchmarkFixture, suffix: str) -> None:
    path = fileset("imputed", suffix)
    assert np.isfinite(benchmark(lambda: gp.read(path).genotypes.moments()).means).all()
