import itertools
import re

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from genoprofile import simulate
from sampling_error import assert_near, assert_risk_ratio, assert_share

MAF = np.array([0.2, 0.3, 0.4, 0.5, 0.25, 0.35])


@pytest.fixture(scope="module")
def cohort():
    return simulate.genotypes(samples=300_000, variants=6, maf=MAF)


def outcomes(disease):
    return disease.cohort.samples["outcome"].to_numpy()


def hardy_weinberg(p):
    return np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2])


def test_the_closed_forms_agree_with_enumeration():
    profiles = np.array(list(itertools.product(range(3), repeat=5)))
    shares, risks = hardy_weinberg(0.2)[profiles].prod(axis=1), 0.02 * 1.3 ** profiles.sum(axis=1)
    mean = shares @ risks
    h2 = shares @ (risks - mean) ** 2 / (mean * (1 - mean))
    loci = {"maf": 0.2, "relative_risk": 1.3}
    assert h2 == pytest.approx(0.005044960725, abs=1e-12)
    assert simulate.prevalence(loci=5, baseline=0.02, **loci) == pytest.approx(mean, rel=1e-12)
    assert simulate.heritability(loci=5, prevalence=mean, **loci) == pytest.approx(h2, rel=1e-12)
    assert simulate.loci_needed(h2=h2, prevalence=mean, **loci) == pytest.approx(5, rel=1e-12)

    cohort = simulate.genotypes(samples=100, variants=5, maf=0.2)
    disease = simulate.risk(cohort, causal=5, relative_risk=1.3, baseline=0.02)
    assert disease.risk == pytest.approx(0.02 * 1.3 ** cohort.to_numpy().sum(axis=1))
    squares, people = (risks - mean) ** 2 / (mean * (1 - mean)), 2**17
    assert_near(disease.prevalence, mean, np.sqrt(h2 * mean * (1 - mean) / people))
    assert_near(disease.observed_h2, h2, np.sqrt(shares @ (squares - h2) ** 2 / people))


@pytest.mark.parametrize("model", ["multiplicative", "odds"])
def test_prevalence_and_relative_risks(cohort, model):
    ratios = [1.5, 1.3, 0.8]
    disease = simulate.risk(
        cohort, causal=["snp1", "snp2", "snp3"], relative_risk=ratios, prevalence=0.1, model=model
    )
    is_case, counts = outcomes(disease), cohort.to_numpy()
    assert_share(is_case, 0.1)
    for calls, ratio in zip(counts.T, [*ratios, 1], strict=False):
        for copies in 1, 2:
            assert_risk_ratio(is_case, calls == copies, calls == 0, ratio**copies)


def test_the_odds_model_multiplies_likelihood_ratios(cohort):
    disease = simulate.risk(cohort, causal=["snp1", "snp2"], relative_risk=2, prevalence=0.3 / 2)
    odds = np.full(cohort.shape[0], 0.15 / 0.85)
    for p, calls in zip(MAF[:2], cohort.to_numpy().T, strict=False):
        ill = hardy_weinberg(p) * [1, 2, 4]
        ill *= 0.15 / ill.sum()
        odds *= (ill / 0.15 / ((hardy_weinberg(p) - ill) / 0.85))[calls]
    # One factor, the same for everyone, makes the prevalence exact.
    factor = disease.risk / (1 - disease.risk) / odds
    assert factor == pytest.approx(factor.mean(), rel=0.01)
    assert factor.mean() == pytest.approx(1, abs=0.03)


def test_dominant_and_recessive_loci(cohort):
    kinds = ["dominant", "recessive"]
    disease = simulate.risk(
        cohort, causal=["snp4", "snp2"], relative_risk=[2, 3], inheritance=kinds, baseline=0.1
    )
    counts = cohort.to_numpy()
    assert np.allclose(disease.risk, 0.1 * 2.0 ** (counts[:, 3] > 0) * 3.0 ** (counts[:, 1] == 2))
    assert np.allclose(disease.causal["marginal_1", "marginal_2"].to_numpy(), [[2, 2], [1, 3]])


@pytest.mark.parametrize("model", ["multiplicative", "odds"])
@pytest.mark.parametrize(("order", "assignment"), [(2, "random"), (5, "random"), (4, "count")])
def test_latent_groups_have_their_risks(cohort, model, order, assignment):
    disease = simulate.interaction(
        cohort, order=order, relative_risk=2, p=0.4, assignment=assignment, model=model
    )
    is_case, group = outcomes(disease), disease.cohort.samples["group1"].to_numpy()
    assert_share(is_case, 0.1)
    for level in 1, 2:
        assert_risk_ratio(is_case, group == level, group == 0, 2**level)

    counts = cohort.to_numpy()[:, [int(name[3:]) - 1 for name in disease.causal["variant_id"]]]
    cell = np.ravel_multi_index(counts.T, (3,) * order)
    assert (disease.cells["group"].to_numpy()[cell] == group).all()
    assert (np.array(disease.cells["genotypes"].to_list())[cell] == counts).all()
    for calls, marginal in zip(counts.T, disease.causal["marginal_1"], strict=True):
        assert_risk_ratio(is_case, calls == 1, calls == 0, marginal)
    if assignment == "random":
        sizes = np.bincount(disease.cells["group"])
        assert np.abs(sizes - 3**order * hardy_weinberg(0.4)).max() < 1
    else:
        totals = counts.sum(axis=1)
        assert (np.diff(group[np.argsort(totals)]) >= 0).all()
        step = np.bincount(totals).max() / len(totals)
        reached = np.bincount(group).cumsum() / len(group)
        assert np.abs(reached - hardy_weinberg(0.4).cumsum()).max() <= step / 2


def test_blocks_and_single_loci_multiply(cohort):
    disease = simulate.interaction(
        cohort, order=[2, 3], relative_risk=[2, 1.5], single=["snp1"], baseline=0.01
    )
    first, second = disease.cohort.samples["group1", "group2"].to_numpy().T
    assert np.allclose(
        disease.risk, 0.01 * 2.0**first * 1.5**second * 1.3 ** cohort.to_numpy()[:, 0]
    )
    assert disease.causal["term"].to_list() == [1, 1, 2, 2, 2, 3]
    assert disease.causal["variant_id"].n_unique() == 6


def test_causal_variants_lie_in_different_blocks_where_they_can():
    cohort = simulate.genotypes(samples=10, variants=100, ld=0.5, block=10)
    names = simulate.risk(cohort, causal=10).causal["variant_id"]
    assert sorted((int(name[3:]) - 1) // 10 for name in names) == list(range(10))


def test_ancestry_confounds():
    cohort = simulate.genotypes(samples=100_000, variants=1, populations=2)
    disease = simulate.risk(
        cohort, causal=1, relative_risk=1, model="multiplicative", ancestry=[0, np.log(2)]
    )
    for people in disease.cohort, disease.sample(cases=10_000, controls=90_000):
        is_second = (people.samples["population"] == "pop2").to_numpy()
        assert_risk_ratio(people.samples["outcome"].to_numpy(), is_second, ~is_second, 2)


def test_haplotype_carriers_have_their_risk():
    cohort = simulate.ld_block(samples=100_000, maf=[0.4, 0.4, 0.4], r=1)
    disease = simulate.haplotype(cohort, haplotype="111", risks=(0.1, 0.5))
    is_carrier = cohort.to_numpy()[:, 0] > 0
    assert (disease.cohort.samples["carrier"].to_numpy() == is_carrier).all()
    assert np.allclose(disease.risk, np.where(is_carrier, 0.5, 0.1))
    assert disease.causal["risk_allele"].equals(cohort.variants["effect_allele"])
    solved = simulate.haplotype(cohort, haplotype="000", risk_ratio=5, prevalence=0.5)
    is_carrier = cohort.to_numpy()[:, 0] < 2
    assert_share(outcomes(solved), 0.5)
    assert_risk_ratio(outcomes(solved), is_carrier, ~is_carrier, 5)


def test_a_haplotype_is_spelled_in_the_order_of_its_variants():
    cohort = simulate.ld_block(samples=500, maf=[0.5, 0.5, 0.5], r=[1, -1])
    effect, other = cohort.variants["effect_allele"], cohort.variants["other_allele"]
    for spelling in "110", effect[0] + effect[1] + other[2]:
        carrier = simulate.haplotype(cohort, haplotype=spelling).cohort.samples["carrier"]
        assert (carrier.to_numpy() == (cohort.to_numpy()[:, 0] > 0)).all()
    with pytest.raises(gp.InputError, match="Nobody carries"):
        simulate.haplotype(cohort, haplotype="011")


@pytest.mark.parametrize(
    ("simulator", "name", "options"),
    [
        (simulate.risk, "baseline", {"causal": 6, "relative_risk": 2}),
        (simulate.risk, "prevalence", {"causal": 6, "relative_risk": 3, "model": "multiplicative"}),
        (simulate.risk, "prevalence", {"causal": 6, "relative_risk": 5}),
        (simulate.interaction, "prevalence", {"relative_risk": 10}),
        (simulate.haplotype, "prevalence", {"risk_ratio": 40}),
    ],
)
def test_a_risk_above_one_is_refused_with_a_limit_that_works(simulator, name, options):
    cohort = simulate.genotypes(samples=100, variants=6, maf=MAF)
    with pytest.raises(gp.InputError, match="risk above 1") as refusal:
        simulator(cohort, **options, **{name: 0.9})
    limit = float(re.search(rf"a {name} between 0 and ([\d.e-]*\d)", str(refusal.value))[1])
    assert simulator(cohort, **options, **{name: limit}).risk.max() <= 1
    with pytest.raises(gp.InputError, match="risk above 1"):
        simulator(cohort, **options, **{name: limit * 1.03})


@pytest.mark.parametrize(
    ("simulator", "options", "message"),
    [
        (simulate.risk, {"causal": 7}, "Ask for 1 to 6"),
        (simulate.liability, {"causal": 7}, "Ask for 1 to 6"),
        (simulate.interaction, {"order": 4, "blocks": 2}, "Ask for 1 to 6"),
        (simulate.haplotype, {"causal": 7}, "1 to 6"),
        (simulate.risk, {"causal": 0}, "1 or more"),
        (simulate.risk, {"causal": ["snp1", "rs9"]}, "lacks.*rs9"),
        (simulate.risk, {"causal": ["snp1", "snp1"]}, "different variant IDs"),
        (simulate.risk, {"causal": 2, "relative_risk": -1}, "relative_risk must be"),
        (simulate.risk, {"causal": 2, "prevalence": 1}, "prevalence must be"),
        (simulate.risk, {"causal": 2, "prevalence": 0.1, "baseline": 0.1}, "takes the place"),
        (simulate.risk, {"causal": 2, "ancestry": [0, 1]}, "needs a column `population`"),
        (simulate.interaction, {"p": 0.001}, "Choose a p between"),
        (simulate.interaction, {"order": 10, "blocks": 1000}, "cells in all blocks"),
        (simulate.interaction, {"order": 11}, "from 1 to 10"),
        (simulate.interaction, {"causal": ["snp1", "snp2"], "order": 3}, "unlike order"),
        (simulate.haplotype, {"haplotype": "XYZ"}, "one allele of each"),
        (simulate.haplotype, {"risks": (0.1, 1.2)}, r"in \(0, 1\)"),
        (simulate.liability, {"causal": 3, "h2": 1.5}, r"h2 must be a finite number in \[0, 1\)"),
        (simulate.liability, {"causal": 3, "model": "fancy"}, "4 or more"),
    ],
)
def test_impossible_diseases_are_refused(simulator, options, message):
    with pytest.raises(gp.InputError, match=message):
        simulator(simulate.genotypes(samples=20, variants=6), **options)


def test_a_covariate_is_never_replaced_by_the_truth():
    cohort = simulate.genotypes(samples=20, variants=6)
    frame = cohort.samples.select("sample_id", risk=pl.int_range(20))
    with pytest.raises(gp.InputError, match="covariate of that name"):
        simulate.risk(cohort.with_covariates(frame), causal=2)


def test_loci_that_no_prevalence_suits_are_said_to_be_so():
    with pytest.raises(gp.InputError, match="allow no prevalence"):
        simulate.risk(simulate.genotypes(samples=1, variants=99), causal=99, model="multiplicative")
