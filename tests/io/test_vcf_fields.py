"""The fields of a VCF beside GT: dosages, depths and reference blocks."""

import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from filesets import bcf, vcf_text, written
from genoprofile.io.formats import vcf
from reference import vcf as reference

NAN = np.nan
KEYS = {"HDS": ".,Type=Float", "AD": "R,Type=Integer"}
KEYS |= dict.fromkeys(["DP", "GQ", "MIN_DP"], "1,Type=Integer")
DECLARED = "".join(
    f'##FORMAT=<ID={key},Number={kind},Description="">\n' for key, kind in KEYS.items()
)
DECLARED += '##INFO=<ID=END,Number=1,Type=Integer,Description="">\n'
GVCF = vcf_text(
    "ab",
    "1 100 . G A,<NON_REF> GT:DP 0/1:30 0/2:30",
    "1 101 . T <NON_REF> GT:DP:MIN_DP 0/0:30:12 0/0:4:0",
    "1 300 . A <*> GT:DP 0/0:0 0/0:9",
    "1 351 . G . GT 0/0 ./.",
    "1 451 . C <NON_REF> GT 0/0 0/0",
)
for start, end in (101, 299), (300, 350), (351, 450):
    line = next(line for line in GVCF.splitlines() if f"\t{start}\t" in line)
    GVCF = GVCF.replace(line, line.replace("\t.\tGT", f"\tEND={end}\tGT"))


@pytest.fixture(params=["vcf", "bcf"])
def reading(request, tmp_path):
    """Reads a VCF's text as it is, or as the BCF that bcftools makes of it."""
    if request.param == "bcf" and not shutil.which("bcftools"):
        pytest.skip("bcftools is not installed")

    def read(text, **options):
        path = written(tmp_path / "a.vcf", text.replace("#CHROM", DECLARED + "#CHROM"))
        if request.param == "bcf":
            subprocess.run(["bcftools", "view", "-Ob", "-o", tmp_path / "a.bcf", path], check=True)
        return gp.read(path.with_suffix(f".{request.param}"), **options)

    return read


def assert_dosages(cohort, expected):
    np.testing.assert_allclose(cohort.to_numpy(dosages=True).T, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("field", "cells"),
    [
        ("DS", "DS 0.02 0.85 1.8 2 ."),
        ("DS", "GT:DS 0/0:0.02 0/1:0.85 ./.:1.8 1/1 ./."),
        ("DS", "GT:GQ:DS 0|0:9:2e-2 0|1:9:.85 1|1:.:1.8000000 1|1:9:. ./.:.:."),
        ("HDS", "HDS 0,0.02 0.84,0.01 1,0.8 1,1 ."),
        ("GP", "GT:GP 0/0:0.98,0.02,0 0/1:0.2,0.75,0.05 1/1:0,0.2,0.8 1/1:0,0,1 ./.:0,0,0"),
        ("GP", "GP 0.08774,16.9897,99 6.9897,1.24939,13.0103 99,6.9897,0.9691 99,99,0 ."),
    ],
)
def test_every_field_gives_the_same_dosages(reading, field, cells):
    cohort = reading(vcf_text("abcde", f"1 5 . G A {cells}"))
    assert_dosages(cohort, [[0.02, 0.85, 1.8, 2, NAN]])
    assert cohort.to_numpy().ravel().tolist() == [0, 1, 2, 2, -1]
    assert f"Genotypes are from {field}." in str(cohort)


def test_probabilities_give_the_likeliest_call_and_each_alternate_its_dosage(reading):
    records = (
        "1 5 . G A GP 0.5,0.1,0.4 1,0,0",
        "1 6 . G A,T DS 0.25,1.6 0,0",
        "1 7 . G A GT 0/1 1/1",
    )
    cohort = reading(vcf_text("ab", *records))
    assert_dosages(cohort, [[0.9, 0], [0.25, 0], [1.6, 0], [1, 2]])
    assert cohort.to_numpy()[0].tolist() == [0, 0, 2, 1]
    assert "GT in 1 record, DS in 1 record, GP in 1 record" in str(cohort)


def test_one_dosage_for_several_alternates_gives_way_to_the_calls(tmp_path):
    path = written(tmp_path / "a.vcf", vcf_text("ab", "1 5 . G A,T GT:DS 0/1:0.6 1/2:1.7"))
    assert_dosages(gp.read(path), [[1, 1], [0, 1]])


def test_a_threshold_goes_back_to_the_calls(reading):
    cohort = reading(vcf_text("ab", "1 5 . G A GT:DS 0/1:0.6 1/1:1.7"), hard_call_threshold=0.1)
    assert (cohort.has_dosages, cohort.to_numpy().ravel().tolist()) == (False, [1, 2])


@pytest.mark.parametrize("seed", range(4))
def test_random_dosages_match_the_reference(reading, seed):
    rng, samples, records = np.random.default_rng(seed), [1, 9, 33, 70][seed], []
    for position, keys in enumerate(["DS", "GT:DS", "GT:DP:DS", "GT:DS:GQ", "DS:GQ"] * 3, 1):
        cells = []
        for _ in range(samples):
            call = rng.choice(["0/1", "1|1", "./.", "1", "0/0/1"], p=[0.4, 0.4, 0.1, 0.05, 0.05])
            dosage = f"{rng.uniform(0, 1 if call == '1' else 2):.{rng.integers(9)}f}"
            cell = {"GT": call, "DS": "." if rng.random() < 0.1 else dosage, "DP": "12", "GQ": "7"}
            cells.append(":".join(cell[key] for key in keys.split(":")[: rng.choice([1, 3, 3, 3])]))
        records.append(f"1 {position} . G A {keys} {' '.join(cells)}")
    text = vcf_text([f"p{number}" for number in range(samples)], *records)
    assert_dosages(reading(text), reference.parse(text)[2].T)


@pytest.mark.parametrize(
    "cells",
    [
        "GT:DS 0:0.1 1:0.9 0|1:1 1|1:2",
        "GT:DS 0:0.2 1:1.8 0|1:1 1|1:2",
        "HDS 0.1 0.9 0,1 1,1",
        "GP 0.9,0.1 0.1,0.9 0,1,0 0,0,1",
        "DS:GP 0.1:0.9,0.1 0.9:0.1,0.9 1:0,1,0 2:0,0,1",
    ],
)
def test_a_mans_x_runs_to_two_where_the_file_shows_his_ploidy(reading, cells):
    assert_dosages(reading(vcf_text("abcd", f"X 5000000 . G A {cells}")), [[0.2, 1.8, 1, 2]])


@pytest.mark.parametrize("men", ["0.1 0.9", "0.2 1.8"])
def test_sex_settles_the_scale_of_dosages_alone(tmp_path, men):
    records = [
        "1 5 . G A DS 0.5 1 0 0",
        "X 70000 . G A DS 0.5 0.4 0 0",
        "X 80000 . G A DS 1.5 1 0 0",
    ]
    text = vcf_text("abcd", *records, f"X 5000000 . G A DS {men} 1 2")
    sexes = pl.DataFrame({"id": list("abcd"), "sex": [1, 1, 2, 2]})
    for path in written(tmp_path / "a.vcf", text), written(tmp_path / "a.bcf", bcf(text)):
        cohort = gp.read(path, covariate_table=sexes)
        expected = [[0.5, 1, 0, 0], [0.5, 0.4, 0, 0], [1.5, 1, 0, 0], [0.2, 1.8, 1, 2]]
        assert_dosages(cohort, expected)
        assert "lacks_ploidy" not in cohort.variants
    with pytest.raises(gp.InputError, match="Give the sex of 'a'"):
        gp.read(path)


def test_dosages_alone_on_y_are_haploid(tmp_path):
    path = written(tmp_path / "a.vcf", vcf_text("ab", "chrY 5 . G A DS 0.1 1"))
    assert_dosages(gp.read(path), [[0.2, 2]])


def test_a_call_with_no_reads_is_missing_unless_it_was_imputed(reading):
    cohort = reading(
        vcf_text(
            "abcd",
            "1 1 . G A GT:AD:DP:GQ 0/0:30,0:30:90 0/0:0,0:0:0 0/1:14,16:30:0 1/1:0,30:30:90",
            "1 2 . G A GT:DP 0|0:0 0/0:. 0/1 0/0:0",
            "1 3 . G A GT:DP:GQ 0/0:0:20 0/0:10:0 0/1:300:5 ./.:0:0",
            "1 4 . G A GT:DP:DS 0/0:0:0 0/0:0:0 0/1:0:1 1/1:0:2",
        )
    )
    assert_dosages(cohort, [[0, NAN, 1, 2], [0, 0, 1, NAN], [0, 0, 1, NAN], [0, 0, 1, 2]])
    assert "2 calls with a depth (DP) of 0" in str(cohort)


def test_a_gvcf_keeps_its_reference_blocks(reading):
    cohort = reading(GVCF)
    assert cohort.variants.select("pos", "end", "effect_allele", "other_allele").rows() == [
        (100, None, "A", "G"), (101, 299, None, "T"), (300, 350, None, "A"), (351, 450, None, "G"),
        (451, 451, None, "C"),
    ]  # fmt: skip
    assert_dosages(cohort, [[1, NAN], [0, NAN], [NAN, 0], [0, NAN], [0, 0]])


def test_a_site_that_is_filtered_out_is_not_taken_for_the_reference(tmp_path):
    path = written(tmp_path / "a.vcf", vcf_text("a", "1 5 . G A GT 0/1", "1 6 . G A GT 1/1"))
    cohort = gp.read(path, absent_as_reference=True)
    assert cohort.take_variants(np.array([1, 0])).absent_as_reference
    assert not cohort.filter_variants(pl.col("pos") > 5).absent_as_reference


@pytest.mark.parametrize("millions", [11, 50])
def test_an_overlong_allele_is_refused(tmp_path, millions):
    text = vcf_text("a", "1 5 . G ALLELE GT 0/1").replace("ALLELE", "A" * millions * 10**6)
    with pytest.raises(gp.InputError, match="limit of 10000000 bases"):
        gp.read(written(tmp_path / "a.vcf", text))


def test_reading_stops_at_the_memory_limit(tmp_path, monkeypatch):
    path = written(tmp_path / "a.vcf", vcf_text("a", *["1 5 . G A GT 0/1"] * 1000))
    monkeypatch.setattr(vcf, "memory_limit", lambda: 50_000)
    with pytest.raises(gp.ResourceError, match="memory"):
        gp.read(path)
