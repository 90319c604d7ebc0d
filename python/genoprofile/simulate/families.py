"""Relatives: children bred from the people of any cohort."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort, Genotypes, Source
from genoprofile.data.columns import SAMPLE_SCHEMA, completed, numbered
from genoprofile.data.ploidy import autosomal
from genoprofile.errors import InputError
from genoprofile.runtime import checks, track
from genoprofile.simulate.common import Rows, generator, require_cohort
from genoprofile.simulate.genome import require_room
from genoprofile.simulate.population import CohortPopulation

type Alleles = NDArray[np.bool]  # people x variants

# In one meiosis of one chromosome: about the human average.
CROSSOVERS = 1.6
BLOCK_GENOTYPES = 1 << 25
MOST_GENERATIONS = 1000


def sibships(cohort: Cohort, *, size: int = 4, seed: int = 0, threads: int | None = None) -> Cohort:
    """Pairs off the people within each population, and gives each couple's children.

    Args:
        cohort: The parents, generated or real.
        size: The children of each couple.
        seed: Chooses the couples and what each child inherits.
        threads: Threads to use; by default, all available cores.

    Returns:
        The children, with no outcome. Each sibship has a `family_id`, and is a group.

    Example:
        >>> children = gp.simulate.sibships(gp.simulate.genotypes(samples=10, variants=40))
        >>> children.shape, children.samples["family_id"].n_unique()
        ((20, 40), 5)
    """
    return pedigree(cohort, generations=1, families=None, size=size, seed=seed, threads=threads)


def pedigree(
    cohort: Cohort,
    *,
    generations: int = 5,
    families: int | None = 50,
    size: int = 8,
    seed: int = 0,
    threads: int | None = None,
) -> Cohort:
    """A closed population, such as a farm's or an isolate's, bred at random from some founders.

    Args:
        cohort: The founders, generated or real. Their X, Y and MT variants are left out.
        generations: How many are bred.
        families: The most couples in one generation; None pairs off everyone.
        size: The children of each couple.
        seed: Chooses the couples and what each child inherits.
        threads: Threads to use; by default, all available cores.

    Returns:
        All the descendants, with their `generation`, `father_id` and `mother_id`, and no outcome.
        Each sibship has a `family_id`, and is a group.

    Example:
        >>> founders = gp.simulate.genotypes(samples=6, variants=40)
        >>> gp.simulate.pedigree(founders, generations=2, families=3, size=4).shape
        (24, 40)
    """
    require_cohort(cohort)
    checks.whole("generations", generations, 1, MOST_GENERATIONS)
    checks.whole("size", size, 1 if generations == 1 else 2, checks.MAX_SAMPLES)
    if families is not None:
        checks.whole("families", families, 1, checks.MAX_SAMPLES)
    rng = generator(seed, "pedigree")
    founders = cohort.filter_variants(autosomal(cohort))
    if not founders.shape[1]:
        raise InputError("Children are bred on autosomes, and the cohort has none.")
    populations = CohortPopulation(founders, seed, 1).ancestries()[0]
    matings = list(_matings(populations, generations, families, size, founders.shape[1], rng))
    samples, groups = _samples(founders.samples, matings)

    blocks = list(_blocks(founders.variants["chrom"], max(len(samples), cohort.shape[0])))
    sources = []
    for rows, crossovers in track(blocks, len(blocks), "Breeding"):
        counts = founders.genotypes.take_variants(rows).to_numpy(threads)
        haplotypes, bred = _phased(counts, rng), []
        for mating in matings:
            haplotypes = [_gametes(haplotypes, side, crossovers, rng) for side in mating.parents]
            bred.append(haplotypes[0].view(np.int8) + haplotypes[1].view(np.int8))
        sources.append(Source.pack(np.concatenate(bred), threads))
    order = np.argsort(np.concatenate([rows for rows, _ in blocks]))
    genotypes = Genotypes.of(sources).take_variants(order)
    return Cohort(genotypes, samples, founders.variants, groups=groups, inputs=cohort.inputs)


@dataclass(frozen=True, eq=False)
class Mating:
    """One generation of children, in which every second one is male."""

    parents: Rows  # 2 x children: each one's father and mother, as places in the last generation
    family: Rows


def _matings(
    populations: NDArray[np.uint8],
    generations: int,
    families: int | None,
    size: int,
    variants: int,
    rng: np.random.Generator,
) -> Iterator[Mating]:
    total = 0
    for generation in range(generations):
        couples: list[tuple[int, int]] = []
        for population in np.unique(populations):
            people = rng.permutation(np.flatnonzero(populations == population))
            # The founders are not returned, so any of them may stand for either parent.
            sexes = (people if generation else np.arange(len(people))) % 2
            couples += zip(people[sexes == 0], people[sexes == 1], strict=False)
        if not couples:
            raise InputError("Breeding needs two or more people of one population.")
        chosen = rng.permutation(couples)[:families]
        require_room(total := total + size * len(chosen), variants, 1)
        parents = np.repeat(chosen.T, size, axis=1)
        populations = populations[parents[0]]
        yield Mating(parents, np.arange(parents.shape[1]) // size)


def _samples(founders: pl.DataFrame, matings: list[Mating]) -> tuple[pl.DataFrame, Rows]:
    last, tables = founders, []
    for generation, mating in enumerate(matings, 1):
        children, (fathers, mothers) = len(mating.family), mating.parents
        columns = {
            "sample_id": numbered(f"gen{generation}-", children),
            "family_id": numbered(f"family{generation}-", children).gather(mating.family),
            "sex": pl.Series(["male", "female"]).gather(np.arange(children) % 2),
            "father_id": last["sample_id"].gather(fathers),
            "mother_id": last["sample_id"].gather(mothers),
            "generation": np.full(children, generation),
        }
        if "population" in last:
            columns["population"] = last["population"].gather(fathers)
        tables.append(last := pl.DataFrame(columns))
    samples = completed(pl.concat(tables), SAMPLE_SCHEMA)
    return samples, samples["family_id"].rle_id().to_numpy().astype(np.int64)


def _blocks(chrom: pl.Series, people: int) -> Iterator[tuple[Rows, float | None]]:
    """Rows that are inherited together, and their crossovers; None if they have no chromosome."""
    table = chrom.to_frame().with_row_index().group_by("chrom", maintain_order=True).agg("index")
    for name, rows in table.iter_rows():
        parts = np.array_split(rows, min(len(rows), -(-len(rows) * people // BLOCK_GENOTYPES)))
        for part in parts:
            yield part, None if name is None else CROSSOVERS / len(parts)


def _phased(counts: NDArray[np.int8], rng: np.random.Generator) -> list[Alleles]:
    """Two haplotypes whose neighbouring variants have the cohort's linkage disequilibrium."""
    is_missing = counts < 0
    p = counts.clip(0).sum(axis=0) / np.maximum(2 * (~is_missing).sum(axis=0), 1)
    counts = counts.copy()
    counts[is_missing] = rng.binomial(2, p[np.nonzero(is_missing)[1]])
    a, b = p[:-1], p[1:]
    excess = (counts[:, :-1] * counts[:, 1:]).mean(axis=0) / 2 - 2 * a * b
    together = (a * b + excess).clip(1e-9) * ((1 - a) * (1 - b) + excess).clip(1e-9)
    apart = (a * (1 - b) - excess).clip(1e-9) * ((1 - a) * b - excess).clip(1e-9)
    switches = rng.random(counts.shape, np.float32) < np.append(0.5, apart / (together + apart))
    is_first = np.logical_xor.accumulate(switches, axis=1)
    return [counts + is_first > 1, counts + ~is_first > 1]


def _gametes(
    haplotypes: list[Alleles], parents: Rows, crossovers: float | None, rng: np.random.Generator
) -> Alleles:
    shape = len(parents), haplotypes[0].shape[1]
    if crossovers is None:
        is_first = rng.integers(2, size=shape, dtype=bool)
    else:
        switches = np.zeros(shape, dtype=bool)
        switches.flat[rng.integers(switches.size, size=rng.poisson(crossovers * shape[0]))] = True
        switches[:, 0] = rng.integers(2, size=shape[0])
        is_first = np.logical_xor.accumulate(switches, axis=1)
    return np.asarray(haplotypes[0][parents] & is_first | haplotypes[1][parents] & ~is_first)
