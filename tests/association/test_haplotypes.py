from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import random_counts, with_trait
from reference.association import logistic

TRUTH = {"00000": 0.35, "11010": 0.25, "01101": 0.2, "11111": 0.12, "10001": 0.08}


def drawn(people, missing=0.0, effect=0.0):
    rng = np.random.default_rng(3)
    pairs = rng.choice(len(TRUTH), (people, 2), p=list(TRUTH.values()))
    counts = np.array([list(map(int, name)) for name in TRUTH])[pairs].sum(axis=1)
    counts[rng.random(counts.shape) < missing] = -1
    is_case = rng.logistic(size=people) < effect * (pairs == 2).any(axis=1) - 0.5
    return gp.Cohort.from_numpy(counts, outcome=is_case), pairs, is_case


@pytest.mark.parametrize("missing", [0, 0.25])
def test_em_recovers_the_frequencies(missing):
    cohort, pairs, _ = drawn(3000, missing)
    found = gp.haplotypes(cohort)
    assert found.frequencies["haplotype"].head(5).to_list() == list(TRUTH)
    realised = np.bincount(pairs.ravel()) / pairs.size
    assert found.frequencies["frequency"].head(5).to_numpy() == pytest.approx(realised, abs=0.006)
    true = np.sort(np.array(list(TRUTH))[pairs], axis=1)
    is_right = (found.pairs["haplotype_1", "haplotype_2"].to_numpy() == true).all(axis=1)
    assert is_right.mean() == pytest.approx(found.pairs["probability"].mean(), abs=0.02)
    assert is_right.mean() > (0.8 if missing else 0.99)


@pytest.mark.parametrize("seed", range(4))
def test_the_likelihood_never_falls(seed):
    cohort = gp.Cohort.from_numpy(random_counts(150, 6, seed=seed, missing=0.1))
    found = gp.haplotypes(cohort, starts=3, threads=1)
    assert len(found.log_likelihoods) > 10 and np.diff(found.log_likelihoods).min() > -1e-9
    assert found.frequencies["frequency"].sum() == pytest.approx(1, abs=1e-4)
    assert found.frequencies.equals(gp.haplotypes(cohort, starts=3, threads=3).frequencies)


def test_the_risk_haplotype_gets_its_odds_ratio():
    cohort, pairs, is_case = drawn(2000, effect=0.8)
    age = np.arange(2000) % 50
    found = gp.haplotypes(cohort.with_covariates(cohort.samples.select("sample_id", age=age)))
    best = found.effects.sort("p_value").row(0, named=True)
    beta, _ = logistic(np.column_stack([np.ones(2000), age, (pairs == 2).any(axis=1)]), is_case)
    assert best["haplotype"] == "01101" and best["beta"] == pytest.approx(beta[-1], abs=0.02)
    assert found.overall["df"][0] == 5 and found.overall["p_value"][0] < 1e-10
    assert gp.haplotypes(cohort, inheritance="additive").overall["df"][0] == 4


def test_haplotypes_are_spelled_in_the_order_asked_for():
    variants = pl.DataFrame(
        {"variant_id": ["a", "b"], "effect_allele": ["A", "C"], "other_allele": ["G", "T"]}
    )
    cohort = gp.Cohort.from_numpy([[2, 0], [2, 0], [1, 1], [-1, -1]], variants=variants)
    found = gp.haplotypes(cohort, ["b", "a"])
    assert found.frequencies["haplotype"].to_list() == ["TA", "CG"]
    assert found.pairs["haplotype_1"].to_list() == ["TA", "TA", "CG", None]
    for names, message in [(["a", "z"], "no variant 'z'"), (["a", "a"], "twice"), ([], "1 to 20")]:
        with pytest.raises(gp.InputError, match=message):
            gp.haplotypes(cohort, names)


@pytest.mark.parametrize("kind", ["quantitative", "survival"])
def test_haplotypes_are_tested_against_any_outcome(kind):
    cohort, pairs, _ = drawn(2000)
    found = gp.haplotypes(with_trait(cohort, 0.5 * (pairs == 2).any(axis=1), kind))
    best = found.effects.sort("p_value").row(0, named=True)
    assert best["haplotype"] == "01101" and best["beta"] == pytest.approx(0.5, abs=0.12)
    assert ("hazard_ratio" in best) == (kind == "survival") and "01101" in repr(found)
    assert found.overall["p_value"][0] < 1e-10
    assert gp.haplotypes(with_trait(cohort, np.zeros(2000), kind)).overall["p_value"][0] > 0.01


def test_a_bootstrap_sample_is_tested_row_by_row():
    cohort, _, is_case = drawn(500, effect=0.8)
    outcome = pl.Series(is_case).scatter(np.arange(50), None)
    rows = np.random.default_rng(0).integers(0, 500, 500)
    sample = replace(cohort, samples=cohort.samples.with_columns(outcome=outcome)).take_samples(
        rows
    )
    copy = gp.Cohort.from_numpy(sample.to_numpy(), outcome=sample.samples["outcome"])
    found = gp.haplotypes(sample, prepare=False)
    assert found.effects.equals(gp.haplotypes(copy, prepare=False).effects)
    assert found.overall["n"][0] == (rows >= 50).sum()
    assert gp.haplotypes(sample).effects["p_value"].min() < 0.05
