import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import genoprofile as gp
from cohorts import KINDS, additive_cohort, random_counts, trait_cohort, with_positions, with_trait
from genoprofile.evaluation.held_out import HeldOut

FOREST, LASSO = gp.RandomForest(trees=40), gp.PenalizedRegression()


def published(cohort, path, weights):
    """A scoring file of the cohort's first variants, with no frequencies."""
    table = cohort.variants.head(len(weights)).select(
        "effect_allele", "other_allele", rsID="variant_id", effect_weight=pl.Series(weights)
    )
    table.write_csv(path, separator="\t")
    return path


def aged(kind, people=1500, seed=0):
    """Four variants and age act. Returns the cohort, the variants' sum and age."""
    rng, counts = np.random.default_rng(seed), random_counts(people, 20, seed=seed, maf=(0.3, 0.5))
    total, age = counts[:, :4].sum(axis=1), rng.normal(size=people)
    cohort = with_positions(gp.Cohort.from_numpy(counts, covariates={"age": age}))
    return with_trait(cohort, 0.4 * (total - total.mean()) + 0.8 * age, kind), total, age


def regression(outcome, design, people=slice(None)):
    outcome, design = outcome.take(people), design[people]
    if outcome.kind == "survival":
        return sm.PHReg(outcome.time, design, outcome.is_event, ties="efron").fit()
    model = sm.OLS if outcome.kind == "quantitative" else sm.Logit
    return model(outcome.values, sm.add_constant(design)).fit(disp=False)


@pytest.mark.parametrize("kind", KINDS)
def test_a_published_score_is_fitted_beside_the_covariates_as_in_statsmodels(kind, tmp_path):
    cohort, total, age = aged(kind)
    result = gp.evaluate(published(cohort, tmp_path / "pgs.txt", [1.0] * 4), cohort)
    outcome, standard = cohort.observed()[1], total / total.std(ddof=1)
    theirs = regression(outcome, np.column_stack([age, standard]))
    assert result.effect_per_sd == pytest.approx(outcome.effect(theirs.params[-1]), rel=1e-4)
    assert result.effect_interval == pytest.approx(outcome.effect(theirs.conf_int()[-1]), rel=1e-3)
    assert result.value == pytest.approx(outcome.measure(1.0 * total).value)
    joint = outcome.measure(np.column_stack([age, standard]) @ theirs.params[-2:]).value
    assert result.gain == pytest.approx(joint - outcome.measure(age).value, abs=0.006)
    assert result.gain == pytest.approx(result.joint_value - result.covariate_value)
    assert result.gain_interval[0] > 0
    assert result.calibration["predicted"].null_count() == len(result.calibration)

    ranks = (pl.Series(total).rank().to_numpy() - 0.5) / len(total)
    is_top, is_middle = ranks > 0.9, abs(ranks - 0.5) <= 0.1
    theirs = regression(outcome, np.column_stack([age, is_top]), is_top | is_middle)
    row = result.tails.filter(top_percent=10).row(0, named=True)
    assert row["people"] == is_top.sum()
    assert row["effect"] == pytest.approx(outcome.effect(theirs.params[-1]), rel=1e-3)


def test_liability_r2_recovers_the_truth_from_oversampled_cases():
    rng, prevalence = np.random.default_rng(0), 0.02
    score = rng.normal(size=400_000)
    is_case = 0.5 * score + rng.normal(0, 0.75**0.5, len(score)) > norm.isf(prevalence)
    people = np.r_[np.flatnonzero(is_case)[:5000], np.flatnonzero(~is_case)[:5000]]
    table = pl.DataFrame({"outcome": is_case[people], "score": score[people]})
    result = gp.Performance(replace(HeldOut.of_scores(table), prevalence=prevalence))
    assert result.liability_r2 == pytest.approx(0.25, abs=0.015)
    assert result.liability_r2_interval[0] < 0.25 < result.liability_r2_interval[1]
    assert result.calibration["observed"].mean() == pytest.approx(prevalence, rel=0.05)


def test_the_interval_covers_at_an_auc_of_095():
    rng, is_case, covered = np.random.default_rng(0), np.arange(120) < 30, []
    for _ in range(500):
        table = pl.DataFrame({"outcome": is_case, "score": rng.normal(is_case * 2.326)})
        low, high = gp.Performance(HeldOut.of_scores(table)).interval
        covered.append(low <= 0.95 <= high)
    assert np.mean(covered) > 0.925


def test_a_perfect_ranking_of_few_people_leaves_doubt():
    table = pl.DataFrame({"outcome": [True] * 3 + [False] * 9, "score": -np.arange(12.0)})
    assert gp.Performance(HeldOut.of_scores(table)).interval == pytest.approx((0.025 ** (1 / 3), 1))


@pytest.mark.parametrize("kind", KINDS)
def test_a_fitted_model_is_calibrated_on_new_people(kind):
    everyone = aged(kind, 4000)[0]
    old, new = (everyone.filter_samples(np.arange(4000) % 2 == half) for half in (0, 1))
    result = gp.evaluate(LASSO.fit(old), new, horizon=1 if kind == "survival" else None)
    assert result.metric == {"binary": "auc", "quantitative": "r2", "survival": "c_index"}[kind]
    assert getattr(result, result.metric) == result.value == result.joint_value
    assert result.calibration_slope == pytest.approx(1, abs=0.15)
    table = result.calibration
    assert table["predicted"].is_between(table["observed_low"], table["observed_high"]).sum() >= 7
    assert (result.rmse is None) == (kind != "quantitative")


def test_kaplan_meier_curves_match_statsmodels(tmp_path):
    cohort, total, _ = aged("survival", 400)
    result = gp.evaluate(published(cohort, tmp_path / "pgs.txt", [1.0] * 4), cohort)
    top = cohort.observed()[1].take((pl.Series(total).rank().to_numpy() - 0.5) / 400 > 0.8)
    theirs = sm.SurvfuncRight(top.time, top.is_event)
    ours = result.survival_curves().filter(group="highest fifth")[1:]
    np.testing.assert_allclose(
        ours["time", "survival"].to_numpy().T, [theirs.surv_times, theirs.surv_prob]
    )


@pytest.mark.parametrize("effect", [0, 0.12])
def test_missing_calls_earn_a_published_score_no_credit_and_cost_it_none(effect, tmp_path):
    rng, counts = np.random.default_rng(0), random_counts(2000, 400, maf=(0.4, 0.5))
    total = counts.sum(axis=1)
    is_case = rng.logistic(size=2000) < effect * (total - total.mean())
    counts[rng.random(counts.shape) < np.where(is_case, 0.01, 0.03)[:, None]] = -1
    cohort = with_positions(gp.Cohort.from_numpy(counts, outcome=is_case))
    result = gp.evaluate(published(cohort, tmp_path / "pgs.txt", [1.0] * 400), cohort)
    assert result.auc == pytest.approx(roc_auc_score(is_case, total), abs=0.01)
    assert result.signal == bool(effect)


@pytest.mark.parametrize("effect", [0, 0.3])
def test_ancestry_earns_a_published_score_no_credit_and_a_true_effect_keeps_its_own(
    effect, tmp_path
):
    people = gp.simulate.genotypes(samples=900, variants=1500, populations=2, fst=0.1)
    is_second, counts = (
        people.samples["population"].rank("dense").to_numpy() == 2,
        people.to_numpy(),
    )
    weights = np.sign(counts[is_second, :20].mean(axis=0) - counts[~is_second, :20].mean(axis=0))
    total = counts[:, :20] @ weights
    cohort = with_trait(people, 2 * is_second - 1 + effect * (total - total.mean()), "binary")
    result = gp.evaluate(published(cohort, tmp_path / "pgs.txt", weights), cohort, by="ancestry")
    assert result.auc > 0.6
    assert result.signal == (result.gain_interval[0] > 0) == bool(effect)
    assert sorted(result.by_group["people"]) == sorted([is_second.sum(), (~is_second).sum()])


def test_each_group_is_measured_as_it_would_be_alone(tmp_path):
    cohort, _, age = aged("binary")
    path, labels = (
        published(cohort, tmp_path / "pgs.txt", [1.0] * 4),
        np.where(age > 0, "old", "young"),
    )
    result = gp.evaluate(path, cohort, by=labels)
    alone = gp.evaluate(path, cohort.filter_samples(age > 0))
    row = result.by_group.filter(group="old").row(0, named=True)
    assert (row["value"], row["effect_per_sd"]) == pytest.approx((alone.auc, alone.effect_per_sd))
    assert result.groups["old"].tails["effect"].to_list() == pytest.approx(
        alone.tails["effect"].to_list()
    )
    with pytest.raises(gp.InputError, match="no column"):
        gp.evaluate(path, cohort, by="clinic")


def test_a_difference_between_two_scores_has_delongs_paired_interval(tmp_path):
    cohort = additive_cohort(800, 10)
    good, poor = (published(cohort, tmp_path / f"{n}.txt", [1.0] * n) for n in (4, 10))
    comparison = gp.evaluate({"good": good, "poor": poor}, cohort)
    is_case, counts = cohort.samples["outcome"].to_numpy(), cohort.to_numpy()
    first, second = (counts[:, :n].sum(axis=1) for n in (4, 10))
    lead = sum(
        s * np.sign(x[is_case, None] - x[~is_case]) / 2 for s, x in [(1, first), (-1, second)]
    )
    error = np.sqrt(sum(lead.mean(axis).var(ddof=1) / lead.shape[1 - axis] for axis in (0, 1)))
    expected = lead.mean() + np.array([0, -1.959964, 1.959964]) * error
    assert comparison.differences.row(0) == pytest.approx(("good", "poor", *expected))
    assert comparison["good"].auc == comparison.table["value"][0]


def test_a_model_is_refused_for_another_kind_of_outcome():
    with pytest.raises(gp.InputError, match="fitted to a quantitative outcome"):
        gp.evaluate(LASSO.fit(trait_cohort("quantitative")), trait_cohort("survival", seed=1))


@pytest.mark.parametrize("variants", [60, 2000])
def test_training_people_are_refused_even_renamed_but_recycled_ids_pass(variants):
    cohort = additive_cohort(600, variants)
    model = FOREST.fit(cohort.filter_samples(np.arange(600) < 400))
    assert gp.evaluate(model, additive_cohort(600, variants, seed=1)).people == 600
    assert gp.evaluate(model, cohort.filter_samples(np.arange(600) >= 400)).people == 200
    renamed = replace(
        cohort, samples=cohort.samples.with_columns(sample_id="x" + pl.col("sample_id"))
    )
    for people in cohort, renamed:
        with pytest.raises(gp.InputError, match="training set"):
            gp.evaluate(model, people.filter_samples(np.arange(600) >= 380))
    unchecked = gp.evaluate(replace(model, roster=None), renamed)
    assert any("could not" in note for note in unchecked.notes)


@pytest.mark.parametrize("kind", KINDS)
def test_the_commands_fit_validate_and_evaluate(kind, command, tmp_path):
    everyone = aged(kind, 1600)[0]
    table = everyone.samples.drop("family_id", "sex").rename({"outcome": "血圧"})
    table.with_columns(clinic=np.where(np.arange(1600) % 3, "北", "<b>")).write_csv(
        tmp_path / "p.csv"
    )
    old, new = (
        everyone.filter_samples(np.arange(1600) % 2 == half).write_bed(tmp_path / f"half{half}")
        for half in (0, 1)
    )
    reading = (
        "--phenotypes",
        tmp_path / "p.csv",
        "--outcome",
        "血圧",
        *["--time", "time"] * (kind == "survival"),
    )
    method, model = (
        ("--method", "lasso", "--option", "folds=4", "--covariates", "age"),
        tmp_path / "m.model",
    )
    command("fit", old, *reading, *method, "--out", model)
    assert gp.load(model).options["folds"] == 4
    command("validate", old, *reading, *method, "--out", tmp_path / "cv")
    assert json.loads((tmp_path / "cv/summary.json").read_text())["signal"]

    command("evaluate", model, new, *reading, "--by", "clinic", "--out", tmp_path / "one")
    summary = json.loads((tmp_path / "one/summary.json").read_text())
    cohort = everyone.filter_samples(np.arange(1600) % 2 == 1)
    assert summary["gain"] == pytest.approx(gp.evaluate(gp.load(model), cohort).gain)
    assert [row["group"] for row in summary["by_group"]] == ["<b>", "北"]
    report = (tmp_path / "one/report.html").read_text(encoding="utf-8")
    assert "血圧" in report
    assert "<b>" not in report
    assert str(tmp_path) not in report

    rival = "--compare", published(everyone, tmp_path / "pgs.txt", [1.0, -1.0])
    command("evaluate", model, new, *reading, *rival, "--out", tmp_path / "two")
    assert json.loads((tmp_path / "two/summary.json").read_text())["differences"][0]["low"] > 0
