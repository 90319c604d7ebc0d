"""What a scorer is: the part of a model that turns matched genotypes into scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Genotypes
from genoprofile.data.columns import VARIANT_SCHEMA

# Far above any real value, and low enough that no sum of products overflows.
LARGEST = 1e100


@dataclass(frozen=True)
class Scores:
    score: NDArray[np.float64]
    genetic_score: NDArray[np.float64] | None = None  # the variants' part, if the score is a sum


@dataclass(frozen=True)
class Record:
    """One node of a model file: JSON values, tables, and further nodes."""

    kind: str
    values: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    parts: dict[str, Record] = field(default_factory=dict)

    def numbers(self, table: str, column: str, length: int | None = None) -> NDArray[np.float64]:
        """A column that must be finite, and of this length."""
        values = self.tables[table][column].cast(pl.Float64).to_numpy()
        expect((abs(values) < LARGEST).all(), f"{table}.{column} is missing or absurd")
        expect(length in (None, len(values)), f"{table} has the wrong length")
        return values

    def variants(self, table: str) -> pl.DataFrame:
        """A table that must have the variant columns."""
        schema = self.tables[table].schema
        has_columns = all(schema.get(name) == kind for name, kind in VARIANT_SCHEMA.items())
        expect(has_columns, f"{table} lacks the variant columns")
        return self.tables[table]

    def number(self, name: str) -> float:
        value = float(self.values[name])
        expect(abs(value) < LARGEST, f"{name} is missing or absurd")
        return value


def expect(holds: bool | np.bool, fault: str) -> None:
    """Checks a record as it is loaded; the loader adds the file's name."""
    if not holds:
        raise ValueError(fault)


_REGISTRY: dict[str, type[Scorer]] = {}


class Scorer(ABC):
    """A subclass that names its `kind` can be loaded from a file."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _REGISTRY[cls.kind] = cls

    @property
    def is_predictor(self) -> bool:
        """Whether scores are log odds, the trait's value or log hazard ratios, not mere ranks."""
        return True

    @property
    def disclosure(self) -> str | None:
        """How the scorer can still identify its training people, as a sentence, if it can."""
        return None

    @abstractmethod
    def score(self, genotypes: Genotypes, design: NDArray[np.float64], threads: int) -> Scores:
        """`genotypes` are the model's variants in its order; absent ones are missing calls."""

    @abstractmethod
    def to_record(self) -> Record: ...

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record, variants: int, terms: int) -> Self:
        """Checks the record against the model's numbers of variants and of covariate terms."""


def load_scorer(record: Record, variants: int, terms: int) -> Scorer:
    expect(record.kind in _REGISTRY, f"unknown scorer {record.kind!r}")
    return _REGISTRY[record.kind].from_record(record, variants, terms)
