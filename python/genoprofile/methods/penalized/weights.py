"""A linear model made of the solver's solutions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.errors import warn
from genoprofile.methods.base import Fitted
from genoprofile.methods.envelope import linear_fitted
from genoprofile.methods.penalized.inputs import ADDITIVE, Coding, Inputs, TrainingSet
from genoprofile.models.model import Chart
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Floats

if TYPE_CHECKING:
    from genoprofile._core.penalized import Solution

SINGLE_PRECISION = (
    "This fit is too large to be finished in double precision. A weak penalty on variants in "
    "strong linkage disequilibrium can leave its scores over 0.0001 from the optimum."
)


class LinearDetails(TypedDict):
    intercept: float
    covariate_weights: pl.DataFrame  # in the covariates' own units
    recalibration: float  # what the solver's weights were multiplied by


@dataclass(frozen=True, eq=False)
class Weights:
    """On the solver's scale of the outcome."""

    variants: NDArray[np.int64]  # rows of the training cohort
    amounts: Floats  # variants x 3: what 0, 1 and 2 copies add
    mean_amount: float  # what all the variants add to the average person
    dense: Floats  # the intercept, then a weight for each column of the design
    has_dominance: bool = False
    recalibration: float = 1.0

    @classmethod
    def mean_of(cls, solutions: Sequence[Solution], coding: Coding = ADDITIVE) -> Self:
        if not all(solution["converged"] for solution in solutions):
            warn(
                "The solver ran out of steps short of the optimum. "
                "The outcome may be all but determined; a stronger penalty helps."
            )
        terms = np.concatenate([solution["terms"] for solution in solutions])
        weights = np.concatenate([solution["weights"] for solution in solutions]) / len(solutions)
        means = np.concatenate([solution["means"] for solution in solutions])
        rows, kinds = np.divmod(terms, len(coding))
        variants, places = np.unique(rows, return_inverse=True)
        amounts = np.zeros((len(variants), 3))
        np.add.at(amounts, places, weights[:, None] * np.array(coding)[kinds])
        dense = np.mean([solution["dense"] for solution in solutions], axis=0)
        return cls(variants, amounts, float((weights * means).sum()), dense, len(coding) > 1)

    @classmethod
    def at_penalties(
        cls, inputs: Inputs, penalties: list[float], alpha: float
    ) -> list[tuple[Self, list[str]]]:
        """Each set's elastic net, and a note if it is not exact."""
        task = Task("Fitting a penalised model", inputs.threads)
        return [
            (
                cls.mean_of([fixed["solution"]], inputs.coding),
                [] if fixed["is_exact"] else [SINGLE_PRECISION],
            )
            for fixed in _core.penalized.fit_fixed(task, inputs, penalties, alpha)
        ]

    def fitted(
        self,
        own: TrainingSet,
        details: Mapping[str, object],
        charts: Sequence[Chart],
        notes: Sequence[str],
        columns: Mapping[str, Floats] | None = None,
    ) -> Fitted:
        """On the outcome's own scale."""
        training, amounts, dense = own.training, own.unit * self.amounts, own.unit * self.dense
        intercept, weights = own.centre + float(dense[0]), amounts[:, 2] / 2
        fitted = linear_fitted(
            training.cohort.genotypes.cached(),
            self.variants,
            weights,
            dense[1:],
            intercept,
            training.threads,
            dominance=amounts[:, 1] - weights if self.has_dominance else None,
            columns=columns,
        )
        coding = training.coding
        per_unit = dense[1:] / coding.used["scale"].to_numpy()
        covariates = {"term": pl.Series(coding.names, dtype=pl.String), "weight": per_unit}
        linear = LinearDetails(
            intercept=intercept - float((per_unit * coding.used["mean"].to_numpy()).sum()),
            covariate_weights=pl.DataFrame(covariates),
            recalibration=self.recalibration,
        )
        if self.recalibration != 1:
            factor = f"{self.recalibration:.2f}"
            notes = [*notes, f"The weights were multiplied by {factor}, to calibrate the scores."]
        return replace(fitted, details={**linear, **details}, charts=charts, notes=notes)
