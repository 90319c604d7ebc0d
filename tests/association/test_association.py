from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import genoprofile as gp
from cohorts import additive_cohort, random_counts, with_positions
from genoprofile.plots.association import manhattan, qq
from genoprofile.stats.tails import chi_square_tail
from reference import association as reference

CODINGS = {
    "additive": [[0], [1], [2]],
    "dominant": [[0], [1], [1]],
    "recessive": [[0], [0], [1]],
    "codominant": [[0, 0], [1, 0], [0, 1]],
}


def from_table(controls, cases):
    counts = np.repeat([0, 1, 2, 0, 1, 2], [*controls, *cases])[:, None]
    return gp.Cohort.from_numpy(counts, outcome=np.arange(len(counts)) >= sum(controls))


def confounded(samples, missing, width=3, variants=10):
    rng = np.random.default_rng(samples)
    covariates = rng.normal(size=(samples, width))
    shares = special.expit(covariates[:, :1] * np.linspace(0, 1, variants) - 0.3)
    counts = rng.binomial(2, shares)
    is_case = rng.logistic(size=samples) < covariates[:, 0] + 0.6 * counts[:, 1] - 1
    counts[rng.random(counts.shape) < missing] = -1
    table = pl.DataFrame(covariates)
    return gp.Cohort.from_numpy(counts, outcome=is_case, covariates=table), covariates, is_case


@pytest.mark.parametrize("test", ["logistic", "score"])
@pytest.mark.parametrize("inheritance", CODINGS)
@pytest.mark.parametrize(
    ("samples", "missing", "width"), [(400, 0, 3), (513, 0.2, 3), (5000, 0.01, 18), (300, 0.1, 0)]
)
def test_regressions_match_fits_to_the_complete_cases(test, inheritance, samples, missing, width):
    cohort, covariates, is_case = confounded(samples, missing, max(width, 1), variants=5)
    found = gp.associate(cohort, test, inheritance=inheritance, ignore_covariates=not width)
    for calls, row in zip(cohort.to_numpy().T, found.iter_rows(named=True), strict=True):
        called = calls >= 0
        terms = np.array(CODINGS[inheritance])[calls[called]]
        expected = reference.chi_square(test, terms, covariates[called, :width], is_case[called])
        assert row["n"] == called.sum()
        assert row["statistic"] == pytest.approx(expected, rel=2e-4, abs=2e-5)
        assert row["p_value"] == pytest.approx(stats.chi2.sf(row["statistic"], terms.shape[1]))


def test_tables_match_the_textbook_tests():
    controls, cases = [60, 35, 9], [30, 41, 17]
    cohort, table = from_table(controls, cases), np.array([controls, cases])
    alleles = table @ np.array([[2, 0], [1, 1], [0, 2]])
    genotypic, trend, allelic = (
        gp.associate(cohort, test).row(0, named=True) for test in ("genotypic", "trend", "allelic")
    )
    assert genotypic["p_value"] == pytest.approx(stats.chi2_contingency(table).pvalue)
    assert allelic["p_value"] == pytest.approx(stats.chi2_contingency(alleles, False).pvalue)
    assert allelic["odds_ratio"] == pytest.approx(75 * 155 / (101 * 53))
    assert allelic["frequency_cases"] == pytest.approx(75 / 176)
    r = np.corrcoef(cohort.to_numpy()[:, 0], cohort.samples["outcome"].to_numpy())[0, 1]
    assert trend["statistic"] == pytest.approx(table.sum() * r**2)


def test_the_exact_test_matches_enumeration():
    rng = np.random.default_rng(1)
    tables = [rng.integers(1, most, (2, 3)).tolist() for most in [3, 8, 40] * 4]
    tables += [[[5, 5, 0], [5, 5, 0]], [[9, 0, 0], [0, 0, 7]], [[20, 3, 600], [2, 30, 1]]]
    tables += [[[2, 0, 900], [0, 700, 1]]]
    for controls, cases in tables:
        found = gp.associate(from_table(controls, cases), "exact")["neg_log10_p"][0]
        assert found == pytest.approx(reference.exact_table(controls, cases), abs=1e-8)
    assert found > 400


def test_the_equilibrium_test_matches_enumeration():
    for tally in [(57, 14, 50), (10, 10, 1), (0, 30, 0), (99, 1, 0), (40, 0, 0), (700, 2, 600)]:
        cohort = gp.Cohort.from_numpy(np.repeat([0, 1, 2], tally)[:, None])
        found = gp.qc(cohort, min_maf=0, hwe_p=0).variants["hwe_neg_log10_p"][0]
        assert found == pytest.approx(reference.exact_equilibrium(*tally), abs=1e-8)
    assert found > 308


def test_log_p_values_stay_right_past_the_smallest_float():
    x = np.array([1e-8, 0.5, 30, 1200, 1300, 1500, 1e5, 1e9])
    one = -(special.log_ndtr(-np.sqrt(x)) + np.log(2)) / np.log(10)
    assert chi_square_tail(x, 1) == pytest.approx(one, rel=1e-10)
    assert chi_square_tail(x, 4) == pytest.approx((x / 2 - np.log1p(x / 2)) / np.log(10))
    assert chi_square_tail(x[:4], 7) == pytest.approx(-stats.chi2.logsf(x[:4], 7) / np.log(10))
    for test in ("logistic", "score", "genotypic", "trend", "allelic", "exact"):
        row = gp.associate(from_table([4000, 1500, 300], [300, 1500, 4000]), test).row(
            0, named=True
        )
        assert row["p_value"] == 0 and 400 < row["neg_log10_p"] < 5000


@pytest.mark.parametrize("width", [0, 2])
def test_separation_gets_firths_estimate(width):
    _, covariates, is_case = confounded(200, 0, 2)
    calls = (is_case & (np.arange(200) < 30)).astype(int)
    table = pl.DataFrame(covariates) if width else None
    cohort = gp.Cohort.from_numpy(calls[:, None], outcome=is_case, covariates=table)
    row = gp.associate(cohort).row(0, named=True)
    design = np.column_stack([np.ones(200), covariates[:, :width], calls])
    beta, covariance = reference.logistic(design, is_case, firth=True)
    assert row["firth"]
    assert (row["beta"], row["se"]) == pytest.approx((beta[-1], covariance[-1, -1] ** 0.5), 1e-4)


@pytest.mark.parametrize("test", ["logistic", "score", "genotypic", "trend", "allelic", "exact"])
def test_variants_that_cannot_be_tested_give_nulls(test):
    counts, is_case = random_counts(80, 4, maf=(0.3, 0.5)), np.arange(80) < 30
    counts[:, 0], counts[:, 1], counts[is_case, 2] = 2, -1, -1
    found = gp.associate(gp.Cohort.from_numpy(counts, outcome=is_case), test)
    assert found["p_value"].is_null().to_list() == [True, True, True, False]
    assert found["n"].to_list() == [80, 0, 50, 80]
    assert found["bonferroni"][3] == found["q_value"][3] == found["p_value"][3]


def test_a_level_of_one_class_is_reported_once_and_changes_nothing():
    cohort = additive_cohort(300, 20)
    is_case, place = cohort.samples["outcome"].to_numpy(), np.arange(300)
    site = np.where(is_case & (place < 40), "clinic", np.where(place % 2, "north", "south"))
    cohort = cohort.with_covariates(cohort.samples.select("sample_id", site=pl.Series(site)))
    with pytest.warns(gp.GenoprofileWarning, match="site=clinic") as caught:
        found = gp.associate(cohort)
    assert len(caught) == 1 and not found["firth"].any()
    rest = gp.associate(cohort.filter_samples(site != "clinic"))
    assert found["beta"].to_numpy() == pytest.approx(rest["beta"].to_numpy(), abs=1e-5)


def test_a_variant_that_is_a_covariate_is_not_tested():
    cohort = additive_cohort(300, 3, causal=1)
    given = cohort.samples.select("sample_id", lead=pl.Series(cohort.to_numpy()[:, 0]))
    for test in ("logistic", "score"):
        found = gp.associate(cohort.with_covariates(given), test)
        assert found["p_value"].is_null().to_list() == [True, False, False]


def test_people_without_an_outcome_or_a_covariate_are_left_out():
    cohort, *_ = confounded(300, 0)
    place = pl.int_range(pl.len())
    gaps = [pl.when(place >= 10).then("outcome"), pl.when(place < 280).then("column_0")]
    with pytest.warns(gp.GenoprofileWarning, match="20 samples lack"):
        found = gp.associate(replace(cohort, samples=cohort.samples.with_columns(gaps)))
    assert found.equals(gp.associate(cohort.take_samples(np.arange(10, 280))))


def test_males_count_once_on_x():
    counts = np.array([[2], [0], [1], [2], [2], [0]])
    samples = {"sample_id": list("abcdef"), "sex": ["male", "male", "female"] * 2}
    variants = {"variant_id": ["v"], "chrom": ["X"]}
    cohort = gp.Cohort.from_numpy(
        counts, outcome=np.arange(6) < 3, samples=samples, variants=variants
    )
    row = gp.associate(cohort, "allelic").row(0, named=True)
    assert (row["frequency_cases"], row["frequency_controls"]) == (2 / 4, 2 / 4)


def test_misuse_is_refused():
    cohort, _, is_case = confounded(100, 0)
    for options, message in [
        ({"test": "trend"}, "cannot adjust"),
        ({"test": "wald"}, "test must be one of"),
        ({"test": "allelic", "inheritance": "dominant"}, "is additive"),
    ]:
        with pytest.raises(gp.InputError, match=message):
            gp.associate(cohort, **options)
    given = cohort.samples.select("sample_id", dose=pl.Series(is_case + np.arange(100) / 200))
    with pytest.raises(gp.InputError, match="every case from every control"):
        gp.associate(cohort.with_covariates(given))
    with pytest.raises(gp.InputError, match="needs a Cohort"):
        gp.associate(np.zeros((3, 3)))


def test_noise_is_not_inflated_and_threads_change_nothing():
    covariates = {"age": np.arange(600) % 37}
    cohort = additive_cohort(600, 4000, causal=0, missing=0.02, covariates=covariates)
    for test in ("logistic", "score"):
        found = gp.associate(cohort, test, threads=1)
        assert found.equals(gp.associate(cohort, test, threads=3))
        assert gp.inflation(found) == pytest.approx(1, abs=0.1)


def test_plots_draw_any_names_and_places():
    found = gp.associate(with_positions(additive_cohort(200, 30)))
    found = found.with_columns(
        variant_id="$\\bad{" + pl.col("variant_id") + "$",
        chrom=pl.Series(["10", "2", None] * 10),
    )
    figure = manhattan(found)
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == [
        "2",
        "10",
        "unknown",
    ]
    for each in (figure, qq(found, inflation=1.0), manhattan(found.clear()), qq(found.clear())):
        assert each._repr_png_().startswith(b"\x89PNG")


def test_duplicates_in_groups_are_tested_once():
    cohort = confounded(200, 0.05)[0]
    twice = gp.Cohort.from_numpy(
        np.tile(cohort.to_numpy(), (2, 1)), outcome=np.tile(cohort.samples["outcome"], 2)
    )
    grouped = replace(twice, groups=np.tile(np.arange(200), 2))
    once = gp.associate(cohort, ignore_covariates=True)
    with pytest.warns(gp.GenoprofileWarning, match="leave out 200 samples"):
        assert gp.associate(grouped).equals(once)
    assert gp.associate(grouped.with_groups(None))["n"].equals(2 * once["n"])


def test_who_stands_for_a_family_depends_on_neither_order_nor_outcome():
    counts = random_counts(400, 3, missing=0)
    cohort = gp.Cohort.from_numpy(counts, outcome=np.arange(400) % 2)
    pairs = replace(cohort, groups=np.arange(400) // 2)
    with pytest.warns(gp.GenoprofileWarning, match="one of each group"):
        found = [gp.associate(pairs.take_samples(np.arange(400)[::step])) for step in (1, -1)]
    assert found[0].equals(found[1])
    assert found[0]["n"].to_list() == [200] * 3


def test_groups_too_large_for_families_are_tested_whole():
    cohort = confounded(200, 0)[0]
    with pytest.warns(gp.GenoprofileWarning, match="4 groups of over 20"):
        found = gp.associate(replace(cohort, groups=np.arange(200) % 4), prepare=False)
    assert found.equals(gp.associate(cohort, prepare=False))
