from typing import Any

import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.runtime import Task

CUTS: int

type Inputs = tuple[View, NDArray[np.uint8], View]
type Labels = tuple[NDArray[np.bool], NDArray[np.uint32], NDArray[np.uint32]]

class Trees:
    def __init__(
        self, sizes: list[int], values: NDArray[np.uint32], links: NDArray[np.uint32], features: int
    ) -> None: ...
    def columns(self) -> tuple[list[int], NDArray[np.uint32], NDArray[np.uint32]]: ...
    def renamed(self, names: NDArray[np.uint32]) -> Trees: ...
    def predict(self, task: Task, inputs: Inputs) -> NDArray[np.float64]: ...

def grow(
    task: Task, inputs: Inputs, labels: Labels, settings: dict[str, Any]
) -> tuple[Trees, NDArray[np.float64], NDArray[np.float64]]: ...
def corrected_p_values(
    task: Task,
    observed: NDArray[np.float64],
    null_forests: int,
    inputs: Inputs,
    labels: Labels,
    settings: dict[str, Any],
) -> NDArray[np.float64]: ...
