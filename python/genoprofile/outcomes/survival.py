"""Times to an event, some of them censored."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.outcomes.base import Measurement, Outcome
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Floats, floats

if TYPE_CHECKING:
    from genoprofile._core.stats import Outcome as Family


@dataclass(frozen=True, eq=False)
class Survival(Outcome):
    """A person is at risk after `entry`, if there is one, and up to `time`."""

    is_event: Flags
    time: Floats
    entry: Floats | None = None

    kind = "survival"
    metric, metric_label, chance = "c_index", "C-index", 0.5
    effect_name, effect_label = "hazard_ratio", "hazard ratio"
    has_intercept = False

    @cached_property
    def values(self) -> Floats:
        return self.is_event.astype(np.float64)

    @cached_property
    def family(self) -> Family:
        entry = None if self.entry is None else floats(self.entry)
        return _core.stats.Outcome.survival(floats(self.time), self.is_event, entry)

    @property
    def strata(self) -> NDArray[np.int64]:
        return self.is_event.astype(np.int64)

    @property
    def informative(self) -> list[Flags]:
        return [self.is_event]

    def columns(self) -> list[pl.Series]:
        named = {"outcome": self.is_event, "time": self.time, "entry": self.entry}
        return [pl.Series(name, values) for name, values in named.items() if values is not None]

    def describe(self) -> str:
        return f"{counted(len(self), 'sample')} with {counted(int(self.is_event.sum()), 'event')}"

    def least(self, count: int) -> str:
        return counted(count, "event")

    def fault(self) -> str | None:
        return None if self.is_event.any() else "Nobody has the event"

    def measure(self, scores: Floats) -> Measurement:
        """Harrell's C, with the influences of the infinitesimal jackknife."""
        pairs = self.family.pairs(floats(scores))
        concordant, comparable = pairs["concordant"], pairs["comparable"]
        if not (total := comparable.sum()):
            return Measurement(self.chance, np.zeros(len(self)))
        value = float(concordant.sum() / total)
        return Measurement(value, 2 * (concordant - value * comparable) / total)

    def baseline(self, predictor: Floats) -> tuple[Floats, Floats]:
        """The event times, and Breslow's cumulative hazard at each for a predictor of 0."""
        hazards = self.family.baseline_hazards(floats(predictor))
        return np.unique(self.time[self.is_event]), hazards.cumsum()
