"""Scores from an outside GWAS: the Bayesian sampler, its checks, and overlap with the cohort."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import KINDS, with_trait
from genoprofile.methods.polygenic.outside import shares_noise
from polygenic_traits import gwas, population

STUDY, REFERENCE, TEST = np.arange(6000), np.arange(6000, 6500), np.arange(6500, 9000)
METHODS = [partial(gp.BayesianRegression, sweeps=60), gp.ClumpThreshold]
BETA, SE, ROW = pl.col("beta"), pl.col("se"), pl.int_range(pl.len())


@cache
def results():
    people, _, trait = population()
    return gwas(people.take_samples(STUDY), trait[STUDY])


def fit(table, reference=None, **options):
    method = gp.BayesianRegression(summary_statistics=table, sweeps=90, **options)
    return method.fit(reference or population()[0].take_samples(REFERENCE))


def accuracy(model):
    people, genetic, _ = population()
    return np.corrcoef(model.predict(people.take_samples(TEST))["score"], genetic[TEST])[0, 1] ** 2


def dropped(model):
    return dict(
        model.checked_variants.filter(pl.col("check") != "kept")["variant_id", "check"].rows()
    )


def test_a_reference_without_outcomes_gives_weights_in_the_units_of_the_gwas():
    people, genetic, _ = population()
    model = fit(results().with_columns(BETA * 7, SE * 7))
    scores = model.predict(people.take_samples(TEST))["score"].to_numpy()
    assert accuracy(model) > 0.92 and not dropped(model) and model.converged
    assert np.polyfit(scores, 7 * genetic[TEST], 1)[0] == pytest.approx(1, abs=0.06)
    assert model.heritability == pytest.approx(0.5, abs=0.05)
    assert gp.Model.from_bytes(model.to_bytes()).plot(3).axes[0].get_xlabel() == "expected z"


def test_a_seed_gives_one_result_at_any_thread_count_and_in_any_order_of_variants():
    reference = population()[0].take_samples(REFERENCE)
    method = gp.BayesianRegression(summary_statistics=results(), sweeps=30)
    shuffled = reference.take_variants(np.random.default_rng(0).permutation(1000))
    one, other = method.fit(reference, threads=1), method.fit(shuffled, threads=3)
    assert one.variants.sort("pos").equals(other.variants.sort("pos"))


def test_z_scores_alone_will_do_and_so_will_no_sample_size():
    assert accuracy(fit(results().with_columns(z=BETA / SE).drop("beta", "se"))) > 0.92
    unsized = fit(results().drop("n"))
    assert accuracy(unsized) > 0.9 and unsized.heritability is None
    assert fit(results().drop("n"), sample_size=6000).variants.equals(fit(results()).variants)


def test_linear_effects_log_odds_and_case_counts_give_one_liability_heritability():
    people, _, liability = population()
    is_case = liability[STUDY] > np.quantile(liability, 0.8)
    linear = gwas(people.take_samples(STUDY), is_case)
    log_odds = linear.with_columns(BETA / 0.16, SE / 0.16)
    counted = log_odds.drop("n").with_columns(n_cases=1200, n_controls=4800)
    ratios = log_odds.drop("n", "beta").with_columns(odds_ratio=log_odds["beta"].exp())
    found = [
        fit(table, prevalence=0.2).heritability for table in (linear, log_odds, counted, ratios)
    ]
    assert found == pytest.approx([0.5] * 4, abs=0.08) and np.ptp(found) < 0.04
    with pytest.raises(gp.InputError, match="cases and controls"):
        fit(results(), prevalence=0.2)


def test_each_kind_of_faulty_row_is_dropped_and_counted():
    reference, table = population()[0].take_samples(REFERENCE), results()
    strongest, ids = (table["beta"] / table["se"]).abs().arg_max(), table["variant_id"]
    frequency = reference.genotypes.moments().frequencies
    frequency[3] += 0.5 - (frequency[3] > 0.5)
    faulty = table.with_columns(
        pl.when(strongest == ROW).then(-BETA).otherwise(BETA),
        se=pl.when(ROW == 4).then(SE * 3).otherwise(SE),
        n=pl.when(ROW == 2).then(500).otherwise("n"),
        info=pl.when(ROW == 1).then(0.1).otherwise(1.0),
        effect_allele_frequency=frequency,
    )
    model = fit(faulty, reference.take_variants(np.arange(1, 1000)))
    assert dropped(model) == {
        ids[1]: "poorly imputed",
        ids[2]: "tested in few people",
        ids[3]: "frequency differs",
        ids[4]: "standard deviation differs",
        ids[strongest]: "contradicted by neighbours",
    }
    assert model.checks["variants"].to_list() == [1, 0, 1, 1, 1, 1, 1, 994]
    assert not set(dropped(model)) & set(model.variants["variant_id"]) and accuracy(model) > 0.9


@pytest.mark.parametrize("variant", range(0, 1000, 250))
def test_a_causal_variant_far_beyond_its_neighbours_is_kept(variant):
    people, _, noise = population(h2=0.0)
    trait = noise + 1.5 * people.to_numpy()[:, variant]
    model = fit(gwas(people.take_samples(STUDY), trait[STUDY]))
    assert not dropped(model)
    assert model.variants["variant_id"][0] == people.variants["variant_id"][variant]


def test_flipped_alleles_and_uneven_sample_sizes_cost_little():
    (people, _, trait), rng = population(), np.random.default_rng(0)
    is_tested = rng.random((10, 1000)).argsort(axis=0) < rng.integers(5, 11, 1000)
    table = gwas(people.take_samples(STUDY), trait[STUDY], is_tested[STUDY % 10])
    model = fit(table.with_columns(BETA * np.where(rng.random(1000) < 0.01, -1, 1)))
    assert accuracy(model) > 0.85 and model.heritability == pytest.approx(0.5, abs=0.1)


def test_chains_that_diverge_under_foreign_ld_start_again_and_leave_bounded_weights():
    people, genetic, _ = population()
    # This reference lacks up to half the haplotypes of each block, so its LD is far off.
    counts = people.to_numpy()[6000:]
    blocks = [
        b[b[:, 0] == 0][np.arange(3000) % (b[:, 0] == 0).sum()] for b in np.split(counts, 50, 1)
    ]
    foreign = gp.Cohort.from_numpy(np.hstack(blocks), variants=people.variants)
    with pytest.warns(gp.GenoprofileWarning, match="of one ancestry"):
        model = fit(gwas(people, genetic).with_columns(SE / 5, pl.col("n") * 25), foreign)
    assert model.shrunk_blocks and "diverged" in str(model)
    assert accuracy(model) > 0.4 and model.variants["weight"].abs().max() < 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
def test_outcomes_calibrate_the_score_of_an_independent_gwas(method, kind):
    people, genetic, _ = population()
    cohort = with_trait(people, 1.4 * genetic, kind)
    method = method(summary_statistics=results().with_columns(BETA * 30, SE * 30))
    known, outcome = cohort.take_samples(TEST).observed()
    scores = method.fit(known, prepare=False).predict(known)["score"].to_numpy()
    found = outcome.fit(scores[:, None])
    assert [found.intercept, *found.weights] == pytest.approx([0, 1], abs=1e-3)
    assert np.corrcoef(scores, genetic[TEST])[0, 1] > 0.8


@pytest.mark.parametrize("h2", [0.0, 0.5])
@pytest.mark.parametrize("method", METHODS)
def test_a_gwas_of_the_cohort_itself_gives_a_model_but_no_held_out_figure(method, h2):
    people, _, trait = population(3000, h2=h2)
    method = method(summary_statistics=gwas(people.take_samples(STUDY[:1500]), trait[:1500]))
    cohort = replace(people, samples=people.samples.with_columns(outcome=trait))
    inside = cohort.take_samples(np.arange(1200))
    for door in (
        lambda: gp.cross_validate(method, inside, repeats=1),
        lambda: gp.Stack([method]).fit(inside),
        lambda: gp.profile(inside, methods=[method]),
    ):
        with pytest.raises(gp.InputError, match="these very people"):
            door()
    with pytest.warns(gp.GenoprofileWarning, match="these very people"):
        model = method.fit(inside)
    with pytest.raises(gp.InputError, match="train"):
        gp.evaluate(model, inside)
    found = gp.evaluate(model, cohort.take_samples(np.arange(1500, 3000)))
    assert found.value == pytest.approx(0.7 * h2, abs=0.12)


@pytest.mark.parametrize("excess", [0, 0.3, 1, 10])
def test_separate_studies_share_no_noise_however_polygenic_the_trait(excess):
    rng = np.random.default_rng(0)
    for _ in range(20):
        effects, own, other = rng.normal(size=(3, 2000)).repeat(5, axis=1)
        own, other = own + excess**0.5 * effects / 2, other + excess**0.5 * effects
        assert not shares_noise(own, other)
        assert not shares_noise(own, other / min(1 + excess, 2) ** 0.5)


def test_a_cohort_that_is_a_twentieth_of_its_gwas_is_noticed():
    effects, own, rest = np.random.default_rng(0).normal(size=(3, 50_000))
    noise = 0.05**0.5 * own + 0.95**0.5 * rest
    assert shares_noise(own, noise) and shares_noise(
        own + 0.025**0.5 * effects, noise + 0.5**0.5 * effects
    )


def test_too_small_a_reference_and_a_threshold_without_outcomes_are_refused():
    people = population()[0]
    with pytest.raises(gp.InputError, match="at least 20 people"):
        fit(results(), people.take_samples(np.arange(10)))
    with pytest.raises(gp.InputError, match="Give a threshold"):
        gp.ClumpThreshold(summary_statistics=results()).fit(people)
    model = gp.ClumpThreshold(summary_statistics=results(), threshold=1e-4).fit(people)
    assert model.variants["weight"].equals(model.variants["beta"]) and accuracy(model) > 0.6
