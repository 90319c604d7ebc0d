"""The non-negative logistic blend of members' out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data.covariates import CovariateCoding
from genoprofile.methods.base import Fitted
from genoprofile.models.linear import LinearScorer
from genoprofile.models.stacked import BlendScorer, Part
from genoprofile.outcomes import Binary
from genoprofile.stats.regression import Regression, weighted_sum
from genoprofile.study.members import Member

# The fall in deviance that admits the first member, and each later one. Later members mostly
# repeat the first, so they must show more.
FIRST_GAIN, LATER_GAIN = 2.0, 4.0
RIDGE = 0.01
MEMBER_SCHEMA = pl.Schema({"method": pl.String(), "weight": pl.Float64(), "variants": pl.Int64()})


@dataclass(frozen=True, eq=False)
class Blend:
    """Log odds are `intercept + covariate_weight * covariate_score + weights @ scores`."""

    weights: NDArray[np.float64]  # one for each member; 0 for those dropped
    covariate_weight: float
    intercept: float

    @classmethod
    def fit(
        cls, scores: NDArray[np.float64], baseline: NDArray[np.float64], is_case: NDArray[np.bool]
    ) -> Self:
        """Adds the member that helps most, for as long as one helps and no weight turns negative.

        Members' scores hold the covariates too, so the covariates' own weight may have any sign.
        """

        def fit(members: list[int]) -> Regression:
            design = np.column_stack([baseline, scores[:, members]])
            return Binary(is_case).fit(design, ridge=RIDGE)

        chosen: list[int] = []
        best = fit(chosen)
        while True:
            others = [place for place in range(scores.shape[1]) if place not in chosen]
            trials = [(fit([*chosen, place]), place) for place in others]
            allowed = [trial for trial in trials if (trial[0].weights[1:] > 0).all()]
            wider, place = max(allowed, key=lambda t: t[0].log_likelihood, default=(best, -1))
            gain = 2 * (wider.log_likelihood - best.log_likelihood)
            if gain < (LATER_GAIN if chosen else FIRST_GAIN):
                break
            chosen, best = [*chosen, place], wider
        weights = np.zeros(scores.shape[1])
        weights[chosen] = best.weights[1:]
        # Alone, the covariates keep their direction: a negative weight only fits the folds' noise.
        covariate_weight = float(best.weights[0]) if chosen else max(float(best.weights[0]), 1e-3)
        return cls(weights, covariate_weight, best.intercept)

    def at_prevalence(self, prevalence: float, case_share: float) -> Self:
        """Case-control sampling changes the odds by one factor, which this takes out."""
        odds_ratio = prevalence / (1 - prevalence) * (1 - case_share) / case_share
        return replace(self, intercept=self.intercept + float(np.log(odds_ratio)))

    def log_odds(
        self, scores: NDArray[np.float64], baseline: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        genetic = weighted_sum(scores, self.weights)
        return self.intercept + self.covariate_weight * baseline + genetic

    def fitted(
        self,
        names: Sequence[str],
        members: Sequence[Member | None],
        spreads: NDArray[np.float64],
        coding: CovariateCoding,
    ) -> Fitted:
        """The blend of members that share one training set; those dropped may be None.

        `spreads` are those of the members' out-of-fold scores. A member's weighted spread is shared
        out among its variants, as their importance.
        """
        used = [
            (name, member, member.model, weight, weight * spread)
            for name, member, weight, spread in zip(
                names, members, self.weights, spreads, strict=True
            )
            if weight > 0 and member and member.model
        ]
        rows = np.unique(np.concatenate([np.empty(0, np.int64), *(one[1].rows for one in used)]))
        importance = np.zeros(len(rows))
        for _, member, model, _, part in used:
            influence = model.influence
            shares = influence / influence.sum() if influence.any() else 1 / max(len(influence), 1)
            importance[np.searchsorted(rows, member.rows)] += part * shares
        order = np.argsort(-importance, kind="stable")
        place = np.argsort(order)

        parts = [
            Part(model.scorer, place[np.searchsorted(rows, member.rows)], weight / member.scale)
            for _, member, model, weight, _ in used
        ]
        centres = sum(weight * member.centre / member.scale for _, member, _, weight, _ in used)
        covariate_weights = self.covariate_weight * coding.used["weight_alone"].to_numpy()
        scorer = BlendScorer(parts, covariate_weights, self.intercept - centres).simplified(
            len(rows)
        )
        columns = {"importance": importance[order]}
        if isinstance(scorer, LinearScorer):
            columns["weight"] = (scorer.contributions[:, 2] - scorer.contributions[:, 0]) / 2
        table = [(name, weight, len(member.rows)) for name, member, _, weight, _ in used]
        kept = ", ".join(name for name, *_ in used)
        return Fitted(
            variants=rows[order],
            columns=columns,
            scorer=scorer,
            details={"members": pl.DataFrame(table, MEMBER_SCHEMA, orient="row")},
            notes=[f"The blend keeps {kept}." if used else "No member helped, so none is kept."],
        )
