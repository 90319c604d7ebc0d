import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import additive_cohort


def table(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


@pytest.fixture
def study(tmp_path, monkeypatch):
    """study.bed, in the working folder, with its first person twice."""
    monkeypatch.chdir(tmp_path)
    cohort = additive_cohort(300, 80, missing=0.01)
    counts = cohort.to_numpy().copy()
    counts[299], counts[:, 79] = counts[0], 0
    outcome = cohort.samples["outcome"]
    gp.Cohort.from_numpy(counts, outcome=outcome, variants=cohort.variants).write_bed("study")
    return gp.read("study.bed")


@pytest.mark.filterwarnings("ignore:These tests need unrelated people")
def test_the_commands_make_a_pipeline(study, command, tmp_path):
    assert "79 of 80 variants" in command(
        "qc", "study.bed", "--out", "v1.clean", "--plot", "qc.svg"
    )
    assert (
        table("v1.clean.variants.tsv")["reasons"].count()
        == len(table("v1.clean.relatives.tsv"))
        == 1
    )
    grouped = gp.read("v1.clean.bed", phenotypes="v1.clean.samples.tsv", groups="group")
    assert grouped.groups[0] == grouped.groups[299] != grouped.groups[1]
    command("pca", "v1.clean.bed", "--components", 2, "--prune", "--plot", "pca.png")
    plots = "--manhattan", "manhattan.png", "--qq", "qq.pdf"
    command("associate", "v1.clean.bed", "--covariate-table", "components.tsv", *plots)
    expected = gp.associate(gp.read("v1.clean.bed", covariate_table="components.tsv"))
    assert table("association.tsv")["beta"].to_numpy() == pytest.approx(expected["beta"].to_numpy())
    assert (tmp_path / "qq.pdf").read_bytes().startswith(b"%PDF")
    command("clump", "v1.clean.bed", "--statistics", "association.tsv", "--p-value", 1e-3)
    significant = expected.filter(pl.col("p_value") <= 1e-3).sort("p_value")["variant_id"]
    assert len(significant) > 1 and table("clumps.tsv")["variant_id"].equals(significant)


def test_loadings_place_new_people(study, command):
    command("pca", "study.bed", "--components", 3, "--loadings", "loadings.tsv")
    command("pca", "study.bed", "--project", "loadings.tsv", "--out", "new.tsv")
    expected = gp.pca(study, 3).project(study)
    assert np.allclose(table("new.tsv")[:, 2:], expected[:, 2:])


@pytest.mark.filterwarnings("ignore:These tests need unrelated people")
@pytest.mark.filterwarnings("ignore:On only 80 variants")
def test_kinship_and_haplotypes(study, command):
    assert "duplicate: 1" in command("kinship", "study.bed", "--threshold", 0.4)
    names = study.variants["variant_id"][:3].to_list()
    command("haplotypes", "study.bed", "--variants", ",".join(names), "--pairs", "pairs.tsv")
    expected = gp.haplotypes(study, names).effects
    assert table("haplotypes.tsv")["beta"].to_numpy() == pytest.approx(expected["beta"].to_numpy())
    assert len(table("pairs.tsv")) == 300


def test_nothing_is_written_if_any_output_is_wrong(study, command, tmp_path):
    (tmp_path / "old.tsv").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for words, message in [
        ("qc study.bed --out study --overwrite", "is an input"),
        ("associate study.bed --out study.fam --overwrite", "is an input"),
        ("clump study.bed --statistics old.tsv --out old.tsv --overwrite", "is an input"),
        ("pca study.bed --loadings old.tsv", "already exists"),
        ("pca study.bed --loadings components.tsv", "one name"),
        ("associate study.bed --qq qq.doc", "ends in .png"),
        ("haplotypes study.bed", "1 to 20 variants"),
    ]:
        with pytest.raises(SystemExit, match=message):
            command(*words.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
