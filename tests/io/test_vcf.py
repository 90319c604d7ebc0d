import gzip
import shutil
import subprocess

import numpy as np
import pytest

import genoprofile as gp
from filesets import bcf, bgzf, cohort_vcf, named_cohort, vcf_text, written
from reference import vcf as reference

ENCODINGS = {
    "a.vcf": str.encode,
    "crlf.vcf": lambda text: ("\ufeff" + text.replace("\n", "\r\n") + "\r\n").encode(),
    "gzip.vcf.gz": lambda text: gzip.compress(text.encode(), 1),
    "blocks.vcf.gz": lambda text: bgzf(text.encode(), 50),
    "plain.bcf": bcf,
    "blocks.bcf": lambda text: bgzf(bcf(text), 50),
    "wide.bcf": lambda text: bcf(text, "h"),
}
ODD_CALLS = vcf_text(
    "abcd",
    "1 10 several A C,G GT 0/1 1|2 2/2 ./.",
    "1 20 half A C GT ./1 0|. . 1/1",
    "1 30 none A . GT 0/0 0|0 0/1 0",
    "1 40 triploid A C GT 0/1/1 0/1 0/0 1/1",
    "1 50 dosage A C DS 0.1 1.11 1.9 .",
    "1 60 guess A C GP 0.95,0.05,0 0.33,0.34,0.33 0,0,1 0.02,0.98",
    "1 70 . A C,T GP 0,0.5,0,0,0.5,0 0,0,0,0,0,1 1,0,0,0,0,0 .",
    "X 80 haploid A C GT 0 1 0|1 .",
)
ODD_COUNTS = [
    [1, 1, 0, -1], [0, 1, 2, -1], [-1, -1, -1, 2], [0, 0, -1, 0], [-1, 1, 0, 2], [0, -1, 2, -1],
    [0, -1, 2, 2], [1, 0, 0, -1], [-1, 2, 0, -1], [0, 2, 1, -1],
]  # fmt: skip


def assert_reads_as_the_reference(cohort, text):
    np.testing.assert_allclose(cohort.to_numpy(dosages=True), reference.parse(text)[2], atol=1e-4)


@pytest.mark.parametrize("name", ENCODINGS)
def test_odd_calls_have_one_coding_and_losses_are_counted(tmp_path, name):
    cohort = gp.read(written(tmp_path / name, ENCODINGS[name](ODD_CALLS)), hard_call_threshold=0.1)
    assert cohort.to_numpy().T.tolist() == ODD_COUNTS
    assert cohort.variants.head(4).select("variant_id", "pos", "effect_allele").rows() == [
        ("several~C", 10, "C"), ("several~G", 10, "G"), ("half", 20, "C"), ("none", 30, None),
    ]  # fmt: skip
    assert cohort.variants["variant_id"][7:9].to_list() == ["1:70:A:C", "1:70:A:T"]
    for loss in ("3 half calls", "1 polyploid call", "3 uncertain calls"):
        assert loss in str(cohort)


@pytest.mark.skipif(not shutil.which("bcftools"), reason="bcftools is not installed")
def test_a_bcf_from_bcftools_equals_its_vcf(tmp_path):
    text = ODD_CALLS + "X\t90\tboth\tA\tC\t.\t.\t.\tGT:DS\t0/1:1\t1/1:1.5\t0/0\t.:.\n"
    source = written(tmp_path / "a.vcf", text)
    subprocess.run(["bcftools", "view", "-Ob", "-o", tmp_path / "a.bcf", source], check=True)
    cohort = gp.read(tmp_path / "a.bcf", hard_call_threshold=0.1)
    assert cohort.to_numpy().T.tolist() == [*ODD_COUNTS, [1, 2, 0, -1]]
    assert cohort.variants.equals(gp.read(source).variants)


@pytest.mark.parametrize("seed", range(6))
def test_random_records_match_the_reference(tmp_path, seed):
    rng = np.random.default_rng(seed)
    samples, records = [1, 2, 16, 17, 65, 300][seed], []
    for position in range(1, 30):
        alternates = rng.choice([1, 1, 2, 12])
        words = [*map(str, range(alternates + 1)), *["."] * (position % 2)]
        ploidies = rng.choice([2] if position % 3 else [1, 2, 2, 2, 3], samples)
        tail = rng.choice(["", ":7"])
        cells = [rng.choice(["/", "|"]).join(rng.choice(words, n)) + tail for n in ploidies]
        listed = ",".join("C" * (a + 1) for a in range(alternates))
        records.append(f"1 {position} . A {listed} GT{tail and ':DP'} {' '.join(cells)}")
    text = vcf_text([f"p{s}" for s in range(samples)], *records)
    assert_reads_as_the_reference(gp.read(written(tmp_path / "a.vcf", text)), text)


@pytest.mark.parametrize("threads", [1, 3])
def test_records_that_span_fillings_keep_their_order_and_line_numbers(tmp_path, threads):
    cohort = named_cohort(2001, 900)
    text = cohort_vcf(cohort).encode()
    for content in (text, bgzf(text)):
        found = gp.read(written(tmp_path / "a.vcf.gz", content), threads=threads)
        assert np.array_equal(found.to_numpy(), cohort.to_numpy())
    with pytest.raises(gp.InputError, match="line 907: sample 'p2000' has '0/7'"):
        gp.read(written(tmp_path / "a.vcf", text[:-4] + b"0/7\n"), threads=threads)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 5 . A C GT 0/1", "line 8: the row has 10 columns, and the header has 11"),
        ("1 5 . A C GT 0/1 0/1 0/1", "the row has 12 columns"),
        ("1 5 . A C GT 0/1:0/1", "the row has 10 columns"),
        ("1 5 . A C GT 0/1 0/2", "sample 'b' has '0/2'"),
        ("1 5 . A C GT A/C 0/0", "sample 'a' has 'A/C'"),
        ("1 5 . A C DS 0 2.5", "not a dosage"),
        ("1 5 . A C GP 100,0,0 1,0,0", "not a list of probabilities"),
        ("1 5 . A C GT:DS 0/0:0 0/1:-1", "sample 'b' has '-1'"),
        ("1 5 . A C HDS 0,0 1.5,0", "from 0 to 1 for each haplotype"),
        ("1 5 . A C DS 0", "the row has 10 columns"),
        ("1 5x . A C GT 0/1 0/0", "'5x' is not a position"),
        ("1 5 . A C,,T GT 0/1 0/0", "'' is not an allele"),
        ("#CHROM 5 . A C GT b a", "a second header"),
        ("1 5 . A C DP 3 4", "has no genotypes"),
    ],
)
def test_a_faulty_record_is_refused_by_place_and_value(tmp_path, record, message):
    with pytest.raises(gp.InputError, match=rf"a\.vcf: .*{message}"):
        gp.read(written(tmp_path / "a.vcf", vcf_text("ab", record)))


def test_records_without_calls_are_counted_and_the_threshold_is_an_option(tmp_path):
    path = written(
        tmp_path / "a.vcf", vcf_text("ab", "1 5 . A C DP 3 4", "1 6 . A C DP:DS 3:0.7 4")
    )
    cohort = gp.read(path, hard_call_threshold=0.3)
    assert cohort.to_numpy().tolist() == [[1], [-1]]
    assert "1 record with no GT" in str(cohort)


@pytest.mark.parametrize("name", ["gzip.vcf.gz", "blocks.vcf.gz", "blocks.bcf"])
def test_a_cut_of_a_compressed_file_is_refused(tmp_path, name):
    content = ENCODINGS[name](ODD_CALLS)
    for length in [*range(0, len(content), 7), len(content) - 28, len(content) - 1]:
        with pytest.raises(gp.InputError, match=r"truncated|empty|not a VCF"):
            gp.read(written(tmp_path / name, content[:length]))


def test_a_last_line_needs_no_end_unless_a_call_may_be_cut(tmp_path):
    text = vcf_text("ab", "1 5 . A C GT 0/0 0/1")
    assert gp.read(written(tmp_path / "a.vcf", text[:-1])).to_numpy().tolist() == [[0], [1]]
    with pytest.raises(gp.InputError, match="truncated"):
        gp.read(written(tmp_path / "a.vcf", text[:-3]))


def test_repeated_samples_are_refused_by_name(tmp_path):
    with pytest.raises(gp.InputError, match="duplicate sample IDs: 'a'"):
        gp.read(written(tmp_path / "a.vcf", vcf_text("aba", "1 5 . A C GT 0/0 0/1 1/1")))


def test_the_specifications_files_read_as_the_reference_does_or_are_refused(data):
    paths, read = sorted(data.glob("hts-specs/*/*/*.vcf")), 0
    for path in paths:
        try:
            cohort = gp.read(path)
        except gp.InputError as error:
            assert path.parent.name == "failed" or "no genotypes" in str(error), error
            continue
        samples, variants, _ = reference.parse(text := path.read_text(errors="replace"))
        assert cohort.samples["sample_id"].to_list() == samples, path
        assert cohort.variants["pos"].fill_null(0).to_list() == [v[0] for v in variants], path
        assert_reads_as_the_reference(cohort, text)
        read += 1
    assert read > 100
