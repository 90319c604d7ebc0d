"""Binary, quantitative and survival outcomes behind one interface."""

import polars as pl

from genoprofile.outcomes.base import Measurement, Outcome, OutcomeKind
from genoprofile.outcomes.binary import Binary
from genoprofile.outcomes.quantitative import Quantitative
from genoprofile.outcomes.survival import Survival

__all__ = [
    "Binary",
    "Measurement",
    "Outcome",
    "OutcomeKind",
    "Quantitative",
    "Survival",
    "outcome_in",
]


def outcome_in(table: pl.DataFrame, *, is_timed: bool) -> Outcome:
    """From the columns that `Outcome.columns` gives, in which nothing is unknown."""
    values = table["outcome"].to_numpy()
    if is_timed:
        entry = table["entry"].to_numpy() if "entry" in table else None
        return Survival(values, table["time"].to_numpy(), entry)
    return Quantitative(values) if table["outcome"].dtype.is_float() else Binary(values)
