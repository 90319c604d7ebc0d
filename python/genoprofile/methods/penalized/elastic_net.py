"""The lasso and elastic net, with the penalty chosen by cross-model selection and averaging."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NotRequired, Self, TypedDict

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.methods.base import Cost, Fitted, Method, Training
from genoprofile.methods.penalized.cost import path_cost
from genoprofile.methods.penalized.factors import PenaltyFactors, checked_values
from genoprofile.methods.penalized.inputs import (
    ADDITIVE,
    MOST_FOLDS,
    TRIPLE,
    Coding,
    Folds,
    Inputs,
    TrainingSet,
    batches,
)
from genoprofile.methods.penalized.recalibration import recalibrated_mean
from genoprofile.methods.penalized.weights import Weights
from genoprofile.models.model import Chart
from genoprofile.runtime import Task, checks
from genoprofile.runtime.display import counted

if TYPE_CHECKING:
    from genoprofile._core.penalized import Averaged

AUTO_ALPHAS = (1.0, 0.2, 0.04, 0.008)
# Past this many genotypes, the last two keep too many variants to be fitted again and again.
MOST_GENOTYPES_FOR_RIDGE = 10**9
LEAST_ALPHA = 1e-4
LEAST_PENALTY, MOST_PENALTY = 1e-8, 1e8


class ElasticNetDetails(TypedDict):
    """Beside the `LinearDetails`. A fixed penalty gives only the first two."""

    alpha: float
    penalty: float
    curve: NotRequired[pl.DataFrame]
    alphas: NotRequired[pl.DataFrame]


@dataclass(frozen=True, kw_only=True)
class PenalizedRegression(Method):
    """Logistic, linear or Cox regression on all variants at once, under the elastic net's penalty.

    Args:
        alpha: the lasso's share of the penalty, the rest being ridge; or several to choose from.
            "auto" moves from the lasso toward ridge for as long as the held-out loss falls.
        coding: "triple" offers dominant and recessive terms beside each allele count.
        penalty: fixes lambda. By default each fold chooses one, and their fits are averaged.
        penalty_factors: multiply the penalty of each variant; 0 leaves it unpenalised. Give one
            for each variant in order, or a frame of `variant_id` and `penalty_factor`, and the
            rest get 1.
        folds: how many choose the penalty.
        fast: takes fewer folds and a coarser path, as a study does.
        seed: deals the folds.

    Returns:
        A method, whose `fit` gives a linear model.

    Example:
        >>> people = gp.simulate.genotypes(samples=500, variants=50)
        >>> disease = gp.simulate.liability(people, causal=1)
        >>> model = gp.PenalizedRegression().fit(disease.cohort)
        >>> model.variants["variant_id"][0] == disease.causal["variant_id"][0]
        True
    """

    alpha: float | Sequence[float] | Literal["auto"] = 1.0
    coding: Literal["additive", "triple"] = "additive"
    penalty: float | None = None
    penalty_factors: ArrayLike | pl.DataFrame | PenaltyFactors | None = None
    folds: int = 10
    fast: bool = False

    def _check(self) -> None:
        if not self._alphas or isinstance(self._alphas[0], str):
            raise InputError(
                f'alpha must be a number, a list of numbers or "auto", not {self.alpha!r}.'
            )
        for alpha in self._alphas:
            checks.number("alpha", alpha, LEAST_ALPHA, 1)
        checks.one_of("coding", self.coding, ("additive", "triple"))
        checks.whole("folds", self.folds, 2, MOST_FOLDS)
        checks.one_of("fast", self.fast, (False, True))
        if self.penalty is not None:
            checks.number("penalty", self.penalty, LEAST_PENALTY, MOST_PENALTY)
            if len(self._alphas) > 1:
                raise InputError("A fixed penalty needs one alpha: no folds choose among several.")
        if not isinstance(self.penalty_factors, PenaltyFactors | None):
            checked_values(self.penalty_factors)

    @property
    def _is_auto(self) -> bool:
        return isinstance(self.alpha, str) and self.alpha == "auto"

    @property
    def _alphas(self) -> list[Any]:
        if self._is_auto:
            return list(AUTO_ALPHAS)
        alpha: Any = self.alpha.tolist() if isinstance(self.alpha, np.ndarray) else self.alpha
        return list(alpha) if isinstance(alpha, list | tuple) else [alpha]

    @property
    def _coding(self) -> Coding:
        return TRIPLE if self.coding == "triple" else ADDITIVE

    def bound_to(self, cohort: Cohort) -> Self:
        if isinstance(self.penalty_factors, PenaltyFactors | None):
            return self
        factors = PenaltyFactors.of(self.penalty_factors, cohort.variants)
        return replace(self, penalty_factors=factors)

    def for_study(self, cohort: Cohort) -> tuple[Method | None, str | None]:
        method = replace(self, fast=self.penalty is None)
        if self._is_auto and cohort.shape[0] * cohort.shape[1] > MOST_GENOTYPES_FOR_RIDGE:
            note = f"For the size of this cohort, alpha went no lower than {AUTO_ALPHAS[1]}."
            return replace(method, alpha=AUTO_ALPHAS[:2]), note
        return method, None

    def cost(self, cohort: Cohort) -> Cost:
        folds = self.folds if self.penalty is None else 1
        paths = 2.0 if self._is_auto else sum(float(alpha) ** -0.4 for alpha in self._alphas)
        return path_cost(cohort, self._coding, folds, self.fast, paths)

    def _fit(self, training: Training) -> Fitted:
        return self._fit_each([training])[0]

    def _fit_each(self, trainings: Sequence[Training]) -> list[Fitted]:
        sets = [self._training_set(training) for training in trainings]
        fit = self._fit_averaged if self.penalty is None else self._fit_fixed
        each = batches(sets, self._coding, self.folds, self.fast)
        return [fitted for inputs in each for fitted in fit(inputs)]

    def _training_set(self, training: Training) -> TrainingSet:
        factors = self.bound_to(training.cohort).penalty_factors
        if isinstance(factors, PenaltyFactors):
            return TrainingSet.of(training, factors.over(training.cohort.variants))
        return TrainingSet.of(training)

    def _fit_fixed(self, inputs: Inputs) -> Iterator[Fitted]:
        alpha, penalty = float(self._alphas[0]), float(self.penalty or 0)
        found = Weights.at_penalties(inputs, [penalty / own.unit for own in inputs.sets], alpha)
        note = f"The penalty was fixed at {penalty:.4g}, with alpha {alpha:g}."
        for own, (weights, precision) in zip(inputs.sets, found, strict=True):
            details = ElasticNetDetails(alpha=alpha, penalty=penalty)
            yield weights.fitted(own, details, [], [note, *precision])

    def _fit_averaged(self, inputs: Inputs) -> Iterator[Fitted]:
        alphas = [float(alpha) for alpha in self._alphas]
        folds = [Folds.of(own.training, self.folds, self.seed, self.fast) for own in inputs.sets]
        task = Task("Fitting a penalised model", inputs.threads)
        while_gaining = self._is_auto or bool(self.fast and alphas == sorted(alphas, reverse=True))
        found = _core.penalized.fit_averaged(task, inputs, folds, alphas, while_gaining)
        for own, own_folds, averaged in zip(inputs.sets, folds, found, strict=True):
            weights = Weights.mean_of(averaged["solutions"], inputs.coding)
            weights = recalibrated_mean(weights, own, own_folds, averaged["genetic_scores"])
            details = _details(averaged, alphas, own.unit)
            alpha, penalty = details["alpha"], details["penalty"]
            chart = Chart("curve", "penalty", "held_out_loss", by="fold", log_x=True, mark=penalty)
            note = (
                f"The mean of {counted(own_folds.fitted, 'fit')}, with alpha {alpha:g} "
                f"and penalties around {penalty:.3g}."
            )
            yield weights.fitted(own, details, [chart], [note])


def _details(averaged: Averaged, alphas: list[float], unit: float) -> ElasticNetDetails:
    """With penalties and losses on the outcome's own scale."""
    rows, chosen = [], averaged["chosen"]
    for alpha, curve in zip(alphas, averaged["curves"], strict=False):
        best = np.flatnonzero(curve["best"])
        rows.append(
            {
                "alpha": alpha,
                "penalty": unit * float(np.exp(np.log(np.take(curve["penalty"], best)).mean())),
                "variants": float(np.take(curve["variants"], best).mean()),
                "held_out_loss": unit**2 * float(np.take(curve["held_out_loss"], best).mean()),
            }
        )
    curve = averaged["curves"][chosen]
    scaled = {
        "penalty": unit * np.array(curve["penalty"]),
        "held_out_loss": unit**2 * np.array(curve["held_out_loss"]),
    }
    return ElasticNetDetails(
        alpha=alphas[chosen],
        penalty=rows[chosen]["penalty"],
        curve=pl.DataFrame({**curve, **scaled}),
        alphas=pl.DataFrame(rows),
    )
