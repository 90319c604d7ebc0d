from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

import genoprofile as gp
from cohorts import additive_cohort, random_counts
from reference import forest as reference


def in_cohort_order(model, cohort, column="importance"):
    joined = cohort.variants.join(model.variants, on="variant_id", maintain_order="left")
    return joined[column].to_numpy()


def test_importances_match_a_plain_forest():
    cohort = additive_cohort(120, 9, causal=2, effect=1.2)
    plain = reference.importances(cohort.to_numpy(), cohort.samples["outcome"].to_numpy(), 200, 1)
    for kind, by_tree in zip(["gini", "permutation"], plain, strict=True):
        ours = in_cohort_order(gp.RandomForest(trees=5000, importance=kind).fit(cohort), cohort)
        error = by_tree.std(axis=0) / np.sqrt(len(by_tree))
        assert (np.abs(ours - by_tree.mean(axis=0)) < 4 * error).all()


def test_oob_auc_foretells_the_auc_on_new_people():
    model = gp.RandomForest().fit(additive_cohort(2000))
    result = gp.evaluate(model, additive_cohort(3000, seed=1))
    assert result.auc > 0.68
    assert model.oob_auc == pytest.approx(result.auc, abs=0.04)


@pytest.mark.parametrize("importance", ["gini", "permutation", "corrected"])
def test_one_seed_gives_one_forest_on_any_thread_count(importance):
    age = np.random.default_rng(0).normal(size=300)
    cohort = additive_cohort(300, 700, missing=0.03, covariates={"age": age})
    method = gp.RandomForest(trees=70, importance=importance, seed=5)
    saved = {method.fit(cohort, threads=threads).to_bytes() for threads in (1, 2, 4)}
    assert len(saved) == 1
    assert replace(method, seed=6).fit(cohort).to_bytes() not in saved


def test_the_kind_of_importance_leaves_predictions_unchanged():
    cohort = additive_cohort()
    scores = [
        gp.RandomForest(trees=50, importance=kind).fit(cohort).predict(cohort)["score"]
        for kind in ("gini", "permutation", "corrected")
    ]
    assert scores[0].equals(scores[1]) and scores[0].equals(scores[2])


def test_corrected_importance_does_not_follow_allele_frequency():
    cohort = additive_cohort(300, 1000, causal=0)
    frequency = cohort.to_numpy().mean(axis=0)
    correlation = {
        kind: spearmanr(
            in_cohort_order(gp.RandomForest(importance=kind).fit(cohort, inference=False), cohort),
            frequency,
        ).statistic
        for kind in ("gini", "corrected")
    }
    assert correlation["gini"] > 0.3
    assert abs(correlation["corrected"]) < 3 / np.sqrt(1000)


def test_ancestry_given_as_a_covariate_is_not_credited_to_variants():
    rng = np.random.default_rng(3)
    counts = np.vstack([random_counts(200, 200, seed=seed) for seed in (1, 2)])
    ancestry = np.repeat([0, 1], 200)
    outcome = rng.random(400) < 0.25 + 0.5 * ancestry
    method = gp.RandomForest(trees=200, importance="corrected")

    def discoveries(**extra):
        model = method.fit(gp.Cohort.from_numpy(counts, outcome=outcome, **extra))
        return (model.variants["q_value"] < 0.05).sum()

    assert discoveries() > 3
    assert discoveries(covariates={"pc1": ancestry + rng.normal(0, 0.05, 400)}) == 0


def test_a_covariate_is_a_candidate_among_thousands_of_variants():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 600)
    outcome = age + rng.normal(0, 5, 600) > 50
    covariates = {f"noise{index}": rng.normal(size=600) for index in range(35)} | {"age": age}
    cohort = gp.Cohort.from_numpy(random_counts(600, 3000), outcome=outcome, covariates=covariates)
    model = gp.RandomForest(trees=100).fit(cohort)
    assert model.oob_auc > 0.88
    assert model.covariate_importance.sort("importance")["term"][-1] == "age"


def test_missing_calls_count_as_the_training_mode():
    cohort = additive_cohort(missing=0.1)
    counts = cohort.to_numpy()
    modes = [np.bincount(column[column >= 0]).argmax() for column in counts.T]
    filled = gp.Cohort.from_numpy(np.where(counts < 0, modes, counts))
    filled = replace(cohort, genotypes=filled.genotypes)
    model = gp.RandomForest(trees=40).fit(cohort)
    assert model.predict(cohort).equals(gp.RandomForest(trees=40).fit(filled).predict(filled))
    assert model.predict(cohort).equals(model.predict(filled))


def test_constant_and_uncalled_variants_have_no_importance():
    counts = np.column_stack([np.ones(40), np.full(40, -1)])
    model = gp.AUCRF(trees=50).fit(gp.Cohort.from_numpy(counts, outcome=np.arange(40) % 2))
    assert model.ranking["importance"].to_list() == [0, 0]
    assert model.selection_oob_auc == 0.5


def test_duplicates_in_one_group_do_not_inflate_the_oob_auc():
    single = additive_cohort(150, 100, causal=0)
    twice = gp.Cohort.from_numpy(
        np.tile(single.to_numpy(), (2, 1)), outcome=np.tile(single.samples["outcome"], 2)
    )
    assert gp.RandomForest().fit(twice).oob_auc > 0.95
    assert gp.RandomForest().fit(replace(twice, groups=np.tile(np.arange(150), 2))).oob_auc < 0.62


def test_limits_on_depth_and_leaves():
    cohort = additive_cohort(400)

    def sizes(**options):
        return gp.RandomForest(trees=20, **options).fit(cohort).scorer.trees.columns()[0]

    assert set(sizes(max_depth=1)) == {3}
    assert max(sizes(min_leaf=50)) <= 2 * 8 - 1 < min(sizes())


@pytest.mark.parametrize(
    "options",
    [
        {"trees": 0},
        {"trees": 2.5},
        {"trees": 10**12},
        {"importance": "mdg"},
        {"mtry": 61},
        {"seed": -1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(gp.InputError, match=next(iter(options))):
        gp.RandomForest(**options).fit(additive_cohort())


def test_stability_is_high_for_true_variants_alone():
    result = gp.RandomForest(trees=100).stability(
        additive_cohort(1000, 200), repeats=5, top=[4, 20]
    )
    assert result.overlap["overlap"][0] == 1 > result.overlap["overlap"][1]
    assert set(result.ranks["variant_id"][:4]) == {f"variant{i}" for i in range(1, 5)}
    assert result.ranks.select(pl.col("ranks").list.mean() == pl.col("mean_rank")).to_series().all()


def test_relatives_give_no_false_discoveries():
    family, forest = np.arange(240) // 4, gp.RandomForest(trees=100, importance="corrected")
    found = 0
    for seed in range(8):
        counts = random_counts(60, 100, seed=seed)[family]
        sibs = replace(gp.Cohort.from_numpy(counts, outcome=family < 30), groups=family)
        found += forest.fit(sibs).variants["q_value"].min() < 0.05
    assert found <= 2
