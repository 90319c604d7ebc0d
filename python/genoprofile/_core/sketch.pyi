import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.runtime import Task

def sketches(
    task: Task, panel: View, frequencies: list[float], ids: list[str], salt: int
) -> NDArray[np.uint64]: ...
