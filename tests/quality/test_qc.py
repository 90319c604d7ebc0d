from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import additive_cohort, random_counts
from reference.association import king
from structured import children, linked_counts, population_counts


def partners(result):
    ids = result.samples["sample_id"].to_list()
    pairs = result.relatives["sample_id_1", "sample_id_2"].rows()
    return {(ids.index(first), ids.index(second)) for first, second in pairs}


def test_everything_removed_has_its_reason():
    counts = random_counts(200, 3200, maf=(0.2, 0.5))
    counts[:30, 0], counts[:, 1], counts[:, 2], counts[:, 3] = -1, 0, 1, -1
    counts[199, 1000:1400] = -1
    result = gp.qc(gp.Cohort.from_numpy(counts))
    assert result.variants["reasons"].to_list()[:5] == [
        "call rate under 0.9",
        "minor allele frequency under 0.01",
        "Hardy-Weinberg p under 1e-10",
        "call rate under 0.9",
        None,
    ]
    for table in (result.variants, result.samples):
        assert (table["kept"] == table["reasons"].is_null()).all()
    assert np.array_equal(result.cohort.to_numpy(), counts[:199, 4:])
    assert result.removed["count"].sum() == 5
    surveyed = np.delete(counts, 3, axis=1)
    assert result.samples["call_rate"].to_numpy() == pytest.approx((surveyed >= 0).mean(axis=1))
    assert result.plot()._repr_png_() and "199 of 200" in repr(result)


def test_outcomes_change_nothing_that_is_kept():
    cohort = additive_cohort(400, 60, missing=0.09)
    counts = cohort.to_numpy().copy()
    counts[:, 9] = np.where(
        cohort.samples["outcome"].to_numpy() & (np.arange(400) < 70), -1, counts[:, 9] % 3
    )
    with_outcome = gp.qc(gp.Cohort.from_numpy(counts, outcome=cohort.samples["outcome"]))
    without = gp.qc(gp.Cohort.from_numpy(counts))
    assert with_outcome.variants["kept"].equals(without.variants["kept"])
    assert "cases and controls" in with_outcome.variants["flags"][9]
    model = gp.Filtered(gp.ClumpThreshold(threshold="all")).fit(with_outcome.cohort)
    lost = set(with_outcome.cohort.variants["variant_id"]) - set(model.variants["variant_id"])
    assert lost == {without.variants["variant_id"][9]}


def test_a_filter_that_most_variants_fail_is_skipped():
    counts = 2 * (random_counts(200, 30, maf=(0.2, 0.4)) > 0).astype(int)
    counts[:, :5] = random_counts(200, 5, maf=(0.2, 0.4))
    with pytest.warns(gp.GenoprofileWarning, match="would remove 25 of 30"):
        assert gp.qc(gp.Cohort.from_numpy(counts)).cohort.shape[1] == 30
    assert gp.qc(gp.Cohort.from_numpy(counts), force=True).cohort.shape[1] == 5


def test_pooled_ancestries_do_not_fail_equilibrium_but_faulty_calls_do():
    counts, population = population_counts([250, 250], 3500, fst=0.3)
    counts[:, :20] = 2 * np.random.default_rng(0).integers(0, 2, (500, 20))
    cohort = gp.Cohort.from_numpy(counts)
    strata = cohort.samples.select("sample_id", ancestry=pl.Series(population))
    for result in (gp.qc(cohort), gp.qc(cohort, strata=strata, components=False)):
        assert (result.variants["hwe_p"] < 1e-10).sum() > 200
        fails = result.variants["reasons"].str.contains("Hardy").fill_null(False)
        assert fails.arg_true().to_list() == list(range(20))


def test_strata_must_be_groups_and_not_outcomes():
    cohort = additive_cohort(100, 10)
    for strata, message in [("outcome", "inside the folds"), ("sample_id", "alone"), ("x", "'x'")]:
        with pytest.raises(gp.InputError, match=message):
            gp.qc(cohort, strata=strata)


def test_sex_chromosomes_are_judged_in_the_sex_that_they_suit():
    counts, is_male = random_counts(400, 3, maf=(0.4, 0.5)), np.arange(400) < 200
    counts[is_male, :2] = 2 * (counts[is_male, :2] % 2)
    counts[~is_male, 1] = -1
    cohort = gp.Cohort.from_numpy(
        counts,
        samples={"sample_id": np.arange(400), "sex": np.where(is_male, "male", "female")},
        variants={"variant_id": list("abc"), "chrom": ["X", "Y", "1"]},
    )
    variants = gp.qc(cohort).variants
    assert variants["kept"].all() and variants["call_rate"][1] == 1
    females = gp.qc(gp.Cohort.from_numpy(counts[~is_male, :1])).variants
    assert variants["hwe_p"][0] == females["hwe_p"][0] and variants["hwe_p"][1] is None


def test_an_outlier_is_flagged_and_removed_on_request():
    counts, _ = population_counts([300, 6], 4000, fst=0.1)
    cohort = gp.Cohort.from_numpy(counts)
    flags = gp.qc(cohort).samples["flags"].str.contains("components").fill_null(False)
    assert flags.arg_true().to_list() == list(range(300, 306))
    assert gp.qc(cohort, drop_outliers=True).cohort.shape[0] == 300


@pytest.mark.parametrize("people", [60, 2100])
def test_relatives_are_found_with_their_kinship_and_grouped(people):
    counts, _ = population_counts([people // 2] * 2, 6000)
    counts[10], counts[11] = counts[0], children(counts[1], counts[2])
    counts[12] = children(counts[11], counts[3], seed=1)
    counts[np.random.default_rng(0).random(counts.shape, np.float32) < 0.02] = -1
    cohort = gp.Cohort.from_numpy(counts)
    result = gp.qc(cohort, components=False, min_call_rate=0, min_maf=0, hwe_p=0)
    assert partners(result) == {(0, 10), (1, 11), (2, 11), (11, 12), (3, 12), (1, 12), (2, 12)}
    pairs = gp.kinship(cohort, threads=1)
    assert pairs.equals(result.relatives) and pairs["relation"][0] == "duplicate"
    expected = sorted(king(counts[a], counts[b]) for a, b in partners(result))
    assert pairs["kinship"].to_list() == pytest.approx(expected[::-1])
    assert sorted(np.bincount(result.cohort.groups))[-3:] == [1, 2, 5]


@pytest.mark.parametrize(("people", "variants"), [(300, 50), (2500, 60), (400, 1000)])
def test_duplicates_share_a_group_on_a_small_panel(people, variants):
    counts = random_counts(people, variants, maf=(0.1, 0.5))
    counts[-40:] = counts[:40]
    counts[-20:, 5], counts[-30:, 7:9] = (counts[-20:, 5] + 1) % 3, -1
    given = np.where(np.arange(people) // 2 == 0, -1, np.arange(people))
    result = gp.qc(replace(gp.Cohort.from_numpy(counts), groups=given), min_call_rate=0)
    assert partners(result) == {(person, people - 40 + person) for person in range(40)}
    groups = result.cohort.groups
    assert np.array_equal(groups[:40], groups[-40:])
    assert (groups == groups[0]).nonzero()[0].tolist() == [0, 1, people - 40, people - 39]


def test_matches_on_a_panel_of_little_information_are_not_duplicates():
    for counts in (random_counts(2000, 8), np.repeat(linked_counts(2000, 10), 30, axis=1)):
        result = gp.qc(gp.Cohort.from_numpy(counts))
        assert result.cohort.groups is None and "too few even" in result.notes[-1]


def test_a_threshold_that_chance_reaches_is_raised():
    counts = np.repeat(random_counts(400, 320, maf=(0.2, 0.5)), 10, axis=1)
    counts[399] = counts[0]
    result = gp.qc(gp.Cohort.from_numpy(counts), components=False)
    assert (0, 399) in partners(result) and len(result.relatives) < 10
    assert any("grouped from a kinship" in note for note in result.notes)


@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (1, 3500), (3, 3500), (30, 3)])
def test_tiny_cohorts_pass_through(shape):
    counts = np.ones(shape, int) if shape[0] < 3 else random_counts(*shape, maf=(0.4, 0.5))
    assert gp.qc(gp.Cohort.from_numpy(counts)).cohort.shape[0] == shape[0]


def test_defaults_keep_the_public_studies(data):
    asthma = gp.qc(gp.read(data / "SNPassoc/asthma.bed")).cohort
    assert asthma.shape == (1578, 50) and len(set(asthma.groups)) > 1560
    with pytest.warns(gp.GenoprofileWarning, match="Hardy-Weinberg"):
        assert gp.qc(gp.read(data / "AUCRF/exampleData.bed")).cohort.shape == (4000, 1000)
    pooled = gp.qc(gp.read(data / "snpStats/for_exercise.bed")).variants.filter(
        pl.col("hwe_p") < 1e-10
    )
    assert len(pooled) > 1000 and pooled["kept"].mean() > 0.995
