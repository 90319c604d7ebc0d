"""What solvers and validation know of an outcome."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.errors import InputError
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Flags, Floats, floats
from genoprofile.stats.intervals import Interval, logit_interval
from genoprofile.stats.regression import Regression

if TYPE_CHECKING:
    from genoprofile._core.stats import Outcome as Family

type OutcomeKind = Literal["binary", "quantitative", "survival"]


@dataclass(frozen=True, eq=False)
class Measurement:
    """A metric of some scores, and how far each person moves it.

    The squared influences sum to a variance on the scale on which `Outcome.interval` works. Times
    `slope`, they are on the metric's own, where those of two scores can be subtracted.
    """

    value: float
    influences: Floats
    slope: float = 1.0


@dataclass(frozen=True, eq=False)
class Outcome(ABC):
    """The known outcomes of some people. A higher predictor means more risk, or a higher value."""

    kind: ClassVar[OutcomeKind]
    metric: ClassVar[Literal["auc", "r2", "c_index"]]
    metric_label: ClassVar[str]
    chance: ClassVar[float]  # the metric of a score that knows nothing
    effect_name: ClassVar[str]  # of a weight, once `effect` has been applied to it
    effect_label: ClassVar[str]
    has_intercept: ClassVar[bool] = True

    @property
    @abstractmethod
    def values(self) -> Floats:
        """The trait, or 1 for a case or an event and 0 otherwise."""

    @property
    @abstractmethod
    def family(self) -> Family:
        """The outcome as the core's solvers take it."""

    @property
    @abstractmethod
    def strata(self) -> NDArray[np.int64]:
        """The classes, numbered from 0, that folds and bootstraps spread evenly."""

    @property
    @abstractmethod
    def informative(self) -> list[Flags]:
        """The sets of people whose numbers limit precision. Every fold needs some of each."""

    @abstractmethod
    def describe(self) -> str:
        """The people, in words: "40 cases and 60 controls"."""

    @abstractmethod
    def least(self, count: int) -> str:
        """So many of each informative set, in words: "5 cases and 5 controls"."""

    @abstractmethod
    def fault(self) -> str | None:
        """Why nothing can be learnt from these outcomes, if that is so."""

    @abstractmethod
    def measure(self, scores: Floats) -> Measurement:
        """The held-out metric."""

    @abstractmethod
    def columns(self) -> list[pl.Series]:
        """As in a cohort's `samples`."""

    def units(self, groups: NDArray[np.int64] | None) -> int:
        """The independent people, or groups of relatives, in the smallest informative set."""
        if groups is None:
            return min(int(members.sum()) for members in self.informative)
        return min(len(np.unique(groups[members])) for members in self.informative)

    def pooled(self, values: Floats) -> float:
        """The metric of several test sets together."""
        return float(values.mean())

    def interval(self, value: float, margin: float, units: float) -> Interval:
        """Of the metric, given its standard error times the critical value."""
        if 0 < value < 1:
            return logit_interval(value, margin)
        # A perfect ranking has no variance. This is the exact bound for so many trials.
        bound = 0.025 ** (1 / units)
        return (bound, 1.0) if value else (0.0, 1 - bound)

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def take(self, people: NDArray[np.integer] | Flags) -> Self:
        """The outcomes at these positions, or where a mask is true."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: c[people] for name, c in columns.items() if c is not None})

    def effect(self, weights: Floats) -> Floats:
        """Weights on their natural scale: odds ratios, slopes or hazard ratios."""
        with np.errstate(over="ignore"):
            return np.exp(weights)

    def loss(self, predictor: Floats) -> float:
        """The negative log-likelihood; for a quantitative trait, half the sum of squares."""
        return self.family.loss(floats(predictor))

    def gradient_and_weights(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Each person's residual (martingale, for survival), and the loss's curvature there."""
        slopes = self.family.slopes(floats(predictor))
        return slopes["gradient"], slopes["weights"]

    def residuals(self, design: Floats) -> Floats:
        """Observed less expected, under the model of these standardised covariates alone."""
        return self.gradient_and_weights(self.covariate_model(design).predictor(design))[0]

    def covariate_model(self, design: Floats) -> Regression:
        """On standardised terms the ridge only keeps a separating level's weight finite."""
        return self.fit(design, ridge=0.01)

    def fit(
        self, design: Floats, *, offset: Floats | None = None, ridge: float = 0, firth: bool = False
    ) -> Regression:
        """Regresses on the columns of `design`; `ridge` is the precision of each weight."""
        ones = int(self.has_intercept)
        fit = self.family.fit(
            Task("Fitting a regression", 1),
            floats(np.vstack([np.ones((ones, len(self))), design.T])),
            np.zeros(len(self)) if offset is None else floats(offset),
            [0.0] * ones + [ridge] * design.shape[1],
            firth,
        )
        if fit is None:
            raise InputError("The terms of a regression are collinear, so it has no single fit.")
        coefficients = np.concatenate([np.zeros(1 - ones), fit["coefficients"]])
        covariance = fit["covariance"] if ones else np.pad(fit["covariance"], (1, 0))
        return Regression(
            float(coefficients[0]),
            coefficients[1:],
            covariance,
            fit["log_likelihood"],
            fit["converged"],
        )
