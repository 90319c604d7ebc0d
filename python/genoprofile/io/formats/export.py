"""Writes a cohort in a form that `read` takes back."""

from pathlib import Path

import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import ID_COLUMNS
from genoprofile.errors import InputError
from genoprofile.io.formats.bed import bed_paths
from genoprofile.io.tables.writer import write_table
from genoprofile.runtime.files import check_target

TABLES = (".csv", ".tsv", ".parquet")
_ONLY_READ = (".vcf", ".gz", ".bcf", ".pgen", ".bgen", ".raw", ".xlsx")


def targets(out: Path) -> list[Path]:
    if out.suffix.lower() in _ONLY_READ:
        raise InputError(f"{out}: cohorts are written as .bed, .csv, .tsv or .parquet.")
    return [out] if out.suffix.lower() in TABLES else bed_paths(out)


def write_cohort(cohort: Cohort, out: Path, *, overwrite: bool, threads: int | None) -> list[Path]:
    paths = targets(out)
    if paths == [out]:
        write_table(_counts_table(cohort, threads), out, overwrite=overwrite, inputs=cohort.inputs)
        return paths
    if not cohort.covariates:
        cohort.write_bed(out, overwrite=overwrite, threads=threads)
        return paths
    side = paths[0].with_suffix(".covariates.tsv")
    check_target(side, overwrite=overwrite, inputs=cohort.inputs)
    cohort.write_bed(out, overwrite=overwrite, threads=threads)
    table = cohort.samples[[*ID_COLUMNS, *cohort.covariates]]
    table = table.with_columns(pl.col("family_id").fill_null("0"))
    write_table(table, side, overwrite=overwrite, inputs=cohort.inputs)
    return [*paths, side]


def _counts_table(cohort: Cohort, threads: int | None) -> pl.DataFrame:
    """Columns are named as in PLINK's .raw, `rs1_A(/G)`, so that the counted allele is kept."""
    alleles = [pl.col(name).fill_null("0") for name in ("effect_allele", "other_allele")]
    named = pl.format("{}_{}(/{})", "variant_id", *alleles)
    has_alleles = cohort.variants["effect_allele"].count() + cohort.variants["other_allele"].count()
    names = cohort.variants.select(named if has_alleles else "variant_id").to_series()
    counts = pl.from_numpy(cohort.to_numpy(threads=threads), names.to_list(), orient="row")
    counts = counts.select(pl.when(pl.all() >= 0).then(pl.all()))
    people = [column for column in cohort.samples if column.count()]
    if clash := set(counts.columns) & {column.name for column in people}:
        raise InputError(f"{min(clash)!r} names both a variant and a column of the samples.")
    return pl.DataFrame([*people, *counts])
