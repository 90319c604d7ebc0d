from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import genoprofile as gp
from genoprofile.models.cells import CellScorer
from genoprofile.plots.cells import grid
from interacting import awkward_counts, cohort_of, parity_cohort, parity_counts, parity_trait
from reference import epistasis as reference

SETS = [[0], [3], [0, 1], [2, 6], [5, 0], [1, 6, 7], [0, 1, 2, 6, 7, 8]]


def names(rows):
    return [f"v{row}" for row in rows]


@pytest.mark.parametrize("samples", [60, 2000])
@pytest.mark.parametrize("rows", SETS, ids=str)
def test_table_auc_and_log_bayes_factor_match_the_reference(rows, samples):
    counts, is_case = awkward_counts(samples)
    roc = gp.optimal_roc(cohort_of(counts, is_case), names(rows))
    expected = reference.table(counts[:, rows], is_case)
    cases, controls = np.sum(list(expected.values()), axis=0)
    assert len(roc.table) == len(expected) and roc.n == cases + controls
    for cell in roc.table.iter_rows(named=True):
        a, b = expected[tuple(cell["genotypes"])]
        assert (cell["cases"], cell["controls"]) == (a, b)
        assert cell["likelihood_ratio"] == pytest.approx(a / cases * controls / b if b else np.inf)
    assert roc.training_auc == pytest.approx(reference.optimal_auc(counts[:, rows], is_case))
    area = np.trapezoid(roc.curve["true_positive_rate"], roc.curve["false_positive_rate"])
    assert area == pytest.approx(roc.training_auc)
    assert roc.evidence == pytest.approx(
        reference.log_bayes_factor(counts[:, rows], is_case, 9), abs=1e-8
    )


@pytest.mark.parametrize("rows", SETS, ids=str)
def test_the_log_bayes_factor_within_strata_matches_the_reference(rows):
    counts, is_case = awkward_counts(500)
    centre = (np.arange(500) % 7 + 2 * is_case) // 3
    cohort = cohort_of(counts, is_case, centre=[f"c{level}" for level in centre])
    expected = reference.log_bayes_factor(counts[:, rows], is_case, 9, centre)
    assert gp.optimal_roc(cohort, names(rows)).evidence == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        (["v0", "rs1"], "no variant named 'rs1'"),
        (["v0", "v0"], "different variants"),
        ([], "different variants"),
        (3, "list of variant IDs"),
        (["v0", "v4"], "Only 0 samples"),
    ],
)
def test_a_bad_set_is_named(variants, message):
    with pytest.raises(gp.InputError, match=message):
        gp.optimal_roc(cohort_of(*awkward_counts()), variants)


def test_the_grid_shows_each_cell_where_it_belongs():
    counts, is_case = awkward_counts()
    cohort = gp.Cohort.from_numpy(counts[:, [0, 2]], outcome=is_case, variants=["$a^$", "b"])
    roc = gp.optimal_roc(cohort, ["$a^$", "b"])
    figure = roc.plot_table()
    shown = {(text.get_position(), text.get_text()) for text in figure.axes[0].texts}
    for (row, column), (cases, controls) in reference.table(counts[:, [0, 2]], is_case).items():
        assert ((column, row), f"cases {cases}\ncontrols {controls}") in shown
    assert figure._repr_png_() and roc.plot()._repr_png_() and "Training AUC" in repr(roc)
    with pytest.raises(gp.InputError, match="of 3 variants"):
        grid(gp.optimal_roc(cohort_of(counts, is_case), names([0, 1, 2])).table)


@pytest.fixture(scope="module")
def model():
    return gp.OptimalAUC(permutations=0).fit(parity_cohort(800, 6, [0, 1], missing=0.05))


def test_a_score_is_the_shrunken_log_ratio_and_falls_back_without_a_call():
    rng = np.random.default_rng(0)
    counts = rng.binomial(2, 0.5, (3000, 2)).astype(np.int8)
    is_case = rng.random(3000) < 0.15 + 0.17 * counts.prod(axis=1)
    cohort = cohort_of(counts, is_case)
    model = gp.OptimalAUC(permutations=0).fit(cohort)
    assert model.sets.filter("used")["order"].to_list() == [2]
    people = np.array([[2, 2], [0, 1], [2, -1], [-1, 0], [-1, -1]], dtype=np.int8)
    risks = model.predict(cohort_of(people, None), min_coverage=0)["probability"]
    like = [((counts == person) | (person < 0)).all(axis=1) for person in people]
    prior = is_case.mean()
    shrunken = [
        [(is_case[who].sum() + s * prior) / (who.sum() + s) for who in like] for s in (2, 8, 32, 64)
    ]
    assert any(np.allclose(risks, expected, rtol=1e-6) for expected in shrunken)


def test_a_small_cell_is_neither_shown_nor_stored():
    counts, is_case = parity_counts(900, 4, [0, 1])
    in_corner = (counts[:, :2] == 2).all(axis=1)
    kept = ~in_corner | (in_corner.cumsum() <= 3)
    model = gp.OptimalAUC(permutations=0).fit(cohort_of(counts[kept], is_case[kept]))
    assert len(model.cells) == 8 and [2, 2] not in model.cells["genotypes"].to_list()
    table = model.scorer.tables[0].reshape(4, 4)
    assert table[2, 2] == table[2, 3]
    # Nor can the small cell be worked out from the margins: its people's outcomes move nothing.
    flipped = gp.OptimalAUC(permutations=0).fit(
        cohort_of(counts[kept], (is_case ^ in_corner)[kept])
    )
    assert flipped.scorer.tables[0] == pytest.approx(model.scorer.tables[0], abs=1e-9)
    assert model.scorer.disclosure is None
    exposed = gp.OptimalAUC(permutations=0, min_cell=1).fit(cohort_of(counts[kept], is_case[kept]))
    assert "a few training people" in gp.Model.from_bytes(exposed.to_bytes()).scorer.disclosure


@pytest.mark.parametrize("kind", ["quantitative", "survival"])
def test_other_outcomes_have_tables_and_grids_but_no_roc_curve(kind):
    cohort = parity_trait(kind, 600, 5, [1, 3], effect=0.6)
    cells = gp.OptimalAUC(permutations=0).fit(cohort).cells.filter(set=0)
    top, rows = cells.row(0, named=True), [int(name[1:]) for name in cells["variant_ids"][0]]
    own = cohort.samples["outcome"].filter(
        (cohort.to_numpy()[:, rows] == top["genotypes"]).all(axis=1)
    )
    assert sum(top["genotypes"]) % 2 == 1 and top["n"] == len(own)
    assert top["mean"] == pytest.approx(own.mean()) if "mean" in top else top["events"] == own.sum()
    assert grid(cells)._repr_png_()
    with pytest.raises(gp.InputError, match=f"this outcome is {kind}"):
        gp.optimal_roc(cohort, ["v1"])


def test_a_saved_model_scores_swapped_alleles_alike(model):
    cohort = parity_cohort(100, 6, [0, 1], seed=1, missing=0.1)
    swapped = replace(
        cohort,
        genotypes=cohort.genotypes.take_variants(np.arange(6), flip=True),
        variants=cohort.variants.with_columns(
            effect_allele="other_allele", other_allele="effect_allele"
        ),
    ).take_variants(np.arange(6)[::-1])
    again = gp.Model.from_bytes(model.to_bytes())
    assert again.predict(swapped, min_coverage=0).equals(model.predict(cohort, min_coverage=0))
    assert all(again.details[name].equals(model.details[name]) for name in model.details)


@pytest.mark.parametrize(
    "damage",
    [
        {"sets": [[0, 0]]},
        {"sets": [[0, 2]]},
        {"sets": [[0, -1]]},
        {"sets": [[0, 1.0]]},
        {"sets": [[0], [1]]},
        {"sets": [[0, 1], []]},
        {"tables": [np.zeros(15)]},
        {"tables": [np.r_[np.nan, np.zeros(15)]]},
        {"tables": [np.r_[1e308, np.zeros(15)]]},
        {"tables": [np.ones(16)]},
        {"covariate_weights": np.ones(1)},
    ],
    ids=str,
)
def test_a_damaged_scorer_is_refused(model, damage):
    assert isinstance(model.scorer, CellScorer) and len(model.variants) == 2
    saved = replace(model, scorer=replace(model.scorer, **damage)).to_bytes()
    with pytest.raises(gp.InputError, match="damaged"):
        gp.Model.from_bytes(saved)


def test_a_models_cells_are_those_of_its_sets(model):
    cohort = parity_cohort(800, 6, [0, 1], missing=0.05)
    table = gp.optimal_roc(cohort, model.sets["variant_ids"][0]).table
    assert model.cells.filter(pl.col("set") == 0).drop("set").equals(table)
