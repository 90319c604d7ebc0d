"""What the writers of .bed, .pgen and VCF share: the tables that go beside the genotypes."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import ID_COLUMNS, TIME_COLUMNS
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.writer import write_table
from genoprofile.runtime.files import check_target, replacing

type Writers = Mapping[Path, Callable[[Path], None]]

PARENT_COLUMNS = ["father_id", "mother_id"]


def write_together(writers: Writers, cohort: Cohort, *, overwrite: bool) -> list[Path]:
    """Each writer is given a temporary name. No file is replaced until all are written."""
    for path in writers:
        check_target(path, overwrite=overwrite, inputs=cohort.inputs)
    with ExitStack() as stack:
        for path, write in writers.items():
            write(stack.enter_context(replacing(path, overwrite=overwrite, inputs=cohort.inputs)))
    return list(writers)


def pedigree(cohort: Cohort) -> pl.DataFrame:
    """The six columns of a .fam."""
    people = cohort.samples
    parents = (
        pl.col(name).fill_null("0") if name in people else pl.lit("0") for name in PARENT_COLUMNS
    )
    outcome = pl.col("outcome") if plink_holds_outcome(cohort) else pl.lit(None)
    if cohort.outcome_kind == "binary":
        outcome = outcome.cast(pl.Int8) + 1
    return people.select(
        pl.col("family_id").fill_null("0").alias("FID"),
        pl.col("sample_id").alias("IID"),
        *(parent.alias(name) for parent, name in zip(parents, ["PAT", "MAT"], strict=True)),
        SEX=pl.col("sex").cast(pl.String).replace_strict({"male": 1, "female": 2}, default=0),
        PHENO1=outcome.cast(pl.String).fill_null("-9"),
    )


def plink_holds_outcome(cohort: Cohort) -> bool:
    """PLINK's one column has no room for times, reads -9 as unknown, and 0, 1, 2 as classes."""
    if cohort.outcome_kind != "quantitative":
        return cohort.outcome_kind != "survival"
    values = set(cohort.samples["outcome"].drop_nulls().unique())
    return -9 not in values and not values <= {0, 1, 2}


def outcome_columns(cohort: Cohort) -> list[str]:
    times = [name for name in TIME_COLUMNS if cohort.is_timed and name in cohort.samples]
    return ["outcome", *times] if cohort.outcome_kind else []


def side_table(prefix: str, kind: str, cohort: Cohort, columns: list[str]) -> Writers:
    """PREFIX.KIND.tsv, with IDs and these columns of the samples, if there are any."""
    if not columns:
        return {}
    table = cohort.samples[[*ID_COLUMNS, *columns]].with_columns(pl.col("family_id").fill_null("0"))
    return {Path(f"{prefix}.{kind}.tsv"): lambda path: write_table(table, path, overwrite=True)}


def plink_outcome_table(prefix: str, cohort: Cohort) -> Writers:
    columns = [] if plink_holds_outcome(cohort) else outcome_columns(cohort)
    return side_table(prefix, "phenotypes", cohort, columns)


def text_writer(table: pl.DataFrame, *, has_header: bool) -> Callable[[Path], None]:
    """PLINK splits its text files at any space, and knows no quotes."""
    refuse_unfit(table, r"\s|^$", "PLINK files", "is empty or has spaces")
    named = table.rename({table.columns[0]: f"#{table.columns[0]}"})
    return lambda path: named.write_csv(
        path, separator="\t", include_header=has_header, quote_style="never"
    )


def refuse_unfit(table: pl.DataFrame, pattern: str, holder: str, fault: str) -> None:
    for column in table.select(pl.col(pl.String)):
        if len(unfit := column.filter(column.str.contains(pattern))):
            raise InputError(
                f"{holder} cannot hold a value of {column.name} that {fault}: {examples(unfit)}. "
                "Rename them first."
            )
