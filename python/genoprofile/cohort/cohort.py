"""The cohort: two tables over a view of packed genotypes."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from genoprofile.cohort import arrays, bed
from genoprofile.cohort.genotypes import Genotypes, Source
from genoprofile.cohort.tables import (
    ID_COLUMNS,
    SAMPLE_SCHEMA,
    VARIANT_SCHEMA,
    completed,
    numbered,
)
from genoprofile.display import Summarized, counted
from genoprofile.errors import InputError
from genoprofile.files import PathLike
from genoprofile.forks import refuse_fork

Condition: TypeAlias = pl.Expr | pl.Series | ArrayLike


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

    def __post_init__(self) -> None:
        if self.shape != self.genotypes.shape:
            raise InputError(
                f"The tables have {self.shape[0]:,} samples and {self.shape[1]:,} variants, but "
                f"the genotypes have {self.genotypes.shape[0]:,} and {self.genotypes.shape[1]:,}."
            )

    @classmethod
    def from_numpy(
        cls, counts: ArrayLike, *, outcome: ArrayLike | None = None, covariates: Any = None
    ) -> Self:
        """From allele counts, samples x variants, in which -1 or NaN is a missing call."""
        genotypes = Genotypes.of([Source.pack(arrays.allele_counts(counts))])
        samples = pl.DataFrame({"sample_id": numbered("sample", genotypes.shape[0])})
        variants = pl.DataFrame({"variant_id": numbered("variant", genotypes.shape[1])})
        if outcome is not None:
            samples = samples.with_columns(outcome=arrays.outcome_column(outcome))
        table = pl.DataFrame() if covariates is None else arrays.covariate_table(covariates)
        samples = completed(samples, SAMPLE_SCHEMA).with_columns(table.get_columns())
        return cls(genotypes, samples, completed(variants, VARIANT_SCHEMA), tuple(table.columns))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of variants."""
        return len(self.samples), len(self.variants)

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

    def with_covariates(self, frame: pl.DataFrame) -> Self:
        added = [name for name in frame.columns if name not in ID_COLUMNS]
        joined = self.samples.drop(added, strict=False).join(
            frame.select("sample_id", *added), on="sample_id", how="left", maintain_order="left"
        )
        return replace(
            self, samples=joined, covariates=tuple(dict.fromkeys([*self.covariates, *added]))
        )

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

    def to_numpy(self, *, threads: int | None = None) -> NDArray[np.int8]:
        """Counts of the effect allele, samples x variants, with -1 for a missing call."""
        return self.genotypes.to_numpy(threads)

    def write_bed(
        self, prefix: PathLike, *, overwrite: bool = False, threads: int | None = None
    ) -> Path:
        """Writes PREFIX.bed, .bim and .fam, and returns the path of the .bed."""
        return bed.write_bed(self, prefix, overwrite=overwrite, threads=threads)

    def _classes(self) -> str:
        outcome = self.samples["outcome"]
        cases, unknown = int(outcome.sum()), outcome.null_count()
        controls = counted(len(outcome) - cases - unknown, "control")
        return f"{counted(cases, 'case')}, {controls}, {unknown:,} unknown"

    def _summary(self) -> list[str]:
        samples, variants = self.shape
        missing = int(self.genotypes.counts()[:, 3].sum()) / max(1, samples * variants)
        return [
            f"Cohort of {counted(samples, 'sample')} ({self._classes()})",
            f"{counted(variants, 'variant')}, {missing:.2%} of calls missing",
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
