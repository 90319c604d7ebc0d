"""Filters that look at outcomes. They wrap a method, so that every fold repeats them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.quality import hardy_weinberg
from genoprofile.quality.missingness import differential_missingness
from genoprofile.runtime import checks
from genoprofile.runtime.display import counted
from genoprofile.stats.tails import p_values


@dataclass(frozen=True)
class Filtered(Method):
    """Fits `method` without the variants whose missing calls follow the outcome (p under
    `missingness_p`), or that fail Hardy-Weinberg in controls (`control_hwe_p`). 0 is no filter.

    With `suspects`, only the variants of these IDs take the Hardy-Weinberg test.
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

    @property
    def name(self) -> str:
        return f"Filtered {self.method.name}"

    def for_study(self, cohort: Cohort) -> tuple[Method | None, str | None]:
        method, reason = self.method.for_study(cohort)
        return None if method is None else replace(self, method=method), reason

    def failing(self, training: Training) -> NDArray[np.bool]:
        cohort, threads = training.cohort, training.threads
        uneven = differential_missingness(cohort, training.counts, threads)
        fails = p_values(uneven) < self.missingness_p
        if self.control_hwe_p:
            rows = np.arange(len(fails))
            if self.suspects is not None:
                rows = np.flatnonzero(cohort.variants["variant_id"].is_in(list(self.suspects)))
            controls = cohort.take_variants(rows).filter_samples(~training.is_case)
            departure = hardy_weinberg.pooled(controls, controls.genotypes.counts(threads), threads)
            fails[rows] |= p_values(departure) < self.control_hwe_p
        return fails

    def _fit(self, training: Training) -> Fitted:
        cohort, fails = training.cohort, self.failing(training)
        if fails.all():
            raise InputError("No variant passes the filters of Filtered. Lower their p-values.")
        kept = np.flatnonzero(~fails)
        fitted = self.method._fit(replace(training, cohort=cohort.take_variants(kept)))
        note = f"Filters that look at outcomes removed {counted(int(fails.sum()), 'variant')}."
        return replace(fitted, variants=kept[fitted.variants], notes=[note, *fitted.notes])
