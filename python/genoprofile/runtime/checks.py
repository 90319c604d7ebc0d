"""Checks of options and sizes, made before any work."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from genoprofile.errors import InputError

MAX_SAMPLES = 10_000_000
MAX_VARIANTS = 500_000_000


def whole(name: str, value: object, low: int, high: int = 2**31 - 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, *, ends: str = "[]"
) -> None:
    """A finite number in an interval; `ends` is "[]", "(]", "[)" or "()"."""
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        above = float(value) > low or (ends[0] == "[" and value == low)
        if above and (float(value) < high or (ends[1] == "]" and value == high)):
            return
    raise InputError(
        f"{name} must be a finite number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}."
    )


def one_of(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def seed(value: object) -> None:
    whole("seed", value, 0, 2**64 - 1)


def cohort_size(samples: int, variants: int) -> None:
    if samples > MAX_SAMPLES or variants > MAX_VARIANTS:
        raise InputError(
            f"{samples:,} samples and {variants:,} variants are past the limit of "
            f"{MAX_SAMPLES:,} samples and {MAX_VARIANTS:,} variants."
        )
