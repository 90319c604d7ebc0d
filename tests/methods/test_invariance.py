"""However a cohort is written, every method's predictions stay the same."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import random_counts
from filesets import named_variants

pytestmark = pytest.mark.filterwarnings("ignore:Too many calls are missing")
SAMPLES, VARIANTS = 500, 48
METHODS = {
    "forest": gp.RandomForest(trees=30),
    "aucrf": gp.AUCRF(trees=30),
    "optimal auc": gp.OptimalAUC(max_order=3),
    "lasso": gp.PenalizedRegression(),
    "triple": gp.PenalizedRegression(coding="triple"),
    "generave": gp.GeneRaVE(),
    "hyperlasso": gp.HyperLasso(),
    "clump": gp.ClumpThreshold(),
    "bayesian": gp.BayesianRegression(),
    "filtered": gp.Filtered(gp.ClumpThreshold()),
    "stack": gp.Stack([gp.RandomForest(trees=30), gp.PenalizedRegression()], folds=2),
}
COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
IS_PALINDROME = pl.Series(np.arange(VARIANTS) % 4 == 0)


def drawn(seed, samples):
    """Every fourth variant is A/T or C/G, and the first three matter."""
    rng = np.random.default_rng(seed)
    counts = random_counts(samples, VARIANTS, seed=seed, missing=0.02, maf=(0.2, 0.25))
    age = rng.normal(size=samples)
    risk = counts[:, :3].clip(0) @ [2.0, 1.5, -1.5] + age / 2 + rng.logistic(size=samples)
    partner = pl.col("effect_allele").replace(COMPLEMENT)
    variants = named_variants(VARIANTS).with_columns(
        other_allele=pl.when(IS_PALINDROME).then(partner).otherwise("other_allele")
    )
    return gp.Cohort.from_numpy(
        counts, outcome=risk > 1, covariates={"age": age}, variants=variants
    )


@cache
def fitted(name):
    model, cohort = METHODS[name].fit(drawn(1, SAMPLES), inference=False), drawn(2, 150)
    assert "rs1" in model.variants["variant_id"]
    return model, cohort, model.predict(cohort)


def rewritten(cohort, rng, is_flipped):
    """New bytes, with people and variants shuffled, and half the variants' alleles swapped."""
    is_swapped, counts = rng.random(VARIANTS) < 0.5, cohort.to_numpy()
    counts = np.where(is_swapped & (counts >= 0), 2 - counts, counts)
    effect, other = (
        pl.when(pl.Series(is_flipped)).then(pl.col(name).replace(COMPLEMENT)).otherwise(name)
        for name in ("effect_allele", "other_allele")
    )
    variants = cohort.variants.with_columns(
        effect_allele=pl.when(pl.Series(is_swapped)).then(other).otherwise(effect),
        other_allele=pl.when(pl.Series(is_swapped)).then(effect).otherwise(other),
    )
    people, sites = rng.permutation(len(counts)), rng.permutation(VARIANTS)
    samples = cohort.samples[people]
    return people, gp.Cohort.from_numpy(
        counts[people][:, sites],
        samples=samples["sample_id"],
        covariates=samples[["age"]],
        variants=variants[sites],
    )


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("share_flipped", [0, 0.5, 1])
def test_order_swaps_strands_and_names_do_not_move_a_prediction(name, share_flipped):
    model, cohort, expected = fitted(name)
    for seed in range(2):
        rng = np.random.default_rng(seed)
        people, other = rewritten(cohort, rng, rng.random(VARIANTS) < share_flipped)
        if seed == 1:
            renamed = other.variants.with_columns(variant_id="x" + pl.col("variant_id"))
            other = replace(other, variants=renamed)
        assert model.predict(other, threads=seed + 1).equals(expected[people])


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("is_flipped", [False, True])
def test_one_person_alone_scores_as_in_the_batch(name, is_flipped):
    model, cohort, expected = fitted(name)
    people, other = rewritten(cohort, np.random.default_rng(0), np.full(VARIANTS, is_flipped))
    for place in (0, 149):
        alone = model.predict(other.take_samples(np.array([place])))
        assert alone.equals(expected[people[place : place + 1]])


def test_every_method_is_on_the_list():
    exported = [getattr(gp, name, None) for name in gp.__all__]
    methods = {kind for kind in exported if isinstance(kind, type) and issubclass(kind, gp.Method)}
    assert methods - {gp.Method} == set(map(type, METHODS.values()))
