"""A measured trait, such as height."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.outcomes.base import Measurement, Outcome
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Floats, floats
from genoprofile.stats.intervals import Interval, correlation_interval
from genoprofile.stats.regression import Regression

if TYPE_CHECKING:
    from genoprofile._core.stats import Outcome as Family


@dataclass(frozen=True, eq=False)
class Quantitative(Outcome):
    trait: Floats

    kind = "quantitative"
    metric, metric_label, chance = "r2", "R²", 0.0
    effect_name, effect_label = "slope", "slope"

    @property
    def values(self) -> Floats:
        return self.trait

    @cached_property
    def family(self) -> Family:
        return _core.stats.Outcome.quantitative(floats(self.trait))

    @property
    def strata(self) -> NDArray[np.int64]:
        return np.zeros(len(self), dtype=np.int64)

    @property
    def informative(self) -> list[Flags]:
        return [np.ones(len(self), dtype=bool)]

    def columns(self) -> list[pl.Series]:
        return [pl.Series("outcome", self.trait)]

    def describe(self) -> str:
        return f"{counted(len(self), 'sample')} with a quantitative trait"

    def least(self, count: int) -> str:
        return counted(count, "sample")

    def fault(self) -> str | None:
        return None if len(self) and np.ptp(self.trait) else "The trait is constant"

    def effect(self, weights: Floats) -> Floats:
        return weights

    def measure(self, scores: Floats) -> Measurement:
        """The squared correlation with the correlation's sign, so that noise averages 0."""
        root = self.correlation(scores)
        return Measurement(root.value * abs(root.value), root.influences, 2 * abs(root.value))

    def pooled(self, values: Floats) -> float:
        """The correlations are averaged: the mean of their squares would add their variance."""
        root = float(np.copysign(np.sqrt(np.abs(values)), values).mean())
        return root * abs(root)

    def interval(self, value: float, margin: float, units: float) -> Interval:
        low, high = correlation_interval(math.copysign(math.sqrt(abs(value)), value), margin)
        return low * abs(low), high * abs(high)

    def correlation(self, scores: Floats) -> Measurement:
        """Pearson's; 0 for scores that do not vary."""
        if not (np.ptp(scores) and np.ptp(self.trait)):
            return Measurement(0.0, np.zeros(len(self)))
        x, y = ((values - values.mean()) / values.std() for values in (scores, self.trait))
        value = float((x * y).mean().clip(-1, 1))
        return Measurement(value, (x * y - value * (x * x + y * y) / 2) / max(len(self) - 2, 1))

    def fit(
        self, design: Floats, *, offset: Floats | None = None, ridge: float = 0, firth: bool = False
    ) -> Regression:
        """Least squares. The covariance and the likelihood use the estimated residual variance."""
        fit, people = super().fit(design, offset=offset, ridge=ridge), len(self)
        squares = max(-2 * fit.log_likelihood, math.ulp(0) * people)
        return replace(
            fit,
            covariance=fit.covariance * squares / max(people - len(fit.covariance), 1),
            log_likelihood=-people / 2 * (math.log(2 * math.pi * squares / people) + 1),
        )
