import numpy as np
import pytest
from scipy import stats

from genoprofile import simulate
from genoprofile.outcomes import Binary
from sampling_error import assert_near, assert_share


@pytest.fixture(scope="module")
def cohort():
    return simulate.genotypes(samples=100_000, variants=300)


def genetic_part(disease, h2):
    return stats.norm.ppf(disease.risk) * np.sqrt(1 - h2)


@pytest.mark.parametrize(("h2", "best"), [(0.5, 0.841), (0.8, 0.941)])
def test_the_best_possible_auc(cohort, h2, best):
    disease = simulate.liability(cohort, causal=300, h2=h2, prevalence=0.3)
    is_case = disease.cohort.samples["outcome"].to_numpy()
    auc = Binary(is_case).measure(disease.risk)
    error = np.sqrt((auc.influences**2).sum())
    assert_share(is_case, 0.3)
    assert_near(auc.value, best, error)
    assert_near(disease.best_auc, best, error)


@pytest.mark.parametrize("effects", ["gaussian", "laplace"])
def test_effects_follow_their_distribution(effects):
    cohort = simulate.genotypes(samples=500, variants=3000).take_samples(np.arange(499))
    drawn = simulate.liability(cohort, causal=3000, effects=effects).causal["effect"].to_numpy()
    shapes = {"gaussian": stats.norm(), "laplace": stats.laplace(scale=0.5**0.5)}
    for name, shape in shapes.items():
        fits = stats.kstest(drawn / drawn.std(), shape.cdf).pvalue > 1e-4
        assert fits == (name == effects)


@pytest.mark.parametrize("model", ["simple", "fancy"])
def test_the_truth_table_gives_the_liability(cohort, model):
    disease = simulate.liability(cohort, causal=30, h2=0.6, model=model)
    columns = [int(name[3:]) - 1 for name in disease.causal["variant_id"]]
    counts = cohort.take_variants(np.array(columns)).to_numpy().astype(float)
    total = np.zeros(len(counts))
    for term in disease.causal.with_row_index().partition_by("term"):
        value = counts[:, term["index"]].prod(axis=1)
        total += term["weight"][0] * (value > 0 if term["kind"][0] == "dominant" else value)
    is_moderate = (disease.risk > 1e-6) & (disease.risk < 1 - 1e-6)
    assert (total - genetic_part(disease, 0.6))[is_moderate].std() < 1e-6
    # The scale was set on a reference sample of about the cohort's size.
    error = ((total - total.mean()) ** 2).std() * np.sqrt(2 / len(total))
    assert_near(total.var(), 0.6, error)
    kinds = dict(disease.causal["kind"].value_counts().rows())
    thirds = {"additive": 10, "dominant": 10, "product": 10}
    assert kinds == (thirds if model == "fancy" else {"additive": 30})


def test_correlated_causal_variants_still_have_the_variance_h2():
    cohort = simulate.ld_block(samples=2001, maf=[0.3] * 5, r=0.9).take_samples(np.arange(2000))
    disease = simulate.liability(cohort, causal=5, effects=[1] * 5, h2=0.4, prevalence=0.2)
    assert genetic_part(disease, 0.4).var() == pytest.approx(0.4)
    assert disease.risk.mean() == pytest.approx(0.2)


def test_no_heritability_gives_no_signal():
    disease = simulate.liability(simulate.genotypes(samples=50, variants=30), h2=0)
    assert disease.risk == pytest.approx(0.3)
    assert disease.best_auc == pytest.approx(0.5)
