from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from scipy import stats

import genoprofile as gp
from cohorts import random_counts
from genoprofile import simulate
from sampling_error import assert_near

LASSO = gp.PenalizedRegression(penalty=0.05)


def disease_of(seed=0):
    cohort = simulate.genotypes(samples=1, variants=20, maf=0.3)
    return simulate.risk(cohort, causal=3, relative_risk=2, seed=seed)


def test_power_agrees_with_the_theory_of_one_test():
    cohort = simulate.genotypes(samples=1, variants=21, maf=0.3)
    disease = simulate.risk(cohort, causal=1, relative_risk=1.3, prevalence=0.001)
    method = gp.ClumpThreshold(threshold=0.05)
    result = gp.power(disease, method, cases=300, replicates=60, test=(50, 50), prepare=False)
    row, frequencies = result.table.row(0, named=True), np.array([0.3, 0.39 / 1.09])
    z = np.log(1.3) / np.sqrt((1 / (600 * frequencies * (1 - frequencies))).sum())
    assert_near(row["recovery"], stats.norm.cdf(z - 1.96), row["recovery_se"])
    assert_near(row["false_selections"], 20 * 0.05, row["false_selections_se"])
    assert_near(row["best_auc"], disease.best_auc, row["best_auc_se"])
    assert row["auc_se"] == pytest.approx(result.replicates["auc"].std() / np.sqrt(60))


def test_more_people_find_more():
    result = gp.power(disease_of(), LASSO, cases=[20, 600], controls=[30, 900], replicates=5)
    small, large = result.table.rows(named=True)
    assert (small["cases"], small["controls"], large["controls"]) == (20, 30, 900)
    assert small["exact"] < large["exact"] == large["complete"] == large["recovery"] == 1
    assert small["false_selections"] > large["false_selections"] == 0
    assert small["auc"] < large["auc"] == pytest.approx(large["best_auc"], abs=0.02)
    assert "±" in repr(result)
    assert len(result.plot().axes) == 3


def test_top_limits_what_counts_as_selected():
    result = gp.power(disease_of(), gp.RandomForest(trees=50), cases=500, replicates=2, top=2)
    assert result.table["recovery", "false_selections"].row(0) == (pytest.approx(2 / 3), 0)


def test_one_seed_gives_one_result_on_any_threads_and_executor():
    options = {"cases": 50, "replicates": 3, "test": (50, 50), "prepare": False}
    alone = gp.power(disease_of, LASSO, **options, threads=1).replicates
    with ThreadPoolExecutor(2) as executor:
        assert alone.equals(gp.power(disease_of, LASSO, **options, executor=executor).replicates)
    assert not alone.equals(gp.power(disease_of, LASSO, **options, seed=1).replicates)


def test_a_real_cohort_is_tested_on_people_left_over():
    cohort = gp.Cohort.from_numpy(random_counts(600, 200))
    disease = simulate.liability(cohort, causal=1, h2=0, prevalence=0.5)
    left = disease.left
    result = gp.power(disease, gp.RandomForest(trees=30), cases=150, replicates=3)
    # People from training would take the AUC near 1.
    assert result.replicates.select((pl.col("auc") - 0.5).abs().max()).item() < 0.15
    assert disease.left == left
    with pytest.raises(gp.InputError, match="run out"):
        gp.power(disease, LASSO, cases=[10, 500])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cases": [10, 20], "controls": [1, 2, 3]}, "one per size"),
        ({"samples": 10}, "as cases="),
        ({}, "Give cases"),
        ({"cases": []}, "sample sizes"),
        ({"cases": 10, "replicates": 0}, "replicates must be"),
        ({"cases": 10, "test": (5, 0)}, "test must be"),
    ],
)
def test_bad_designs_are_refused(options, message):
    with pytest.raises(gp.InputError, match=message):
        gp.power(disease_of, LASSO, **options)


@pytest.mark.parametrize("simulator", [simulate.quantitative, simulate.time_to_event])
def test_power_for_other_outcomes(simulator):
    trait = simulator(simulate.genotypes(samples=1, variants=20), causal=3, effects=[1, 1, 1])
    result = gp.power(trait, gp.GeneRaVE(), samples=[30, 600], replicates=3, prepare=False)
    small, large = result.table.rows(named=True)
    metric = trait.metric
    assert (result.metric, small["samples"], large["recovery"]) == (metric, 30, 1)
    assert small[metric] < large[metric] == pytest.approx(trait.best, abs=0.03)
    assert large[f"best_{metric}"] == pytest.approx(trait.best, abs=0.03)
    assert f"best_{metric}" in repr(result)
    assert len(result.plot().axes) == 3
