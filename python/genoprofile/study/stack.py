"""A blend of methods, as a method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.runtime import checks
from genoprofile.study.crossfit import cross_fit
from genoprofile.study.members import fit_member
from genoprofile.study.stacking import Blend

MAX_MEMBERS, MAX_FOLDS = 50, 20
UNNAMED = ("seed", "method", "methods")  # options that are no help in a name


@dataclass(frozen=True)
class Stack(Method):
    """A non-negative logistic blend of methods' out-of-fold scores, less those that add nothing.

    Its probabilities are calibrated, so a stack of one method calibrates that method. With
    `prevalence` they are absolute risks. The model has `members`: those kept, and their weights.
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

    def _fit(self, training: Training) -> Fitted:
        cohort, fold = training.cohort, training.folds(self.folds, self.seed)
        threads, executor = training.threads, training.executor
        sets = [frozenset({number}) for number in np.unique(fold).tolist()]
        fits = cross_fit(
            self.methods, cohort, fold, sets, keep_models=False, threads=threads, executor=executor
        )
        scores = fits.out_of_fold("score")
        blend = Blend.fit(scores, fits.out_of_fold("covariate_score")[:, 0], training.is_case)
        if self.prevalence is not None:
            blend = blend.at_prevalence(self.prevalence, float(training.is_case.mean()))
        nobody = np.zeros(len(fold), dtype=bool)
        members = [
            fit_member(method, cohort, nobody, keep_model=True, threads=threads) if weight else None
            for method, weight in zip(self.methods, blend.weights, strict=True)
        ]
        return blend.fitted(
            distinct_names(self.methods), members, scores.std(axis=0), training.coding
        )


def distinct_names(methods: Sequence[Method]) -> list[str]:
    """The methods' names. Later ones of a kind are told apart by the options that they set."""
    names = [Stack.__name__]  # taken by the blend of them all
    for method in methods:
        name = method.name
        if name in names:
            defaults = {option.name: option.default for option in fields(method)}
            options = method.options.items()
            changed = [f"{k}={v}" for k, v in options if k not in UNNAMED and v != defaults[k]]
            name += f" ({', '.join(changed)})" if changed else ""
        names.append(f"{name} {len(names)}" if name in names else name)
    return names[1:]
