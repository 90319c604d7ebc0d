from typing import TypedDict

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

class Survey(TypedDict):
    counts: NDArray[np.uint32]  # variants x 4
    heterozygous: NDArray[np.uint32]  # of each sample, among the variants called in half or more
    missing: NDArray[np.uint32]

class Relations(TypedDict):
    first: NDArray[np.uint32]
    second: NDArray[np.uint32]
    kinship: NDArray[np.float64]
    variants: NDArray[np.uint32]  # called in both
    both_heterozygous: NDArray[np.uint32]
    opposite: NDArray[np.uint32]

def survey(task: Task, view: View) -> Survey: ...
def relations(task: Task, view: View, panel: View, threshold: float) -> Relations: ...

class Links:
    def __init__(
        self, task: Task, view: View, ends: NDArray[np.uint32], threshold: float, haplotypes: bool
    ) -> None: ...
    def clump(self, order: NDArray[np.uint32]) -> NDArray[np.int64]: ...
