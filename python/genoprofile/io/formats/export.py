"""Writes a cohort in a form that `read` takes back."""

from pathlib import Path

import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.io.formats.bed import bed_paths, bed_writers
from genoprofile.io.formats.filesets import side_table, write_together
from genoprofile.io.formats.pgen_writer import pgen_paths, pgen_writers
from genoprofile.io.formats.vcf_writer import vcf_writers
from genoprofile.io.tables.writer import write_table

TABLES = (".csv", ".tsv", ".parquet")
_WRITERS = {".bed": bed_writers, ".pgen": pgen_writers, ".vcf.gz": vcf_writers}
_ONLY_READ = (".vcf", ".gz", ".bgz", ".bcf", ".bgen", ".raw", ".traw", ".ped", ".xlsx")


def _split(out: Path) -> tuple[str, str]:
    """The prefix and the suffix. A name without a known suffix is the prefix of a .bed."""
    for suffix in (*_WRITERS, *TABLES):
        if out.name.lower().endswith(suffix):
            return str(out)[: -len(suffix)], suffix
    if out.suffix.lower() in _ONLY_READ:
        raise InputError(
            f"{out}: cohorts are written as .bed, .pgen, .vcf.gz, .csv, .tsv or .parquet."
        )
    return str(out), ".bed"


def targets(out: Path) -> list[Path]:
    """The files that are written for any cohort."""
    prefix, suffix = _split(out)
    return {".bed": bed_paths(prefix), ".pgen": pgen_paths(prefix)}.get(suffix, [out])


def write_cohort(cohort: Cohort, out: Path, *, overwrite: bool, threads: int | None) -> list[Path]:
    """Returns the files written, of which the first has the genotypes."""
    prefix, suffix = _split(out)
    if suffix in TABLES:
        write_table(_counts_table(cohort, threads), out, overwrite=overwrite, inputs=cohort.inputs)
        return [out]
    writers = {
        **_WRITERS[suffix](cohort, prefix, threads),
        **side_table(prefix, "covariates", cohort, list(cohort.covariates)),
    }
    return write_together(writers, cohort, overwrite=overwrite)


def _counts_table(cohort: Cohort, threads: int | None) -> pl.DataFrame:
    """Columns are named as in PLINK's .raw, `rs1_A(/G)`, so that the counted allele is kept."""
    alleles = [pl.col(name).fill_null("0") for name in ("effect_allele", "other_allele")]
    named = pl.format("{}_{}(/{})", "variant_id", *alleles)
    has_alleles = cohort.variants["effect_allele"].count() + cohort.variants["other_allele"].count()
    names = cohort.variants.select(named if has_alleles else "variant_id").to_series()
    values = cohort.to_numpy(dosages=cohort.genotypes.has_dosages, threads=threads)
    counts = pl.from_numpy(values, names.to_list(), orient="row")
    counts = counts.select(pl.when(pl.all().is_between(0, 2)).then(pl.all()))
    people = [column for column in cohort.samples if column.count()]
    if clash := set(counts.columns) & {column.name for column in people}:
        raise InputError(f"{min(clash)!r} names both a variant and a column of the samples.")
    return pl.DataFrame([*people, *counts])
