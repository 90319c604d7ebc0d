"""Probabilities for each kind of outcome, and what the envelope takes from the recipe."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import KINDS, blurred, trait_cohort, with_trait
from genoprofile.data.preparation import Preparation
from genoprofile.methods.base import Method, Training
from genoprofile.methods.envelope import linear_fitted


@dataclass(frozen=True, kw_only=True)
class Regression(Method):
    """An unpenalised fit of the first four variants."""

    def _check(self):
        pass

    def _fit(self, training):
        genotypes, rows = training.cohort.genotypes, np.arange(4)
        counts = genotypes.take_variants(rows).to_dosages()
        fit = training.outcome.fit(np.column_stack([counts, training.design]))
        return linear_fitted(genotypes, rows, fit.weights[:4], fit.weights[4:], fit.intercept, 1)


def fitted(cohort):
    return gp.Model.from_bytes(Regression().fit(cohort, prepare=False).to_bytes())


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_knows_its_outcome_and_refuses_the_options_of_others(kind):
    cohort = replace(trait_cohort(kind), outcome_name="trait")
    model = fitted(cohort)
    assert (model.outcome_kind, model.outcome_name) == (kind, "trait")
    assert model.predict(cohort)["probability"].has_nulls() == (kind != "binary")
    for option, own in ("prevalence", "binary"), ("horizon", "survival"):
        if kind != own:
            with pytest.raises(gp.InputError, match=f"{option} is for .* {own} .* {kind}"):
                model.predict(cohort, **{option: 0.5})


def test_a_prevalence_undoes_the_oversampling_of_cases():
    people = trait_cohort("binary", 40_000, 4)
    population = with_trait(people, 0.5 * people.to_numpy().sum(axis=1) - 5.0, "binary")
    is_case = population.samples["outcome"].to_numpy()
    model = fitted(population.filter_samples(is_case | (np.arange(len(is_case)) % 25 == 0)))
    plain, absolute = (model.predict(population, prevalence=p) for p in (None, is_case.mean()))
    assert plain["probability"].mean() > 0.35
    assert plain["assumed_prevalence"][0] == model.case_share == pytest.approx(0.5, abs=0.05)
    assert f"assume that {100 * model.case_share:.3g}% of people" in repr(model)
    assert absolute["probability"].mean() == pytest.approx(is_case.mean(), rel=0.05)
    assert absolute["score"].equals(plain["score"])


@pytest.mark.parametrize("is_tied", [False, True])
def test_a_horizon_gives_breslows_risks_from_times_that_are_nobodys_own(is_tied):
    cohort = trait_cohort("survival", 2000)
    time = 4 * cohort.samples["time"].to_numpy()
    time = np.ceil(time) if is_tied else time
    cohort = replace(cohort, samples=cohort.samples.with_columns(time=time))
    model, is_event = fitted(cohort), cohort.samples["outcome"].to_numpy()
    table = model.predict(cohort, horizon=2)
    ratios = np.exp(table["score"].to_numpy())
    hazard = sum(1 / ratios[time >= at].sum() for at in time[is_event & (time <= 2)])
    assert table["probability"].to_numpy() == pytest.approx(1 - np.exp(-hazard * ratios), abs=2e-3)
    stored = model.calibration.baseline.times
    assert is_tied or not np.isin(stored, time).any()
    events = np.diff(np.searchsorted(np.sort(time[is_event]), stored, side="right"))
    assert ((events == 0) | (events >= 5)).all()
    with pytest.raises(gp.InputError, match="followed from time 0 to 12"):
        model.predict(cohort, horizon=365)


def test_sex_that_the_recipe_added_need_not_be_given():
    cohort = trait_cohort("quantitative")
    sexed = replace(
        cohort,
        samples=cohort.samples.with_columns(sex=pl.Series(["male", "female"] * 300)),
        covariates=("sex",),
        preparation=Preparation(added_covariates=("sex",)),
    )
    training = Training.of(sexed)
    model = training.model(Regression(), training.run(Regression()))
    assert model.covariates == [] and "Adjusted for sex" in repr(model)
    held = model.predict(sexed, genetic_only=True)["score"]
    assert model.predict(cohort)["score"].equals(held)
    assert not model.predict(sexed)["score"].equals(held)


def test_weights_apply_to_dosages_and_a_missing_call_adds_their_mean():
    cohort = blurred(trait_cohort("quantitative"))
    model, dosages = fitted(cohort), cohort.to_numpy(dosages=True)[:, :4].astype(float)
    variants = model.variants.sort("pos")
    expected = dosages @ variants["weight"].to_numpy()
    assert model.predict(cohort)["genetic_score"].to_numpy() == pytest.approx(expected, abs=0.02)
    assert variants["frequency"].to_numpy() == pytest.approx(dosages.mean(axis=0) / 2, abs=1e-3)
    assert model.scorer.contributions[:, 3].sum() == pytest.approx(expected.mean(), abs=1e-3)
