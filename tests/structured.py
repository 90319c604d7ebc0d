"""Allele counts with LD, ancestry or families, made with NumPy alone."""

import numpy as np


def linked_counts(samples, variants, *, seed=0, missing=0.0):
    """Each allele mostly repeats its neighbour's."""
    rng = np.random.default_rng(seed)
    alleles = rng.random((variants, 2, samples)) < 0.35
    for variant in range(1, variants):
        is_copied = rng.random((2, samples)) < rng.choice([0, 0.7, 0.9])
        alleles[variant][is_copied] = alleles[variant - 1][is_copied]
    counts = alleles.sum(axis=1, dtype=np.int8).T
    counts[rng.random(counts.shape) < missing] = -1
    return counts


def population_counts(sizes, variants, *, fst=0.05, seed=0):
    """The counts, and each person's population."""
    rng = np.random.default_rng(seed)
    shared, scale = rng.uniform(0.15, 0.85, variants), 1 / fst - 1
    own = rng.beta(shared * scale, (1 - shared) * scale, (len(sizes), variants)).astype(np.float32)
    population = np.repeat(np.arange(len(sizes)), sizes)
    draws = rng.random((2, len(population), variants), np.float32)
    return (draws < own[population]).sum(axis=0, dtype=np.int8), population


def children(mothers, fathers, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.binomial(1, mothers / 2) + rng.binomial(1, fathers / 2)).astype(np.int8)


def pedigree(generations, couples, sibship, variants, *, chromosomes=20, seed=0):
    """A closed population in which couples from different sibships have the next generation.

    Returns the counts and the sibship of everyone but the founders. A gamete has one crossover
    on each chromosome.
    """
    rng = np.random.default_rng(seed)
    haplotypes = rng.random((2 * couples, 2, variants)) < rng.uniform(0.15, 0.5, variants)
    chromosome, along = np.divmod(np.arange(variants) * chromosomes / variants, 1)
    chromosome, born = chromosome.astype(int), []

    def gametes(parents):
        start, crossover = rng.random((2, len(parents), chromosomes))[..., chromosome]
        is_second = (start < 0.5) ^ (along > crossover)
        return np.where(is_second, haplotypes[parents, 1], haplotypes[parents, 0])

    mothers, fathers = np.arange(2 * couples).reshape(2, couples)
    for _ in range(generations):
        haplotypes = np.stack([gametes(np.repeat(side, sibship)) for side in (mothers, fathers)], 1)
        born.append(haplotypes.sum(axis=1, dtype=np.int8))
        order = rng.permutation(couples)
        mothers, fathers = sibship * order, sibship * np.roll(order, 1) + 1
    return np.vstack(born), np.repeat(np.arange(generations * couples), sibship)


def sibships(families, size, variants, *, seed=0):
    """Unrelated families, at unlinked variants: the counts, and each person's family."""
    rng = np.random.default_rng(seed)
    parents = rng.random((2, 2, families, 1, variants)) < 0.3
    is_first = rng.random((2, families, size, variants)) < 0.5
    counts = np.where(is_first, parents[0], parents[1]).sum(axis=0, dtype=np.int8)
    return counts.reshape(-1, variants), np.repeat(np.arange(families), size)
