"""Dense logistic regression."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.errors import InputError
from genoprofile.runtime import Task


@dataclass(frozen=True)
class LogisticFit:
    intercept: float
    weights: NDArray[np.float64]
    covariance: NDArray[np.float64]  # the intercept comes first
    log_likelihood: float
    converged: bool

    def log_odds(self, design: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.intercept + weighted_sum(design, self.weights)


def weighted_sum(design: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Unlike a BLAS product, this rounds every row alike, so equal people tie exactly."""
    total = np.zeros(len(design))
    for column, weight in zip(design.T, weights, strict=True):
        total += weight * column
    return total


def sigmoid(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def fit_logistic(
    design: NDArray[np.float64], is_case: NDArray[np.bool], *, ridge: float = 0, firth: bool = False
) -> LogisticFit:
    """Fits an intercept and the columns of `design`; `ridge` is the precision of each weight."""
    columns = np.ascontiguousarray(np.vstack([np.ones(len(is_case)), design.T]))
    ridges = [0.0] + [ridge] * design.shape[1]
    task = Task("Fitting a logistic model", 1)
    fit = _core.logistic.fit(task, columns, np.ascontiguousarray(is_case), ridges, firth)
    if fit is None:
        raise InputError("The terms of a logistic model are collinear, so it has no single fit.")
    return LogisticFit(float(fit[0][0]), fit[0][1:], *fit[1:])
