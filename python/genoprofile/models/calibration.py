"""What a model knows of its outcome, and how that turns scores into probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genoprofile.errors import InputError
from genoprofile.models.scorer import Record, expect
from genoprofile.outcomes import OutcomeKind, Survival
from genoprofile.runtime import checks
from genoprofile.stats.arrays import Floats
from genoprofile.stats.regression import sigmoid

# Between two stored times. With fewer, a step in the hazard would date one person's event.
FEWEST_EVENTS = 5


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    """Breslow's cumulative hazard at round times, for a score of `centre`."""

    times: Floats
    hazards: Floats
    centre: float

    @classmethod
    def of(cls, outcome: Survival, scores: Floats) -> Self:
        centre = float(scores.mean())
        event_times, hazards = outcome.baseline(scores - centre)
        rounded, events = np.unique(_rounded_up(outcome.time[outcome.is_event]), return_counts=True)
        times = [0.0 if outcome.entry is None else float(-_rounded_up(-outcome.entry).max())]
        passed, total = 0, events.sum()
        for time, so_far in zip(rounded, events.cumsum(), strict=True):
            if min(so_far - passed, total - so_far) >= FEWEST_EVENTS or so_far == total:
                times.append(time)
                passed = int(so_far)
        grid = np.unique([*times, *_rounded_up(outcome.time.max(keepdims=True))])
        steps = np.searchsorted(event_times, grid * (1 + 1e-12), side="right")
        return cls(grid, np.append(0, hazards)[steps], centre)

    def risks(self, scores: Floats, horizon: float) -> Floats:
        checks.number("horizon", horizon, 0, ends="(]")
        if not self.times[0] < horizon <= self.times[-1]:
            raise InputError(
                f"The training people were followed from time {self.times[0]:g} to "
                f"{self.times[-1]:g}, so the model knows no risk by time {horizon:g}. Give a "
                "horizon in that range, in the unit of the training times."
            )
        hazard = np.interp(horizon, self.times, self.hazards)
        return np.asarray(-np.expm1(-hazard * np.exp(np.minimum(scores - self.centre, 500))))


def _rounded_up(times: Floats) -> Floats:
    """To two significant digits."""
    digits = 1 - np.floor(np.log10(np.where(times == 0, 1, abs(times))))
    return np.asarray(np.round(np.ceil(np.round(times * 10**digits, 11)) / 10**digits, 14))


@dataclass(frozen=True, eq=False)
class Calibration:
    kind: OutcomeKind
    name: str | None  # of the outcome's column in training
    people: int
    case_share: float | None = None  # that the log odds assume
    baseline: BaselineHazard | None = None

    def to_record(self) -> Record:
        values = {
            "kind": self.kind,
            "name": self.name,
            "people": self.people,
            "case_share": self.case_share,
        }
        if self.baseline is None:
            return Record("outcome", values)
        table = pl.DataFrame({"time": self.baseline.times, "hazard": self.baseline.hazards})
        return Record("outcome", {**values, "centre": self.baseline.centre}, {"baseline": table})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        kind, name = record.values["kind"], record.values["name"]
        expect(kind in ("binary", "quantitative", "survival"), f"unknown outcome {kind!r}")
        share = record.number("case_share") if kind == "binary" else None
        expect(share is None or 0 < share < 1, "the share of cases is impossible")
        baseline = None
        if "baseline" in record.tables:
            times, hazards = (record.numbers("baseline", column) for column in ("time", "hazard"))
            rises = (np.diff(times) > 0).all() and (np.diff(hazards, prepend=0) >= 0).all()
            expect(len(times) > 0 and rises, "the baseline hazard does not rise")
            baseline = BaselineHazard(times, hazards, record.number("centre"))
        people = int(record.number("people"))
        return cls(kind, None if name is None else str(name), people, share, baseline)


def probabilities(
    calibration: Calibration | None,
    predictor: Floats | None,
    prevalence: float | None,
    horizon: float | None,
) -> Floats | None:
    """Of being a case, or of the event by `horizon`. `predictor` is None where scores only rank."""
    kind = calibration.kind if calibration else None
    needs = [("prevalence", prevalence, "binary"), ("horizon", horizon, "survival")]
    for option, value, needed in needs:
        if value is not None and kind != needed:
            what = f"was fitted to a {kind} outcome" if kind else "is a sum of published weights"
            raise InputError(f"{option} is for a model of a {needed} outcome; this one {what}.")
        if value is not None and predictor is None:
            raise InputError(
                f"This model's scores only rank people, so {option} gives no probability. "
                "Stack([method]) calibrates them."
            )
    if calibration is None or predictor is None:
        return None
    if horizon is not None and calibration.baseline:
        return calibration.baseline.risks(predictor, horizon)
    if (share := calibration.case_share) is None:
        return None
    if prevalence is None:
        return sigmoid(predictor)
    checks.number("prevalence", prevalence, 0, 1, ends="()")
    # Sampling cases and controls changes everyone's odds by one factor.
    return sigmoid(predictor + np.log(prevalence / (1 - prevalence) * (1 - share) / share))
