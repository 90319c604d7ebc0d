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


def test_a_rare_variant_is_judged_by_its_count():
    counts = random_counts(5000, 4, maf=(0.2, 0.5))
    counts[:, 0], counts[:, 1] = np.arange(5000) < 90, np.arange(5000) < 19
    cohort = gp.Cohort.from_numpy(counts)
    assert gp.qc(cohort).variants["reasons"][:2].to_list() == [None, "minor allele count under 20"]
    assert gp.qc(cohort, min_maf=0.01).cohort.shape[1] == 2
    assert gp.qc(cohort, min_maf=0).cohort.shape[1] == 4
    assert gp.qc(cohort, min_mac=91).variants["mac"][0] == 90


@pytest.mark.parametrize("risks", [(0.01, 0.04, 0.6), (0.2, 0.2, 0.9), (0.005, 0.05, 0.5)])
def test_strong_effects_are_spared_and_faulty_assays_are_not(risks):
    rng = np.random.default_rng(0)
    counts = rng.binomial(2, 0.2, (150_000, 12))
    is_case = rng.random(len(counts)) < np.take(risks, counts[:, 0])
    counts[:, 1] = np.where(rng.random(len(counts)) < 0.4, counts[:, 0] // 2 * 2, counts[:, 0])
    counts[:, 2] = np.where(rng.random(len(counts)) < 0.4, counts[:, 2] // 2 * 2, counts[:, 2])
    rows = np.r_[np.flatnonzero(is_case)[:4000], np.flatnonzero(~is_case)[:4000]]
    variants = gp.qc(gp.Cohort.from_numpy(counts[rows], outcome=is_case[rows])).variants
    assert (variants["hwe_p"][:3] < 1e-10).all()
    assert variants["kept"][0] and not variants["kept"][2] and variants["kept"][3:].all()
    # A faulty assay of the locus itself shows in the controls, unless they lack its homozygotes.
    assert variants["kept"][1] == (risks[2] == 0.9)


@pytest.mark.filterwarnings("ignore:Most variants lack heterozygotes")
@pytest.mark.parametrize(("people", "selfed"), [(60, 1.0), (400, 0.97), (3000, 0.25)])
def test_inbreeding_does_not_fail_equilibrium(people, selfed):
    rng = np.random.default_rng(0)
    alleles = rng.random((2, people, 200)) < rng.uniform(0.1, 0.5, 200)
    counts = np.where(rng.random((people, 200)) < selfed, 2 * alleles[0], alleles.sum(axis=0))
    counts[:, 0] = 1
    result = gp.qc(gp.Cohort.from_numpy(counts))
    assert (result.variants["hwe_p"] < 1e-10).sum() > 50
    assert result.out_of_equilibrium.arg_true().to_list() == [0]
    assert any("inbreeding coefficient" in note for note in result.notes)


def test_a_birds_z_is_judged_in_the_males():
    counts, is_female = random_counts(400, 2, maf=(0.4, 0.5)), np.arange(400) < 200
    counts[is_female, 0] = 2 * (counts[is_female, 0] % 2)
    samples = {"sample_id": np.arange(400), "sex": np.where(is_female, "female", "male")}
    variants = {"variant_id": list("ab"), "chrom": ["Z", "1"]}
    table = gp.qc(gp.Cohort.from_numpy(counts, samples=samples, variants=variants)).variants
    copies = counts[is_female, 0].sum() / 2 + counts[~is_female, 0].sum()
    assert table["kept"].all() and table["frequency"][0] == pytest.approx(copies / 600)


def test_imputed_variants_are_judged_by_their_information():
    rng, noise = np.random.default_rng(0), np.r_[[0.1] * 10, [0.3] * 10, [0.6] * 5, [2.0] * 3]
    calls = rng.binomial(2, 0.3, (3000, 28))
    signals = (calls + noise * rng.normal(size=calls.shape))[..., None]
    chances = np.exp(-(((signals - np.arange(3)) / noise[:, None]) ** 2) / 2) * [0.49, 0.42, 0.09]
    dosages = chances @ np.arange(3) / chances.sum(axis=2)
    variants = gp.qc(gp.Cohort.from_numpy(dosages)).variants
    means = dosages.mean(axis=0)
    info = dosages.var(axis=0) / (means * (1 - means / 2))
    assert variants["info"].to_numpy() == pytest.approx(info, abs=0.01)
    assert variants["frequency"].to_numpy() == pytest.approx(means / 2, abs=0.002)
    assert (variants["call_rate"] == 1).all() and (variants["hwe_p"][20:25] < 1e-10).any()
    assert variants["kept"].to_list() == [True] * 25 + [False] * 3
    assert variants["reasons"][27].startswith("imputation quality under 0.3")


def test_the_sex_check_counts_mismatches_and_drops_them_on_request():
    counts, is_male = random_counts(200, 300, maf=(0.2, 0.5)), np.arange(200) < 100
    counts[is_male, :150] = 2 * (counts[is_male, :150] % 2)
    sex = np.where(is_male, "male", "female").astype(object)
    sex[[0, 199, 5]] = "female", "male", None
    cohort = gp.Cohort.from_numpy(
        counts,
        samples={"sample_id": np.arange(200), "sex": sex.tolist()},
        variants={"variant_id": np.arange(300), "chrom": ["X"] * 150 + ["1"] * 150},
    )
    result = gp.qc(cohort)
    assert result.samples["genetic_sex"].to_list() == ["male"] * 100 + ["female"] * 100
    flagged = result.samples["flags"].str.contains("sex").fill_null(False)
    assert flagged.arg_true().to_list() == [0, 199] and result.cohort.shape[0] == 200
    assert any("2 samples: sex contradicted" in note for note in result.notes)
    assert result.plot()._repr_png_()
    assert gp.qc(cohort, drop_sex_mismatches=True).cohort.shape[0] == 198
    few = gp.qc(cohort.take_variants(np.arange(140, 300)))
    assert few.samples["genetic_sex"].null_count() == 200


def test_the_best_called_sample_of_each_person_is_kept_on_request():
    counts = random_counts(100, 400)
    counts[[50, 60, 70]] = counts[[0, 0, 1]]
    counts[0, :5], counts[60, :9] = -1, -1
    result = gp.qc(gp.Cohort.from_numpy(counts), drop_duplicates=True)
    assert (~result.samples["kept"]).arg_true().to_list() == [0, 60, 70]
    assert result.cohort.groups is None and len(result.relatives) == 4
    with pytest.raises(gp.InputError, match="search for relatives"):
        gp.qc(gp.Cohort.from_numpy(counts), drop_duplicates=True, kinship=None)
