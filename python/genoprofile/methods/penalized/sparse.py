"""GeneRaVE and HyperLasso: posterior modes under priors that are sharper than the lasso's."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.methods.penalized.elastic_net import MOST_FOLDS
from genoprofile.methods.penalized.stepwise import refit_stepwise
from genoprofile.methods.penalized.weights import Inputs, Weights
from genoprofile.models.model import Chart
from genoprofile.runtime import Task, checks

if TYPE_CHECKING:
    from genoprofile._core.penalized import Prior


@dataclass(frozen=True, kw_only=True)
class SparsePrior(Method):
    """A prior with a shape and a scale; those that are not given are tuned."""

    folds: int = 10
    refit: bool = False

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

    def _fit(self, training: Training) -> Fitted:
        inputs = Inputs.of(training)
        shape_name, scale_name = self._names
        shape, scale = getattr(self, shape_name), getattr(self, scale_name)
        details: dict[str, Any] = {}
        charts = []
        if shape is None or scale is None:
            details["curve"] = curve = self._tune(training, inputs, shape, scale)
            shape, scale = curve.filter("chosen").select(self._names).row(0)
            charts = [Chart("curve", scale_name, "held_out_loss", shape_name, True, scale)]
        details |= {shape_name: float(shape), scale_name: float(scale)}
        notes = [
            f"The prior has {shape_name} = {shape:g} and {scale_name} = {scale:.4g}"
            + (", tuned by cross-validation." if charts else ".")
        ]
        task = Task("Finding the posterior mode", training.threads)
        prior, columns = self._prior(shape), None
        if self._is_lasso:
            penalty = prior.slope(scale, 1) / len(training.is_case)
            weights, precision = Weights.at_penalty(task, inputs, penalty, 1)
            notes += precision
        else:
            weights = Weights.mean_of([_core.penalized.fit_mode(task, inputs, prior, scale)])
        if self.refit:
            weights, columns, note = refit_stepwise(training, weights)
            notes.append(note)
        return weights.fitted(training, details, charts, notes, columns)

    def _tune(
        self, training: Training, inputs: Inputs, shape: float | None, scale: float | None
    ) -> pl.DataFrame:
        shapes = np.array(self._shapes if shape is None else [shape], dtype=np.float64)
        trials = _core.penalized.try_priors(
            Task("Tuning the prior", training.threads),
            inputs,
            training.folds(self.folds, self.seed).astype(np.uint32),
            [self._prior(shape) for shape in shapes],
            scale,
        )
        priors, scales, losses, sizes = map(np.array, zip(*trials, strict=True))
        errors, chosen = sparsest_near_best(losses, sizes.mean(axis=1))
        curve = {
            self._names[0]: shapes[priors],
            self._names[1]: scales,
            "variants": sizes.mean(axis=1),
            "held_out_loss": losses.mean(axis=1),
            "standard_error": errors,
            "chosen": np.arange(len(trials)) == chosen,
        }
        return pl.DataFrame(curve).sort(self._names)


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

    k: the shape, from 0 (the sparsest) to 1 (the lasso).
    b: the scale; a smaller one shrinks more.
    folds: of the cross-validation that tunes whichever of them is not given.
    refit: fits the selected variants again without a penalty, dropping those that are not needed.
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

    shape: a small one leaves large effects almost unshrunk; a large one nears the lasso.
    scale: a smaller one lets fewer variants in.
    folds: of the cross-validation that tunes whichever of them is not given.
    refit: fits the selected variants again without a penalty, dropping those that are not needed.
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
