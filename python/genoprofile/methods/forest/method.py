"""What the forest methods share: their options, their cost, and their form in a study."""

import math
from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import numpy as np

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.methods.base import Cost, Fitted, Method, Training
from genoprofile.methods.forest.growing import Importance, Settings
from genoprofile.methods.forest.regrowing import regrown
from genoprofile.methods.working_set import SCREENING_SECONDS, WorkingSetMethod
from genoprofile.models.forest import ForestScorer
from genoprofile.runtime import checks

MAX_TREES = 1_000_000
REGRESSION_LEAF = 8  # draws of the bootstrap, which are about 5 different people
# Past this many variants, a study grows lighter forests: on a working set of a variant for every
# ten people, within these bounds, and with fewer trees of about so many leaves.
STUDY_VARIANTS, STUDY_WORKING_SETS = 2000, (500, 2000)
STUDY_TREES, STUDY_LEAVES = 150, 400
# For each person in a tree: a level of its depth with up to 64 candidates, and a node.
LEVEL_SECONDS, NODE_SECONDS = 1e-9, 2e-8


@dataclass(frozen=True, kw_only=True)
class ForestMethod(WorkingSetMethod):
    trees: int = 500
    importance: Importance = "gini"
    mtry: int | None = None
    min_leaf: int | None = None
    max_depth: int | None = None
    balanced: bool | None = None  # None leaves it to the method
    leaves: Literal["vote", "share"] = "vote"
    # A lone variant that beats every null one gets q = 1 / (2 * null_forests). This is the most
    # forests at which it must beat them all for q < 0.05, and so the strictest.
    null_forests: int = 19

    @property
    def is_balanced(self) -> bool:
        return bool(self.balanced)

    def _check(self) -> None:
        super()._check()
        checks.whole("trees", self.trees, 1, MAX_TREES)
        checks.one_of("importance", self.importance, ["gini", "permutation", "corrected"])
        checks.one_of("balanced", self.balanced, [True, False, None])
        checks.one_of("leaves", self.leaves, ["vote", "share"])
        checks.whole("null_forests", self.null_forests, 3, 1000)
        for name in "mtry", "min_leaf", "max_depth":
            if getattr(self, name) is not None:
                checks.whole(name, getattr(self, name), 1, 2**32 - 1)

    def bound_to(self, cohort: Cohort) -> Self:
        """`mtry` is held against the user's variants. A forest of fewer takes all that it has."""
        if self.mtry is not None and self.mtry > cohort.shape[1]:
            raise InputError(
                f"mtry is {self.mtry:,}, but there are only {cohort.shape[1]:,} variants."
            )
        return self

    def settings(self, kind: str | None) -> Settings:
        """For one kind of outcome."""
        targets, is_binary = _core.forest.Target, kind in ("binary", None)
        if self.balanced and not is_binary:
            raise InputError(f"balanced=True is for cases and controls, not a {kind} outcome.")
        of_classes = targets.VOTES if self.leaves == "vote" else targets.SHARES
        return Settings(
            of_classes if is_binary else targets.MEANS,
            self.trees,
            self.mtry,
            self.min_leaf or (1 if is_binary else REGRESSION_LEAF),
            self.max_depth,
            self.is_balanced and is_binary,
            self.seed,
        )

    def _sizes(self, variants: int) -> list[int]:
        """The numbers of variants of the forests that one fit grows."""
        return [variants]

    def cost(self, cohort: Cohort) -> Cost:
        (people, variants), settings = cohort.shape, self.settings(cohort.outcome_kind)
        width, depth = self._width(variants), 1.5 * math.log2(1 + people / settings.min_leaf)
        seconds = people * variants * SCREENING_SECONDS
        for size in self._sizes(width):
            rounds = 1 + math.ceil(settings.options(size)["mtry"] / 64)
            each = rounds * (depth * LEVEL_SECONDS + NODE_SECONDS / settings.min_leaf) / 2
            seconds += people * (self.trees * each + size * 2e-10)
        return Cost(seconds, 2 * settings.memory(people, width))

    def _study_options(self, cohort: Cohort) -> dict[str, object]:
        return {
            "working_set": int(np.clip(cohort.shape[0] // 10, *STUDY_WORKING_SETS)),
            "trees": STUDY_TREES,
            "leaves": "share",
            "min_leaf": max(cohort.shape[0] // STUDY_LEAVES, REGRESSION_LEAF),
        }

    def for_study(self, cohort: Cohort) -> tuple[Method, str | None]:
        if cohort.shape[1] <= STUDY_VARIANTS:
            return self, None
        # What the user has set stays.
        unset = {field.name for field in fields(self) if getattr(self, field.name) == field.default}
        changes = {name: to for name, to in self._study_options(cohort).items() if name in unset}
        if not changes:
            return self, None
        listed = ", ".join(f"{name}={to!r}" for name, to in changes.items())
        reason = f"To save time on {cohort.shape[1]:,} variants, its forests had {listed}."
        return replace(self, **changes), reason  # type: ignore[arg-type]

    def _delivered(self, fitted: Fitted, training: Training) -> Fitted:
        assert isinstance(fitted.scorer, ForestScorer)
        variants = np.asarray(fitted.variants, dtype=np.intp)
        return replace(
            fitted,
            scorer=regrown(fitted.scorer, variants, training, self.settings(training.outcome.kind)),
        )
