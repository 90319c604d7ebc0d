import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import random_counts, with_positions
from structured import population_counts


def matrix(scores):
    return scores.drop("sample_id", "family_id").to_numpy()


@pytest.mark.parametrize(("sizes", "variants"), [([90, 60, 40, 30], 900), ([5, 7], 40), ([400], 9)])
def test_components_match_a_dense_svd(sizes, variants):
    counts, _ = population_counts(sizes, variants)
    counts[np.random.default_rng(0).random(counts.shape) < 0.03] = -1
    padded = np.column_stack([counts, np.full(len(counts), -1), np.full(len(counts), 2)])
    found = gp.pca(gp.Cohort.from_numpy(padded), 6)
    values = np.where(counts < 0, np.nan, counts)
    values = values[:, np.nanstd(values, axis=0) > 0]
    means = np.nanmean(values, axis=0)
    standard = np.nan_to_num((values - means) / np.sqrt(means * (1 - means / 2) * len(means)))
    left, singular, _ = np.linalg.svd(standard, full_matrices=False)
    assert found.eigenvalues == pytest.approx(singular[:6] ** 2, rel=1e-4)
    overlaps = np.abs((matrix(found.scores) * left[:, :6]).sum(axis=0))
    assert overlaps == pytest.approx(singular[:6], rel=1e-3)


def test_held_out_people_do_not_drift_to_the_origin():
    counts, population = population_counts([150, 150], 8000, fst=0.011)
    cohort, is_held_out = with_positions(gp.Cohort.from_numpy(counts)), np.arange(300) % 2 == 0
    found = gp.pca(cohort.filter_samples(~is_held_out), 2)
    assert found.standing_out == 1 and found.shrinkage[0] < 0.8
    others, side = cohort.filter_samples(is_held_out), 2 * population[is_held_out] - 1
    trained = found.scores["pc1"].to_numpy() @ side
    assert found.project(others)["pc1"].to_numpy() @ side == pytest.approx(trained, rel=0.05)
    with pytest.warns(gp.GenoprofileWarning, match="covers"):
        part = found.project(others.filter_variants(np.arange(8000) % 5 > 0))
    assert part["pc1"].to_numpy() @ side == pytest.approx(trained, rel=0.05)
    alone = found.projection.first(1).project(others.take_samples(np.array([7])))
    assert alone["pc1"][0] == pytest.approx(found.project(others)["pc1"][7], rel=1e-12)


def test_a_spectrum_without_structure_ends_near_the_edge_of_the_bulk():
    cohort = gp.Cohort.from_numpy(random_counts(900, 2500))
    found = gp.pca(cohort, threads=1)
    assert found.standing_out == 0
    assert found.eigenvalues[0] == pytest.approx((1 + (900 / 2500) ** 0.5) ** 2, rel=0.03)
    assert found.scores.equals(gp.pca(cohort, threads=3).scores)
    assert gp.pca(cohort, "auto").projection.names == ["pc1", "pc2"]


def test_impossible_requests_are_refused():
    cohort = gp.Cohort.from_numpy(random_counts(8, 50))
    for components, message in [(8, "at most 7"), (0, "whole number"), ("all", "whole number")]:
        with pytest.raises(gp.InputError, match=message):
            gp.pca(cohort, components)
    with pytest.raises(gp.InputError, match="variant columns"):
        gp.Projection(cohort.variants)


def test_hapmap_parts_in_two(data):
    found = gp.pca(gp.read(data / "SNPassoc/hapmap.bed"))
    groups = pl.read_csv(data / "SNPassoc/hapmap.pop.tsv", separator="\t")["group"]
    assert ((found.scores["pc1"] > 0) == (groups == "CEU")).n_unique() == 1
    assert found.standing_out == 1
    assert [t.get_text() for t in found.plot(by=groups).legends[0].texts] == ["CEU", "YRI"]


def test_components_remove_the_inflation_of_two_ancestries(data):
    cohort = gp.read(data / "snpStats/for_exercise.bed")
    with pytest.warns(gp.GenoprofileWarning, match="population stratification"):
        assert gp.inflation(gp.associate(cohort, "allelic")) == pytest.approx(1.78, abs=0.02)
    adjusted = cohort.with_covariates(gp.pca(cohort).scores)
    assert gp.inflation(gp.associate(adjusted, "score", prepare=False)) < 1.05
