"""A BGEN reads as bgen reads it, with any .sample or .bgi; damage is named by its variant."""

import sqlite3
import struct
import zlib
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genoprofile as gp
from filesets import named_cohort, write_bgen, written
from random_files import random_bgen


def block(*pairs, samples=None):
    """The first two probabilities of each diploid sample, in 255ths."""
    ploidies = bytes([2] * (len(pairs) + 2))
    return (
        struct.pack("<IH", samples or len(pairs), 2) + ploidies + b"\0\x08" + bytes(sum(pairs, ()))
    )


def handmade(path, *blocks, chrom=b"7", pack=zlib.compress):
    content = struct.pack(
        "<IIII4sI", 20, 20, len(blocks), blocks[0].index(b"\0\x08") - 8, b"bgen", 9
    )
    for site, genotypes in enumerate(blocks, 1):
        content += b"".join(struct.pack("<H", len(w)) + w for w in (b"", b"rs%d" % site, chrom))
        content += struct.pack("<IHIcIc", 100 * site, 2, 1, b"A", 1, b"G")
        packed = pack(genotypes)
        content += struct.pack("<II", len(packed) + 4, len(genotypes)) + packed
    return written(path, content)


GOOD = block((255, 0), (0, 255), (0, 0))


@pytest.mark.parametrize(
    ("layout", "compression"), [(1, None), (1, "zlib"), (2, None), (2, "zlib"), (2, "zstd")]
)
def test_random_files_read_as_bgen_reads_them(tmp_path, layout, compression):
    rng, path = np.random.default_rng(len(str(compression)) + layout), tmp_path / "a.bgen"
    expected = random_bgen(path, rng, 67, 40, layout=layout, compression=compression)
    cohort = gp.read(path)
    assert_allclose(cohort.to_numpy(dosages=True), expected, atol=1e-4 if layout == 1 else 2e-6)
    assert_array_equal(cohort.to_numpy() < 0, np.isnan(expected))
    assert ("polyploid calls" in str(cohort)) == (layout == 2)


def test_the_call_is_the_likeliest_and_a_threshold_goes_by_its_probability(tmp_path):
    path = handmade(tmp_path / "a.bgen", block((140, 5), (85, 85), (5, 240), (0, 30)))
    assert gp.read(path).to_numpy().ravel().tolist() == [0, 1, 1, 2]
    called = gp.read(path, hard_call_threshold=0.1)
    assert called.to_numpy().ravel().tolist() == [-1, -1, 1, -1] and not called.has_dosages


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        (block((255, 0), (200, 100), (0, 0)), "more than 1"),
        (block((255, 0), (0, 255), (0, 0), samples=4), "another number of samples"),
        (GOOD[:-1], "ends too soon"),
        (GOOD.replace(b"\0\x08", b"\0\x40"), "bit depth"),
        (GOOD + b"corrupt", "do not decompress"),
    ],
)
def test_a_damaged_block_is_named_and_is_read_only_if_it_is_needed(tmp_path, damaged, message):
    def pack(genotypes):
        return zlib.compress(genotypes)[: -1 if b"corrupt" in genotypes else None]

    cohort = gp.read(handmade(tmp_path / "a.bgen", GOOD, damaged, pack=pack))
    weights = written(tmp_path / "w.tsv", "rsID\teffect_allele\teffect_weight\nrs1\tG\t0.5\n")
    assert gp.read_score(weights).predict(cohort)["score"].to_list() == [0, 0.5, 1]
    with pytest.raises(gp.InputError, match=rf"variant 2 \(rs2 at 7:200\) is damaged: .*{message}"):
        cohort.to_numpy()


def test_a_truncated_file_or_two_files_joined_are_refused_at_once(tmp_path):
    content = handmade(path := tmp_path / "a.bgen", GOOD, GOOD).read_bytes()
    for length in range(0, len(content), 7):
        with pytest.raises(gp.InputError, match="truncated"):
            gp.read(written(path, content[:length]))
    with pytest.raises(gp.InputError, match="goes on past the 2 variants"):
        gp.read(written(path, content + content))


def test_a_chromosome_may_be_empty_and_a_sample_file_may_have_one_column(tmp_path):
    path = handmade(tmp_path / "a.bgen", GOOD, chrom=b"")
    for header, row in ("ID_1\n0", "{}"), ("ID_1 missing sex\n0 0 D", "{} 0 1"):
        written(tmp_path / "a.sample", "\n".join([header, *map(row.format, "abc")]))
        cohort = gp.read(path)
        assert cohort.samples["sample_id"].to_list() == ["a", "b", "c"]
        assert cohort.variants.row(0) == ("rs1", None, 100, "G", "A")


def test_one_sample_file_serves_many_files(tmp_path):
    handmade(tmp_path / "chr1.bgen", GOOD)
    handmade(tmp_path / "chr2.bgen", block((0, 255), (0, 0), (255, 0)), chrom=b"2")
    text = "ID_1 ID_2 missing status\n0 0 0 B\nS1 S1 0 0\nS2 S2 0 1\nS3 S3 0 1\n"
    cohort = gp.read(tmp_path / "chr*.bgen", sample_file=written(tmp_path / "all.sample", text))
    assert cohort.samples[["sample_id", "outcome"]].rows() == [
        ("S1", False),
        ("S2", True),
        ("S3", True),
    ]
    assert cohort.to_numpy().T.tolist() == [[0, 1, 2], [1, 2, 0]]


def test_a_discrete_covariate_has_levels_and_a_continuous_one_a_slope(tmp_path):
    path = write_bgen(tmp_path / "a.bgen", named_cohort(12), has_names=False)
    rows = [f"p{n} p{n} 0 {n % 4 + 1} {n % 3} {n % 2}" for n in range(12)]
    written(tmp_path / "a.sample", "\n".join(["ID_1 ID_2 missing u v ill", "0 0 0 D C B", *rows]))
    people = gp.read(path, covariates=["u", "v"]).samples
    assert not people["u"].dtype.is_numeric() and people["v"].dtype.is_numeric()


def test_an_index_is_used_if_it_fits_the_file(tmp_path):
    path, index = tmp_path / "a.bgen", tmp_path / "a.bgen.bgi"
    random_bgen(path, np.random.default_rng(1), 5, 300)
    content, indexed = path.read_bytes(), gp.read(path)
    kept = index.read_bytes()
    index.unlink()
    plain = gp.read(path)
    assert indexed.variants.equals(plain.variants) and indexed.notes == plain.notes
    assert_array_equal(indexed.to_numpy(), plain.to_numpy())

    # With the index, a site that is not wanted is never looked at.
    with closing(sqlite3.connect(written(index, kept))) as database:
        query = (
            "SELECT file_start_position FROM Variant WHERE number_of_alleles = 2 AND rsid != '.'"
        )
        start = sorted(database.execute(query))[1][0]
    written(path, content[:start] + b"\xff\xff" + content[start + 2 :])
    assert gp.read(path).variants.equals(plain.variants)

    for stale, file in (kept, content.replace(b"rs", b"ss", 1)), (b"no database", content):
        written(index, stale)
        found = gp.read(written(path, file))
        assert "a.bgen.bgi is damaged or belongs to another file" in str(found)
        assert found.shape == plain.shape
