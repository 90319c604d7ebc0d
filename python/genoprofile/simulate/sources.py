"""Generated genotypes: independent variants, LD, population structure and missing calls."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from genoprofile.data import Cohort, Genotypes
from genoprofile.data.columns import numbered
from genoprofile.errors import InputError
from genoprofile.runtime import checks
from genoprofile.simulate.common import (
    Floats,
    Numbers,
    Rows,
    derived_seed,
    generator,
    is_several,
    numbers,
)
from genoprofile.simulate.genome import GeneratedSource, Genome, require_room
from genoprofile.stats.regression import sigmoid

MAX_POPULATIONS = 100
MAX_BLOCK = 10_000
CHROMOSOMES = 22
SPACING = 10_000
LONGEST_CHROMOSOME = 240_000_000
# No A/T or C/G variants, whose strand a match could not tell.
EFFECT_ALLELES, OTHER_ALLELES = "AACCGGTT", "CGATATCG"


def genotypes(
    *,
    samples: int,
    variants: int,
    maf: Numbers = (0.05, 0.5),
    missing: Numbers = 0.0,
    ld: float = 0.0,
    block: int = 20,
    populations: int | Sequence[float] = 1,
    fst: float = 0.05,
    seed: int = 0,
    threads: int | None = None,
) -> Cohort:
    """Variants in Hardy-Weinberg equilibrium within each population, with no outcome.

    Args:
        samples: The number of people.
        variants: The number of variants.
        maf: The effect allele's frequency: a number, a `(low, high)` range, or one for each
            variant.
        missing: The share of calls lost: a number, a `(low, high)` range, or one for each variant.
        ld: Variants d apart in a block have a correlation of ld ** d.
        block: The variants in a block.
        populations: Their number, or their shares.
        fst: How far they have drifted apart.
        seed: One seed gives one result.
        threads: Threads to use; by default, all available cores.

    Returns:
        A cohort, from whose genome a disease or trait can draw more people.

    Example:
        >>> gp.simulate.genotypes(samples=50, variants=40, ld=0.8).shape
        (50, 40)
    """
    checks.whole("samples", samples, 1, checks.MAX_SAMPLES)
    checks.whole("variants", variants, 1, checks.MAX_VARIANTS)
    checks.number("ld", ld, 0, 1)
    checks.whole("block", block, 1, MAX_BLOCK)
    checks.number("fst", fst, 0, 1, ends="()")
    shares = _shares(populations)
    require_room(samples, variants, len(shares))
    rng = generator(seed, "genome")

    index = np.arange(variants)
    blocks = index // block if ld else index
    lags = np.minimum(index % block, 1) if ld else np.zeros_like(index)
    frequencies = per_variant("maf", maf, variants, rng, "()")
    if ld and _is_range(maf, variants):
        frequencies = _alike_within_blocks(frequencies[blocks * block], maf, ld, rng)
    within = frequencies[:, None]
    if len(shares) > 1:
        within = _drifted(frequencies, lags == 0, blocks, len(shares), fst, rng)
    rates = per_variant("missing", missing, variants, generator(seed, "missing rates"), "[]")
    genome = _genome(within, lags, np.where(lags, ld, 0.0), rates, shares)
    return _cohort(genome, samples, seed, threads)


def ld_block(
    *,
    samples: int,
    maf: Sequence[float] | Floats,
    r: Numbers,
    missing: Numbers = 0.0,
    seed: int = 0,
    threads: int | None = None,
) -> Cohort:
    """One variant for each `maf`. Each after the first has a correlation of `r` with the first.

    Args:
        samples: The number of people.
        maf: Each variant's frequency.
        r: One correlation, or one for each variant after the first.
        missing: The share of calls lost: a number, a `(low, high)` range, or one for each variant.
        seed: One seed gives one result.
        threads: Threads to use; by default, all available cores.

    Returns:
        A cohort with no outcome.

    Example:
        >>> gp.simulate.ld_block(samples=50, maf=[0.3, 0.2], r=0.6).shape
        (50, 2)
    """
    checks.whole("samples", samples, 1, checks.MAX_SAMPLES)
    if not is_several(maf) or not 2 <= len(maf) <= MAX_BLOCK:
        raise InputError(f"maf must list the frequencies of 2 to {MAX_BLOCK:,} variants.")
    count = len(maf)
    frequencies = numbers("maf", maf, count, "variant", 0, 1, "()")
    correlations = np.append(0, numbers("r", r, count - 1, "variant after the first"))
    rates = per_variant("missing", missing, count, generator(seed, "missing rates"), "[]")
    genome = _genome(frequencies[:, None], np.arange(count), correlations, rates, [1.0])
    return _cohort(genome, samples, seed, threads)


def _shares(populations: Any) -> list[float]:
    count = len(populations) if is_several(populations) else populations
    checks.whole("The number of populations", count, 1, MAX_POPULATIONS)
    given = populations if is_several(populations) else 1.0
    sizes = numbers("A population's share", given, count, "population", 0, ends="()")
    return [float(size) for size in sizes / sizes.sum()]


def _is_range(value: Any, variants: int) -> bool:
    return is_several(value) and len(value) == 2 and (isinstance(value, tuple) or variants != 2)


def per_variant(
    name: str, value: Any, variants: int, rng: np.random.Generator, ends: str
) -> Floats:
    if not _is_range(value, variants):
        return numbers(name, value, variants, "variant", 0, 1, ends)
    low, high = numbers(name, value, 2, "end", 0, 1, ends)
    if low > high:
        raise InputError(f"The range of {name} must be (low, high), not {value!r}.")
    return rng.uniform(low, high, variants)


def _logit(frequencies: Floats) -> Floats:
    return np.asarray(np.log(frequencies) - np.log1p(-frequencies))


def _alike_within_blocks(centres: Floats, maf: Any, ld: float, rng: np.random.Generator) -> Floats:
    """Two variants can reach a correlation r only if their log odds are within 2 log(1 / r)."""
    reach = min(abs(math.log(ld)), 0.5)
    near = sigmoid(_logit(centres) + rng.uniform(-reach, reach, len(centres)))
    return np.asarray(near.clip(*maf))


def _drifted(
    frequencies: Floats,
    is_first: Any,
    blocks: Rows,
    count: int,
    fst: float,
    rng: np.random.Generator,
) -> Floats:
    """Balding-Nichols drift. A block's log odds move together, which keeps its LD attainable."""
    first, weight = frequencies[is_first, None], (1 - fst) / fst
    drifted = rng.beta(first * weight, (1 - first) * weight, (len(first), count))
    shifts = _logit(drifted.clip(1e-6, 1 - 1e-6)) - _logit(first)
    return sigmoid(_logit(frequencies)[:, None] + shifts[blocks])


def _genome(
    frequencies: Floats, lags: Rows, r: Floats, missing: Floats, shares: list[float]
) -> Genome:
    """From frequencies in each population, and each variant's r with the one `lags` back."""
    chances = np.repeat(frequencies[:, :, None], 2, axis=2)
    linked = np.flatnonzero(lags)
    a, b = frequencies[linked - lags[linked]], frequencies[linked]
    spread = np.sqrt(a * (1 - a) * b * (1 - b))
    lowest = -np.minimum(a * b, (1 - a) * (1 - b)) / spread
    highest = np.minimum(a * (1 - b), (1 - a) * b) / spread
    wanted = r[linked, None]
    if len(faults := np.argwhere((wanted < lowest - 1e-7) | (wanted > highest + 1e-7))):
        at, variant = tuple(faults[0]), linked[faults[0, 0]]
        raise InputError(
            f"Variants {variant - lags[variant] + 1} and {variant + 1}, with frequencies "
            f"{a[at]:.3g} and {b[at]:.3g}, cannot have a correlation of {r[variant]:g}. It must "
            f"lie between {math.ceil(lowest[at] * 1e4) / 1e4:g} and "
            f"{math.floor(highest[at] * 1e4) / 1e4:g}."
        )
    excess = wanted * spread
    chances[linked] = np.stack([b - excess / (1 - a), b + excess / a], axis=2).clip(0, 1)
    places = np.arange(len(lags), dtype=np.uint32)
    return Genome(places, lags.astype(np.uint32), chances, missing, shares)


def _cohort(genome: Genome, samples: int, seed: int, threads: int | None) -> Cohort:
    people = genome.people(samples, derived_seed(seed, "people"))
    source = GeneratedSource.draw(genome, people, threads)
    return Cohort(Genotypes.of([source]), genome.samples(people, "sample"), _variants(genome))


def _variants(genome: Genome) -> pl.DataFrame:
    """Names, places and alleles do not depend on the seed, so cohorts of one shape match."""
    blocks, index = genome.blocks, np.arange(len(genome.lags))
    chromosomes = min(CHROMOSOMES, blocks[-1] + 1)
    chrom = blocks * chromosomes // (blocks[-1] + 1)
    place = index + 1 - np.searchsorted(chrom, np.arange(chromosomes))[chrom]
    alleles = index * 5 % len(EFFECT_ALLELES)
    return pl.DataFrame(
        {
            "variant_id": numbered("snp", len(index)),
            "chrom": numbered("", chromosomes).gather(chrom),
            "pos": place * max(1, min(SPACING, LONGEST_CHROMOSOME // place.max())),
            "effect_allele": pl.Series(list(EFFECT_ALLELES)).gather(alleles),
            "other_allele": pl.Series(list(OTHER_ALLELES)).gather(alleles),
        }
    )
