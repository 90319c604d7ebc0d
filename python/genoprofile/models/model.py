"""The envelope that every fitted model shares."""

from dataclasses import asdict, dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.errors import InputError
from genoprofile.matching import MIN_COVERAGE, Match, match
from genoprofile.models.archive import NewerFormatError, read_archive, write_archive
from genoprofile.models.contents import Chart as Chart, ModelContents
from genoprofile.models.linear import LinearScorer
from genoprofile.models.prediction import Prediction, coded_covariates, predicted
from genoprofile.runtime import checks, thread_count
from genoprofile.runtime.display import Summarized, counted
from genoprofile.runtime.files import PathLike, check_target, replacing
from genoprofile.runtime.forks import refuse_fork
from genoprofile.stats.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Model(ModelContents, Summarized):
    """Scores people. Its method's own results, such as `curve` or `sets`, are attributes too."""

    def __getattr__(self, name: str) -> Any:
        details = self.__dict__.get("details", {})
        if name not in details:
            raise AttributeError(f"This model has no {name!r}; its results are {sorted(details)}.")
        return details[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.details]

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(),)

    def match(self, cohort: Cohort, *, threads: int | None = None) -> Match:
        """How the model's variants are found in a cohort, and how much of the model that covers."""
        refuse_fork()
        guides = self.roster.panel if self.roster else None
        return match(self.variants, cohort, weights=self.influence, guides=guides, threads=threads)

    def design(
        self, cohort: Cohort, *, min_coverage: float = MIN_COVERAGE, threads: int | None = None
    ) -> Floats:
        """The cohort's covariates, principal components included, coded as in training."""
        return coded_covariates(self, cohort, min_coverage, threads)

    def predict(
        self,
        cohort: Cohort,
        *,
        min_coverage: float = MIN_COVERAGE,
        genetic_only: bool = False,
        prevalence: float | None = None,
        horizon: float | None = None,
        threads: int | None = None,
    ) -> pl.DataFrame:
        """Each person's `score` (higher means case) and `probability`, in the cohort's order."""
        return self.prediction(
            cohort,
            min_coverage=min_coverage,
            genetic_only=genetic_only,
            prevalence=prevalence,
            horizon=horizon,
            threads=threads,
        ).table

    def prediction(
        self,
        cohort: Cohort,
        *,
        min_coverage: float = MIN_COVERAGE,
        genetic_only: bool = False,
        prevalence: float | None = None,
        horizon: float | None = None,
        threads: int | None = None,
    ) -> Prediction:
        """`predict`'s table, with the match and the covariates that lay behind it."""
        checks.number("min_coverage", min_coverage, 0, 1)
        return predicted(
            self,
            cohort,
            self.match(cohort, threads=threads),
            min_coverage=min_coverage,
            genetic_only=genetic_only,
            prevalence=prevalence,
            horizon=horizon,
            threads=thread_count(threads),
        )

    def covariate_score(
        self, cohort: Cohort, *, min_coverage: float = MIN_COVERAGE, threads: int | None = None
    ) -> Floats:
        """The baseline to beat: a model of the covariates alone, fitted in training."""
        return self.coding.score(self.design(cohort, min_coverage=min_coverage, threads=threads))

    def with_frequencies(self, cohort: Cohort, *, threads: int | None = None) -> Self:
        """Takes from a cohort the allele frequencies that a published score lacks.

        A missing call then adds the cohort's mean, and no longer counts as no copy.
        """
        if not isinstance(self.scorer, LinearScorer) or not len(rows := self.scorer.unfilled):
            return self
        genotypes = self.match(cohort, threads=threads).genotypes.take_variants(rows)
        found = genotypes.moments(threads).means / 2
        frequency = self.variants["frequency"].clone().scatter(rows, found).fill_nan(None)
        variants = self.variants.with_columns(frequency)
        return replace(self, variants=variants, scorer=self.scorer.filled(found))

    def check_overlap(self, cohort: Cohort, *, threads: int | None = None) -> str | None:
        """Refuses a cohort that holds training people. Returns the reason, if it cannot tell."""
        if self.roster:
            return self.roster.refuse_overlap(cohort, thread_count(threads))
        return (
            "The model has no roster of its training people, so it could not be checked that "
            "none of them is in this cohort."
        )

    def plot(self, chart: int = 0) -> Figure:
        """One of the method's `charts`, or the leading variants if it has none."""
        from genoprofile.plots import basic

        if not self.charts:
            value = "importance" if "importance" in self.variants else "weight"
            return basic.bars(self.variants.head(25), "variant_id", value)
        checks.whole("chart", chart, 0, len(self.charts) - 1)
        options = {k: v for k, v in asdict(self.charts[chart]).items() if v is not False}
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

    def _summary(self) -> list[str]:
        covariates = ", ".join(dict.fromkeys(self.coding.used["covariate"]))
        assumption = (
            f"Its probabilities assume that {100 * (self.case_share or 0):.3g}% of people are "
            "cases. For another population, pass prevalence= (--prevalence) to predict."
        )
        return [
            f"{self.method} model of {counted(len(self.variants), 'variant')}"
            + (f", with covariates {covariates}" if covariates else ""),
            *self.notes,
            *([assumption] if self.case_share and self.scorer.is_predictor else []),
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
