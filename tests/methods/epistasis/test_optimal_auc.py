import math
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import KINDS, additive_cohort, random_counts, with_trait
from genoprofile.association.cell_outcomes import CellOutcome
from genoprofile.methods.epistasis import budget
from genoprofile.methods.epistasis.significance import Search
from interacting import (
    awkward_counts,
    cohort_of,
    columns,
    parity_cohort,
    parity_counts,
    parity_trait,
)
from reference import epistasis as reference

QUICK = gp.OptimalAUC(permutations=0)
HETEROGENEITY = "pmlb-gametes/GAMETES_Heterogeneity_20atts_1600_Het_0.4_0.2_50_*"


def gametes(data, pattern):
    """The cohort with its columns shuffled and renamed, and the causal columns."""
    (path,) = data.glob(pattern)
    frame = pl.read_csv(path, separator="\t", null_values="NA")
    names = np.random.default_rng(5).permutation(frame.columns[:-1]).tolist()
    counts = frame.select(names).fill_null(-1).to_numpy().astype(np.int8)
    causal = [place for place, name in enumerate(names) if "P" in name]
    return cohort_of(counts, frame[:, -1].to_numpy() == 1), causal


@pytest.mark.parametrize(
    "pattern",
    [
        "pmlb-gametes/*2-Way_1000atts*",
        "pmlb-gametes/*2-Way_20atts_0.1H*",
        "pmlb-gametes/*3-Way*",
        "scikit-rebate/*missing_values*",
    ],
)
def test_the_best_set_in_gametes_is_the_causal_one(data, pattern):
    cohort, causal = gametes(data, pattern)
    best = gp.OptimalAUC(permutations=99, triples=2_000_000).fit(cohort).sets.row(0, named=True)
    assert columns(best["variant_ids"]) == causal and best["p_value"] <= 0.01


def test_heterogeneity_gives_its_four_variants_and_no_other(data):
    cohort, causal = gametes(data, HETEROGENEITY)
    model = gp.OptimalAUC().fit(cohort)
    assert columns({name for names in model.sets["variant_ids"] for name in names}) == causal
    assert columns(model.variants["variant_id"]) == causal


@pytest.mark.parametrize("criterion", ["evidence", "auc"])
@pytest.mark.parametrize("causal", [[7], [4, 31], [2, 17, 38]], ids=str)
def test_an_interaction_without_marginal_effects_is_found(causal, criterion):
    method = gp.OptimalAUC(permutations=19, criterion=criterion)
    sets = method.fit(parity_cohort(800, 40, causal, missing=0.03)).sets
    assert [columns(names) for names in sets["variant_ids"]] == [causal]
    assert sets["p_value"][0] == pytest.approx(4 * 6 * np.exp(-sets["evidence"][0]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("causal", [[4, 31], [2, 17, 38]], ids=str)
def test_a_pure_interaction_is_recovered_and_scored_on_each_outcomes_scale(kind, causal):
    def drawn(seed):
        age = np.random.default_rng([seed, 7]).normal(0, 0.5, 2000)
        return parity_trait(kind, 2000, 40, causal, effect=0.6, seed=seed, age=age)

    model, new = gp.OptimalAUC(max_order=4).fit(drawn(0)), drawn(1)
    assert columns(model.sets["variant_ids"][0]) == columns(model.variants["variant_id"]) == causal
    assert model.sets["p_value"][0] < 1e-6
    scores = gp.Model.from_bytes(model.to_bytes()).predict(new)["genetic_score"].to_numpy()
    fit = new.observed()[1].fit(np.column_stack([scores, new.samples["age"]]))
    assert 0.85 < fit.weights[0] < 1.45  # the cells are shrunk


@pytest.mark.parametrize("kind", ["quantitative", "survival"])
def test_the_log_bayes_factors_of_other_outcomes_match_the_reference(kind):
    counts, is_case = awkward_counts(150)
    cohort = with_trait(cohort_of(counts, is_case), 0.8 * is_case, kind)
    outcome = cohort.observed()[1]
    curves = gp.OptimalAUC(permutations=0, max_order=3, starts=2).fit(cohort, prepare=False).curves
    assert len(curves) > 8 and "training_auc" not in curves
    for names, found in curves["variant_ids", "evidence"].rows():
        own = counts[:, columns(names)]
        if kind == "quantitative":
            expected = reference.normal_log_bayes_factor(own, outcome.values, 9)
        else:
            hazards = outcome.values - outcome.gradient_and_weights(np.zeros(150))[0]
            expected = reference.event_log_bayes_factor(own, outcome.is_event, hazards, 9)
        assert found == pytest.approx(expected, abs=1e-7)


def test_extreme_values_of_a_trait_make_no_set_and_hide_none():
    for effect, expected in (0, []), (0.4, [[3, 20]]):
        cohort = parity_trait("quantitative", 800, 40, [3, 20], effect=effect)
        samples = cohort.samples.with_columns(outcome=(2 * pl.col("outcome")).exp())
        model = QUICK.fit(replace(cohort, samples=samples), prepare=False)
        assert [columns(names) for names in model.sets["variant_ids"]] == expected
        assert any("its ranks" in note for note in model.notes)


def test_all_triples_are_scanned_by_default_where_that_takes_seconds():
    model = gp.OptimalAUC().fit(parity_cohort(600, 300, [7, 150, 280]), prepare=False)
    assert (
        columns(model.sets["variant_ids"][0]) == [7, 150, 280] and model.sets["p_value"][0] < 1e-6
    )
    assert budget.triples_within(budget.TRIPLE_WORK, 2000, 1000) == math.comb(1000, 3)
    assert budget.triples_within(budget.TRIPLE_WORK, 2000, 3000) == budget.SOME_TRIPLES


@pytest.mark.parametrize("kind", KINDS)
def test_the_bound_holds_on_noise(kind):
    """For a pair that is not chosen, the bound is 4 over its Bayes factor."""
    cohort = with_trait(cohort_of(random_counts(300, 2), None), np.full(300, -1.0), kind)
    outcome, strata = cohort.observed()[1], np.zeros(300, dtype=np.uint32)
    searched = CellOutcome.of(outcome, outcome.residuals(np.empty((300, 0))))
    options = gp.OptimalAUC(max_order=2)._options(cohort)
    search = Search(searched, strata, np.arange(300, dtype=np.uint32), options, 2, 0, 1)
    best = np.array(search.permuted_best(cohort.genotypes, range(1000)))
    assert (best > 0).any()
    assert all((best >= level).mean() <= 4 * 2 * np.exp(-level) for level in (3, 4, 5))


def test_a_working_set_pays_for_all_the_variants_and_is_chosen_again_in_each_permutation():
    cohort = additive_cohort(800, 200, causal=2, effect=0.7)
    whole, screened = (
        gp.OptimalAUC(max_order=2, working_set=size).fit(cohort) for size in (None, 10)
    )
    assert screened.sets[0].equals(whole.sets[0]) and screened.variants.equals(whole.variants)
    outcome, everyone = cohort.observed()[1], np.arange(800, dtype=np.uint32)
    searched = CellOutcome.of(outcome, outcome.residuals(np.empty((800, 0))))
    options = gp.OptimalAUC(max_order=1)._options(cohort)
    narrow, wide = (
        Search(searched, 0 * everyone, everyone, options, width, 0, 1).permuted_best(
            cohort.genotypes, range(60)
        )
        for width in (10, 200)
    )
    assert narrow == wide and max(wide) > 0


def test_only_cases_and_controls_have_an_auc_to_step_by():
    with pytest.raises(gp.InputError, match="not a quantitative outcome"):
        gp.OptimalAUC(criterion="auc").fit(parity_trait("quantitative", 100, 5, [0]))


def test_an_irrelevant_covariate_does_not_hide_a_four_way_interaction():
    source = gp.simulate.genotypes(samples=500, variants=60, maf=0.4)
    disease = gp.simulate.interaction(source, order=4, prevalence=0.1, seed=1)
    cohort = disease.sample(cases=1000, controls=1000)
    age = cohort.samples.select("sample_id", age=np.random.default_rng(0).normal(size=2000))
    plain, adjusted = (QUICK.fit(one).sets for one in (cohort, cohort.with_covariates(age)))
    assert set(adjusted["variant_ids"][0]) == set(disease.causal["variant_id"])
    assert adjusted["evidence"][0] == pytest.approx(plain["evidence"][0], rel=0.15)


@pytest.mark.parametrize("levels", [1, 3])
def test_the_curves_match_the_reference_and_take_the_best_step(levels):
    counts, is_case = awkward_counts(500, 14)
    centre = (np.arange(500) % 7 + 2 * is_case) // 3 % levels
    cohort = cohort_of(counts, is_case, centre=[f"c{level}" for level in centre])
    curves = gp.OptimalAUC(permutations=0, max_order=3, starts=2).fit(cohort, prepare=False).curves

    def log_factor(rows):
        return reference.log_bayes_factor(counts[:, rows], is_case, 14, centre)

    for path in curves.partition_by("path"):
        before = []
        for step in path.iter_rows(named=True):
            rows = columns(step["variant_ids"])
            assert step["evidence"] == pytest.approx(log_factor(rows), abs=1e-8)
            with_centre = np.column_stack([counts[:, rows], centre])
            assert step["cells"] == len(reference.table(with_centre, is_case))
            assert step["training_auc"] == pytest.approx(
                reference.optimal_auc(with_centre, is_case)
            )
            if before:
                rivals = [[*before, new] for new in range(14) if new not in [*before, 3, 4]]
                assert step["evidence"] == pytest.approx(max(map(log_factor, rivals)), abs=1e-8)
            before = rows


def test_the_auc_criterion_takes_the_best_penalised_step():
    counts, is_case = parity_counts(300, 10, [0, 1])
    method = gp.OptimalAUC(permutations=0, max_order=3, starts=2, criterion="auc", delta=0.002)

    def penalized(rows):
        cells = len(reference.table(counts[:, rows], is_case))
        return reference.optimal_auc(counts[:, rows], is_case) - 0.002 * cells

    for path in method.fit(cohort_of(counts, is_case)).curves.partition_by("path"):
        for before, reached in zip(path["variant_ids"], path["penalized_auc"][1:], strict=False):
            rows = columns(before)
            best = max(penalized([*rows, new]) for new in range(10) if new not in rows)
            assert reached == pytest.approx(best)


def test_rare_noise_neither_crowds_out_a_strong_variant_nor_rides_along():
    rng = np.random.default_rng(0)
    counts = random_counts(3000, 400, maf=(0.001, 0.01))
    counts[:, :4] = rng.binomial(2, 0.4, (3000, 4))
    is_case = rng.logistic(size=3000) < (counts[:, :4] - 0.8) @ [2, 1.5, 1.5, 1.3]
    three, four = (reference.log_bayes_factor(counts[:, :order], is_case, 400) for order in (3, 4))
    assert four > three + 3
    method = gp.OptimalAUC(permutations=0, starts=1, pairs=0, triples=0)
    model = method.fit(cohort_of(counts, is_case))
    assert model.curves["evidence"].max() > four + 1e-6  # a fifth variant is that lucky
    assert columns(model.sets["variant_ids"][0]) == [0, 1, 2, 3]


def test_pruning_keeps_a_set_whose_parts_are_too_weak_alone():
    model = replace(QUICK, triples=2_000_000).fit(additive_cohort(400, 600, missing=0.02))
    assert model.curves.filter(order=1)["evidence"].max() < 3 <= model.sets["evidence"][0]
    assert set(model.variants["variant_id"]) <= {f"variant{number}" for number in range(1, 5)}


def test_missing_calls_that_follow_the_outcome_carry_no_information():
    rng = np.random.default_rng(0)
    counts, is_case = random_counts(1000, 30), rng.random(1000) < 0.5
    counts[:, :10][is_case[:, None] & (rng.random((1000, 10)) < 0.7)] = -1
    model = gp.OptimalAUC().fit(cohort_of(counts, is_case))
    assert model.sets.is_empty() and model.variants.is_empty() and model.cells.is_empty()
    other = parity_cohort(100, 30, [0], seed=1)
    assert gp.evaluate(gp.Model.from_bytes(model.to_bytes()), other).auc == 0.5


def test_a_supplied_confounder_is_allowed_for_and_used():
    rng = np.random.default_rng(0)
    ancestry = rng.normal(size=1500)
    counts, _ = parity_counts(1500, 20, [0, 1])
    counts[:, 10:] = rng.binomial(2, 1 / (1 + np.exp(-ancestry[:, None])), (1500, 10))
    is_case = rng.logistic(size=1500) < 1.5 * ancestry + 2 * (counts[:, :2].sum(axis=1) % 2) - 1
    assert (
        max(columns(QUICK.fit(cohort_of(counts, is_case), prepare=False).variants["variant_id"]))
        >= 10
    )
    cohort = cohort_of(counts, is_case, ancestry=ancestry)
    model = QUICK.fit(cohort, prepare=False)
    assert [columns(names) for names in model.sets["variant_ids"]] == [[0, 1]]
    scores = model.predict(cohort)
    assert np.corrcoef(scores["score"] - scores["genetic_score"], ancestry)[0, 1] > 0.999


@pytest.fixture(scope="module")
def borderline():
    """So few people that permutations sometimes match the best set."""
    counts = np.tile(np.array([[0], [2]], dtype=np.int8), (5, 1))
    return cohort_of(counts, counts[:, 0] == 2)


def test_a_p_value_is_the_share_of_permutations_as_good(borderline):
    exact = 2 / 252  # both perfect splits among the ways to choose 5 cases of 10
    fits = [gp.OptimalAUC(permutations=2999, seed=seed).fit(borderline) for seed in range(2)]
    p_values = [model.sets["p_value"][0] for model in fits]
    assert p_values == pytest.approx([exact] * 2, abs=0.005) and p_values[0] != p_values[1]


def test_permutations_stop_once_nothing_can_be_significant(monkeypatch):
    monkeypatch.setattr("genoprofile.methods.epistasis.optimal_auc.LEAST_LOG_FACTOR", 0)
    counts = np.tile(np.array([[0], [2]], dtype=np.int8), (3, 1))
    cohort = cohort_of(counts, counts[:, 0] == 2)
    model = gp.OptimalAUC().fit(cohort)
    assert model.sets["p_value"][0] > 0.05 and "more could not have given" in repr(model)
    with ThreadPoolExecutor(2) as pool:
        assert gp.OptimalAUC().fit(cohort, executor=pool).sets.equals(model.sets)


def test_threads_and_executors_give_one_result(borderline):
    cohort = additive_cohort(400, 600, effect=1.2, missing=0.02)
    method = gp.OptimalAUC(permutations=12, pairs=20_000, triples=20_000)
    model = method.fit(cohort, threads=1)
    assert len(model.sets) > 1 and "the best 33 variants with every other" in repr(model)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for other in (method.fit(cohort, threads=3), method.fit(cohort, executor=pool)):
            assert all(other.details[name].equals(table) for name, table in model.details.items())
            assert other.to_bytes() == model.to_bytes()
        local = gp.OptimalAUC().fit(borderline).sets
        assert gp.OptimalAUC().fit(borderline, executor=pool).sets.equals(local)


def test_without_inference_there_are_no_p_values_and_the_curves_plot():
    model = gp.OptimalAUC().fit(parity_cohort(300, 8, [0, 1]), inference=False)
    assert model.sets["p_value"].to_list() == [None]
    assert len(model.plot().axes[0].lines) == model.curves["path"].n_unique()
    assert model.plot(1)._repr_png_()


@pytest.mark.parametrize("counts", [np.ones((30, 3)), np.full((30, 2), -1), np.eye(2)])
def test_a_cohort_without_information_gives_an_empty_model(counts):
    cohort = cohort_of(counts.astype(np.int8), np.arange(len(counts)) % 2 == 0)
    model = gp.OptimalAUC().fit(cohort)
    assert model.sets.is_empty() and model.predict(cohort)["probability"].to_list()[0] == 0.5


def test_a_study_runs_a_smaller_search_only_where_it_must():
    assert gp.OptimalAUC().for_study(parity_cohort(2000, 300, [0]))[1] is None
    method, reason = gp.OptimalAUC().for_study(parity_cohort(100, 1000, [0]))
    assert (method.working_set, method.triples) == (None, 2_000_000) and "triples=" in reason
    wide = parity_cohort(100, 20_000, [0])
    method, reason = gp.OptimalAUC(starts=2).for_study(wide)
    assert (method.max_order, method.starts) == (4, 2) and "working_set=1_500" in reason
    assert method.cost(wide).core_seconds < gp.OptimalAUC().cost(wide).core_seconds / 10


@pytest.mark.parametrize(
    "options",
    [{"max_order": 9}, {"permutations": -1}, {"criterion": "gini"}, {"delta": 2}, {"starts": 0}],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(gp.InputError, match=next(iter(options))):
        gp.OptimalAUC(**options)


def grouped(counts, is_case, groups):
    cohort = cohort_of(counts, is_case)
    return cohort.with_groups(cohort.samples.select("sample_id", group=pl.Series(groups)))


def test_copies_of_people_in_one_group_are_no_discovery():
    method, people = gp.OptimalAUC(permutations=39, max_order=2, starts=2), np.arange(300) // 3
    models = [
        method.fit(
            grouped(random_counts(100, 20, seed=seed)[people], people % 2 == 0, people),
            prepare=False,
        )
        for seed in range(10)
    ]
    assert sum(len(model.sets) > 0 for model in models) >= 5
    assert sum((model.sets["p_value"] <= 0.05).any() for model in models) <= 2
    assert any("300 samples share a group" in note for note in models[0].notes)


@pytest.mark.parametrize("design", ["matched pairs", "centres"])
def test_groups_leave_a_true_effect_significant(design):
    is_case = np.arange(400) % 2 == 0
    counts = random_counts(400, 10)
    counts[:, 3] = np.random.default_rng(0).binomial(2, np.where(is_case, 0.6, 0.3))
    groups = np.arange(400) // 2 if design == "matched pairs" else np.arange(400) // 150
    cohort = grouped(counts, is_case, groups)
    assert gp.OptimalAUC(permutations=39, max_order=2).fit(cohort).sets["p_value"][0] <= 1 / 40
