"""Writes a cohort as a .vcf.gz."""

from pathlib import Path

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.errors import warn
from genoprofile.io.formats.filesets import (
    PARENT_COLUMNS,
    Writers,
    outcome_columns,
    refuse_unfit,
    side_table,
)
from genoprofile.runtime import Task, track
from genoprofile.runtime.display import counted

_GT = '##FORMAT=<ID=GT,Number=1,Type=String,Description="The likeliest genotype">'
_DS = '##FORMAT=<ID=DS,Number=A,Type=Float,Description="The expected copies of ALT, from 0 to 2">'
_CM = '##INFO=<ID=CM,Number=1,Type=Float,Description="The position in centimorgans">'


def vcf_writers(cohort: Cohort, prefix: str, threads: int | None) -> Writers:
    """The effect allele is ALT. What a VCF has no place for goes in a table beside it."""
    sites, genotypes, people = _sites(cohort, threads), cohort.genotypes, cohort.samples
    header = [
        "##fileformat=VCFv4.3",
        f"##source=genoprofile {_core.VERSION}",
        *(f"##contig=<ID={name}>" for name in sites["CHROM"].unique(maintain_order=True)),
        *([_CM] if "centimorgans" in cohort.variants else []),
        _GT,
        *([_DS] if genotypes.has_dosages else []),
        "#" + "\t".join([*sites.columns, "FORMAT", *_sample_names(cohort)]) + "\n",
    ]

    def write(path: Path) -> None:
        task, blocks = Task("Writing genotypes", threads), genotypes.block_slices(2)
        with path.open("wb") as file:
            file.write(_core.stores.bgzf_blocks("\n".join(header).encode()))
            for block in track(blocks, len(blocks), task.label):
                lines = sites[block].select(pl.concat_str(pl.all(), separator="\t").str.join("\n"))
                view, text = genotypes.sliced(block).view, lines.item().encode()
                file.write(_core.stores.vcf_records(task, view, text, genotypes.has_dosages).data)
            file.write(_core.stores.bgzf_end())

    known = [name for name in ("sex", *PARENT_COLUMNS) if name in people and people[name].count()]
    columns = [*known, *outcome_columns(cohort)]
    if not columns and people["family_id"].count():
        columns = ["sex"]  # so that there is a table, which keeps the families
    return {Path(f"{prefix}.vcf.gz"): write, **side_table(prefix, "phenotypes", cohort, columns)}


def _sample_names(cohort: Cohort) -> pl.Series:
    """Where families share an ID, people are named FID_IID, as PLINK names them."""
    names = cohort.samples["sample_id"]
    if names.is_duplicated().any():
        names = (cohort.samples["family_id"].fill_null("0") + "_" + names).alias(names.name)
    refuse_unfit(names.to_frame(), r"[\t\r\n]|^$", "A VCF", "is empty or has a tab or a line break")
    return names


def _sites(cohort: Cohort, threads: int | None) -> pl.DataFrame:
    variants = cohort.variants
    # An ALT of "." says that nobody has another allele.
    rows = np.flatnonzero(variants["effect_allele"].is_null().to_numpy())
    is_carried = np.zeros(len(variants), bool)
    is_carried[rows] = cohort.genotypes.take_variants(rows).moments(threads).means > 0
    if unnamed := int((is_carried | variants["other_allele"].is_null().to_numpy()).sum()):
        warn(
            f"A VCF needs alleles, and those of {counted(unnamed, 'variant')} are unknown: they "
            "are written as N and <ALT>."
        )
    info = pl.format("CM={}", "centimorgans") if "centimorgans" in variants else pl.lit(".")
    stand_ins = pl.when(pl.Series(is_carried)).then(pl.lit("<ALT>")).otherwise(pl.lit("."))
    sites = variants.select(
        CHROM=pl.col("chrom").fill_null("0"),
        POS=pl.col("pos").fill_null(0),
        ID="variant_id",
        REF=pl.col("other_allele").fill_null("N"),
        ALT=pl.col("effect_allele").fill_null(stand_ins),
        QUAL=pl.lit("."),
        FILTER=pl.lit("."),
        INFO=info.fill_null("."),
    )
    refuse_unfit(sites, r"\s|^$", "A VCF", "is empty or has spaces")
    refuse_unfit(sites.select("CHROM", "REF", "ALT"), ",", "A VCF", "has a comma")
    return sites
