"""The one shape of a method: `Method(options).fit(cohort)` gives a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.covariates import CovariateCoding, risk_strata
from genoprofile.methods.envelope import Fitted as Fitted, enveloped
from genoprofile.models.model import Model
from genoprofile.outcomes import Outcome
from genoprofile.outcomes.folds import assign_folds
from genoprofile.prepare import Screening, adjusted, prepared, projection_for, screened
from genoprofile.runtime import check_executor, checks, serial_blas, thread_count


@dataclass(frozen=True, eq=False)
class Training:
    """What a method learns from: the people with a known outcome, and their coded covariates."""

    cohort: Cohort
    outcome: Outcome
    coding: CovariateCoding
    design: NDArray[np.float64]  # samples x standardised terms, with no intercept
    threads: int
    inference: bool = False
    executor: Executor | None = None
    unknown: int = 0  # the people left out for want of an outcome
    # The cohort that this was cut from, if other parts are fitted too. Its outcomes are off limits.
    whole: Cohort | None = None

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        threads: int | None = None,
        inference: bool = False,
        executor: Executor | None = None,
        *,
        whole: Cohort | None = None,
    ) -> Self:
        threads = thread_count(threads)
        check_executor(executor)
        require_cohort(cohort)
        known, outcome = cohort.observed()
        known = adjusted(replace(known, genotypes=known.genotypes.cached()))
        coding = CovariateCoding.fit(known, outcome, curves=True)
        design, unknown = coding.design(known.samples), cohort.shape[0] - known.shape[0]
        return cls(known, outcome, coding, design, threads, inference, executor, unknown, whole)

    @cached_property
    def offset(self) -> NDArray[np.float64]:
        """The linear predictor of the covariates alone, intercept included."""
        return self.outcome.covariate_model(self.design).predictor(self.design)

    @cached_property
    def residuals(self) -> NDArray[np.float64]:
        """Observed less expected under `offset`; martingale residuals for survival."""
        return self.outcome.gradient_and_weights(self.offset)[0]

    @cached_property
    def strata(self) -> NDArray[np.uint32]:
        return risk_strata(self.design, self.outcome)

    @cached_property
    def counts(self) -> NDArray[np.uint32]:
        """Variants x 4: the people with 0, 1 and 2 copies, and with a missing call."""
        return self.cohort.genotypes.counts(self.threads)

    def folds(self, count: int, seed: int) -> NDArray[np.int64]:
        """Inner folds, numbered from 0: `count` of them, or fewer if a class is that small."""
        groups = self.cohort.groups
        classes = self.outcome.informative
        units = [c.sum() if groups is None else len(np.unique(groups[c])) for c in classes]
        return assign_folds(self.outcome, groups, max(2, int(min(count, *units))), seed=seed)

    @cached_property
    def screening(self) -> Screening:
        """What the recipe's steps that use the outcome make of these people."""
        return screened(self.cohort, self.outcome, self.threads)

    @property
    def screened(self) -> Training:
        """This without the variants that those steps remove. It is what a method gets."""
        return self._narrowed_by_screening if self.screening.removed else self

    @cached_property
    def _narrowed_by_screening(self) -> Training:
        return self.narrowed(self.screening.kept)

    def narrowed(self, variants: NDArray[np.integer]) -> Training:
        """The same people at some of the variants, with all that is known of them so far."""
        narrow = replace(self, cohort=self.cohort.take_variants(variants))
        known = vars(self)
        vars(narrow).update({k: known[k] for k in ("offset", "residuals", "strata") if k in known})
        if "screening" in known:
            vars(narrow)["screening"] = self.screening.among(variants)
        return narrow

    def deliver(self, method: Method, fitted: Fitted) -> Fitted:
        """The form of a fit to these people that a user gets."""
        is_bare = self.cohort.preparation is not None and self.cohort.preparation.is_bare
        return fitted if is_bare else method._delivered(fitted, self)

    def run(self, method: Method) -> Fitted:
        """Fits under the recipe's steps that use the outcome. The rows found are this cohort's."""
        return fit_each(method, [self])[0]

    def model(self, method: Method, fitted: Fitted, *, roster: bool = True) -> Model:
        """Puts what a method found here into the envelope that all models share."""
        model = enveloped(
            fitted,
            method.name,
            method.options,
            self.cohort,
            self.outcome,
            self.coding,
            self.unknown,
            self.threads,
            roster=roster,
        )
        return replace(model, projection=projection_for(self.cohort))


@dataclass(frozen=True)
class Cost:
    """What one fit is expected to need, to within a factor of about two."""

    core_seconds: float
    memory: float  # private bytes


def fit_each(method: Method, trainings: Sequence[Training]) -> list[Fitted]:
    """`Training.run` for several subsets of one cohort's people, which may then share work."""
    fits = method._fit_each([training.screened for training in trainings])
    return [
        replace(fit, variants=found.kept[fit.variants], notes=(*found.notes, *fit.notes))
        if (found := training.screening).removed
        else fit
        for training, fit in zip(trainings, fits, strict=True)
    ]


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Subclasses are frozen dataclasses of options, and define `_check` and `_fit`."""

    seed: int = 0

    def __post_init__(self) -> None:
        checks.seed(self.seed)
        self._check()

    @abstractmethod
    def _check(self) -> None: ...

    @abstractmethod
    def _fit(self, training: Training) -> Fitted: ...

    def _fit_each(self, trainings: Sequence[Training]) -> list[Fitted]:
        """Override it to share passes over the genotypes. No fit may see another's outcomes."""
        return [self._fit(training) for training in trainings]

    def _delivered(self, fitted: Fitted, training: Training) -> Fitted:
        """The form of a fit that a user gets; fits inside folds skip it."""
        return fitted

    def bound_to(self, cohort: Cohort) -> Self:
        """With the options that refer to the rows of the user's cohort tied to its variants."""
        return self

    def cost(self, cohort: Cohort) -> Cost:
        """Of one fit without inference. By default, a hundred passes over a working copy."""
        genotypes = cohort.shape[0] * cohort.shape[1]
        return Cost(genotypes * 1e-8, genotypes / 4)

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def options(self) -> dict[str, Any]:
        """The options as JSON values; a table or an array is only described."""
        return {option.name: _described(getattr(self, option.name)) for option in fields(self)}

    def for_study(self, cohort: Cohort) -> tuple[Method | None, str | None]:
        """A form cheap enough to be fitted many times on this cohort, or None, and a reason."""
        return self, None

    @serial_blas()
    def fit(
        self,
        cohort: Cohort,
        *,
        threads: int | None = None,
        inference: bool = True,
        prepare: bool = True,
        executor: Executor | None = None,
    ) -> Model:
        """Learns from the people with a known outcome.

        Args:
            cohort: The training people, with their covariates and groups.
            threads: How many to use; by default, all.
            inference: False skips p- and q-values.
            prepare: False gives the bare method: relatives are not sought, neither sex nor
                principal components are added, and no variant is screened out.
            executor: Runs the parts of a fit that can go to other processes.

        Returns:
            A model that scores new people. Its notes say what was done.

        Example:
            >>> counts = np.random.default_rng(0).binomial(2, 0.4, (200, 5))
            >>> cohort = gp.Cohort.from_numpy(counts, outcome=counts[:, 2] + counts[:, 4] > 1)
            >>> sorted(gp.PenalizedRegression().fit(cohort).variants["variant_id"][:2])
            ['variant3', 'variant5']
        """
        require_cohort(cohort)
        method = self.bound_to(cohort)
        cohort = prepared(cohort, prepare=prepare, threads=threads)
        training = Training.of(cohort, threads, inference, executor)
        return training.model(self, training.deliver(method, training.run(method)))


def _described(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Method):
        return {"method": value.name, **value.options}
    if isinstance(value, list | tuple) and len(value) <= 100:
        return [_described(item) for item in value]
    return f"<{type(value).__name__}>"
