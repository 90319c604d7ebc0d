"""Files that a release wrote must open, whole, for ever. Never write those in `format-*/` again."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import genoprofile as gp

FORMAT_1 = Path(__file__).parent / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")
RESULTS = {
    "linear": "curve",
    "forest": "ranking",
    "cells": "sets",
    "blend": "members",
}


def people(name):
    return gp.read(FORMAT_1 / f"{name}.bed", covariate_table=FORMAT_1 / "covariates.csv")


@pytest.mark.parametrize("kind", RESULTS)
def test_a_file_of_format_1_predicts_as_it_did(kind):
    model = gp.load(FORMAT_1 / f"{kind}.model")
    expected = pl.read_csv(FORMAT_1 / f"{kind}.csv")
    predicted = model.predict(people("new"), min_coverage=0)
    assert model.scorer.kind == kind
    assert len(getattr(model, RESULTS[kind])) > 0
    assert model.covariates == ["age", "centre"]
    assert predicted.columns[: expected.width] == expected.columns
    for column in expected.columns[2:]:
        np.testing.assert_allclose(predicted[column], expected[column].cast(pl.Float64), 1e-9)


def format_2_prediction(model):
    horizon = 1 if model.outcome_kind == "survival" else None
    return model.predict(people("new"), min_coverage=0, horizon=horizon).drop("family_id")


@pytest.mark.parametrize(
    "kind", ["linear", "forest", "regression-forest", "cells", "blend", "published"]
)
def test_a_file_of_format_2_predicts_as_it_did(kind):
    model = gp.load(FORMAT_2 / f"{kind}.model")
    predicted = format_2_prediction(model)
    expected = pl.read_csv(FORMAT_2 / f"{kind}.csv", schema_overrides=predicted.schema)
    assert_frame_equal(predicted[expected.columns], expected, rel_tol=1e-9)
    assert (model.roster is not None) == (kind == "linear")


def test_a_file_of_format_1_is_saved_again_with_its_roster_apart(tmp_path):
    old = gp.load(FORMAT_1 / "linear.model")
    with warnings.catch_warnings(action="ignore", category=gp.GenoprofileWarning):
        saved = old.save(tmp_path / "a.model")
    again, new = gp.load(saved.path), people("new")
    assert again.predict(new, min_coverage=0).equals(old.predict(new, min_coverage=0))
    assert again.outcome_kind == "binary" and 0 < again.case_share < 1
    assert saved.roster.is_file() and "format 1" in again.check_overlap(new)


def test_a_file_of_format_1_keeps_its_ancestry_and_knows_its_training_people():
    model = gp.load(FORMAT_1 / "blend.model")
    assert model.projection.names == ["pc1"]
    with pytest.raises(gp.InputError, match="were in the training set"):
        model.check_overlap(people("trained"))
