"""Cases and controls."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.outcomes.base import Measurement, Outcome
from genoprofile.outcomes.roc import placements
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Floats

if TYPE_CHECKING:
    from genoprofile._core.stats import Outcome as Family


@dataclass(frozen=True, eq=False)
class Binary(Outcome):
    is_case: Flags

    kind = "binary"
    metric, metric_label, chance = "auc", "AUC", 0.5
    effect_name, effect_label = "odds_ratio", "odds ratio"

    @cached_property
    def values(self) -> Floats:
        return self.is_case.astype(np.float64)

    @cached_property
    def family(self) -> Family:
        return _core.stats.Outcome.binary(self.is_case)

    @property
    def strata(self) -> NDArray[np.int64]:
        return self.is_case.astype(np.int64)

    @property
    def informative(self) -> list[Flags]:
        return [self.is_case, ~self.is_case]

    def columns(self) -> list[pl.Series]:
        return [pl.Series("outcome", self.is_case)]

    def describe(self) -> str:
        cases = int(self.is_case.sum())
        return f"{counted(cases, 'case')} and {counted(len(self) - cases, 'control')}"

    def least(self, count: int) -> str:
        return f"{counted(count, 'case')} and {counted(count, 'control')}"

    def fault(self) -> str | None:
        has_both = self.is_case.any() and not self.is_case.all()
        return None if has_both else "Both cases and controls are needed"

    def measure(self, scores: Floats) -> Measurement:
        """The AUC, with DeLong's influences."""
        placed, influences = placements(scores, self.is_case), np.zeros(len(self))
        value = float(placed[self.is_case].mean())
        for members in self.informative:
            size = int(members.sum())
            influences[members] = (placed[members] - value) / math.sqrt(max(size * (size - 1), 1))
        return Measurement(value, influences)
