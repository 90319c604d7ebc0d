"""The modes of inheritance: what 0, 1 and 2 copies of an allele are worth under each."""

from collections.abc import Mapping
from typing import Literal

type Inheritance = Literal["additive", "dominant", "recessive"]

CODINGS: Mapping[str, tuple[float, float, float]] = {
    "additive": (0.0, 1.0, 2.0),
    "dominant": (0.0, 1.0, 1.0),
    "recessive": (0.0, 0.0, 1.0),
}
