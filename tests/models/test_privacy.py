"""What a model's files tell of its training people, and to whom."""

import sys
import warnings
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import additive_cohort, random_counts
from genoprofile.models.panel import Panel
from structured import linked_counts

METHOD = gp.PenalizedRegression()


def is_private(path):
    return sys.platform == "win32" or path.stat().st_mode & 0o077 == 0


def renamed(cohort):
    return replace(
        cohort, samples=cohort.samples.with_columns(sample_id="new" + pl.col("sample_id"))
    )


@pytest.fixture(scope="module")
def people():
    return additive_cohort(600, 400, missing=0.01)


@pytest.fixture(scope="module")
def model(people):
    return METHOD.fit(people.take_samples(np.arange(400)), prepare=False)


def test_the_roster_lies_in_a_private_file_that_only_its_own_model_takes(model, people, tmp_path):
    saved = model.save(tmp_path / "a.model")
    assert is_private(saved.roster) and "in the training set" in repr(saved)
    with zipfile.ZipFile(saved.path) as archive:
        assert not any("roster" in name for name in archive.namelist())
    with pytest.raises(gp.InputError, match="400 of these 600"):
        gp.load(saved.path).check_overlap(people)
    passed_on = saved.path.copy(tmp_path / "passed.model")
    assert "could not be checked" in gp.load(passed_on).check_overlap(people)
    replace(model, roster=None, method="other").save(saved.path, overwrite=True)
    assert gp.load(saved.path).roster is None


def test_renamed_training_people_are_found_by_their_genotypes(model, people):
    counts = people.to_numpy()
    counts[np.random.default_rng(0).random(counts.shape) < 0.03] = -1
    again = renamed(replace(people, genotypes=gp.Cohort.from_numpy(counts).genotypes))
    for rows, count in (slice(None), 400), (slice(399, None), 1), (slice(1), 1):
        with pytest.raises(gp.InputError, match=f"^{count} of these"):
            model.check_overlap(again.take_samples(np.arange(600)[rows]))
    assert model.check_overlap(again.take_samples(np.arange(400, 600))) is None


def test_children_of_training_people_under_their_ids_are_not_taken_for_them(model, people):
    rng, counts = np.random.default_rng(1), people.to_numpy()[:400].clip(0)
    children = rng.binomial(1, counts / 2) + rng.binomial(1, np.roll(counts, 1, axis=0) / 2)
    assert model.check_overlap(gp.Cohort.from_numpy(children, variants=people.variants)) is None


@pytest.mark.parametrize("variants", [5, 12, 20, 40])
def test_strangers_who_look_alike_on_a_few_variants_pass(variants):
    counts = linked_counts(2000, variants)
    training = gp.Cohort.from_numpy(counts[:1000], outcome=counts[:1000, 0] > 0)
    model = gp.ClumpThreshold().fit(training, prepare=False)
    caution = model.check_overlap(gp.Cohort.from_numpy(counts[1000:]))
    assert variants != 5 or "Too few variants" in caution
    with pytest.raises(gp.InputError, match="were in the training set"):
        model.check_overlap(training)


def test_evaluate_refuses_renamed_training_people_and_says_when_it_cannot_check(model, people):
    with pytest.raises(gp.InputError, match="were in the training set"):
        gp.evaluate(model, renamed(people), min_coverage=0)
    with warnings.catch_warnings(action="ignore", category=gp.GenoprofileWarning):
        result = gp.evaluate(replace(model, roster=None), people, min_coverage=0)
    assert "could not be checked" in repr(result)


def test_a_model_of_many_frequencies_is_for_its_owner_alone(people, tmp_path):
    dense = gp.ClumpThreshold(threshold="all").fit(
        people.take_samples(np.arange(100)), prepare=False
    )
    with pytest.warns(gp.GenoprofileWarning, match="frequencies of .* in 100 people"):
        assert is_private(dense.save(tmp_path / "dense.model").path)


def test_the_panels_frequencies_do_not_show_who_was_in_training():
    counts = random_counts(3600, 600, maf=(0.2, 0.5))
    panel, truth = Panel.of(gp.Cohort.from_numpy(counts[:300]), 1), counts[600:].mean(axis=0)
    rows = [int(name.removeprefix("variant")) - 1 for name in panel.variants["variant_id"]]

    def auc(centre):
        evidence = (counts[:600, rows] - truth[rows]) @ (centre - truth[rows])
        return (evidence[:300, None] > evidence[300:]).mean()

    assert auc(counts[:300, rows].mean(axis=0)) > 0.75
    assert auc(panel.variants["centre"].to_numpy()) < 0.62
