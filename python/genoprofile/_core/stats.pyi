from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from genoprofile.runtime import Task
from genoprofile.stats.arrays import Flags, Floats

class Fit(TypedDict):
    coefficients: Floats
    covariance: Floats
    log_likelihood: float
    converged: bool

class Slopes(TypedDict):
    gradient: Floats
    weights: Floats

class Pairs(TypedDict):
    concordant: Floats
    comparable: Floats

class Outcome:
    @staticmethod
    def binary(is_case: Flags) -> Outcome: ...
    @staticmethod
    def quantitative(values: Floats) -> Outcome: ...
    @staticmethod
    def survival(exit: Floats, is_event: Flags, entry: Floats | None) -> Outcome: ...
    def loss(self, predictor: Floats) -> float: ...
    def slopes(self, predictor: Floats) -> Slopes: ...
    def fit(
        self, task: Task, columns: Floats, offset: Floats, ridge: list[float], firth: bool
    ) -> Fit | None: ...
    def baseline_hazards(self, predictor: Floats) -> Floats: ...
    def pairs(self, scores: Floats) -> Pairs: ...

def placements(scores: NDArray[np.float64], is_case: Flags) -> Floats: ...
