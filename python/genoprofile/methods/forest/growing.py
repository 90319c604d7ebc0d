"""Grows forests on one training set, and judges them out of bag."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.cells import group_numbers
from genoprofile.data import Genotypes
from genoprofile.errors import InputError
from genoprofile.methods.base import Training
from genoprofile.models.forest import (
    CUTS,
    ForestScorer,
    choose_cuts,
    covariate_levels,
    genotype_shares,
)
from genoprofile.outcomes import Binary
from genoprofile.runtime import Task, require_memory
from genoprofile.stats.arrays import Floats, Rows

if TYPE_CHECKING:
    from genoprofile._core.forest import Features, Options, People, Target, Trees

type Importance = Literal["gini", "permutation", "corrected"]

BYTES_PER_TREE_AND_LEAF = 6
HIGHEST_LEVEL = 255
# Residuals are cut off this many standard deviations out, so that one wild value can neither
# take all the levels nor draw the splits to itself.
WIDEST = 8


@dataclass(frozen=True)
class Settings:
    """A method's options, with every default settled for one outcome."""

    target: Target
    trees: int
    mtry: int | None
    min_leaf: int
    max_depth: int | None = None
    balanced: bool = False
    seed: int = 0

    def options(self, variants: int, importance: Importance = "gini") -> Options:
        # Regression forests predict better with a wider choice than forests of classes need.
        usual = math.isqrt(variants) * (2 if self.target == _core.forest.Target.MEANS else 1)
        return {
            "target": self.target,
            "trees": self.trees,
            "mtry": min(self.mtry or usual, variants),
            "min_leaf": self.min_leaf,
            "max_depth": self.max_depth or 2**32 - 1,
            "balanced": self.balanced,
            "importance": getattr(_core.forest.Importance, importance.upper()),
            "seed": self.seed,
        }

    def memory(self, people: int, variants: int) -> float:
        leaves = people / self.min_leaf
        return people * variants / 4 + self.trees * leaves * BYTES_PER_TREE_AND_LEAF


@dataclass(frozen=True, eq=False)
class Forest:
    variants: Rows  # places among the grower's rows
    trees: Trees
    importance: Floats  # of the variants, then of each covariate term's cuts
    oob_leaves: Floats  # from 0 to 1; NaN for someone who was in every bag

    @property
    def variant_importance(self) -> Floats:
        return self.importance[: len(self.variants)]


@dataclass(frozen=True, eq=False)
class OutOfBag:
    value: float  # the outcome's metric
    error: float  # the share misclassified, or the mean squared residual
    standard_error: float  # of `error`
    scores: Floats  # on the model's scale
    intercept: float = 0.0  # with `slope`, it puts a mean leaf on that scale
    slope: float = 1.0


def rounded(values: Floats) -> tuple[NDArray[np.uint8], float, float]:
    """The values in 256 levels, the value of the lowest, and the distance to the highest."""
    centre, reach = values.mean(), WIDEST * values.std()
    low = max(values.min(), centre - reach)
    span = min(values.max(), centre + reach) - low
    levels = np.rint(HIGHEST_LEVEL * ((values - low) / (span or 1)).clip(0, 1))
    return levels.astype(np.uint8), float(low), float(span)


@dataclass(frozen=True, eq=False)
class ForestGrower:
    """Grows forests on any of some rows of a training set's variants.

    Trees are grown on cases and controls as they are, and on any other outcome's residuals.
    """

    settings: Settings
    training: Training
    rows: Rows
    genotypes: Genotypes  # of those rows
    shares: NDArray[np.float32]
    cuts: Floats
    covariates: Genotypes
    people: People
    span: float  # of the residuals, from the lowest level to the highest; 1 for classes

    @classmethod
    def of(cls, settings: Settings, training: Training, rows: Rows) -> Self:
        cohort, outcome = training.cohort, training.outcome
        require_memory(int(settings.memory(len(outcome), len(rows))), "This forest")
        if isinstance(outcome, Binary):
            levels, span = outcome.is_case.astype(np.uint8), 1.0
        else:
            levels, _, span = rounded(training.residuals)
        people: People = {
            "levels": levels,
            "classes": outcome.strata > 0,
            "groups": group_numbers(cohort.groups, len(outcome)),
            "strata": training.strata,
        }
        cuts = choose_cuts(training.design)
        covariates = covariate_levels(training.design, cuts, training.threads)
        return cls(
            settings, training, rows, *_rows_of(training, rows), cuts, covariates, people, span
        )

    def on(self, rows: Rows) -> Self:
        genotypes, shares = _rows_of(self.training, rows)
        return replace(self, rows=rows, genotypes=genotypes, shares=shares)

    def grow(self, variants: Rows | None = None, importance: Importance = "gini") -> Forest:
        genotypes = self.genotypes if variants is None else self.genotypes.take_variants(variants)
        variants = np.arange(len(self.rows)) if variants is None else variants
        features: Features = {
            "variants": genotypes.view,
            "shares": self.shares[variants],
            "covariates": self.covariates.view,
        }
        task = Task("Growing trees", self.training.threads)
        options = self.settings.options(len(variants), importance)
        grown = _core.forest.grow(task, features, self.people, options)
        importances = grown["importance"] * self.span**2
        return Forest(variants, grown["trees"], importances, grown["oob_scores"])

    def rank(self, kind: Importance) -> tuple[Forest, Floats]:
        """The forest of all the rows, and their importance."""
        if kind == "corrected":
            return self.grow(), self.importance(kind)
        forest = self.grow(importance=kind)
        return forest, forest.variant_importance

    def importance(self, kind: Importance) -> Floats:
        return self.grow(importance=kind).variant_importance

    def out_of_bag(self, forest: Forest, *, is_selected: bool = False) -> OutOfBag:
        """Judges a forest on the people whom some tree left out.

        `is_selected` says that those people chose its variants, and so overrate it.
        """
        training, is_scored = self.training, ~np.isnan(forest.oob_leaves)
        scored = training.outcome if is_scored.all() else training.outcome.take(is_scored)
        if scored.fault():
            raise InputError(
                "Too few people were ever out of the bag to judge the forest by. It needs more "
                f"trees, or more people than these {training.outcome.describe()}."
            )
        centre = float(forest.oob_leaves[is_scored].mean())
        leaves = np.where(is_scored, forest.oob_leaves, centre)
        if isinstance(scored, Binary):
            votes = (np.sign(leaves[is_scored] - 0.5) + 1) / 2
            error = float(np.abs(votes - scored.values).mean())
            spread = math.sqrt(error * (1 - error) / len(leaves))
            return OutOfBag(scored.measure(leaves[is_scored]).value, error, spread, leaves)
        slope = self._slope(leaves - centre, is_selected)
        scores = training.offset + slope * (leaves - centre)
        squares = (training.residuals - self.span * (leaves - centre))[is_scored] ** 2
        return OutOfBag(
            scored.measure(scores[is_scored]).value,
            float(squares.mean()),
            float(squares.std() / math.sqrt(len(squares))),
            scores,
            -slope * centre,
            slope,
        )

    def _slope(self, leaves: Floats, is_selected: bool) -> float:
        """Of the outcome on the centred out-of-bag leaves, beside the covariates."""
        outcome, offset, spread = self.training.outcome, self.training.offset, leaves.std()
        if spread < 1e-12:
            return 0.0
        fit = outcome.fit(leaves[:, None] / spread, offset=offset, ridge=0.01)
        slope = max(float(fit.weights[0] / spread), 0.0)
        # Overrated leaves get no more than the slope at which they stand for residuals.
        return (
            min(slope, self.span / outcome.gradient_and_weights(offset)[1].mean())
            if is_selected
            else slope
        )

    def scorer(self, forest: Forest, oob: OutOfBag, order: Rows | None = None) -> ForestScorer:
        """The forest as a scorer, with its variants put in `order` if one is given."""
        trees, variants, training = forest.trees, forest.variants, self.training
        if order is not None:
            trees, variants = reordered(trees, order, len(self.cuts)), variants[order]
        scorer = ForestScorer(trees, self.shares[variants], self.cuts)
        if isinstance(training.outcome, Binary):
            return scorer
        baseline = training.outcome.covariate_model(training.design)
        return replace(
            scorer,
            intercept=baseline.intercept + oob.intercept,
            slope=oob.slope,
            covariate_weights=baseline.weights,
        )

    def covariate_importance(self, forest: Forest) -> pl.DataFrame:
        terms = pl.Series("term", self.training.coding.names, pl.String)
        importance = forest.importance[len(forest.variants) :].reshape(-1, CUTS).sum(axis=1)
        return pl.DataFrame({"term": terms, "importance": importance})


def _rows_of(training: Training, rows: Rows) -> tuple[Genotypes, NDArray[np.float32]]:
    genotypes = training.cohort.genotypes.take_variants(rows).cached()
    return genotypes, genotype_shares(genotypes.counts(training.threads))


def reordered(trees: Trees, order: Rows, terms: int) -> Trees:
    """The same trees, for their variants put in this order."""
    names = np.arange(len(order) + CUTS * terms, dtype=np.uint32)
    names[order] = np.arange(len(order))
    return trees.renamed(names)


def best_first(importance: Floats) -> Rows:
    return np.argsort(-importance, kind="stable")
