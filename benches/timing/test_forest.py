"""pytest benches/timing/test_forest.py"""

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

import genoprofile as gp
from benches.harness import THREADS, workload


@pytest.fixture(scope="module", params=["small", "pairs", "midmiss"])
def cohort(request: pytest.FixtureRequest) -> gp.Cohort:
    return gp.read(workload(request.param).with_suffix(".bed"))


@pytest.mark.parametrize("importance", ["gini", "permutation", "corrected"])
def test_forest(benchmark: BenchmarkFixture, cohort: gp.Cohort, importance: str) -> None:
    method = gp.RandomForest(importance=importance)
    assert len(
        benchmark(method.fit, cohort, threads=THREADS, inference=False, prepare=False).variants
    )


def test_aucrf(benchmark: BenchmarkFixture, cohort: gp.Cohort) -> None:
    assert (
        len(
            benchmark(gp.AUCRF().fit, cohort, threads=THREADS, inference=False, prepare=False).curve
        )
        > 1
    )


def test_prediction(benchmark: BenchmarkFixture, cohort: gp.Cohort) -> None:
    model = gp.RandomForest().fit(cohort, threads=THREADS)
    assert len(benchmark(model.predict, cohort, threads=THREADS)) == cohort.shape[0]
