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
