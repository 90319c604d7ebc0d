"""The lasso and elastic net, with the penalty chosen by cross-model selection and averaging."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.errors import InputError, examples, warn
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.methods.penalized.weights import Inputs, Weights
from genoprofile.models.model import Chart
from genoprofile.runtime import Task, checks

AUTO_ALPHAS = (1.0, 0.2, 0.04, 0.008)
# Past this many genotypes, the last two keep too many variants to be fitted again and again.
MOST_GENOTYPES_FOR_RIDGE = 10**9
LEAST_ALPHA = 1e-4
LEAST_PENALTY, MOST_PENALTY = 1e-8, 1e8
LEAST_FACTOR, MOST_FACTOR = 1e-6, 1e12
MOST_FOLDS = 100
CURVE_SCHEMA = pl.Schema(
    {
        "alpha": pl.Int64(),
        "fold": pl.Int64(),
        "penalty": pl.Float64(),
        "variants": pl.Int64(),
        "held_out_loss": pl.Float64(),
        "best": pl.Boolean(),
    }
)


@dataclass(frozen=True, kw_only=True)
class PenalizedRegression(Method):
    """Logistic regression on all variants at once, under a penalty that leaves most at zero.

    alpha: the lasso's share of the penalty, the rest being ridge; or several to choose from.
        "auto" moves from the lasso toward ridge for as long as the held-out loss falls.
    coding: "triple" offers dominant and recessive terms beside each allele count.
    penalty: fixes lambda. By default each of `folds` folds chooses one; their fits are averaged.
    penalty_factors: multiply the penalty of each variant; 0 leaves it unpenalised. Give one for
        each variant in order, or a frame of `variant_id` and `penalty_factor`, and the rest get 1.
    """

    alpha: float | Sequence[float] | Literal["auto"] = 1.0
    coding: Literal["additive", "triple"] = "additive"
    penalty: float | None = None
    penalty_factors: ArrayLike | pl.DataFrame | None = None
    folds: int = 10

    def _check(self) -> None:
        if not self._alphas or isinstance(self._alphas[0], str):
            raise InputError(
                f'alpha must be a number, a list of numbers or "auto", not {self.alpha!r}.'
            )
        for alpha in self._alphas:
            checks.number("alpha", alpha, LEAST_ALPHA, 1)
        checks.one_of("coding", self.coding, ("additive", "triple"))
        checks.whole("folds", self.folds, 2, MOST_FOLDS)
        if self.penalty is not None:
            checks.number("penalty", self.penalty, LEAST_PENALTY, MOST_PENALTY)
            if len(self._alphas) > 1:
                raise InputError("A fixed penalty needs one alpha: no folds choose among several.")
        if self.penalty_factors is not None:
            _factor_values(self.penalty_factors)

    @property
    def _is_auto(self) -> bool:
        return isinstance(self.alpha, str) and self.alpha == "auto"

    @property
    def _alphas(self) -> list[Any]:
        if self._is_auto:
            return list(AUTO_ALPHAS)
        alpha: Any = self.alpha.tolist() if isinstance(self.alpha, np.ndarray) else self.alpha
        return list(alpha) if isinstance(alpha, list | tuple) else [alpha]

    def for_study(self, cohort: Cohort) -> tuple[Method | None, str | None]:
        if self._is_auto and cohort.shape[0] * cohort.shape[1] > MOST_GENOTYPES_FOR_RIDGE:
            note = f"For the size of this cohort, alpha went no lower than {AUTO_ALPHAS[1]}."
            return replace(self, alpha=AUTO_ALPHAS[:2]), note
        return self, None

    def _fit(self, training: Training) -> Fitted:
        triple, alphas = self.coding == "triple", [float(alpha) for alpha in self._alphas]
        inputs = Inputs.of(training, triple, self._factors(training.cohort.variants))
        task = Task("Fitting a penalised model", training.threads)
        if self.penalty is not None:
            weights, precision = Weights.at_penalty(task, inputs, self.penalty, alphas[0])
            details = {"alpha": alphas[0], "penalty": float(self.penalty)}
            note = f"The penalty was fixed at {self.penalty:.4g}, with alpha {alphas[0]:g}."
            return weights.fitted(training, details, [], [note, *precision])

        folds = training.folds(self.folds, self.seed).astype(np.uint32)
        solutions, chosen, points = _core.penalized.fit_averaged(
            task, inputs, folds, alphas, self._is_auto
        )
        curves = pl.DataFrame(points, CURVE_SCHEMA, orient="row").with_columns(pl.col("fold") + 1)
        summary = (
            curves.filter("best")
            .group_by("alpha", maintain_order=True)
            .agg(pl.col("penalty").log().mean().exp(), pl.mean("variants", "held_out_loss"))
            .with_columns(
                pl.col("alpha").replace_strict(dict(enumerate(alphas)), return_dtype=pl.Float64)
            )
        )
        penalty = summary["penalty"][chosen]
        curve = curves.filter(pl.col("alpha") == chosen).drop("alpha")
        return Weights.mean_of(solutions, triple).fitted(
            training,
            {"alpha": alphas[chosen], "penalty": penalty, "curve": curve, "alphas": summary},
            [Chart("curve", "penalty", "held_out_loss", by="fold", log_x=True, mark=penalty)],
            [
                f"The mean of {len(solutions)} fits, with alpha {alphas[chosen]:g} "
                f"and penalties around {penalty:.3g}."
            ],
        )

    def _factors(self, variants: pl.DataFrame) -> NDArray[np.float64] | None:
        if self.penalty_factors is None:
            return None
        values = _factor_values(self.penalty_factors)
        if not isinstance(self.penalty_factors, pl.DataFrame):
            if len(values) != len(variants):
                raise InputError(
                    f"There are {len(values):,} penalty_factors and {len(variants):,} variants. "
                    "Give one for each, or a frame of variant_id and penalty_factor."
                )
            return values
        names = self.penalty_factors["variant_id"].cast(pl.String)
        absent = names.filter(~names.is_in(variants["variant_id"].implode()))
        if len(absent) == len(names):
            raise InputError(
                f"No variant of penalty_factors is in the cohort. It has {examples(names)}, "
                f"and the cohort has {examples(variants['variant_id'])}."
            )
        if len(absent):
            warn(f"{len(absent):,} penalty_factors match no variant: {examples(absent)}.")
        return variants["variant_id"].replace_strict(names, values, default=1.0).to_numpy()


def _factor_values(factors: ArrayLike | pl.DataFrame) -> NDArray[np.float64]:
    if isinstance(factors, pl.DataFrame):
        if not {"variant_id", "penalty_factor"} <= set(factors.columns):
            raise InputError(
                "A frame of penalty_factors needs the columns variant_id and penalty_factor, "
                f"and has {examples(factors.columns)}."
            )
        names = factors["variant_id"]
        if len(bad := names.filter(names.is_duplicated() | names.is_null()).unique().sort()):
            raise InputError(f"penalty_factors has repeated or empty IDs: {examples(bad)}.")
        factors = factors["penalty_factor"].to_numpy()
    try:
        values = np.asarray(factors, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"penalty_factors must be numbers: {error}.") from error
    if values.ndim != 1:
        raise InputError(
            f"penalty_factors must be one list of numbers, not of shape {values.shape}."
        )
    is_bad = ~((values == 0) | ((values >= LEAST_FACTOR) & (values <= MOST_FACTOR)))
    if is_bad.any():
        raise InputError(
            f"Each of penalty_factors must be 0, or from {LEAST_FACTOR:g} to {MOST_FACTOR:g}, "
            f"not {examples(values[is_bad].tolist())}."
        )
    return values
