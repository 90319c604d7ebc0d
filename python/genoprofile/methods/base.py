"""The one shape of a method: `Method(options).fit(cohort)` gives a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import checks
from genoprofile.analysis.common import require_cohort
from genoprofile.cohort import Cohort
from genoprofile.cohort.genotypes import allele_frequencies
from genoprofile.cohort.tables import VARIANT_COLUMNS
from genoprofile.covariates import CovariateCoding, risk_strata
from genoprofile.display import counted
from genoprofile.folds import assign_folds
from genoprofile.models.model import Chart, Model
from genoprofile.models.roster import Roster
from genoprofile.models.scorer import Scorer
from genoprofile.runtime import check_executor, thread_count


@dataclass(frozen=True, eq=False)
class Training:
    """What a method learns from: the people with a known outcome, and their coded covariates."""

    cohort: Cohort
    is_case: NDArray[np.bool]
    coding: CovariateCoding
    design: NDArray[np.float64]  # samples x standardised terms, with no intercept
    threads: int
    inference: bool = False
    executor: Executor | None = None
    unknown: int = 0  # the people left out for want of an outcome

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        threads: int | None = None,
        inference: bool = False,
        executor: Executor | None = None,
    ) -> Self:
        threads = thread_count(threads)
        check_executor(executor)
        require_cohort(cohort)
        known, is_case = cohort.labelled()
        coding = CovariateCoding.fit(known, is_case, curves=True)
        design, unknown = coding.design(known.samples), cohort.shape[0] - known.shape[0]
        return cls(known, is_case, coding, design, threads, inference, executor, unknown)

    @cached_property
    def strata(self) -> NDArray[np.uint32]:
        return risk_strata(self.design, self.is_case)

    @cached_property
    def counts(self) -> NDArray[np.uint32]:
        """Variants x 4: the people with 0, 1 and 2 copies, and with a missing call."""
        return self.cohort.genotypes.counts(self.threads)

    def counts_of(self, variants: NDArray[np.integer]) -> NDArray[np.uint32]:
        if "counts" in self.__dict__:
            return self.counts.take(variants, axis=0)
        return self.cohort.genotypes.take_variants(variants).counts(self.threads)

    def folds(self, count: int, seed: int) -> NDArray[np.int64]:
        """Inner folds, numbered from 0: `count` of them, or fewer if a class is that small."""
        groups = self.cohort.groups
        classes = [self.is_case, ~self.is_case]
        units = [c.sum() if groups is None else len(np.unique(groups[c])) for c in classes]
        return assign_folds(self.is_case, groups, max(2, int(min(count, *units))), seed=seed)

    def model(self, method: "Method", fitted: "Fitted") -> Model:
        """Puts what a method found here into the envelope that all models share."""
        counts = self.counts_of(fitted.variants)
        variants = self.cohort.variants.select(VARIANT_COLUMNS)[fitted.variants].with_columns(
            *(pl.Series(name, values) for name, values in fitted.columns.items()),
            pl.Series("frequency", allele_frequencies(counts), nan_to_null=True),
        )
        cases, controls = int(self.is_case.sum()), int((~self.is_case).sum())
        people = f"Fitted to {counted(cases, 'case')} and {counted(controls, 'control')}" + (
            f"; {self.unknown:,} with an unknown outcome were left out." if self.unknown else "."
        )
        return Model(
            method=method.name,
            variants=variants,
            scorer=fitted.scorer,
            coding=self.coding,
            options=method.options,
            details=fitted.details,
            charts=tuple(fitted.charts),
            notes=(people, *self.coding.notes, *fitted.notes),
            roster=Roster.of(self.cohort, self.threads),
            inputs=self.cohort.inputs,
        )


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a method found."""

    variants: NDArray[np.integer]  # rows of the training cohort, best first
    columns: Mapping[str, Any]  # one value for each of them: `importance` or `weight`, and more
    scorer: Scorer
    details: Mapping[str, Any] = field(default_factory=dict)
    charts: Sequence[Chart] = ()
    notes: Sequence[str] = ()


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

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def options(self) -> dict[str, Any]:
        """The options as JSON values; a table or an array is only described."""
        return {option.name: _described(getattr(self, option.name)) for option in fields(self)}

    def for_study(self, cohort: Cohort) -> tuple["Method | None", str | None]:
        """A form cheap enough to be fitted many times on this cohort, or None, and a reason."""
        return self, None

    def fit(
        self,
        cohort: Cohort,
        *,
        threads: int | None = None,
        inference: bool = True,
        executor: Executor | None = None,
    ) -> Model:
        """Learns from people with a known outcome. `inference=False` skips p- and q-values."""
        training = Training.of(cohort, threads, inference, executor)
        return training.model(self, self._fit(training))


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
