import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

import genoprofile as gp
from cohorts import random_counts
from interacting import awkward_counts, cohort_of, columns, parity_cohort, parity_counts
from reference import epistasis as reference

SCANS = [(2, "joint"), (2, "interaction"), (3, "joint")]


@pytest.mark.parametrize("adjusted", [False, True])
@pytest.mark.parametrize(("order", "test"), SCANS)
def test_every_set_has_the_reference_statistic(order, test, adjusted):
    counts, is_case = awkward_counts(variants=8)
    age = np.random.default_rng(1).normal(size=len(counts)) + is_case + 0.5 * counts[:, 7]
    cohort = cohort_of(counts, is_case, **({"age": age} if adjusted else {}))
    hits = gp.interactions(cohort, order=order, test=test)
    expected = {
        rows: reference.likelihood_ratio_test(
            counts[:, rows], is_case, test, age[:, None] if adjusted else None
        )
        for rows in combinations(range(8), order)
    }
    expected = {rows: result for rows, result in expected.items() if result[2] > 0}
    assert len(hits) == len(expected) > 10
    for hit in hits.iter_rows(named=True):
        people, statistic, df = expected[tuple(columns(hit["variant_ids"]))]
        assert (hit["n"], hit["df"]) == (people, df)
        assert hit["statistic"] == pytest.approx(statistic, abs=1e-5)
        assert hit["p_value"] == pytest.approx(chi2.sf(hit["statistic"], df), rel=1e-8)
    assert hits["neg_log10_p"].is_sorted(descending=True)


@pytest.mark.parametrize(("order", "test"), SCANS)
def test_the_bound_loses_none_of_the_best(order, test):
    counts, is_case = awkward_counts(300, 270 if order == 2 else 45)
    cohort = cohort_of(counts, is_case)
    everything = gp.interactions(cohort, order=order, test=test, top=10**6)
    assert gp.interactions(cohort, order=order, test=test, top=40).equals(everything.head(40))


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
    hits = gp.interactions(cohort, test="interaction", top=20)
    assert hits["variant_ids"].to_list() == [[row[1], row[3]] for row in best]
    assert hits["statistic"].to_list() == pytest.approx([float(row[4]) for row in best], abs=0.01)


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
