"""The penalised methods under each kind of outcome, on calls and on dosages."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import genoprofile as gp
from cohorts import KINDS, blurred, random_counts, trait_cohort, with_trait
from genoprofile.methods.base import Training
from genoprofile.methods.penalized import inputs
from reference.penalized import cox_residuals, terms_of, violation

METHODS = [gp.PenalizedRegression(), gp.GeneRaVE(), gp.HyperLasso()]


def awkward(kind, dosages=False, missing=0.05, shape=(300, 400)):
    """With a covariate; a trait far from standard; times in whole years, with delayed entry."""
    rng, people = np.random.default_rng(1), shape[0]
    age = pl.DataFrame({"age": rng.normal(50, 10, people)})
    cohort = trait_cohort(kind, *shape, missing=missing)
    values = (blurred(cohort) if dosages else cohort).to_numpy(dosages=True)
    columns = {"outcome": cohort.samples["outcome"].to_numpy()}
    if kind == "quantitative":
        columns["outcome"] = 1e4 + 30 * columns["outcome"] + age["age"].to_numpy()
    if kind == "survival":
        columns["time"] = np.ceil(4 * cohort.samples["time"].to_numpy())
        columns["entry"] = np.floor(columns["time"] * rng.random(people) ** 3)
    return gp.Cohort.from_numpy(
        np.round(127.0 * values.astype(float)) / 127, covariates=age, **columns
    )


def scores(model, cohort):
    return model.predict(cohort, min_coverage=0)["score"].to_numpy()


def residuals(outcome, predictor):
    if outcome.kind == "survival":
        return cox_residuals(predictor, outcome.is_event, outcome.time, outcome.entry)
    return outcome.values - (expit(predictor) if outcome.kind == "binary" else predictor)


def columns_of(cohort, coding="additive"):
    return terms_of(np.nan_to_num(cohort.to_numpy(dosages=True).astype(float), nan=-1), coding)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("dosages", "missing"), [(False, 0.05), (True, 0), (True, 0.05)])
def test_a_fixed_penalty_meets_the_optimality_conditions(kind, dosages, missing):
    cohort = awkward(kind, dosages, missing)
    training, (terms, deviations) = Training.of(cohort), columns_of(cohort)
    unit = training.outcome.values.std() if kind == "quantitative" else 1
    model = gp.PenalizedRegression(alpha=0.5, penalty=0.05 * unit).fit(cohort, prepare=False)
    known = dict(model.variants["variant_id", "weight"].iter_rows())
    weights = np.array([known.get(name, 0) for name in cohort.variants["variant_id"]])
    slopes = residuals(training.outcome, scores(model, cohort)) / 300 / unit
    assert len(known) > 20
    # Scores are summed from stored dosages, which differ from the fitted bytes by up to 3e-5.
    tolerance = 1e-5 if dosages else 1e-6
    assert violation(terms.T @ slopes, weights * deviations / unit, 0.025, 0.025) < tolerance
    assert abs(training.design.T @ slopes).max() < tolerance


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("coding", ["additive", "triple"])
def test_coordinate_descent_on_dosages_meets_them_too(kind, coding):
    cohort = awkward(
        kind,
        dosages=True,
        missing=0.05 * (coding == "additive"),
        shape=(100, 2500 if coding == "additive" else 900),
    )
    training, terms = Training.of(cohort), columns_of(cohort, coding)[0]
    unit = training.outcome.values.std() if kind == "quantitative" else 1
    method = gp.PenalizedRegression(alpha=0.001, penalty=2 * unit, coding=coding)
    model = method.fit(cohort, prepare=False)
    assert "too large" in model.notes[-1]
    # With ridge, the conditions give each coefficient from its gradient.
    predictor = scores(model, cohort)
    gradient = terms.T @ residuals(training.outcome, predictor) / 100 / unit
    expected = terms @ (np.sign(gradient) * (abs(gradient) - 0.002).clip(0) / 1.998)
    genetic = (predictor - training.design @ model.scorer.covariate_weights) / unit
    assert genetic - genetic.mean() == pytest.approx(expected, abs=1e-3)


def test_linear_and_cox_fits_match_glmnet(tmp_path):
    rscript = shutil.which(os.environ.get("GENOPROFILE_RSCRIPT", "Rscript"))
    if rscript is None:
        pytest.skip("R is not installed")
    cohorts = {kind: awkward(kind, shape=(300, 60)) for kind in KINDS[1:]}
    for kind, cohort in cohorts.items():
        np.savetxt(tmp_path / f"{kind}.x", columns_of(cohort)[0])
        cohort.samples.select("^(outcome|time|entry)$").cast(float).write_csv(tmp_path / kind)
    script = """
        if (!requireNamespace("glmnet", quietly = TRUE)) quit(status = 9)
        if (packageVersion("glmnet") < "5.0") quit(status = 9)
        fit <- function(kind, y, lambda, ...) {
            x <- as.matrix(read.table(paste0(kind, ".x")))
            fit <- glmnet::glmnet(x, y, alpha = 0.6, lambda = lambda * c(4, 2, 1),
                standardize = FALSE, thresh = 1e-18, ...)
            writeLines(format(predict(fit, x)[, 3], digits = 14), paste0(kind, ".out"))
        }
        fit("quantitative", read.csv("quantitative")$outcome, 2)
        y <- with(read.csv("survival"), survival::Surv(entry, time, outcome))
        fit("survival", y, 0.05, family = "cox", cox.ties = "efron")"""
    finished = subprocess.run([rscript, "-e", script], cwd=tmp_path, capture_output=True)
    if finished.returncode == 9:
        pytest.skip("glmnet 5 is not installed")
    assert finished.returncode == 0, finished.stderr
    for (kind, cohort), penalty in zip(cohorts.items(), [2, 0.05], strict=True):
        bare = replace(cohort, covariates=())
        model = gp.PenalizedRegression(alpha=0.6, penalty=penalty).fit(bare, prepare=False)
        assert scores(model, bare) == pytest.approx(np.loadtxt(tmp_path / f"{kind}.out"), abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", [*METHODS, gp.GeneRaVE(refit=True, fast=True)], ids=repr)
def test_each_method_finds_the_causal_variants_in_dosages(kind, method):
    cohort = awkward(kind, dosages=True, shape=(1500, 60))
    model = method.fit(cohort, prepare=False)
    assert set(model.variants["variant_id"][:4]) == set(cohort.variants["variant_id"][:4])
    slope = 0.5 * (30 if kind == "quantitative" else 1)
    assert model.variants["weight"][:4].mean() == pytest.approx(slope, rel=0.3)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_a_traits_unit_and_a_strong_covariate_change_nothing(method):
    cohort = trait_cohort("quantitative", 500, 60)
    trait, sex = cohort.samples["outcome"].to_numpy(), np.arange(500) % 2
    weights = []
    for unit, outcome in (1, trait), (1e-6, 1e-6 * (trait + 100 * sex) + 1):
        shifted = gp.Cohort.from_numpy(cohort.to_numpy(), outcome=outcome, covariates={"male": sex})
        weights.append(method.fit(shifted, prepare=False).variants["weight"][:4].to_numpy() / unit)
    assert weights[0] == pytest.approx(weights[1], rel=0.01)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", [gp.PenalizedRegression(), gp.GeneRaVE(fast=True)], ids=repr)
def test_scores_are_calibrated_in_new_people(kind, method):
    effect = 0.7 if kind == "binary" else 0.4
    fresh, found, raw = trait_cohort(kind, 7000, 300, causal=10, effect=effect), [], []
    for part in range(4):
        model = method.fit(fresh.take_samples(np.arange(1000) + 1000 * part), prepare=False)
        tested, outcome = fresh.take_samples(np.arange(4000, 7000)).observed()
        found.append(outcome.fit(scores(model, tested)[:, None]).weights[0])
        raw.append(found[-1] * model.recalibration)
    assert np.mean(found) == pytest.approx(1, abs=0.1)
    assert np.mean(raw) > 1.1 or method.name == "GeneRaVE"


def test_noise_is_not_scaled_up():
    cohorts = (trait_cohort(kind, 300, 200, causal=0, seed=s) for kind in KINDS for s in range(4))
    assert {gp.PenalizedRegression().fit(c, prepare=False).recalibration for c in cohorts} == {1}


@pytest.mark.parametrize("coding", ["additive", "triple"])
@pytest.mark.parametrize("dosages", [False, True])
def test_missing_calls_carry_no_information(coding, dosages):
    rng, counts = np.random.default_rng(0), random_counts(4000, 100)
    cohort = with_trait(gp.Cohort.from_numpy(counts), np.zeros(4000), "binary")
    is_case = cohort.samples["outcome"].to_numpy()
    values = (blurred(cohort) if dosages else cohort).to_numpy(dosages=True)
    values[rng.random(values.shape) < np.where(is_case, 0.3, 0.01)[:, None]] = np.nan
    cohort = gp.Cohort.from_numpy(values, outcome=is_case)
    method = gp.PenalizedRegression(coding=coding, penalty=0.01)
    model = method.fit(cohort.take_samples(np.arange(1000)), prepare=False)
    tested, outcome = cohort.take_samples(np.arange(1000, 4000)).observed()
    assert len(model.variants) > 20
    assert outcome.measure(scores(model, tested)).value == pytest.approx(0.5, abs=0.035)


@pytest.mark.parametrize(
    ("kind", "dosages", "method"),
    [
        ("binary", False, gp.PenalizedRegression(alpha="auto", fast=True)),
        ("binary", True, gp.GeneRaVE(fast=True)),
        ("quantitative", True, gp.PenalizedRegression(coding="triple", folds=3)),
        ("quantitative", False, gp.PenalizedRegression(penalty=3)),
        ("survival", False, gp.HyperLasso(folds=3)),
    ],
)
def test_sets_that_share_passes_give_what_each_gives_alone(kind, dosages, method):
    cohort, rng = awkward(kind, dosages, shape=(800, 900)), np.random.default_rng(0)
    views = [
        cohort.take_samples(rng.permutation(800)[:640]).filter_variants(
            rng.random(900) < np.where(np.arange(900) < 4, 1, share)
        )
        for share in (1, 0.9, 0.5)
    ]
    trainings = [Training.of(view, threads=2) for view in views]
    (batch,) = inputs.batches(list(map(inputs.TrainingSet.of, trainings)), inputs.ADDITIVE, 3, True)
    assert len(batch.sets) == 3
    for training, shared in zip(trainings, method._fit_each(trainings), strict=True):
        alone = method._fit(replace(training, threads=1))
        assert len(alone.variants)
        np.testing.assert_array_equal(shared.variants, alone.variants)
        np.testing.assert_array_equal(shared.scorer.contributions, alone.scorer.contributions)


def test_sets_that_cannot_share_passes_are_fitted_apart():
    cohort, method = trait_cohort("binary", 300, 40), gp.PenalizedRegression(penalty=0.03)
    views = [
        cohort,
        cohort.take_samples(np.arange(300) // 2),
        cohort.take_variants(39 - np.arange(40)),
    ]
    trainings = [Training.of(view) for view in views]
    for training, found in zip(trainings, method._fit_each(trainings), strict=True):
        np.testing.assert_array_equal(
            found.columns["weight"], method._fit(training).columns["weight"]
        )


def test_a_fast_fit_to_many_people_holds_out_only_enough(monkeypatch):
    monkeypatch.setattr(inputs, "ENOUGH_HELD_OUT", 200)
    cohort = awkward("quantitative", shape=(2000, 30))
    model, full = (gp.PenalizedRegression(fast=f).fit(cohort, prepare=False) for f in (True, False))
    assert model.curve["fold"].unique().to_list() == [1]
    assert np.corrcoef(scores(model, cohort), scores(full, cohort))[0, 1] > 0.98
    assert scores(model, cohort).mean() == pytest.approx(cohort.samples["outcome"].mean(), abs=0.5)
