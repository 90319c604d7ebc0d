"""Other studies' results as members of a study: published scores, and summary statistics."""

from dataclasses import dataclass, field

import numpy as np

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.methods.base import Cost, Fitted, Method, Training
from genoprofile.methods.polygenic.bayesian import BayesianRegression
from genoprofile.models.linear import LinearScorer
from genoprofile.models.model import Model
from genoprofile.models.overlay import on_cohort
from genoprofile.study.stacking import regression


@dataclass(frozen=True)
class PublishedScore(Method):
    """The weights stay as published. Only their common factor is fitted, beside the covariates."""

    score: Model = field(repr=False)
    label: str

    def _check(self) -> None:
        if not isinstance(self.score.scorer, LinearScorer):
            raise InputError(f"scores= takes sums of weights, and {self.label} is not one.")

    @property
    def name(self) -> str:
        return self.label

    def cost(self, cohort: Cohort) -> Cost:
        variants = len(self.score.variants)
        return Cost(variants * (2e-6 + cohort.shape[0] * 1e-10), 500.0 * variants)

    def _fit(self, training: Training) -> Fitted:
        found = on_cohort(self.score, training.cohort, training.threads)
        rows, contributions = found.rows, found.contributions
        genotypes = training.cohort.genotypes.take_variants(rows)
        bare = LinearScorer(contributions, np.zeros(0), 0.0)
        sums = bare.score(genotypes, training.design[:, :0], training.threads).score
        fit = regression(training.outcome, np.column_stack([training.design, sums - sums.mean()]))
        factor = float(fit.weights[-1])
        weights = factor * (contributions[:, 2] - contributions[:, 0]) / 2
        importance = abs(weights) * np.sqrt(
            np.nan_to_num(genotypes.moments(training.threads).variances)
        )
        order = np.argsort(-importance, kind="stable")
        scorer = LinearScorer(
            factor * contributions[order], fit.weights[:-1], fit.intercept - factor * sums.mean()
        )
        return Fitted(
            rows[order],
            {"weight": weights[order], "importance": importance[order]},
            scorer,
            notes=[f"The cohort has {found.coverage:.1%} of the published score, by weight."],
        )


@dataclass(frozen=True, kw_only=True)
class OutsideGwas(BayesianRegression):
    """Named for its summary statistics, since a study may stack several."""

    label: str = ""

    @property
    def name(self) -> str:
        return self.label
