from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import KINDS, blurred, random_counts, with_trait
from genoprofile.methods.base import Training
from polygenic_traits import population
from reference.bayesian import posterior

QUICK = gp.BayesianRegression(chains=4, sweeps=90)
TRAINING, TEST = np.arange(2000), np.arange(2000, 9000)


def measured(cohort, trait):
    return replace(cohort, samples=cohort.samples.with_columns(outcome=trait))


def in_order(model, cohort, column):
    table = cohort.variants.join(model.variants, "variant_id", "left", maintain_order="left")
    return table[column].fill_null(0).to_numpy()


@pytest.mark.parametrize("effect", [0.5, 1.2])
def test_posterior_means_match_exact_enumeration(effect):
    rng, counts = np.random.default_rng(0), random_counts(80, 3, maf=(0.3, 0.5))
    counts[8:, 1] = counts[8:, 0]
    trait = 170 + 6 * (effect * counts[:, 0] + rng.normal(size=80))
    cohort = gp.Cohort.from_numpy(counts, outcome=trait)
    model = gp.BayesianRegression(sweeps=12_000).fit(cohort, prepare=False)
    weights, inclusion = posterior(counts.astype(float), trait)
    assert in_order(model, cohort, "weight") == pytest.approx(weights, abs=0.015 * weights.max())
    assert in_order(model, cohort, "inclusion") == pytest.approx(inclusion, abs=0.015)


@pytest.mark.parametrize("kind", KINDS)
def test_scores_are_calibrated_on_new_people_beside_a_covariate(kind):
    people, genetic, _ = population()
    age = np.random.default_rng(0).normal(50, 10, len(genetic))
    aged = people.with_covariates(people.samples.select("sample_id", age=age))
    cohort = with_trait(aged, 1.4 * genetic + 0.12 * (age - 50), kind)
    model = QUICK.fit(cohort.take_samples(TRAINING), prepare=False)
    test, outcome = cohort.take_samples(TEST).observed()
    found = model.predict(test)
    own = found["genetic_score"].to_numpy()
    fit = outcome.fit(np.column_stack([own, found["score"].to_numpy() - own]))
    # From one cohort of cases and controls to the next, the slope varies by 0.07.
    assert fit.weights == pytest.approx([1, 1], abs=0.2)
    assert np.corrcoef(own, genetic[TEST])[0, 1] > 0.75
    if kind != "survival":
        assert abs(outcome.gradient_and_weights(found["score"].to_numpy())[0].mean()) < 0.05


@pytest.mark.parametrize("causal", [5, 500])
def test_heritability_and_polygenicity_follow_the_truth(causal):
    people, _, trait = population(3000, causal=causal)
    model = QUICK.fit(measured(people, trait), prepare=False)
    low, high = model.heritability_interval
    assert model.converged and 0.44 < low < model.heritability < high < 0.56
    assert (model.polygenicity > 0.1) == (causal == 500)
    again = gp.Model.from_bytes(model.to_bytes())
    assert again.heritability_interval == [low, high] and again.chains.equals(model.chains)
    assert len(again.plot().axes[0].containers) == 4


def test_noise_has_no_heritability():
    people, _, trait = population(3000, h2=0.0)
    assert QUICK.fit(measured(people, trait), prepare=False).heritability < 0.02


def test_a_prevalence_gives_the_heritability_of_the_liability():
    people, _, liability = population()
    is_case = liability > np.quantile(liability, 0.85)
    sampled = measured(people, is_case).filter_samples(is_case | (np.arange(9000) % 3 == 0))
    model = replace(QUICK, prevalence=0.15).fit(sampled, prepare=False)
    assert model.heritability_scale == "liability"
    assert model.heritability == pytest.approx(0.5, abs=0.07)
    with pytest.raises(gp.InputError, match="needs cases and controls"):
        replace(QUICK, prevalence=0.15).fit(measured(people, liability), prepare=False)


def test_a_covariate_keeps_what_it_explains():
    people, _, noise = population(3000, h2=0.0)
    proxy = people.to_numpy()[:, ::10].sum(axis=1) / 7
    cohort = measured(people, noise + proxy)
    adjusted = cohort.with_covariates(cohort.samples.select("sample_id", proxy=proxy))
    assert QUICK.fit(cohort, prepare=False).heritability > 0.3
    assert QUICK.fit(adjusted, prepare=False).heritability < 0.02


def test_dosages_and_missing_calls_are_fitted_and_constant_variants_get_no_weight():
    people, genetic, trait = population()
    counts = people.to_numpy()[TRAINING]
    counts[np.random.default_rng(0).random(counts.shape) < 0.05] = -1
    counts[:, 0], counts[:, 1] = 2, -1
    calls = gp.Cohort.from_numpy(counts, outcome=trait[TRAINING], variants=people.variants)
    for cohort in calls, blurred(calls.take_variants(np.arange(1, 1000))):
        model = QUICK.fit(cohort, prepare=False)
        assert set(model.variants["variant_id"]) == set(people.variants["variant_id"][2:])
        scores = model.predict(people.take_samples(TEST))["score"]
        assert np.corrcoef(scores, genetic[TEST])[0, 1] > 0.9


def test_a_seed_gives_one_result_at_any_thread_count():
    people, _, trait = population(3000)
    cohort, method = measured(people, trait), gp.BayesianRegression(sweeps=30)
    one, three = (method.fit(cohort, threads=threads, prepare=False) for threads in (1, 3))
    assert one.variants.equals(three.variants) and one.chains.equals(three.chains)
    assert not one.variants.equals(replace(method, seed=1).fit(cohort, prepare=False).variants)


def test_fits_that_share_passes_give_what_each_gives_alone_and_see_no_other_outcome():
    people, genetic, trait = population(3000)
    whole, fold = measured(people, trait), np.arange(3000) % 4
    method = replace(gp.BayesianRegression().for_study(whole)[0], sweeps=60)
    parts = [fold != 0, fold > 1, fold == 3]

    def fits(cohort, chosen):
        subsets = [cohort.filter_samples(part).take_variants(np.arange(3, 1000)) for part in chosen]
        return method._fit_each([Training.of(subset, whole=cohort) for subset in subsets])

    changed = measured(people, np.where(fold == 0, -trait, trait))
    for part, together in zip(parts, fits(whole, parts), strict=True):
        [alone] = fits(changed, [part])
        assert np.array_equal(together.scorer.contributions, alone.scorer.contributions)
        scores = people.to_numpy()[:, 3 + together.variants] @ together.columns["weight"]
        assert np.corrcoef(scores[~part], genetic[~part])[0, 1] > 0.8


def test_chains_that_disagree_say_so():
    people, _, trait = population(3000, causal=500)
    few = measured(people, trait).take_samples(np.arange(100))
    with pytest.warns(gp.GenoprofileWarning, match="have not converged"):
        model = gp.BayesianRegression(sweeps=6).fit(few, prepare=False)
    assert not model.converged and model.chains.filter(pl.col("chain") == 1).height == 6


@pytest.mark.parametrize(
    "options", [{"chains": 9}, {"sweeps": 2}, {"prevalence": 1}, {"sample_size": 1000}]
)
def test_faulty_options_are_refused_by_name(options):
    with pytest.raises(gp.InputError, match=next(iter(options))):
        gp.BayesianRegression(**options)
