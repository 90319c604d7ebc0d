"""The cohort: two tables over a view of packed genotypes."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from genoprofile.data.columns import tidy_variants
from genoprofile.data.genotypes import Genotypes, Source
from genoprofile.data.preparation import Preparation
from genoprofile.errors import InputError
from genoprofile.io.formats import bed
from genoprofile.io.tables import arrays
from genoprofile.io.tables.calls import HARD_CALL_THRESHOLD
from genoprofile.io.tables.cells import as_frame, listed, named_column
from genoprofile.io.tables.frames import table_contents
from genoprofile.io.tables.joins import People
from genoprofile.io.tables.outcomes import Label
from genoprofile.io.tables.phenotypes import (
    Phenotypes,
    Request,
    refuse_outcome_copies,
    with_evident_families,
)
from genoprofile.outcomes import Binary, Outcome, OutcomeKind, Quantitative, Survival
from genoprofile.runtime import checks
from genoprofile.runtime.display import Summarized, counted
from genoprofile.runtime.files import PathLike
from genoprofile.runtime.forks import refuse_fork

# Printing a cohort should not pull a whole large file off the disk.
SURVEYED_BYTES = 128 << 20

type Condition = pl.Expr | pl.Series | ArrayLike


@dataclass(frozen=True, eq=False, repr=False)
class Cohort(Summarized):
    """People, variants and genotypes. It never changes: filters and joins give cheap views."""

    genotypes: Genotypes
    samples: pl.DataFrame
    variants: pl.DataFrame
    covariates: tuple[str, ...] = ()  # the columns of `samples` that methods adjust for
    groups: NDArray[np.int64] | None = None  # people with one number share a fold
    notes: tuple[str, ...] = ()  # what was assumed, changed or left unused in reading
    inputs: tuple[Path, ...] = ()  # the files read, which nothing may overwrite
    outcome_name: str | None = None  # the column that the outcome came from
    is_timed: bool = False  # `outcome` marks events, and `samples` has `time` and perhaps `entry`
    preparation: Preparation | None = None  # set by the recipe, and kept by views

    def __post_init__(self) -> None:
        if self.shape != self.genotypes.shape:
            raise InputError(
                f"The tables have {self.shape[0]:,} samples and {self.shape[1]:,} variants, but "
                f"the genotypes have {self.genotypes.shape[0]:,} and {self.genotypes.shape[1]:,}."
            )

    @classmethod
    def from_numpy(
        cls,
        counts: ArrayLike,
        *,
        outcome: ArrayLike | None = None,
        case: Label = None,
        control: Label = None,
        covariates: Any = None,
        samples: Any = None,
        variants: Any = None,
    ) -> Self:
        """From allele counts, samples x variants, in which -1 or NaN is a missing call.

        Everything is in the order of the counts. `samples` and `variants` are IDs, or tables with
        some of the columns of `Cohort.samples` and `Cohort.variants`.
        """
        genotypes = Genotypes.of([Source.pack(arrays.allele_counts(counts))])
        people, markers = genotypes.shape
        cohort = cls(
            genotypes, arrays.sample_table(samples, people), arrays.variant_table(variants, markers)
        )
        if outcome is not None:
            table = Phenotypes(arrays.outcome_table(outcome, people), "The array")
            cohort = table.put_outcome(cohort, "outcome", case, control)
        if covariates is not None:
            table = Phenotypes(arrays.covariate_table(covariates, people), "The covariates")
            cohort = table.put_covariates(cohort, table.columns.columns)
        return with_evident_families(cohort)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        outcome: str | None = None,
        case: Label = None,
        control: Label = None,
        covariates: str | Sequence[str] | None = None,
        id_column: str | None = None,
        groups: str | None = None,
        hard_call_threshold: float = HARD_CALL_THRESHOLD,
        threads: int | None = None,
    ) -> Self:
        """From a Polars or pandas frame with a row for each person, and columns of genotypes."""
        refuse_fork()
        checks.number("hard_call_threshold", hard_call_threshold, 0, 0.5, ends="[)")
        names = listed(covariates)
        contents = table_contents(
            as_frame(frame),
            "the frame",
            id_column=id_column,
            named=[outcome, groups, *names],
            threshold=hard_call_threshold,
            threads=threads,
        )
        variants = tidy_variants(contents.variants)
        cohort = cls(
            Genotypes.of([contents.source]), contents.samples, variants, notes=(*contents.notes,)
        )
        request = Request(outcome, case, control, names, groups)
        own = Phenotypes(contents.columns, "the frame")
        return request.applied(cohort, own, contents.plink_outcome)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of variants."""
        return len(self.samples), len(self.variants)

    @property
    def outcome_kind(self) -> OutcomeKind | None:
        """ "binary", "quantitative" or "survival"; None if nobody's outcome is known."""
        return self._outcome(self.samples.head(0)).kind if self.samples["outcome"].count() else None

    @property
    def has_dosages(self) -> bool:
        """Whether genotypes may lie between 0, 1 and 2 copies, as imputed ones do."""
        return self.genotypes.has_dosages

    def take_samples(self, index: NDArray[np.integer]) -> Self:
        """The samples at these positions, in this order."""
        refuse_fork()
        return replace(
            self,
            genotypes=self.genotypes.take_samples(index),
            samples=self.samples[index],
            groups=None if self.groups is None else self.groups[index],
        )

    def take_variants(self, index: NDArray[np.integer]) -> Self:
        """The variants at these positions, in this order."""
        refuse_fork()
        variants = self.variants[index]
        rows = np.where(index < 0, index + len(self.variants), index)
        return replace(self, genotypes=self.genotypes.take_variants(rows), variants=variants)

    def filter_samples(self, condition: Condition) -> Self:
        """The samples for which an expression over `samples`, or a Boolean mask, is true."""
        return self.take_samples(_rows_where(self.samples, condition, "samples"))

    def filter_variants(self, condition: Condition) -> Self:
        """The variants for which an expression over `variants`, or a Boolean mask, is true."""
        return self.take_variants(_rows_where(self.variants, condition, "variants"))

    def with_covariates(
        self,
        frame: Any,
        covariates: str | Sequence[str] | None = None,
        *,
        id_column: str | None = None,
    ) -> Self:
        """Adds the named columns of a frame as covariates, or all of them, joined by ID."""
        table = self._joined(frame, id_column)
        if covariates is not None:
            return table.put_covariates(self, listed(covariates))
        cohort = table.put_covariates(self, table.columns.columns)
        refuse_outcome_copies(cohort, table.columns.columns)
        return cohort

    def with_outcome(
        self,
        frame: Any,
        outcome: str | None = None,
        *,
        case: Label = None,
        control: Label = None,
        id_column: str | None = None,
    ) -> Self:
        """Replaces the outcome by a frame's, joined by ID. It is unknown for whoever has no row."""
        return self._joined(frame, id_column).put_outcome(self, outcome, case, control)

    def with_groups(
        self, frame: Any, groups: str | None = None, *, id_column: str | None = None
    ) -> Self:
        """Marks people whom no fold may part: those with one value in a frame's column.

        In place of a frame, the name of a column of `samples` will do, such as "family_id".
        None removes the groups.
        """
        if frame is None:
            return replace(self, groups=None)
        if isinstance(frame, str):
            return Phenotypes(self.samples, "The cohort").put_groups(self, frame)
        people = People.of(as_frame(frame), "the frame", id_column)
        names = people.columns.columns
        if groups is None and len(names) > 1:
            groups = named_column(people.columns, "group", "The frame (name one with groups=)")
        if groups in ("family_id", "FID") or not names:
            if not people.ids["family_id"].count():
                raise InputError("The frame needs a column of groups beside its IDs.")
            people, groups = replace(people, columns=people.ids), "family_id"
        return Phenotypes.joined(people, self.samples).put_groups(self, groups or names[0])

    def _joined(self, frame: Any, id_column: str | None) -> Phenotypes:
        refuse_fork()
        return Phenotypes.joined(People.of(as_frame(frame), "the frame", id_column), self.samples)

    def observed(self) -> tuple[Self, Outcome]:
        """The people whose outcome is known, and that outcome. It must vary."""
        refuse_fork()
        column = self.samples["outcome"]
        known = self.filter_samples(column.is_not_null()) if column.has_nulls() else self
        outcome = self._outcome(known.samples)
        if fault := outcome.fault():
            raise InputError(" ".join([f"{fault}: {self._classes()}.", *self.notes]))
        return known, outcome

    def _outcome(self, known: pl.DataFrame) -> Outcome:
        values = known["outcome"].to_numpy()
        if self.is_timed:
            entry = known["entry"].to_numpy() if "entry" in known else None
            return Survival(values, known["time"].to_numpy(), entry)
        return Quantitative(values) if known["outcome"].dtype.is_float() else Binary(values)

    def labelled(self) -> tuple[Self, NDArray[np.bool]]:
        """The people whose outcome is known, and which of them are cases. Needs both classes."""
        refuse_fork()
        outcome = self.samples["outcome"]
        known = self.filter_samples(outcome.is_not_null()) if outcome.has_nulls() else self
        is_case = known.samples["outcome"].to_numpy()
        if is_case.all() or not is_case.any():
            raise InputError(
                " ".join([f"Both cases and controls are needed: {self._classes()}.", *self.notes])
            )
        return known, is_case

    @contextmanager
    def shared_with(self, executor: Executor | None) -> Iterator[Self]:
        """The cohort as workers get it: genotypes held in memory go once to a file that they map.

        The file is in the temporary folder (TMPDIR), which workers on other machines must share.
        """
        if executor is None or isinstance(executor, ThreadPoolExecutor):
            yield self
            return
        with TemporaryDirectory(prefix="genoprofile-", ignore_cleanup_errors=True) as folder:
            yield replace(self, genotypes=self.genotypes.spilled(Path(folder, "genotypes.bed")))

    def to_numpy(self, *, dosages: bool = False, threads: int | None = None) -> NDArray[Any]:
        """Counts of the effect allele, samples x variants, with -1 for a missing call."""
        return self.genotypes.to_dosages(threads) if dosages else self.genotypes.to_numpy(threads)

    def write_bed(
        self, prefix: PathLike, *, overwrite: bool = False, threads: int | None = None
    ) -> Path:
        """Writes PREFIX.bed, .bim and .fam, and returns the path of the .bed."""
        return bed.write_bed(self, prefix, overwrite=overwrite, threads=threads)

    def _classes(self) -> str:
        outcome = self.samples["outcome"]
        if self.outcome_kind not in ("binary", None):
            known = self._outcome(self.samples.filter(outcome.is_not_null()))
            return f"{known.describe()}, {outcome.null_count():,} unknown"
        cases, unknown = int(outcome.sum()), outcome.null_count()
        controls = counted(len(outcome) - cases - unknown, "control")
        return f"{counted(cases, 'case')}, {controls}, {unknown:,} unknown"

    def _summary(self) -> list[str]:
        samples, variants = self.shape
        step = max(1, -(-self.genotypes.packed_bytes // SURVEYED_BYTES))
        counts = self.genotypes.take_variants(np.arange(0, variants, step)).counts()
        missing = f"{int(counts[:, 3].sum()) / max(1, samples * len(counts)):.2%} of calls missing"
        return [
            f"Cohort of {counted(samples, 'sample')} ({self._classes()})",
            f"{counted(variants, 'variant')}, {missing}"
            + (f" (in one variant of every {step})" if step > 1 else ""),
            *([f"Covariates: {', '.join(self.covariates)}"] if self.covariates else []),
            *self.notes,
        ]


def _rows_where(table: pl.DataFrame, condition: Condition, rows: str) -> NDArray[np.intp]:
    refuse_fork()
    if isinstance(condition, pl.Expr):
        try:
            condition = table.with_columns(condition.alias("kept"))["kept"]
        except pl.exceptions.PolarsError as error:
            raise InputError(f"The filter does not apply to the {rows}: {error}") from error
    if isinstance(condition, pl.Series) and condition.dtype == pl.Boolean:
        condition = condition.fill_null(False)
    mask = np.asarray(condition)
    if mask.dtype != np.bool or mask.shape != (len(table),):
        raise InputError(
            f"A filter must give true or false for each of the {len(table):,} {rows}, "
            f"not {mask.dtype} values of shape {mask.shape}."
        )
    return np.flatnonzero(mask)


def require_cohort(cohort: object) -> None:
    refuse_fork()
    if not isinstance(cohort, Cohort):
        raise InputError(
            f"This needs a Cohort, not a {type(cohort).__name__}. "
            "Make one with genoprofile.read, Cohort.from_frame or Cohort.from_numpy."
        )
    if 0 in cohort.shape:
        raise InputError(f"The cohort has no {'variants' if cohort.shape[0] else 'samples'}.")
