"""What a model holds, and the record that stores it."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from genoprofile.data.covariates import TERM_SCHEMA, CovariateCoding
from genoprofile.models import ancestry
from genoprofile.models.calibration import Calibration
from genoprofile.models.linear import LinearScorer
from genoprofile.models.panel import Panel
from genoprofile.models.reference import Reference
from genoprofile.models.roster import Roster
from genoprofile.models.scorer import LARGEST, Record, Scorer, expect, load_scorer
from genoprofile.outcomes import OutcomeKind
from genoprofile.runtime.forks import refuse_fork
from genoprofile.stats.arrays import Flags, Floats
from genoprofile.structure.projection import Projection

NO_COVARIATES = CovariateCoding.none()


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
    coding: CovariateCoding = NO_COVARIATES
    options: Mapping[str, Any] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)  # tables and JSON values
    charts: tuple[Chart, ...] = ()
    notes: tuple[str, ...] = ()
    roster: Roster | None = None
    projection: Projection | None = None  # gives the covariates that are principal components
    inputs: tuple[Path, ...] = ()  # files that saving must spare; not themselves saved
    calibration: Calibration | None = None  # None for a published score
    panel: Panel | None = None  # of the training cohort
    reference: Reference | None = None
    # The variants that shared their site in training. Each is counted in its own row alone.
    as_fitted: Flags | None = None
    is_haploid_once: bool = False  # a call on Y or MT is one copy, as published scores take it
    file: Path | None = None  # that it was loaded from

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
        if self.coding.terms.is_empty():
            return []
        own, needed = ancestry.covariate_names(self.projection), self.coding.used.remove("optional")
        return [name for name in dict.fromkeys(needed["covariate"]) if name not in own]

    @property
    def disclosure(self) -> str | None:
        """How the model's file can identify people, if it can."""
        reference = self.reference
        sources = [
            ("training set", self.calibration and self.calibration.people, self.projection),
            ("reference", reference and reference.people, reference and reference.projection),
        ]
        for name, people, projection in sources:
            count = self.variants["frequency"].count() + (
                len(projection.table) if projection else 0
            )
            # Homer et al. 2008: the test of membership has a z² of variants over people.
            if people and count > people and not self.scorer.disclosure:
                return (
                    f"It holds allele frequencies of {count:,} variants in {people:,} people, "
                    f"which can show whoever has a person's genotypes that they were in the {name}."
                )
        return self.scorer.disclosure

    @property
    def variant_tables(self) -> list[pl.DataFrame]:
        """All those that are sought in a cohort."""
        reference = self.reference
        panels = self.panel, reference and reference.panel
        projections = self.projection, reference and reference.projection
        return [
            self.variants,
            *(panel.variants for panel in panels if panel),
            *(projection.table for projection in projections if projection),
        ]

    def with_variant_tables(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> Self:
        def panel(old: Panel) -> Panel:
            return replace(old, variants=change(old.variants))

        def projection(old: Projection | None) -> Projection | None:
            return old and Projection(change(old.table))

        reference = self.reference
        return replace(
            self,
            variants=change(self.variants),
            projection=projection(self.projection),
            panel=self.panel and panel(self.panel),
            roster=self.roster and replace(self.roster, panel=change(self.roster.panel)),
            reference=reference
            and replace(
                reference, panel=panel(reference.panel), projection=projection(reference.projection)
            ),
        )

    def filled(self, frequencies: Floats) -> Self:
        """With these frequencies, or NaN, for a linear model's variants that have none."""
        assert isinstance(self.scorer, LinearScorer)
        column = self.variants["frequency"].clone().scatter(self.scorer.unfilled, frequencies)
        variants = self.variants.with_columns(column.fill_nan(None))
        return replace(self, variants=variants, scorer=self.scorer.filled(frequencies))

    def to_record(self) -> Record:
        refuse_fork()
        tables = {k: v for k, v in self.details.items() if isinstance(v, pl.DataFrame)}
        values = {k: v for k, v in self.details.items() if k not in tables}
        parts = {"scorer": self.scorer.to_record(), "details": Record("details", values, tables)}
        optional = {
            "outcome": self.calibration,
            "panel": self.panel,
            "reference": self.reference,
            "roster": self.roster,
        }
        parts |= {name: part.to_record() for name, part in optional.items() if part}
        if self.projection:
            parts["projection"] = Record("projection", tables={"loadings": self.projection.table})
        about = {
            "method": self.method,
            "options": dict(self.options),
            "charts": [asdict(chart) for chart in self.charts],
            "notes": self.notes,
            "is_haploid_once": self.is_haploid_once,
        }
        own = {"variants": self.variants, "terms": self.coding.terms}
        if self.as_fitted is not None:
            own["coding"] = pl.DataFrame({"as_fitted": self.as_fitted})
        return Record("model", about, own, parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        variants, coding, parts = record.variants("variants"), _coding(record), record.parts
        record.numbers("variants", "importance" if "importance" in variants else "weight")
        for name, kind in (
            ("frequency", pl.Float64),
            ("usable", pl.Boolean),
            ("ref_allele", pl.String),
        ):
            is_absent = name not in variants and name != "frequency"
            expect(is_absent or variants.schema[name] == kind, f"{name} has another type")
        return cls(
            method=str(record.values["method"]),
            variants=variants,
            scorer=_scorer(parts["scorer"], len(variants), len(coding.used)),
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
            panel=Panel.from_record(parts["panel"]) if "panel" in parts else None,
            reference=Reference.from_record(parts["reference"], len(variants))
            if "reference" in parts
            else None,
            as_fitted=record.numbers("coding", "as_fitted", len(variants)) > 0
            if "coding" in record.tables
            else None,
            is_haploid_once=bool(record.values["is_haploid_once"]),
        )


def _scorer(record: Record, variants: int, terms: int) -> Scorer:
    if record.kind != LinearScorer.kind:
        # Defining a scorer registers it. These bring in much that a sum of weights can do without.
        from genoprofile.models import cells, forest, stacked  # noqa: F401
    return load_scorer(record, variants, terms)


def _coding(record: Record) -> CovariateCoding:
    terms = CovariateCoding(record.tables["terms"]).terms
    expect(terms.schema == TERM_SCHEMA, "the covariate terms have other columns")
    gaps = terms.drop("level", "centre").null_count().to_numpy()
    expect(not gaps.any(), "a covariate term has a gap")
    expect((record.numbers("terms", "scale") > 1 / LARGEST).all(), "a covariate has no scale")
    record.numbers("terms", "mean")
    expect((terms["centre"].abs() < LARGEST).all(), "a covariate's centre is absurd")
    record.numbers("terms", "weight_alone")
    return CovariateCoding(terms)
