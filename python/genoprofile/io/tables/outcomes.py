"""Turns the many codings of an outcome into cases and controls, a trait, or events."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoprofile.data.columns import Label
from genoprofile.errors import InputError, examples, warn
from genoprofile.io.tables.cells import labels, numbers, plain_numbers
from genoprofile.io.tables.measurements import measurements
from genoprofile.outcomes import OutcomeKind
from genoprofile.runtime import checks

CASE_WORDS = {"case", "cases", "yes", "y", "true", "t", "affected"}
CONTROL_WORDS = {"control", "controls", "ctrl", "no", "n", "false", "f", "unaffected"}
EVENT_WORDS = {"event", "dead", "died", "death", "deceased"}
CENSORED_WORDS = {"censored", "alive", "living"}
UNKNOWN_WORDS = ["-9", "unknown", "missing"]
MOST_LABELS = 10
OUTCOME_NAMES = [
    "outcome", "phenotype", "pheno", "pheno1", "status", "case", "casecontrol", "affected", "class",
    "event",
]  # fmt: skip
# A value is an outlier if the gap to its neighbour is this many times the range of the rest.
OUTLIER_GAP = 2


@dataclass(frozen=True)
class OutcomeRequest:
    """The columns that the user names for an outcome, and how to read them."""

    name: str | None = None
    case: Label = None
    control: Label = None
    time: str | None = None
    entry: str | None = None
    kind: OutcomeKind | None = None

    def __post_init__(self) -> None:
        for option, name in ("outcome", self.name), ("time", self.time), ("entry", self.entry):
            if not isinstance(name, str | None):
                raise InputError(
                    f"{option}= names a column by text, not by {type(name).__name__}. To join a "
                    "frame, use cohort.with_outcome."
                )
        checks.one_of("kind", self.kind, [None, "binary", "quantitative", "survival"])
        if self.control is not None and self.case is None:
            raise InputError("control= (--control) needs case= (--case) too.")
        if self.time is None and (self.entry is not None or self.kind == "survival"):
            raise InputError("A survival outcome needs time= (--time): when follow-up ended.")
        if self.time is not None and self.kind not in (None, "survival"):
            raise InputError(f"time= (--time) makes a survival outcome, not a {self.kind} one.")
        if self.case is not None and self.kind == "quantitative":
            raise InputError("A quantitative outcome has no cases: leave out case= (--case).")

    @property
    def has_classes(self) -> bool:
        """Whether the options rule out a quantitative trait."""
        return self.case is not None or self.time is not None or self.kind == "binary"

    def read(self, column: pl.Series, where: str, *, is_typed: bool) -> tuple[pl.Series, list[str]]:
        """Booleans or a trait's values, null where unknown; and notes on what was assumed."""
        plain = column if column.dtype.is_float() else plain_numbers(column)
        # Beside its labels, a column may hold null, NaN and -9.
        is_varied = plain is not None and plain.head(1000).n_unique() > MOST_LABELS + 3
        if self.kind == "quantitative" or (is_varied and not self.has_classes):
            return _trait(column, where, is_typed=is_typed)
        words = labels(column).replace(UNKNOWN_WORDS, [None] * len(UNKNOWN_WORDS))
        seen = set(words.drop_nulls().unique())
        if not _is_quantitative(words, seen):
            return self._classes(words, seen, where)
        if not self.has_classes:
            return _trait(column, where, is_typed=is_typed)
        advice = (
            "With time= (--time), outcome= (--outcome) says who had the event."
            if self.time
            else "Leave out case= and kind= to take it as a quantitative trait."
        )
        raise InputError(
            f"{where} is continuous ({examples(sorted(seen))}), and has no two classes. {advice}"
        )

    def read_plink(self, column: pl.Series, where: str) -> tuple[pl.Series, list[str]]:
        """By PLINK's rule 2 is a case, 1 a control, and 0 and -9 are unknown; any other number
        makes a quantitative trait. Unless an option asks for it, no coding stops a reading."""
        words = labels(column).replace(["-9", "none"], [None, None])
        seen = set(words.drop_nulls().unique())
        if self.case is None and self.kind != "quantitative" and seen <= {"0", "1", "2"}:
            note = (
                f"{where} holds only 0 and 1, which by PLINK's rule are unknown and control. "
                "Pass case=1 (--case 1) if 1 is a case and 0 a control."
            )
            return _marked(words, {"2"}, {"1"}), [note] if seen == {"0", "1"} else []
        try:
            return self.read(words, where, is_typed=False)
        except InputError as error:
            if self != OutcomeRequest():
                raise
            return _marked(words, set(), set()), [f"The outcomes are left unknown: {error}"]

    def _classes(self, words: pl.Series, seen: set[str], where: str) -> tuple[pl.Series, list[str]]:
        if self.case is not None:
            return _as_told(words, seen, where, self.case, self.control)
        if seen == {"1"} and self.time is None:
            return _marked(words, set(), set()), [
                f"{where} holds only 1, which is a case in 0/1 coding and a control in 1/2 coding, "
                "so the outcomes are left unknown. Pass case=1 or case=2 to say which."
            ]
        worded = CASE_WORDS | EVENT_WORDS, CONTROL_WORDS | CENSORED_WORDS
        for cases, controls in ({"1"}, {"0"}), ({"2"}, {"1"}), worded:
            if seen <= cases | controls:
                return _marked(words, cases, controls), []
        marked = "an event" if self.time else "a case"
        advice = (
            "Pass case=2 (--case 2) if 1 is a control and 0 is unknown"
            if seen == {"0", "1", "2"} and self.time is None
            else f"Pass case= (--case) with the value that marks {marked}"
        )
        if numbers(words).count() == words.count() and not self.has_classes:
            advice += ', or kind="quantitative" (--kind quantitative) if these are measurements'
        shown = examples(sorted(seen), MOST_LABELS)
        fault = f"is constant ({shown})" if len(seen) == 1 else f"holds {shown}"
        raise InputError(f"{where} {fault}, so the cases are ambiguous. {advice}.")


def _is_quantitative(words: pl.Series, seen: set[str]) -> bool:
    """Mostly numbers, which are too many, too fine or too scattered to be labels."""
    values = numbers(words).drop_nulls()
    if 2 * len(values) <= words.count():
        return False
    distinct = values.unique().to_numpy()
    is_scattered = 2 * len(distinct) > max(len(values), 4) and np.ptp(distinct) > MOST_LABELS
    return bool(len(seen) > MOST_LABELS or is_scattered or (distinct != distinct.round()).any())


def _trait(column: pl.Series, where: str, *, is_typed: bool) -> tuple[pl.Series, list[str]]:
    values, notes = measurements(column, where, is_typed=is_typed)
    ordered = values.drop_nulls().sort().to_numpy()
    if len(outliers := np.append(-_beyond_a_gap(-ordered[::-1]), _beyond_a_gap(ordered))):
        warn(
            f"{where} holds {', '.join(f'{value:g}' for value in outliers[:5])}, far from its "
            f"other values, whose median is {np.median(ordered):g}. One slip or other unit can "
            "outweigh every variant: mend it, or write NA."
        )
    return values.alias("outcome"), notes


def _beyond_a_gap(ordered: np.ndarray) -> np.ndarray:
    """The few highest of the ascending values, if a wide gap parts them from the others."""
    few = 1 + len(ordered) // 100
    if len(ordered) < MOST_LABELS or not (spread := ordered[-few - 1 : -1] - ordered[few]).all():
        return ordered[:0]
    gaps = np.flatnonzero(np.diff(ordered[-few - 1 :]) > OUTLIER_GAP * spread)
    return ordered[gaps[0] - few :] if len(gaps) else ordered[:0]


def _as_told(
    words: pl.Series, seen: set[str], where: str, case: Label, control: Label
) -> tuple[pl.Series, list[str]]:
    case_word, shown = _word(case, seen), examples(sorted(seen), MOST_LABELS)
    others = seen - {case_word}
    if case_word not in seen and not (len(others) <= 1 and others <= CONTROL_WORDS | {"0", "1"}):
        raise InputError(f"{where} holds {shown}, and never case={case!r}.")
    if control is not None:
        if _word(control, seen) not in others:
            raise InputError(f"{where} holds {shown}; control={control!r} must be another of them.")
        controls = {_word(control, seen)}
    elif case_word == "2" and others == {"0", "1"}:
        controls = {"1"}
    elif len(others) > 1:
        raise InputError(
            f"{where} holds {shown}, so the controls are ambiguous. Pass control= (--control) "
            "with the value that marks a control; the rest are then unknown."
        )
    else:
        controls = others
    rest = sorted(others - controls)
    notes = [f"{where}: the outcome is unknown where it holds {examples(rest)}."] if rest else []
    return _marked(words, {case_word}, controls), notes


def _word(label: Label, seen: set[str]) -> str:
    word = labels(pl.Series([str(label)])).item() or ""
    same = {"true": "1", "false": "0", "1": "true", "0": "false"}.get(word, word)
    return same if same in seen and word not in seen else word


def _marked(words: pl.Series, cases: set[str], controls: set[str]) -> pl.Series:
    column = pl.lit(words.alias("outcome"))
    is_known = column.is_in(list(cases | controls))
    return pl.select(outcome=pl.when(is_known).then(column.is_in(list(cases)))).to_series()
