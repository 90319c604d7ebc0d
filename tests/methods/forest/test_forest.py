from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

import genoprofile as gp
from cohorts import (
    KINDS,
    additive_cohort,
    blurred,
    random_counts,
    trait_cohort,
    with_positions,
    with_trait,
)
from genoprofile.outcomes.roc import auc
from interacting import awkward_counts, cohort_of, parity_cohort
from reference import forest as reference


def in_cohort_order(model, cohort, column="importance"):
    joined = cohort.variants.join(model.variants, on="variant_id", maintain_order="left")
    return joined[column].to_numpy()


@pytest.mark.parametrize("kind", ["binary", "quantitative"])
def test_importances_match_a_plain_forest(kind):
    cohort = trait_cohort(kind, 100 if kind == "binary" else 200, 9, causal=2, effect=1.2)
    plain = reference.importances(cohort.to_numpy(), cohort.samples["outcome"].to_numpy(), 100, 1)
    for name, by_tree in zip(["gini", "permutation"], plain, strict=True):
        model = gp.RandomForest(trees=2000, importance=name).fit(cohort, prepare=False)
        error = by_tree.std(axis=0) / np.sqrt(len(by_tree))
        assert (np.abs(in_cohort_order(model, cohort) - by_tree.mean(axis=0)) < 4 * error).all()


@pytest.mark.parametrize("kind", ["quantitative", "survival"])
def test_scores_are_on_the_outcomes_scale_and_out_of_bag_foretells_them(kind):
    def drawn(people, seed):
        age = np.random.default_rng(seed).normal(size=people)
        cohort = additive_cohort(people, 30, seed=seed, covariates={"age": age})
        truth = 0.5 * cohort.to_numpy()[:, :4].sum(axis=1) + 0.7 * age - 1.6
        return with_trait(cohort, truth, kind, seed=seed), truth

    model, (new, truth) = gp.RandomForest(trees=150).fit(drawn(1500, 0)[0]), drawn(3000, 1)
    scores, outcome = gp.Model.from_bytes(model.to_bytes()).predict(new)["score"], new.observed()[1]
    assert scores.equals(model.predict(new)["score"])
    assert outcome.fit(scores.to_numpy()[:, None]).weights[0] == pytest.approx(1, abs=0.12)
    reached = outcome.measure(scores.to_numpy()).value
    assert reached > outcome.measure(truth).value - 0.04
    assert model.details[f"oob_{outcome.metric}"] == pytest.approx(reached, abs=0.05)
    assert not {"r2", "c_index", "oob_auc"} & model.details.keys()


@pytest.mark.parametrize("kind", ["quantitative", "survival"])
@pytest.mark.parametrize("importance", ["gini", "permutation", "corrected"])
def test_each_importance_ranks_the_causal_variants_first(kind, importance):
    model = gp.RandomForest(trees=100, importance=importance).fit(trait_cohort(kind), prepare=False)
    assert set(model.variants["variant_id"][:4]) == {f"variant{i}" for i in range(1, 5)}
    if importance == "corrected":
        assert model.variants["q_value"][:4].max() < 0.05 < model.variants["q_value"][5:].min()


def test_a_traits_units_and_one_wild_value_do_not_matter():
    cohort, method = trait_cohort("quantitative"), gp.RandomForest(trees=60)
    trait = cohort.samples["outcome"].to_numpy()

    def scores(values):
        changed = replace(cohort, samples=cohort.samples.with_columns(outcome=values))
        return method.fit(changed, prepare=False).predict(trait_cohort("binary", seed=1))["score"]

    assert scores(170 + 1000 * trait).to_numpy() == pytest.approx(170 + 1000 * scores(trait), abs=1)
    assert np.corrcoef(scores(np.r_[30, trait[1:]]), scores(trait))[0, 1] > 0.85


def test_dosages_are_taken_as_their_likeliest_calls():
    cohort, method = blurred(additive_cohort(), noise=0.1), gp.RandomForest(trees=20)
    called = replace(cohort, genotypes=gp.Cohort.from_numpy(cohort.to_numpy()).genotypes)
    scores = [method.fit(one, prepare=False).predict(one)["score"] for one in (cohort, called)]
    assert cohort.has_dosages and scores[0].equals(scores[1])


@pytest.mark.parametrize("kind", KINDS)
def test_a_delivered_forest_forgets_its_people_and_keeps_its_accuracy(kind):
    cohort, is_trained = trait_cohort(kind, 3600, effect=0.6), np.arange(3600) < 600
    trained, new = cohort.filter_samples(is_trained), cohort.filter_samples(~is_trained)
    method, outcome = gp.RandomForest(trees=150, min_leaf=1), new.observed()[1]
    bare, delivered = (method.fit(trained, prepare=prepare) for prepare in (False, True))

    def membership(model):
        """How well closeness to their own outcome tells training people from strangers."""
        closeness = []
        for cohort in trained, new:
            scores = model.predict(cohort)["score"].to_numpy()
            closeness.append(
                (scores - scores.mean())
                * cohort.observed()[1].residuals(np.empty((len(scores), 0)))
            )
        return auc(np.concatenate(closeness), is_trained)

    assert membership(bare) > 0.7 and membership(delivered) < 0.62
    before, after = (model.predict(new)["score"].to_numpy() for model in (bare, delivered))
    assert outcome.measure(after).value > outcome.measure(before).value - 0.005
    assert (after.mean(), after.std()) == pytest.approx((before.mean(), before.std()), abs=0.06)
    assert "training people" in bare.scorer.disclosure
    assert gp.Model.from_bytes(delivered.to_bytes()).scorer.disclosure is None


def test_a_regrown_forest_keeps_an_interaction():
    model = gp.AUCRF(trees=100).fit(parity_cohort(800, 8, [2, 5]), inference=False)
    assert model.scorer.is_regrown
    assert gp.evaluate(model, parity_cohort(2000, 8, [2, 5], seed=1)).auc > 0.74


def test_a_forest_too_wide_to_regrow_says_what_it_discloses(monkeypatch):
    monkeypatch.setattr("genoprofile.methods.forest.regrowing.MOST_CALLS", 1000)
    assert gp.RandomForest(trees=5).fit(additive_cohort()).scorer.disclosure


def test_oob_auc_foretells_the_auc_on_new_people():
    model = gp.RandomForest().fit(additive_cohort(2000), prepare=False)
    result = gp.evaluate(model, additive_cohort(3000, seed=1))
    assert result.auc > 0.68
    assert model.oob_auc == pytest.approx(result.auc, abs=0.04)


@pytest.mark.parametrize(
    ("importance", "kind"), [*zip(["gini", "permutation", "corrected"], KINDS, strict=True)]
)
def test_one_seed_gives_one_forest_on_any_thread_count(importance, kind):
    age = np.random.default_rng(0).normal(size=300)
    cohort = trait_cohort(kind, 300, 700, missing=0.03, covariates={"age": age})
    method = gp.RandomForest(trees=30, importance=importance, null_forests=3, seed=5)
    saved = {method.fit(cohort, threads=threads).to_bytes() for threads in (1, 2, 4)}
    assert len(saved) == 1
    assert replace(method, seed=6).fit(cohort).to_bytes() not in saved


def test_the_kind_of_importance_leaves_predictions_unchanged():
    cohort = additive_cohort()
    scores = [
        gp.RandomForest(trees=50, importance=kind)
        .fit(cohort, inference=False)
        .predict(cohort)["score"]
        for kind in ("gini", "permutation", "corrected")
    ]
    assert scores[0].equals(scores[1]) and scores[0].equals(scores[2])


def test_corrected_importance_does_not_follow_allele_frequency():
    cohort = additive_cohort(300, 1000, causal=0)
    frequency = cohort.to_numpy().mean(axis=0)
    correlation = {
        kind: spearmanr(
            in_cohort_order(
                gp.RandomForest(importance=kind).fit(cohort, inference=False, prepare=False), cohort
            ),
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
    method = gp.RandomForest(trees=100, importance="corrected", null_forests=11)

    def discoveries(**extra):
        model = method.fit(gp.Cohort.from_numpy(counts, outcome=outcome, **extra), prepare=False)
        return (model.variants["q_value"] < 0.05).sum()

    assert discoveries() > 3
    assert discoveries(covariates={"pc1": ancestry + rng.normal(0, 0.05, 400)}) == 0


def test_a_covariate_is_a_candidate_among_thousands_of_variants():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 600)
    outcome = age + rng.normal(0, 5, 600) > 50
    covariates = {f"noise{index}": rng.normal(size=600) for index in range(35)} | {"age": age}
    cohort = gp.Cohort.from_numpy(random_counts(600, 3000), outcome=outcome, covariates=covariates)
    model = gp.RandomForest(trees=100).fit(cohort, prepare=False)
    assert model.oob_auc > 0.88
    assert model.covariate_importance.sort("importance")["term"][-1] == "age"


@pytest.mark.parametrize(("causal", "low", "high"), [(0, 0.45, 0.55), (4, 0.6, 0.8)])
def test_missing_calls_that_follow_the_outcome_carry_no_information(causal, low, high):
    def drawn(people, seed):
        cohort = additive_cohort(people, 400, causal=causal, seed=seed)
        counts, is_case = cohort.to_numpy(), cohort.samples["outcome"].to_numpy()
        counts[:, 4:] = random_counts(people, 396, seed=seed, maf=(0.2, 0.2))
        rates = np.where(is_case, 0.2, 0.01)[:, None]
        counts[np.random.default_rng([seed, 9]).random(counts.shape) < rates] = -1
        return gp.Cohort.from_numpy(counts, outcome=is_case)

    model, new = gp.RandomForest().fit(drawn(600, 0), prepare=False), drawn(2000, 1)
    scores = model.scorer.score(new.genotypes.take_variants(rows_of(model)), np.empty((2000, 0)), 1)
    assert low < auc(scores.score, new.samples["outcome"].to_numpy()) < high
    assert low - 0.03 < model.oob_auc < high + 0.03


def rows_of(model):
    return model.variants["variant_id"].str.strip_prefix("variant").cast(int).to_numpy() - 1


def test_a_missing_call_scores_as_the_genotypes_do_on_average():
    cohort = additive_cohort(1000, 6, causal=1, effect=2)
    model = gp.RandomForest(trees=2000).fit(cohort, prepare=False)
    people = np.ones((4, 6), dtype=np.int8)
    people[:, 0] = [0, 1, 2, -1]
    scores = model.predict(with_positions(gp.Cohort.from_numpy(people)), min_coverage=0)["score"]
    shares = np.bincount(cohort.to_numpy()[:, 0]) / 1000
    assert scores[2] - scores[0] > 0.3
    assert scores[3] == pytest.approx(shares @ scores[:3].to_numpy(), abs=0.025)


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
    assert gp.RandomForest().fit(twice, prepare=False).oob_auc > 0.95
    grouped = replace(twice, groups=np.tile(np.arange(150), 2))
    assert gp.RandomForest().fit(grouped, prepare=False).oob_auc < 0.62


def test_limits_on_depth_and_leaves():
    cohort = additive_cohort(400)

    def sizes(**options):
        model = gp.RandomForest(trees=20, **options).fit(cohort, prepare=False)
        return model.scorer.trees.columns()["sizes"]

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
        {"leaves": "mean"},
        {"working_set": 0},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(gp.InputError, match=next(iter(options))):
        gp.RandomForest(**options).fit(additive_cohort())


def test_every_variant_can_be_a_candidate_when_the_recipe_drops_one():
    model = gp.RandomForest(trees=5, mtry=9).fit(cohort_of(*awkward_counts()))
    assert len(model.variants) == 8


def test_only_cases_and_controls_can_be_balanced():
    with pytest.raises(gp.InputError, match="not a survival outcome"):
        gp.RandomForest(balanced=True).fit(trait_cohort("survival"))


def test_stability_is_high_for_true_variants_alone():
    result = gp.RandomForest(trees=100).stability(
        additive_cohort(1000, 200), repeats=5, top=[4, 20]
    )
    assert result.overlap["overlap"][0] == 1 > result.overlap["overlap"][1]
    assert set(result.ranks["variant_id"][:4]) == {f"variant{i}" for i in range(1, 5)}
    assert result.ranks.select(pl.col("ranks").list.mean() == pl.col("mean_rank")).to_series().all()


def test_relatives_give_no_false_discoveries():
    family, forest = np.arange(240) // 4, gp.RandomForest(trees=40, importance="corrected")
    found = 0
    for seed in range(8):
        counts = random_counts(60, 100, seed=seed)[family]
        sibs = replace(gp.Cohort.from_numpy(counts, outcome=family < 30), groups=family)
        found += forest.fit(sibs, prepare=False).variants["q_value"].min() < 0.05
    assert found <= 2
