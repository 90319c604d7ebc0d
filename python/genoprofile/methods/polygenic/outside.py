"""What the methods share that can take their effects from an outside GWAS."""

from abc import abstractmethod
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from genoprofile.association.marginal import Marginal
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.covariates import CovariateCoding
from genoprofile.errors import InputError, warn
from genoprofile.matching.summary_statistics import Statistics, SummaryStatistics
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.methods.envelope import enveloped
from genoprofile.models.model import Model
from genoprofile.models.roster import Roster
from genoprofile.runtime import serial_blas, thread_count
from genoprofile.stats.arrays import Floats
from genoprofile.structure.ld import along_the_genome

# A weak effect's z-score is under this.
WEAK, FEWEST_WEAK = 4.0, 30
# The least variance of a GWAS's noise: genomic control may have divided it by up to 2.
LEAST_NOISE = 0.5
STRETCHES, STANDARD_ERRORS = 50, 4.0


class SampleOverlapError(InputError):
    """The people who would judge or calibrate a score took part in its GWAS."""


def shares_noise(own: Floats, other: Floats) -> bool:
    """Whether two studies' z-scores, in the genome's order, agree as only shared people make them.

    In separate studies only true effects are shared, so the covariance is at most the geometric
    mean of the two variances' excess over their noise. A polygenic signal, however strong, raises
    those variances as much as it raises the covariance.
    """
    is_weak = (np.abs(other) < WEAK) & np.isfinite(own)
    own, other = own[is_weak], other[is_weak]
    if len(own) < FEWEST_WEAK or not other.any():
        return False
    variance, covariance = np.mean(other**2), np.mean(own * other)
    slope = covariance / max(variance - LEAST_NOISE, variance / 4)
    excess = 1 - own**2 + slope * own * other
    # Neighbours are in LD, so the errors come from long stretches.
    starts = np.unique(np.arange(STRETCHES) * len(own) // STRETCHES)

    def is_positive(terms: Floats, least_variance: float) -> bool:
        sums = np.add.reduceat(terms - terms.mean(), starts)
        return bool(terms.sum() > STANDARD_ERRORS * max(float(sums @ sums), least_variance) ** 0.5)

    agree = is_positive(np.sign(covariance) * own * other, len(own) * variance)
    return agree and is_positive(excess, 2 * len(own))


def refuse_overlap(own: Marginal, z: Floats) -> None:
    order = along_the_genome(own.cohort.variants)[0]
    if shares_noise(own.first_step.z[order], z[order]):
        raise SampleOverlapError(
            "The summary statistics seem to come from these very people, wholly or in part: their "
            "weak effects agree with the cohort's more than separate studies can. Any figure "
            "measured here would be too high. Use a GWAS without this cohort, or leave out "
            "summary_statistics, and each fold finds its own effects."
        )


@dataclass(frozen=True, kw_only=True)
class OutsideMethod(Method):
    """With `summary_statistics`, the cohort gives the LD, and calibrates the score if it can."""

    summary_statistics: Statistics | None = field(default=None, repr=False)

    needs_beta: ClassVar[bool] = True

    @cached_property
    def _outside(self) -> SummaryStatistics | None:
        """Read once, however many folds are fitted."""
        if self.summary_statistics is None:
            return None
        return SummaryStatistics.read(self.summary_statistics, need_beta=self.needs_beta)

    def _fit(self, training: Training) -> Fitted:
        return self._fit_each([training])[0]

    @abstractmethod
    def _fit_reference(self, reference: Cohort, outside: SummaryStatistics, threads: int) -> Fitted:
        """The plain sum, where the cohort has no outcomes or the GWAS has seen them."""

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
        """Learns from the cohort, or from `summary_statistics` with the cohort as the LD reference.

        Args:
            cohort: With `summary_statistics`, it needs no outcome.
            threads: All the cores by default.
            inference: Not used by these methods.
            prepare: False leaves out the guards against relatives, ancestry and batch effects.
            executor: Not used by these methods.

        Returns:
            The model. Its score is on the outcome's scale if the cohort's outcomes could calibrate
            it, and otherwise it is the plain sum of the weights.
        """
        require_cohort(cohort)
        notes, threads = [], thread_count(threads)
        if cohort.outcome_kind or self._outside is None:
            try:
                return super().fit(
                    cohort, threads=threads, inference=inference, prepare=prepare, executor=executor
                )
            except SampleOverlapError:
                notes.append(
                    "The summary statistics seem to come from these very people, so the score is "
                    "not calibrated on them, and can be judged only on others."
                )
                warn(notes[-1])
        assert self._outside is not None
        fitted = self._fit_reference(cohort, self._outside, threads)
        fitted, bare = replace(fitted, notes=[*notes, *fitted.notes]), CovariateCoding.none()
        reference = replace(cohort, preparation=None)
        model = enveloped(fitted, self.name, self.options, reference, None, bare, 0, threads)
        return replace(model, roster=Roster.of(cohort, threads)) if notes else model
