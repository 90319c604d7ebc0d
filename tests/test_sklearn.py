import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import genoprofile as gp
from cohorts import additive_cohort
from genoprofile.sklearn import Classifier

COHORT = additive_cohort(500, 20, effect=1.1)
X, Y = COHORT.to_numpy(), COHORT.labelled()[1]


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


def test_groups_reach_the_inner_folds():
    with pytest.raises(gp.InputError, match="groups cannot be spread"):
        Classifier(gp.PenalizedRegression()).fit(X, Y, groups=np.zeros(500, dtype=int))


def test_bad_input_is_refused():
    classifier = Classifier(gp.RandomForest())
    with pytest.raises(ValueError, match="no option 'method__leaves'"):
        classifier.set_params(method__leaves=3)
    with pytest.raises(ValueError, match="two classes"):
        classifier.fit(X, np.arange(500) % 3)
    with pytest.raises(ValueError, match="no column 'age'"):
        Classifier(gp.RandomForest(), covariates=["age"]).fit(X, Y)
