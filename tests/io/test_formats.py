"""One cohort gives the same genotypes from every format, and damage gives a clear error."""

import gzip
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import random_counts
from filesets import (
    bcf,
    bgzf,
    cohort_vcf,
    counts_of,
    letter_table,
    named_cohort,
    raw_text,
    write_bgen,
    write_pgen,
    write_plink,
    written,
)

COHORT = named_cohort()
WRITERS = {
    "a.bed": write_plink,
    "padded.bed": lambda path, cohort: write_plink(path, cohort, padding=2),
    "a.pgen": write_pgen,
    "a.bgen": write_bgen,
    "a.vcf": lambda path, cohort: written(path, cohort_vcf(cohort)),
    "a.bcf": lambda path, cohort: written(path, bgzf(bcf(cohort_vcf(cohort)))),
    "a.raw": lambda path, cohort: written(path, raw_text(cohort)),
    "a.csv": lambda path, cohort: letter_table(cohort).write_csv(path),
    "a.parquet": lambda path, cohort: letter_table(cohort).write_parquet(path),
    "a.xlsx": lambda path, cohort: letter_table(cohort).write_excel(path),
}
PLINK2 = pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("people", [30, 1])
def test_each_format_gives_the_same_count_of_each_named_allele(tmp_path, name, people):
    cohort = COHORT if people > 1 else named_cohort(1, missing=0)
    WRITERS[name](tmp_path / name, cohort)
    found = gp.read(tmp_path / name)
    assert found.samples["sample_id"].equals(cohort.samples["sample_id"])
    assert np.array_equal(counts_of(found, cohort), cohort.to_numpy())


@pytest.mark.parametrize("name", ["a.pgen", "a.bgen", "a.vcf"])
def test_dosages_are_kept_unless_a_threshold_asks_for_hard_calls(tmp_path, name):
    cohort, path = named_cohort(4, 1), tmp_path / name
    if name == "a.pgen":
        write_pgen(path, cohort, np.array([[0.05], [1.25], [1.95], [-9]]))
    elif name == "a.bgen":
        write_bgen(
            path, cohort, [[[0.95, 0.05, 0], [0, 0.75, 0.25], [0, 0.05, 0.95], [np.nan] * 3]]
        )
    else:
        cohort = gp.Cohort.from_numpy([[0], [1], [2], [-1]], variants=cohort.variants)
        written(path, cohort_vcf(cohort, "DS", ["0.05", "1.25", "1.95", "."]))
    found = gp.read(path)
    assert found.has_dosages and found.to_numpy().ravel().tolist() == [0, 1, 2, -1]
    dosages = found.to_numpy(dosages=True).ravel()
    assert np.allclose(dosages, [0.05, 1.25, 1.95, np.nan], atol=0.004, equal_nan=True)
    found = gp.read(path, hard_call_threshold=0.1)
    assert found.to_numpy().ravel().tolist() == [0, -1, 2, -1]
    assert "1 uncertain call set to missing (hard_call_threshold=0.1)" in str(found)
    assert gp.read(path, hard_call_threshold=0.3).to_numpy().ravel().tolist() == [0, 1, 2, -1]


@pytest.mark.parametrize(
    ("phased", "table"),
    [
        (False, [[0, 1, np.nan], [1, 0, np.nan], [0, 1, 0]]),
        (True, [[0, 1, np.nan, np.nan], [1, 0, np.nan, np.nan], [0, 1, 1, 0]]),
    ],
)
def test_bgen_codes_haploid_and_phased_calls_as_vcf_does(tmp_path, phased, table):
    ploidy = np.array([1, 1, 2], np.uint8)
    path = write_bgen(
        tmp_path / "a.bgen", named_cohort(3, 1), [table], ploidy=ploidy, phased=phased
    )
    assert gp.read(path).to_numpy().ravel().tolist() == [2, 0, 1]


@pytest.mark.parametrize("has_names", [True, False])
def test_a_sample_file_follows_the_bgens_own_order_and_codes_cases_as_one(tmp_path, has_names):
    path = write_bgen(tmp_path / "a.bgen", named_cohort(3), has_names=has_names)
    rows = ["0 p0 0 1 1 40", "0 p1 0 2 0 50", "0 p2 0 2 NA 60"]
    lines = ["ID_1 ID_2 missing sex ill age", "0 0 0 D B C", *(rows[::-1] if has_names else rows)]
    written(tmp_path / "a.sample", "\n".join(lines))
    found = gp.read(path, covariates="age").samples
    assert found.select("sample_id", "sex", "outcome", "age").rows() == [
        ("p0", "male", True, 40), ("p1", "female", False, 50), ("p2", "female", None, 60),
    ]  # fmt: skip
    written(tmp_path / "a.sample", "\n".join(lines[:-1]))
    with pytest.raises(gp.InputError, match="has 4 lines"):
        gp.read(path)


def test_a_psam_gives_the_outcome_and_covariates(tmp_path):
    path = write_pgen(tmp_path / "a.pgen", named_cohort(3))
    written(tmp_path / "a.psam", "#FID IID SEX PHENO1 age\nf a 1 2 40\nf b 2 1 50\ng c NA NA 60\n")
    assert gp.read(tmp_path / "a", covariates="age").samples.rows() == [
        ("a", "f", "male", True, 40), ("b", "f", "female", False, 50), ("c", "g", None, None, 60),
    ]  # fmt: skip
    written(tmp_path / "a.psam", "#IID\na\nb\n")
    with pytest.raises(gp.InputError, match=r"3 samples and 12 variants, but its \.psam lists 2"):
        gp.read(path)


def test_files_of_one_chromosome_each_read_as_one_cohort_joined_by_id(tmp_path):
    for number, rows in (1, np.arange(4)), (2, np.arange(4, 8)), (10, np.arange(8, 12)):
        part = COHORT.take_variants(rows).take_samples(np.roll(np.arange(30), number - 1))
        write_plink(tmp_path / f"chr{number}.bed", part)
    for given in (tmp_path / "chr*", [tmp_path / f"chr{n}.bed" for n in (1, 2, 10)]):
        assert np.array_equal(gp.read(given).to_numpy(), COHORT.to_numpy())
    write_plink(tmp_path / "chr3.bed", COHORT.take_samples(np.arange(29)))
    with pytest.raises(gp.InputError, match=r"same samples, but 1 are in one alone: 'p29'"):
        gp.read(tmp_path / "chr*.bed")


def test_chromosomes_positions_and_ids_as_files_write_them(tmp_path):
    path = write_plink(tmp_path / "a.bed", named_cohort(4, 9))
    sites = [
        "chr1 . 0 9",
        "01 . 0 1e+05",
        "23 twice 0 0",
        "chrX twice 0 -5",
        "M a 0 3",
        "chrMT b 0 2",
    ]
    sites += ["GL000.1 c 0 7", "0 . 0 0", "1 . 0 9"]
    written(tmp_path / "a.bim", "".join(f"{site} A G\r\n" for site in sites))
    variants = gp.read(path).variants
    assert variants["chrom"].to_list() == ["1", "1", "X", "X", "MT", "MT", "GL000.1", None, "1"]
    assert variants["pos"].to_list() == [9, 100_000, None, None, 3, 2, 7, None, 9]
    assert variants["variant_id"].n_unique() == 9


def test_a_fam_may_have_extra_columns_or_spaces_between_tabs(tmp_path):
    path = write_plink(tmp_path / "a.bed", named_cohort(2))
    for text, first in (
        ("f a 0 0 1 2 x\nf b 0 0 2 1 y", "a"),
        ("f\ta b\t0\t0\t1\t2\nf\tc d\t0\t0\t2\t1", "a b"),
    ):
        written(tmp_path / "a.fam", text)
        assert gp.read(path).samples.row(0) == (first, "f", "male", True)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("a.bed", lambda content: content[:-1], "truncated"),
        ("a.bed", lambda content: b"BED" + content[3:], "magic"),
        ("a.bed", lambda content: b"", "magic"),
        ("a.bim", None, r"needs .*a\.bim"),
        ("a.fam", None, r"needs .*a\.fam"),
        ("a.fam", lambda content: b"", r"a\.fam is empty"),
        ("a.fam", lambda content: content + b"x y 0 0\n", "line 31: 4 fields"),
        ("a.bim", lambda content: content.replace(b"\t2000", b"\t2k"), "line 2: the position '2k'"),
        ("a.pgen", lambda content: content[:-9], "truncated"),
        ("a.psam", lambda content: b"", r"a\.psam is empty"),
        ("a.bgen", lambda content: content[:-9], "truncated"),
        ("a.bgen", lambda content: b"not a BGEN at all" * 9, "not BGEN"),
        ("a.raw", lambda content: content[:-9], "line 31: .* ragged or truncated"),
        ("a.csv", lambda content: gzip.compress(content)[:-30], "truncated"),
        ("a.parquet", lambda content: content[:-9], "truncated"),
    ],
)
def test_damage_is_named_and_leaves_no_output(tmp_path, command, name, damage, message):
    main = {"a.bim": "a.bed", "a.fam": "a.bed", "a.psam": "a.pgen"}.get(name, name)
    WRITERS[main](tmp_path / main, COHORT)
    path = tmp_path / name
    written(path, damage(path.read_bytes())) if damage else path.unlink()
    before = set(tmp_path.iterdir())
    with pytest.raises(SystemExit, match=message):
        command("convert", tmp_path / main, "--out", tmp_path / "out")
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("name", ["a.pgen", "a.bgen"])
def test_no_other_package_is_needed(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / name, COHORT)
    monkeypatch.setitem(sys.modules, "pgenlib", None)
    monkeypatch.setitem(sys.modules, "bgen", None)
    assert np.array_equal(gp.read(tmp_path / name).to_numpy(), COHORT.to_numpy())


@pytest.mark.parametrize("out", ["b.bed", "b.csv", "b.tsv", "b.parquet"])
def test_convert_keeps_alleles_outcomes_and_covariates(tmp_path, command, out):
    source = written(tmp_path / "a.vcf", cohort_vcf(COHORT))
    rows = [f"p{person},{person % 2},{person + 0.5}\n" for person in reversed(range(30))]
    table = written(tmp_path / "people.csv", "id,ill,age\n" + "".join(rows))
    options = ["--phenotypes", table, "--outcome", "ill", "--covariates", "age"]
    assert "15 cases, 15 controls" in command("convert", source, *options, "--out", tmp_path / out)
    side = {"covariate_table": tmp_path / "b.covariates.tsv"} if out == "b.bed" else {}
    found = gp.read(tmp_path / out, covariates="age", **side)
    assert np.array_equal(found.to_numpy(), COHORT.to_numpy())
    assert found.variants[["effect_allele"]].equals(COHORT.variants[["effect_allele"]])
    assert found.samples[["outcome", "age"]].rows() == [(p % 2 == 1, p + 0.5) for p in range(30)]


def test_convert_keeps_listed_samples_and_variants_and_never_overwrites_an_input(tmp_path, command):
    source = write_plink(tmp_path / "a.bed", COHORT)
    keep = written(tmp_path / "keep.txt", "p3 p3\r\np1 p1\r\nq q\r\n")
    extract = written(tmp_path / "extract.txt", "rs9\nrs2\nrs77\n")
    arguments = ["convert", source, "--keep", keep, "--extract", extract, "--out"]
    printed = command(*arguments, tmp_path / "b")
    assert "'q'" in printed and "'rs77'" in printed
    assert np.array_equal(gp.read(tmp_path / "b").to_numpy(), COHORT.to_numpy()[[1, 3]][:, [1, 8]])
    with pytest.raises(SystemExit, match="already exists"):
        command(*arguments, tmp_path / "b")
    with pytest.raises(SystemExit, match="is an input"):
        command(*arguments, tmp_path / "a", "--overwrite")


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (131, 515), (1030, 7)])
def test_arrays_of_any_order_and_type_come_back_unchanged(tmp_path, shape):
    counts = random_counts(*shape, missing=0.1)
    strided = np.repeat(counts, 2, axis=1)[:, ::2]
    for given in (counts, np.asfortranarray(counts), strided, np.where(counts < 0, np.nan, counts)):
        cohort = gp.Cohort.from_numpy(given)
        assert np.array_equal(cohort.to_numpy(), counts)
    view = cohort.filter_samples(np.arange(shape[0]) % 3 != 1).filter_variants(
        pl.col("variant_id") != "variant2"
    )
    expected = counts[np.arange(shape[0]) % 3 != 1][:, np.arange(shape[1]) != 1]
    assert np.array_equal(gp.read(view.write_bed(tmp_path / "a")).to_numpy(), expected)


@pytest.mark.parametrize("value", [3, -9, -0.5, 258, np.inf])
def test_an_array_with_another_value_is_refused_by_place(value):
    with pytest.raises(gp.InputError, match=r"counts\[1, 0\] is"):
        gp.Cohort.from_numpy(np.array([[0, 1], [value, 2]]))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("pgsc_calc/cineca_synthetic_subset.bed", "pgsc_calc/cineca_synthetic_subset.pgen"),
        ("pgsc_calc/cineca_synthetic_subset.bed", "pgsc_calc/cineca_synthetic_subset.vcf.gz"),
        ("gaston/LCT.bed", "gaston/LCT.vcf.gz"),
        ("SNPassoc/asthma.bed", "SNPassoc/asthma.csv"),
    ],
)
def test_public_cohorts_agree_between_formats(data, one, other):
    one, other = gp.read(data / one), gp.read(data / other)
    assert one.shape == other.shape
    assert np.array_equal(counts_of(other, one), one.to_numpy())


def test_public_filesets_good_and_damaged(data):
    folder = data / "bed-reader"
    expected = np.nan_to_num(np.load(folder / "some_missing.val.npy"), nan=-1)
    assert np.array_equal(gp.read(folder / "some_missing.bed").to_numpy(), expected)
    assert np.array_equal(
        gp.read(folder / "smallmode0.bed").to_numpy(), gp.read(folder / "small.bed").to_numpy().T
    )
    damaged = {
        "badfile": "magic", "empty": "magic", "smallmodebad": "magic", "small_no_bim": "not found",
        "small_no_fam": "not found", "small_too_short": "truncated",
    }  # fmt: skip
    for name, message in damaged.items():
        with pytest.raises(gp.InputError, match=message):
            gp.read(folder / f"{name}.bed")


@pytest.mark.parametrize("name", ["small.fam_bad", "small.bad_bim"])
def test_public_damaged_companions_are_refused_by_line(data, tmp_path, name):
    for suffix in (".bed", ".bim", ".fam"):
        source = name if suffix[1:] in name else f"small{suffix}"
        shutil.copyfile(data / "bed-reader" / source, tmp_path / f"a{suffix}")
    with pytest.raises(gp.InputError, match=r"line \d"):
        gp.read(tmp_path / "a.bed")


@PLINK2
@pytest.mark.parametrize(
    ("name", "export"),
    [("all_ploidy", "vcf"), ("mt_mixed_phase", "bcf"), ("chr21_phase3_start", "vcf")],
)
def test_a_pgen_with_every_ploidy_and_many_alleles_equals_its_export(data, tmp_path, name, export):
    prefix = data / "plink-ng" / name
    options = ["--export", export, "--memory", "1000", "--out", tmp_path / "a"]
    subprocess.run(["plink2", "--pfile", prefix, "vzs", *options], check=True, capture_output=True)
    one, other = gp.read(prefix), gp.read(tmp_path / f"a.{export}")
    assert one.variants.drop("chrom").equals(other.variants.drop("chrom"))  # PAR1 is exported as X
    assert np.array_equal(one.to_numpy(), other.to_numpy())
