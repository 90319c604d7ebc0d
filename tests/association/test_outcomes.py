"""Tests of quantitative and survival outcomes, of dosages, and of many traits in one pass."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import genoprofile as gp
from cohorts import KINDS, blurred, random_counts, trait_cohort, with_trait
from reference import association as reference


def studied(kind, samples, *, missing=0.0, width=2, variants=6, effect=0.6):
    """The second variant has an effect, and all follow the first covariate."""
    rng = np.random.default_rng(samples)
    covariates = rng.normal(size=(samples, width))
    first = covariates[:, 0] if width else np.zeros(samples)
    counts = rng.binomial(2, 1 / (1 + np.exp(0.5 - 0.5 * first[:, None])), (samples, variants))
    predictor = 0.5 * first + effect * (counts[:, 1] - 0.8)
    counts[rng.random(counts.shape) < missing] = -1
    cohort = gp.Cohort.from_numpy(counts, covariates=pl.DataFrame(covariates) if width else None)
    return with_trait(cohort, predictor, kind), covariates


def each_variant(cohort, found):
    dosages = cohort.to_numpy(dosages=True).T.astype(float)
    for values, row in zip(dosages, found.iter_rows(named=True), strict=True):
        called = ~np.isnan(values)
        assert row["n"] == called.sum()
        assert row["frequency"] == pytest.approx(values[called].mean() / 2, abs=1e-6)
        yield values[called], called, row


@pytest.mark.parametrize("coding", ["additive", "dosages", "codominant"])
@pytest.mark.parametrize(
    ("samples", "missing", "width", "effect"),
    [(40, 0, 0, 1), (513, 0.1, 3, 0.6), (3000, 0.02, 18, 0.3), (300, 0.7, 2, 1), (200, 0, 1, 40)],
)
def test_linear_tests_match_least_squares(coding, samples, missing, width, effect):
    cohort, covariates = studied(
        "quantitative", samples, missing=missing, width=width, effect=effect
    )
    cohort = blurred(cohort) if coding == "dosages" else cohort
    found = gp.associate(cohort, inheritance=coding.replace("dosages", "additive"))
    assert found["test"][0] == "linear" and "odds_ratio" not in found
    trait = cohort.samples["outcome"].to_numpy()
    for values, called, row in each_variant(cohort, found):
        terms = np.equal.outer(values, [1, 2]) if coding == "codominant" else values[:, None]
        beta, covariance, freedom = reference.least_squares(
            terms, covariates[called], trait[called]
        )
        se, f = covariance[0, 0] ** 0.5, beta @ np.linalg.solve(covariance, beta) / len(beta)
        assert row["beta"] == pytest.approx(beta[0], rel=1e-4, abs=1e-4 * se)
        assert row["se"] == pytest.approx(se, rel=1e-4)
        expected = -stats.f.logsf(f, len(beta), freedom) / np.log(10)
        assert row["neg_log10_p"] == pytest.approx(expected, rel=2e-4, abs=1e-4)


@pytest.mark.parametrize("test", ["logistic", "score"])
@pytest.mark.parametrize(("missing", "width"), [(0, 0), (0.05, 3)])
def test_logistic_tests_use_the_dosages(test, missing, width):
    cohort, covariates = studied("binary", 700, missing=missing, width=width)
    cohort, is_case = blurred(cohort), cohort.samples["outcome"].to_numpy()
    for values, called, row in each_variant(cohort, gp.associate(cohort, test)):
        expected = reference.chi_square(test, values[:, None], covariates[called], is_case[called])
        assert row["statistic"] == pytest.approx(expected, rel=2e-4, abs=2e-5)
        assert row["frequency_cases"] == pytest.approx(values[is_case[called]].mean() / 2, abs=1e-6)


def test_classes_of_dosages_are_their_likeliest_calls():
    cohort = blurred(studied("binary", 300, width=0)[0])
    calls = gp.Cohort.from_numpy(cohort.to_numpy(), outcome=cohort.samples["outcome"])
    for options in ({"test": "exact"}, {"test": "genotypic"}, {"inheritance": "dominant"}):
        assert gp.associate(cohort, **options)["p_value"].equals(
            gp.associate(calls, **options)["p_value"]
        )


@pytest.mark.parametrize(
    ("samples", "missing", "width", "is_tied", "is_delayed"),
    [(120, 0, 2, False, False), (900, 0, 0, True, False), (900, 0.03, 2, True, True)],
)
def test_cox_tests_match_the_partial_likelihood(samples, missing, width, is_tied, is_delayed):
    cohort, covariates = studied("survival", samples, missing=missing, width=width, variants=4)
    time, is_event = (cohort.samples[name].to_numpy() for name in ("time", "outcome"))
    time = np.ceil(4 * time) if is_tied else time
    entry = time * np.random.default_rng(0).random(samples) * 0.8 * is_delayed
    samples = cohort.samples.with_columns(time=time, **({"entry": entry} if is_delayed else {}))
    cohort = blurred(replace(cohort, samples=samples))
    found = gp.associate(cohort)
    assert found["test"][0] == "cox" and found["p_value"].arg_min() == 1
    for values, called, row in each_variant(cohort, found):
        design = np.column_stack([covariates[called], values])
        beta, se, statistic = reference.cox(design, time[called], is_event[called], entry[called])
        assert row["beta"] == pytest.approx(beta, abs=0.04 * se)
        assert row["se"] == pytest.approx(se, rel=0.02 if row["firth"] else 0.01)
        assert row["hazard_ratio"] == pytest.approx(np.exp(row["beta"]))
        error = 0.1 if row["saddlepoint"] else 0.03 if missing else 1e-4
        assert row["statistic"] ** 0.5 == pytest.approx(statistic**0.5, abs=error, rel=error / 3)


def test_normal_scores_tame_a_wild_value():
    counts = random_counts(500, 3, maf=(0.3, 0.4))
    counts[:, 0] = np.arange(500) == 0
    trait = np.random.default_rng(0).normal(size=500).round(1) + counts[:, 1] + 60 * counts[:, 0]
    cohort = with_trait(gp.Cohort.from_numpy(counts), trait, "quantitative")
    found = gp.associate(cohort, transform="rank-normal")
    assert gp.associate(cohort)["neg_log10_p"][0] > 50 > 3 > found["neg_log10_p"][0]
    scores = stats.norm.ppf((stats.rankdata(cohort.samples["outcome"]) - 0.5) / 500)
    assert found["beta"][1] == pytest.approx(stats.linregress(counts[:, 1], scores).slope, 1e-5)


@pytest.mark.parametrize("has_dosages", [False, True])
def test_traits_together_give_what_each_gives_alone(has_dosages):
    cohort, rng = studied("survival", 600, missing=0.03, variants=70)[0], np.random.default_rng(1)
    cohort = blurred(cohort) if has_dosages else cohort
    table = cohort.samples.select("sample_id", died="outcome", died_time="time").with_columns(
        height=rng.normal(170, 9, 600),
        weight=rng.normal(size=600),
        ldl=np.where(rng.random(600) < 0.3, np.nan, rng.normal(size=600)),
        asthma=pl.Series(rng.random(600) < 0.3).scatter(np.arange(50), None),
    )
    with ThreadPoolExecutor(2) as executor:
        together = gp.associate(cohort, outcomes=table[::-1], prepare=False, executor=executor)
    tests = together.select("outcome", "test").unique(maintain_order=True).rows()
    assert [test for _, test in tests] == ["cox", "linear", "linear", "linear", "logistic"]
    for name, test in tests:
        options = {"time": "died_time"} if test == "cox" else {}
        alone = gp.associate(cohort.with_outcome(table, name, **options), prepare=False)
        found = together.filter(outcome=name).select(alone.columns)
        assert_frame_equal(found, alone, rel_tol=1e-3, abs_tol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_variants_of_no_use_give_nulls_and_stop_nothing(kind):
    cohort, covariates = studied(kind, 200, variants=5)
    dosages = cohort.to_numpy(dosages=True)
    dosages[:, 0], dosages[:, 2], dosages[:, 3] = 0.7, np.nan, dosages[:, 1] / 1000
    dosages[:, 4] = 1 + covariates[:, 0] / 5
    found = gp.associate(replace(cohort, genotypes=gp.Cohort.from_numpy(dosages).genotypes))
    assert found["p_value"].is_null().to_list() == [True, False, True, False, True]
    assert found["neg_log10_p"][3] == pytest.approx(found["neg_log10_p"][1], rel=1e-3)
    assert found["beta"][3] == pytest.approx(1000 * found["beta"][1], rel=1e-3)


def test_a_test_must_suit_the_outcome():
    cohort = trait_cohort("quantitative", 50, 3, causal=1)
    for options, message in [
        ({"test": "logistic"}, "not for a quantitative outcome"),
        ({"test": "exact"}, "not for a quantitative outcome"),
        ({"transform": "log"}, "transform must be one of"),
        ({"outcomes": cohort.samples.select("sample_id", flat=1.5)}, "flat"),
    ]:
        with pytest.raises(gp.InputError, match=message):
            gp.associate(cohort, **options)
    with pytest.raises(gp.InputError, match="is for a quantitative trait"):
        gp.associate(trait_cohort("binary", 50, 3, causal=1), transform="rank-normal")
    twin = cohort.samples.select("sample_id", twin=2 * pl.col("outcome"))
    with pytest.raises(gp.InputError, match="give the trait exactly"):
        gp.associate(cohort.with_covariates(twin, "twin"))
