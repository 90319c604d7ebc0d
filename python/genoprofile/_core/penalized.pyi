from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from genoprofile.methods.penalized.inputs import Folds, Inputs
from genoprofile.runtime import Task

class Solution(TypedDict):
    dense: NDArray[np.float64]  # the intercept, then a weight for each covariate
    terms: NDArray[np.int64]  # those of one variant are numbered in a row
    weights: NDArray[np.float64]
    means: NDArray[np.float64]
    converged: bool

class Fixed(TypedDict):
    solution: Solution
    is_exact: bool

class Curve(TypedDict):
    fold: list[int]
    penalty: list[float]
    variants: list[int]
    held_out_loss: list[float]
    best: list[bool]

class Averaged(TypedDict):
    curves: list[Curve]  # one for each alpha that was tried
    chosen: int
    solutions: list[Solution]
    genetic_scores: NDArray[np.float64]  # folds x samples

class Trial(TypedDict):
    prior: int
    scale: float
    held_out_losses: list[float]
    variants: list[int]
    held_out_scores: NDArray[np.float32]

class Prior:
    @staticmethod
    def normal_gamma(shape: float) -> Prior: ...
    @staticmethod
    def normal_exponential_gamma(shape: float) -> Prior: ...
    def slope(self, scale: float, size: float) -> float: ...

def fit_fixed(task: Task, inputs: Inputs, penalties: list[float], alpha: float) -> list[Fixed]: ...
def fit_averaged(
    task: Task,
    inputs: Inputs,
    folds: list[Folds],
    alphas: list[float],
    while_gaining: bool,
) -> list[Averaged]: ...
def fit_modes(
    task: Task, inputs: Inputs, priors: list[Prior], scales: list[float]
) -> list[Solution]: ...
def try_priors(
    task: Task, inputs: Inputs, folds: list[Folds], priors: list[Prior], scale: float | None
) -> list[list[Trial]]: ...
