"""Cohorts in which genotypes predict the outcome though no variant acts on it.

Each maker takes a seed and `effect`: the log odds that a copy of the first variant truly adds.
"""

import numpy as np

import genoprofile as gp
from structured import pedigree, population_counts, sibships

CAUSAL = "v0"


def cohort_of(counts, outcome, chromosomes=None, sex=None):
    people, variants = counts.shape
    table = {"variant_id": [f"v{number}" for number in range(variants)]}
    if chromosomes is not None:
        table |= {"chrom": chromosomes, "pos": 50_000 * np.arange(1, variants + 1)}
    samples = {"sample_id": [f"s{number}" for number in range(people)]}
    samples |= {} if sex is None else {"sex": sex}
    return gp.Cohort.from_numpy(counts, outcome=outcome, samples=samples, variants=table)


def _drawn(rng, counts, shift, effect):
    return rng.logistic(size=len(counts)) < shift + effect * (counts[:, 0] - counts[:, 0].mean())


def sex_through_x(seed=0, effect=0.0):
    rng, is_male = np.random.default_rng([seed, 1]), np.arange(600) % 2 == 0
    counts = rng.binomial(2, 0.3, (600, 200))
    counts[is_male, :50] = 2 * rng.binomial(1, 0.3, (300, 50))
    outcome = _drawn(rng, counts, np.where(is_male, 1.2, -1.2), effect)
    return cohort_of(counts, outcome, ["X"] * 50 + ["1"] * 150, np.where(is_male, "male", "female"))


def faint_ancestry(seed=0, effect=0.0):
    """The first eigenvalue is well under twice the 20th."""
    counts, population = population_counts([300, 300], 1500, fst=0.004, seed=seed)
    rng = np.random.default_rng([seed, 2])
    return cohort_of(counts, _drawn(rng, counts, 2.4 * population - 1.2, effect))


def siblings_on_a_small_panel(seed=0, effect=0.0):
    """Sibships share their environment. The effect is tripled, as a scan keeps one of each."""
    (counts, family), rng = sibships(200, 3, 500, seed=seed), np.random.default_rng([seed, 3])
    return cohort_of(counts, _drawn(rng, counts, rng.normal(0, 3, 200)[family], 3 * effect))


def one_chromosome_kinship(seed=0, effect=0.0):
    """Strangers of two ancestries, many of whom share a whole haplotype of the one chromosome."""
    rng = np.random.default_rng([seed, 4])
    frequencies = rng.beta(8, 8, (2, 1, 1200))
    pool = (rng.random((2, 306, 1200)) < frequencies).astype(np.int8)
    population, place = np.divmod(np.arange(600), 300)
    counts = pool[population, place // 2] + pool[population, 150 + (place + 1) // 2 + place // 50]
    return cohort_of(counts, _drawn(rng, counts, population - 0.5, effect), ["10"] * 1200)


def duplicates(seed=0, effect=0.0):
    rng = np.random.default_rng([seed, 5])
    counts = rng.binomial(2, 0.3, (400, 400))
    rows = np.r_[np.arange(400), np.arange(200)]
    return cohort_of(counts[rows], _drawn(rng, counts, 0, effect)[rows])


def deep_pedigree(seed=0, effect=0.0):
    """Five generations of large sibships, each with an environment of its own."""
    counts, sibship = pedigree(5, 12, 12, 2000, seed=seed)
    rng = np.random.default_rng([seed, 6])
    return cohort_of(counts, _drawn(rng, counts, rng.normal(0, 3, 60)[sibship], 3 * effect))


def uneven_missingness(seed=0, effect=0.0):
    """The cases were typed in a worse batch."""
    rng = np.random.default_rng([seed, 7])
    counts = rng.binomial(2, rng.uniform(0.1, 0.5, 600), (400, 600))
    outcome = _drawn(rng, counts, 0, effect)
    counts[rng.random(counts.shape) < np.where(outcome, 0.08, 0.01)[:, None]] = -1
    return cohort_of(counts, outcome)


ARTEFACTS = {
    make.__name__: make
    for make in (
        sex_through_x,
        faint_ancestry,
        siblings_on_a_small_panel,
        one_chromosome_kinship,
        duplicates,
        deep_pedigree,
        uneven_missingness,
    )
}


def credits_the_variants(performance):
    """Whether the odds ratio of the score, or its (incremental) AUC, is significantly high."""
    gain = performance.gain_interval
    auc_above = gain[0] if gain else performance.auc_interval[0] - 0.5
    return auc_above > 0 or bool(performance.effect_interval and performance.effect_interval[0] > 1)
