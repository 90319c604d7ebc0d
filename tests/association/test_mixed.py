import pickle
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import genoprofile as gp
from cohorts import KINDS, blurred, with_trait
from genoprofile.association.mixed import spectrum
from genoprofile.cli import main
from pedigrees import dropped, genetic_values, placed
from reference.association import mixed_chi_squares

pytestmark = pytest.mark.filterwarnings("ignore:.*Adjusted for:genoprofile.GenoprofileWarning")
IS_NULL = pl.col("chrom").cast(pl.Int64) > 5


@pytest.fixture(scope="module")
def sibships():
    return dropped(800, 4000, founders=200, generations=1, sibship=8)


def heritable(counts, kind="quantitative", *, causal=200, size=1.2, seed=0):
    return with_trait(
        placed(counts), size * genetic_values(counts, causal, seed=seed), kind, seed=seed
    )


@pytest.fixture(scope="module")
def cohort(sibships):
    return heritable(sibships)


@pytest.fixture(scope="module")
def model(cohort):
    return gp.fit_mixed_model(cohort, prepare=False)


@pytest.mark.parametrize(
    ("founders", "generations", "sibship"), [(100, 1, 8), (8, 4, 40), (2, 2, 400)]
)
def test_it_agrees_with_exact_generalised_least_squares(founders, generations, sibship):
    counts = dropped(400, 3000, founders=founders, generations=generations, sibship=sibship)
    trait = genetic_values(counts, 300, among=1)
    cohort = with_trait(placed(counts), trait, "quantitative")
    found = gp.associate(cohort, "mixed", bayesian=False, prepare=False)["statistic"].to_numpy()
    exact = mixed_chi_squares(counts, np.arange(3000) // 300, cohort.samples["outcome"].to_numpy())
    both = ~np.isnan(exact + found)
    assert np.corrcoef(found[both], exact[both])[0, 1] ** 2 > 0.98
    assert found[both].mean() == pytest.approx(exact[both].mean(), rel=0.04)


@pytest.mark.parametrize("kind", KINDS)
def test_relatives_are_all_tested_and_inflate_nothing(sibships, kind):
    cohort = heritable(sibships, kind, size=2)
    found, naive = gp.associate(cohort), gp.associate(cohort, prepare=False)
    assert found["test"][0] == "mixed" and found["reason"][0].startswith("relatives")
    assert found["n"].min() == 800
    assert naive.filter(IS_NULL)["statistic"].mean() > 1.4
    assert found.filter(IS_NULL)["statistic"].mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("kind", KINDS)
def test_a_true_effect_keeps_its_natural_scale(sibships, kind):
    predictor = 0.5 * genetic_values(sibships, 200) + 0.9 * sibships[:, -7]
    cohort = with_trait(placed(sibships), predictor - predictor.mean(), kind)
    found = gp.associate(cohort, "mixed", prepare=False)
    assert found["p_value"].arg_min() == 4000 - 7
    assert found["beta"][-7] == pytest.approx(0.9, abs=2.5 * found["se"][-7])
    assert found["se"][-7] < 0.16


def test_the_bayesian_offset_adds_power_for_a_sparse_trait(sibships):
    cohort = heritable(sibships, causal=8, size=1.3)
    with_offset, without = (
        gp.associate(cohort, "mixed", bayesian=b, prepare=False) for b in (True, False)
    )
    best = without["statistic"].arg_sort(descending=True, nulls_last=True)[:4]
    assert with_offset["statistic"][best].sum() > 1.2 * without["statistic"][best].sum()
    assert with_offset.filter(IS_NULL)["statistic"].mean() == pytest.approx(1, abs=0.15)


def test_the_bayesian_offset_does_not_inflate_a_deep_pedigree():
    counts = dropped(400, 2000, founders=8, generations=5, sibship=20)
    rng, cohort = np.random.default_rng(0), placed(counts)
    traits = {f"t{seed}": rng.normal(genetic_values(counts, 200, seed=seed)) for seed in range(16)}
    table = cohort.samples.select("sample_id", **traits)
    found = gp.associate(cohort, "mixed", outcomes=table, prepare=False)
    assert found.filter(IS_NULL)["statistic"].mean() == pytest.approx(1, abs=0.08)


def test_strangers_get_the_plain_test():
    counts = np.random.default_rng(0).binomial(2, 0.3, (300, 3000))
    found = gp.associate(heritable(counts))
    assert found["test", "reason"].row(0) == ("linear", "quantitative outcome")


def test_a_trait_without_heritability_gets_the_linear_test(sibships):
    noise = np.random.default_rng(0).normal(size=(100, 8))
    trait = (noise - noise.mean(axis=1, keepdims=True)).ravel()
    cohort = placed(sibships)
    cohort = cohort.with_outcome(cohort.samples.select("sample_id", y=trait))
    model = gp.fit_mixed_model(cohort, prepare=False)
    assert model.outcomes["heritability", "bayesian"].row(0) == (0, False)
    mixed, linear = gp.associate(cohort, null_model=model), gp.associate(cohort, prepare=False)
    assert_frame_equal(mixed["beta", "se"], linear["beta", "se"], rel_tol=1e-3, abs_tol=1e-5)


def test_identical_twins_and_constant_variants_have_defined_results():
    counts = np.random.default_rng(0).binomial(2, 0.3, (150, 3000)).repeat(2, axis=0)
    counts[:, 0], counts[:, 1] = 1, np.arange(300) == 0
    trait = np.random.default_rng(1).normal(size=150).repeat(2)
    cohort = placed(counts)
    cohort = cohort.with_outcome(cohort.samples.select("sample_id", y=trait))
    found = gp.associate(cohort, "mixed", prepare=False)
    assert found["p_value"].is_null().arg_true().to_list() == [0]
    assert found["statistic"].mean() == pytest.approx(1, abs=0.1)
    with pytest.warns(gp.GenoprofileWarning, match="leave out 150 samples"):
        assert gp.associate(cohort, "mixed")["n"][5] == 150
    twins = gp.associate(with_trait(cohort, trait, "quantitative"), "mixed")
    assert twins["n"][5] == 300 and twins["statistic"].mean() == pytest.approx(1, abs=0.1)


def test_a_fit_that_does_not_converge_says_so_and_still_tests(cohort, monkeypatch):
    monkeypatch.setattr(spectrum, "MOST_STEPS", 2)
    with pytest.warns(gp.GenoprofileWarning, match="did not converge"):
        found = gp.associate(cohort, "mixed", bayesian=False, prepare=False)
    assert found.filter(IS_NULL)["statistic"].mean() == pytest.approx(1, abs=0.25)


def test_too_few_chromosomes_fall_back_and_say_so(cohort):
    two = cohort.filter_variants(pl.col("chrom").is_in(["1", "2"]))
    with pytest.warns(gp.GenoprofileWarning, match="No mixed model was fitted"):
        found = gp.associate(two, "mixed", prepare=False)
    assert found["test"][0] == "linear" and "too few" in found["reason"][0]
    with pytest.raises(gp.InputError, match="No mixed model can be fitted"):
        gp.fit_mixed_model(two, prepare=False)


def test_traits_together_give_what_each_gives_alone(sibships):
    values = [heritable(sibships, causal=20, seed=seed).samples["outcome"] for seed in range(3)]
    cohort = placed(sibships)
    table = cohort.samples.select(
        "sample_id", a=values[0], b=values[1] > 0, c=values[2].scatter(np.arange(0, 800, 5), None)
    )
    together = gp.associate(cohort, "mixed", outcomes=table, prepare=False)
    assert together.group_by("outcome", maintain_order=True).first()["n"].to_list() == [
        800,
        800,
        640,
    ]
    for name in "bc":
        alone = gp.associate(cohort.with_outcome(table, name), "mixed", prepare=False)
        z, own = (t["statistic"].sqrt().to_numpy() for t in (together.filter(outcome=name), alone))
        assert z == pytest.approx(own, abs=0.03, nan_ok=True)


def test_a_saved_model_serves_each_chromosome(cohort, model, tmp_path):
    whole = gp.associate(cohort, "mixed", prepare=False, threads=1).drop("reason")
    model.save(path := tmp_path / "null.mixed")
    assert sys.platform == "win32" or stat.S_IMODE(path.stat().st_mode) == 0o600
    third = cohort.filter_variants(pl.col("chrom") == "3").take_samples(np.arange(800)[::-1])
    third = replace(third, samples=third.samples.with_columns(outcome=pl.lit(None, pl.Boolean)))
    columns = ["variant_id", "beta", "se", "p_value"]
    with ThreadPoolExecutor(2) as executor:
        for each in (path, pickle.loads(pickle.dumps(model))):
            found = gp.associate(third, null_model=each, executor=executor)
            assert found[columns].equals(whole.filter(chrom="3")[columns])
    with pytest.raises(gp.InputError, match="lack 1 sample of the null model"):
        gp.associate(cohort.take_samples(np.arange(799)), null_model=model)
    with pytest.raises(gp.InputError, match="has its own outcomes"):
        gp.associate(cohort, null_model=model, transform="rank-normal")
    for damaged in (path.read_bytes()[:5000], b"beta\t1\n"):
        path.write_bytes(damaged)
        with pytest.raises(gp.InputError, match="not a mixed model"):
            gp.associate(cohort, null_model=path)


def test_array_variants_carry_the_effect_while_dosages_are_tested(cohort, model):
    imputed = blurred(cohort.filter_variants(pl.col("chrom") == "7"), noise=0.05)
    found = gp.associate(
        imputed, random_effect=cohort.take_samples(np.arange(800)[::-1]), prepare=False
    )
    assert found["p_value"].equals(gp.associate(imputed, null_model=model)["p_value"])
    unknown = replace(imputed, samples=placed(cohort.to_numpy()).samples)
    assert gp.associate(unknown, random_effect=cohort, prepare=False).equals(found)
    calls = gp.associate(cohort, null_model=model).filter(chrom="7")
    assert 0.98 < np.corrcoef(found["beta"], calls["beta"])[0, 1] < 1
    with pytest.warns(gp.GenoprofileWarning, match="random_effect lacks 8 samples"):
        fewer = gp.associate(
            imputed, random_effect=cohort.take_samples(np.arange(792)), prepare=False
        )
    assert fewer["n"].max() == 792


def test_x_is_tested_under_the_autosomes_random_effect(sibships):
    cohort = heritable(sibships, size=2)
    chrom = pl.when(IS_NULL).then(pl.lit("X")).otherwise("chrom")
    cohort = replace(cohort, variants=cohort.variants.with_columns(chrom=chrom))
    found = gp.associate(cohort, "mixed", prepare=False).filter(chrom="X")
    assert found["statistic"].mean() == pytest.approx(1, abs=0.15)


def test_the_commands_save_a_model_and_write_gwas_ssf(cohort, model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    placed(cohort.to_numpy()).write_bed("study")
    cohort.samples.select("sample_id", **{"ldl/hdl": "outcome"}).write_csv("traits.csv")
    main(
        [
            "mixed-model",
            "study.bed",
            "--outcomes",
            "traits.csv",
            "--no-prepare",
            "--out",
            "null.mixed",
        ]
    )
    main(
        ["associate", "study.bed", "--null-model", "null.mixed", "--gwas-ssf", "--out", "gwas.tsv"]
    )
    assert "by the mixed test" in capsys.readouterr().out
    table = pl.read_csv("gwas.ldl_hdl.tsv", separator="\t")
    assert table.columns[:8] == [
        "chromosome", "base_pair_location", "effect_allele", "other_allele", "beta",
        "standard_error", "effect_allele_frequency", "p_value",
    ]  # fmt: skip
    expected = gp.associate(cohort, null_model=model)["beta"].drop_nulls().to_numpy()
    assert table["beta"].to_numpy() == pytest.approx(expected, abs=1e-3)
    assert len(gp.clump(cohort, "gwas.ldl_hdl.tsv")) > 100
