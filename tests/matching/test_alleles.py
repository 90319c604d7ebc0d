"""A weight gets the named allele's own count, or no match; never another variant's count."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from filesets import named_cohort, named_variants
from scored import quietly, vcf, weights

FULL = "rsID chr_name chr_position effect_allele other_allele effect_weight"
LONE = "chr_name chr_position effect_allele effect_weight"
WITH_REF = "chr_name chr_position REF effect_allele other_allele effect_weight"
SITE = "1 100 rs1 G A,T 0/0 0/1 0/2 2/2"
SPLIT = ["1 100 . G A 0/0 0/1 0/0 0/0", "1 100 . G T 0/0 0/0 0/1 1/1"]
DELETION, INSERTION = "1 100 . AT A 0/0 0/1 1/1", "1 100 . A AT 1/1 0/0 0/0"
PROBES = ["1 100 a G A ./. 0/1 ./.", "1 100 b G A 1/1 0/1 ./."]
# The weights, the records, and the scores or the status of a variant that is lost.
CASES = {
    "REF beside two ALTs": ([FULL, "rs1 1 100 G A 1"], [SITE], [2, 1, 1, 0]),
    "REF alone": ([LONE, "1 100 G 1"], [SITE], [2, 1, 1, 0]),
    "REF of a split site": ([FULL, "rs1 1 100 G T 1"], SPLIT, [2, 1, 1, 0]),
    "REF against a list": ([FULL, "rs1 1 100 G A/T 1"], [SITE], [2, 1, 1, 0]),
    "one ALT of two": ([FULL, "rs1 1 100 T G 1"], [SITE], [0, 0, 1, 2]),
    "an ALT against an ALT": ([FULL, "rs1 1 100 T A 1"], [SITE], [0, 0, 1, 2]),
    "REF of two indels": (
        [FULL, "1:100:AT:A 1 100 AT A 1"], ["1 100 . AT A,ATT 0/0 0/1 0/2 1/2"], [2, 1, 1, 0],
    ),
    "REF of a SNP beside a deletion": (
        [FULL, "rs1 1 100 G A 1"], ["1 100 . GT AT,G 0/0 0/1 0/2"], [2, 1, 2],
    ),
    "an insertion": ([FULL, "1:100:A:AT 1 100 AT A 1"], [DELETION], "other alleles"),
    "an insertion by its REF": ([WITH_REF, "1 100 A AT A 1"], [DELETION], "other alleles"),
    "an insertion by its rsID": (
        [FULL, "rs1 1 100 AT A 1"], [DELETION.replace(" . ", " rs2 ")], "other alleles",
    ),
    "REF of the deletion": ([FULL, "1:100:AT:A 1 100 AT A 1"], [DELETION], [2, 1, 0]),
    "either of an indel's alleles": ([FULL, ". 1 100 AT A 1"], [DELETION], [2, 1, 0]),
    "one of two mirror images": ([WITH_REF, "1 100 A AT A 1"], [DELETION, INSERTION], [2, 0, 0]),
    "two mirror images": ([FULL, ". 1 100 AT A 1"], [DELETION, INSERTION], "several candidates"),
    "a padded deletion": ([FULL, ". 1 99 CAG CATG 1"], [DELETION], [0, 1, 2]),
    "a padded record": ([FULL, ". 1 100 A AT 1"], ["1 100 . ATGG AGG 0/0 0/1 1/1"], [0, 1, 2]),
    "an indel's anchor": ([LONE, "1 100 A 1"], [DELETION], "other alleles"),
    "a repeated probe": ([FULL, "a 1 100 A G 1"], PROBES, [2, 1, 0]),
    "a place in the weight's ID": (
        ["ID A1 beta", "chr1:100:G:A A 1"], ["1 100 rs1 G A 0/0 0/1 1/1"], [0, 1, 2],
    ),
    "a list of IDs": (["ID A1 beta", "rs7,rs1 A 1"], ["1 100 rs9;rs1 G A 0/0 0/1 1/1"], [0, 1, 2]),
    "a0": (["chr pos a0 a1 beta", "1 100 G A 1"], ["1 100 . C A 0/0 0/1"], "other alleles"),
    "NEA": (["chr pos EA NEA beta", "1 100 A G 1"], ["1 100 . C A 0/0 0/1"], "other alleles"),
    "Y and MT": (
        [FULL, "rs1 Y 3000000 A G 1", "rs2 26 200 T C 10"],
        ["Y 3000000 rs1 G A 0 1", "MT 200 rs2 C T 1 0"],
        [10, 1],
    ),
    "MT by ID": (["ID A1 beta", "rs2 C 10"], ["MT 200 rs2 C T 1 0"], [0, 10]),
    "a man's X": ([FULL, "rs1 23 5000000 A G 1"], ["X 5000000 . G A 1 0/1"], [2, 1]),
    "cattle": ([FULL, ". 23 9 A G 1"], ["23 9 . G A 1/1 0/1", "X 9 . G A 0/0 0/0"], [2, 1]),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_a_weight_gets_its_own_alleles_count_or_none(tmp_path, case):
    lines, records, expected = CASES[case]
    found = quietly(gp.read_score(weights(tmp_path, *lines)), gp.read(vcf(tmp_path, *records)))
    if isinstance(expected, str):
        assert found.match.table["status"].to_list() == [expected]
    else:
        assert found.table["score"].to_list() == expected and found.match.coverage == 1


@pytest.mark.parametrize(("flipped", "status"), [(1, "other alleles"), (5, "strand flipped")])
def test_a_flip_that_rests_on_one_allele_needs_others_like_it(tmp_path, flipped, status):
    records = [f"1 {pos} . G T 0/0 0/1 1/1" for pos in range(1, 6)]
    lines = [f"1 {pos} {'A' if pos <= flipped else 'T'} 1" for pos in range(1, 6)]
    found = gp.read_score(weights(tmp_path, LONE, *lines)).match(gp.read(vcf(tmp_path, *records)))
    assert found.table["status"].to_list() == [status] * flipped + ["matched"] * (5 - flipped)


@pytest.mark.parametrize("alleles", [("A", "B"), ("1", "2")])
def test_alleles_that_are_no_bases_match_only_themselves(alleles):
    variants = named_variants(3).with_columns(
        effect_allele=pl.lit(alleles[0]), other_allele=pl.Series([alleles[1], alleles[1], None])
    )
    cohort = gp.Cohort.from_numpy([[0, 1, 2], [2, 1, 2]], variants=variants)
    bases = variants.select("variant_id", A1=pl.lit("A"), beta=1.0)
    assert set(gp.read_score(bases).match(cohort).table["status"]) == {"other alleles"}
    own = variants[:2].select("variant_id", A1="other_allele", A2="effect_allele", beta=1.0)
    assert gp.read_score(own).predict(cohort)["score"].to_list() == [3, 1]


def test_ids_give_a_place_to_a_cohort_that_has_none():
    variants = {"variant_id": ["chr6:100:G:A"], "effect_allele": ["A"], "other_allele": ["G"]}
    model = gp.read_score({"rsID": ["rs1"], "chr": [6], "pos": [100], "A1": ["G"], "beta": [1]})
    cohort = gp.Cohort.from_numpy([[0], [2]], variants=variants)
    assert model.predict(cohort)["score"].to_list() == [2, 0]


def test_summary_statistics_go_to_the_probe_that_has_calls(tmp_path):
    cohort = gp.read(vcf(tmp_path, "1 100 rs1 G A ./. ./. ./.", "1 100 b G A 1/1 0/1 0/0"))
    results = {"SNP": ["rs1"], "A1": ["A"], "A2": ["G"], "P": [0.01]}
    assert gp.clump(cohort, results)["variant_id"].to_list() == ["b"]


def test_a_woman_has_no_weight_on_y_and_lacks_no_call_there(tmp_path):
    lines = [f"{FULL} allelefrequency_effect", "rs1 Y 9 A G 9 0.5", "rs2 1 9 A G 1 0.5"]
    cohort = gp.read(vcf(tmp_path, "1 9 rs2 G A 0/1 0/1 0/1", "Y 9 rs1 G A 1 . ."))
    cohort = replace(
        cohort, samples=cohort.samples.with_columns(sex=pl.Series(["male", "male", "female"]))
    )
    table = quietly(gp.read_score(weights(tmp_path, *lines)), cohort).table
    assert table["score", "coverage"].rows() == [(10, 1), (5.5, 0.1), (1, 1)]


def trained(variants):
    counts = named_cohort(300, len(variants), missing=0).to_numpy()
    cohort = gp.Cohort.from_numpy(
        counts, variants=variants, outcome=counts[:, 0] + counts[:, 1] > 1
    )
    return gp.PenalizedRegression().fit(cohort, prepare=False), cohort


def test_a_fitted_model_keeps_the_coding_of_its_training():
    variants = named_variants(16)
    variants[0, "chrom"] = "MT"
    # Two rows of a split site, each of which counts REF and the other's ALT together.
    variants[2, "pos"], variants[2, "effect_allele"] = 2000, "C"
    model, cohort = trained(variants)
    expected = model.scorer.score(model.match(cohort).genotypes, np.zeros((300, 0)), 1).score
    rows = [int(name[2:]) - 1 for name in model.variants["variant_id"]]
    assert np.array_equal(model.match(cohort).genotypes.to_numpy(), cohort.to_numpy()[:, rows])
    renamed = replace(
        cohort, variants=cohort.variants.with_columns(variant_id="x" + pl.col("variant_id"))
    )
    assert gp.Model.from_bytes(model.to_bytes()).predict(renamed)[
        "score"
    ].to_numpy() == pytest.approx(expected)


def test_a_fitted_insertion_is_not_given_the_deletions_count():
    variants = named_variants(40)
    variants[0, "effect_allele"], variants[0, "other_allele"] = "AT", "A"
    model, cohort = trained(variants)
    variants[0, "effect_allele"], variants[0, "other_allele"], variants[0, "variant_id"] = (
        "A",
        "AT",
        "x",
    )
    table = model.match(replace(cohort, variants=variants)).table
    assert table.filter(variant_id="rs1")["status"].item() == "other alleles"


def test_a_chain_file_lifts_a_score_to_another_build(tmp_path):
    chain = tmp_path / "builds.chain"
    chain.write_text(
        "chain 9 chr1 9000 + 0 1000 chr1 9000 + 100 1100 1\n1000\n\n"
        "chain 9 chr1 9000 + 2000 3000 chr2 1000 - 0 1000 2\n1000\n\n"
    )
    lines = "1:100:G:A 1 100 A G 1", ". 1 2001 T C 10", "1:5000:G:A 1 5000 A G 0.5"
    records = [
        "1 100 1:100:G:A G A 1/1 1/1",
        "1 200 . G A 0/0 0/1",
        "1 5000 1:5000:G:A G A 1/1 1/1",
    ]
    cohort = gp.read(vcf(tmp_path, *records, "2 1000 . G A 0/1 1/1"))
    model = gp.read_score(weights(tmp_path, FULL, *lines), chain=chain)
    found = quietly(model, cohort)
    assert found.table["score"].to_list() == [10, 21]
    assert found.match.table["status"].to_list() == ["matched", "matched", "absent"]
    assert "no place to 1 variant" in model.notes[-1]
    with pytest.raises(gp.InputError, match="not found"):
        model.lifted("hg19")
    with pytest.raises(gp.InputError, match="chain"):
        model.lifted(tmp_path / "weights.txt")
