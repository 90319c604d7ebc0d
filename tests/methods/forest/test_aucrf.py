import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from cohorts import additive_cohort, random_counts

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
    for seed in range(20):
        cohort = gp.Cohort.from_numpy(
            random_counts(200, 1000, seed=seed), outcome=np.arange(200) < cases
        )
        aucs.append(gp.cross_validate(method, cohort).auc)
    assert abs(np.mean(aucs) - 0.5) < 3 * np.std(aucs) / np.sqrt(20)
    assert gp.AUCRF().fit(cohort, inference=False).selection_oob_auc > 0.75
