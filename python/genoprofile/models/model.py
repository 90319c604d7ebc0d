"""The envelope that every fitted model shares."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.columns import ID_COLUMNS, VARIANT_COLUMNS
from genoprofile.data.covariates import TERM_SCHEMA, CovariateCoding
from genoprofile.errors import InputError
from genoprofile.matching import MIN_COVERAGE, Match, match
from genoprofile.models import ancestry
from genoprofile.models.archive import NewerFormatError, read_archive, write_archive
from genoprofile.models.roster import Roster
from genoprofile.models.scorer import LARGEST, Record, Scorer, expect, load_scorer
from genoprofile.runtime import checks, thread_count
from genoprofile.runtime.display import Summarized, counted
from genoprofile.runtime.files import PathLike, check_target, replacing
from genoprofile.runtime.forks import refuse_fork
from genoprofile.structure.projection import Projection

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Chart:
    """A line plot of one of a model's tables."""

    table: str
    x: str
    y: str
    by: str | None = None
    log_x: bool = False
    mark: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Model(Summarized):
    """Scores people. Its method's own results, such as `curve` or `sets`, are attributes too."""

    method: str
    variants: pl.DataFrame  # best first, with `importance` or `weight`, and `frequency`
    scorer: Scorer
    coding: CovariateCoding = field(default_factory=CovariateCoding.none)
    options: Mapping[str, Any] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)  # tables and JSON values
    charts: tuple[Chart, ...] = ()
    notes: tuple[str, ...] = ()
    roster: Roster | None = None
    projection: Projection | None = None  # gives the covariates that are ancestry components
    inputs: tuple[Path, ...] = ()  # files that saving must spare; not themselves saved

    def __getattr__(self, name: str) -> Any:
        details = self.__dict__.get("details", {})
        if name not in details:
            raise AttributeError(f"This model has no {name!r}; its results are {sorted(details)}.")
        return details[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.details]

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(),)

    @property
    def influence(self) -> NDArray[np.float64]:
        """How much each variant counts when coverage is measured."""
        if "importance" in self.variants:
            return self.variants["importance"].clip(0).to_numpy()
        return self.variants["weight"].abs().to_numpy()

    @property
    def covariates(self) -> list[str]:
        """The columns that a cohort must bring to be scored."""
        own = ancestry.covariate_names(self.projection)
        return [name for name in dict.fromkeys(self.coding.used["covariate"]) if name not in own]

    def match(self, cohort: Cohort, *, threads: int | None = None) -> Match:
        """How the model's variants are found in a cohort, and how much of the model that covers."""
        refuse_fork()
        guides = self.roster.panel if self.roster else None
        return match(self.variants, cohort, weights=self.influence, guides=guides, threads=threads)

    def design(
        self, cohort: Cohort, *, min_coverage: float = MIN_COVERAGE, threads: int | None = None
    ) -> NDArray[np.float64]:
        """The cohort's covariates, ancestry components included, coded as they were in training."""
        if self.projection:
            cohort = ancestry.projected(cohort, self.projection, min_coverage, threads)
        self.coding.require(cohort.samples, lenient=not min_coverage)
        return self.coding.design(cohort.samples)

    def predict(
        self,
        cohort: Cohort,
        *,
        min_coverage: float = MIN_COVERAGE,
        genetic_only: bool = False,
        threads: int | None = None,
    ) -> pl.DataFrame:
        """Each person's `score` (higher means case) and `probability`, in the cohort's order."""
        found = self.match(cohort, threads=threads)
        return self._predict(cohort, found, min_coverage, genetic_only, threads)

    def _predict(
        self,
        cohort: Cohort,
        found: Match,
        min_coverage: float,
        genetic_only: bool,
        threads: int | None,
    ) -> pl.DataFrame:
        checks.number("min_coverage", min_coverage, 0, 1)
        threads = thread_count(threads)
        found.require(min_coverage)
        if genetic_only:
            design = np.zeros((len(cohort.samples), len(self.coding.used)))
        else:
            design = self.design(cohort, min_coverage=min_coverage, threads=threads)
        scores = self.scorer.score(found.genotypes, design, threads)
        table = cohort.samples.select(ID_COLUMNS).with_columns(
            score=scores.score,
            probability=pl.lit(None, pl.Float64)
            if scores.probability is None
            else scores.probability,
        )
        if scores.genetic_score is None:
            return table
        return table.with_columns(genetic_score=scores.genetic_score)

    def covariate_score(
        self, cohort: Cohort, *, min_coverage: float = MIN_COVERAGE, threads: int | None = None
    ) -> NDArray[np.float64]:
        """The baseline to beat: a logistic model of the covariates alone, fitted in training."""
        return self.coding.score(self.design(cohort, min_coverage=min_coverage, threads=threads))

    def plot(self, chart: int = 0) -> Figure:
        """One of the method's `charts`, or the leading variants if it has none."""
        from genoprofile.plots import basic

        if not self.charts:
            value = "importance" if "importance" in self.variants else "weight"
            return basic.bars(self.variants.head(25), "variant_id", value)
        checks.whole("chart", chart, 0, len(self.charts) - 1)
        options = asdict(self.charts[chart])
        return basic.lines(self.details[options.pop("table")], **options)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        saving = replacing(path, overwrite=overwrite, inputs=self.inputs)
        with saving as partial, partial.open("wb") as file:
            write_archive(self.to_record(), file)

    def write_score(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes a linear model's weights as a PGS Catalog file, which `plink2 --score` applies."""
        from genoprofile.models.catalog import write_score

        check_target(Path(path), overwrite=overwrite, inputs=self.inputs)
        write_score(self, path, overwrite=overwrite)

    def to_bytes(self) -> bytes:
        file = BytesIO()
        write_archive(self.to_record(), file)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self:
        return cls._read(BytesIO(saved), "This")

    @classmethod
    def _read(cls, file: IO[bytes], name: str) -> Self:
        refuse_fork()
        try:
            return cls.from_record(read_archive(file))
        except NewerFormatError as error:
            raise InputError(f"{name} is from a newer genoprofile: {error}") from None
        # Damage can surface as any error of zipfile, json or Polars.
        except (Exception, pl.exceptions.PanicException) as error:
            raise InputError(
                f"{name} is not a genoprofile model, or is damaged "
                f"({type(error).__name__}: {error})."
            ) from error

    def to_record(self) -> Record:
        refuse_fork()
        tables = {k: v for k, v in self.details.items() if isinstance(v, pl.DataFrame)}
        values = {k: v for k, v in self.details.items() if k not in tables}
        parts = {"scorer": self.scorer.to_record(), "details": Record("details", values, tables)}
        if self.roster:
            parts["roster"] = self.roster.to_record()
        if self.projection:
            parts["projection"] = Record("projection", tables={"loadings": self.projection.table})
        about = {
            "method": self.method,
            "options": dict(self.options),
            "charts": [asdict(chart) for chart in self.charts],
            "notes": self.notes,
        }
        return Record(
            "model", about, {"variants": self.variants, "terms": self.coding.terms}, parts
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        variants, terms = record.variants("variants"), record.tables["terms"]
        record.numbers("variants", "importance" if "importance" in variants else "weight")
        expect(terms.schema == TERM_SCHEMA, "the covariate terms have other columns")
        expect(
            not terms.drop("level", "centre").null_count().to_numpy().any(),
            "a covariate term has a gap",
        )
        expect((record.numbers("terms", "scale") > 1 / LARGEST).all(), "a covariate has no scale")
        record.numbers("terms", "mean")
        expect((terms["centre"].abs() < LARGEST).all(), "a covariate's centre is absurd")
        record.numbers("terms", "weight_alone")
        coding, parts = CovariateCoding(terms), record.parts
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
        )

    def _summary(self) -> list[str]:
        covariates = ", ".join(dict.fromkeys(self.coding.used["covariate"]))
        return [
            f"{self.method} model of {counted(len(self.variants), 'variant')}"
            + (f", with covariates {covariates}" if covariates else ""),
            *self.notes,
            "For how well it predicts, use genoprofile.cross_validate or genoprofile.evaluate.",
        ]

    def _preview(self) -> pl.DataFrame:
        return self.variants.drop(VARIANT_COLUMNS[1:3], "other_allele")


def load(path: PathLike) -> Model:
    """Opens a file that `Model.save` wrote."""
    try:
        with Path(path).open("rb") as file:
            return Model._read(file, str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
