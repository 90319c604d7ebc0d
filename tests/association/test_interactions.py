import math
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

import genoprofile as gp
from artefacts import deep_pedigree
from cohorts import KINDS, random_counts, with_trait
from interacting import (
    awkward_counts,
    cohort_of,
    columns,
    parity_cohort,
    parity_counts,
    parity_trait,
)
from reference import epistasis as reference

SCANS = [(2, "joint"), (2, "interaction"), (3, "joint")]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("adjusted", [False, True])
@pytest.mark.parametrize(("order", "test"), SCANS)
def test_every_set_has_the_reference_statistic(order, test, adjusted, kind):
    counts, is_case = awkward_counts(variants=10 - order)
    age = np.random.default_rng(1).normal(size=len(counts)) + is_case + 0.5 * counts[:, -1]
    cohort = cohort_of(counts, is_case, **({"age": age} if adjusted else {}))
    cohort = cohort if kind == "binary" else with_trait(cohort, 0.7 * is_case, kind)
    hits = gp.interactions(cohort, order=order, test=test, prepare=False)
    outcome, covariates = cohort.observed()[1], age[:, None][:, : int(adjusted)]
    expected = {
        rows: reference.test_of_cells(counts[:, rows], outcome, test, covariates)
        for rows in combinations(range(counts.shape[1]), order)
    }
    expected = {rows: result for rows, result in expected.items() if result[2] > 0}
    assert len(hits) == len(expected) > 10
    for hit in hits.iter_rows(named=True):
        people, statistic, df, p_value = expected[tuple(columns(hit["variant_ids"]))]
        assert (hit["n"], hit["df"]) == (people, df)
        assert hit["statistic"] == pytest.approx(statistic, abs=1e-5)
        if p_value is None:
            # Sparse cells give up at most a fifth of the statistic.
            lowest, highest = chi2.sf(np.array([1, 0.8]) * statistic, df)
            assert 0.999 * lowest <= hit["p_value"] <= 1.001 * highest
        else:
            assert hit["p_value"] == pytest.approx(p_value, rel=1e-4)
    assert hits["neg_log10_p"].is_sorted(descending=True)


@pytest.mark.parametrize("test", ["joint", "interaction"])
def test_ample_cells_have_the_chi_square_p_value(test):
    hits = gp.interactions(parity_cohort(3000, 3, [0, 1, 2]), test=test)
    expected = chi2.sf(hits["statistic"], hits["df"])
    assert hits["p_value"].to_list() == pytest.approx(expected, rel=1e-8)


def test_sparse_cells_give_no_excess_of_small_p_values():
    cohort = cohort_of(random_counts(200, 900, maf=(0.1, 0.5)), np.arange(200) % 2 == 0)
    hits, expected = (
        gp.interactions(cohort, test="interaction", prepare=False),
        900 * 899 / 2 * 5e-4,
    )
    assert (chi2.sf(hits["statistic"], hits["df"]) < 5e-4).sum() > 1.15 * expected
    assert 0.5 * expected < (hits["p_value"] < 5e-4).sum() < 1.1 * expected


@pytest.mark.parametrize("test", ["joint", "interaction"])
def test_extreme_values_of_a_trait_are_no_interaction_and_hide_none(test):
    cohort = parity_trait("quantitative", 800, 150, [3, 90])
    skewed = replace(cohort, samples=cohort.samples.with_columns(pl.col("outcome").exp()))
    hits = gp.interactions(skewed, test=test, top=50, prepare=False)
    found = hits.filter(pl.col("p_value") < 0.05 / (150 * 149 / 2))["variant_ids"]
    assert [columns(names) for names in found] == [[3, 90]]


@pytest.mark.parametrize("kind", ["quantitative", "survival"])
@pytest.mark.parametrize(("order", "test"), SCANS)
def test_ranking_by_rounded_residuals_finds_the_best(order, test, kind):
    causal, variants = ([4, 29], 40) if order == 2 else ([2, 7, 11], 14)
    cohort = parity_trait(kind, 500, variants, causal, effect=0.5)
    everything = gp.interactions(cohort, order=order, test=test, top=10**4)
    assert columns(everything["variant_ids"][0]) == causal
    with ThreadPoolExecutor(2) as pool:
        best = gp.interactions(cohort, order=order, test=test, top=10, executor=pool)
    assert best.equals(gp.interactions(cohort, order=order, test=test, top=10, threads=1))
    # Among sets without an effect, martingale residuals and Cox's likelihood can disagree.
    agreeing = 10 if kind == "quantitative" else 1
    assert best.head(agreeing).equals(everything.head(agreeing))


def test_confounded_pairs_do_not_push_a_true_one_off_the_list():
    rng = np.random.default_rng(0)
    ancestry, (counts, _) = rng.normal(size=1500), parity_counts(1500, 60, [0, 1])
    counts[:, 2:] = rng.binomial(2, 1 / (1 + np.exp(-ancestry[:, None])), (1500, 58))
    is_case = rng.logistic(size=1500) < 1.5 * ancestry + counts[:, :2].sum(axis=1) % 2
    hits = gp.interactions(cohort_of(counts, is_case, ancestry=ancestry), top=5, prepare=False)
    assert columns(hits["variant_ids"][0]) == [0, 1] and hits["p_value"][1] > 0.05 / 1770


@pytest.mark.parametrize(
    ("chrom", "pos", "is_local"),
    [
        (["1", "1", "2", "3"], [5_000_000, 5_900_000, 100, 100], [True, False]),
        (["1", "1", "2", "2"], [5_000_000, 6_100_000, 100, 200], [False, True]),
        ([None] * 4, [None] * 4, [True, False]),
    ],
)
def test_two_tags_of_one_variant_are_local_and_a_distant_pair_is_not(chrom, pos, is_local):
    rng, haplotypes = (
        np.random.default_rng(0),
        np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 1]]),
    )
    tags = haplotypes[rng.choice(4, (4000, 2), p=[0.4, 0.2, 0.2, 0.2])].sum(axis=1)
    pair = rng.binomial(2, 0.5, (4000, 2))
    is_case = rng.logistic(size=4000) < 1.2 * tags[:, 2] + pair.sum(axis=1) % 2 - 1
    cohort = cohort_of(np.column_stack([tags[:, :2], pair]).astype(np.int8), is_case)
    sites = cohort.variants.with_columns(
        pl.Series(name, values, cohort.variants[name].dtype)
        for name, values in [("chrom", chrom), ("pos", pos)]
    )
    cohort = replace(cohort, variants=sites)
    for table in (
        gp.interactions(cohort, test="interaction", top=2),
        gp.OptimalAUC(max_order=2).fit(cohort).sets,
    ):
        flags = {
            tuple(columns(names)): flag for names, flag in table["variant_ids", "local"].rows()
        }
        assert [flags[0, 1], flags[2, 3]] == is_local


@pytest.mark.parametrize(("order", "test"), SCANS)
def test_the_bound_loses_none_of_the_best(order, test):
    counts, is_case = awkward_counts(300, 270 if order == 2 else 45)
    cohort = cohort_of(counts, is_case)
    everything = gp.interactions(cohort, order=order, test=test, top=10**6, prepare=False)
    assert gp.interactions(cohort, order=order, test=test, top=40, prepare=False).equals(
        everything.head(40)
    )


@pytest.mark.parametrize(("order", "test"), SCANS)
def test_threads_and_executors_give_one_result(order, test):
    causal = [3, 255, 520] if order == 3 else [255, 520]
    cohort = parity_cohort(300, 530, causal, missing=0.02, effect=2)
    if order == 3:
        cohort = cohort.take_variants(np.r_[0:20, 250:270, 510:530])
    hits = gp.interactions(cohort, order=order, test=test, top=50, threads=1)
    assert columns(hits["variant_ids"][0]) == causal
    assert gp.interactions(cohort, order=order, test=test, top=50, threads=3).equals(hits)
    with ThreadPoolExecutor(2) as pool:
        assert gp.interactions(cohort, order=order, test=test, top=50, executor=pool).equals(hits)


def test_a_pure_pair_that_sampling_has_correlated_is_not_local():
    rng = np.random.default_rng(0)
    counts = rng.binomial(2, 0.5, (20_000, 2))
    is_case = rng.random(20_000) < 0.1 + 0.09 * (counts - 1).prod(axis=1)
    kept = is_case | (rng.random(20_000) < 0.1)
    assert np.corrcoef(counts[kept].T)[0, 1] ** 2 * kept.sum() > 50
    hits = gp.interactions(gp.Cohort.from_numpy(counts[kept], outcome=is_case[kept]))
    assert hits["p_value"][0] < 1e-20 and not hits["local"][0]


def test_the_recipe_says_what_it_removes_and_the_bare_scan_keeps_it():
    cohort = cohort_of(*awkward_counts())
    with pytest.warns(gp.GenoprofileWarning, match="missing calls that follow the outcome"):
        guarded = gp.interactions(cohort)
    assert "v6" not in {name for names in guarded["variant_ids"] for name in names}
    assert any("v6" in names for names in gp.interactions(cohort, prepare=False)["variant_ids"])


def test_people_without_an_outcome_are_left_out():
    counts, is_case = parity_counts(300, 12, [0, 1])
    outcome = np.where(np.arange(300) % 5, is_case, np.nan)
    is_known = ~np.isnan(outcome)
    hits = gp.interactions(cohort_of(counts, outcome))
    assert hits.equals(gp.interactions(cohort_of(counts[is_known], is_case[is_known])))


def test_a_p_value_too_small_for_a_float_keeps_its_logarithm():
    best = gp.interactions(parity_cohort(4000, 4, [0, 1], effect=4)).row(0, named=True)
    assert best["p_value"] == 0 and 900 < best["neg_log10_p"] < 1200


@pytest.mark.parametrize("covariates", [{}, {"age": np.arange(20.0)}])
def test_constant_variants_give_an_empty_table(covariates):
    cohort = cohort_of(np.ones((20, 3), dtype=np.int8), np.arange(20) % 2 == 0, **covariates)
    hits = gp.interactions(cohort)
    assert hits.is_empty() and hits.schema == gp.interactions(parity_cohort(50, 3, [0])).schema


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="PLINK 1.9 is not installed")
def test_the_top_pairs_are_those_of_boost(tmp_path):
    counts = random_counts(2000, 80, missing=0.01, maf=(0.25, 0.5))
    counts[:, :2], is_case = parity_counts(2000, 2, [0, 1], effect=0.3)
    cohort = cohort_of(counts, is_case)
    cohort.write_bed(tmp_path / "a")
    words = "plink1.9 --bfile a --fast-epistasis boost --epi1 0.01 --allow-no-sex --memory 256"
    subprocess.run(words.split(), cwd=tmp_path, check=True, capture_output=True)
    rows = [line.split() for line in (tmp_path / "plink.epi.cc").read_text().splitlines()[1:]]
    best = sorted(rows, key=lambda row: float(row[6]))[:20]
    hits = gp.interactions(cohort, test="interaction", top=100, prepare=False)
    ours = {tuple(names): statistic for names, statistic in hits["variant_ids", "statistic"].rows()}
    found = [ours[row[1], row[3]] for row in best]
    assert found == pytest.approx([float(row[4]) for row in best], abs=0.01)
    assert found == sorted(ours.values(), reverse=True)[:20]


def test_a_scan_too_large_is_refused_with_its_size():
    cohort = parity_cohort(40, 20_000, [0])
    with pytest.raises(gp.InputError, match="1,333,133,340,000 triples"):
        gp.interactions(cohort, order=3)
    with pytest.raises(gp.InputError, match=r"199,990,000 pairs.*1,000\b"):
        gp.interactions(cohort, max_sets=1000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 4}, "order must"),
        ({"test": "boost"}, "test must"),
        ({"top": 0}, "top must"),
        ({"order": 3, "test": "interaction"}, "is for pairs"),
        ({"order": 3}, "too few for a triple"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(gp.InputError, match=message):
        gp.interactions(parity_cohort(40, 2, [0]), **options)


def test_the_command_writes_the_hits_and_keeps_earlier_ones(command, tmp_path):
    cohort = parity_cohort(400, 15, [2, 9])
    bed, out = cohort.write_bed(tmp_path / "a"), tmp_path / "hits.tsv"
    printed = command("interactions", bed, "--test", "interaction", "--top", 7, "--out", out)
    assert "105 pairs" in printed and "v2 x v9" in printed
    expected = gp.interactions(cohort, test="interaction", top=7)["statistic"].to_list()
    assert pl.read_csv(out, separator="\t")["statistic"].to_list() == pytest.approx(expected)
    with pytest.raises(SystemExit, match="overwrite"):
        command("interactions", bed, "--out", out)


@pytest.mark.filterwarnings("ignore::genoprofile.GenoprofileWarning")
def test_few_people_and_many_covariates_give_no_false_pair_and_keep_a_true_one():
    assert gp.interactions(deep_pedigree(1))["p_value"][0] * math.comb(2000, 2) > 0.05
    rng = np.random.default_rng(0)
    counts = rng.binomial(2, 0.5, (200, 30))
    is_case = rng.random(200) < np.where((counts[:, 3] == 1) ^ (counts[:, 7] == 1), 0.9, 0.1)
    cohort = gp.Cohort.from_numpy(counts, outcome=is_case, covariates=rng.normal(size=(200, 12)))
    best = gp.interactions(cohort).row(0, named=True)
    assert best["variant_ids"] == ["variant4", "variant8"]
    assert best["p_value"] < 1e-15
