from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import artefacts
import genoprofile as gp
from benches.workloads import Design, write
from cohorts import KINDS, blurred, random_counts, trait_cohort, with_positions, with_trait
from genoprofile.methods.base import Training
from genoprofile.prepare import controlled, prepared
from genoprofile.prepare.recipe import STEPS
from structured import population_counts

PC1 = "ancestry component 1"


def screening_of(cohort):
    return Training.of(prepared(cohort)).screening


def test_a_cohort_is_prepared_once_and_its_views_stay_prepared(monkeypatch):
    cohort = artefacts.faint_ancestry()
    ready, quality = prepared(cohort), gp.qc(cohort)
    monkeypatch.delattr("genoprofile.structure.relatives.credible_pairs")
    monkeypatch.delattr("genoprofile.structure.ancestry.Relationship")
    assert prepared(cohort) is ready and ready.covariates == (PC1,)
    assert prepared(ready.take_samples(np.arange(300, 500))).covariates == (PC1,)
    assert quality.cohort.covariates == () and prepared(quality.cohort).covariates == (PC1,)
    assert prepared(ready, prepare=False).covariates == ()
    assert ready.preparation.done == {step.name for step in STEPS if not step.uses_outcome}


def test_a_component_that_the_user_gave_is_not_added_again():
    cohort = artefacts.faint_ancestry()
    given = cohort.with_covariates(gp.qc(cohort).components.scores, "pc1")
    assert prepared(given).covariates == ("pc1",)


def test_a_fit_to_part_of_a_cohort_projects_the_rest_as_the_recipe_did():
    cohort = artefacts.faint_ancestry()
    ready, method = prepared(cohort), gp.PenalizedRegression()
    part = method.fit(ready.take_samples(np.arange(0, 600, 2)), inference=False)
    own = part.projection.project(cohort)["pc1"].to_numpy()
    assert own == pytest.approx(ready.samples[PC1].to_numpy(), abs=1e-6)
    for_others = method.fit(cohort, inference=False).projection.project(cohort)["pc1"].to_numpy()
    assert for_others.std() > 1.2 * own.std()


@pytest.mark.parametrize("causal", [10, 200])
def test_the_oversampling_of_cases_is_not_adjusted_away(causal):
    genome = gp.simulate.genotypes(samples=1, variants=200)
    disease = gp.simulate.liability(genome, causal=causal, h2=0.6, prevalence=0.01)
    cohort = disease.sample(cases=1500, controls=1500)
    assert prepared(cohort).covariates == ()
    assert any("was not adjusted for" in note for note in prepared(cohort).preparation.notes)
    # The component is there, and about as strong as that of two populations on such a panel.
    assert gp.pca(cohort, 2).eigenvalues[0] > 1.05 * (1 + (3000 / 200) ** 0.5) ** 2


@pytest.mark.parametrize("kind", KINDS)
def test_weak_ancestry_on_a_small_panel_is_adjusted_for(kind):
    counts, population = population_counts([1000, 1000], 200, fst=0.005)
    cohort = with_trait(gp.Cohort.from_numpy(counts), population - 0.5, kind)
    assert prepared(cohort).covariates == (PC1,)


def test_a_region_makes_no_component_but_ancestry_beside_it_does():
    rng = np.random.default_rng(0)
    counts, population = population_counts([500, 500], 2000, fst=0.002)
    inversion = rng.random((1000, 2, 1)) < 0.4
    region = (rng.random((1000, 2, 80)) < np.where(inversion, 0.6, 0.15)).sum(axis=1)
    plain = random_counts(1000, 2000)
    counts[:, 700:780] = plain[:, 700:780] = region
    assert gp.pca(gp.Cohort.from_numpy(plain), 2).eigenvalues[0] > 5
    assert prepared(with_positions(gp.Cohort.from_numpy(plain))).covariates == ()
    ready = prepared(with_positions(gp.Cohort.from_numpy(counts)))
    assert ready.covariates == (PC1,)
    assert abs(np.corrcoef(ready.samples[PC1], population)[0, 1]) > 0.7


def test_noise_has_neither_components_nor_relatives():
    for seed, shape in enumerate([(40, 3000), (100, 30), (300, 300), (2000, 120), (200, 10)] * 3):
        ready = prepared(gp.Cohort.from_numpy(random_counts(*shape, seed=seed, missing=0.02)))
        assert ready.covariates == () and ready.groups is None


def test_the_ld_that_pruning_leaves_makes_no_component():
    """In each block of 50 variants, a haplotype is one of a few founders'."""
    rng = np.random.default_rng(0)
    founders = rng.random((60, 16, 50)) < rng.uniform(0.1, 0.5, (60, 1, 50))
    carried = rng.integers(0, 16, (2, 800, 60))
    counts = founders[np.arange(60), carried].sum(axis=0).reshape(800, -1)
    assert prepared(with_positions(gp.Cohort.from_numpy(counts))).covariates == ()


def test_copies_of_a_variant_far_apart_make_no_component():
    counts = random_counts(1500, 300)
    repeated = np.column_stack([counts, 2 - counts[:, :4], counts[:, :1]])
    assert prepared(gp.Cohort.from_numpy(repeated)).covariates == ()


def test_components_come_from_dosages():
    counts, population = population_counts([150, 150], 600)
    # Every likeliest call is one copy.
    dosages = 1 + 0.4 * (counts - 1.0)
    ready = prepared(gp.Cohort.from_numpy(dosages))
    assert ready.has_dosages and abs(np.corrcoef(ready.samples[PC1], population)[0, 1]) > 0.95


def test_x_is_left_out_where_sex_is_unknown():
    cohort = artefacts.sex_through_x()
    unknown = replace(cohort, samples=cohort.samples.with_columns(sex=pl.lit(None, pl.String)))
    with pytest.warns(gp.GenoprofileWarning, match="50 variants on X or Y went unused"):
        ready = prepared(unknown)
    assert ready.shape[1] == 150 and sum(ready.preparation.removed.values()) == 50
    model = gp.PenalizedRegression().fit(cohort, inference=False)
    assert "sex" in model.coding.used["covariate"]
    with pytest.raises(gp.InputError, match="All the variants are on X or Y"):
        prepared(unknown.take_variants(np.arange(50)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("has_dosages", [False, True])
def test_only_a_gap_beyond_the_cohorts_removes_a_variant(kind, has_dosages):
    cohort, rng = trait_cohort(kind, 4000, 40), np.random.default_rng(0)
    values = cohort.samples["outcome"].cast(pl.Float64).to_numpy()
    is_high, counts = values > values.mean(), cohort.to_numpy().copy()
    counts[rng.random(counts.shape) < np.where(is_high, 0.03, 0.005)[:, None]] = -1
    counts[is_high & (rng.random(4000) < 0.3), 7] = -1
    counts[~is_high & (rng.random(4000) < 0.15), 9] = -1
    gappy = replace(cohort, genotypes=gp.Cohort.from_numpy(counts).genotypes)
    found = screening_of(blurred(gappy) if has_dosages else gappy)
    assert sorted(set(range(40)) - set(found.kept)) == [7, 9]
    assert found.removed == {"variants: missing calls that follow the outcome": 2}


def test_a_fit_maps_its_variants_back_and_says_what_it_removed():
    cohort = trait_cohort("binary", 800, 20, causal=6, effect=1)
    counts = cohort.to_numpy().copy()
    counts[cohort.samples["outcome"].to_numpy() & (np.arange(800) < 200), 1] = -1
    gappy, names = (
        replace(cohort, genotypes=gp.Cohort.from_numpy(counts).genotypes),
        cohort.variants,
    )
    model = gp.PenalizedRegression().fit(gappy, inference=False)
    assert set(model.variants["variant_id"][:5]) == set(names["variant_id"][[0, 2, 3, 4, 5]])
    assert "Removed 1 variant: missing calls that follow the outcome." in model.notes
    bare = gp.PenalizedRegression().fit(gappy, inference=False, prepare=False)
    assert names["variant_id"][1] in bare.variants["variant_id"]


def test_each_fit_judges_the_variants_out_of_equilibrium_again():
    rng = np.random.default_rng(0)
    counts = rng.binomial(2, 0.3, (30000, 30))
    is_case = rng.random(30000) < np.where(counts[:, 0] == 2, 0.6, 0.2)
    counts[(counts[:, 1] == 1) & (rng.random(30000) < 0.2), 1] = 0
    rows = np.r_[np.flatnonzero(is_case)[:5000], np.flatnonzero(~is_case)[:5000]]
    cohort = gp.Cohort.from_numpy(counts[rows], outcome=is_case[rows])
    ready, quality = controlled(cohort, True)
    assert quality.variants["kept"].to_list()[:3] == [True, False, True]
    assert "strong effect" in quality.variants["flags"][0]
    assert ready.shape[1] == 30 and screening_of(ready).kept[:2].tolist() == [0, 2]
    shuffled = ready.samples.with_columns(pl.col("outcome").shuffle(0))
    assert screening_of(replace(ready, samples=shuffled)).kept[0] == 2


def test_filtered_passes_on_its_seed():
    assert gp.Filtered(gp.RandomForest(), seed=3).method.seed == 3
    assert gp.Filtered(gp.RandomForest(seed=4)).method.seed == 4


@pytest.mark.parametrize(
    ("design", "components"),
    [
        (Design(2000, 200), 0),
        (Design(3000, 500), 0),
        (Design(3000, 2000), 0),
        (Design(1500, 1000, populations=3), 2),
    ],
)
def test_blocks_of_haplotypes_make_no_component_and_hide_none(design, components, tmp_path):
    write(design, tmp_path / "blocks")
    assert len(prepared(gp.read(tmp_path / "blocks.bed")).preparation.components) == components
