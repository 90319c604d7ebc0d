import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.runtime import Task

def score(task: Task, view: View, contributions: NDArray[np.float64]) -> NDArray[np.float64]: ...
