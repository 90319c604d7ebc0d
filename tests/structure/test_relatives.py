from dataclasses import replace

import numpy as np
import pytest

import artefacts
import genoprofile as gp
from cohorts import blurred, random_counts
from genoprofile.prepare import duplicates, families, prepared
from genoprofile.structure.groups import connected, unrelated
from structured import linked_counts, pedigree, population_counts, sibships


def is_whole(groups, family):
    return np.array([len(set(groups[family == each])) == 1 for each in np.unique(family)])


def test_groups_and_unrelated_people_match_a_plain_search():
    rng = np.random.default_rng(0)
    edges = np.array([rng.choice(200, 2, replace=False) for _ in range(150)]).T
    reach = np.eye(200)
    reach[*edges] = reach[*edges[::-1]] = 1
    is_kept = unrelated(200, edges)
    assert not is_kept[edges].all(axis=0).any() and reach[is_kept].any(axis=0).all()
    groups = connected(np.arange(200), edges)
    assert np.array_equal(groups[:, None] == groups, np.linalg.matrix_power(reach, 200) > 0)


def test_siblings_are_found_from_300_variants():
    counts, family = sibships(300, 2, 300)
    ready = prepared(gp.Cohort.from_numpy(counts))
    assert is_whole(ready.groups, family).mean() > 0.97 and len(set(ready.groups)) > 280


def test_a_pedigree_is_cut_between_its_sibships():
    counts, sibship = pedigree(5, 12, 12, 2000)
    with pytest.warns(gp.GenoprofileWarning, match="Folds may still part .* first-degree pairs"):
        ready = prepared(gp.Cohort.from_numpy(counts))
    assert is_whole(ready.groups, sibship).all() and np.bincount(ready.groups).max() <= 720 / 5
    assert ready.preparation.has_relatives


@pytest.mark.filterwarnings("ignore:Kinship chains")
def test_the_environment_of_sibships_is_not_credited_to_the_variants():
    cohort, forest = artefacts.deep_pedigree(), gp.RandomForest(trees=60)
    assert gp.cross_validate(forest, cohort, prepare=False).auc > 0.7
    assert not artefacts.credits_the_variants(gp.cross_validate(forest, cohort))
    real = artefacts.deep_pedigree(effect=1.5)
    assert artefacts.credits_the_variants(gp.cross_validate(gp.PenalizedRegression(), real))


def test_large_family_ids_are_honoured_unless_they_name_populations():
    def with_ids(counts, family):
        ids = {"sample_id": np.arange(len(family)), "family_id": [f"F{f}" for f in family]}
        return prepared(gp.Cohort.from_numpy(counts, samples=ids))

    counts, family = sibships(6, 50, 60)
    assert is_whole(with_ids(counts, family).groups, family).all()
    assert with_ids(*population_counts([50] * 6, 60)).groups is None


def test_matched_pairs_share_folds_but_are_no_families():
    counts = random_counts(200, 1000)
    counts[:20], counts[199] = sibships(10, 2, 1000)[0], counts[100]
    ready = prepared(replace(gp.Cohort.from_numpy(counts), groups=np.arange(200) // 2))
    assert is_whole(ready.groups, np.arange(200) // 2).all()
    related = families(ready)
    assert is_whole(related[:20], np.arange(20) // 2).all() and related[100] == related[199]
    assert len(set(related[20:])) == 179
    backwards = duplicates(ready.take_samples(np.arange(200)[::-1]))
    assert backwards[0] == backwards[99] and len(set(backwards)) == 199


def test_copies_are_found_among_inbred_lines():
    counts = 2 * (random_counts(200, 1500) > 0)
    counts[-3:] = counts[:3]
    with pytest.warns(gp.GenoprofileWarning, match="Most variants lack heterozygotes"):
        pairs = gp.qc(gp.Cohort.from_numpy(counts)).relatives
    assert pairs["relation"].to_list() == ["duplicate"] * 3


def test_pruning_follows_the_correlation_of_dosages():
    cohort = blurred(gp.Cohort.from_numpy(linked_counts(300, 150, missing=0.02)), noise=0.5)
    dosages = np.ma.masked_invalid(cohort.to_numpy(dosages=True))
    squares = np.corrcoef((dosages - dosages.mean(axis=0)).filled(0).T) ** 2 - np.eye(150)
    with pytest.warns(gp.GenoprofileWarning, match="position"):
        kept = gp.ld_prune(cohort, r2=0.2).variants["variant_id"]
    is_kept = cohort.variants["variant_id"].is_in(kept.implode()).to_numpy()
    assert squares[is_kept][:, is_kept].max() < 0.202 and not is_kept.all()
    assert squares[~is_kept][:, is_kept].max(axis=1).min() > 0.198
