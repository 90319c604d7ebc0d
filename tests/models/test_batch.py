"""Many scores at once, other programs' weights, and the commands that apply and export them."""

import shutil
import subprocess
from dataclasses import replace
from io import StringIO

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import blurred, trait_cohort
from filesets import named_cohort
from genoprofile.models.overlay import on_cohort
from scored import quietly, vcf, weights

RECORDS = "1 100 rs1 G A 0/0 0/1 1/1", "1 200 rs2 C T 0/1 1/1 0/0"
SUMS = [-0.2, 0.1, 1]
FILES = {
    "PRS-CS": (["1 rs1 100 A G 5.000000e-01", "1 rs2 200 T C -2.000000e-01"], SUMS),
    "PLINK's three columns": (["rs1 A 0.5", "rs2 T -0.2"], SUMS),
    "EA and OA": (["SNP CHR POS EA OA BETA", "rs1 1 100 A G 0.5", "rs2 1 200 T C -0.2"], SUMS),
    "one column of no known name": (["ID A1 asthma", "rs1 A 0.5", "rs2 T -0.2"], SUMS),
    "odds ratios by the header": (
        ["#weight_type=OR", "rsID effect_allele effect_weight", "rs1 A 2", "rs2 C 2"],
        np.log(2) * np.array([1, 1, 4]),
    ),
    "logarithms that the header calls ratios": (
        ["#weight_type=OR", "rsID effect_allele effect_weight", "rs1 A 0.5", "rs2 T -0.2"], SUMS,
    ),
    "rows of covariates": (
        ["SNP A1 TEST BETA P", "rs1 A ADD 0.5 0.1", "rs1 A age 0.25 0.1", "rs1 A SEX -2 0.1"],
        [0, 0.5, 1],
    ),
    "a dominant test, and one that failed": (
        ["SNP A1 TEST BETA P", "rs1 A DOM 0.5 0.1", "rs1 A age 0.25 0.1", "rs2 T DOM NA NA"],
        [0, 0.5, 0.5],
    ),
}  # fmt: skip


def table_of(text):
    return pl.read_csv(StringIO(text), separator="\t", null_values="NA")


@pytest.mark.parametrize("name", FILES)
def test_other_programs_weights_are_applied_and_their_notes_printed(tmp_path, command, name):
    lines, expected = FILES[name]
    path, out = weights(tmp_path, *lines), tmp_path / "scores.tsv"
    printed = command("predict", path, vcf(tmp_path, *RECORDS), "--out", out)
    assert table_of(out.read_text())["score"].to_numpy() == pytest.approx(expected)
    assert all(note in printed for note in gp.read_score(path).notes)


def test_several_scores_give_a_long_table(tmp_path, command):
    columns = weights(tmp_path, "ID A1 asthma eczema", "rs1 A 0.5 0", "rs2 T -0.2 1")
    rows = weights(tmp_path, "ID A1 beta accession", "rs1 G 1 a", "rs2 T 1 b", name="rows.txt")
    single = weights(tmp_path, "ID A1 beta", "rs1 A 1", name="single.tsv")
    cohort = vcf(tmp_path, *RECORDS)
    table = table_of(command("predict", columns, rows, cohort, "--scores", single, "--out", "-"))
    assert table["model"][::3].to_list() == ["asthma", "eczema", "a", "b", "single"]
    assert table["score"].to_list() == pytest.approx([*SUMS, 1, 2, 0, 2, 1, 0, 1, 2, 0, 0, 1, 2])
    assert command("export", single, "--out", "-").endswith("\nrs1\tA\t1.0\n")
    chosen = table_of(command("predict", columns, cohort, "--columns", "beta=eczema", "--out", "-"))
    assert chosen["score"].to_list() == [1, 2, 0] and "model" not in chosen
    with pytest.raises(gp.InputError, match=r"^absent: The cohort covers 0\.0%"):
        gp.score(
            [single, weights(tmp_path, "ID A1 beta", "rs9 A 1", name="absent.txt")], gp.read(cohort)
        )


@pytest.mark.parametrize("count", [3, 9])
@pytest.mark.parametrize("has_dosages", [False, True])
def test_a_batch_gives_what_each_model_gives_alone(count, has_dosages):
    rng, cohort = np.random.default_rng(0), named_cohort(50, 40, missing=0.02)
    cohort = blurred(cohort) if has_dosages else cohort
    swapped = cohort.variants.with_columns(
        effect_allele="other_allele", other_allele="effect_allele"
    )
    tables = [cohort.variants, cohort.variants, swapped[5:30]] * (count // 3)
    models = [gp.read_score(t.with_columns(beta=rng.normal(size=len(t)), EAF=0.3)) for t in tables]
    cohort = cohort.take_variants(rng.permutation(40)[:38])
    with pytest.warns(gp.GenoprofileWarning, match="covers"):
        together = gp.score(models, cohort, min_coverage=0)
    alone = pl.concat(quietly(model, cohort).table for model in models)
    for column in "score", "coverage":
        assert together[column].to_numpy() == pytest.approx(alone[column].to_numpy(), abs=1e-5)
    laid = on_cohort(models[2], cohort)
    counts = cohort.to_numpy()[:, laid.rows]
    sums = laid.contributions[np.arange(len(laid.rows)), counts].sum(axis=1)
    assert has_dosages or np.ptp(sums - quietly(models[2], cohort).table["score"].to_numpy()) < 1e-9


def test_the_command_takes_a_horizon_and_a_reference(tmp_path, command):
    cohort = trait_cohort("survival", 200, 20)
    model, bed = gp.PenalizedRegression().fit(cohort), cohort.write_bed(tmp_path / "people")
    path, expected = (
        model.save(tmp_path / "a.model").path,
        model.with_reference(cohort).predict(cohort, horizon=1),
    )
    command("export", path, "--reference", bed, "--out", tmp_path / "b.model")
    for arguments in (path, bed, "--reference", bed), (tmp_path / "b.model", bed):
        table = table_of(command("predict", *arguments, "--horizon", 1, "--out", "-"))
        for column in "probability", "percentile":
            assert table[column].to_numpy() == pytest.approx(expected[column].to_numpy())


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_exported_weights_score_alike_in_plink_on_mt_and_at_a_site_of_two_alts(tmp_path, command):
    rng = np.random.default_rng(0)
    haplotypes, haploid = rng.integers(3, size=(200, 2)), rng.integers(2, size=200)
    records = [
        "1 100 rs1 G A,T " + " ".join(f"{a}/{b}" for a, b in haplotypes),
        "MT 200 rs2 C T " + " ".join(map(str, haploid)),
    ]
    cohort = gp.read(path := vcf(tmp_path, *records))
    trait = (haplotypes**2).sum(axis=1) + 2 * haploid + rng.normal(size=200)
    cohort = replace(cohort, samples=cohort.samples.with_columns(outcome=trait), outcome_name="a=b")
    model = gp.PenalizedRegression().fit(cohort, prepare=False)
    with pytest.warns(gp.GenoprofileWarning, match="repeated ID in a .bed"):
        model.write_score(exported := tmp_path / "a.txt", build="GRCh38")
    options = [
        "--score",
        exported,
        "cols=scoresums",
        "--memory",
        "700",
        "--out",
        tmp_path / "plink",
    ]
    subprocess.run(["plink2", "--vcf", path, *options], check=True, capture_output=True)
    expected, again = model.predict(cohort)["genetic_score"].to_numpy(), gp.read_score(exported)
    theirs = table_of((tmp_path / "plink.sscore").read_text())["SCORE1_SUM"].to_numpy()
    assert len(model.variants) == 3 and theirs == pytest.approx(expected, abs=1e-4)
    assert again.predict(cohort)["score"].to_numpy() == pytest.approx(expected)
    assert {
        "pgs_id": "a",
        "trait_reported": "a b",
        "genome_build": "GRCh38",
    }.items() <= again.metadata.items()
