"""Matching a model to another cohort, and scoring files."""

import gzip
import shutil
import subprocess
import warnings
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from filesets import letter_table, named_cohort, named_variants, written
from genoprofile.models.export import write_score

pytestmark = pytest.mark.filterwarnings("ignore:Too many calls are missing")
PLINK2 = pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
COHORT = named_cohort(40, 16, missing=0)
COUNTS, WEIGHTS = COHORT.to_numpy(), np.linspace(-1, 2, 16) + 0.05
CATALOG_NAMES = {"variant_id": "rsID", "chrom": "chr_name", "pos": "chr_position"}


def score_of(folder, variants=COHORT.variants, weights=WEIGHTS, header="", **columns):
    table = variants.rename(CATALOG_NAMES, strict=False).with_columns(
        effect_weight=weights, **columns
    )
    return gp.read_score(written(folder / "score.txt", header + table.write_csv(separator="\t")))


def with_variants(cohort, **columns):
    return replace(cohort, variants=cohort.variants.with_columns(**columns))


def scores(model, cohort, **options):
    return model.predict(cohort, **options)["score"].to_numpy()


def plink_scores(folder, genotypes, score, *options):
    options = [*options, "cols=scoresums", "--memory", "1000", "--out", folder / "plink"]
    command = ["plink2", "--bfile", genotypes.with_suffix(""), "--score", score, *options]
    subprocess.run(command, check=True, capture_output=True)
    return pl.read_csv(folder / "plink.sscore", separator="\t")["SCORE1_SUM"].to_numpy()


@pytest.mark.parametrize(
    "dropped", [[], ["variant_id"], ["chrom", "pos"], ["other_allele"], ["pos", "other_allele"]]
)
def test_a_score_needs_only_an_id_or_a_position(tmp_path, dropped):
    model = score_of(tmp_path, COHORT.variants.drop(dropped))
    swapped = with_variants(COHORT, effect_allele="other_allele", other_allele="effect_allele")
    assert scores(model, COHORT) == pytest.approx(COUNTS @ WEIGHTS)
    assert scores(model, swapped) == pytest.approx((2 - COUNTS) @ WEIGHTS)


def test_chromosome_spellings_match(tmp_path):
    cohort = with_variants(COHORT, chrom=pl.Series(["1", "X", "MT", "GL1"] * 4))
    spelled = cohort.variants.with_columns(chrom=pl.Series(["chr01", "23", "chrM", "GL1"] * 4))
    assert score_of(tmp_path, spelled.drop("variant_id")).match(cohort).coverage == 1


def test_harmonised_positions_replace_the_authors_own(tmp_path):
    places = COHORT.variants["pos"]
    variants = COHORT.variants.drop("variant_id", "other_allele").with_columns(pos=places.reverse())
    model = score_of(tmp_path, variants, hm_chr=1, hm_pos=places, hm_inferOtherAllele=pl.lit("A/T"))
    assert scores(model, COHORT) == pytest.approx(COUNTS @ WEIGHTS)


def test_dominant_recessive_and_per_dosage_rows(tmp_path):
    text = (
        "#pgs_id=PGS9\nrsID\teffect_allele\teffect_weight\tis_dominant\tis_recessive\t"
        "dosage_0_weight\tdosage_1_weight\tdosage_2_weight\n"
        "rs1\tA\t1\tTrue\tFalse\nrs2\tT\t10\tFALSE\tTRUE\nrs3\tG\t\t\t\t100\t300\t200\n"
    )
    model = gp.read_score(written(tmp_path / "a.txt.gz", gzip.compress(text.encode())))
    expected = (
        (COUNTS[:, 0] > 0) + 10 * (COUNTS[:, 1] == 0) + np.array([100, 300, 200])[COUNTS[:, 2]]
    )
    assert model.method == "PGS9"
    assert scores(gp.Model.from_bytes(model.to_bytes()), COHORT) == pytest.approx(expected)


@pytest.mark.parametrize("flag", ["is_haplotype", "is_diplotype", "is_interaction"])
def test_rows_that_cannot_be_used_are_lost_weight(tmp_path, flag):
    model = score_of(
        tmp_path, COHORT.variants[:2], np.array([3.0, 1]), **{flag: pl.Series([True, False])}
    )
    assert model.match(COHORT).summary.rows() == [
        ("matched", 1, 0.25),
        ("cannot be scored", 1, 0.75),
    ]
    with pytest.warns(gp.GenoprofileWarning, match="25.0%"):
        assert scores(model, COHORT, min_coverage=0) == pytest.approx(COUNTS[:, 1])


def test_absent_variants_are_filled_and_coverage_goes_by_weight(tmp_path):
    model = score_of(
        tmp_path, COHORT.variants[:3], np.array([1.0, -1, 8]), allelefrequency_effect=0.25
    )
    with pytest.warns(gp.GenoprofileWarning, match="covers 80.0% of the weight, with 1 of 3"):
        assert scores(model, COHORT.take_variants(np.array([2]))) == pytest.approx(8 * COUNTS[:, 2])
    lacking = COHORT.take_variants(np.arange(2))
    with pytest.raises(gp.InputError, match=r"covers 20\.0%.*'rs3'.*min_coverage"):
        model.predict(lacking)
    with pytest.warns(gp.GenoprofileWarning):
        assert scores(model, lacking, min_coverage=0.2) == pytest.approx(
            COUNTS[:, :2] @ [1, -1] + 4
        )


def test_a_variant_that_failed_in_everyone_covers_nothing(tmp_path):
    counts = np.ones((100, 2))
    counts[:, 0], counts[:99, 1] = -1, -1
    cohort = gp.Cohort.from_numpy(counts, variants=named_variants(2))
    found = score_of(tmp_path, cohort.variants, np.array([3.0, 1])).match(cohort)
    assert found.table["status"].to_list() == ["no calls", "matched"] and found.coverage == 0.25


def test_a_missing_call_takes_the_files_frequency_or_else_is_counted(tmp_path):
    cohort = gp.Cohort.from_numpy([[2, 2], [1, 1], [-1, -1]], variants=named_variants(2))
    frequencies = pl.Series([0.1, None])
    model = score_of(
        tmp_path, cohort.variants, np.array([1.0, 10]), allelefrequency_effect=frequencies
    )
    for people, expected in ([0, 1, 2], [22, 11, 0.2]), ([2], [0.2]):
        with pytest.warns(gp.GenoprofileWarning, match=r"1 missing call of 1 sample.* 90\.9%"):
            assert scores(model, cohort.take_samples(np.array(people))) == pytest.approx(expected)


def test_a_reference_gives_the_frequencies_that_a_file_lacks(tmp_path):
    score_of(tmp_path, allelefrequency_effect=pl.Series([0.1] + [None] * 15))
    swapped = COHORT.variants.with_columns(
        effect_allele="other_allele", other_allele="effect_allele"
    )
    reference = gp.Cohort.from_numpy(2 - COUNTS, variants=swapped)
    gp.read_score(tmp_path / "score.txt", reference=reference).save(tmp_path / "a.model")
    blank = gp.Cohort.from_numpy(np.full((1, 16), -1), variants=COHORT.variants)
    expected = np.append(0.2, COUNTS.mean(axis=0)[1:]) @ WEIGHTS
    assert scores(gp.load(tmp_path / "a.model"), blank) == pytest.approx([expected])
    with pytest.raises(gp.InputError, match="no frequency"):
        gp.read_score(tmp_path / "score.txt", reference=blank)


@PLINK2
def test_unfilled_calls_are_scored_as_plink_does_without_imputation(tmp_path):
    model, cohort = score_of(tmp_path), named_cohort(40, 16, missing=0.1)
    options = tmp_path / "score.txt", "1", "4", "6", "header", "no-mean-imputation"
    theirs = plink_scores(tmp_path, cohort.write_bed(tmp_path / "a"), *options)
    with pytest.warns(gp.GenoprofileWarning, match="no copy"):
        assert scores(model, cohort) == pytest.approx(theirs, abs=1e-4)


def test_another_build_is_named_and_matched_by_id(tmp_path):
    moved = with_variants(COHORT, pos=pl.col("pos") + 8000)  # onto variants with the same alleles
    with pytest.warns(gp.GenoprofileWarning, match="another genome build"):
        assert scores(score_of(tmp_path), moved) == pytest.approx(COUNTS @ WEIGHTS)
    with pytest.raises(gp.InputError, match="another genome build"):
        score_of(tmp_path, COHORT.variants.drop("variant_id")).predict(
            with_variants(COHORT, pos=pl.col("pos") + 1)
        )


def test_the_right_allele_of_a_split_site_is_found(tmp_path):
    sites = {"variant_id": ["rs1"] * 2, "effect_allele": ["C", "G"], "other_allele": ["A", "A"]}
    cohort = gp.Cohort.from_numpy([[0, 2], [1, 1], [2, 0]], variants=sites)
    wanted = pl.DataFrame(sites)[1]
    assert scores(score_of(tmp_path, wanted, np.ones(1)), cohort).tolist() == [2, 1, 0]
    other = score_of(tmp_path, wanted.with_columns(effect_allele=pl.lit("AT")), np.ones(1))
    assert other.match(cohort).table["status"].to_list() == ["other alleles"]


@pytest.mark.parametrize(
    ("flipped", "statuses"),
    [
        (slice(0), ["matched"] * 2),
        (slice(None), ["strand from other variants"] * 2),
        (slice(8), ["settled by frequency", "strand unknown"]),
    ],
)
def test_palindromes_follow_the_other_variants_or_their_frequency(tmp_path, flipped, statuses):
    rng, frequencies = np.random.default_rng(0), np.array([0.15, 0.5] + [0.3] * 14)
    counts = rng.binomial(2, frequencies, (200, 16))
    variants = named_variants(16)
    variants[0, "other_allele"], variants[1, "other_allele"] = "T", "G"
    model = score_of(tmp_path, variants, np.ones(16), allelefrequency_effect=frequencies)
    turned = variants.clone()
    for row in range(16)[flipped]:
        for name in ("effect_allele", "other_allele"):
            turned[row, name] = "TGCA"["ACGT".index(turned[row, name])]
    found = model.match(gp.Cohort.from_numpy(counts, variants=turned))
    assert found.table["status"][:2].to_list() == statuses
    counts[:, 1] = -1 if "strand unknown" in statuses else counts[:, 1]
    assert np.array_equal(found.genotypes.to_numpy(), counts)


def test_one_person_in_a_letter_table_scores_as_in_the_batch(tmp_path):
    table, model = letter_table(COHORT), score_of(tmp_path)
    for person in range(3):
        alone = gp.Cohort.from_frame(table[person])
        assert scores(model, alone) == pytest.approx(COUNTS[person] @ WEIGHTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "rsID\teffect_allele\teffect_weight\nrs1\tA\t1\nrs2\tC\tbig\n",
            "line 3: effect_weight 'big'",
        ),
        ("rsID\teffect_allele\teffect_weight\nrs1\tA\n", "line 2: .* no weight"),
        ("rsID\teffect_allele\teffect_weight\nrs1\tA\t1\t2\n", "line 2: the row has 4 cells"),
        ("rsID\teffect_allele\tgene\nrs1\tA\tAPOE\n", "no weights.*effect_weight"),
        ("rsID\teffect_allele\teffect_weight\n", "no variants"),
        ("rsID\teffect_allele\teffect_weight\nrs1\tA\tinf\n", "line 2: .* no weight"),
        ("id,age\na,3\n", "not a scoring file"),
        ("rsID,effect_allele,effect_weight,accession\nrs1,A,1,a\nrs1,A,1,b\n", "several scores"),
        ("rsID,effect_allele,effect_weight,is_dominant,is_recessive\nrs1,A,1,T,T\n", "contradicts"),
    ],
)
def test_a_faulty_scoring_file_is_refused(tmp_path, text, message):
    with pytest.raises(gp.InputError, match=message):
        gp.read_score(written(tmp_path / "a.txt", text))


def test_a_file_shorter_than_it_announces_gives_a_warning(tmp_path):
    with pytest.warns(gp.GenoprofileWarning, match="announces 20 variants and holds 16"):
        score_of(tmp_path, header="#variants_number=20\n")


def fitted(method, missing=0.0, **extra):
    cohort = named_cohort(300, 16, missing=missing)
    risk = cohort.to_numpy()[:, :4].sum(axis=1) + np.random.default_rng(0).normal(size=300)
    cohort = named_cohort(300, 16, missing=missing, outcome=risk > np.median(risk), **extra)
    return method.fit(cohort), cohort


@pytest.mark.parametrize(
    ("method", "missing"),
    [
        (gp.PenalizedRegression(), 0.03),
        (gp.ClumpThreshold(), 0.03),
        (gp.PenalizedRegression(coding="triple"), 0),
    ],
)
def test_an_exported_model_scores_as_the_model_does_but_for_a_constant(tmp_path, method, missing):
    model, cohort = fitted(method, missing)
    with pytest.warns(match="PLINK 2 cannot") if "dominance" in model.variants else nullcontext():
        write_score(model, tmp_path / "a.txt.gz")
    own = model.predict(cohort)["genetic_score"].to_numpy()
    assert np.ptp(own) > 0.1
    assert np.ptp(scores(gp.read_score(tmp_path / "a.txt.gz"), cohort) - own) < 1e-9
    with pytest.raises(gp.InputError, match="already exists"):
        write_score(model, tmp_path / "a.txt.gz")


@PLINK2
def test_plink_applies_an_exported_model(tmp_path):
    model, cohort = fitted(gp.PenalizedRegression(), 0.03)
    write_score(model, tmp_path / "a.txt")
    theirs = plink_scores(tmp_path, cohort.write_bed(tmp_path / "a"), tmp_path / "a.txt")
    assert theirs == pytest.approx(model.predict(cohort)["genetic_score"].to_numpy(), abs=1e-4)


def test_what_no_scoring_file_can_hold_is_refused(tmp_path):
    with pytest.raises(gp.InputError, match="not a sum of weights"):
        write_score(fitted(gp.RandomForest(trees=5))[0], tmp_path / "a.txt")
    model = score_of(tmp_path)
    for change, message in (
        ({"effect_allele": pl.lit(None, pl.String)}, "name each effect allele"),
        ({"variant_id": "=" + pl.col("variant_id")}, "formula"),
    ):
        with pytest.raises(gp.InputError, match=message):
            write_score(with_variants(model, **change), tmp_path / "a.txt")


def test_an_absent_covariate_is_refused_unless_the_score_is_genetic_only():
    model, cohort = fitted(gp.PenalizedRegression(), covariates={"age": np.arange(300.0)})
    bare = named_cohort(300, 16, missing=0)
    with pytest.raises(gp.InputError, match=r"'age'.*genetic_only"):
        model.predict(bare)
    held = model.predict(bare, genetic_only=True)
    assert held["genetic_score"].equals(model.predict(cohort)["genetic_score"])
    assert np.ptp((held["score"] - held["genetic_score"]).to_numpy()) < 1e-9


@PLINK2
@pytest.mark.parametrize("suffix", [".bed", ".pgen", ".vcf.gz"])
def test_a_published_score_equals_plinks_from_every_format(data, tmp_path, suffix):
    warnings.simplefilter("ignore", gp.GenoprofileWarning)  # the file is an excerpt
    prefix, score = data / "pgsc_calc/cineca_synthetic_subset", data / "pgsc_calc/PGS001229_22.txt"
    model, cohort = gp.read_score(score), gp.read(f"{prefix}{suffix}")
    assert (model.match(cohort).index >= 0).sum() == 829
    filled = gp.read_score(score, reference=cohort)
    for ours, options in (filled, []), (model, ["no-mean-imputation"]):
        theirs = plink_scores(tmp_path, prefix, score, "1", "4", "6", *options)
        assert scores(ours, cohort) == pytest.approx(theirs, abs=1e-5)


def test_published_scoring_files_keep_every_row(data):
    warnings.simplefilter("ignore", gp.GenoprofileWarning)  # some are excerpts
    for path in data.glob("p*/*.txt*"):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        rows = [
            line
            for line in content.splitlines()
            if line.strip() and not line.lstrip(b'"').startswith(b"#")
        ]
        assert len(gp.read_score(path).variants) == len(rows) - 1, path


def test_a_cohort_with_only_the_models_own_variants_gives_no_warning():
    counts = named_cohort(300, 100, missing=0).to_numpy()
    cohort = named_cohort(300, 100, missing=0, outcome=counts[:, 0] > 0)
    model = gp.OptimalAUC(max_order=1).fit(cohort, inference=False)
    own = cohort.filter_variants(pl.col("variant_id").is_in(model.variants["variant_id"].implode()))
    assert model.predict(own).equals(model.predict(cohort))


def test_missing_calls_earn_a_published_score_no_credit():
    rng, is_case = np.random.default_rng(0), np.arange(600) % 2 == 0
    counts = rng.binomial(2, 0.8, (600, 2000))
    counts[rng.random(counts.shape) < np.where(is_case, 0.01, 0.03)[:, None]] = -1
    cohort = gp.Cohort.from_numpy(counts, outcome=is_case, variants=named_variants(2000))
    score = gp.read_score(cohort.variants.with_columns(beta=1.0))
    with pytest.warns(gp.GenoprofileWarning, match="no copy"):
        raw = score.predict(cohort)["score"].to_numpy()
    assert (raw[is_case, None] > raw[~is_case]).mean() > 0.8
    assert gp.evaluate(score, cohort, prepare=False).auc == pytest.approx(0.5, abs=0.07)
