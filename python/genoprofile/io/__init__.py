"""Reads cohorts from files."""

from pathlib import Path

import polars as pl

from genoprofile.cohort import Cohort, Genotypes, Source
from genoprofile.cohort.bed import bed_paths
from genoprofile.files import PathLike

__all__ = ["read"]


def _fields(path: Path) -> pl.Series:
    return pl.Series(path.read_text().splitlines()).str.extract_all(r"\S+")


def read(path: PathLike) -> Cohort:
    """Reads a PLINK fileset."""
    bed, bim, fam = bed_paths(path)
    sample, variant = _fields(fam).list, _fields(bim).list
    samples = pl.DataFrame(
        {
            "sample_id": sample.get(1),
            "family_id": sample.get(0),
            "sex": sample.get(4).replace_strict({"1": "male", "2": "female"}, default=None),
            "outcome": sample.get(5).replace_strict({"1": False, "2": True}, default=None),
        }
    )
    variants = pl.DataFrame(
        {
            "variant_id": variant.get(1),
            "chrom": variant.get(0),
            "pos": variant.get(3).cast(pl.Int64),
            "effect_allele": variant.get(4),
            "other_allele": variant.get(5),
        }
    )
    genotypes = Genotypes.of([Source.map(bed, len(samples), len(variants))])
    return Cohort(genotypes, samples, variants, inputs=(bed, bim, fam))
