from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import genoprofile as gp
from cohorts import KINDS, additive_cohort, random_counts, trait_cohort

FOREST = gp.RandomForest(trees=40)


def test_the_auc_is_the_mean_over_folds():
    cohort = additive_cohort()
    result = gp.cross_validate(FOREST, cohort, folds=4, repeats=2)
    tests = result.predictions.partition_by("repeat", "fold")
    assert len(tests) == 8
    assert result.auc == pytest.approx(
        np.mean([roc_auc_score(t["outcome"], t["score"]) for t in tests])
    )
    assert result.auc_interval[0] < result.auc < result.auc_interval[1]
    assert result.predictions.filter(repeat=2)["sample_id"].equals(cohort.samples["sample_id"])
    assert (result.covariate_auc, result.gain, result.gain_interval) == (None, None, None)
    with ThreadPoolExecutor(3) as executor:
        again = gp.cross_validate(FOREST, cohort, folds=4, repeats=2, executor=executor)
    assert again.predictions.equals(result.predictions)


def test_a_folds_own_outcomes_have_no_part_in_its_scores():
    cohort = additive_cohort(200, 40)
    result = gp.cross_validate(gp.AUCRF(trees=20), cohort, prepare=False)
    is_first = (result.predictions["fold"] == 1).to_numpy()
    model = gp.AUCRF(trees=20).fit(cohort.filter_samples(~is_first), prepare=False)
    scores = model.predict(cohort.filter_samples(is_first))["score"]
    assert scores.equals(result.predictions.filter(fold=1)["score"])


def test_covariates_alone_give_no_gain():
    cohort = additive_cohort(800, causal=0)
    marker = cohort.samples["outcome"].to_numpy() + np.random.default_rng(5).normal(size=800)
    cohort = cohort.with_covariates(cohort.samples.select("sample_id", marker=marker))
    result = gp.cross_validate(FOREST, cohort)
    assert result.covariate_auc == pytest.approx(0.76, abs=0.05)
    assert result.gain == pytest.approx(result.auc - result.covariate_auc)
    assert result.gain_interval[0] < 0


def test_unknown_outcomes_are_left_out_and_counted():
    cohort = additive_cohort()
    outcome = pl.when(pl.int_range(pl.len()) >= 100).then("outcome").alias("outcome")
    cohort = replace(cohort, samples=cohort.samples.with_columns(outcome))
    assert "100 with an unknown outcome" in repr(FOREST.fit(cohort))
    assert len(gp.cross_validate(FOREST, cohort).predictions) == 500


@pytest.mark.filterwarnings("ignore:The cohort covers")
def test_one_training_person_is_found_despite_missing_calls_and_absent_variants():
    cohort = additive_cohort(600, 1000)
    model = gp.Model.from_bytes(FOREST.fit(cohort.filter_samples(np.arange(600) < 400)).to_bytes())
    rng, counts = np.random.default_rng(0), cohort.to_numpy()
    counts[rng.random(counts.shape) < 0.02] = -1
    again = replace(cohort, genotypes=gp.Cohort.from_numpy(counts).genotypes)
    again = again.filter_variants(rng.random(1000) < 0.9).filter_samples(np.arange(600) >= 399)
    with pytest.raises(gp.InputError, match=r"1 of these 201 people .*'sample400'"):
        gp.evaluate(model, again)


def test_shared_ids_are_refused_when_too_few_variants_are_left_to_compare():
    cohort = additive_cohort(600, 1000)
    model = gp.AUCRF(trees=30, jump_to=10, drop=0.5).fit(
        cohort.filter_samples(np.arange(600) < 400)
    )
    narrow = cohort.filter_variants(
        pl.col("variant_id").is_in(model.variants["variant_id"].to_list())
    )
    assert gp.evaluate(model, narrow.filter_samples(np.arange(600) >= 400)).auc > 0.5
    with pytest.raises(gp.InputError, match="check_overlap"):
        gp.evaluate(model, narrow)


def test_a_curved_covariate_is_in_the_baseline():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 800)
    outcome = rng.logistic(size=800) < 1.5 * ((age - 50) ** 2 / 100 - 1)
    cohort = gp.Cohort.from_numpy(
        random_counts(800, 10), outcome=outcome, covariates=pl.DataFrame({"age": age})
    )
    for method in gp.RandomForest(trees=50), gp.PenalizedRegression():
        result = gp.cross_validate(method, cohort)
        assert result.covariate_auc > 0.75
        assert -0.08 < result.gain < 0.01


@pytest.mark.parametrize("given", [np.zeros((5, 5)), "study.bed"])
def test_only_a_cohort_is_validated(given):
    method = gp.RandomForest(trees=5)
    with pytest.raises(gp.InputError, match="needs a Cohort"):
        gp.cross_validate(method, given)
    with pytest.raises(gp.InputError, match="needs a Cohort"):
        gp.evaluate(method.fit(additive_cohort()), given)


def test_family_ids_keep_relatives_in_one_fold(tmp_path):
    family = np.arange(400) // 4
    people = pl.DataFrame({"sample_id": np.arange(400), "family_id": family + 1}).cast(pl.String)
    sibs = gp.Cohort.from_numpy(random_counts(100, 80)[family], outcome=family < 50, samples=people)
    for cohort in sibs, gp.read(sibs.write_bed(tmp_path / "sibs")):
        low, high = gp.cross_validate(gp.RandomForest(trees=30), cohort).auc_interval
        assert low < 0.5 < high
    assert (
        gp.cross_validate(gp.RandomForest(trees=30), sibs.with_groups(None), prepare=False).auc
        > 0.95
    )


def test_a_family_id_that_names_a_population_makes_no_group():
    people = pl.DataFrame({"sample_id": np.arange(400), "family_id": np.arange(400) % 8})
    assert (
        gp.Cohort.from_numpy(random_counts(400, 3), samples=people.cast(pl.String)).groups is None
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_signal_is_found_and_noise_gives_chance_for_every_outcome(kind):
    method = gp.PenalizedRegression()
    real, noise = (gp.cross_validate(method, trait_cohort(kind, causal=n)) for n in (4, 0))
    chance = 0 if kind == "quantitative" else 0.5
    assert real.signal
    assert real.interval[0] > chance
    power = 2 if real.metric == "r2" else 1  # correlations are averaged, and then squared
    assert real.value == pytest.approx((real.folds[real.metric] ** (1 / power)).mean() ** power)
    assert not noise.signal
    assert noise.interval[0] <= chance <= noise.interval[1]


def test_a_stack_of_forests_can_be_cross_validated():
    stack = gp.Stack([gp.RandomForest(trees=20)], folds=3)
    assert gp.cross_validate(stack, additive_cohort(400, 20, effect=1.2), folds=3).auc > 0.7
