"""Percentiles across ancestries, and flags for people unlike those whom a model knows."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from filesets import named_variants
from scored import quietly
from structured import population_counts

SIZE, KNOWN, VARIANTS = 1400, 400, 1500


@pytest.fixture(scope="module")
def world():
    """Four populations. The reference has some people of the first three."""
    counts, population = population_counts([SIZE] * 4, VARIANTS, fst=0.1)
    people = gp.Cohort.from_numpy(counts, variants=named_variants(VARIANTS))
    is_known = (np.arange(len(counts)) % SIZE < KNOWN) & (population < 3)
    # Weights that follow the first population's frequencies, so that raw scores differ much.
    lean = counts[population == 0].mean(axis=0) - counts.mean(axis=0)
    weights = people.variants.with_columns(beta=np.random.default_rng(0).normal(lean, 1))
    model = gp.read_score(weights).with_reference(people.filter_samples(is_known))
    return (
        gp.Model.from_bytes(model.to_bytes()),
        people.filter_samples(~is_known),
        population[~is_known],
    )


def top_shares(table, population):
    return [(table["percentile"].filter(population == each) > 90).mean() for each in range(3)]


def test_the_top_tenth_holds_a_tenth_of_each_population(world):
    model, people, population = world
    table = model.predict(people)
    raw = table["score"].to_numpy()
    assert (raw[population == 0] > np.quantile(raw[population < 3], 0.9)).mean() > 0.25
    # Three standard errors, of the new people and of the reference together.
    assert top_shares(table, population) == pytest.approx([0.1] * 3, abs=0.05)
    assert table["z_score"].filter(population < 3).std() == pytest.approx(1, abs=0.07)
    for person in 0, 2500:
        assert model.predict(people.take_samples(np.array([person]))).equals(table[person])


def test_percentiles_hold_where_variants_are_absent(world):
    model, people, population = world
    table = quietly(model, people.filter_variants(np.arange(VARIANTS) % 5 < 3)).table
    assert top_shares(table, population) == pytest.approx([0.1] * 3, abs=0.05)


def test_variants_that_the_reference_lacks_stay_out_of_the_percentile(world):
    _, people, population = world
    weights = people.variants.with_columns(beta=np.where(np.arange(VARIANTS) < 100, 3.0, 1.0))
    panel = people.filter_samples(population == 0).take_variants(np.arange(100, VARIANTS))
    with pytest.warns(gp.GenoprofileWarning, match="covers"):
        model = gp.read_score(weights).with_reference(panel)
    z = model.predict(people.filter_samples(population == 0))["z_score"]
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.01)


def test_people_of_an_ancestry_that_the_reference_lacks_are_flagged(world):
    model, people, population = world
    is_flagged = model.predict(people)["flags"] == "ancestry unlike the reference"
    assert is_flagged.filter(population == 3).mean() > 0.95
    assert is_flagged.filter(population < 3).mean() < 0.005


@pytest.mark.parametrize("method", [gp.PenalizedRegression(), gp.RandomForest(trees=20)])
def test_people_of_an_ancestry_that_training_lacked_are_flagged(world, method):
    _, people, population = world
    outcome = pl.Series(people.genotypes.take_variants(np.arange(3)).to_numpy().sum(axis=1) > 1)
    people = replace(people, samples=people.samples.with_columns(outcome=outcome))
    training = people.take_samples(np.arange(600))
    model = method.fit(training, prepare=False, inference=False).with_reference(training)
    table = gp.Model.from_bytes(model.to_bytes()).predict(people)[600:]
    is_flagged = table["flags"].str.contains("ancestry unlike training")
    assert is_flagged.filter(population[600:] > 0).mean() > 0.95
    assert is_flagged.filter(population[600:] == 0).mean() < 0.005
    assert table["percentile"].is_between(0, 100).all()


def test_too_small_a_reference_is_refused(world):
    model, people, _ = world
    with pytest.raises(gp.InputError, match="30 or more people"):
        model.with_reference(people.take_samples(np.arange(5)))
