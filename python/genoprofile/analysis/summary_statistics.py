"""Summary statistics from elsewhere, laid over a cohort's variants."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from genoprofile.analysis.common import Floats
from genoprofile.cohort import Cohort

Statistics: TypeAlias = Any  # a path, or a Polars or pandas frame


@dataclass(frozen=True, eq=False)
class Effects:
    """For each of a cohort's variants and its effect allele; NaN where there is none."""

    beta: Floats
    neg_log10_p: Floats
    notes: tuple[str, ...] = ()


def matched_statistics(
    source: Statistics, cohort: Cohort, *, need_effects: bool = True, threads: int | None = None
) -> Effects:
    return Effects(source["beta"].to_numpy(), source["neg_log10_p"].to_numpy())
