"""The non-negative regression of the outcome on members' out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypedDict

import numpy as np
import polars as pl

from genoprofile.data.covariates import CovariateCoding
from genoprofile.methods.base import Fitted
from genoprofile.models.linear import LinearScorer
from genoprofile.models.stacked import Part, StackedScorer
from genoprofile.outcomes import Outcome
from genoprofile.stats.arrays import Floats
from genoprofile.stats.regression import Regression, weighted_sum
from genoprofile.study.members import Member

# The fall in deviance that admits the first member, and each later one. Later members mostly
# repeat the first, so they must show more.
FIRST_DEVIANCE, LATER_DEVIANCE = 2.0, 4.0
MEMBER_SCHEMA = pl.Schema({"method": pl.String(), "weight": pl.Float64(), "variants": pl.Int64()})


class StackResults(TypedDict):
    members: pl.DataFrame  # those kept, with their weights


def regression(outcome: Outcome, columns: Floats) -> Regression:
    """On the columns' own scales, under a ridge that does not depend on their units."""
    scales = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    fit = outcome.covariate_model(columns / scales)
    return replace(fit, weights=fit.weights / scales)


@dataclass(frozen=True, eq=False)
class StackWeights:
    """The predictor is `intercept + covariate_weight * covariate_score + weights @ scores`."""

    weights: Floats  # one for each member; 0 for those dropped
    covariate_weight: float
    intercept: float
    spreads: Floats  # of the members' out-of-fold scores
    held_out: Floats  # the predictor of the people whom it was fitted to
    prevalence: float | None = None

    @classmethod
    def fit(cls, scores: Floats, baseline: Floats, outcome: Outcome) -> Self:
        """Adds the member that helps most, for as long as one helps and no weight turns negative.

        Members' scores hold the covariates too, so the covariates' own weight may have any sign.
        """

        def fit(members: list[int]) -> Regression:
            return regression(outcome, np.column_stack([baseline, scores[:, members]]))

        chosen: list[int] = []
        best = fit(chosen)
        while True:
            others = [place for place in range(scores.shape[1]) if place not in chosen]
            trials = [(fit([*chosen, place]), place) for place in others]
            allowed = [trial for trial in trials if (trial[0].weights[1:] > 0).all()]
            wider, place = max(allowed, key=lambda t: t[0].log_likelihood, default=(best, -1))
            fall = 2 * (wider.log_likelihood - best.log_likelihood)
            if fall < (LATER_DEVIANCE if chosen else FIRST_DEVIANCE):
                break
            chosen, best = [*chosen, place], wider
        weights = np.zeros(scores.shape[1])
        weights[chosen] = best.weights[1:]
        # Alone, the covariates keep their direction: a negative weight only fits the folds' noise.
        covariate_weight = float(best.weights[0]) if chosen else max(float(best.weights[0]), 1e-3)
        held_out = best.intercept + covariate_weight * baseline + weighted_sum(scores, weights)
        return cls(weights, covariate_weight, best.intercept, scores.std(axis=0), held_out)

    def at_prevalence(self, prevalence: float | None, outcome: Outcome) -> Self:
        """Case-control sampling changes the odds by one factor, which this takes out."""
        if prevalence is None:
            return self
        share = outcome.values.mean()
        shift = float(np.log(prevalence / (1 - prevalence) * (1 - share) / share))
        return replace(self, intercept=self.intercept + shift, prevalence=prevalence)

    def predictor(self, scores: Floats, baseline: Floats) -> Floats:
        return (
            self.intercept + self.covariate_weight * baseline + weighted_sum(scores, self.weights)
        )

    def fitted(
        self, names: Sequence[str], members: Sequence[Member | None], coding: CovariateCoding
    ) -> Fitted:
        """The stacked model of members that share one training set; those dropped may be None.

        A member's weighted spread is shared out among its variants, as their importance.
        """
        used = [
            (name, member, member.model, weight, weight * spread)
            for name, member, weight, spread in zip(
                names, members, self.weights, self.spreads, strict=True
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
        whole = StackedScorer(parts, covariate_weights, self.intercept - centres)
        scorer, columns = whole.simplified(len(rows)), {"importance": importance[order]}
        if isinstance(scorer, LinearScorer):
            columns["weight"] = scorer.weights
            if (abs(scorer.dominance) > 1e-9 * abs(scorer.weights)).any():
                columns["dominance"] = scorer.dominance
        table = [(name, weight, len(member.rows)) for name, member, _, weight, _ in used]
        kept = ", ".join(name for name, *_ in used)
        return Fitted(
            variants=rows[order],
            columns=columns,
            scorer=scorer,
            details=StackResults(members=pl.DataFrame(table, MEMBER_SCHEMA, orient="row")),
            notes=[f"Stacking keeps {kept}." if used else "No member helped, so none is kept."],
            held_out_scores=self.held_out,
            prevalence=self.prevalence,
        )
