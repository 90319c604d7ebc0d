import shutil
import subprocess

import polars as pl
import pytest

import genoprofile as gp
from genoprofile import simulate


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def simulate_with(command):
    return lambda words: command("simulate", *words.split())


def table(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


def test_the_command_writes_what_python_gives(simulate_with):
    simulate_with("--samples 99 --variants 50 --maf 0.2 0.4 --missing 0.1 --h2 0.7 --seed 3")
    cohort = simulate.genotypes(samples=99, variants=50, maf=(0.2, 0.4), missing=0.1, seed=3)
    disease, written = simulate.liability(cohort, h2=0.7, seed=3), gp.read("simulated.bed")
    assert (written.to_numpy() == cohort.to_numpy()).all()
    assert written.samples["outcome"].equals(disease.cohort.samples["outcome"])
    assert table("simulated.causal.tsv")["weight"].equals(disease.causal["weight"])
    assert table("simulated.risk.tsv")["risk"].to_list() == disease.risk.tolist()


def test_training_and_test_people_with_phenotypes(simulate_with):
    printed = simulate_with(
        "--out a --disease interaction --causal snp2,snp9 --variants 30 --cases 400 "
        "--test 200 300 --populations 2 --ancestry 0 -0.5 --shift 1 --hazard-ratio 3"
    )
    assert "best possible AUC" in printed
    training = gp.read("a.bed", phenotypes="a.phenotypes.tsv", covariates=["population"])
    test = gp.read("a-test.bed", phenotypes="a-test.phenotypes.tsv", covariates=["population"])
    assert (training.shape, test.shape, test.samples["outcome"].sum()) == (
        (800, 30),
        (500, 30),
        200,
    )
    assert gp.evaluate(gp.RandomForest(trees=100).fit(training), test).auc > 0.55
    assert table("a.phenotypes.tsv").columns[2:] == [
        "outcome",
        "population",
        "trait",
        "time",
        "event",
    ]
    assert table("a.causal.tsv")["variant_id"].to_list() == ["snp2", "snp9"]
    assert len(table("a.cells.tsv")) == 9


def test_real_genotypes_take_a_disease_and_are_never_overwritten(simulate_with):
    simulate_with("--out real --disease none --samples 300 --variants 20")
    assert gp.read("real.bed").samples["outcome"].is_null().all()
    simulate_with("--genotypes real.bed --disease haplotype --cases 20 --test 20 20")
    ids = [gp.read(f"simulated{end}.bed").samples["sample_id"] for end in ("", "-test")]
    assert pl.concat(ids).n_unique() == 80
    with pytest.raises(SystemExit, match="is an input"):
        simulate_with("--genotypes real.bed --out real --overwrite")
    with pytest.raises(SystemExit, match="already exists"):
        simulate_with("")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--disease risk --h2 0.5", "--h2 cannot be used with --disease risk"),
        ("--disease none --cases 5", "--cases cannot be used with --disease none"),
        ("--controls 5", "without --cases"),
        ("--samples 10 --cases 5", "--samples cannot be used with --cases"),
        ("--genotypes real.bed --ld 0.5", "--ld cannot be used with --genotypes"),
        ("--genotypes real.bed --test 5 5", "leaves people over"),
        ("--variants 10", "Ask for 1 to 10"),
        ("--censoring 1", "censoring must be"),
    ],
)
def test_a_refusal_writes_nothing(simulate_with, tmp_path, words, message):
    with pytest.raises(SystemExit, match=message):
        simulate_with(words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("plink", ["plink1.9", "plink2"])
def test_a_written_cohort_loads_in_plink(simulate_with, plink):
    if not shutil.which(plink):
        pytest.skip(f"{plink} is not installed")
    simulate_with("--samples 101 --variants 70 --missing 0.05 --ld 0.5")
    export = ["--export", "A"] if plink == "plink2" else ["--recode", "A", "--keep-allele-order"]
    arguments = [plink, "--bfile", "simulated", *export, "--memory", "640", "--out", "back"]
    subprocess.run(arguments, check=True, capture_output=True)
    ours = gp.read("simulated.bed")
    theirs = pl.read_csv("back.raw", separator="\t" if plink == "plink2" else " ", null_values="NA")
    assert (theirs["PHENOTYPE"] == 2).to_list() == ours.samples["outcome"].to_list()
    counts = theirs[:, 6:] if plink == "plink1.9" else theirs[:, 6:] * -1 + 2
    assert (counts.fill_null(-1).to_numpy() == ours.to_numpy()).all()


def test_a_trait_in_sibships(simulate_with):
    printed = simulate_with("--disease quantitative --samples 50 --variants 40 --siblings 4")
    cohort = gp.read("simulated.bed")
    assert "Best possible R²" in printed
    assert (cohort.shape, cohort.outcome_kind) == ((50, 40), "quantitative")
    assert cohort.samples["family_id"].n_unique() == 13
    assert table("simulated.genetic.tsv")["genetic_value"].std() > 0.5
    simulate_with("--out deep --disease none --samples 8 --generations 3 --families 4 --siblings 5")
    assert gp.read("deep.bed").shape[0] == 60


def test_imputed_survival_data_with_a_test_set(simulate_with):
    simulate_with(
        "--disease time-to-event --censoring 0.8 --samples 300 --variants 40 --info 0.7 "
        "--test-samples 70"
    )
    for prefix, people in ("simulated", 300), ("simulated-test", 70):
        phenotypes = {"phenotypes": f"{prefix}.phenotypes.tsv", "outcome": "outcome"}
        cohort = gp.read(f"{prefix}.pgen", **phenotypes, time="time")
        assert (cohort.shape[0], cohort.outcome_kind) == (people, "survival")
        assert cohort.has_dosages
        assert cohort.samples["outcome"].mean() < 0.35
