"""The options that commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

if TYPE_CHECKING:
    from genoprofile.data import Cohort

Files = Annotated[
    list[Path], Parameter(help="The genotypes: one file, or one for each chromosome.")
]
Threads = Annotated[int | None, Parameter(help="Threads to use; by default, all available cores.")]
Seed = Annotated[int, Parameter(help="The seed of all random choices.")]
Overwrite = Annotated[bool, Parameter(help="Replace earlier results.")]


@Parameter(name="*", group="Input")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the cohort.

    Parameters
    ----------
    phenotypes
        A table with the outcome and covariates, joined by sample ID.
    outcome
        The outcome's column: two classes, a trait or, with --time, who had the event.
    case
        The value that marks a case, where the coding does not show it.
    control
        The value that marks a control, where there are more than two.
    time
        The column of times to the event or to censoring, for a survival outcome.
    entry
        The column of times at which people came under observation.
    kind
        The kind of outcome, where its values do not show it.
    covariates
        The columns to adjust for: `age,sex`, or the option repeated.
    categorical
        The covariates whose numbers are levels, such as batches.
    numeric
        The covariates that are numbers, though named like a batch.
    covariate_table
        A second table. Without --covariates, all its columns are covariates.
    id_column
        The column of sample IDs, where its name does not show it.
    groups
        A column, or `family_id`, whose equal values no fold may part.
    sample_file
        One .sample for all the BGEN files.
    autosomes
        How many the species has, where the chromosomes' names do not show it.
    absent_as_reference
        In scoring, take sites that a variant-only VCF lacks as REF/REF.
    hard_call_threshold
        Turn dosages into calls, which are missing past this distance from 0, 1 or 2.
    keep
        A file of the samples to keep: on each line an ID, or a family ID and an ID.
    remove
        A file of the samples to leave out.
    extract
        A file of the IDs of the variants to keep.
    exclude
        A file of the IDs of the variants to leave out.
    chr
        The chromosomes to keep, such as `1-22,X`.
    maf
        Leave out variants whose minor allele frequency, in the samples kept, is below this.
    """

    phenotypes: Path | None = None
    outcome: str | None = None
    case: str | None = None
    control: str | None = None
    time: str | None = None
    entry: str | None = None
    kind: Literal["binary", "quantitative", "survival"] | None = None
    covariates: list[str] | None = None
    categorical: list[str] | None = None
    numeric: list[str] | None = None
    covariate_table: Path | None = None
    id_column: str | None = None
    groups: str | None = None
    sample_file: Path | None = None
    autosomes: int | None = None
    absent_as_reference: bool = False
    hard_call_threshold: float | None = None
    keep: Path | None = None
    remove: Path | None = None
    extract: Path | None = None
    exclude: Path | None = None
    chr: list[str] | None = None
    maf: float | None = None

    def read(self, files: list[Path], threads: int | None) -> Cohort:
        """Reads the cohort, and prints what was read."""
        from genoprofile.io.read import read
        from genoprofile.io.tables import subsets

        cohort = read(
            files,
            phenotypes=self.phenotypes,
            outcome=self.outcome,
            case=self.case,
            control=self.control,
            time=self.time,
            entry=self.entry,
            kind=self.kind,
            covariates=",".join(self.covariates or []),
            categorical=",".join(self.categorical or []),
            numeric=",".join(self.numeric or []),
            covariate_table=self.covariate_table,
            id_column=self.id_column,
            groups=self.groups,
            sample_file=self.sample_file,
            autosomes=self.autosomes,
            absent_as_reference=self.absent_as_reference,
            hard_call_threshold=self.hard_call_threshold,
            threads=threads,
        )
        if self.keep:
            cohort = subsets.kept(cohort, self.keep)
        if self.remove:
            cohort = subsets.removed(cohort, self.remove)
        if self.extract:
            cohort = subsets.extracted(cohort, self.extract)
        if self.exclude:
            cohort = subsets.excluded(cohort, self.exclude)
        if self.chr:
            cohort = subsets.on_chromosomes(cohort, self.chr)
        if self.maf is not None:
            cohort = subsets.common(cohort, self.maf, threads)
        print(cohort)
        return cohort
