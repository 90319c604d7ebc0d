import gzip
import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import KINDS, additive_cohort, random_counts, trait_cohort, with_positions, with_trait
from genoprofile.methods.base import Cost
from genoprofile.outcomes import roc as metrics
from genoprofile.study import folder

QUICK = [gp.AUCRF(trees=40, drop=0.6), gp.ClumpThreshold()]
NAME = "<script>alert($1$)</script>"


def quick_profile(cohort, **options):
    return gp.profile(cohort, **{"methods": QUICK, "inference": False} | options)


def with_column(cohort, **columns):
    table = cohort.samples.select("sample_id", *(pl.Series(k, v) for k, v in columns.items()))
    return cohort.with_covariates(table)


@pytest.fixture(scope="module")
def cohort():
    plain = additive_cohort(500, 40, effect=1.1)
    names = plain.variants["variant_id"].clone().scatter(0, NAME)
    return replace(plain, variants=plain.variants.with_columns(names))


@pytest.fixture(scope="module")
def written(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    return quick_profile(cohort, out=out), out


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


def test_the_folder_holds_the_summary_the_model_and_the_tables(written, cohort):
    study, out = written
    summary = json.loads((out / "summary.json").read_text())
    assert summary["auc"] == study.auc
    assert summary["auc_interval"] == list(study.auc_interval)
    assert (summary["covariate_auc"], summary["gain"], summary["gain_interval"]) == (None,) * 3
    assert summary["method"] in study.comparison["method"]
    assert summary["variants"] == study.model.variants["variant_id"].to_list()
    assert gp.load(out / "best.model").predict(cohort).equals(study.model.predict(cohort))
    assert len(pl.read_csv(out / "predictions.tsv", separator="\t")) == 500
    assert not list(out.glob(".*"))


def test_the_report_stands_alone_and_keeps_names_as_text(written):
    class Page(HTMLParser):
        def __init__(self):
            super().__init__()
            self.tags, self.links, self.texts = set(), [], []

        def handle_starttag(self, tag, attributes):
            self.tags.add(tag)
            self.links += [value for name, value in attributes if name in ("src", "href")]

        def handle_data(self, text):
            self.texts.append(text)

    page = Page()
    page.feed((written[1] / "report.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert NAME in page.texts
    assert len(page.links) >= 7
    assert all(link.startswith(("data:image/svg+xml", "#")) for link in page.links)


def test_earlier_results_are_replaced_only_on_request(written, cohort):
    study, out = written
    with pytest.raises(gp.InputError, match="already exists"):
        quick_profile(cohort, out=out)
    again = quick_profile(cohort, out=out, overwrite=True)
    assert again.resumed == 16 * len(QUICK)
    assert again.summary() == study.summary()


def test_fits_are_reused_only_for_the_same_data_and_options(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(gp.Study, "write", lambda *_, **__: None)

    def reused(people, method=QUICK[1], **options):
        quick_profile(cohort, methods=QUICK[1], folds=3, out=tmp_path)
        return quick_profile(people, methods=method, folds=3, out=tmp_path, **options).resumed

    counts = cohort.to_numpy().copy()
    counts[7, 30] = (counts[7, 30] + 1) % 3
    outcome = cohort.samples["outcome"].clone().scatter(0, not cohort.samples["outcome"][0])
    assert reused(cohort, prevalence=0.1) == 7
    assert reused(replace(cohort, genotypes=gp.Cohort.from_numpy(counts).genotypes)) == 0
    assert reused(replace(cohort, samples=cohort.samples.with_columns(outcome))) == 0
    assert reused(with_column(cohort, age=np.arange(500.0))) == 0
    assert reused(cohort, replace(QUICK[1], seed=1)) == 0
    assert len(list((tmp_path / "folds").iterdir())) == 7


def test_an_input_in_the_folder_is_never_overwritten(cohort, tmp_path):
    (tmp_path / "variants.tsv").write_text("mine")
    reader = replace(cohort, inputs=(tmp_path / "variants.tsv",))
    with pytest.raises(gp.InputError, match="is an input"):
        quick_profile(reader, out=tmp_path, overwrite=True)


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


def test_noise_gives_no_finding(tmp_path):
    study = quick_profile(additive_cohort(300, 100, causal=0), out=tmp_path)
    assert not study.signal
    assert study.auc_interval[0] <= 0.5 <= study.auc_interval[1]
    assert "were not shown to predict" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::genoprofile.GenoprofileWarning")
def test_duplicated_people_give_no_finding():
    twice = np.tile(np.arange(150), 2)
    counts, outcome = random_counts(150, 300)[twice], (np.arange(150) % 2 == 0)[twice]
    study = quick_profile(gp.Cohort.from_numpy(counts, outcome=outcome))
    assert study.predictions["fold"][:150].equals(study.predictions["fold"][150:])
    assert not study.signal


@pytest.mark.parametrize("is_sex_known", [True, False])
def test_x_does_not_stand_in_for_sex(is_sex_known):
    counts, is_male = random_counts(400, 40, maf=(0.3, 0.5)), np.arange(400) % 2 == 0
    counts[is_male, 30:] = 2 * (counts[is_male, 30:] == 1)
    outcome = np.random.default_rng(1).random(400) < np.where(is_male, 0.8, 0.2)
    plain = with_positions(gp.Cohort.from_numpy(counts, outcome=outcome))
    cohort = replace(
        plain, variants=plain.variants.with_columns(chrom=np.repeat(["1", "X"], [30, 10]))
    )
    if is_sex_known:
        sex = np.where(is_male, "male", "female")
        study = quick_profile(replace(cohort, samples=cohort.samples.with_columns(sex=sex)))
        assert study.covariate_auc > 0.7
    else:
        with pytest.warns(gp.GenoprofileWarning, match="10 variants on X or Y went unused"):
            study = quick_profile(cohort)
    assert not study.signal


@pytest.mark.filterwarnings("ignore:.*Removed 10 variants. missing calls that follow")
@pytest.mark.parametrize("qc", [True, False])
def test_calls_missing_in_cases_give_no_finding(qc):
    counts, is_case = random_counts(400, 40, maf=(0.3, 0.5)), np.arange(400) % 2 == 0
    counts[:, :10][is_case[:, None] & (np.random.default_rng(0).random((400, 10)) < 0.5)] = -1
    assert not quick_profile(gp.Cohort.from_numpy(counts, outcome=is_case), qc=qc).signal


@pytest.mark.filterwarnings("ignore:These tests need unrelated")
def test_quality_control_of_another_cohort_is_refused(cohort):
    grouped = replace(cohort, groups=np.arange(500) // 2)
    assert quick_profile(grouped, methods=QUICK[1], qc=gp.qc(grouped, min_maf=0.2)).signal
    with pytest.raises(gp.InputError, match="this very cohort"):
        quick_profile(grouped, qc=gp.qc(cohort))


def test_a_strong_effect_that_breaks_hardy_weinberg_is_kept_and_a_bad_assay_is_not():
    counts, is_case = random_counts(600, 20, maf=(0.5, 0.5)), np.arange(600) % 2 == 0
    counts[is_case, 0] = 1
    counts[:, 1] = 2 * is_case * (counts[:, 1] > 0) + 2 * ~is_case * (counts[:, 1] == 2)
    cohort = gp.Cohort.from_numpy(counts, outcome=is_case)
    effect, assay = cohort.variants["variant_id"][:2]
    with pytest.warns(gp.GenoprofileWarning, match="Removed 1 variant: out of Hardy-Weinberg"):
        study = quick_profile(cohort, methods=gp.OptimalAUC(max_order=2))
    assert study.model.variants["variant_id"].to_list() == [effect]
    assert study.association.filter(variant_id=assay)["p_value"].count() == 0


@pytest.mark.filterwarnings("ignore::genoprofile.GenoprofileWarning")
def test_shared_haplotypes_of_one_chromosome_cost_the_tests_nobody(data):
    cohort = gp.read(data / "snpStats/for_exercise.bed")
    study = quick_profile(cohort, methods=QUICK[1], folds=3)
    assert study.association["n"].max() == 1000
    assert study.associated[0] == "rs870041"
    assert study.cohort.groups is not None


def test_numpy_numbers_serve_as_options(cohort):
    options = {"seed": np.int64(1), "folds": np.int64(3), "prevalence": np.float32(0.25)}
    summary = quick_profile(cohort, methods=QUICK[1], **options).summary()
    assert json.loads(json.dumps(summary))["options"].items() >= options.items()


def test_a_gain_through_covariates_that_interact_is_not_credited_to_variants():
    rng = np.random.default_rng(0)
    age, weight = rng.normal(size=(2, 800))
    outcome = rng.logistic(size=800) < 3 * age * weight
    plain = gp.Cohort.from_numpy(random_counts(800, 20), outcome=outcome)
    cohort = with_column(plain, age=age, weight=weight)
    study = quick_profile(cohort, methods=QUICK[0])
    assert study.gain_interval[0] > 0.1
    assert not study.signal
    assert "not shown to come from the variants" in str(study)


def test_variants_are_credited_with_their_gain_over_covariates(cohort):
    age = np.random.default_rng(0).normal(size=500) + cohort.samples["outcome"].to_numpy()
    study = quick_profile(with_column(cohort, age=age))
    assert study.signal
    assert study.gain == pytest.approx(study.auc - study.covariate_auc)
    assert study.comparison.row(-1)[:2] == ("Covariates alone", study.covariate_auc)


def test_ancestry_becomes_a_covariate_that_the_model_projects(tmp_path):
    people = gp.simulate.genotypes(samples=700, variants=6000, populations=2, fst=0.1)
    population = people.samples["population"].rank("dense").to_numpy() - 1
    outcome = np.random.default_rng(0).random(700) < 0.25 + 0.5 * population
    people = replace(people, samples=people.samples.with_columns(outcome=outcome))
    is_new = np.arange(700) % 3 == 0
    study = quick_profile(people.filter_samples(~is_new), methods=QUICK[1], folds=3)
    assert study.cohort.covariates == ("ancestry component 1",)
    assert study.covariate_auc > 0.65
    assert not study.signal

    with pytest.warns(gp.GenoprofileWarning, match="for its owner alone"):
        study.model.save(tmp_path / "best.model")
    model, new = gp.load(tmp_path / "best.model"), people.filter_samples(is_new)
    assert model.covariates == []
    first, is_held_out = study.fold_models[0], study.predictions["fold"] == 1
    again = first.predict(people.filter_samples(~is_new).filter_samples(is_held_out))
    np.testing.assert_allclose(
        again["score"], study.predictions.filter(is_held_out)["score"], atol=1e-5
    )
    assert metrics.auc(model.predict(new)["score"].to_numpy(), population[is_new] == 1) > 0.99
    with pytest.raises(gp.InputError, match="ancestry"):
        model.design(new.take_variants(np.arange(100)))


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


def test_the_commands_go_from_a_file_to_scores(cohort, command, tmp_path):
    bed, out, clinic = cohort.write_bed(tmp_path / "study"), tmp_path / "out", tmp_path / "c.csv"
    age = np.random.default_rng(0).normal(size=500)
    cohort.samples.select("sample_id", age=pl.Series(age)).write_csv(clinic)
    table = "--covariate-table", clinic
    printed = command("profile", bed, "--out", out, "--methods", "c+t", "--folds", 3, *table)
    assert "The variants predict the disease beyond what age can." in printed
    command("predict", out / "best.model", bed, "--out", tmp_path / "scores.tsv", *table)
    alone = "--phenotypes", clinic, "--genetic-only", "--out", tmp_path / "genes.tsv.gz"
    command("predict", out / "best.model", bed, *alone)
    assert gzip.decompress((tmp_path / "genes.tsv.gz").read_bytes()).startswith(b"sample_id\t")
    scores = pl.read_csv(tmp_path / "scores.tsv", separator="\t")
    assert (
        metrics.auc(scores["probability"].to_numpy(), cohort.samples["outcome"].to_numpy()) > 0.75
    )


def test_the_demo_finds_its_truth(command, tmp_path):
    printed = command("demo", "--out", tmp_path)
    truth = pl.read_csv(tmp_path / "demo_truth.tsv", separator="\t")["variant_id"]
    assert set(truth) <= set(json.loads((tmp_path / "summary.json").read_text())["variants"])
    assert "The variants predict the disease." in printed


def test_the_demo_spares_a_later_study_in_its_folder(command, tmp_path):
    for age, name in enumerate(["demo_truth.tsv", "summary.json"]):
        (tmp_path / name).write_text("kept")
        os.utime(tmp_path / name, (age, age))
    with pytest.raises(SystemExit, match="already exists"):
        command("demo", "--out", tmp_path)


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


def test_what_is_removed_is_in_the_answer_and_the_summary():
    counts = additive_cohort(500, 20).to_numpy().copy()
    outcome = additive_cohort(500, 20).samples["outcome"].clone().scatter([0, 1], None)
    counts[:200, 10] = -1
    study = quick_profile(gp.Cohort.from_numpy(counts, outcome=outcome), methods=QUICK[1])
    assert study.summary()["removed"] == [
        {"kind": "variant", "reason": "call rate under 0.9", "count": 1},
        {"kind": "sample", "reason": "no known outcome", "count": 2},
    ]
    assert "1 variant (call rate under 0.9)" in str(study)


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


def test_penalty_factors_follow_their_variants_through_quality_control():
    cohort = additive_cohort(400, 20, causal=2)
    counts = cohort.to_numpy().copy()
    counts[:200, 3] = -1
    cohort = replace(cohort, genotypes=gp.Cohort.from_numpy(counts).genotypes)
    method = gp.PenalizedRegression(penalty_factors=np.where(np.arange(20) == 1, 1e9, 1))
    used = quick_profile(cohort, methods=method, folds=3).model.variants["variant_id"]
    assert "variant1" in used
    assert "variant2" not in used


def test_a_second_run_on_one_folder_is_refused(cohort, tmp_path):
    with folder.reserved(tmp_path, folder.STUDY, False, ()), ThreadPoolExecutor(1) as other:
        refusal = other.submit(quick_profile, cohort, out=tmp_path).exception()
    assert "Another run is writing" in str(refusal)
