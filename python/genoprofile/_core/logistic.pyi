import numpy as np
from numpy.typing import NDArray

from genoprofile.runtime import Task

def fit(
    task: Task,
    columns: NDArray[np.float64],
    is_case: NDArray[np.bool],
    ridge: list[float],
    firth: bool,
) -> tuple[NDArray[np.float64], NDArray[np.float64], float, bool] | None: ...
