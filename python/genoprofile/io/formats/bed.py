"""Writes a cohort as a PLINK fileset."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from genoprofile.errors import InputError, examples
from genoprofile.runtime.files import PathLike, replacing

if TYPE_CHECKING:
    from genoprofile.data.cohort import Cohort


def bed_paths(prefix: PathLike) -> list[Path]:
    return [Path(str(prefix).removesuffix(".bed") + suffix) for suffix in (".bed", ".bim", ".fam")]


def write_bed(cohort: Cohort, prefix: PathLike, *, overwrite: bool, threads: int | None) -> Path:
    sexes = {"male": 1, "female": 2}
    fam = cohort.samples.select(
        pl.col("family_id").fill_null("0"),
        "sample_id",
        father=0,
        mother=0,
        sex=pl.col("sex").cast(pl.String).replace_strict(sexes, default=0),
        outcome=(pl.col("outcome").cast(pl.Int8) + 1).fill_null(-9),
    )
    bim = cohort.variants.select(
        pl.col("chrom").fill_null("0"),
        "variant_id",
        pl.lit(0).alias("centimorgans"),
        pl.col("pos").fill_null(0),
        pl.col("effect_allele", "other_allele").fill_null("0"),
    )
    for column in [*fam.select(pl.col(pl.String)), *bim.select(pl.col(pl.String))]:
        if len(spaced := column.filter(column.str.contains(r"\s|^$"))):
            raise InputError(
                f"PLINK files cannot hold a {column.name} that is empty or has spaces: "
                f"{examples(spaced)}. Rename them first."
            )
    paths = bed_paths(prefix)
    with ExitStack() as stack:
        bed_file, bim_file, fam_file = (
            stack.enter_context(replacing(path, overwrite=overwrite, inputs=cohort.inputs))
            for path in paths
        )
        cohort.genotypes.write_rows(bed_file, threads)
        for table, path in (bim, bim_file), (fam, fam_file):
            table.write_csv(path, separator="\t", include_header=False, quote_style="never")
    return paths[0]
