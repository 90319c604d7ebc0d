"""Related people on many chromosomes, by dropping founders' haplotypes down a pedigree."""

import numpy as np
import polars as pl

import genoprofile as gp


def dropped(people, variants, *, founders, generations, sibship, chromosomes=10, seed=0):
    """Counts, people x variants, of the last generation. Each chromosome is one morgan long."""
    rng, length = np.random.default_rng([seed, 4]), variants // chromosomes
    shares = rng.uniform(0.1, 0.9, length * chromosomes)
    haplotypes = rng.random((founders, 2, len(shares))) < shares
    for _ in range(generations):
        couples = rng.permutation(max(len(haplotypes), 2 * -(-people // sibship))) % len(haplotypes)
        parents = couples[2 * (np.arange(people) // sibship)[:, None] + [0, 1]]
        switches = np.zeros((people, 2, len(shares)), dtype=bool)
        switches.flat[rng.integers(0, switches.size, switches.size // length)] = True
        switches[..., ::length] = rng.random((people, 2, chromosomes)) < 0.5
        is_second = np.logical_xor.accumulate(switches, axis=2)
        haplotypes = np.where(is_second, haplotypes[parents, 1], haplotypes[parents, 0])
    return haplotypes.sum(axis=1, dtype=np.int8)


def placed(counts, chromosomes=10):
    """A cohort without an outcome."""
    rows, length = np.arange(counts.shape[1]), counts.shape[1] // chromosomes
    variants = pl.DataFrame(
        {"chrom": (1 + rows // length).astype(str), "pos": 1 + rows % length * (10**8 // length)}
    ).with_columns(
        variant_id=pl.format("rs{}", pl.int_range(pl.len())),
        effect_allele=pl.lit("A"),
        other_allele=pl.lit("G"),
    )
    return gp.Cohort.from_numpy(counts, variants=variants)


def genetic_values(counts, causal, *, among=0.5, seed=0):
    """Of variance 1, from variants in the first share `among` of the genome."""
    rng = np.random.default_rng([seed, 5])
    chosen = counts[:, rng.choice(int(among * counts.shape[1]), causal, replace=False)]
    values = chosen @ rng.normal(size=causal)
    return (values - values.mean()) / values.std()
