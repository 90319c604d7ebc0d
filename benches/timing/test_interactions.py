"""Timings of the scans and the search: pytest benches/timing/test_interactions.py"""

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from benches.harness import THREADS
from benches.peers.interactions import GROUPS, OURS, cohort_named


@pytest.mark.parametrize(("job", "name"), [*GROUPS["pairs"], *GROUPS["triples"], ("search", "mid")])
def test_interactions(benchmark: BenchmarkFixture, job: str, name: str) -> None:
    benchmark.pedantic(
        OURS[job], (cohort_named(name),), {"threads": THREADS, "prepare": False}, rounds=3
    )
