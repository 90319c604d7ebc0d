import pickle

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import random_counts
from genoprofile import simulate
from sampling_error import assert_near, assert_share


def classes(cohort):
    outcome = cohort.samples["outcome"]
    return outcome.sum(), (~outcome).sum()


def real_cohort(samples=1000, **options):
    return gp.Cohort.from_numpy(random_counts(samples, 20, **options))


def test_a_rare_disease_gives_exact_counts_with_the_right_genotypes():
    block = simulate.ld_block(samples=1, maf=[0.2, 0.3, 0.4], r=[0.6, 0])
    disease = simulate.risk(block, causal=["snp1"], relative_risk=2, prevalence=0.001)
    people = disease.sample(cases=5000, controls=4000)
    assert classes(people) == (5000, 4000)
    counts, is_case = people.to_numpy(), people.samples["outcome"].to_numpy()
    assert_share(is_case[:1000], 5 / 9)
    # A multiplicative locus stays in Hardy-Weinberg proportions among cases.
    causal = 0.2 * 2 / (0.8 + 0.2 * 2)
    linked = 0.3 + (causal - 0.2) * 0.6 * np.sqrt(0.21 / 0.16)
    for group, p in (
        (is_case, np.array([causal, linked, 0.4])),
        (~is_case, np.array([2, 3, 4]) / 10),
    ):
        assert_share(counts[group] == 0, (1 - p) ** 2)
        assert_share(counts[group] == 2, p**2)


DISEASES = {
    "liability": lambda cohort, **more: simulate.liability(cohort, causal=6, model="fancy", **more),
    "risk": lambda cohort, **more: simulate.risk(cohort, causal=4, relative_risk=1.8, **more),
    "interaction": lambda cohort, **more: simulate.interaction(cohort, order=3, single=1, **more),
    "haplotype": lambda cohort, **more: simulate.haplotype(cohort, **more),
}


@pytest.mark.parametrize("kind", DISEASES)
def test_new_people_have_the_same_truth(kind):
    cohort = simulate.genotypes(samples=20_000, variants=40, ld=0.6, block=5, populations=2)
    # A view in another order must not confuse which variants are causal.
    disease = DISEASES[kind](cohort.take_variants(np.arange(39, 4, -1)))
    cases = round(20_000 * disease.prevalence)
    people = disease.sample(cases=cases, controls=20_000 - cases)

    def risks(cohort):
        causal = cohort.filter_variants(
            pl.col("variant_id").is_in(disease.causal["variant_id"].implode())
        )
        return dict(zip(map(bytes, causal.to_numpy()), cohort.samples["risk"], strict=True))

    old, new = risks(disease.cohort), risks(people)
    assert len(old.keys() & new.keys()) > 10
    assert all(old[cell] == new[cell] for cell in old.keys() & new.keys())
    for group in people, disease.cohort:
        risk, is_case = group.samples["risk"].to_numpy(), group.samples["outcome"].to_numpy()
        for half in risk > risk.mean(), risk <= risk.mean():
            assert_share(is_case[half], risk[half].mean())


@pytest.mark.parametrize("kind", DISEASES)
@pytest.mark.parametrize("source", ["generated", "real"])
def test_one_seed_gives_one_sample_at_any_thread_count(kind, source):
    cohort = simulate.genotypes(samples=1000, variants=20, missing=0.05, ld=0.5, populations=2)
    cohort = real_cohort(missing=0.05) if source == "real" else cohort
    one, many = (DISEASES[kind](cohort, threads=threads) for threads in (1, 3))
    assert one.cohort.samples.equals(many.cohort.samples)
    assert one.causal.equals(many.causal)
    first = one.sample(cases=30, controls=70, threads=1)
    for disease in many, pickle.loads(pickle.dumps(one)), one:
        again = disease.sample(cases=30, controls=70, threads=3)
        assert (first.to_numpy() == again.to_numpy()).all()
        assert first.samples.equals(again.samples)
    assert_share((first.to_numpy() < 0).ravel(), 0.05)


def test_evaluate_accepts_new_people_and_refuses_the_same_ones():
    disease = simulate.liability(simulate.genotypes(samples=1500, variants=60), causal=5, h2=0.8)
    method = gp.PenalizedRegression(penalty=0.02)
    people = disease.sample(cases=500, controls=500)
    assert gp.evaluate(method.fit(disease.cohort), people).auc > disease.best_auc - 0.03
    model = method.fit(people)
    for request in {"cases": 500, "seed": 1}, {"cases": 499}:
        others = disease.sample(controls=500, **request)
        assert not others.samples["sample_id"].is_in(people.samples["sample_id"].implode()).any()
        assert not set(map(bytes, others.to_numpy())) & set(map(bytes, people.to_numpy()))
        assert gp.evaluate(model, others).auc > disease.best_auc - 0.03
    with pytest.raises(gp.InputError):
        gp.evaluate(model, disease.sample(cases=500, controls=500))


def test_a_real_cohort_gives_each_person_once_until_it_runs_out():
    disease = simulate.liability(real_cohort(), causal=5)
    cases, controls = disease.left
    first = disease.sample(cases=200, controls=100)
    rest = disease.sample(cases=cases - 200, controls=controls - 100)
    assert classes(first) == (200, 100)
    assert pl.concat([first.samples, rest.samples])["sample_id"].n_unique() == 1000
    with pytest.raises(gp.InputError, match="run out: 0 cases and 0 controls"):
        disease.sample(cases=1, controls=1)
    assert disease.restocked().left == (cases, controls)


def test_missing_calls_hide_nothing_from_the_disease():
    whole, gapped = (
        simulate.liability(simulate.genotypes(samples=500, variants=40, missing=missing))
        for missing in (0, 0.3)
    )
    assert (whole.risk == gapped.risk).all()


def test_constant_variants_are_never_causal():
    counts = random_counts(100, 5)
    counts[:, 0], counts[:, 1] = 1, -1
    cohort = gp.Cohort.from_numpy(counts)
    causal = simulate.liability(cohort, causal=3).causal["variant_id"]
    assert set(causal) == set(cohort.variants["variant_id"][2:])
    with pytest.raises(gp.InputError, match="only 3 variants that vary"):
        simulate.liability(cohort, causal=4)


def test_a_search_without_end_is_refused():
    disease = simulate.risk(simulate.genotypes(samples=1, variants=1), causal=1, prevalence=1e-6)
    with pytest.raises(gp.InputError, match="Ask for at most"):
        disease.sample(cases=5_000_000, controls=1)


@pytest.fixture(scope="module")
def diagnosed():
    return simulate.risk(simulate.genotypes(samples=200_000, variants=1), causal=1).cohort


def test_a_trait_is_shifted_by_status(diagnosed):
    people = simulate.continuous(diagnosed, shift=1.5, sd=2)
    assert not people.covariates
    for is_case, mean in (False, 0), (True, 1.5):
        trait = people.samples.filter(outcome=is_case)["trait"]
        assert_near(trait.mean(), mean, 2 / np.sqrt(len(trait)))
        assert_near(trait.std(), 2, 2 / np.sqrt(2 * len(trait)))


@pytest.mark.parametrize(("ratio", "shape", "censoring"), [(2, 1.5, 0.3), (0.5, 0.7, 0.8)])
def test_the_hazard_ratio_and_the_censoring_share(diagnosed, ratio, shape, censoring):
    people = simulate.survival(
        diagnosed, hazard_ratio=ratio, shape=shape, scale=8, censoring=censoring
    ).samples
    assert_share(~people["event"].to_numpy(), censoring)
    # Events over cumulative baseline hazard estimate a group's ratio, early and late alike.
    hazards, middle = (people["time"].to_numpy() / 8) ** shape, 0.2
    events, is_case = people["event"].to_numpy(), people["outcome"].to_numpy()
    for group, expected in (is_case, ratio), (~is_case, 1):
        for start, end in (0, middle), (middle, np.inf):
            seen = (events & group & (hazards > start) & (hazards <= end)).sum()
            exposure = (hazards[group].clip(start, end) - start).sum()
            assert_near(np.log(seen / exposure), np.log(expected), 1 / np.sqrt(seen))


def test_unknown_outcomes_give_unknown_phenotypes():
    cohort = gp.Cohort.from_numpy(random_counts(3, 2), outcome=[1, np.nan, 0])
    people = simulate.survival(simulate.continuous(cohort), censoring=0).samples
    assert people["trait", "time", "event"].row(1) == (None, None, None)
    assert people["event"].to_list() == [True, None, True]
    with pytest.raises(gp.InputError, match="no outcomes"):
        simulate.continuous(real_cohort())
