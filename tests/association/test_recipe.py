"""The recipe's guards at the doors of `associate` and `haplotypes`, each with a true signal too."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import KINDS, additive_cohort, random_counts, with_positions, with_trait
from pedigrees import dropped, placed


def stratified(kind, effect=0.0):
    """Two populations that differ in the trait. The last variant has the given effect."""
    rng, is_second = np.random.default_rng(0), np.arange(600) % 2
    shares = (rng.uniform(0.2, 0.8, 800) + rng.normal(0, 0.05, (2, 800))).clip(0.02, 0.98)
    shares[:, 0] = 0.15, 0.85
    counts = rng.binomial(2, shares[is_second])
    predictor = 1.5 * (is_second - 0.5) + effect * (counts[:, -1] - counts[:, -1].mean())
    return with_trait(with_positions(gp.Cohort.from_numpy(counts)), predictor, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_population_stratification_is_adjusted_for_and_said(kind):
    cohort = stratified(kind, effect=1)
    with pytest.warns(gp.GenoprofileWarning, match="population stratification"):
        found = gp.associate(cohort)
    bare = gp.associate(cohort, prepare=False)
    assert bare["p_value"][0] < 1e-6 and gp.inflation(bare) > 1.3
    assert found["p_value"][0] > 0.01 and gp.inflation(found) == pytest.approx(1, abs=0.2)
    assert found["p_value"].arg_min() == 799 and found["reason"][0].endswith("adjusted for 1 PC")


def test_a_test_of_tables_warns_of_stratification():
    with pytest.warns(gp.GenoprofileWarning, match="trend test cannot adjust"):
        gp.associate(stratified("binary"), "trend")


def test_haplotypes_are_adjusted_by_the_whole_panel():
    cohort = stratified("binary")
    names = cohort.variants["variant_id"][:2].to_list()
    with pytest.warns(gp.GenoprofileWarning, match="population stratification"):
        found = gp.haplotypes(cohort, names)
    assert found.overall["p_value"][0] > 0.01 and "stratification" in " ".join(found.notes)
    assert gp.haplotypes(cohort, names, prepare=False).overall["p_value"][0] < 1e-6


def test_sex_is_a_covariate_beside_x_and_nobody_is_lost_for_lack_of_it():
    rng, is_male = np.random.default_rng(0), np.arange(1000) % 2
    counts = np.where(
        is_male[:, None], 2 * rng.binomial(1, 0.4, (1000, 2)), rng.binomial(2, 0.4, (1000, 2))
    )
    sex = pl.Series(np.where(is_male, "male", "female")).scatter(0, None)
    cohort = gp.Cohort.from_numpy(
        counts,
        outcome=rng.logistic(size=1000) < 3 * is_male - 2.5 + (counts[:, 1] == 2),
        samples={"sample_id": np.arange(1000), "sex": sex},
        variants={"variant_id": ["null", "true"], "chrom": ["X", "X"]},
    )
    with pytest.warns(gp.GenoprofileWarning, match="Adjusted for sex"):
        found = gp.associate(cohort, inheritance="recessive")
    assert found["p_value"][0] > 1e-3 > 1e-4 > found["p_value"][1] and found["n"][0] == 1000
    with pytest.warns(gp.GenoprofileWarning, match="differs by sex"):
        assert gp.associate(cohort, inheritance="recessive", prepare=False)["p_value"][0] < 1e-3


def test_duplicates_that_no_id_gives_away_are_tested_once():
    once = additive_cohort(300, 200)
    twice = gp.Cohort.from_numpy(
        np.tile(once.to_numpy(), (2, 1)), outcome=np.tile(once.samples["outcome"], 2)
    )
    with pytest.warns(gp.GenoprofileWarning, match="leave out 300 samples"):
        found = gp.associate(twice)
    assert found["p_value"].to_numpy() == pytest.approx(gp.associate(once)["p_value"].to_numpy())


@pytest.mark.parametrize("test", ["auto", "logistic"])
def test_matched_pairs_that_share_a_family_id_are_both_tested(test):
    cohort = placed(random_counts(200, 3000, maf=(0.2, 0.5)))
    cohort = cohort.with_outcome(cohort.samples.select("sample_id", y=np.arange(200) % 2))
    assert gp.associate(replace(cohort, groups=np.arange(200) // 2), test)["n"].min() == 200


def test_a_variant_whose_missing_calls_follow_the_outcome_keeps_a_null_row():
    cohort = additive_cohort(1000, 40, missing=0.005)
    counts, is_case = cohort.to_numpy().copy(), cohort.samples["outcome"].to_numpy()
    counts[is_case & (counts[:, 20] == 1), 20] = -1
    cohort = gp.Cohort.from_numpy(counts, outcome=is_case)
    with pytest.warns(gp.GenoprofileWarning, match="Not tested: 1 variant"):
        found = gp.associate(cohort)
    assert found["p_value"].is_null().arg_true().to_list() == [20] and found["p_value"][0] < 1e-6
    assert gp.associate(cohort, prepare=False)["p_value"][20] < 1e-4


def test_chance_kinship_on_one_chromosome_drops_nobody(data):
    cohort = gp.read(data / "snpStats/for_exercise.bed")
    with pytest.warns(gp.GenoprofileWarning, match="population stratification"):
        found = gp.associate(cohort)
    assert found["n"].max() == 1000 and gp.inflation(found) == pytest.approx(1, abs=0.03)
    assert found.filter(variant_id="rs870041")["neg_log10_p"][0] == pytest.approx(7.6, abs=0.1)


def test_x_of_unknown_sex_keeps_null_rows_and_shifts_no_haplotype():
    cohort = additive_cohort(300, 8)
    chrom = pl.Series(["X"] * 2 + ["1"] * 6)
    with_x = replace(cohort, variants=cohort.variants.with_columns(chrom=chrom))
    names = cohort.variants["variant_id"][2:4].to_list()
    with pytest.warns(gp.GenoprofileWarning, match=r"X or Y went unused|Not tested: 2 variants"):
        tests, found = gp.associate(with_x), gp.haplotypes(with_x, names)
    assert tests["p_value"].is_null().arg_true().to_list() == [0, 1]
    assert found.effects.equals(gp.haplotypes(cohort, names).effects)


@pytest.mark.filterwarnings("ignore:(Kinship chains|.*Adjusted):genoprofile.GenoprofileWarning")
def test_a_plain_test_thins_large_sibships():
    counts = dropped(1500, 3000, founders=120, generations=1, sibship=25, chromosomes=20)
    shared = np.random.default_rng(0).normal(0, 2, 60).repeat(25)
    cohort = with_trait(placed(counts, 20), shared, "quantitative")
    with pytest.warns(gp.GenoprofileWarning, match="need unrelated people"):
        found = gp.associate(cohort, "linear")
    assert gp.inflation(gp.associate(cohort, prepare=False)) > 5
    assert gp.inflation(found) == pytest.approx(1, abs=0.25) and found["n"][0] >= 50
