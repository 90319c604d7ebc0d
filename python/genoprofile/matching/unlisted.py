"""Sites that a VCF leaves out because everyone is REF/REF there: in a gVCF's reference blocks, or
anywhere in a file that lists variants alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genoprofile.data import Cohort, Genotypes
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.genotypes import ABSENT
from genoprofile.matching import keys
from genoprofile.matching.genome import reference_bases
from genoprofile.matching.keys import EFFECT, OTHER, SITE
from genoprofile.matching.result import Match, Status
from genoprofile.matching.sites import Dosages, with_rows

REF = pl.col("ref")
FEW_PEOPLE = 20


def has_unlisted_sites(cohort: Cohort) -> bool:
    return cohort.absent_as_reference or "end" in cohort.variants


def with_unlisted_sites(
    cohort: Cohort, tables: Sequence[pl.DataFrame], genome: Path | None, threads: int | None
) -> Cohort:
    """The cohort with a row for each variant of `tables` that it shows to be REF/REF.

    REF comes from the genome, from the tables, or from a record that starts at that very base.
    """
    if not has_unlisted_sites(cohort):
        return cohort
    wanted = pl.concat(
        keys.keys(table, cohort.autosomes).with_columns(is_ref=keys.is_effect_ref(table))
        for table in tables
    ).drop_nulls([*SITE, "effect_allele"])
    ends = cohort.variants["end"] if "end" in cohort.variants else pl.lit(None, pl.Int64)
    present = keys.keys(cohort.variants, cohort.autosomes).with_columns(end=ends)
    wanted = _covered(wanted, present.drop_nulls(SITE), cohort.absent_as_reference)
    added = _with_ref(wanted, genome, cohort.autosomes).select(
        "variant_id",
        *SITE,
        "source",
        effect_allele=pl.when(EFFECT == REF).then(OTHER).otherwise(EFFECT),
        other_allele=REF,
    )
    listed = [*SITE, *keys.ALLELES]
    added = added.join(present.filter(pl.col("end").is_null()), listed, "anti", nulls_equal=True)
    added = added.unique(listed, keep="first", maintain_order=True)
    sources = added["source"].fill_null(ABSENT).to_numpy()

    def zeros(block: slice, read: Callable[[Genotypes], Dosages]) -> Dosages:
        """Missing where the block or the record has no call."""
        counts = 0 * read(cohort.genotypes.take_variants(sources[block]))
        counts[:, sources[block] == ABSENT] = 0
        return counts

    return replace(
        cohort,
        genotypes=with_rows(cohort.genotypes, len(added), zeros, threads),
        variants=pl.concat([cohort.variants, added.select(VARIANT_COLUMNS)], how="diagonal"),
    )


def _covered(wanted: pl.DataFrame, present: pl.DataFrame, is_everywhere: bool) -> pl.DataFrame:
    """Adds the row that speaks for each site (`source`), and REF's `first_base` if it shows it."""
    source = pl.col("row").cast(pl.Int64).alias("source")
    starts = present.select(*SITE, source, first_base=OTHER.str.head(1)).unique(SITE, keep="first")
    blocks = present.drop_nulls("end").select(*SITE, "end", block=source).sort("pos")
    wanted = wanted.join(starts, SITE, "left").sort("pos")
    wanted = wanted.join_asof(blocks, on="pos", by="chrom", check_sortedness=False)
    inside = pl.when(pl.col("pos") <= pl.col("end")).then("block")
    wanted = wanted.with_columns(pl.col("source").fill_null(inside))
    # A file of one chromosome says nothing of the others.
    is_read = pl.col("chrom").is_in(present["chrom"].unique().implode()) & is_everywhere
    return wanted.filter(pl.col("source").is_not_null() | is_read)


def _with_ref(wanted: pl.DataFrame, genome: Path | None, autosomes: int) -> pl.DataFrame:
    """Those whose `ref` is known, and is one of their alleles."""
    stated = pl.when("is_ref").then(EFFECT).when(~pl.col("is_ref")).then(OTHER)
    length = pl.max_horizontal(EFFECT.str.len_bytes(), OTHER.str.len_bytes())
    wanted = wanted.with_columns(length=length, bases="first_base")
    if genome is not None:
        wanted = wanted.with_columns(bases=reference_bases(genome, wanted, autosomes))
    bases = pl.col("bases")
    is_effect, is_other = (bases.str.starts_with(allele) for allele in (EFFECT, OTHER))
    shown = (
        pl.when(OTHER.is_null() & (pl.col("length") == 1)).then(bases)
        .when(bases.str.len_bytes() < pl.col("length")).then(stated)
        # In a repeat, the genome fits both the deletion's REF and the insertion's.
        .when(is_effect & is_other).then(stated)
        .when(is_effect).then(EFFECT)
        .when(is_other).then(OTHER)
        .when(bases.is_null()).then(stated)
    )  # fmt: skip
    return wanted.with_columns(ref=shown).drop_nulls("ref")


def likely_causes(found: Match, cohort: Cohort, threads: int | None) -> tuple[str, ...]:
    """Why sites are absent from one person's file, if that is what the cohort looks like."""
    if not (found.status == Status.ABSENT).any():
        return ()
    if has_unlisted_sites(cohort):
        return (
            "A site that the file does not list is REF/REF only where REF is known: from a REF "
            "column of the weights, or from a reference genome (genome=, --genome).",
        )
    is_vcf = any(name in path.name.lower() for path in cohort.inputs for name in (".vcf", ".bcf"))
    if not is_vcf or cohort.shape[0] > FEW_PEOPLE or not cohort.shape[1]:
        return ()
    rows = np.unique(np.linspace(0, cohort.shape[1] - 1, 1000).astype(np.int64))
    if (cohort.genotypes.take_variants(rows).moments(threads).means == 0).mean() > 0.05:
        return ()
    return (
        "The file seems to list only the sites that differ from the reference. If the rest was "
        "sequenced too, read it with absent_as_reference=True (--absent-as-reference).",
    )
