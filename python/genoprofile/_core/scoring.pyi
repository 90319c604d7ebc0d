from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.runtime import Task

def score(task: Task, view: View, contributions: NDArray[np.float64]) -> NDArray[np.float64]: ...
def score_many(
    task: Task, view: View, scores: Sequence[tuple[NDArray[np.uint32], NDArray[np.float64]]]
) -> NDArray[np.float64]: ...
