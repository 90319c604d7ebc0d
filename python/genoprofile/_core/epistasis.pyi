import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.methods.epistasis.optimal_auc import OptimalAUC
from genoprofile.runtime import Task

MAX_ORDER: int

# The sets, their people, statistics and degrees of freedom, and -log10 p.
type Hits = tuple[
    NDArray[np.uint32],
    NDArray[np.uint32],
    NDArray[np.float64],
    NDArray[np.uint32],
    NDArray[np.float64],
]

class Assessed:
    variants: list[int]
    losses: list[float]
    evidence: float
    strength: float
    auc: float
    cells: int
    people: int

def search(
    task: Task,
    view: View,
    is_case: NDArray[np.bool],
    strata: NDArray[np.uint32],
    method: OptimalAUC,
) -> tuple[list[Assessed], list[Assessed], list[list[Assessed]], list[int | None]]:
    """The pruned sets, spare single variants, the paths, and what the starts covered."""

def permuted_best(
    task: Task,
    view: View,
    is_case: NDArray[np.bool],
    blocks: tuple[NDArray[np.uint32], NDArray[np.uint32]],  # the strata and the groups
    method: OptimalAUC,
    start: int,
    stop: int,
) -> list[float]: ...
def assess(
    task: Task, view: View, is_case: NDArray[np.bool], strata: NDArray[np.uint32], set: list[int]
) -> Assessed: ...
def scan(
    task: Task, view: View, is_case: NDArray[np.bool], order: int, test: str, firsts: int, top: int
) -> Hits: ...
def retest(
    task: Task,
    view: View,
    is_case: NDArray[np.bool],
    design: NDArray[np.float64],
    baseline: list[float],
    test: str,
    sets: NDArray[np.uint32],
) -> Hits: ...
