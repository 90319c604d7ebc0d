"""What the single-variant and structure analyses share: sex chromosomes and log p-values."""

from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from genoprofile import _core
from genoprofile.cohort import Cohort, Genotypes
from genoprofile.errors import InputError
from genoprofile.forks import refuse_fork

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool]
Rows: TypeAlias = NDArray[np.intp]
Counts: TypeAlias = NDArray[np.uint32]

# With fewer variants, kinship, components and the rates of single samples are mostly noise.
GENOME_WIDE = 3000


def require_cohort(cohort: object) -> None:
    refuse_fork()
    if not isinstance(cohort, Cohort):
        raise InputError(
            f"This needs a Cohort, not a {type(cohort).__name__}. "
            "Make one with genoprofile.read, Cohort.from_frame or Cohort.from_numpy."
        )
    if 0 in cohort.shape:
        raise InputError(f"The cohort has no {'variants' if cohort.shape[0] else 'samples'}.")


def on(cohort: Cohort, *chromosomes: str) -> Flags:
    return cohort.variants["chrom"].is_in(chromosomes).fill_null(False).to_numpy()


def autosomal(cohort: Cohort) -> Flags:
    """Variants of unknown place count too."""
    return ~on(cohort, "X", "Y", "MT")


def of_sex(cohort: Cohort, sex: str) -> Flags:
    return (cohort.samples["sex"] == sex).fill_null(False).to_numpy()


def some_people(genotypes: Genotypes, most: int, seed: int) -> Genotypes:
    """Up to `most`, drawn at random."""
    people = genotypes.shape[0]
    drawn = np.random.default_rng(seed).choice(people, min(people, most), replace=False)
    return genotypes.take_samples(np.sort(drawn))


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


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """NaN, and no warning, for 0 / 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.divide(numerator, denominator, dtype=np.float64))


def chi_square_tail(statistics: Floats, df: ArrayLike) -> Floats:
    """-log10 of the p-values."""
    degrees = np.broadcast_to(df, statistics.shape).astype(np.uint32)
    return _core.association.chi_square_tail(statistics, degrees)


def p_values(neg_log10_p: Floats) -> Floats:
    return np.asarray(np.exp(-np.log(10) * neg_log10_p))


def nullable(**columns: Floats) -> list[pl.Series]:
    """Columns in which NaN becomes null."""
    return [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
