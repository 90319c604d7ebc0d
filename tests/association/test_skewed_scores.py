"""Saddlepoint tails and Firth's estimate: where they are used, and that effects are converged."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import genoprofile as gp
from cohorts import random_counts
from reference import association as reference


def few_cases(counts, cases, *, kind="binary", is_adjusted=False):
    rng, people = np.random.default_rng(1), len(counts)
    time = {"time": rng.uniform(1, 9, people)} if kind == "survival" else {}
    covariates = {"age": rng.normal(0.5 * (np.arange(people) < cases))} if is_adjusted else None
    outcome = np.arange(people) < cases
    return gp.Cohort.from_numpy(counts, outcome=outcome, covariates=covariates, **time)


@pytest.fixture(scope="module")
def rare():
    return gp.simulate.genotypes(samples=2040, variants=20_000, maf=(0.002, 0.02)).to_numpy()


@pytest.mark.parametrize(
    ("kind", "test", "is_adjusted"),
    [("binary", "auto", False), ("binary", "score", True), ("survival", "auto", True)],
)
def test_the_tail_holds_for_rare_variants_in_few_cases(rare, kind, test, is_adjusted):
    found = gp.associate(
        few_cases(rare, 40, kind=kind, is_adjusted=is_adjusted), test, prepare=False
    )
    tested = found.drop_nulls("p_value")
    assert tested["saddlepoint"].all() and tested["firth"].all()
    # 20 are expected. Counts are whole numbers, which makes any test of them a little cautious.
    assert 8 <= (tested["p_value"] < 1e-3).sum() <= 32
    assert (tested["bonferroni"] < 0.01).sum() == 0


def test_the_normal_tail_would_not_hold(rare):
    assert (gp.associate(few_cases(rare, 40), "trend", prepare=False)["p_value"] < 1e-3).sum() > 100


@pytest.mark.parametrize(("carriers", "affected"), [(3, 3), (12, 3), (40, 6), (300, 25)])
def test_the_tail_lies_between_the_exact_ones(carriers, affected):
    calls = np.zeros((5000, 1), dtype=int)
    calls[:affected] = calls[100 : 100 + carriers - affected] = 1
    found = gp.associate(few_cases(calls, 100))["p_value"][0]
    beyond, reached = stats.hypergeom.sf([affected, affected - 1], 5000, 100, carriers)
    assert beyond < found < 1.3 * reached
    flipped = gp.associate(few_cases(2 - calls, 100, is_adjusted=True))["neg_log10_p"][0]
    assert flipped == pytest.approx(-np.log10(found), rel=0.2)


@pytest.mark.parametrize("inheritance", ["additive", "codominant"])
@pytest.mark.parametrize("is_adjusted", [False, True])
def test_a_skewed_score_gets_firths_estimate(is_adjusted, inheritance):
    counts = random_counts(1500, 6, maf=(0.06, 0.1), missing=0.02)
    counts[:8, 0] = 1
    cohort = few_cases(counts, 30, is_adjusted=is_adjusted)
    covariates = cohort.samples.select(cohort.covariates).to_numpy().reshape(1500, -1)
    found = gp.associate(cohort, inheritance=inheritance)
    for calls, row in zip(counts.T, found.iter_rows(named=True), strict=True):
        terms = np.equal.outer(calls, [2, 1]) if inheritance == "codominant" else calls
        design = np.column_stack([np.ones(1500), covariates, terms])[calls >= 0]
        beta, covariance = reference.logistic(design, (np.arange(1500) < 30)[calls >= 0], True)
        assert row["saddlepoint"] and row["firth"]
        assert row["beta"] == pytest.approx(beta[-1], abs=2e-4)
        assert row["se"] == pytest.approx(covariance[-1, -1] ** 0.5, rel=2e-4)


def test_a_strong_common_variant_keeps_walds_test():
    counts = random_counts(3000, 1, maf=(0.3, 0.31))
    is_case = np.random.default_rng(0).logistic(size=3000) < counts[:, 0] - 1.5
    row = gp.associate(gp.Cohort.from_numpy(counts, outcome=is_case)).row(0, named=True)
    assert row["neg_log10_p"] > 40 and not (row["saddlepoint"] or row["firth"])
    assert row["statistic"] == pytest.approx((row["beta"] / row["se"]) ** 2)


@pytest.mark.parametrize(("test", "width"), [("score", 0), ("score", 2), ("trend", 0)])
def test_a_score_test_shows_the_fitted_odds_ratio(test, width):
    rng, counts = np.random.default_rng(2), random_counts(4000, 200, maf=(0.03, 0.5))
    counts[:, 0] = rng.binomial(2, 0.15, 4000)
    is_case = rng.logistic(size=4000) < np.log(5.5) * counts[:, 0] - 2.5
    covariates = pl.DataFrame(rng.normal(size=(4000, width))) if width else None
    cohort = gp.Cohort.from_numpy(counts, outcome=is_case, covariates=covariates)
    found, fitted = gp.associate(cohort, test), gp.associate(cohort, "logistic")
    assert found["odds_ratio"][0] == pytest.approx(5.5, rel=0.15)
    is_alike = found["firth"] == fitted["firth"]
    for name in ("beta", "se"):
        ours, theirs = (table[name].filter(is_alike).to_numpy() for table in (found, fitted))
        assert len(ours) > 190 and ours == pytest.approx(theirs, rel=0.01, abs=1e-4)
