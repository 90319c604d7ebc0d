import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import random_counts
from genoprofile import simulate


def causal_counts(trait, cohort):
    rows = [cohort.variants["variant_id"].index_of(name) for name in trait.causal["variant_id"]]
    return cohort.to_numpy()[:, rows].astype(float)


@pytest.mark.parametrize("is_real", [False, True])
def test_a_trait_has_its_heritability_and_weights(is_real):
    people = simulate.genotypes(samples=20_000, variants=40, ld=0.6)
    people = gp.Cohort.from_numpy(people.to_numpy()) if is_real else people
    trait = simulate.quantitative(people, causal=8, h2=0.3)
    cohort, outcome = trait.cohort.observed()
    assert outcome.trait.var() == pytest.approx(1, abs=0.04)
    assert outcome.measure(trait.genetic_value).value == pytest.approx(0.3, abs=0.02)
    assert trait.best == pytest.approx(0.3, abs=0.01)
    centred = causal_counts(trait, cohort) - 2 * trait.causal["frequency"].to_numpy()
    assert centred @ trait.causal["weight"].to_numpy() == pytest.approx(trait.genetic_value)


def test_survival_weights_are_log_hazard_ratios():
    genome = simulate.genotypes(samples=1, variants=10)
    trait = simulate.time_to_event(genome, causal=3, h2=0.4, censoring=0.6)
    cohort, outcome = trait.sample(samples=20_000).observed()
    fit = outcome.fit(causal_counts(trait, cohort))
    assert (abs(fit.weights - trait.causal["weight"].to_numpy()) < 4 * fit.standard_errors).all()
    assert outcome.is_event.mean() == pytest.approx(0.4, abs=0.015)
    genetic = cohort.samples["genetic_value"].to_numpy()
    assert outcome.measure(genetic).value == pytest.approx(trait.best, abs=0.015)
    assert "C-index" in repr(trait)

    whole = simulate.time_to_event(genome, causal=3, h2=0.4, censoring=0).sample(samples=20_000)
    r = whole.samples.select(pl.corr(pl.col("time").log(), "genetic_value")).item()
    assert r == pytest.approx(-np.sqrt(0.4), abs=0.02)


def test_a_real_cohort_gives_each_person_once():
    trait = simulate.quantitative(gp.Cohort.from_numpy(random_counts(100, 40)))
    first, second = (trait.sample(samples=45, seed=seed).samples["sample_id"] for seed in (0, 1))
    assert not set(first) & set(second)
    assert first.equals(trait.sample(samples=45).samples["sample_id"])
    assert (trait.left, trait.restocked().left) == (10, 100)
    with pytest.raises(gp.InputError, match="10 samples are left"):
        trait.sample(samples=11)


def test_one_kind_of_outcome_replaces_another():
    timed = simulate.time_to_event(simulate.genotypes(samples=50, variants=40)).cohort
    for simulator, kind in (simulate.liability, "binary"), (simulate.quantitative, "quantitative"):
        cohort = simulator(timed).cohort
        assert cohort.outcome_kind == kind
        assert "time" not in cohort.samples
    assert simulate.enlarge(timed).outcome_kind is None
    with pytest.raises(gp.InputError, match="not a survival outcome"):
        simulate.continuous(timed)
    with pytest.raises(gp.InputError, match="add up to under 1"):
        simulate.quantitative(timed, h2=0.6, shared=0.4)


def test_siblings_share_half_the_genetic_part_and_all_their_environment():
    children = simulate.sibships(simulate.genotypes(samples=8000, variants=44), size=2)
    trait = simulate.quantitative(children, causal=20, h2=0.4, shared=0.3)
    values = trait.cohort.samples["outcome"].to_numpy()
    assert np.corrcoef(values[::2], values[1::2])[0, 1] == pytest.approx(0.2 + 0.3, abs=0.05)
    assert (children.groups[::2] == children.groups[1::2]).all()


@pytest.mark.parametrize("ld", [0, 0.8])
def test_children_keep_their_parents_frequencies_and_linkage(ld):
    parents = simulate.genotypes(samples=3000, variants=2200, ld=ld, missing=0.01)
    before, after = (c.to_numpy()[:, :200] for c in (parents, simulate.sibships(parents, size=2)))
    means = np.ma.masked_less(before, 0).mean(axis=0).data
    assert after.mean(axis=0) == pytest.approx(means, abs=0.06)
    neighbours = np.corrcoef(after.T).diagonal(1)[np.arange(199) % 20 != 19]
    assert neighbours.mean() == pytest.approx(ld, abs=0.04)


def test_a_pedigree_obeys_mendel_and_mates_within_populations():
    founders = simulate.genotypes(samples=30, variants=300, populations=2)
    cohort = simulate.pedigree(founders, generations=3, families=8, size=5)
    everyone = pl.concat([c.samples["sample_id", "population", "sex"] for c in (founders, cohort)])
    counts = np.vstack([founders.to_numpy(), cohort.to_numpy()])
    fathers, mothers = (
        [everyone["sample_id"].index_of(name) for name in cohort.samples[column]]
        for column in ("father_id", "mother_id")
    )
    least, most = (counts[fathers] // 2 + counts[mothers] // 2), np.sign(counts)
    assert ((least <= counts[30:]) & (counts[30:] <= most[fathers] + most[mothers])).all()
    assert everyone["population"][mothers].equals(cohort.samples["population"])
    assert set(everyone["sex"][mothers[40:]]) == {"female"}
    assert cohort.samples["generation"].value_counts()["count"].to_list() == [40] * 3
    with pytest.raises(gp.InputError, match="two or more people"):
        simulate.sibships(simulate.genotypes(samples=1, variants=5))


@pytest.mark.parametrize("info", [0.4, 0.9])
def test_dosages_are_calibrated_and_have_their_quality(info):
    trait = simulate.quantitative(simulate.genotypes(samples=4000, variants=60))
    cohort = simulate.imputed(trait.cohort, info=info)
    calls, dosages = trait.cohort.to_numpy(), cohort.to_numpy(dosages=True)
    x, y = dosages - dosages.mean(axis=0), calls - calls.mean(axis=0)
    assert (x * y).sum() / (x * x).sum() == pytest.approx(1, abs=0.02)
    assert (x * y).sum() ** 2 / (x * x).sum() / (y * y).sum() == pytest.approx(info, abs=0.02)
    assert cohort.genotypes.moments().info.mean() == pytest.approx(info, abs=0.02)
    assert cohort.samples.equals(trait.cohort.samples)
    assert (simulate.enlarge(cohort).to_numpy(dosages=True)[4000:] == dosages).all()


def test_enlarging_twice_gives_distinct_ids():
    once = simulate.enlarge(simulate.genotypes(samples=3, variants=5), copies=3)
    assert once.samples["sample_id"][3] == "sample1-copy2"
    assert simulate.enlarge(once, copies=3).samples["sample_id"].n_unique() == 27
