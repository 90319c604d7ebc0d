"""A study credits no artefact, and keeps the true signals that look like one."""

from dataclasses import replace

import numpy as np
import pytest

import genoprofile as gp
from cohorts import additive_cohort, random_counts, with_positions
from genoprofile.outcomes import roc as metrics
from profiled import QUICK, quick_profile, with_column


def test_noise_gives_no_finding(tmp_path):
    study = quick_profile(additive_cohort(300, 100, causal=0), out=tmp_path)
    assert not study.signal
    assert study.auc_interval[0] <= 0.5 <= study.auc_interval[1]
    assert "were not shown to predict" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::genoprofile.GenoprofileWarning")
def test_duplicated_people_give_no_finding():
    twice = np.tile(np.arange(150), 2)
    counts, outcome = random_counts(150, 300)[twice], (np.arange(150) % 2 == 0)[twice]
    study = quick_profile(gp.Cohort.from_numpy(counts, outcome=outcome))
    assert study.predictions["fold"][:150].equals(study.predictions["fold"][150:])
    assert not study.signal


@pytest.mark.parametrize("is_sex_known", [True, False])
def test_x_does_not_stand_in_for_sex(is_sex_known):
    counts, is_male = random_counts(400, 40, maf=(0.3, 0.5)), np.arange(400) % 2 == 0
    counts[is_male, 30:] = 2 * (counts[is_male, 30:] == 1)
    outcome = np.random.default_rng(1).random(400) < np.where(is_male, 0.8, 0.2)
    plain = with_positions(gp.Cohort.from_numpy(counts, outcome=outcome))
    cohort = replace(
        plain, variants=plain.variants.with_columns(chrom=np.repeat(["1", "X"], [30, 10]))
    )
    if is_sex_known:
        sex = np.where(is_male, "male", "female")
        study = quick_profile(replace(cohort, samples=cohort.samples.with_columns(sex=sex)))
        assert study.covariate_auc > 0.7
    else:
        with pytest.warns(gp.GenoprofileWarning, match="10 variants on X or Y went unused"):
            study = quick_profile(cohort)
    assert not study.signal


@pytest.mark.filterwarnings("ignore:.*Removed 10 variants. missing calls that follow")
@pytest.mark.parametrize("qc", [True, False])
def test_calls_missing_in_cases_give_no_finding(qc):
    counts, is_case = random_counts(400, 40, maf=(0.3, 0.5)), np.arange(400) % 2 == 0
    counts[:, :10][is_case[:, None] & (np.random.default_rng(0).random((400, 10)) < 0.5)] = -1
    assert not quick_profile(gp.Cohort.from_numpy(counts, outcome=is_case), qc=qc).signal


@pytest.mark.filterwarnings("ignore:These tests need unrelated")
def test_quality_control_of_another_cohort_is_refused(cohort):
    grouped = replace(cohort, groups=np.arange(500) // 2)
    assert quick_profile(grouped, methods=QUICK[1], qc=gp.qc(grouped, min_maf=0.2)).signal
    with pytest.raises(gp.InputError, match="this very cohort"):
        quick_profile(grouped, qc=gp.qc(cohort))


def test_a_strong_effect_that_breaks_hardy_weinberg_is_kept_and_a_bad_assay_is_not():
    counts, is_case = random_counts(600, 20, maf=(0.5, 0.5)), np.arange(600) % 2 == 0
    counts[is_case, 0] = 1
    counts[:, 1] = 2 * is_case * (counts[:, 1] > 0) + 2 * ~is_case * (counts[:, 1] == 2)
    cohort = gp.Cohort.from_numpy(counts, outcome=is_case)
    effect, assay = cohort.variants["variant_id"][:2]
    with pytest.warns(gp.GenoprofileWarning, match="Removed 1 variant: out of Hardy-Weinberg"):
        study = quick_profile(cohort, methods=gp.OptimalAUC(max_order=2))
    assert study.model.variants["variant_id"].to_list() == [effect]
    assert study.association.filter(variant_id=assay)["p_value"].count() == 0


@pytest.mark.filterwarnings("ignore::genoprofile.GenoprofileWarning")
def test_shared_haplotypes_of_one_chromosome_cost_the_tests_nobody(data):
    cohort = gp.read(data / "snpStats/for_exercise.bed")
    study = quick_profile(cohort, methods=QUICK[1], folds=3)
    assert study.association["n"].max() == 1000
    assert study.associated[0] == "rs870041"
    assert study.cohort.groups is not None


def test_a_gain_through_covariates_that_interact_is_not_credited_to_variants():
    rng = np.random.default_rng(0)
    age, weight = rng.normal(size=(2, 800))
    outcome = rng.logistic(size=800) < 3 * age * weight
    plain = gp.Cohort.from_numpy(random_counts(800, 20), outcome=outcome)
    cohort = with_column(plain, age=age, weight=weight)
    study = quick_profile(cohort, methods=QUICK[0])
    assert study.gain_interval[0] > 0.1
    assert not study.signal
    assert "not shown to come from the variants" in str(study)


def test_variants_are_credited_with_their_gain_over_covariates(cohort):
    age = np.random.default_rng(0).normal(size=500) + cohort.samples["outcome"].to_numpy()
    study = quick_profile(with_column(cohort, age=age))
    assert study.signal
    assert study.gain == pytest.approx(study.auc - study.covariate_auc)
    assert study.comparison.row(-1)[:2] == ("Covariates alone", study.covariate_auc)


def test_ancestry_becomes_a_covariate_that_the_model_projects(tmp_path):
    people = gp.simulate.genotypes(samples=700, variants=6000, populations=2, fst=0.1)
    population = people.samples["population"].rank("dense").to_numpy() - 1
    outcome = np.random.default_rng(0).random(700) < 0.25 + 0.5 * population
    people = replace(people, samples=people.samples.with_columns(outcome=outcome))
    is_new = np.arange(700) % 3 == 0
    study = quick_profile(people.filter_samples(~is_new), methods=QUICK[1], folds=3)
    assert study.cohort.covariates == ("ancestry component 1",)
    assert study.covariate_auc > 0.65
    assert not study.signal

    with pytest.warns(gp.GenoprofileWarning, match="for its owner alone"):
        study.model.save(tmp_path / "best.model")
    model, new = gp.load(tmp_path / "best.model"), people.filter_samples(is_new)
    assert model.covariates == []
    first, is_held_out = study.fold_models[0], study.predictions["fold"] == 1
    again = first.predict(people.filter_samples(~is_new).filter_samples(is_held_out))
    np.testing.assert_allclose(
        again["score"], study.predictions.filter(is_held_out)["score"], atol=1e-5
    )
    assert metrics.auc(model.predict(new)["score"].to_numpy(), population[is_new] == 1) > 0.99
    with pytest.raises(gp.InputError, match="ancestry"):
        model.design(new.take_variants(np.arange(100)))


def test_what_is_removed_is_in_the_answer_and_the_summary():
    counts = additive_cohort(500, 20).to_numpy().copy()
    outcome = additive_cohort(500, 20).samples["outcome"].clone().scatter([0, 1], None)
    counts[:200, 10] = -1
    study = quick_profile(gp.Cohort.from_numpy(counts, outcome=outcome), methods=QUICK[1])
    assert study.summary()["removed"] == [
        {"kind": "variant", "reason": "call rate under 0.9", "count": 1},
        {"kind": "sample", "reason": "no known outcome", "count": 2},
    ]
    assert "1 variant (call rate under 0.9)" in str(study)


def test_penalty_factors_follow_their_variants_through_quality_control():
    cohort = additive_cohort(400, 20, causal=2)
    counts = cohort.to_numpy().copy()
    counts[:200, 3] = -1
    cohort = replace(cohort, genotypes=gp.Cohort.from_numpy(counts).genotypes)
    method = gp.PenalizedRegression(penalty_factors=np.where(np.arange(20) == 1, 1e9, 1))
    used = quick_profile(cohort, methods=method, folds=3).model.variants["variant_id"]
    assert "variant1" in used
    assert "variant2" not in used
