"""Writes a cohort as a PLINK 1 fileset."""

from pathlib import Path

import numpy as np
import polars as pl

from genoprofile.data import Cohort, Genotypes
from genoprofile.errors import warn
from genoprofile.io.formats.filesets import (
    Writers,
    pedigree,
    plink_outcome_table,
    text_writer,
    write_together,
)
from genoprofile.runtime.files import PathLike

# The calls from which the cost of rounding is estimated.
SURVEYED_CALLS = 1 << 21


def bed_paths(prefix: PathLike) -> list[Path]:
    return [Path(str(prefix).removesuffix(".bed") + suffix) for suffix in (".bed", ".bim", ".fam")]


def write_bed(cohort: Cohort, prefix: PathLike, *, overwrite: bool, threads: int | None) -> Path:
    return write_together(bed_writers(cohort, prefix, threads), cohort, overwrite=overwrite)[0]


def bed_writers(cohort: Cohort, prefix: PathLike, threads: int | None) -> Writers:
    has_map = "centimorgans" in cohort.variants
    sites = cohort.variants.select(
        pl.col("chrom").fill_null("0"),
        "variant_id",
        (pl.col("centimorgans").fill_null(0) if has_map else pl.lit(0)).alias("centimorgans"),
        pl.col("pos").fill_null(0),
        pl.col("effect_allele", "other_allele").fill_null("0"),
    )
    bed, bim, fam = bed_paths(prefix)

    def write_calls(path: Path) -> None:
        cohort.genotypes.write_rows(path, threads)
        if cohort.genotypes.has_dosages and (loss := _rounding_loss(cohort.genotypes, threads)):
            warn(
                f"{bed} holds only the likeliest calls: the dosages are lost, {loss}. A .pgen or a "
                ".vcf.gz keeps them."
            )

    return {
        bed: write_calls,
        bim: text_writer(sites, has_header=False),
        fam: text_writer(pedigree(cohort), has_header=False),
        **plink_outcome_table(str(bed).removesuffix(".bed"), cohort),
    }


def _rounding_loss(genotypes: Genotypes, threads: int | None) -> str | None:
    """None if every dosage is whole, as in a BGEN of hard calls."""
    people, variants = genotypes.shape
    step = max(1, people * variants // SURVEYED_CALLS)
    # Unless the first of these interleaved parts shows a loss, the others are searched too.
    for first in range(min(step, variants)):
        part = genotypes.take_variants(np.arange(first, variants, step))
        moves = np.abs(part.to_dosages(threads) - part.to_numpy(threads))
        if len(moved := moves[moves > 0]):
            share = len(moved) / moves.size
            return (
                f"of which about {100 * share:.2g}% move, by {moved.mean():.2g} copies on average"
            )
    return None
