import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.runtime import Task

def sketches(
    task: Task, panel: View, frequencies: list[float], ids: list[str], salt: int
) -> NDArray[np.uint64]: ...
def nearest(
    task: Task, queries: NDArray[np.uint64], stored: NDArray[np.uint64], are_own: bool
) -> NDArray[np.uint32]: ...
