import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import genoprofile as gp
from cohorts import additive_cohort
from genoprofile.data.covariates import CovariateCoding, risk_strata
from genoprofile.outcomes import Binary


def cohort_with(**covariates):
    return additive_cohort(300, 10, covariates=pl.DataFrame(covariates))


def test_the_dense_solver_matches_scikit_learn():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(300, 4))
    is_case = rng.logistic(size=300) < design @ [1, -0.5, 0, 0.2]
    ours = Binary(is_case).fit(design, ridge=2.0)
    theirs = LogisticRegression(alpha=2, tol=1e-10).fit(design, is_case)
    assert ours.predictor(design) == pytest.approx(theirs.decision_function(design), abs=1e-5)


def test_awkward_covariates_are_handled_and_reported():
    rng = np.random.default_rng(0)
    is_case = additive_cohort(300, 10).samples["outcome"].to_numpy()
    age = rng.normal(50, 10, 300)
    cohort = cohort_with(
        age=age,
        months=12 * age,
        batch=np.ones(300),
        weight=np.where(np.arange(300) < 7, np.nan, rng.normal(size=300)),
        site=np.where(is_case & (age > 60), "ward", rng.choice(["north", "North ", "south"], 300)),
    )
    coding = CovariateCoding.fit(cohort, Binary(is_case))
    assert coding.names == ["age", "weight", "site=ward", "site=south"]
    notes = " ".join(coding.notes)
    for expected in "'months' is constant or", "'batch' is constant", "missing for 7", "'ward'":
        assert expected in notes
    design = coding.design(cohort.samples)
    assert np.isfinite(design).all() and not design[:7, 1].any()


def test_an_unseen_level_gets_the_training_mean():
    model = gp.RandomForest(trees=20).fit(cohort_with(site=["a", "b", "c"] * 100))
    new = cohort_with(site=["d"] * 300)
    with pytest.warns(gp.GenoprofileWarning, match="'d'"):
        scored = model.predict(new)
    assert scored["score"].equals(model.predict(new, genetic_only=True)["score"])
    assert scored["flags"].str.contains("site has an unseen level").all()


def test_absent_or_unreadable_covariates_are_refused_by_name():
    model = gp.RandomForest(trees=20).fit(cohort_with(age=np.arange(300.0)))
    with pytest.raises(gp.InputError, match=r"'age'.*genetic_only"):
        model.predict(additive_cohort(300, 10))
    with pytest.raises(gp.InputError, match=r"'age'.*'old'"):
        model.predict(cohort_with(age=["old"] * 300))


def test_strata_are_own_levels_or_quantiles_that_respect_a_gap():
    rng = np.random.default_rng(0)
    level = rng.choice(3, 500, p=[0.1, 0.23, 0.67])
    is_case = rng.random(500) < 0.2 + 0.5 * (level == 2)
    assert (risk_strata(level[:, None] * 1.0, Binary(is_case)) == level).all()
    strata = risk_strata(((level == 2) + rng.normal(0, 0.05, 500))[:, None], Binary(is_case))
    assert strata.max() >= 4
    assert not set(strata[level == 2]) & set(strata[level < 2])


def test_levels_that_look_like_numbers_are_found_when_read_as_numbers():
    cohort = additive_cohort(300, 5)
    sites = cohort.samples.select("sample_id", site=pl.Series(["01", "02", "A3"] * 100))
    model, first = gp.ClumpThreshold().fit(cohort.with_covariates(sites)), np.arange(2)
    numbers = cohort.take_samples(first).with_covariates(sites[:2].cast({"site": pl.Int64}))
    assert model.predict(numbers).equals(model.predict(cohort.with_covariates(sites))[:2])


def test_a_missing_value_gets_the_mean_alone_as_in_a_batch():
    cohort = additive_cohort(300, 5)
    ages = pl.Series([None, None, *range(298)], dtype=pl.Float64)
    aged = cohort.with_covariates(cohort.samples.select("sample_id", age=ages))
    model = gp.ClumpThreshold().fit(aged)
    with pytest.warns(gp.GenoprofileWarning, match="'age' for 2"):
        assert model.predict(aged.take_samples(np.arange(2))).equals(model.predict(aged)[:2])
