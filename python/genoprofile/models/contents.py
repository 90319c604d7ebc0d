"""What a model holds, and the record that stores it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import polars as pl

from genoprofile.data.covariates import TERM_SCHEMA, CovariateCoding
from genoprofile.models import ancestry
from genoprofile.models.calibration import Calibration
from genoprofile.models.roster import Roster
from genoprofile.models.scorer import LARGEST, Record, Scorer, expect, load_scorer
from genoprofile.outcomes import OutcomeKind
from genoprofile.runtime.forks import refuse_fork
from genoprofile.stats.arrays import Floats
from genoprofile.structure.projection import Projection


@dataclass(frozen=True)
class Chart:
    """A plot of one of a model's tables."""

    table: str
    x: str
    y: str
    by: str | None = None
    log_x: bool = False
    mark: float | None = None
    points: bool = False  # a scatter, in place of lines


@dataclass(frozen=True, eq=False, repr=False)
class ModelContents:
    method: str
    variants: pl.DataFrame  # best first, with `importance` or `weight`, and `frequency`
    scorer: Scorer
    coding: CovariateCoding = field(default_factory=CovariateCoding.none)
    options: Mapping[str, Any] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)  # tables and JSON values
    charts: tuple[Chart, ...] = ()
    notes: tuple[str, ...] = ()
    roster: Roster | None = None
    projection: Projection | None = None  # gives the covariates that are principal components
    inputs: tuple[Path, ...] = ()  # files that saving must spare; not themselves saved
    calibration: Calibration | None = None  # None for a published score
    added_covariates: tuple[str, ...] = ()  # by the recipe; new people need not bring them

    @property
    def outcome_kind(self) -> OutcomeKind | None:
        """One of "binary", "quantitative" and "survival"; None if it was fitted to no outcome."""
        return self.calibration.kind if self.calibration else None

    @property
    def outcome_name(self) -> str | None:
        """The column that held the outcome in training."""
        return self.calibration.name if self.calibration else None

    @property
    def case_share(self) -> float | None:
        """The share of cases that `probability` assumes, unless it is given a `prevalence`."""
        return self.calibration.case_share if self.calibration else None

    @property
    def influence(self) -> Floats:
        """How much each variant counts when coverage is measured."""
        if "importance" in self.variants:
            return self.variants["importance"].clip(0).to_numpy()
        return self.variants["weight"].abs().to_numpy()

    @property
    def covariates(self) -> list[str]:
        """The columns that a cohort must bring to be scored."""
        own = {*ancestry.covariate_names(self.projection), *self.added_covariates}
        return [name for name in dict.fromkeys(self.coding.used["covariate"]) if name not in own]

    def to_record(self) -> Record:
        refuse_fork()
        tables = {k: v for k, v in self.details.items() if isinstance(v, pl.DataFrame)}
        values = {k: v for k, v in self.details.items() if k not in tables}
        parts = {"scorer": self.scorer.to_record(), "details": Record("details", values, tables)}
        if self.calibration:
            parts["outcome"] = self.calibration.to_record()
        if self.roster:
            parts["roster"] = self.roster.to_record()
        if self.projection:
            parts["projection"] = Record("projection", tables={"loadings": self.projection.table})
        about = {
            "method": self.method,
            "options": dict(self.options),
            "charts": [asdict(chart) for chart in self.charts],
            "notes": self.notes,
            "added_covariates": self.added_covariates,
        }
        return Record(
            "model", about, {"variants": self.variants, "terms": self.coding.terms}, parts
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        variants, coding, parts = record.variants("variants"), _coding(record), record.parts
        record.numbers("variants", "importance" if "importance" in variants else "weight")
        return cls(
            method=str(record.values["method"]),
            variants=variants,
            scorer=load_scorer(parts["scorer"], len(variants), len(coding.used)),
            coding=coding,
            options=dict(record.values["options"]),
            details=parts["details"].values | parts["details"].tables,
            charts=tuple(Chart(**chart) for chart in record.values["charts"]),
            notes=tuple(map(str, record.values["notes"])),
            roster=Roster.from_record(parts["roster"]) if "roster" in parts else None,
            projection=Projection(parts["projection"].tables["loadings"])
            if "projection" in parts
            else None,
            calibration=Calibration.from_record(parts["outcome"]) if "outcome" in parts else None,
            added_covariates=tuple(map(str, record.values["added_covariates"])),
        )


def _coding(record: Record) -> CovariateCoding:
    terms = record.tables["terms"]
    expect(terms.schema == TERM_SCHEMA, "the covariate terms have other columns")
    gaps = terms.drop("level", "centre").null_count().to_numpy()
    expect(not gaps.any(), "a covariate term has a gap")
    expect((record.numbers("terms", "scale") > 1 / LARGEST).all(), "a covariate has no scale")
    record.numbers("terms", "mean")
    expect((terms["centre"].abs() < LARGEST).all(), "a covariate's centre is absurd")
    record.numbers("terms", "weight_alone")
    return CovariateCoding(terms)
