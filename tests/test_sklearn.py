import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import genoprofile as gp
from cohorts import additive_cohort, blurred, trait_cohort
from genoprofile.sklearn import Classifier, Regressor

COHORT = additive_cohort(500, 20, effect=1.1)
X, Y = COHORT.to_numpy(), COHORT.samples["outcome"].to_numpy()


@pytest.mark.parametrize(
    "method", [gp.AUCRF(trees=30), gp.PenalizedRegression(), gp.OptimalAUC(max_order=2)], ids=repr
)
def test_it_scores_as_the_method_does(method):
    labels = np.where(Y, "sick", "healthy")
    fitted = pickle.loads(pickle.dumps(clone(Classifier(method)).fit(X, labels)))
    own = method.fit(COHORT, inference=False).predict(COHORT)
    risks = own["probability"].fill_null(own["score"]).to_numpy()
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1], risks)
    assert (fitted.predict(X) == np.where(risks > 0.5, "sick", "healthy")).all()


def test_a_grid_search_sets_the_methods_options():
    grid = {"method__trees": [1, 60]}
    search = GridSearchCV(Classifier(gp.RandomForest()), grid, scoring="roc_auc", cv=3).fit(X, Y)
    assert search.best_estimator_.method == gp.RandomForest(trees=60)


def test_it_selects_variants_and_keeps_covariates_in_a_pipeline():
    frame = pd.DataFrame(X, columns=[f"rs{n}" for n in range(20)])
    frame["age"] = np.random.default_rng(0).normal(50, 5, 500)
    pipeline = make_pipeline(Classifier(gp.GeneRaVE(), covariates=["age"]), LogisticRegression())
    assert pipeline.fit(frame, Y).score(frame, Y) > 0.68
    assert pipeline[0].get_feature_names_out().tolist() == ["rs0", "rs1", "rs2", "rs3", "age"]


@pytest.mark.parametrize("kind", [np.array, pd.Series, partial(pd.Series, dtype="category")])
def test_groups_reach_the_inner_folds(kind):
    with pytest.raises(gp.InputError, match="groups cannot be spread"):
        Classifier(gp.PenalizedRegression()).fit(X, Y, groups=kind(["one"] * 500))


def test_bad_input_is_refused():
    classifier = Classifier(gp.RandomForest())
    with pytest.raises(ValueError, match="no option 'method__branches'"):
        classifier.set_params(method__branches=3)
    with pytest.raises(ValueError, match="two classes"):
        classifier.fit(X, np.arange(500) % 3)
    with pytest.raises(ValueError, match="no column 'age'"):
        Classifier(gp.RandomForest(), covariates=["age"]).fit(X, Y)


@pytest.mark.parametrize("method", [gp.ClumpThreshold(), gp.ClumpThreshold(threshold="all")])
def test_a_sum_of_weights_calls_the_right_share_of_cases(method):
    fitted, fresh = Classifier(method).fit(X, Y), additive_cohort(2000, 20, effect=1.1, seed=1)
    assert fitted.predict(X).mean() == pytest.approx(Y.mean(), abs=0.15)
    assert fitted.predict_proba(X)[:, 1].mean() == pytest.approx(Y.mean(), abs=0.03)
    assert fitted.score(fresh.to_numpy(), fresh.samples["outcome"].to_numpy()) > 0.65


@pytest.mark.parametrize("method", [gp.PenalizedRegression(), gp.ClumpThreshold()], ids=repr)
def test_the_regressor_predicts_from_dosages_on_the_traits_scale(method):
    cohort = blurred(trait_cohort("quantitative", 1000, 20, effect=1))
    dosages, trait = cohort.to_numpy(dosages=True), 170 + 7 * cohort.samples["outcome"].to_numpy()
    dosages[-1] = np.nan
    fitted = clone(Regressor(method)).fit(dosages[:600], trait[:600])
    assert fitted.score(dosages[600:], trait[600:]) > 0.5
    assert fitted.get_support()[:4].all()
    assert (fitted.predict(dosages[:50]) != fitted.predict(dosages[:50].round())).all()


def test_the_recipe_guards_against_population_stratification():
    people = gp.simulate.genotypes(samples=400, variants=400, populations=2, fst=0.1)
    is_first = (people.samples["population"] == "pop1").to_numpy()
    counts, trait = people.to_numpy(), np.random.default_rng(0).normal(2 * is_first)
    method = gp.PenalizedRegression(penalty=0.2)
    assert Regressor(method, prepare=False).fit(counts, trait).get_support().sum() > 10
    guarded = Regressor(method).fit(counts, trait)
    assert not guarded.get_support().any()
    assert guarded.predict(counts)[is_first].mean() == pytest.approx(2, abs=0.3)
