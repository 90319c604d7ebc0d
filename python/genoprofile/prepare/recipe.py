"""Runs the steps: once for those that use no outcome, and in every fit for those that do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.preparation import ANCESTRY, RELATIVES, SEX
from genoprofile.errors import InputError, warn
from genoprofile.outcomes import Outcome
from genoprofile.prepare.covariates import with_components, with_sex, without_added
from genoprofile.quality.hardy_weinberg import explained_by_the_outcome
from genoprofile.quality.missingness import missing_with_the_outcome
from genoprofile.runtime import checks, serial_blas, thread_count
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Rows
from genoprofile.structure.ancestry import with_ancestry
from genoprofile.structure.relatives import with_close_relatives


@dataclass(frozen=True)
class Finding:
    """Learns from the genotypes alone, and writes itself into the cohort's record."""

    uses_outcome: ClassVar[bool] = False
    name: str
    apply: Callable[[Cohort, int, int], Cohort]  # given a seed and threads


@dataclass(frozen=True)
class Adjustment:
    """Chooses covariates."""

    uses_outcome: ClassVar[bool] = True
    name: str
    apply: Callable[[Cohort], Cohort]


@dataclass(frozen=True)
class Filter:
    """Marks variants to remove. Its name is their reason."""

    uses_outcome: ClassVar[bool] = True
    name: str
    failing: Callable[[Cohort, int | None], Flags]


def _faulty_assays(cohort: Cohort, threads: int | None) -> Flags:
    """Of the variants that `qc` found out of equilibrium, those that these people do not spare."""
    fails = np.zeros(cohort.shape[1], bool)
    if cohort.preparation and (suspects := cohort.preparation.suspects):
        rows = np.flatnonzero(cohort.variants["variant_id"].is_in(list(suspects)))
        fails[rows] = ~explained_by_the_outcome(cohort.take_variants(rows), threads)
    return fails


STEPS = (
    Finding(RELATIVES, with_close_relatives),
    Finding(ANCESTRY, lambda cohort, seed, threads: with_ancestry(cohort, seed, threads)[0]),
    Finding(SEX, lambda cohort, *_: with_sex(cohort)),
    Adjustment("principal components", with_components),
    Filter("missing calls that follow the outcome", missing_with_the_outcome),
    Filter("out of Hardy-Weinberg equilibrium", _faulty_assays),
)

# The steps make several passes, so a .pgen or BGEN of up to this size is decoded only once.
CACHED_CALLS = 2 * 10**9
# A cohort never changes, so neither does what comes of preparing it with a seed.
_prepared: WeakKeyDictionary[Cohort, dict[int, Cohort]] = WeakKeyDictionary()


@serial_blas()
def prepared(
    cohort: Cohort, *, prepare: bool = True, seed: int = 0, threads: int | None = None
) -> Cohort:
    """The cohort with its relatives grouped and its covariates added. Its views stay prepared."""
    require_cohort(cohort)
    checks.one_of("prepare", prepare, [True, False])
    threads, record = thread_count(threads), cohort.preparation
    if record and record.is_bare:
        return cohort
    if not prepare:
        return without_added(cohort)
    done = record.done if record else ()
    due = [step for step in STEPS if isinstance(step, Finding) and step.name not in done]
    if not due:
        return adjusted(cohort)
    if (result := _prepared.get(cohort, {}).get(seed)) is None:
        result = cohort
        if cohort.shape[0] * cohort.shape[1] <= CACHED_CALLS:
            result = replace(cohort, genotypes=cohort.genotypes.cached())
        for step in due:
            result = step.apply(result, seed, threads)
        result = _prepared.setdefault(cohort, {})[seed] = adjusted(result)
    assert result.preparation
    for caution in result.preparation.cautions[len(record.cautions) if record else 0 :]:
        warn(caution)
    return result


def adjusted(cohort: Cohort) -> Cohort:
    """With the covariates that the steps choose for these very people."""
    for step in STEPS:
        if isinstance(step, Adjustment):
            cohort = step.apply(cohort)
    return cohort


@dataclass(frozen=True, eq=False)
class Screening:
    """The variants that a fit may use, and why it may not use the others."""

    variants: int
    failing: Mapping[str, Flags] = field(default_factory=dict)

    @property
    def kept(self) -> Rows:
        return np.flatnonzero(~np.any([np.zeros(self.variants, bool), *self.failing.values()], 0))

    @property
    def removed(self) -> dict[str, int]:
        """As `Preparation.removed`."""
        return {f"variants: {why}": int(f.sum()) for why, f in self.failing.items() if f.any()}

    @property
    def notes(self) -> tuple[str, ...]:
        counts = {why: int(fails.sum()) for why, fails in self.failing.items()}
        return tuple(f"Removed {counted(n, 'variant')}: {why}." for why, n in counts.items() if n)

    def among(self, variants: NDArray[np.integer]) -> Screening:
        return Screening(len(variants), {why: f[variants] for why, f in self.failing.items()})


def screened(cohort: Cohort, outcome: Outcome, threads: int | None) -> Screening:
    """The filters that use the outcome, on one fit's training people."""
    if cohort.preparation is None or cohort.preparation.is_bare:
        return Screening(cohort.shape[1])
    filters = [step for step in STEPS if isinstance(step, Filter)]
    found = Screening(cohort.shape[1], {f.name: f.failing(cohort, threads) for f in filters})
    if not len(found.kept):
        raise InputError(
            f"No variant is left for these {outcome.describe()}. {' '.join(found.notes)} "
            "With prepare=False, none is removed."
        )
    return found
