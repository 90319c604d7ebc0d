import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.runtime import Task

def test_tables(
    task: Task, counts: NDArray[np.uint32], inheritance: str, test: str
) -> NDArray[np.float64]: ...
def regress(
    task: Task,
    view: View,
    counts: NDArray[np.uint32],
    null: tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool]],
    inheritance: str,
    test: str,
) -> NDArray[np.float64]: ...
def nested_scores(
    task: Task, view: View, contributions: NDArray[np.float64], ends: list[int]
) -> NDArray[np.float64]: ...
def hardy_weinberg(task: Task, counts: NDArray[np.uint32]) -> NDArray[np.float64]: ...
def chi_square_tail(
    statistics: NDArray[np.float64], df: NDArray[np.uint32]
) -> NDArray[np.float64]: ...
def phase(
    task: Task, view: View, starts: int, seed: int
) -> tuple[
    NDArray[np.uint32],
    NDArray[np.float64],
    list[float],
    bool,
    NDArray[np.uint32],
    NDArray[np.float64],
]: ...
