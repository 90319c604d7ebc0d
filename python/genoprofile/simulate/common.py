"""What the simulators share: seeds, options with a value for each item, and a root finder."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import ROUND_DOWN, Context
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.runtime import checks

type Floats = NDArray[np.float64]
type Rows = NDArray[np.int64]
type Numbers = float | Sequence[float] | Floats


def derived_seed(seed: int, *purpose: str | int) -> int:
    """Genotypes, disease and sample often all get seed 0, and must still be independent."""
    checks.seed(seed)
    return int.from_bytes(
        hashlib.sha256(" ".join(map(str, (seed, *purpose))).encode()).digest()[:8]
    )


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(derived_seed(seed, *purpose))


def is_several(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence | pl.Series) and not isinstance(value, str)


def each(name: str, value: Any, count: int, item: str) -> list[Any]:
    """One value for all the items, or one for each."""
    if not is_several(value):
        return [value] * count
    if len(value) != count:
        raise InputError(f"{name} has {len(value):,} values, but needs {count:,}: one per {item}.")
    return list(value)


def numbers(
    name: str,
    value: Any,
    count: int,
    item: str,
    low: float = -math.inf,
    high: float = math.inf,
    ends: str = "[]",
) -> Floats:
    """Like `each`, for finite numbers in an interval."""
    given = each(name, value, count, item) if is_several(value) else [value]
    values = np.array(given if all(isinstance(one, float) for one in given) else [])
    for one in (values.min().item(), values.max().item()) if values.size else given:
        checks.number(name, one, low, high, ends=ends)
    return np.broadcast_to(np.array(given, dtype=float), count).copy()


def require_cohort(cohort: object) -> None:
    if not isinstance(cohort, Cohort):
        raise InputError(
            f"A Cohort is needed, not a {type(cohort).__name__}: one that was read, one from "
            "simulate.genotypes, or a disease's `cohort`."
        )
    if 0 in cohort.shape:
        raise InputError("The cohort has no samples or no variants.")


def with_columns(cohort: Cohort, columns: Sequence[pl.Series]) -> Cohort:
    """Adds what was simulated to `samples`. As a covariate it would give the outcome away."""
    for column in columns:
        if column.name in cohort.covariates:
            raise InputError(
                f"The simulation writes a column {column.name!r}, and the cohort has a covariate "
                "of that name. Rename the covariate."
            )
    names = [column.name for column in columns]
    if "outcome" in names:
        cohort = replace(without_outcome(cohort), is_timed="time" in names)
    return replace(cohort, samples=cohort.samples.with_columns(columns))


def without_outcome(cohort: Cohort) -> Cohort:
    """With none of the columns that belonged to it."""
    stale = ["genetic_value", *(["time", "entry"] if cohort.is_timed else [])]
    samples = cohort.samples.drop(set(stale) - set(cohort.covariates), strict=False)
    samples = samples.with_columns(outcome=pl.lit(None, pl.Boolean))
    return replace(cohort, samples=samples, is_timed=False, outcome_name=None)


def solve(rising: Callable[[float], float], target: float, low: float, high: float) -> float:
    """Bisection: importing SciPy for this would take longer than most simulations."""
    for _ in range(200):
        middle = (low + high) / 2
        if high - low < 1e-12:
            break
        low, high = (middle, high) if rising(middle) < target else (low, middle)
    return middle


def rounded_down(limit: float) -> str:
    """An upper limit to three digits, such that the figure shown is itself allowed."""
    return f"{Context(prec=3, rounding=ROUND_DOWN).create_decimal(repr(float(limit))):g}"
