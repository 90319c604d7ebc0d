"""Sex chromosomes, and how many alleles a call stands for.

A haploid call is stored as a homozygote. In birds, the female has Z and W as a male has X and Y.
"""

from collections.abc import Callable, Iterator

import numpy as np

from genoprofile.data.cohort import Cohort
from genoprofile.stats.arrays import Counts, Flags, Floats, Rows

ONE_COPY_IN = {"X": "male", "Z": "female"}
ONLY_IN = {"Y": "male", "W": "female"}
HAPLOID = (*ONLY_IN, "MT")
OTHER_SEX = {"male": "female", "female": "male"}


def on(cohort: Cohort, *chromosomes: str) -> Flags:
    return cohort.variants["chrom"].is_in(chromosomes).fill_null(False).to_numpy()


def autosomal(cohort: Cohort) -> Flags:
    """Variants of unknown place count too."""
    return ~on(cohort, *ONE_COPY_IN, *HAPLOID)


def sex_linked(cohort: Cohort) -> Flags:
    return on(cohort, *ONE_COPY_IN, *ONLY_IN)


def of_sex(cohort: Cohort, sex: str) -> Flags:
    return (cohort.samples["sex"] == sex).fill_null(False).to_numpy()


def _by_sex(cohort: Cohort, sexes: dict[str, str]) -> Iterator[tuple[Rows, str]]:
    if on(cohort, *sexes).any():
        for chromosome, sex in sexes.items():
            if len(rows := np.flatnonzero(on(cohort, chromosome))):
                yield rows, sex


def diploid_in_one_sex(cohort: Cohort) -> Iterator[tuple[Rows, Flags]]:
    """The variants on X or Z, each with the people who are known to have two copies."""
    return ((rows, of_sex(cohort, OTHER_SEX[sex])) for rows, sex in _by_sex(cohort, ONE_COPY_IN))


def present_in_one_sex(cohort: Cohort) -> Iterator[tuple[Rows, Flags]]:
    """The variants on Y or W, each with the people who are known to have that chromosome."""
    return ((rows, of_sex(cohort, sex)) for rows, sex in _by_sex(cohort, ONLY_IN))


def allele_counts(
    cohort: Cohort, counts: Counts, masks: Flags, threads: int | None
) -> tuple[Floats, Floats]:
    """Variants x masks: the effect alleles, and all alleles, given the counts of the calls."""

    def alleles(counts: Counts) -> tuple[Floats, Floats]:
        carriers = counts[..., 1] + counts[..., 2]
        return (carriers + counts[..., 2]).astype(np.float64), 2.0 * (carriers + counts[..., 0])

    def among(rows: Rows, people: Flags) -> tuple[Floats, Floats]:
        return alleles(cohort.genotypes.take_variants(rows).counts_within(masks & people, threads))

    return _haploid_once(cohort, *alleles(counts), among)


def allele_dosages(cohort: Cohort, masks: Flags, threads: int | None) -> tuple[Floats, Floats]:
    """As `allele_counts`, but of the dosages where there are any."""

    def among(rows: Rows, people: Flags) -> tuple[Floats, Floats]:
        moments = cohort.genotypes.take_variants(rows).moments_within(masks & people, threads)
        return np.nan_to_num(moments.means) * moments.called, 2.0 * moments.called

    everything = among(np.arange(cohort.shape[1]), np.ones(cohort.shape[0], bool))
    return _haploid_once(cohort, *everything, among)


def _haploid_once(
    cohort: Cohort,
    effect: Floats,
    total: Floats,
    among: Callable[[Rows, Flags], tuple[Floats, Floats]],
) -> tuple[Floats, Floats]:
    haploid = on(cohort, *HAPLOID)
    effect[haploid] /= 2
    total[haploid] /= 2
    for rows, sex in _by_sex(cohort, ONE_COPY_IN):
        twice = among(rows, of_sex(cohort, sex))
        effect[rows] -= twice[0] / 2
        total[rows] -= twice[1] / 2
    return effect, total
