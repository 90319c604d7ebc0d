"""What the penalised methods share: the solver's inputs, and a model made of its solutions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.errors import warn
from genoprofile.methods.base import Fitted, Training
from genoprofile.models.linear import LinearScorer, with_mean_fill
from genoprofile.models.model import Chart
from genoprofile.runtime import Task

if TYPE_CHECKING:
    from genoprofile._core.genotypes import View
    from genoprofile._core.penalized import Solution

# What 0, 1 and 2 copies are worth in each term of a variant: additive, dominant and recessive.
TERMS = np.array([[0.0, 1, 2], [0, 1, 1], [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Inputs:
    view: View
    is_case: NDArray[np.bool]
    covariates: NDArray[np.float64]  # terms x samples
    triple: bool
    factors: NDArray[np.float64]

    @classmethod
    def of(
        cls, training: Training, triple: bool = False, factors: NDArray[np.float64] | None = None
    ) -> Self:
        return cls(
            training.cohort.genotypes.view,
            np.ascontiguousarray(training.is_case),
            np.ascontiguousarray(training.design.T),
            triple,
            np.ones(training.cohort.shape[1]) if factors is None else np.ascontiguousarray(factors),
        )


@dataclass(frozen=True, eq=False)
class Weights:
    """A linear model of allele counts."""

    variants: NDArray[np.int64]  # rows of the training cohort
    terms: NDArray[np.float64]  # variants x 1, or x 3 under triple coding
    dense: NDArray[np.float64]  # the intercept, then a weight for each column of the design

    @classmethod
    def mean_of(cls, solutions: Sequence[Solution], triple: bool = False) -> Self:
        dense, terms, weights, converged = zip(*solutions, strict=True)
        if not all(converged):
            warn(
                "The solver ran out of steps short of the optimum. "
                "The classes may be all but separated; a stronger penalty helps."
            )
        width = len(TERMS) if triple else 1
        rows, kinds = np.divmod(np.concatenate(terms), width)
        variants, places = np.unique(rows, return_inverse=True)
        sums = np.zeros((len(variants), width))
        np.add.at(sums, (places, kinds), np.concatenate(weights))
        return cls(variants, sums / len(solutions), np.mean(dense, axis=0))

    @classmethod
    def at_penalty(
        cls, task: Task, inputs: Inputs, penalty: float, alpha: float
    ) -> tuple[Self, list[str]]:
        """The elastic net's solution, and a note if it is not exact."""
        solution, is_exact = _core.penalized.fit_fixed(task, inputs, float(penalty), alpha)
        note = (
            "This fit is too large to be finished in double precision. A weak penalty on variants "
            "in strong linkage disequilibrium can leave its log odds over 0.0001 from the optimum."
        )
        return cls.mean_of([solution], inputs.triple), [] if is_exact else [note]

    def fitted(
        self,
        training: Training,
        details: Mapping[str, Any],
        charts: Sequence[Chart],
        notes: Sequence[str],
        columns: Mapping[str, NDArray[np.float64]] | None = None,
    ) -> Fitted:
        """Ranks the variants by `importance`: the standard deviation of what each one adds."""
        counts = training.cohort.genotypes.take_variants(self.variants).counts(training.threads)
        amounts = with_mean_fill(self.terms @ TERMS[: self.terms.shape[1]], counts)
        squares = (counts * (amounts - amounts[:, 3:]) ** 2).sum(axis=1)
        table = {"weight": amounts[:, 2] / 2}
        if self.terms.shape[1] > 1:
            table["dominance"] = amounts[:, 1] - amounts[:, 2] / 2
        table |= {"importance": np.sqrt(squares / len(training.is_case)), **(columns or {})}
        order = np.argsort(-table["importance"], kind="stable")

        coding = training.coding
        per_unit = self.dense[1:] / coding.used["scale"].to_numpy()
        covariates = {"term": pl.Series(coding.names, dtype=pl.String), "weight": per_unit}
        return Fitted(
            self.variants[order],
            {name: values[order] for name, values in table.items()},
            LinearScorer(amounts[order], self.dense[1:], float(self.dense[0]), is_log_odds=True),
            {
                "intercept": float(self.dense[0] - per_unit @ coding.used["mean"].to_numpy()),
                "covariate_weights": pl.DataFrame(covariates),
                **details,
            },
            charts,
            notes,
        )
