"""GeneRaVE and HyperLasso: posterior modes under priors that are sharper than the lasso's."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.methods.base import Cost, Fitted, Method, Training
from genoprofile.methods.penalized.cost import path_cost
from genoprofile.methods.penalized.inputs import (
    ADDITIVE,
    MOST_FOLDS,
    Folds,
    Inputs,
    TrainingSet,
    batches,
)
from genoprofile.methods.penalized.recalibration import recalibrated
from genoprofile.methods.penalized.stepwise import refit_stepwise
from genoprofile.methods.penalized.weights import Weights
from genoprofile.models.model import Chart
from genoprofile.runtime import Task, checks
from genoprofile.stats.arrays import Floats, floats

if TYPE_CHECKING:
    from genoprofile._core.penalized import Prior, Trial

# The choice among priors needs a standard error over the folds.
LEAST_FOLDS = 3


class Choice(NamedTuple):
    """The first three join a model's `LinearDetails`, under its method's names for them."""

    shape: float
    scale: float
    curve: pl.DataFrame | None = None  # the trials, if there were any
    held_out: tuple[Folds, Floats] | None = None  # and the scores of the chosen one


@dataclass(frozen=True, kw_only=True)
class SparsePrior(Method):
    """A prior with a shape and a scale; those that are not given are tuned."""

    folds: int = 10
    refit: bool = False
    fast: bool = False

    _names: ClassVar[tuple[str, str]]  # of the options that hold the shape and the scale
    _shapes: ClassVar[tuple[float, ...]]

    @abstractmethod
    def _prior(self, shape: float) -> Prior: ...

    @property
    def _is_lasso(self) -> bool:
        return False

    def _check(self) -> None:
        checks.whole("folds", self.folds, 2, MOST_FOLDS)
        checks.one_of("refit", self.refit, (False, True))
        checks.one_of("fast", self.fast, (False, True))

    def for_study(self, cohort: Cohort) -> tuple[Method | None, str | None]:
        return replace(self, fast=True), None

    def cost(self, cohort: Cohort) -> Cost:
        is_tuned = any(getattr(self, name) is None for name in self._names)
        return path_cost(cohort, ADDITIVE, self.folds if is_tuned else 1, self.fast, paths=2)

    def _fit(self, training: Training) -> Fitted:
        return self._fit_each([training])[0]

    def _fit_each(self, trainings: Sequence[Training]) -> list[Fitted]:
        sets = [TrainingSet.of(training, residual=True) for training in trainings]
        each = batches(sets, ADDITIVE, self.folds, self.fast)
        return [fitted for inputs in each for fitted in self._fit_batch(inputs)]

    def _fit_batch(self, inputs: Inputs) -> Iterator[Fitted]:
        shape_name, scale_name = self._names
        choices = self._choose(inputs)
        modes = self._modes(inputs, choices)
        for own, (shape, scale, curve, held_out), (weights, notes) in zip(
            inputs.sets, choices, modes, strict=True
        ):
            details: dict[str, object] = {shape_name: shape, scale_name: scale}
            note = f"The prior has {shape_name} = {shape:g} and {scale_name} = {scale:.4g}"
            charts, columns = [], None
            if curve is not None:
                details["curve"] = curve
                charts = [Chart("curve", scale_name, "held_out_loss", shape_name, True, scale)]
                note += ", tuned by cross-validation"
            if self.refit:
                weights, columns, refitted = refit_stepwise(own, weights)
                notes.append(refitted)
            elif held_out:
                weights = recalibrated(weights, own, *held_out)
            yield weights.fitted(own, details, charts, [note + ".", *notes], columns)

    def _choose(self, inputs: Inputs) -> list[Choice]:
        shape, scale = (getattr(self, name) for name in self._names)
        if shape is not None and scale is not None:
            return [Choice(float(shape), float(scale))] * len(inputs.sets)
        shapes = self._shapes[:: 2 if self.fast else 1] if shape is None else (float(shape),)
        folds = [
            Folds.of(own.training, self.folds, self.seed, self.fast, LEAST_FOLDS)
            for own in inputs.sets
        ]
        task, priors = Task("Tuning the prior", inputs.threads), list(map(self._prior, shapes))
        found = _core.penalized.try_priors(task, inputs, folds, priors, scale)
        each = zip(found, folds, inputs.sets, strict=True)
        return [self._best_of(trials, shapes, dealt, own.unit) for trials, dealt, own in each]

    def _best_of(
        self, trials: list[Trial], shapes: tuple[float, ...], folds: Folds, unit: float
    ) -> Choice:
        losses = unit**2 * np.array([trial["held_out_losses"] for trial in trials])
        sizes = np.mean([trial["variants"] for trial in trials], axis=1)
        errors, chosen = sparsest_near_best(losses, sizes)
        curve = {
            self._names[0]: [shapes[trial["prior"]] for trial in trials],
            self._names[1]: [trial["scale"] for trial in trials],
            "variants": sizes,
            "held_out_loss": losses.mean(axis=1),
            "standard_error": errors,
            "chosen": np.arange(len(trials)) == chosen,
        }
        best, table = trials[chosen], pl.DataFrame(curve).sort(self._names)
        held_out = folds, floats(best["held_out_scores"])
        return Choice(shapes[best["prior"]], best["scale"], table, held_out)

    def _modes(self, inputs: Inputs, choices: list[Choice]) -> list[tuple[Weights, list[str]]]:
        """Each with its notes."""
        priors, scales = [self._prior(c.shape) for c in choices], [c.scale for c in choices]
        if self._is_lasso:
            each = zip(priors, scales, inputs.sets, strict=True)
            penalties = [prior.slope(scale, 1) / len(own.outcome) for prior, scale, own in each]
            return Weights.at_penalties(inputs, penalties, 1)
        task = Task("Finding the posterior mode", inputs.threads)
        modes = _core.penalized.fit_modes(task, inputs, priors, scales)
        return [(Weights.mean_of([mode]), []) for mode in modes]


def sparsest_near_best(
    losses: NDArray[np.float64], sizes: NDArray[np.float64]
) -> tuple[NDArray[np.float64], int]:
    """From trials x folds: the standard error of each trial's excess over the best, and the choice.

    The errors are of paired differences, since folds differ far more than good trials do. Sizes are
    compared in whole variants, so that a stray one in a single fold does not decide.
    """
    excess = losses - losses[np.argmin(losses.mean(axis=1))]
    errors = excess.std(axis=1, ddof=1) / np.sqrt(losses.shape[1])
    means = excess.mean(axis=1)
    return errors, int(np.lexsort([means, np.round(sizes), means > errors])[0])


@dataclass(frozen=True, kw_only=True)
class GeneRaVE(SparsePrior):
    """Selects few variants, under the normal-gamma prior of Kiiveri (2008).

    Args:
        k: the shape, from 0 (the sparsest) to 1 (the lasso).
        b: the scale; a smaller one shrinks more.
        folds: of the cross-validation that tunes whichever of them is not given.
        refit: fits the selected variants again with no penalty, dropping those not needed.
        fast: takes fewer folds and looser tolerances, as a study does.
        seed: deals the folds.

    Returns:
        A method, whose `fit` gives a linear model.

    Example:
        >>> people = gp.simulate.genotypes(samples=500, variants=50)
        >>> disease = gp.simulate.liability(people, causal=1)
        >>> model = gp.GeneRaVE().fit(disease.cohort)
        >>> model.variants["variant_id"][0] == disease.causal["variant_id"][0]
        True
    """

    k: float | None = None
    b: float | None = None

    _names = ("k", "b")
    _shapes = (0.0, 0.3, 0.6)

    @property
    def _is_lasso(self) -> bool:
        return self.k == 1

    def _check(self) -> None:
        super()._check()
        if self.k is not None:
            checks.number("k", self.k, 0, 1)
        if self.b is not None:
            checks.number("b", self.b, 1e-30, 1e30)

    def _prior(self, shape: float) -> Prior:
        return _core.penalized.Prior.normal_gamma(shape)


@dataclass(frozen=True, kw_only=True)
class HyperLasso(SparsePrior):
    """Selects few variants, under the normal-exponential-gamma prior of Hoggart et al. (2008).

    Args:
        shape: a small one leaves large effects almost unshrunk; a large one nears the lasso.
        scale: a smaller one lets fewer variants in.
        folds: of the cross-validation that tunes whichever of them is not given.
        refit: fits the selected variants again with no penalty, dropping those not needed.
        fast: takes fewer folds and looser tolerances, as a study does.
        seed: deals the folds.

    Returns:
        A method, whose `fit` gives a linear model.

    Example:
        >>> people = gp.simulate.genotypes(samples=500, variants=50)
        >>> disease = gp.simulate.liability(people, causal=1)
        >>> model = gp.HyperLasso().fit(disease.cohort)
        >>> model.variants["variant_id"][0] == disease.causal["variant_id"][0]
        True
    """

    shape: float | None = None
    scale: float | None = None

    _names = ("shape", "scale")
    _shapes = (0.1, 1.0, 10.0)

    def _check(self) -> None:
        super()._check()
        if self.shape is not None:
            checks.number("shape", self.shape, 0, 1e6, ends="(]")
        if self.scale is not None:
            checks.number("scale", self.scale, 1e-15, 1e15)

    def _prior(self, shape: float) -> Prior:
        return _core.penalized.Prior.normal_exponential_gamma(shape)
