from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import KINDS, additive_cohort, blurred, random_counts, with_positions, with_trait
from genoprofile.association.marginal import Marginal
from genoprofile.methods.base import Training
from polygenic_traits import population
from reference.association import clumps
from structured import linked_counts, population_counts


def linked(missing=0.0):
    counts = linked_counts(300, 300, missing=missing)
    is_case = np.random.default_rng(1).logistic(size=300) < counts[:, 40] + counts[:, 200] - 1.4
    return with_positions(gp.Cohort.from_numpy(counts, outcome=is_case))


@pytest.mark.parametrize("missing", [0, 0.1])
def test_clumps_match_the_greedy_definition_in_any_order(missing):
    cohort = linked(missing)
    tests, ids = gp.associate(cohort), cohort.variants["variant_id"]
    merit, positions = tests["neg_log10_p"].to_numpy(), tests["pos"].to_numpy()
    expected = clumps(cohort.to_numpy(), positions, merit, 0.2, 40_000)
    shuffled = cohort.take_variants(np.random.default_rng(0).permutation(300))
    found = gp.clump(shuffled, tests, window_kb=40)
    assert found["variant_id", "members"].rows() == [
        (ids[int(index)], ids.gather(members).to_list()) for index, members in expected.items()
    ]
    model = gp.ClumpThreshold(threshold=0.05, window_kb=40).fit(cohort)
    chosen = tests.join(found.filter(pl.col("p_value") <= 0.05)[["variant_id"]], "variant_id")
    assert sorted(model.variants["variant_id", "beta"].rows()) == sorted(
        chosen["variant_id", "beta"].rows()
    )


def test_pruning_leaves_no_linked_pair_with_or_without_positions():
    placed = linked()
    with pytest.warns(gp.GenoprofileWarning, match="position of 300 variants is unknown"):
        unplaced = gp.ld_prune(gp.Cohort.from_numpy(placed.to_numpy()))
    for pruned in (gp.ld_prune(placed), unplaced):
        assert 100 < pruned.shape[1] < 200
        assert (np.triu(np.corrcoef(pruned.to_numpy().T), 1) ** 2).max() <= 0.2


def test_the_tuned_score_finds_the_signal_at_any_thread_count():
    cohort = additive_cohort(800, 400, missing=0.02)
    model = gp.ClumpThreshold().fit(cohort, threads=1)
    assert set(model.variants["variant_id"][:4]) == set(cohort.variants["variant_id"][:4])
    assert len(model.variants) < 15 and len(model.curve) == 100
    again = gp.Model.from_bytes(gp.ClumpThreshold().fit(cohort, threads=3).to_bytes())
    assert model.predict(cohort, min_coverage=0).equals(again.predict(cohort, min_coverage=0))


def test_noise_gives_one_half():
    noise = [additive_cohort(300, 600, causal=0, seed=seed) for seed in range(8)]
    aucs = [
        gp.cross_validate(gp.ClumpThreshold(), each, folds=3, repeats=1, prepare=False).auc
        for each in noise
    ]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.03)
    empty = gp.ClumpThreshold(threshold="stringent").fit(noise[0])
    assert empty.variants.is_empty() and gp.evaluate(empty, noise[1]).auc == 0.5


def test_ancestry_as_a_covariate_leaves_no_gain():
    counts, population = population_counts([400, 400], 500, fst=0.1)
    is_case = np.random.default_rng(0).random(800) < 0.25 + 0.5 * population
    cohort = gp.Cohort.from_numpy(counts, outcome=is_case, covariates={"ancestry": population})
    result = gp.cross_validate(gp.ClumpThreshold(), cohort, repeats=1, prepare=False)
    assert result.covariate_auc > 0.7 and abs(result.gain) < 0.03


def test_inner_effects_are_those_of_the_other_folds():
    age, folds = np.arange(900.0) % 41, np.arange(900) % 3
    cohort = additive_cohort(900, 200, missing=0.02, covariates={"age": age})
    own = Marginal.of(cohort, (age[:, None] - 20) / 12, cohort.observed()[1], 2)
    for fold, found in enumerate(own.without_each(folds)):
        expected = gp.associate(cohort.filter_samples(folds != fold), "score")["beta"].to_numpy()
        assert np.corrcoef(found.beta, expected)[0, 1] > 0.995
    full = gp.associate(cohort)["beta"].to_numpy()
    assert own.effects().beta[:4] == pytest.approx(full[:4], rel=1e-4)


@pytest.fixture(scope="module")
def outside():
    """A cohort, another study's results, and the scores that they give."""
    cohort, results = additive_cohort(300, 60), gp.associate(additive_cohort(900, 60, seed=5))
    return cohort, results, scores(cohort, results)


def scores(cohort, statistics):
    method = gp.ClumpThreshold(threshold=0.3, summary_statistics=statistics)
    return method.fit(cohort).predict(cohort)["score"].to_numpy()


ID, EFFECT, OTHER, BETA, P = map(
    pl.col, ["variant_id", "effect_allele", "other_allele", "beta", "p_value"]
)
TURNED = {"A": "T", "G": "C"}
LAYOUTS = {
    "swapped": ("SNP A1 A2 BETA P", [ID, OTHER, EFFECT, -BETA, P]),
    "odds ratios": ("SNP A1 OR P", [ID, EFFECT, BETA.exp(), P]),
    "other strand": (
        "rsid EA NEA b se",
        [ID, EFFECT.replace(TURNED), OTHER.replace(TURNED), BETA, "se"],
    ),
    "plink2": (
        "#CHROM POS ID REF ALT A1 TEST OR P",
        ["chrom", "pos", ID, OTHER, EFFECT, OTHER, pl.lit("ADD"), (-BETA).exp(), P],
    ),
    "regenie": (
        "CHROM GENPOS ALLELE0 ALLELE1 BETA LOG10P",
        ["chrom", "pos", OTHER, EFFECT, BETA, "neg_log10_p"],
    ),
    "saige": (
        "MarkerID Allele1 Allele2 AF_Allele2 BETA p.value",
        [ID, OTHER, EFFECT, 0.3, BETA, P],
    ),
    "metal": (
        "MarkerName Allele1 Allele2 Effect P-value",
        [pl.format("chr1:{}", "pos"), EFFECT.str.to_lowercase(), pl.lit("g"), BETA, P],
    ),
    "finngen": (
        "#chrom pos ref alt pval beta",
        ["chrom", pl.format("{},000", pl.col("pos") // 1000), OTHER, EFFECT, P, BETA],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_summary_statistics_gives_the_same_scores(outside, layout, tmp_path):
    cohort, results, expected = outside
    names, columns = LAYOUTS[layout]
    table = results.select(**dict(zip(names.split(), columns, strict=True))).reverse()
    if layout == "plink2":
        table = pl.concat([table, table.with_columns(TEST=pl.lit("age"), OR=2.0)])
    table.write_csv(tmp_path / "gwas.txt", separator=" ")
    assert expected.std() > 0
    assert scores(cohort, tmp_path / "gwas.txt") == pytest.approx(expected)


def test_p_values_too_small_for_a_float_keep_their_order(outside):
    cohort, results, _ = outside
    written = pl.Series(["3e-400", "0", "1E-900", "NA", "0.5"])
    found = gp.clump(cohort, results.head(5).select(ID, P=written))
    assert found["neg_log10_p"].to_list() == pytest.approx([900, 399.5229, 324, 0.30103])


def test_faulty_summary_statistics_are_refused_by_name(outside):
    cohort, results, _ = outside
    table = results.select(ID, EFFECT, OTHER, BETA, P)
    for faulty, message in [
        (table.drop("p_value"), "no p-values"),
        (table.drop("beta"), "no effects"),
        (table.drop("effect_allele", "other_allele"), "which allele"),
        (table.with_columns(BETA.exp()), "as odds ratios do"),
        (table.rename({"beta": "OR"}), "'OR' must hold numbers from 0"),
        (table.with_columns(-P.log10()), "from 0 to 1"),
        (table.with_columns(beta=pl.lit("big")), "'big'"),
        (table.with_columns(ID + "x"), "Few IDs or positions are shared"),
        (pl.concat([table, table.with_columns(BETA * 2)]), "one trait"),
    ]:
        with pytest.raises(gp.InputError, match=message):
            scores(cohort, faulty)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("has_dosages", [False, True])
def test_the_score_is_on_the_scale_of_each_outcome(kind, has_dosages):
    people, genetic, _ = population()
    cohort = with_trait(people, 1.4 * genetic, kind)
    cohort = blurred(cohort) if has_dosages else cohort
    model = gp.ClumpThreshold().fit(cohort.take_samples(np.arange(4000)), prepare=False)
    test, outcome = cohort.take_samples(np.arange(4000, 9000)).observed()
    scores = model.predict(test)["score"].to_numpy()
    assert outcome.fit(scores[:, None]).weights[0] == pytest.approx(1, abs=0.2)
    assert model.variants["neg_log10_p"].is_sorted(descending=True)


def test_fits_that_share_their_ld_give_what_each_gives_alone_and_see_no_other_outcome():
    whole, is_in = linked(), np.arange(300) % 3 > 0
    other = pl.col("outcome") ^ ~pl.Series(is_in)
    changed, method = replace(whole, samples=whole.samples.with_columns(other)), gp.ClumpThreshold()

    def training(cohort):
        part = cohort.filter_samples(is_in).take_variants(np.arange(30, 300))
        return Training.of(part, whole=cohort)

    together = method._fit_each([Training.of(whole, whole=whole), training(whole)])[1]
    alone = method._fit(training(changed))
    assert np.array_equal(together.scorer.contributions, alone.scorer.contributions)
    assert {10, 170} <= set(together.variants)


def test_relatives_do_not_choose_the_variants():
    """Siblings share an environment, which inflates tests that take them for strangers."""
    rng, place = np.random.default_rng(0), pl.int_range(pl.len())
    parents = random_counts(300, 6000).reshape(2, 150, 6000).repeat(6, axis=1)
    counts = (2 * rng.random(parents.shape, np.float32) < parents).sum(axis=0)
    trait = rng.normal(size=150).repeat(6)
    cohort = with_positions(gp.Cohort.from_numpy(counts, outcome=trait + rng.normal(0, 0.5, 900)))
    cohort = replace(
        cohort, variants=cohort.variants.with_columns(chrom=(1 + place // 300).cast(str))
    )
    method = gp.ClumpThreshold(threshold=0.01)
    assert len(method.fit(cohort, prepare=False).variants) > 300
    assert 35 < len(method.fit(cohort).variants) < 100
