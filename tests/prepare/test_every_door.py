"""Each artefact at each entry point, and a true effect in the same surroundings."""

import math
from functools import cache

import numpy as np
import pytest

import genoprofile as gp
from artefacts import ARTEFACTS, CAUSAL, credits_the_variants

SAID = {
    "sex_through_x": "Adjusted for sex",
    "faint_ancestry": "1 significant principal component",
    "siblings_on_a_small_panel": "of relatives were found",
    "one_chromosome_kinship": "share long haplotypes",
    "duplicates": "200 pairs of duplicates",
}
LASSO = gp.PenalizedRegression()

pytestmark = [
    pytest.mark.parametrize("is_real", [False, True], ids=["null", "real"]),
    pytest.mark.parametrize("artefact", SAID),
    # The tests of association say what the recipe did in warnings.
    pytest.mark.filterwarnings("ignore::genoprofile.errors.GenoprofileWarning"),
]


@cache
def made(artefact, is_real):
    return ARTEFACTS[artefact](effect=1.5 * is_real)


def check_model(model, said, is_real):
    assert any(said in note for note in model.notes)
    if is_real:
        assert model.variants["variant_id"][0].replace("x", "v") == CAUSAL
    else:
        assert model.variants["importance"].sum() < 1.5  # without the recipe, up to 20


def test_fit(artefact, is_real):
    cohort = made(artefact, is_real)
    check_model(LASSO.fit(cohort, inference=False), SAID[artefact], is_real)


def test_cross_validate(artefact, is_real):
    cohort = made(artefact, is_real)
    assert credits_the_variants(gp.cross_validate(LASSO, cohort, folds=3)) == is_real
    if not is_real:
        bare = gp.cross_validate(gp.ClumpThreshold(threshold="all"), cohort, prepare=False)
        assert artefact == "sex_through_x" or bare.auc_interval[0] > 0.5


def test_stack(artefact, is_real):
    stack = gp.Stack([gp.ClumpThreshold(), gp.RandomForest(trees=20)], folds=2)
    assert (
        credits_the_variants(gp.cross_validate(stack, made(artefact, is_real), folds=3)) == is_real
    )


def test_profile(artefact, is_real):
    study = gp.profile(
        made(artefact, is_real), methods=["clump-threshold"], folds=3, inference=False
    )
    assert study.signal == is_real


def test_associate(artefact, is_real):
    tests = gp.associate(made(artefact, is_real))
    hits = tests.filter(tests["bonferroni"] < 0.01)["variant_id"].to_list()
    assert hits == [CAUSAL] * is_real
    assert gp.inflation(tests) < 1.35
    expected = {"duplicates": 400, "one_chromosome_kinship": 600}
    assert tests["n"][0] == expected.get(artefact, tests["n"][0])


def test_interactions(artefact, is_real):
    cohort = made(artefact, is_real)
    best = gp.interactions(cohort, top=20).row(0, named=True)
    assert (best["p_value"] * math.comb(cohort.shape[1], 2) < 0.01) == is_real
    assert not is_real or CAUSAL in best["variant_ids"]


def test_scikit_learn(artefact, is_real):
    adapter = pytest.importorskip("genoprofile.sklearn")
    cohort = made(artefact, is_real)
    X, y = cohort.to_numpy().astype(np.float64), cohort.samples["outcome"].to_numpy()
    # A matrix names no chromosomes, so sex has to be given, and shared haplotypes count as kinship.
    said = {"sex_through_x": "", "one_chromosome_kinship": "of relatives were found"}
    covariates = [-1] * (artefact == "sex_through_x")
    if covariates:
        X = np.column_stack([X, cohort.samples["sex"] == "male"])
    model = adapter.Classifier(LASSO, covariates=covariates).fit(X, y).model_
    check_model(model, (SAID | said)[artefact], is_real)
