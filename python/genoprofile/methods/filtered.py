"""Filters that look at outcomes. They wrap a method, so that every fold repeats them."""

from dataclasses import dataclass, field, replace

import numpy as np

from genoprofile import checks
from genoprofile.analysis import hardy_weinberg
from genoprofile.analysis.common import p_values
from genoprofile.analysis.missingness import differential_missingness
from genoprofile.cohort import Cohort
from genoprofile.display import counted
from genoprofile.errors import InputError
from genoprofile.methods.base import Fitted, Method, Training


@dataclass(frozen=True)
class Filtered(Method):
    """Fits `method` without the variants whose missing calls follow the outcome (p under
    `missingness_p`), or that fail Hardy-Weinberg in controls (`control_hwe_p`). 0 is no filter."""

    method: Method
    missingness_p: float = field(default=1e-5, kw_only=True)
    control_hwe_p: float = field(default=0.0, kw_only=True)

    def _check(self) -> None:
        if not isinstance(self.method, Method):
            raise InputError(f"Filtered wraps a method, such as AUCRF(), not {self.method!r}.")
        checks.number("missingness_p", self.missingness_p, 0, 1)
        checks.number("control_hwe_p", self.control_hwe_p, 0, 1)

    @property
    def name(self) -> str:
        return f"Filtered {self.method.name}"

    def for_study(self, cohort: Cohort) -> tuple[Method | None, str | None]:
        method, reason = self.method.for_study(cohort)
        return None if method is None else replace(self, method=method), reason

    def _fit(self, training: Training) -> Fitted:
        cohort, threads = training.cohort, training.threads
        uneven = differential_missingness(cohort, cohort.genotypes.counts(threads), threads)
        fails = p_values(uneven) < self.missingness_p
        if self.control_hwe_p:
            controls = cohort.filter_samples(~training.is_case)
            departure = hardy_weinberg.pooled(controls, controls.genotypes.counts(threads), threads)
            fails |= p_values(departure) < self.control_hwe_p
        if fails.all():
            raise InputError("No variant passes the filters of Filtered. Lower their p-values.")
        kept = np.flatnonzero(~fails)
        fitted = self.method._fit(replace(training, cohort=cohort.take_variants(kept)))
        note = f"Filters that look at outcomes removed {counted(int(fails.sum()), 'variant')}."
        return replace(fitted, variants=kept[fitted.variants], notes=[note, *fitted.notes])
