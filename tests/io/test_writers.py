"""A written cohort reads back as it was, or the writer says what is lost."""

import gzip
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genoprofile as gp
from filesets import named_cohort, named_variants, write_bgen, written
from random_files import read_by_pgenlib

RNG = np.random.default_rng(0)
DOSAGES = np.where(RNG.random((37, 9)) < 0.5, 2 * RNG.random((37, 9)), RNG.integers(0, 3, (37, 9)))
DOSAGES[RNG.random(DOSAGES.shape) < 0.1] = np.nan
DOSAGES[:, 4] = DOSAGES[:, 4].round()
FORMATS = ["a.bed", "a.pgen", "a.vcf.gz"]


def imputed():
    return gp.Cohort.from_numpy(DOSAGES, variants=named_variants(9))


@pytest.mark.parametrize("name", ["a.pgen", "a.vcf.gz", "a.tsv", "a.parquet"])
def test_dosages_are_kept(tmp_path, name):
    found = gp.read(imputed().write(tmp_path / name))
    assert_allclose(found.to_numpy(dosages=True), DOSAGES, atol=1e-4)
    assert found.variants["effect_allele"].equals(imputed().variants["effect_allele"])


def test_pgenlib_reads_a_written_pgen(tmp_path):
    path = imputed().write(tmp_path / "a.pgen")
    assert_allclose(read_by_pgenlib(path, 37, [2] * 9), DOSAGES, atol=1e-4)


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
@pytest.mark.parametrize(
    "given", [["--pfile", "a", "--validate"], ["--vcf", "a.vcf.gz", "dosage=DS"]]
)
def test_plink_accepts_what_is_written(tmp_path, given):
    for name in FORMATS[1:]:
        imputed().write(tmp_path / name)
    command = ["plink2", *given, "--make-pgen", "--memory", "700", "--out", "b"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert_allclose(read_by_pgenlib(tmp_path / "b.pgen", 37, [2] * 9), DOSAGES, atol=2e-4)


def test_a_bed_says_that_dosages_are_lost_but_not_of_whole_ones(tmp_path):
    with pytest.warns(gp.GenoprofileWarning, match=r"dosages are lost, of which about \d+% move"):
        path = imputed().write(tmp_path / "a.bed")
    assert_array_equal(gp.read(path).to_numpy(), imputed().to_numpy())
    whole = gp.read(write_bgen(tmp_path / "b.bgen", named_cohort()))
    assert_array_equal(gp.read(whole.write(tmp_path / "b")).to_numpy(), named_cohort().to_numpy())


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("given", "options", "is_beside"),
    [
        ({"outcome": [1, 0, np.nan, 1]}, {}, False),
        ({"outcome": [1.5, -0.25, np.nan, 1e-7]}, {}, False),
        ({"outcome": [0, 1, 2, 1], "kind": "quantitative"}, {"kind": "quantitative"}, True),
        (
            {"outcome": [1, 0, 0, 1], "time": [3, 4.5, 5, 6], "entry": [0, 1, 2, 0]},
            {"time": "time", "entry": "entry"},
            True,
        ),
    ],
)
def test_each_kind_of_outcome_is_kept(tmp_path, name, given, options, is_beside):
    cohort, table = named_cohort(4, **given), tmp_path / "a.phenotypes.tsv"
    path = cohort.write(tmp_path / name)
    assert table.exists() == (is_beside or name == "a.vcf.gz")
    if table.exists():
        assert gp.read(path).outcome_kind is None
        options = options | {"phenotypes": table}
    found, columns = gp.read(path, **options), [column for column in given if column != "kind"]
    assert found.outcome_kind == cohort.outcome_kind
    assert found.samples[columns].equals(cohort.samples[columns])


def test_parents_and_centimorgans_are_kept(tmp_path):
    fam = "F1\tS1\t0\t0\t1\t1\nF1\tS2\t0\t0\t2\t-9\nF1\tS3\tS1\tS2\t1\t2\n"
    bim = "1\trs1\t1.25\t1000\tA\tG\n"
    written(tmp_path / "trio.fam", fam)
    written(tmp_path / "trio.bim", bim)
    trio = gp.read(written(tmp_path / "trio.bed", b"\x6c\x1b\x01\x2c"))
    for name, cohort in ("a", trio), ("b", gp.read(trio.write(tmp_path / "c.pgen"))):
        cohort.write_bed(tmp_path / name)
        assert [(tmp_path / f"{name}.{end}").read_text() for end in ("fam", "bim")] == [fam, bim]
    assert b"\tCM=1.25\t" in gzip.decompress(trio.write(tmp_path / "d.vcf.gz").read_bytes())
    assert "S3\tF1\tmale\tS1\tS2\ttrue" in (tmp_path / "d.phenotypes.tsv").read_text()


def test_a_vcf_of_unnamed_alleles_keeps_its_counts(tmp_path):
    with pytest.warns(gp.GenoprofileWarning, match="those of 9 variants are unknown"):
        path = gp.Cohort.from_numpy(DOSAGES).write(tmp_path / "a.vcf.gz")
    assert_allclose(gp.read(path).to_numpy(dosages=True), DOSAGES, atol=1e-4)


@pytest.mark.parametrize("name", FORMATS)
def test_a_name_that_a_format_cannot_hold_is_refused_and_nothing_is_left(tmp_path, name):
    cohort = gp.Cohort.from_numpy([[0], [1]], samples=["a\tb", "c"], variants=named_variants(1))
    with pytest.raises(gp.InputError, match="cannot hold"):
        cohort.write(tmp_path / name)
    assert not list(tmp_path.iterdir())
