import os
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import genoprofile as gp
from cohorts import additive_cohort, random_counts
from genoprofile import _core
from genoprofile.methods.base import Training
from genoprofile.methods.penalized.inputs import ADDITIVE, TRIPLE, Folds, TrainingSet, batches
from genoprofile.runtime import Task
from reference.penalized import gradients, terms_of, violation

pytestmark = pytest.mark.filterwarnings("error::genoprofile.GenoprofileWarning")


def awkward(kind, samples=300, variants=40, seed=0):
    rng = np.random.default_rng(seed)
    counts = random_counts(samples, variants, seed=seed)
    covariates = None
    log_odds = 0.7 * (counts[:, :4] - counts[:, :4].mean(axis=0)).sum(axis=1) - 0.5
    if kind == "linked":
        for column in range(1, variants):
            is_copied = rng.random(samples) < (0.98 if column % 10 else 0)
            counts[is_copied, column] = counts[is_copied, column - 1]
    if kind == "duplicates":
        counts[:, 5], counts[:, -1], counts[:, 6] = counts[:, 0], counts[:, 1], 2 - counts[:, 2]
        counts[:, 7], counts[:, 8], counts[:, 9] = 0, 2, -1
    if kind == "covariates":
        age = rng.normal(50, 10, samples) + 8 * counts[:, 0]
        covariates = pl.DataFrame({"age": age, "site": rng.choice(["a", "b", "c"], samples)})
        log_odds += 0.05 * (age - 55)
    outcome = rng.logistic(size=samples) < log_odds
    if kind == "separable":
        outcome = counts[:, 0] + counts[:, 1] > 1
    if kind in ("missing", "covariates"):
        counts[rng.random(counts.shape) < 0.1] = -1
    return gp.Cohort.from_numpy(counts, outcome=outcome, covariates=covariates)


def parts(cohort, coding="additive"):
    training = Training.of(cohort)
    return *terms_of(cohort.to_numpy(), coding), training.design, training.outcome.is_case


def scores(model, cohort):
    return model.predict(cohort, min_coverage=0)["score"].to_numpy()


def weights_in_order(model, cohort):
    known = dict(model.variants.select("variant_id", "weight").iter_rows())
    return np.array([known.get(name, 0.0) for name in cohort.variants["variant_id"]])


KINDS = ["plain", "missing", "covariates", "duplicates", "linked", "separable"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("alpha", "coding"), [(1, "additive"), (0.3, "additive"), (1, "triple")])
def test_a_fixed_penalty_matches_scikit_learn(kind, alpha, coding):
    linear_model = pytest.importorskip("sklearn.linear_model")
    cohort, penalty = awkward(kind, 200, 20), 0.02
    terms, _, design, is_case = parts(cohort, coding)
    model = gp.PenalizedRegression(alpha=alpha, coding=coding, penalty=penalty).fit(
        cohort, prepare=False
    )

    # Its logistic solver cannot exempt covariates, so its exact least squares does Newton's steps.
    free, log_odds = np.column_stack([np.ones(200), design]), np.zeros(200)
    net = linear_model.ElasticNet(
        penalty, l1_ratio=alpha, fit_intercept=False, tol=1e-11, max_iter=10**6, warm_start=True
    )
    for _ in range(12):
        risk = expit(log_odds)
        root = np.sqrt(risk * (1 - risk))
        target, columns = root * log_odds + (is_case - risk) / root, root[:, None] * terms
        basis = np.linalg.qr(root[:, None] * free)[0]
        rest, rest_of_target = (x - basis @ (basis.T @ x) for x in (columns, target))
        log_odds = (target - rest_of_target + net.fit(rest, rest_of_target).predict(rest)) / root
    assert scores(model, cohort) == pytest.approx(log_odds, abs=1e-4)


def test_a_fixed_penalty_matches_scikit_learns_logistic_solver():
    linear_model = pytest.importorskip("sklearn.linear_model")
    cohort = awkward("missing")
    terms, _, _, is_case = parts(cohort)
    peer = linear_model.LogisticRegression(
        alpha=300 * 0.02, l1_ratio=0.5, solver="saga", tol=1e-10, max_iter=10**5, random_state=0
    )
    model = gp.PenalizedRegression(alpha=0.5, penalty=0.02).fit(cohort, prepare=False)
    expected = peer.fit(terms, is_case).decision_function(terms)
    assert scores(model, cohort) == pytest.approx(expected, abs=1e-4)


def test_a_fixed_penalty_matches_glmnet(tmp_path):
    rscript = shutil.which(os.environ.get("GENOPROFILE_RSCRIPT", "Rscript"))
    if rscript is None:
        pytest.skip("R is not installed")
    cohorts = [awkward(kind, 300, 400) for kind in KINDS]
    for index, cohort in enumerate(cohorts):
        terms, _, design, is_case = parts(cohort)
        np.savetxt(tmp_path / f"{index}.txt", np.column_stack([is_case, terms, design]))
    script = """
        if (!requireNamespace("glmnet", quietly = TRUE)) quit(status = 9)
        for (index in 0:5) {
            table <- as.matrix(read.table(paste0(index, ".txt")))
            x <- table[, -1]
            factors <- as.numeric(seq_len(ncol(x)) <= 400)
            fit <- glmnet::glmnet(x, table[, 1], "binomial", penalty.factor = factors,
                lambda = c(0.1, 0.05, 0.02) * mean(factors), standardize = FALSE, thresh = 1e-18)
            writeLines(format(predict(fit, x)[, 3], digits = 12), paste0(index, ".out"))
        }"""
    finished = subprocess.run([rscript, "-e", script], cwd=tmp_path, capture_output=True)
    if finished.returncode == 9:
        pytest.skip("glmnet is not installed")
    for index, cohort in enumerate(cohorts):
        model = gp.PenalizedRegression(penalty=0.02).fit(cohort, prepare=False)
        expected = np.loadtxt(tmp_path / f"{index}.out")
        assert scores(model, cohort) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("alpha", "penalty"), [(1, 0.03), (1, 0.001), (0.05, 0.3)])
def test_the_optimality_conditions_hold_over_all_variants(kind, alpha, penalty):
    cohort = awkward(kind, 200, 3000, seed=1)
    terms, deviations, design, is_case = parts(cohort)
    factors = np.random.default_rng(0).uniform(0.5, 2, 3000)
    factors[10] = 0
    method = gp.PenalizedRegression(alpha=alpha, penalty=penalty, penalty_factors=factors)
    model = method.fit(cohort, prepare=False)
    log_odds, standardised = scores(model, cohort), weights_in_order(model, cohort) * deviations
    lasso, ridge = penalty * alpha * factors, penalty * (1 - alpha) * factors
    assert violation(gradients(terms, is_case, log_odds), standardised, lasso, ridge) < 1e-6
    free = np.column_stack([np.ones(200), design])
    assert abs(gradients(free, is_case, log_odds)).max() < 2e-6


def haplotype_cohort():
    """A few founders, seldom recombined or mutated: many variants nearly follow from others."""
    rng = np.random.default_rng(0)
    founders = rng.random((8, 200)) < 0.3
    ancestry = (rng.integers(8, size=(600, 1)) + (rng.random((600, 200)) < 0.003).cumsum(1)) % 8
    haplotypes = founders[ancestry, np.arange(200)] ^ (rng.random((600, 200)) < 0.001)
    counts = haplotypes.reshape(300, 2, 200).sum(axis=1)
    return gp.Cohort.from_numpy(counts, outcome=rng.logistic(size=300) < counts[:, 50] - 0.6)


@pytest.mark.parametrize(
    ("alpha", "penalty"), [(1, 1e-3), (1, 1e-4), (1, 1e-8), (0.5, 1e-4), (1e-4, 1e-3)]
)
def test_a_weak_penalty_on_linked_variants_is_solved_exactly(alpha, penalty):
    cohort = haplotype_cohort()
    terms, deviations, _, is_case = parts(cohort)
    model = gp.PenalizedRegression(alpha=alpha, penalty=penalty).fit(cohort, prepare=False)
    gradient = gradients(terms, is_case, scores(model, cohort))
    standardised = weights_in_order(model, cohort) * deviations
    assert violation(gradient, standardised, alpha * penalty, (1 - alpha) * penalty) < 2e-12
    assert "precision" not in model.notes[-1]


def test_a_fit_too_large_to_be_exact_says_so():
    cohort = awkward("plain", 100, 2500)
    terms, deviations, _, is_case = parts(cohort)
    model = gp.PenalizedRegression(alpha=0.001, penalty=0.5).fit(cohort, prepare=False)
    gradient = gradients(terms, is_case, scores(model, cohort))
    assert violation(gradient, weights_in_order(model, cohort) * deviations, 5e-4, 0.4995) < 1e-6
    assert "too large to be finished in double precision" in model.notes[-1]


@pytest.mark.parametrize("coding", ["additive", "triple"])
def test_the_model_is_the_mean_of_each_folds_optimum(coding):
    cohort = awkward("covariates", 400, 2500)
    terms, deviations, design, is_case = parts(cohort, coding)
    training = Training.of(cohort)
    dealt, codings = Folds.of(training, 10, 0, False), {"additive": ADDITIVE, "triple": TRIPLE}
    (inputs,) = batches([TrainingSet.of(training)], codings[coding], 10, False)
    (found,) = _core.penalized.fit_averaged(Task(""), inputs, [dealt], [1.0], False)
    model, folds = gp.PenalizedRegression(coding=coding).fit(cohort, prepare=False), dealt.labels
    counts = np.where(cohort.to_numpy() < 0, np.nan, cohort.to_numpy())
    kinds = [counts, np.minimum(counts, 1), np.maximum(counts - 1, 0)][: terms.shape[1] // 2500]
    means = np.nanmean(np.stack(kinds, axis=2), axis=0).ravel()
    total = 0
    for fold, solution in enumerate(found["solutions"]):
        dense, chosen, weights = solution["dense"], solution["terms"], solution["weights"]
        standardised = np.zeros(terms.shape[1])
        standardised[chosen] = weights * deviations[chosen]
        log_odds = dense[0] + weights @ means[chosen] + design @ dense[1:] + terms @ standardised
        curve, used = model.curve.filter(fold=fold + 1), folds != fold
        best = curve.filter("best").row(0, named=True)
        gradient = gradients(terms[used], is_case[used], log_odds[used])
        assert violation(gradient, standardised, best["penalty"]) < 1e-3 * best["penalty"]
        loss = np.logaddexp(0, np.where(is_case, -log_odds, log_odds))[~used].mean()
        assert loss == pytest.approx(best["held_out_loss"], abs=2e-3)
        assert best["held_out_loss"] == curve["held_out_loss"].min()
        last = curve.row(-1, named=True)
        is_overfitted = last["variants"] >= 200 and last["held_out_loss"] > loss + 3.9 / 41
        assert is_overfitted or len(curve) - curve["best"].arg_max() > 10
        assert np.diff(np.log(curve["penalty"])) == pytest.approx(np.log(1e-3) / 199)
        total += terms @ standardised / 10
    genetic = model.predict(cohort, min_coverage=0)["genetic_score"].to_numpy()
    assert genetic - genetic.mean() == pytest.approx(model.recalibration * total, abs=1e-9)


@pytest.mark.parametrize("shape", [(2000, 10), (200, 3000), (12, 5), (300, 1)])
def test_small_and_wide_cohorts(shape):
    causal = min(3, shape[1])
    cohort = additive_cohort(*shape, causal=causal, effect=1.5)
    model = gp.PenalizedRegression().fit(cohort, prepare=False)
    assert np.isfinite(scores(model, cohort)).all()
    if shape[0] >= 200:
        leading = set(model.variants["variant_id"][:causal])
        assert leading == set(cohort.variants["variant_id"][:causal])
        fresh = additive_cohort(1000, shape[1], causal=causal, effect=1.5, seed=9)
        assert gp.evaluate(model, fresh).auc > 0.7


def test_a_tall_view_in_any_order_meets_the_optimality_conditions():
    whole = awkward("covariates", 7000, 60)
    rows = np.flatnonzero(np.arange(7000) % 7)
    method = gp.PenalizedRegression(penalty=0.002)
    for cohort in (whole.take_samples(rows), whole.take_samples(rows[::-1])):
        terms, deviations, _, is_case = parts(cohort)
        model = method.fit(cohort, prepare=False)
        standardised = weights_in_order(model, cohort) * deviations
        assert (
            violation(gradients(terms, is_case, scores(model, cohort)), standardised, 0.002) < 1e-6
        )


def test_triple_coding_finds_what_counts_cannot():
    rng = np.random.default_rng(0)
    counts = random_counts(1500, 30, maf=(0.5, 0.5))
    cohort = gp.Cohort.from_numpy(
        counts, outcome=rng.logistic(size=1500) < 2 * (counts[:, 3] == 1) - 1
    )
    best = (
        gp.PenalizedRegression(coding="triple")
        .fit(cohort, prepare=False)
        .variants.row(0, named=True)
    )
    assert best["variant_id"] == cohort.variants["variant_id"][3]
    assert best["dominance"] == pytest.approx(2, abs=0.5)
    assert best["weight"] == pytest.approx(0, abs=0.2)


def test_the_alpha_with_the_lowest_loss_wins():
    cohort = additive_cohort(400, 200)
    model = gp.PenalizedRegression(alpha=np.array([0.01, 1, 0.2])).fit(cohort, prepare=False)
    assert model.alphas["alpha"].to_list() == [0.01, 1, 0.2]
    assert model.alpha == model.alphas.sort("held_out_loss")["alpha"][0] == 1
    assert model.variants.equals(gp.PenalizedRegression().fit(cohort, prepare=False).variants)


@pytest.mark.parametrize(("causal", "effect"), [(3, 1.2), (300, 0.15)])
def test_auto_moves_toward_ridge_only_while_that_gains(causal, effect):
    cohort, method = (
        additive_cohort(500, 300, causal=causal, effect=effect),
        gp.PenalizedRegression(alpha="auto"),
    )
    model = method.fit(cohort, prepare=False)
    every = gp.PenalizedRegression(alpha=[1, 0.2, 0.04, 0.008]).fit(cohort, prepare=False)
    assert model.variants.equals(every.variants)
    assert (model.alpha == 1, len(model.alphas)) == ((True, 2) if causal == 3 else (False, 4))
    fast = method.for_study(cohort)[0].fit(cohort, prepare=False)
    assert (fast.alpha == 1, len(fast.alphas) == 1) == (causal == 3, causal == 3)
    assert fast.curve["fold"].n_unique() == 5
    cheaper, note = method.for_study(SimpleNamespace(shape=(15_000, 280_000)))
    assert cheaper.alpha == (1, 0.2)
    assert "0.2" in note


def test_the_listed_weights_give_the_scores():
    counts = random_counts(400, 20)
    age = np.random.default_rng(1).normal(50, 10, 400)
    outcome = np.random.default_rng(2).logistic(size=400) < counts[:, 0] + (age - 55) / 10
    cohort = gp.Cohort.from_numpy(counts, outcome=outcome, covariates=pl.DataFrame({"age": age}))
    model = gp.PenalizedRegression().fit(cohort, prepare=False)
    ((term, per_year),) = model.covariate_weights.rows()
    by_hand = model.intercept + per_year * age + counts @ weights_in_order(model, cohort)
    assert term == "age"
    assert scores(model, cohort) == pytest.approx(by_hand)


def test_one_result_at_any_thread_count_and_after_saving():
    cohort = awkward("covariates", 600, 4000)
    one, three = (
        gp.PenalizedRegression().fit(cohort, threads=count, prepare=False) for count in (1, 3)
    )
    loaded = gp.Model.from_bytes(three.to_bytes())
    assert one.variants.equals(loaded.variants)
    assert one.curve.equals(loaded.curve)
    assert (scores(one, cohort) == scores(loaded, cohort)).all()
    assert len(loaded.plot().axes[0].containers) == 10


@pytest.mark.parametrize("method", [gp.PenalizedRegression, gp.GeneRaVE, gp.HyperLasso])
def test_degenerate_cohorts(method):
    outcome = np.arange(60) % 3 == 0
    constant = gp.Cohort.from_numpy(np.tile([0, 2, -1], (60, 1)), outcome=outcome)
    model = method().fit(constant, prepare=False)
    assert model.variants.is_empty()
    assert model.predict(constant)["probability"].to_numpy() == pytest.approx(1 / 3, abs=1e-3)

    counts = random_counts(60, 10)
    for covariate in (outcome * 1.0, np.where(outcome & (np.arange(60) < 20), "a", "b")):
        site = pl.DataFrame({"site": covariate})
        cohort = gp.Cohort.from_numpy(counts, outcome=outcome, covariates=site)
        assert method().fit(cohort, prepare=False).predict(cohort)["probability"][0] > 0.99

    counts[:, 4] = 2 * outcome
    separable = gp.Cohort.from_numpy(counts, outcome=outcome)
    model = method().fit(separable, prepare=False)
    assert model.variants["variant_id"].to_list() == [separable.variants["variant_id"][4]]
    assert ((scores(model, separable) > 0) == outcome).all()


def test_penalty_factors_by_name():
    cohort = additive_cohort(300, 20)
    names, factors = cohort.variants["variant_id"], np.ones(20)
    factors[[0, 15]] = 1e6, 0
    frame = pl.DataFrame(
        {"variant_id": [names[15], "rs0", names[0]], "penalty_factor": [0, 2, 10**6]}
    )
    with pytest.warns(gp.GenoprofileWarning, match="rs0"):
        model = gp.PenalizedRegression(penalty_factors=frame).fit(cohort, prepare=False)
    assert model.variants.equals(
        gp.PenalizedRegression(penalty_factors=factors).fit(cohort, prepare=False).variants
    )
    assert names[15] in model.variants["variant_id"]
    assert names[0] not in model.variants["variant_id"]


def test_an_array_of_penalty_factors_survives_the_removal_of_variants():
    counts, factors = additive_cohort(600, 20).to_numpy(), np.ones(20)
    outcome = additive_cohort(600, 20).samples["outcome"].to_numpy()
    counts[outcome & (np.arange(600) % 2 == 0), 6] = -1
    factors[[0, 15]] = 1e6, 0
    cohort = gp.Cohort.from_numpy(counts, outcome=outcome)
    method, names = gp.PenalizedRegression(penalty_factors=factors), cohort.variants["variant_id"]
    fewer = cohort.take_variants(np.delete(np.arange(20), 5))
    for model in method.fit(cohort), method.bound_to(cohort).fit(fewer):
        assert {names[0], names[6], names[15]} & set(model.variants["variant_id"]) == {names[15]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha"),
        ({"alpha": []}, "alpha"),
        ({"alpha": "1"}, "alpha"),
        ({"alpha": [0.5, 1], "penalty": 0.1}, "one alpha"),
        ({"alpha": "auto", "penalty": 0.1}, "one alpha"),
        ({"coding": "dominant"}, "coding"),
        ({"penalty": 0}, "penalty"),
        ({"folds": 1}, "folds"),
        ({"penalty_factors": [1, 2]}, "2 penalty_factors and 20 variants"),
        ({"penalty_factors": [-1] * 20}, "-1"),
        ({"penalty_factors": [np.nan] * 20}, "nan"),
        ({"penalty_factors": ["a"] * 20}, "numbers"),
        ({"penalty_factors": 2}, "one list"),
        ({"penalty_factors": pl.DataFrame({"id": ["a"]})}, "variant_id"),
        (
            {"penalty_factors": pl.DataFrame({"variant_id": ["a"], "penalty_factor": 1})},
            "No variant",
        ),
        (
            {"penalty_factors": pl.DataFrame({"variant_id": ["a", "a"], "penalty_factor": 1})},
            "repeated",
        ),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(gp.InputError, match=message):
        gp.PenalizedRegression(**options).fit(additive_cohort(50, 20))
