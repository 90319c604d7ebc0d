"""Cross-checks with PLINK on public data, to the digits that it prints."""

import shutil
import subprocess
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from genoprofile.io.tables.reader import read_table

bare = partial(gp.associate, prepare=False)
pytestmark = pytest.mark.filterwarnings("ignore::genoprofile.GenoprofileWarning")


@pytest.fixture(
    scope="module", params=["snpStats/for_exercise", "SNPassoc/hapmap", "SNPassoc/asthma"]
)
def study(request, data, tmp_path_factory):
    """The cohort's autosomes, and a function that runs PLINK on them and reads one output."""
    if not (shutil.which("plink1.9") and shutil.which("plink2")):
        pytest.skip("PLINK 1.9 and 2 are not installed")
    cohort, folder = gp.read(data / f"{request.param}.bed"), tmp_path_factory.mktemp("plink")
    cohort = cohort.filter_variants(~pl.col("chrom").is_in(["X", "Y", "MT"]).fill_null(False))
    place = pl.int_range(pl.len())
    # HapMap has no outcome, and asthma no positions.
    cohort = replace(
        cohort,
        samples=cohort.samples.with_columns(pl.col("outcome").fill_null(place % 3 == 0)),
        variants=cohort.variants.with_columns(
            pl.col("chrom").fill_null("1"), pl.col("pos").fill_null(1000 * place + 1)
        ),
    )
    order = cohort.variants.select(pl.arg_sort_by(pl.col("chrom").cast(pl.Int64), "pos", place))
    cohort = cohort.take_variants(order.to_series().cast(pl.Int64).to_numpy())
    cohort.write_bed(folder / "study")

    def plink(command, ending):
        fixed = "--keep-allele-order --allow-no-sex" if "plink1.9" in command else ""
        words = f"{command} {fixed} --bfile study --out out --threads 1 --memory 1000".split()
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
        return read_table(folder / f"out.{ending}")

    return cohort, plink, folder


def assert_agree(ours, theirs, digits, *, least=0.6, absolute=1e-12):
    """Wherever both give a number, which must be for at least this share of the rows."""
    ours, theirs = ours.to_numpy(), theirs.cast(pl.Float64, strict=False).to_numpy()
    both = ~np.isnan(ours) & np.isfinite(theirs)
    assert both.mean() >= least
    np.testing.assert_allclose(ours[both], theirs[both], 0.51 * 10 ** (1 - digits), absolute)


def test_frequencies_and_equilibrium(study):
    cohort, plink, _ = study
    ours = gp.qc(cohort, min_sample_call_rate=0, kinship=None, components=False).variants
    assert_agree(ours["frequency"], plink("plink2 --freq", "afreq")["ALT_FREQS"], 6, least=0.99)
    assert_agree(ours["hwe_p"], plink("plink2 --hardy", "hardy")["P"], 6, least=0.99, absolute=0)
    assert_agree(1 - ours["call_rate"], plink("plink2 --missing", "vmiss")["F_MISS"], 6, least=1)


def test_tests_of_tables(study):
    cohort, plink, _ = study
    theirs = plink("plink1.9 --model --cell 0", "model")
    for test, name in [("allelic", "ALLELIC"), ("trend", "TREND"), ("genotypic", "GENO")]:
        ours, rows = bare(cohort, test), theirs.filter(TEST=name)
        assert_agree(ours["statistic"], rows["CHISQ"], 4)
        assert_agree(ours["p_value"], rows["P"], 4)
    exact = plink("plink1.9 --model fisher", "model").filter(TEST="GENO")
    assert_agree(bare(cohort, "exact")["p_value"], exact["P"], 4)


def test_logistic_regression(study):
    cohort, plink, folder = study
    rng, is_case = np.random.default_rng(0), cohort.samples["outcome"].to_numpy()
    table = cohort.samples.select(FID="family_id", IID="sample_id", age=rng.normal(0.3 * is_case))
    table.write_csv(folder / "age.tsv", separator="\t")
    every = np.arange(0, cohort.shape[1], 1 + cohort.shape[1] // 5000)
    cohort = cohort.take_variants(every).with_covariates(table)
    cohort.variants[["variant_id"]].write_csv(folder / "some.txt", include_header=False)
    command = "plink1.9 --extract some.txt --covar age.tsv --logistic hide-covar --ci 0.95"
    theirs, ours = plink(command, "assoc.logistic"), bare(cohort)
    ours = ours.select(pl.when(~pl.col("firth")).then(pl.all()))
    for name, their_name in [
        ("odds_ratio", "OR"),
        ("se", "SE"),
        ("ci_low", "L95"),
        ("p_value", "P"),
    ]:
        assert_agree(ours[name], theirs[their_name], 4, absolute=2e-5)


def test_linear_regression(study):
    cohort, plink, folder = study
    rng, people = np.random.default_rng(0), cohort.shape[0]
    age = rng.normal(size=people)
    table = cohort.samples.select(FID="family_id", IID="sample_id", age=age, y=rng.normal(age))
    table.write_csv(folder / "y.tsv", separator="\t")
    options = "--pheno y.tsv --pheno-name y --covar y.tsv --covar-name age"
    theirs = plink(f"plink2 {options} --glm hide-covar omit-ref", "y.glm.linear")
    ours = bare(cohort.with_outcome(table, "y").with_covariates(table, "age"))
    for name, their_name in [("beta", "BETA"), ("se", "SE"), ("p_value", "P")]:
        assert_agree(ours[name], theirs[their_name], 5, absolute=1e-5)


def test_kinship(study):
    cohort, plink, folder = study
    cohort.samples[["family_id", "sample_id"]].head(300).write_csv(
        folder / "few.txt", separator=" ", include_header=False
    )
    theirs = plink("plink2 --keep few.txt --make-king-table", "kin0")
    few = cohort.filter_samples(np.arange(cohort.shape[0]) < 300)
    both = gp.kinship(few, threshold=None).join(
        theirs, left_on=["sample_id_1", "sample_id_2"], right_on=["IID2", "IID1"]
    )
    assert len(both) > 0.99 * len(theirs)
    assert_agree(both["kinship"], both["KINSHIP"], 6, least=0.99)
    # PLINK 2.00a3.5 counts one variant too many in a few pairs, which moves its shares.
    counted = both.filter(pl.col("variants") == pl.col("NSNP").cast(pl.Int64))
    assert len(counted) > 0.99 * len(both)
    assert_agree(counted["ibs0"], counted["IBS0"], 6, least=0.99)
    assert len(gp.kinship(few, threshold=0.07)) == (both["kinship"] >= 0.07).sum()


def test_clumps(study):
    cohort, plink, folder = study
    # Distinct p-values, since the two programs break ties differently.
    tests = bare(cohort, "trend").drop_nulls("p_value")
    tests = tests.select(SNP="variant_id", P=pl.col("p_value").rank("ordinal") / (pl.len() + 1))
    tests.write_csv(folder / "tests.tsv", separator="\t")
    options = "--clump-p1 1 --clump-p2 1 --clump-r2 0.2 --clump-kb 500"
    theirs = plink(f"plink1.9 --clump tests.tsv {options}", "clumped")
    ours = gp.clump(cohort, folder / "tests.tsv", measure="haplotypes")
    assert ours["variant_id"].to_list() == theirs["SNP"].to_list()
    assert (ours["size"] - 1).to_list() == theirs["TOTAL"].cast(pl.Int64).to_list()
