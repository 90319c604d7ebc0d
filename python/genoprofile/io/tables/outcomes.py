"""Turns the many codings of an outcome into case, control or unknown."""

import polars as pl

from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import labels, numbers

type Label = str | int | float | bool | None

CASE_WORDS = {"case", "cases", "yes", "y", "true", "t", "affected"}
CONTROL_WORDS = {"control", "controls", "ctrl", "no", "n", "false", "f", "unaffected"}
UNKNOWN_WORDS = ["-9", "unknown", "missing"]
MOST_LABELS = 10
OUTCOME_NAMES = [
    "outcome", "phenotype", "pheno", "pheno1", "status", "case", "casecontrol", "affected", "class",
]  # fmt: skip


def coded_outcome(
    column: pl.Series, where: str, case: Label = None, control: Label = None
) -> tuple[pl.Series, list[str]]:
    """A Boolean column, null where unknown, and notes on what was assumed."""
    words = labels(column).replace(UNKNOWN_WORDS, [None] * len(UNKNOWN_WORDS))
    seen = set(words.drop_nulls().unique())
    if _is_continuous(words, seen):
        raise InputError(
            f"{where} is continuous ({examples(sorted(seen))}), and an outcome must tell cases "
            "from controls. Cut it in two first."
        )
    if case is not None:
        return _as_told(words, seen, where, case, control)
    if control is not None:
        raise InputError("control= (--control) needs case= (--case) too.")
    if seen == {"1"}:
        return _marked(words, set(), set()), [
            f"{where} holds only 1, which is a case in 0/1 coding and a control in 1/2 coding, "
            "so the outcomes are left unknown. Pass case=1 or case=2 to say which."
        ]
    for cases, controls in ({"1"}, {"0"}), ({"2"}, {"1"}), (CASE_WORDS, CONTROL_WORDS):
        if seen <= cases | controls:
            return _marked(words, cases, controls), []
    advice = (
        "Pass case=2 (--case 2) if 1 is a control and 0 is unknown."
        if seen == {"0", "1", "2"}
        else "Pass case= (--case) with the value that marks a case."
    )
    raise InputError(
        f"{where} holds {examples(sorted(seen), MOST_LABELS)}, so the cases are ambiguous. {advice}"
    )


def plink_outcome(
    column: pl.Series, where: str, case: Label = None, control: Label = None
) -> tuple[pl.Series, list[str]]:
    """PLINK's rule: 2 is a case, 1 a control and 0 unknown. Other codings never stop a reading."""
    if case is not None or control is not None:
        return coded_outcome(column, where, case, control)
    words = labels(column)
    seen = set(words.drop_nulls().unique()) - {"-9"}
    if seen <= {"0", "1", "2"}:
        note = (
            f"{where} holds only 0 and 1, which by PLINK's rule are unknown and control. "
            "Pass case=1 (--case 1) if 1 is a case and 0 a control."
        )
        return _marked(words, {"2"}, {"1"}), [note] if seen == {"0", "1"} else []
    try:
        return coded_outcome(column, where)
    except InputError as error:
        return _marked(words, set(), set()), [f"The outcomes are left unknown: {error}"]


def _is_continuous(words: pl.Series, seen: set[str]) -> bool:
    values = numbers(words).drop_nulls()
    is_numeric = len(values) == words.count()
    return is_numeric and len(seen) > 2 and (len(seen) > MOST_LABELS or (values % 1 != 0).any())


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
    column = pl.lit(words)
    is_known = column.is_in(list(cases | controls))
    return pl.select(outcome=pl.when(is_known).then(column.is_in(list(cases)))).to_series()
