"""Stacking of methods, as a method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.evaluation.cross_validation import check_prevalence
from genoprofile.methods.base import Cost, Fitted, Method, Training
from genoprofile.runtime import checks
from genoprofile.study.crossfit import CrossFit, Folds
from genoprofile.study.stacking import StackWeights

MAX_MEMBERS, MAX_FOLDS = 50, 20
UNNAMED = ("seed", "method", "methods", "score", "label")  # options that are no help in a name


@dataclass(frozen=True)
class Stack(Method):
    """A non-negative regression on methods' out-of-fold scores, less those that add nothing.

    Its scores are calibrated, so a stack of one method calibrates that method. The model has
    `members`: those kept, and their weights.

    Args:
        methods: The members.
        folds: The number of folds that give the members' scores.
        prevalence: The share of cases in the population. Probabilities become absolute risks.

    Example:
        >>> people = gp.simulate.genotypes(samples=400, variants=30)
        >>> cohort = gp.simulate.liability(people, causal=3, h2=0.8).cohort
        >>> gp.Stack([gp.RandomForest(trees=30)]).fit(cohort).members["method"].to_list()
        ['RandomForest']
    """

    methods: Sequence[Method]
    folds: int = field(default=5, kw_only=True)
    prevalence: float | None = field(default=None, kw_only=True)

    def _check(self) -> None:
        if not isinstance(self.methods, list | tuple) or not all(
            isinstance(method, Method) for method in self.methods
        ):
            raise InputError(
                f"Stack takes a list of methods, such as [AUCRF()], not {self.methods!r}."
            )
        object.__setattr__(self, "methods", tuple(self.methods))
        checks.whole("The number of methods", len(self.methods), 1, MAX_MEMBERS)
        checks.whole("folds", self.folds, 2, MAX_FOLDS)
        if self.prevalence is not None:
            checks.number("prevalence", self.prevalence, 0, 1, ends="()")

    def for_study(self, cohort: Cohort) -> tuple[Method | None, str | None]:
        methods, reasons = zip(*(method.for_study(cohort) for method in self.methods), strict=True)
        kept, reason = tuple(filter(None, methods)), " ".join(filter(None, reasons)) or None
        return replace(self, methods=kept) if kept else None, reason

    def bound_to(self, cohort: Cohort) -> Self:
        return replace(self, methods=[method.bound_to(cohort) for method in self.methods])

    def cost(self, cohort: Cohort) -> Cost:
        costs = [method.cost(cohort) for method in self.methods]
        seconds = self.folds * sum(cost.core_seconds for cost in costs)
        return Cost(seconds, self.folds * max(cost.memory for cost in costs))

    def _fit(self, training: Training) -> Fitted:
        check_prevalence(self.prevalence, training.cohort)
        fold, places = training.folds(self.folds, self.seed), range(len(self.methods))
        # The weights must suit the members as a user gets them: a regrown forest is less noisy.
        delivers, plain = training.whole is None, replace(training, inference=False)
        folds = Folds(training.cohort, fold, training.threads, False, delivers, plain)
        fits = CrossFit(self.methods, folds, training.executor)
        fits.run(dict.fromkeys(places, tuple(frozenset({one}) for one in range(folds.count))))
        baseline = fits.out_of_fold("covariate_score", [0])[:, 0]
        weights = StackWeights.fit(fits.out_of_fold("score", places), baseline, training.outcome)
        members = [fits.to_everyone(place) if weights.weights[place] else None for place in places]
        weights = weights.at_prevalence(self.prevalence, training.outcome)
        return weights.fitted(distinct_names(self.methods), members, training.coding)


def distinct_names(methods: Sequence[Method]) -> list[str]:
    """The methods' names. Later ones of a kind are told apart by the options that they set."""
    names = [Stack.__name__]  # taken by the stacked model
    for method in methods:
        name = method.name
        if name in names:
            defaults = {option.name: option.default for option in fields(method)}
            options = method.options.items()
            changed = [f"{k}={v}" for k, v in options if k not in UNNAMED and v != defaults[k]]
            name += f" ({', '.join(changed)})" if changed else ""
        names.append(f"{name} {len(names)}" if name in names else name)
    return names[1:]
