"""Sex chromosomes, and how many alleles a call stands for."""

import numpy as np

from genoprofile.data.cohort import Cohort
from genoprofile.stats.arrays import Counts, Flags, Floats


def on(cohort: Cohort, *chromosomes: str) -> Flags:
    return cohort.variants["chrom"].is_in(chromosomes).fill_null(False).to_numpy()


def autosomal(cohort: Cohort) -> Flags:
    """Variants of unknown place count too."""
    return ~on(cohort, "X", "Y", "MT")


def of_sex(cohort: Cohort, sex: str) -> Flags:
    return (cohort.samples["sex"] == sex).fill_null(False).to_numpy()


def allele_counts(
    cohort: Cohort, counts: Counts, masks: Flags, threads: int | None
) -> tuple[Floats, Floats]:
    """Variants x masks: the effect alleles, and all alleles. A haploid call is stored as a
    homozygote, and counts once."""

    def alleles(counts: Counts) -> tuple[Floats, Floats]:
        carriers = counts[..., 1] + counts[..., 2]
        return (carriers + counts[..., 2]).astype(np.float64), 2.0 * (carriers + counts[..., 0])

    effect, total = alleles(counts)
    haploid = on(cohort, "Y", "MT")
    effect[haploid] /= 2
    total[haploid] /= 2
    if len(rows := np.flatnonzero(on(cohort, "X"))):
        males = masks & of_sex(cohort, "male")
        twice = alleles(cohort.genotypes.take_variants(rows).counts_within(males, threads))
        effect[rows] -= twice[0] / 2
        total[rows] -= twice[1] / 2
    return effect, total
