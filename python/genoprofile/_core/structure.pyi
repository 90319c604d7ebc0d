import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.runtime import Task

def product(
    task: Task, view: View, means: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]: ...
def cross_product(
    task: Task, view: View, columns: NDArray[np.float64], digits: int
) -> NDArray[np.float64]: ...
def survey(task: Task, view: View) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
def relations(
    task: Task, view: View, panel: View, threshold: float
) -> tuple[NDArray[np.uint32], NDArray[np.float64]]: ...

class Links:
    def __init__(
        self, task: Task, view: View, ends: NDArray[np.uint32], threshold: float, haplotypes: bool
    ) -> None: ...
    def clump(self, order: NDArray[np.uint32]) -> NDArray[np.int64]: ...
