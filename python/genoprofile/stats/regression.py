"""A fitted regression on a few dense columns. `Outcome.fit` makes one."""

from dataclasses import dataclass

import numpy as np

from genoprofile.stats.arrays import Floats


@dataclass(frozen=True)
class Regression:
    intercept: float  # 0 in a Cox model, which has none
    weights: Floats
    covariance: Floats  # the intercept comes first, with a variance of 0 in a Cox model
    log_likelihood: float
    converged: bool

    @property
    def standard_errors(self) -> Floats:
        """Of the weights."""
        return np.sqrt(self.covariance.diagonal()[1:])

    def predictor(self, design: Floats) -> Floats:
        """Log odds, the trait's value or the log hazard ratio, without any offset."""
        return self.intercept + weighted_sum(design, self.weights)


def weighted_sum(design: Floats, weights: Floats) -> Floats:
    """Unlike a BLAS product, this rounds every row alike, so equal people tie exactly."""
    total = np.zeros(len(design))
    for column, weight in zip(design.T, weights, strict=True):
        total += weight * column
    return total


def sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))
