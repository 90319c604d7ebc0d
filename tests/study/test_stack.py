import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import KINDS, additive_cohort, trait_cohort
from genoprofile.models.linear import LinearScorer
from genoprofile.outcomes import Binary
from genoprofile.study.crossfit import CrossFit, Folds
from genoprofile.study.nested import nested_sets
from genoprofile.study.stacking import StackWeights

pytestmark = pytest.mark.filterwarnings("ignore:Too many calls are missing")
LASSO, FOREST = gp.PenalizedRegression(), gp.RandomForest(trees=60)


@pytest.fixture(scope="module")
def cohort():
    return additive_cohort(500, 30, effect=1.0, missing=0.02)


def test_stacking_is_the_logistic_fit_of_the_members_that_help():
    rng = np.random.default_rng(0)
    first, second, noise, baseline = rng.normal(size=(4, 4000))
    is_case = rng.logistic(size=4000) < first + 0.5 * second - 0.7 * baseline
    scores = np.column_stack([noise, first, -second, second, first])
    stacked = StackWeights.fit(scores, baseline, Binary(is_case))
    exact = Binary(is_case).fit(np.column_stack([baseline, first, second]))
    np.testing.assert_allclose(stacked.weights, [0, exact.weights[1], 0, exact.weights[2], 0], 1e-3)
    assert stacked.covariate_weight == pytest.approx(exact.weights[0], rel=1e-3)


def test_a_member_that_predicts_backwards_gets_no_weight():
    rng = np.random.default_rng(1)
    score = rng.normal(size=1000)
    stacked = StackWeights.fit(
        -score[:, None], np.zeros(1000), Binary(rng.logistic(size=1000) < score)
    )
    assert stacked.weights.tolist() == [0]


def test_inner_scores_come_from_the_fit_without_both_folds(cohort):
    fold = np.random.default_rng(0).integers(3, size=500)
    fits = CrossFit([LASSO], Folds(cohort, fold, 1, keeps_models=False))
    fits.run({0: nested_sets(3)})
    inner = fits.out_of_fold("score", [0], frozenset({0}))[:, 0]
    for scored, trained in (1, 2), (2, 1):
        model = LASSO.fit(cohort.filter_samples(fold == trained))
        expected = model.predict(cohort.filter_samples(fold == scored))["score"].to_numpy()
        assert np.ptp(inner[fold[fold > 0] == scored] - expected) < 1e-9


def test_linear_members_add_up_to_one_linear_model(cohort):
    model = gp.Stack([LASSO, gp.ClumpThreshold()]).fit(cohort)
    assert isinstance(model.scorer, LinearScorer)
    assert set(model.variants["variant_id"][:4]) == set(cohort.variants["variant_id"][:4])
    assert (model.variants["weight"][:4] > 0.5).all()


def test_a_stack_of_one_forest_keeps_its_order_and_calibrates_it():
    """One cohort's slope has a standard error of about 0.15, so three are averaged."""
    fresh, slopes = additive_cohort(4000, 30, effect=1.0, seed=5), []
    for seed in range(3):
        cohort = additive_cohort(500, 30, effect=1.0, missing=0.02, seed=seed)
        stacked = gp.Stack([FOREST]).fit(cohort).predict(fresh)
        slopes.append(fresh.observed()[1].fit(stacked.select("score").to_numpy()).weights[0])
    votes = FOREST.fit(cohort).predict(fresh)["score"].to_numpy()
    assert np.corrcoef(votes, stacked["score"])[0, 1] == pytest.approx(1)
    assert 0.75 < np.mean(slopes) < 1.3


def test_a_prevalence_shifts_the_log_odds_and_nothing_else(cohort):
    share = cohort.samples["outcome"].mean()
    plain, rare = (
        gp.Stack([LASSO], prevalence=k).fit(cohort).predict(cohort) for k in (None, 0.01)
    )
    shift = np.log(0.01 / 0.99) - np.log(share / (1 - share))
    np.testing.assert_allclose(rare["score"] - plain["score"], shift)


def test_a_stacked_model_with_covariates_survives_its_file(cohort, tmp_path):
    age = np.random.default_rng(0).normal(size=500) + cohort.samples["outcome"].to_numpy()
    aged = cohort.with_covariates(cohort.samples.select("sample_id", age=pl.Series(age)))
    model = gp.Stack([FOREST, gp.OptimalAUC(max_order=2)]).fit(aged)
    model.save(tmp_path / "blend.model")
    assert model.scorer.kind == "blend"
    assert gp.load(tmp_path / "blend.model").predict(aged).equals(model.predict(aged))


@pytest.mark.parametrize(
    ("methods", "options", "cause"),
    [
        ([], {}, "number of methods"),
        (LASSO, {}, "list of methods"),
        ([gp.AUCRF], {}, "list of methods"),
        ([LASSO], {"prevalence": 1}, "prevalence"),
        ([LASSO], {"folds": 1}, "folds"),
    ],
)
def test_bad_options_are_refused(methods, options, cause):
    with pytest.raises(gp.InputError, match=cause):
        gp.Stack(methods, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stack_is_calibrated_for_every_outcome(kind):
    everyone = trait_cohort(kind, 3000, 20)
    old, new = (everyone.filter_samples((np.arange(3000) < 800) == side) for side in (True, False))
    result = gp.evaluate(gp.Stack([FOREST, LASSO], folds=3).fit(old), new)
    assert result.calibration_slope == pytest.approx(1, abs=0.25)
