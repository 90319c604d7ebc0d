"""One person's files, and each person's own coverage."""

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import additive_cohort
from scored import quietly, vcf, weights

HEADER = "chr_name chr_position REF effect_allele other_allele effect_weight"
ROWS = ["1 100 G A G 1", "1 200 T C T 2", "1 300 A A G 4", "1 400 C T C 0.5"]
BLOCKS = [
    "1 100 . G A,<NON_REF> 0/1:30",
    "1 101 . T <NON_REF> END=299 0/0:30",
    "1 300 . A <NON_REF> END=350 0/0:30",
    "1 351 . G <NON_REF> END=450 0/0:0",
]


def genome(folder):
    bases = dict.fromkeys(range(1, 501), "n") | {100: "G", 200: "t", 300: "A", 400: "C"}
    lines = np.array([*bases.values()]).reshape(-1, 50)
    (folder / "genome.fa").write_text(">chr1\n" + "".join("".join(line) + "\n" for line in lines))
    (folder / "genome.fa.fai").write_text("chr1\t500\t6\t50\t51\n")
    return folder / "genome.fa"


@pytest.mark.parametrize("symbol", ["<NON_REF>", "<*>"])
def test_a_gvcfs_blocks_are_reference_calls_where_they_have_reads(tmp_path, symbol):
    person = gp.read(vcf(tmp_path, *(record.replace("<NON_REF>", symbol) for record in BLOCKS)))
    table = quietly(gp.read_score(weights(tmp_path, HEADER, *ROWS)), person).table
    assert table["score", "coverage"].row(0) == (9, pytest.approx(7 / 7.5))


def test_inside_a_block_ref_comes_from_the_weights_or_a_genome_and_is_never_guessed(tmp_path):
    lines = [" ".join(np.delete(line.split(), 2)) for line in (HEADER, *ROWS)]
    model, person = gp.read_score(weights(tmp_path, *lines)), gp.read(vcf(tmp_path, *BLOCKS))
    assert model.match(person).coverage == pytest.approx(5 / 7.5)
    with pytest.raises(gp.InputError, match="reference genome"):
        model.predict(person)
    table = quietly(model, person, genome=genome(tmp_path)).table
    assert table["score", "coverage"].row(0) == (9, pytest.approx(7 / 7.5))


def test_sites_that_a_vcf_of_variants_lacks_are_reference_calls_on_request(tmp_path):
    path = vcf(tmp_path, "1 100 . G A 0/1", "1 400 . C T 1/1")
    model = gp.read_score(weights(tmp_path, HEADER, *ROWS))
    with pytest.raises(gp.InputError, match=r"20\.0%.*differ from the reference.*absent_as_ref"):
        model.predict(gp.read(path))
    assert model.predict(gp.read(path, absent_as_reference=True))["score"].item() == 10
    # Another ALT is no copy of the weight's alleles, and a chromosome that is not there is unknown.
    path = vcf(tmp_path, "1 100 . G C 1/1", "1 300 . A C 0/1")
    model = gp.read_score(weights(tmp_path, HEADER, *ROWS, "2 100 G G A 2.5"))
    table = quietly(model, gp.read(path, absent_as_reference=True)).table
    assert table["score", "coverage"].row(0) == (4, 0.75)


def test_a_consumer_export_is_scored(tmp_path):
    calls = ["rs1 1 100 AG", "rs2 1 200 TT", "rs3 1 300 AA", "rs4 1 400 --", "i5001 X 500 A"]
    path = weights(tmp_path, "#_rsid chromosome position genotype", *calls, name="person.txt")
    path.write_text("# One person's calls.\n" + path.read_text().replace("#_", "# "))
    found = quietly(gp.read_score(weights(tmp_path, HEADER, *ROWS)), gp.read(path))
    assert found.table["score", "coverage"].rows() == [(9, pytest.approx(7 / 7.5))]
    assert found.match.table["status"][-1] == "no calls" and not found.match.causes


def test_a_missing_call_has_one_verdict_alone_and_in_a_batch(tmp_path):
    header = "rsID effect_allele effect_weight allelefrequency_effect"
    model = gp.read_score(weights(tmp_path, header, "rs1 A 9 0.5", "rs2 T 1 0.5"))
    for people in 1, 20:
        records = "1 100 rs1 G A" + " ./." * people, "1 200 rs2 C T" + " 0/1" * people
        with pytest.warns(gp.GenoprofileWarning) as caught:
            table = model.predict(gp.read(vcf(tmp_path, *records)))
        assert "'S1'" in str(caught[-1].message)
        assert table["score", "coverage", "flags"].row(0) == (10, 0.1, "low coverage")


@pytest.mark.parametrize(
    "method", [gp.PenalizedRegression(), gp.Stack([gp.RandomForest(trees=20)], folds=2)]
)
def test_a_failed_sample_gets_no_probability_and_an_odd_covariate_a_flag(method):
    cohort = additive_cohort(300, 10, causal=6, covariates={"age": np.linspace(40, 70, 300)})
    model, counts = method.fit(cohort, inference=False, prepare=False), cohort.to_numpy()[:4]
    counts[1, 1:], counts[2] = -1, -1
    new = gp.Cohort.from_numpy(
        counts, variants=cohort.variants, covariates={"age": [50, 50, 50, 600.0]}
    )
    with pytest.warns(gp.GenoprofileWarning, match="2 samples .'sample2', 'sample3'"):
        table = model.predict(new)
    assert table["probability"].is_null().to_list() == [False, True, True, False]
    assert table["coverage"].gather([0, 2]).to_list() == [1, 0]
    assert table["flags"].to_list() == [
        "",
        "low coverage",
        "low coverage",
        "age far outside training",
    ]
    alone = [quietly(model, new.take_samples(np.array([at])), min_coverage=0.75) for at in range(4)]
    assert pl.concat(each.table for each in alone).equals(table)
