"""Timings of the simulators: pytest benches/timing/test_simulate.py"""

import pytest
from peers_simulate import OURS
from pytest_benchmark.fixture import BenchmarkFixture


@pytest.mark.parametrize("job", OURS)
def test_simulation(benchmark: BenchmarkFixture, job: str) -> None:
    benchmark.pedantic(OURS[job], rounds=3)
