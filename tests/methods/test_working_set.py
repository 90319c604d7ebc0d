import numpy as np
import pytest

import genoprofile as gp
from cohorts import KINDS, random_counts, trait_cohort
from genoprofile.methods.base import Training, fit_each
from genoprofile.methods.working_set import working_sets


def test_the_set_is_that_of_a_plain_test_of_each_variant():
    counts = random_counts(700, 300, missing=0.05)
    residuals = (np.arange(700) % 3 == 0) - 1 / 3

    def score(calls):
        own, calls = residuals[calls >= 0] - residuals[calls >= 0].mean(), calls[calls >= 0]
        additive = (own @ calls) ** 2 / (calls.var() * len(calls) + 4)
        genotypic = sum(own[calls == n].sum() ** 2 / ((calls == n).sum() + 4) for n in range(3))
        return max(additive, genotypic - 2 * residuals.var())

    (rows,) = working_sets([gp.Cohort.from_numpy(counts).genotypes], [residuals], 30, 1)
    assert rows.tolist() == sorted(np.argsort([score(calls) for calls in counts.T])[-30:])


def test_an_effect_of_heterozygotes_alone_is_kept():
    counts = random_counts(1000, 200, maf=(0.5, 0.5))
    trait = 0.5 * (counts[:, 77] == 1) + np.random.default_rng(1).normal(size=1000)
    genotypes = gp.Cohort.from_numpy(counts).genotypes
    assert working_sets([genotypes], [trait - trait.mean()], 1, 1)[0].tolist() == [77]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "method",
    [gp.AUCRF(trees=10, working_set=12, drop=0.5), gp.OptimalAUC(working_set=12, max_order=2)],
    ids=lambda method: method.name,
)
def test_training_sets_that_share_a_pass_get_what_each_gets_alone(method, kind):
    cohort = trait_cohort(kind, 900, 80, effect=1, missing=0.02)
    trainings = [
        Training.of(
            cohort.filter_samples(np.arange(900) % 3 != fold).take_variants(
                np.delete(np.arange(80), 10 + fold)
            )
        )
        for fold in range(3)
    ]
    for training, shared in zip(trainings, fit_each(method, trainings), strict=True):
        alone = training.run(method)
        assert len(shared.variants) and shared.variants[0] < 4
        assert shared.variants.tolist() == alone.variants.tolist()
        assert shared.columns["importance"].tolist() == alone.columns["importance"].tolist()
