import numpy as np
from numpy.typing import NDArray

from genoprofile.methods.penalized.weights import Inputs
from genoprofile.runtime import Task

type Solution = tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float64], bool]

class Prior:
    @staticmethod
    def normal_gamma(shape: float) -> Prior: ...
    @staticmethod
    def normal_exponential_gamma(shape: float) -> Prior: ...
    def slope(self, scale: float, size: float) -> float: ...

def fit_fixed(
    task: Task, inputs: Inputs, penalty: float, alpha: float
) -> tuple[Solution, bool]: ...
def fit_averaged(
    task: Task, inputs: Inputs, folds: NDArray[np.uint32], alphas: list[float], while_gaining: bool
) -> tuple[list[Solution], int, list[tuple[int, int, float, int, float, bool]]]: ...
def fit_mode(task: Task, inputs: Inputs, prior: Prior, scale: float) -> Solution: ...
def try_priors(
    task: Task, inputs: Inputs, folds: NDArray[np.uint32], priors: list[Prior], scale: float | None
) -> list[tuple[int, float, list[float], list[int]]]: ...
