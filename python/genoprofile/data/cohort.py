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

from genoprofile.data.columns import HUMAN_AUTOSOMES, Label
from genoprofile.data.filters import Condition, rows_where
from genoprofile.data.genotypes import Genotypes
from genoprofile.data.preparation import Preparation
from genoprofile.data.summary import genotype_summary, outcome_of, outcome_summary
from genoprofile.errors import InputError
from genoprofile.outcomes import Outcome, OutcomeKind
from genoprofile.runtime.display import Summarized, counted
from genoprofile.runtime.files import PathLike
from genoprofile.runtime.forks import refuse_fork


@dataclass(frozen=True, eq=False, repr=False)
class Cohort(Summarized):
    """People, variants and genotypes. It never changes: filters and joins give cheap views.

    Attributes:
        samples: A row for each person: `sample_id`, `family_id`, `sex`, `outcome`, covariates.
        variants: A row for each: `variant_id`, `chrom`, `pos`, `effect_allele`, `other_allele`.

    Example:
        >>> print(gp.Cohort.from_numpy([[0, 1], [2, -1]], outcome=[0, 1]))
        Cohort of 2 samples (1 case, 1 control, 0 unknown)
        2 variants, 25.00% of calls missing
    """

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
    has_assumed_groups: bool = False  # from family IDs, unasked: they may only name populations
    autosomes: int = HUMAN_AUTOSOMES  # numbers past this one were read as X, Y, XY and MT
    absent_as_reference: bool = False  # a site that is not listed is REF/REF, and not unknown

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
        time: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        kind: OutcomeKind | None = None,
        covariates: Any = None,
        categorical: str | Sequence[str] | None = None,
        numeric: str | Sequence[str] | None = None,
        samples: Any = None,
        variants: Any = None,
    ) -> Self:
        """Makes a cohort from arrays, all in the order of the counts.

        Args:
            counts: Calls or dosages from 0 to 2, samples x variants; -1 or NaN is missing.
            outcome: Two classes, a quantitative trait or, with `time`, who had the event.
            case: The value that marks a case or an event, where the coding does not show it.
            control: The value that marks a control, where there are more than two.
            time: When each person had the event or was censored.
            entry: When each came under observation, on the scale of `time`.
            kind: "binary", "quantitative" or "survival", where the values do not show it.
            covariates: A frame, a mapping of columns or a matrix.
            categorical: The covariates whose numbers are levels, such as batches.
            numeric: The covariates that are numbers, though named like a batch.
            samples: IDs, or a table with some of the columns of `Cohort.samples`.
            variants: IDs, or a table with some of the columns of `Cohort.variants`.

        Returns:
            The cohort.

        Example:
            >>> cohort = gp.Cohort.from_numpy([[0, 1], [2, 1], [1, 0]], outcome=[1.62, 1.8, 1.75])
            >>> cohort.shape, cohort.outcome_kind
            ((3, 2), 'quantitative')
        """
        from genoprofile.io.tables.arrays import cohort_from_arrays
        from genoprofile.io.tables.covariates import CovariateTypes
        from genoprofile.io.tables.outcomes import OutcomeRequest

        arrays = {"outcome": outcome, "time": time, "entry": entry}
        times = [None if arrays[name] is None else name for name in ("time", "entry")]
        request = OutcomeRequest("outcome", case, control, times[0], times[1], kind)
        types = CovariateTypes.of(categorical, numeric)
        return cohort_from_arrays(
            cls, counts, arrays, request, covariates, types, samples, variants
        )

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        outcome: str | None = None,
        case: Label = None,
        control: Label = None,
        time: str | None = None,
        entry: str | None = None,
        kind: OutcomeKind | None = None,
        covariates: str | Sequence[str] | None = None,
        categorical: str | Sequence[str] | None = None,
        numeric: str | Sequence[str] | None = None,
        id_column: str | None = None,
        groups: str | None = None,
        hard_call_threshold: float | None = None,
        threads: int | None = None,
    ) -> Self:
        """Makes a cohort from a table of genotypes in memory.

        Args:
            frame: A Polars or pandas frame with a row for each person. The options that name and
                explain its columns are those of `genoprofile.read`.

        Returns:
            The cohort.

        Example:
            >>> frame = pl.DataFrame({"id": ["a", "b"], "ill": [0, 1], "rs1": ["AA", "AG"]})
            >>> gp.Cohort.from_frame(frame, outcome="ill").to_numpy().tolist()
            [[0], [1]]
        """
        from genoprofile.io.read import read_frame
        from genoprofile.io.tables.cells import listed
        from genoprofile.io.tables.covariates import CovariateTypes
        from genoprofile.io.tables.outcomes import OutcomeRequest
        from genoprofile.io.tables.request import Request

        wanted = OutcomeRequest(outcome, case, control, time, entry, kind)
        request = Request(
            wanted, listed(covariates), groups, CovariateTypes.of(categorical, numeric)
        )
        return read_frame(cls, frame, request, id_column, hard_call_threshold, threads)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of variants."""
        return len(self.samples), len(self.variants)

    @property
    def outcome_kind(self) -> OutcomeKind | None:
        """One of "binary", "quantitative" or "survival"; None if nobody's outcome is known."""
        is_known = self.samples["outcome"].count()
        return outcome_of(self.samples.head(0), self.is_timed).kind if is_known else None

    @property
    def has_dosages(self) -> bool:
        """Whether genotypes may lie between 0, 1 and 2 copies, as imputed ones do."""
        return self.genotypes.has_dosages

    def take_samples(self, index: NDArray[np.integer]) -> Self:
        """The samples at these positions, in this order.

        Args:
            index: Rows of `samples`.

        Returns:
            A view of this cohort.

        Example:
            >>> cohort = gp.Cohort.from_numpy([[0, 1], [2, -1]])
            >>> cohort.take_samples(np.array([1])).to_numpy().tolist()
            [[2, -1]]
        """
        refuse_fork()
        return replace(
            self,
            genotypes=self.genotypes.take_samples(index),
            samples=self.samples[index],
            groups=None if self.groups is None else self.groups[index],
        )

    def take_variants(self, index: NDArray[np.integer]) -> Self:
        """The variants at these positions, in this order.

        Args:
            index: Rows of `variants`.

        Returns:
            A view of this cohort.

        Example:
            >>> cohort = gp.Cohort.from_numpy([[0, 1], [2, -1]])
            >>> cohort.take_variants(np.array([0])).to_numpy().tolist()
            [[0], [2]]
        """
        refuse_fork()
        variants = self.variants[index]
        rows = np.where(index < 0, index + len(self.variants), index)
        return replace(
            self,
            genotypes=self.genotypes.take_variants(rows),
            variants=variants,
            # A site that is left out here was no REF/REF.
            absent_as_reference=self.absent_as_reference and len(np.unique(rows)) == self.shape[1],
        )

    def filter_samples(self, condition: Condition) -> Self:
        """The samples that meet a condition.

        Args:
            condition: A Polars expression over `samples`, or a Boolean mask.

        Returns:
            A view of this cohort.

        Example:
            >>> cohort = gp.Cohort.from_numpy([[0, 1], [2, -1]])
            >>> cohort.filter_samples(pl.col("sample_id") != "sample1").shape
            (1, 2)
        """
        return self.take_samples(rows_where(self.samples, condition, "samples"))

    def filter_variants(self, condition: Condition) -> Self:
        """The variants that meet a condition.

        Args:
            condition: A Polars expression over `variants`, or a Boolean mask.

        Returns:
            A view of this cohort.

        Example:
            >>> cohort = gp.Cohort.from_numpy([[0, 1], [2, -1]])
            >>> cohort.filter_variants([True, False]).shape
            (2, 1)
        """
        return self.take_variants(rows_where(self.variants, condition, "variants"))

    def with_covariates(
        self,
        frame: Any,
        covariates: str | Sequence[str] | None = None,
        *,
        categorical: str | Sequence[str] | None = None,
        numeric: str | Sequence[str] | None = None,
        id_column: str | None = None,
    ) -> Self:
        """Adds covariates, joined by ID.

        Args:
            frame: A frame or a file, with a column of sample IDs.
            covariates: The columns to take; by default, all.
            categorical: The covariates whose numbers are levels, such as batches.
            numeric: The covariates that are numbers, though named like a batch.
            id_column: The column of IDs, where its name does not show it.

        Returns:
            A cohort that shares this one's genotypes.

        Example:
            >>> cohort = gp.Cohort.from_numpy([[0], [1]], samples=["a", "b"])
            >>> cohort.with_covariates({"id": ["b", "a"], "age": [61, 47]}).samples["age"].to_list()
            [47, 61]
        """
        from genoprofile.io.tables.cells import listed
        from genoprofile.io.tables.covariates import CovariateTypes
        from genoprofile.io.tables.leaks import refuse_outcome_as_covariate
        from genoprofile.io.tables.phenotypes import Phenotypes, having_read, read_people

        table = Phenotypes.joined(read_people(frame, id_column, "COVAR"), self.samples)
        names = table.columns.columns if covariates is None else listed(covariates)
        types = CovariateTypes.of(categorical, numeric)
        cohort = table.put_covariates(having_read(self, frame), types.among(names), types)
        if covariates is None:
            refuse_outcome_as_covariate(cohort, names)
        return cohort

    def with_outcome(
        self,
        frame: Any,
        outcome: str | None = None,
        *,
        case: Label = None,
        control: Label = None,
        time: str | None = None,
        entry: str | None = None,
        kind: OutcomeKind | None = None,
        id_column: str | None = None,
    ) -> Self:
        """Replaces the outcome, joined by ID. It is unknown for whoever has no row.

        Args:
            frame: A frame or a file, with a column of sample IDs.
            outcome: The outcome's column. The other options are those of `genoprofile.read`.

        Returns:
            A cohort that shares this one's genotypes.

        Example:
            >>> cohort = gp.Cohort.from_numpy([[0], [1]], samples=["a", "b"])
            >>> visits = {"id": ["a", "b"], "died": [0, 1], "years": [9.5, 2.0]}
            >>> cohort.with_outcome(visits, "died", time="years").outcome_kind
            'survival'
        """
        from genoprofile.io.tables.outcomes import OutcomeRequest
        from genoprofile.io.tables.phenotypes import Phenotypes, having_read, read_people
        from genoprofile.io.tables.request import warn_of_follow_up

        request = OutcomeRequest(outcome, case, control, time, entry, kind)
        table = Phenotypes.joined(read_people(frame, id_column), self.samples)
        cohort = table.put_outcome(having_read(self, frame), request)
        if kind is None:
            warn_of_follow_up(cohort, table, table.others(cohort.covariates))
        return cohort

    def with_groups(
        self, frame: Any, groups: str | None = None, *, id_column: str | None = None
    ) -> Self:
        """Marks people whom no fold may part: those with one value in a column.

        Args:
            frame: A frame with sample IDs, or the name of a column of `samples`, such as
                "family_id". None removes the groups.
            groups: The frame's column, if it has several.
            id_column: The column of IDs, where its name does not show it.

        Returns:
            A cohort that shares this one's genotypes.

        Example:
            >>> cohort = gp.Cohort.from_numpy([[0], [1], [1]], samples=["a", "b", "c"])
            >>> cohort.with_groups({"id": ["a", "b", "c"], "home": [7, 9, 7]}).groups.tolist()
            [0, 1, 0]
        """
        from genoprofile.io.tables.families import with_table_groups

        cohort = replace(self, preparation=self.preparation and self.preparation.regrouped())
        if frame is None:
            return replace(cohort, groups=None, has_assumed_groups=False)
        return with_table_groups(cohort, frame, groups, id_column)

    def observed(self) -> tuple[Self, Outcome]:
        """The people whose outcome is known, and that outcome. It must vary."""
        refuse_fork()
        column = self.samples["outcome"]
        known = self.filter_samples(column.is_not_null()) if column.has_nulls() else self
        outcome = outcome_of(known.samples, self.is_timed)
        if fault := outcome.fault():
            counts = outcome_summary(self.samples, self.is_timed)
            raise InputError(" ".join([f"{fault}: {counts}.", *self.notes]))
        return known, outcome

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
        """The copies of the effect allele, samples x variants.

        Args:
            dosages: Give dosages, and not the likeliest calls.
            threads: Threads to use; by default, all available cores.

        Returns:
            Int8 calls with -1 for a missing one, or float32 dosages with NaN.

        Example:
            >>> cohort = gp.Cohort.from_numpy([[0.25, np.nan]])
            >>> cohort.to_numpy().tolist(), cohort.to_numpy(dosages=True).tolist()
            ([[0, -1]], [[0.25, nan]])
        """
        return self.genotypes.to_dosages(threads) if dosages else self.genotypes.to_numpy(threads)

    def write_bed(
        self, prefix: PathLike, *, overwrite: bool = False, threads: int | None = None
    ) -> Path:
        """Writes a PLINK .bed, .bim and .fam.

        Args:
            prefix: The files' name, with or without .bed.
            overwrite: Replace earlier results. An input is never replaced.
            threads: Threads to use; by default, all available cores.

        Returns:
            The path of the .bed.

        Example:
            >>> gp.Cohort.from_numpy([[0, 1], [2, 1]]).write_bed("pair").name
            'pair.bed'
        """
        from genoprofile.io.formats.bed import write_bed

        return write_bed(self, prefix, overwrite=overwrite, threads=threads)

    def write(self, path: PathLike, *, overwrite: bool = False, threads: int | None = None) -> Path:
        """Writes the cohort in the format that the suffix names, with its companion files.

        Args:
            path: Ends in .bed, .pgen or .vcf.gz, or in .csv, .tsv or .parquet for a table.
            overwrite: Replace earlier results. An input is never replaced.
            threads: Threads to use; by default, all available cores.

        Returns:
            The path of the genotypes.

        Example:
            >>> gp.read(gp.Cohort.from_numpy([[0, 1], [2, 1]]).write("small.bed")).shape
            (2, 2)
        """
        from genoprofile.io.formats.export import write_cohort

        return write_cohort(self, Path(path), overwrite=overwrite, threads=threads)[0]

    def _summary(self) -> list[str]:
        outcomes = outcome_summary(self.samples, self.is_timed)
        return [
            f"Cohort of {counted(self.shape[0], 'sample')} ({outcomes})",
            genotype_summary(self.genotypes),
            *([f"Covariates: {', '.join(self.covariates)}"] if self.covariates else []),
            *self.notes,
        ]


def require_cohort(cohort: object) -> None:
    refuse_fork()
    if not isinstance(cohort, Cohort):
        raise InputError(
            f"This needs a Cohort, not a {type(cohort).__name__}. "
            "Make one with genoprofile.read, Cohort.from_frame or Cohort.from_numpy."
        )
    if 0 in cohort.shape:
        raise InputError(f"The cohort has no {'variants' if cohort.shape[0] else 'samples'}.")
