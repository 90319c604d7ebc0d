import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import additive_cohort, random_counts, trait_cohort

CAUSAL = {f"SNP{number}" for number in range(1, 11)}


def test_the_authors_example(data):
    cohort = gp.read(data / "AUCRF/exampleData.bed")
    model = gp.AUCRF().fit(cohort)
    theirs = pl.read_csv(data / "AUCRF/fit.auc_curve.tsv", separator="\t")
    assert set(model.variants["variant_id"][:10]) == CAUSAL
    assert 13 <= model.variants["importance"][0] <= 17
    assert sorted(model.curve["variants"]) == theirs["k"].to_list()
    assert 0.770 <= model.curve["selection_oob_auc"].max() <= 0.790
    discoveries = set(model.ranking.filter(pl.col("q_value") < 0.05)["variant_id"])
    assert discoveries >= CAUSAL and len(discoveries) <= 12

    result = gp.cross_validate(gp.AUCRF(), cohort)
    assert 0.745 <= result.auc <= 0.775
    assert set(result.selection.filter(frequency=1)["variant_id"]) >= CAUSAL


def test_the_model_is_the_forest_at_the_peak():
    cohort = additive_cohort()
    model = gp.AUCRF(trees=100).fit(cohort, inference=False)
    peak = model.curve.sort("selection_oob_auc", "variants", descending=[True, False]).row(0)
    assert (len(model.variants), model.selection_oob_auc) == peak[:2]
    assert model.variants["variant_id"].equals(model.ranking["variant_id"][: peak[0]])
    assert "q_value" not in model.variants
    assert not hasattr(model, "auc")
    assert "cross_validate" in repr(model)


def test_the_error_criterion_keeps_the_smallest_set_within_one_standard_error():
    method = gp.AUCRF(trees=100, criterion="error")
    model = method.fit(additive_cohort(), inference=False)
    lowest = model.curve["selection_oob_error"].min()
    close = model.curve.filter(
        pl.col("selection_oob_error") <= lowest + (lowest * (1 - lowest) / 600) ** 0.5
    )
    assert len(model.variants) == close["variants"].min()
    assert not method.is_balanced and gp.AUCRF().is_balanced


@pytest.mark.parametrize("criterion", ["auc", "error"])
@pytest.mark.parametrize(("kind", "metric"), [("quantitative", "r2"), ("survival", "c_index")])
def test_other_outcomes_keep_the_causal_variants(kind, metric, criterion):
    method = gp.AUCRF(trees=60, criterion=criterion, drop=0.3)
    model = method.fit(trait_cohort(kind, 1000, 40, effect=0.7), inference=False)
    kept = set(model.variants["variant_id"])
    assert {f"variant{number}" for number in range(1, 5)} <= kept and len(kept) < 20
    name = f"selection_oob_{metric}"
    assert model.curve.columns == ["variants", name, "selection_oob_error"]
    assert model.details[name] == model.curve.filter(variants=len(kept))[name].item()


def test_q_values_allow_for_the_choice_of_a_working_set():
    method = gp.AUCRF(trees=30, working_set=20, drop=0.6, min_leaf=10)
    null = (additive_cohort(200, 500, causal=0, seed=seed) for seed in range(5))
    assert sum(method.fit(c, prepare=False).ranking["q_value"].min() < 0.05 for c in null) <= 1
    ranking = method.fit(additive_cohort(1000, 500), prepare=False).ranking
    found = set(ranking.filter(pl.col("q_value") < 0.05)["variant_id"])
    assert len(ranking) == 20 and found >= {f"variant{number}" for number in range(1, 5)}


def test_a_study_lightens_wide_forests_but_keeps_what_the_user_set():
    assert gp.AUCRF().for_study(additive_cohort(100, 2000)) == (gp.AUCRF(), None)
    cohort = additive_cohort(100, 2001)
    method, reason = gp.AUCRF(trees=77).for_study(cohort)
    assert (method.trees, method.working_set) == (77, 500) and "working_set=500" in reason
    assert method.cost(cohort).core_seconds < gp.AUCRF(trees=77).cost(cohort).core_seconds


def test_sizes_can_jump_and_stop_early():
    method = gp.AUCRF(trees=10, drop=0.5, jump_to=20, min_variants=3)
    assert method.fit(additive_cohort(), inference=False).curve["variants"].to_list() == [
        60,
        20,
        9,
        4,
        3,
    ]


@pytest.mark.parametrize("cases", [100, 20])
def test_noise_gives_a_half(cases):
    method, aucs = gp.AUCRF(trees=60, drop=0.5), []
    for seed in range(10):
        cohort = gp.Cohort.from_numpy(
            random_counts(200, 1000, seed=seed), outcome=np.arange(200) < cases
        )
        aucs.append(gp.cross_validate(method, cohort, prepare=False).auc)
    assert abs(np.mean(aucs) - 0.5) < 3 * np.std(aucs) / np.sqrt(10)
    assert gp.AUCRF().fit(cohort, inference=False, prepare=False).selection_oob_auc > 0.75
