"""A .pgen reads as pgenlib reads it, and damage gives an error with the variant's place."""

import shutil
import struct
import subprocess

import numpy as np
import pgenlib
import pytest
from numpy.testing import assert_array_equal

import genoprofile as gp
from filesets import named_cohort, vcf_text, write_pgen, write_plink, written
from random_files import random_pgen, read_by_pgenlib, write_companions

# Five samples with 0, 1 and 2 copies, a missing call, and 0 copies; and dosages to go with them.
CALLS = bytes([0b11_10_01_00, 0])
DOSAGES = struct.pack("<5H", 1024, 16384, 32768, 65535, 0)


def header(mode, layout=0, sites=1):
    return b"\x6c\x1b" + struct.pack("<BIIB", mode, sites, 5, layout)


def handmade(path, *records, alleles=2):
    """Each record is its type and its bytes."""
    listed = bytes(kind for kind, _ in records) + bytes(len(body) for _, body in records)
    start = header(0x10, 4, len(records)) + struct.pack("<Q", 20 + len(listed)) + listed
    write_companions(path, 5, [alleles] * len(records))
    return written(path, start + b"".join(body for _, body in records))


@pytest.mark.parametrize("has_dosages", [False, True])
@pytest.mark.parametrize("samples", [1, 255, 256, 257, 1501])
def test_random_files_read_as_pgenlib_reads_them(tmp_path, samples, has_dosages):
    rng = np.random.default_rng(samples)
    expected = random_pgen(tmp_path / "a.pgen", rng, samples, 150, has_dosages=has_dosages)
    cohort, order = gp.read(tmp_path / "a.pgen"), rng.permutation(expected.shape[1])
    assert cohort.has_dosages == has_dosages
    assert_array_equal(cohort.take_variants(order).to_numpy(dosages=True), expected[:, order])
    nearest = np.where(np.isnan(expected), -1, 1 * (expected >= 0.5) + (expected > 1.5))
    assert_array_equal(cohort.to_numpy(), nearest)


def test_a_header_of_several_blocks_is_read_and_written(tmp_path):
    counts = np.random.default_rng(0).integers(0, 3, (70_000, 3)).astype(np.int8)
    with pgenlib.PgenWriter(bytes(tmp_path / "a.pgen"), 3, len(counts), False) as out:
        out.append_biallelic_batch(counts)
    write_companions(tmp_path / "a.pgen", 3, [2] * len(counts))
    copy, found = gp.read(tmp_path / "a.pgen").write(tmp_path / "b.pgen"), np.empty_like(counts)
    with pgenlib.PgenReader(bytes(copy)) as reader:
        reader.read_range(0, len(counts), found)
    assert_array_equal(found, counts)


@pytest.mark.parametrize(
    ("content", "first"),
    [
        (header(2) + CALLS, 0),
        (header(2, 0xC0) + b"\1" + CALLS, 0),
        (header(3) + CALLS + DOSAGES, 1 / 16),
        (header(4) + CALLS + DOSAGES + bytes(10), 1 / 16),
        (b"\x6c\x1b\x20" + CALLS + DOSAGES, 1 / 16),
    ],
)
def test_each_storage_mode(tmp_path, content, first):
    write_companions(path := written(tmp_path / "a.pgen", content), 5, [2])
    written(tmp_path / "a.pgen.pgi", header(0x30, 4) + struct.pack("<QBB", 3, 0x40, 12))
    assert_array_equal(gp.read(path).to_numpy(dosages=True).ravel(), [first, 1, 2, np.nan, 0])


def test_a_bed_is_a_pgen(tmp_path):
    cohort = named_cohort()
    assert_array_equal(
        gp.read(write_plink(tmp_path / "a.pgen", cohort)).to_numpy(), cohort.to_numpy()
    )


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ((0x40, CALLS + struct.pack("<5H", 0, 40000, 0, 0, 0)), "dosage above 2"),
        ((0x40, CALLS + DOSAGES[:-1]), "ends too soon"),
        ((0, CALLS + b"\0"), "too long"),
        ((4, bytes([1, 9, 1])), "a sample that does not exist"),
        ((4, bytes([6, 0, 0, 0])), "more samples than there are"),
        ((1, bytes([7, 0, 0])), "no pair of genotypes"),
    ],
)
def test_a_damaged_record_is_named_when_it_is_read(tmp_path, record, message):
    cohort = gp.read(handmade(tmp_path / "a.pgen", (0, CALLS), record))
    assert cohort.take_variants(np.arange(1)).to_numpy().ravel().tolist() == [0, 1, 2, -1, 0]
    with pytest.raises(gp.InputError, match=rf"a\.pgen: variant 2, at byte 26, .*{message}"):
        cohort.to_numpy()


def test_a_file_that_disagrees_with_itself_or_its_companions_is_refused(tmp_path):
    path = tmp_path / "a.pgen"
    with pytest.raises(gp.InputError, match="variant 1 has several ALT alleles"):
        gp.read(handmade(path, (8, CALLS + b"\xff")))
    with pytest.raises(gp.InputError, match="variant 1 has dosages of several ALT"):
        gp.read(handmade(path, (0x40, CALLS + DOSAGES), alleles=3))
    written(path, handmade(path, (0, CALLS), (0, CALLS)).read_bytes()[:-1])
    with pytest.raises(gp.InputError, match="truncated at variant 2 of 2"):
        gp.read(path)
    write_companions(path, 6, [2, 2])
    with pytest.raises(gp.InputError, match=r"5 samples and 2 variants, but its \.psam lists 6"):
        gp.read(path)
    with pytest.raises(gp.InputError, match="magic number"):
        gp.read(written(path, "not a .pgen"))


@pytest.mark.parametrize("between", ["\t", "  "])
def test_a_pvar_gives_alleles_and_centimorgans(tmp_path, between):
    path = write_pgen(tmp_path / "a.pgen", named_cohort(3, 2))
    lines = ["##x", "#CHROM POS ID REF ALT INFO CM", "1 5 a A C . 0.5", "2 6 b G T,C X=1 1.25", ""]
    written(tmp_path / "a.pvar", "\r\n".join(lines).replace(" ", between))
    found = gp.read(path).variants.select("chrom", "pos", "effect_allele", "centimorgans")
    assert found.rows() == [("1", 5, "C", 0.5), ("2", 6, "T", 1.25), ("2", 6, "C", 1.25)]


def test_a_psams_named_column_of_cases_is_the_outcome(tmp_path):
    path = write_pgen(tmp_path / "a.pgen", named_cohort(3))
    written(tmp_path / "a.psam", "#IID\tSEX\tstatus\na\t1\t2\nb\t2\t1\nc\tNA\t0\n")
    for cohort in gp.read(path), gp.read(path, outcome="status"):
        assert cohort.samples["outcome"].to_list() == [True, False, None]


@pytest.mark.parametrize("name", ["all_ploidy", "mt_mixed_phase", "chr21_phase3_start"])
def test_public_files_read_as_pgenlib_reads_them(data, name):
    path = data / "plink-ng" / f"{name}.pgen"
    with pgenlib.PvarReader(bytes(path.with_suffix(".pvar.zst"))) as pvar:
        counts = [pvar.get_allele_ct(site) for site in range(pvar.get_variant_ct())]
    cohort = gp.read(path)
    assert_array_equal(
        cohort.to_numpy(dosages=True), read_by_pgenlib(path, cohort.shape[0], counts)
    )


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_dosages_behind_tracks_of_phase(tmp_path):
    rng, records = np.random.default_rng(0), []
    for site in range(24):
        haplotypes = np.abs(rng.integers(0, 2, (301, 2)) - rng.random((301, 2)) / 25)
        haplotypes = np.where(
            rng.random((301, 1)) < (0.05, 0.6, 1)[site % 3], haplotypes, haplotypes.round()
        )
        marks = np.where(rng.random(301) < (1, 0.5)[site % 2], "|", "/")
        cells = [
            f"{a:.0f}{mark}{b:.0f}:{a + b:.3f}:" + (f"{a:.3f},{b:.3f}" if mark == "|" else ".")
            for (a, b), mark in zip(haplotypes, marks, strict=True)
        ]
        records.append(f"1 {site + 1} v{site} A C GT:DS:HDS " + " ".join(cells))
    hds = '##FORMAT=<ID=HDS,Number=2,Type=Float,Description="">\n#CHROM'
    text = vcf_text([f"p{n}" for n in range(301)], *records).replace("#CHROM", hds)
    command = [
        "plink2",
        "--vcf",
        written(tmp_path / "a.vcf", text),
        "dosage=HDS",
        "--memory",
        "700",
    ]
    subprocess.run([*command, "--out", tmp_path / "a"], check=True, capture_output=True)
    found = gp.read(tmp_path / "a.pgen").to_numpy(dosages=True)
    assert_array_equal(found, read_by_pgenlib(tmp_path / "a.pgen", 301, [2] * 24))
    assert 0.3 < (found != found.round()).mean() < 0.9
