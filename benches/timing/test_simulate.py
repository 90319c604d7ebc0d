"""Timings of the simulators: pytest benches/timing/test_simulate.py"""

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from benches.peers.simulate import OURS


@pytest.mark.parametrize("job", OURS)
def test_simulation(benchmark: BenchmarkFixture, job: str) -> None:
    benchmark.pedantic(OURS[job], rounds=3)
