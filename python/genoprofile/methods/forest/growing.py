"""What the forest methods share: their options, and the growing of forests on one training set."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.errors import InputError
from genoprofile.methods.base import Method, Training
from genoprofile.models.forest import CUTS, ForestScorer, choose_cuts, covariate_levels
from genoprofile.outcomes import roc as metrics
from genoprofile.runtime import Task, checks, require_memory

if TYPE_CHECKING:
    from genoprofile._core.forest import Inputs, Trees

Importance = Literal["gini", "permutation", "corrected"]
MAX_TREES = 1_000_000
BYTES_PER_TREE_AND_SAMPLE = 6


@dataclass(frozen=True, kw_only=True)
class ForestMethod(Method):
    trees: int = 500
    importance: Importance = "gini"
    mtry: int | None = None
    min_leaf: int = 1
    max_depth: int | None = None
    balanced: bool | None = None  # None leaves it to the method
    # A lone variant that beats every null one gets q = 1 / (2 * null_forests). This is the most
    # forests at which it must beat them all for q < 0.05, and so the strictest.
    null_forests: int = 19

    @property
    def is_balanced(self) -> bool:
        return bool(self.balanced)

    def _check(self) -> None:
        checks.whole("trees", self.trees, 1, MAX_TREES)
        checks.one_of("importance", self.importance, ["gini", "permutation", "corrected"])
        checks.whole("min_leaf", self.min_leaf, 1)
        checks.one_of("balanced", self.balanced, [True, False, None])
        checks.whole("null_forests", self.null_forests, 3, 1000)
        for name in "mtry", "max_depth":
            if getattr(self, name) is not None:
                checks.whole(name, getattr(self, name), 1)


@dataclass(frozen=True, eq=False)
class Forest:
    variants: NDArray[np.intp]  # rows of the cohort
    trees: Trees
    importance: NDArray[np.float64]  # of the variants, then of each covariate term's cuts
    oob_scores: NDArray[np.float64]

    @property
    def variant_importance(self) -> NDArray[np.float64]:
        return self.importance[: len(self.variants)]


class Nursery:
    """Grows one method's forests, on any of a training set's variants."""

    def __init__(self, method: ForestMethod, training: Training) -> None:
        cohort = training.cohort
        samples, variants = cohort.shape
        if method.mtry is not None and method.mtry > variants:
            raise InputError(f"mtry is {method.mtry:,}, but there are only {variants:,} variants.")
        tree_bytes = method.trees * samples * BYTES_PER_TREE_AND_SAMPLE
        require_memory(cohort.genotypes.packed_bytes + tree_bytes, "This forest")
        self.method, self.training = method, training
        self.every_variant = np.arange(variants)
        self.fills = training.counts[:, :3].argmax(axis=1).astype(np.uint8)
        self.cuts = choose_cuts(training.design)
        self.levels = covariate_levels(training.design, self.cuts, training.threads)
        groups = np.arange(samples)
        if cohort.groups is not None:
            groups = np.unique(cohort.groups, return_inverse=True)[1]
        self.labels = training.is_case, groups.astype(np.uint32), training.strata

    def grow(self, variants: NDArray[np.intp], importance: Importance = "gini") -> Forest:
        task = Task("Growing trees", self.training.threads)
        settings = self._settings(len(variants), importance)
        return Forest(
            variants, *_core.forest.grow(task, self._inputs(variants), self.labels, settings)
        )

    def rank(self) -> tuple[Forest, NDArray[np.float64]]:
        """The forest of all variants, and their importance of the method's kind."""
        if self.method.importance == "corrected":
            return self.grow(self.every_variant), self.importance("corrected")
        forest = self.grow(self.every_variant, self.method.importance)
        return forest, forest.variant_importance

    def importance(self, kind: Importance) -> NDArray[np.float64]:
        return self.grow(self.every_variant, kind).variant_importance

    def significance(self, corrected: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
        """The `p_value` and `q_value` of every variant's corrected importance."""
        p_values = _core.forest.corrected_p_values(
            Task("Growing null forests", self.training.threads),
            corrected,
            self.method.null_forests,
            self._inputs(self.every_variant),
            self.labels,
            self._settings(len(corrected), "corrected"),
        )
        return {"p_value": p_values, "q_value": metrics.q_values(p_values)}

    def out_of_bag(self, forest: Forest) -> tuple[float, float]:
        """The AUC and the error rate, among the people whom some tree left out."""
        is_scored = ~np.isnan(forest.oob_scores)
        scores, is_case = forest.oob_scores[is_scored], self.training.is_case[is_scored]
        if is_case.all() or not is_case.any():
            raise InputError(
                "No case or no control was ever out of the bag, so the forest cannot be judged. "
                "It needs more people of each class, or more trees."
            )
        votes = (np.sign(scores - 0.5) + 1) / 2
        return metrics.auc(scores, is_case), float(np.abs(votes - is_case).mean())

    def scorer(self, forest: Forest, order: NDArray[np.intp] | None = None) -> ForestScorer:
        """The forest as a scorer, with its variants put in `order` if one is given."""
        if order is None:
            return ForestScorer(forest.trees, self.fills[forest.variants], self.cuts)
        names = np.arange(len(forest.importance), dtype=np.uint32)
        names[order] = np.arange(len(order))
        return ForestScorer(
            forest.trees.renamed(names), self.fills[forest.variants[order]], self.cuts
        )

    def ranking(
        self, order: NDArray[np.intp], columns: dict[str, NDArray[np.float64]]
    ) -> pl.DataFrame:
        return self.training.cohort.variants.select(VARIANT_COLUMNS).with_columns(**columns)[order]

    def covariate_importance(self, forest: Forest) -> pl.DataFrame:
        terms = pl.Series("term", self.training.coding.names, pl.String)
        importance = forest.importance[len(forest.variants) :].reshape(-1, CUTS).sum(axis=1)
        return pl.DataFrame({"term": terms, "importance": importance})

    def _inputs(self, variants: NDArray[np.intp]) -> Inputs:
        genotypes = self.training.cohort.genotypes
        if variants is not self.every_variant:
            genotypes = genotypes.take_variants(variants)
        return genotypes.view, self.fills[variants], self.levels.view

    def _settings(self, variants: int, importance: Importance) -> dict[str, Any]:
        method = self.method
        return {
            "trees": method.trees,
            "mtry": min(method.mtry or math.isqrt(variants), variants),
            "min_leaf": method.min_leaf,
            "max_depth": method.max_depth or 2**32 - 1,
            "balanced": method.is_balanced,
            "importance": importance,
            "seed": method.seed,
        }


def best_first(importance: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.argsort(-importance, kind="stable")
