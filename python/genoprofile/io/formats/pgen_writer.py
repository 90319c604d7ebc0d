"""Writes a cohort as a PLINK 2 fileset."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort, Genotypes
from genoprofile.io.formats.filesets import (
    Writers,
    pedigree,
    plink_holds_outcome,
    plink_outcome_table,
    refuse_unfit,
    text_writer,
)
from genoprofile.runtime import Task, track


def pgen_paths(prefix: str) -> list[Path]:
    return [Path(prefix + suffix) for suffix in (".pgen", ".pvar", ".psam")]


def pgen_writers(cohort: Cohort, prefix: str, threads: int | None) -> Writers:
    """The effect allele is ALT."""
    sites = cohort.variants.select(
        CHROM=pl.col("chrom").fill_null("0"),
        POS=pl.col("pos").fill_null(0),
        ID="variant_id",
        REF=pl.col("other_allele").fill_null("."),
        ALT=pl.col("effect_allele").fill_null("."),
    )
    refuse_unfit(sites.select("REF", "ALT"), ",", "PLINK 2 files", "has a comma")
    if "centimorgans" in cohort.variants:
        sites = sites.with_columns(CM=cohort.variants["centimorgans"].fill_null(0))
    people = pedigree(cohort)
    if not (cohort.outcome_kind and plink_holds_outcome(cohort)):
        people = people.drop("PHENO1")
    pgen, pvar, psam = pgen_paths(prefix)
    return {
        pgen: partial(_write_genotypes, cohort.genotypes, threads),
        pvar: text_writer(sites, has_header=True),
        psam: text_writer(people, has_header=True),
        **plink_outcome_table(prefix, cohort),
    }


def _write_genotypes(genotypes: Genotypes, threads: int | None, path: Path) -> None:
    """The header lists the records' lengths, and so is written last."""
    (samples, variants), task = genotypes.shape, Task("Writing genotypes", threads)
    lengths, blocks = np.zeros(variants, np.uint32), genotypes.block_slices(2)
    with path.open("wb") as file:
        file.seek(len(_core.stores.pgen_header(samples, lengths)))
        for block in track(blocks, len(blocks), task.label):
            encoded = _core.stores.pgen_records(task, genotypes.sliced(block).view)
            file.write(encoded["records"].data)
            lengths[block] = encoded["lengths"]
        file.seek(0)
        file.write(_core.stores.pgen_header(samples, lengths))
