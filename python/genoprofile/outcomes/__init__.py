"""Binary, quantitative and survival outcomes behind one interface."""

from genoprofile.outcomes.base import Measurement, Outcome, OutcomeKind
from genoprofile.outcomes.binary import Binary
from genoprofile.outcomes.quantitative import Quantitative
from genoprofile.outcomes.survival import Survival

__all__ = ["Binary", "Measurement", "Outcome", "OutcomeKind", "Quantitative", "Survival"]
