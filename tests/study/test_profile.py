import json
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import KINDS, additive_cohort, random_counts, trait_cohort, with_positions, with_trait
from genoprofile.methods.base import Cost
from profiled import QUICK, quick_profile


def test_a_real_signal_is_found_and_named(written, cohort):
    study, _ = written
    assert study.signal
    assert 0.72 < study.auc < 0.85
    assert set(study.variants["variant_id"][:4]) == set(cohort.variants["variant_id"][:4])
    assert study.variants["selection_frequency"][:4].to_list() == [1] * 4
    assert set(study.comparison["method"]) == {"Stack", "AUCRF", "ClumpThreshold"}


def test_each_method_has_the_figure_of_plain_cross_validation(written, cohort):
    for method in QUICK:
        alone = gp.cross_validate(method, cohort)
        assert written[0].performances[method.name].auc == pytest.approx(alone.auc)


def test_the_predictions_are_those_of_the_fold_models(written):
    study, _ = written
    for number, model in enumerate(study.fold_models, start=1):
        is_held_out = study.predictions["fold"] == number
        again = gp.evaluate(model, study.cohort.filter_samples(is_held_out)).predictions
        expected = study.predictions.filter(is_held_out)
        np.testing.assert_allclose(again["probability"], expected["probability"])


def test_no_outcome_of_a_fold_reaches_its_scores(written, cohort, monkeypatch):
    study, _ = written
    fold = study.predictions["fold"].to_numpy() - 1
    monkeypatch.setattr("genoprofile.study.profile.assign_folds", lambda *_, **__: fold)
    flipped = cohort.samples.with_columns(pl.col("outcome") ^ pl.Series(fold == 0))
    other = quick_profile(replace(cohort, samples=flipped))
    assert other.predictions.filter(fold=1)["score"].equals(
        study.predictions.filter(fold=1)["score"]
    )


def test_a_pure_interaction_is_named_and_drawn(tmp_path):
    counts = random_counts(600, 20, maf=(0.5, 0.5))
    risk = np.where((counts[:, 3] == 1) ^ (counts[:, 7] == 1), 0.8, 0.2)
    cohort = gp.Cohort.from_numpy(counts, outcome=np.random.default_rng(1).random(600) < risk)
    study = quick_profile(cohort, methods=[gp.OptimalAUC(max_order=2), QUICK[1]], out=tmp_path)
    pair = cohort.variants["variant_id"][[3, 7]].to_list()
    assert study.method == "OptimalAUC"
    assert [row["variant_ids"] for row in study.interacting] == [pair]
    assert sorted(study.variants.filter("significant")["variant_id"]) == sorted(pair)
    assert "The best pair" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_numpy_numbers_serve_as_options(cohort):
    options = {"seed": np.int64(1), "folds": np.int64(3), "prevalence": np.float32(0.25)}
    summary = quick_profile(cohort, methods=QUICK[1], **options).summary()
    assert json.loads(json.dumps(summary))["options"].items() >= options.items()


def test_with_a_prevalence_the_deciles_are_those_of_the_population(cohort):
    study = quick_profile(cohort, methods=QUICK[1], prevalence=0.02)
    assert study.deciles["decile"].to_list() == list(range(1, 11))
    assert study.deciles["observed"].mean() == pytest.approx(0.02, rel=0.1)
    assert study.deciles["predicted"].mean() == pytest.approx(0.02, rel=0.25)


def test_a_method_that_size_rules_out_is_reported(cohort):
    @dataclass(frozen=True, kw_only=True)
    class Slow(gp.RandomForest):
        def for_study(self, cohort):
            return None, "It is too slow."

    study = quick_profile(cohort, methods=[Slow(), "C+T"], folds=3)
    assert study.summary()["notes"] == ["Slow was skipped: It is too slow."]
    assert list(study.models) == ["ClumpThreshold"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"methods": "aucrf,svm"}, "no method 'svm'"),
        ({"folds": 2}, "folds"),
        ({"prevalence": 5}, "prevalence"),
        ({"qc": "no"}, "qc must be"),
        ({"executor": 4}, "executor must be"),
    ],
)
def test_bad_options_are_refused(cohort, options, cause):
    with pytest.raises(gp.InputError, match=cause):
        quick_profile(cohort, **options)


def test_too_few_people_are_refused(cohort):
    with pytest.raises(gp.InputError, match="at least 10 cases"):
        quick_profile(cohort.take_samples(np.arange(15)))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_study_of_another_outcome_finds_its_signal_and_none_in_noise(kind, tmp_path):
    study = quick_profile(trait_cohort(kind, 500, 30), out=tmp_path, folds=3)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert study.signal
    assert summary["metric"] == study.metric == {"quantitative": "r2", "survival": "c_index"}[kind]
    assert (summary["value"], summary["interval"]) == (study.value, list(study.interval))
    assert summary["auc"] is None
    picture = "Kaplan-Meier" if kind == "survival" else "against their held-out score"
    assert picture in (tmp_path / "report.html").read_text(encoding="utf-8")
    noise = quick_profile(trait_cohort(kind, 500, 30, causal=0), folds=3)
    assert not noise.signal
    assert noise.interval[0] <= noise.outcome.chance <= noise.interval[1]


def test_a_final_model_unlike_its_fold_models_is_noticed(written, cohort):
    @dataclass(frozen=True, kw_only=True)
    class Fickle(gp.PenalizedRegression):
        def _fit_each(self, trainings):
            if len(trainings[0].outcome) < 500:
                return super()._fit_each(trainings)
            (fitted,) = super()._fit_each([trainings[0].narrowed(np.arange(3, 40))])
            return [replace(fitted, variants=fitted.variants + 3)]

    with pytest.warns(gp.GenoprofileWarning, match="differ much in their variants"):
        quick_profile(cohort, methods=Fickle(), folds=3)
    assert written[0].variant_agreement > 0.9


@pytest.fixture
def stopping_early(monkeypatch):
    monkeypatch.setattr("genoprofile.study.plan.STOPPING_CORE_SECONDS", 0)


def test_a_method_far_behind_is_dropped_but_one_that_finds_something_else_stays(stopping_early):
    counts = random_counts(2500, 20, maf=(0.5, 0.5))
    additive = 0.5 * (counts[:, :10].sum(axis=1) - 10)
    pair = 1.4 * (((counts[:, 18] == 1) ^ (counts[:, 19] == 1)) - 0.5)
    plain = with_positions(gp.Cohort.from_numpy(counts))
    methods = ["lasso", gp.OptimalAUC(max_order=2, permutations=0), gp.RandomForest(trees=2)]
    study = quick_profile(with_trait(plain, additive + pair, "binary"), methods=methods, folds=4)
    assert set(study.members["method"]) == {"PenalizedRegression", "OptimalAUC"}
    assert "RandomForest (" in study.economies[-1]
    assert "RandomForest" in study.comparison["method"]


def test_dropping_methods_leaks_no_outcome_of_a_fold(stopping_early, cohort, monkeypatch):
    fold = np.arange(500) % 3
    monkeypatch.setattr("genoprofile.study.profile.assign_folds", lambda *_, **__: fold)
    flipped = cohort.samples.with_columns(pl.col("outcome") ^ pl.Series(fold == 0))
    first, second = (
        quick_profile(one, methods=[gp.RandomForest(trees=2), QUICK[1]], folds=3).predictions
        for one in (cohort, replace(cohort, samples=flipped))
    )
    assert first.filter(fold=1)["score"].equals(second.filter(fold=1)["score"])


def test_memory_is_planned_before_any_fit(cohort, monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Huge(gp.RandomForest):
        def cost(self, cohort):
            return Cost(1, 1e15)

    assert (
        "Huge was skipped: It needs" in quick_profile(cohort, methods=[Huge(), "c+t"]).economies[0]
    )
    monkeypatch.delattr("genoprofile.study.profile.controlled")
    with pytest.raises(gp.ResourceError, match="GB of memory"):
        quick_profile(cohort, methods=Huge())


def test_a_published_score_and_a_gwas_are_compared_and_stacked(tmp_path):
    everyone = additive_cohort(6400, 150, causal=100, effect=0.2)
    ours, theirs = (
        everyone.filter_samples((np.arange(6400) < 400) == side) for side in (True, False)
    )
    gp.PenalizedRegression().fit(theirs).write_score(tmp_path / "PGS1.txt")
    gp.associate(theirs).write_csv(tmp_path / "gwas.csv")
    for outside in (
        {"scores": [tmp_path / "PGS1.txt"]},
        {"summary_statistics": [tmp_path / "gwas.csv"]},
    ):
        study = quick_profile(ours, methods="lasso", folds=3, **outside)
        own, other = study.performances.values()
        assert study.auc > own.auc + 0.05
        assert study.auc == pytest.approx(other.auc, abs=0.01)
