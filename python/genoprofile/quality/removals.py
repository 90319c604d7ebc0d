"""The record of what quality control removes or flags, and why."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from genoprofile.errors import warn
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags


@dataclass
class Removals:
    """Why each sample, or each variant, is removed or flagged."""

    kind: str
    size: int
    force: bool
    notes: list[str]
    reasons: dict[str, Flags] = field(default_factory=dict)
    flags: dict[str, Flags] = field(default_factory=dict)

    @property
    def kept(self) -> Flags:
        return np.asarray(~np.any([np.zeros(self.size, bool), *self.reasons.values()], axis=0))

    def remove(self, reason: str, fails: Flags) -> None:
        """A filter that most of the data fails has a wrong premise, and only flags."""
        kept = self.kept
        if self.force or 2 * (fails & kept).sum() <= kept.sum():
            self.reasons[reason] = fails
            return
        self.flags[reason] = fails
        self.notes.append(
            f"The filter '{reason}' was skipped: it would remove {(fails & kept).sum():,} of "
            f"{counted(int(kept.sum()), self.kind)}. To apply it, pass force=True (--force)."
        )
        warn(self.notes[-1])

    def flag(self, reason: str, fails: Flags, advice: str = "") -> None:
        self.flags[reason] = fails
        if count := int(fails.sum()):
            self.notes.append(f"Flagged but kept, {counted(count, self.kind)}: {reason}.{advice}")

    def columns(self) -> list[pl.Series]:
        def joined(name: str, marks: dict[str, Flags]) -> pl.Series:
            marks = {text: fails for text, fails in marks.items() if fails.any()}
            code = sum((fails << bit for bit, fails in enumerate(marks.values())), start=0)
            texts = [
                "; ".join(text for bit, text in enumerate(marks) if choice >> bit & 1) or None
                for choice in range(1 << len(marks))
            ]
            return pl.Series(name, texts, pl.String)[code + np.zeros(self.size, np.intp)]

        kept = pl.Series("kept", self.kept)
        return [kept, joined("reasons", self.reasons), joined("flags", self.flags)]

    def tally(self) -> list[tuple[str, str, int]]:
        return [(self.kind, why, int(f.sum())) for why, f in self.reasons.items() if f.any()]
