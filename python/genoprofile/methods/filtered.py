"""Filters that look at outcomes. They wrap a method, so that every fold repeats them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.methods.base import Cost, Fitted, Method, Training
from genoprofile.quality import hardy_weinberg
from genoprofile.quality.classes import two_classes
from genoprofile.quality.missingness import differential_missingness
from genoprofile.runtime import checks
from genoprofile.runtime.display import counted
from genoprofile.stats.tails import p_values


@dataclass(frozen=True)
class Filtered(Method):
    """Fits `method` without the variants whose missing calls follow the outcome (p under
    `missingness_p`), or that fail Hardy-Weinberg in controls (`control_hwe_p`). 0 is no filter.

    These are stricter than the filters that every fit has. For a trait, the controls are its
    lower half, and for survival the censored. A `seed` other than 0 goes to `method`.

    Args:
        method: What is fitted to the variants that pass.
        missingness_p: The least p-value of Fisher's test of missing calls against the outcome.
        control_hwe_p: The least p-value of the exact Hardy-Weinberg test in the controls.
        suspects: If given, only the variants of these IDs take the Hardy-Weinberg test.

    Example:
        >>> gp.Filtered(gp.RandomForest(), control_hwe_p=1e-6).name
        'Filtered RandomForest'
    """

    method: Method
    missingness_p: float = field(default=1e-5, kw_only=True)
    control_hwe_p: float = field(default=0.0, kw_only=True)
    suspects: Sequence[str] | None = field(default=None, kw_only=True, repr=False)

    def _check(self) -> None:
        if not isinstance(self.method, Method):
            raise InputError(f"Filtered wraps a method, such as AUCRF(), not {self.method!r}.")
        checks.number("missingness_p", self.missingness_p, 0, 1)
        checks.number("control_hwe_p", self.control_hwe_p, 0, 1)
        if not isinstance(self.suspects, list | tuple | None):
            raise InputError(f"suspects must be a list of variant IDs, not {self.suspects!r}.")
        if self.seed:
            object.__setattr__(self, "method", replace(self.method, seed=self.seed))

    @property
    def name(self) -> str:
        return f"Filtered {self.method.name}"

    def for_study(self, cohort: Cohort) -> tuple[Method | None, str | None]:
        method, reason = self.method.for_study(cohort)
        return None if method is None else replace(self, method=method), reason

    def bound_to(self, cohort: Cohort) -> Self:
        return replace(self, method=self.method.bound_to(cohort))

    def cost(self, cohort: Cohort) -> Cost:
        return self.method.cost(cohort)

    def _delivered(self, fitted: Fitted, training: Training) -> Fitted:
        return self.method._delivered(fitted, training)

    def failing(self, training: Training) -> NDArray[np.bool]:
        cohort, threads = training.cohort, training.threads
        uneven = differential_missingness(cohort, training.counts, threads)
        fails = p_values(uneven) < self.missingness_p
        if self.control_hwe_p:
            rows = np.arange(len(fails))
            if self.suspects is not None:
                rows = np.flatnonzero(cohort.variants["variant_id"].is_in(list(self.suspects)))
            controls = cohort.take_variants(rows).filter_samples(two_classes(cohort)[0])
            departure = hardy_weinberg.pooled(controls, controls.genotypes.counts(threads), threads)
            fails[rows] |= p_values(departure) < self.control_hwe_p
        return fails

    def _fit(self, training: Training) -> Fitted:
        return self._fit_each([training])[0]

    def _fit_each(self, trainings: Sequence[Training]) -> list[Fitted]:
        passing = [np.flatnonzero(~self.failing(training)) for training in trainings]
        if not all(map(len, passing)):
            raise InputError("No variant passes the filters of Filtered. Lower their p-values.")
        fits = self.method._fit_each(list(map(Training.narrowed, trainings, passing, strict=True)))
        results = []
        for training, kept, fit in zip(trainings, passing, fits, strict=True):
            removed = counted(training.cohort.shape[1] - len(kept), "variant")
            note = f"Filters that look at outcomes removed {removed}."
            results.append(replace(fit, variants=kept[fit.variants], notes=[note, *fit.notes]))
        return results
