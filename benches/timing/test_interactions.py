"""Timings of the scans and the search: pytest benches/timing/test_interactions.py"""

import pytest
from peers_interactions import GROUPS, OURS, cohort_named
from pytest_benchmark.fixture import BenchmarkFixture


@pytest.mark.parametrize(("job", "name"), [*GROUPS["pairs"], *GROUPS["triples"], ("search", "mid")])
def test_interactions(benchmark: BenchmarkFixture, job: str, name: str) -> None:
    benchmark.pedantic(OURS[job], (cohort_named(name),), rounds=3)
