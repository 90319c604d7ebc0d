"""Files that a release wrote must open, whole, for ever. Never write those in `models/` again."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import genoprofile as gp

FORMAT_1 = Path(__file__).parent / "format-1"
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


def test_a_file_of_format_1_keeps_its_ancestry_and_knows_its_training_people():
    model = gp.load(FORMAT_1 / "blend.model")
    assert model.projection.names == ["pc1"]
    with pytest.raises(gp.InputError, match="were in the training set"):
        model.check_overlap(people("trained"))
