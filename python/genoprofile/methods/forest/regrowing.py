"""Regrows a forest on synthetic people, so that it no longer remembers the real ones.

Deep trees give each training person a leaf of their own, and so a score near their own outcome.
A second forest that sees only the first one's scores for people who do not exist learns what it
knows of the variants, and not whom it was grown on.
"""

from dataclasses import replace

import numpy as np

from genoprofile import _core
from genoprofile.data import Genotypes, Source
from genoprofile.methods.base import Training
from genoprofile.methods.forest.growing import Settings, reordered, rounded
from genoprofile.models.forest import ForestScorer
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Floats, Rows

PIECES = 64
MOST_TREES = 400
# Past this many synthetic calls, regrowing would take many times the fit's memory.
MOST_CALLS = 10**9


def regrown(
    scorer: ForestScorer, variants: Rows, training: Training, first: Settings
) -> ForestScorer:
    """A scorer of the same variants on the same scale, or the same one if it is too wide."""
    threads, people = training.threads, len(training.design)
    count = max(min(10 * people, 50_000), 2 * people, 2_000)
    if count * len(variants) > MOST_CALLS:
        return scorer
    # In the genome's order, the result does not depend on how the variants were ranked.
    in_genome, rng = np.argsort(variants), np.random.default_rng(first.seed)
    genotypes, design = synthetic_people(training, variants[in_genome], count, rng)
    labels = scorer.mean_leaves(genotypes.take_variants(np.argsort(in_genome)), design, threads)
    # Trees favour strong variants. With as many candidates as the first they would do so a second
    # time, and lose the weak ones. Among a few variants, two would often both be used up.
    mtry = max(int(0.3 * first.options(len(variants))["mtry"]), 2 if len(variants) > 12 else 3)
    min_leaf = min(max(count // 2_000, 5), 25)
    settings = Settings(
        _core.forest.Target.MEANS, min(first.trees, MOST_TREES), mtry, min_leaf, seed=first.seed
    )
    everyone = np.arange(count, dtype=np.uint32)
    grown = _core.forest.grow(
        Task("Regrowing trees on synthetic people", threads),
        replace(scorer, shares=scorer.shares[in_genome]).features(genotypes, design, threads),
        {
            "levels": rounded(labels)[0],
            "classes": np.zeros(count, dtype=bool),
            "groups": everyone,
            "strata": np.zeros_like(everyone),
        },
        settings.options(len(variants)),
    )
    # Averaging draws the scores together, so their spread is restored, as new people will show it.
    is_scored = ~np.isnan(grown["oob_scores"])
    leaves, labels = grown["oob_scores"][is_scored], labels[is_scored]
    slope = labels.std() / leaves.std() if np.ptp(leaves) else 0.0
    return replace(
        scorer,
        trees=reordered(grown["trees"], np.argsort(in_genome), design.shape[1]),
        intercept=scorer.intercept + scorer.slope * (labels.mean() - slope * leaves.mean()),
        slope=scorer.slope * slope,
        is_regrown=True,
    )


def synthetic_people(
    training: Training, variants: Rows, count: int, rng: np.random.Generator
) -> tuple[Genotypes, Floats]:
    """Each covariate has a donor of its own, and so has each stretch of variants, to keep LD."""
    people, task = len(training.design), Task("Making synthetic people", training.threads)
    genotypes = training.cohort.genotypes
    blocks: list[memoryview] = []
    for piece in np.array_split(variants, min(PIECES, len(variants))):
        stretch = genotypes.take_variants(piece).take_samples(rng.integers(people, size=count))
        blocks.extend(stretch.row_blocks(task))
    mosaics = Genotypes.of([Source.from_bytes(b"".join(blocks), count, len(variants))])
    names, design = training.coding.used["covariate"], np.empty((count, training.design.shape[1]))
    for name in names.unique(maintain_order=True):
        terms = (names == name).to_numpy()
        design[:, terms] = training.design[:, terms][rng.integers(people, size=count)]
    return mosaics, design
