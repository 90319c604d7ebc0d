import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import genoprofile as gp
from cohorts import additive_cohort, random_counts
from genoprofile import _core
from genoprofile.methods.base import Training
from genoprofile.methods.penalized.sparse import sparsest_near_best
from genoprofile.outcomes import Binary
from reference import penalized as reference

pytestmark = pytest.mark.filterwarnings("error::genoprofile.GenoprofileWarning")
Prior = _core.penalized.Prior


def scores(model, cohort):
    return model.predict(cohort, min_coverage=0)["score"].to_numpy()


def rows_of(model, cohort):
    names = cohort.variants["variant_id"].to_list()
    return [names.index(name) for name in model.variants["variant_id"]]


def test_published_slopes():
    assert Prior.normal_gamma(0.8).slope(1, 1) == pytest.approx(1.578407819, rel=1e-9)
    assert Prior.normal_gamma(0.09).slope(0.000819, 1) == pytest.approx(50.32580872, rel=1e-9)
    assert Prior.normal_exponential_gamma(0.1).slope(0.018069, 0) == pytest.approx(50, rel=1e-4)
    assert Prior.normal_gamma(0.5).slope(1, 0) == np.inf


@pytest.mark.parametrize("size", [1e-12, 1e-4, 0.1, 3, 500])
@pytest.mark.parametrize("scale", [1e-5, 0.02, 100])
def test_slopes_match_integrals_of_the_priors(size, scale):
    for k in (0, 0.09, 0.5, 0.999, 1):
        expected = size * reference.normal_gamma_precision(size, k, scale)
        assert Prior.normal_gamma(k).slope(scale, size) == pytest.approx(expected, rel=1e-8)
    for shape in (0.001, 0.1, 2, 5000):
        expected = size * reference.normal_exponential_gamma_precision(size, shape, scale)
        found = Prior.normal_exponential_gamma(shape).slope(scale, size)
        assert found == pytest.approx(expected, rel=1e-8)


def test_slopes_reach_their_limits():
    assert Prior.normal_gamma(0.3).slope(2, 1e200) == pytest.approx(1)
    assert Prior.normal_gamma(0.3).slope(2, 1e-100) == pytest.approx(0.4e100)
    prior = Prior.normal_exponential_gamma(0.1)
    assert prior.slope(1, 1e100) * 1e100 == pytest.approx(1.2)
    assert prior.slope(1, 1e-300) == pytest.approx(prior.slope(1, 0))


@pytest.mark.parametrize(
    ("method", "precision", "parameters"),
    [
        (gp.GeneRaVE, reference.normal_gamma_precision, {"k": 0, "b": 0.05}),
        (gp.GeneRaVE, reference.normal_gamma_precision, {"k": 0.7, "b": 0.01}),
        (
            gp.HyperLasso,
            reference.normal_exponential_gamma_precision,
            {"shape": 0.1, "scale": 0.04},
        ),
        (gp.HyperLasso, reference.normal_exponential_gamma_precision, {"shape": 3, "scale": 0.11}),
    ],
)
def test_a_mode_is_a_fixed_point_of_em(method, precision, parameters):
    age = pl.DataFrame({"age": np.random.default_rng(5).normal(size=500)})
    cohort = additive_cohort(500, 400, missing=0.05, covariates=age)
    model, training = method(**parameters).fit(cohort, prepare=False), Training.of(cohort)
    terms, deviations = reference.terms_of(cohort.to_numpy())
    rows, log_odds = rows_of(model, cohort), scores(model, cohort)
    standardised = model.variants["weight"].to_numpy() * deviations[rows]
    assert len(rows) > 4

    columns = np.column_stack([np.ones(500), training.design, terms[:, rows]])
    mode = np.array([log_odds.mean(), *model.scorer.covariate_weights, *standardised])
    precisions = [0, 0, *(precision(abs(x), *parameters.values()) for x in standardised)]
    moved = reference.em_step(columns, training.outcome.is_case, mode, np.array(precisions))
    assert moved == pytest.approx(mode, abs=1e-5)

    if method is gp.HyperLasso:
        at_zero = 1e-12 * precision(1e-12, *parameters.values())
        pulls = 500 * reference.gradients(terms, training.outcome.is_case, log_odds)
        assert abs(np.delete(pulls, rows)).max() <= at_zero


def test_generave_with_k_of_one_is_the_lasso():
    cohort = additive_cohort(400, 500, missing=0.02)
    model = gp.GeneRaVE(k=1, b=0.01).fit(cohort, prepare=False)
    lasso = gp.PenalizedRegression(penalty=np.sqrt(2 / 0.01) / 400).fit(cohort, prepare=False)
    assert model.variants["variant_id"].equals(lasso.variants["variant_id"])
    assert scores(model, cohort) == pytest.approx(scores(lasso, cohort), abs=1e-5)
    sharper = gp.GeneRaVE(k=0.2, b=0.01).fit(cohort, prepare=False)
    assert set(sharper.variants["variant_id"]) < set(lasso.variants["variant_id"])


@pytest.mark.parametrize("b", [1, 1e3, 1e6])
def test_strong_variants_survive_a_start_that_separates_the_classes(b):
    cohort = additive_cohort(200, 2000, effect=2)
    assert set(rows_of(gp.GeneRaVE(k=0, b=b).fit(cohort, prepare=False), cohort)) >= {0, 1, 2, 3}


def test_generave_on_the_published_example(data):
    cohort = gp.read(data / "AUCRF" / "exampleData.bed")
    selected, causal = (
        set(gp.GeneRaVE().fit(cohort, prepare=False).variants["variant_id"]),
        range(1, 11),
    )
    assert selected >= {f"SNP{number}" for number in causal}
    assert len(selected) <= 12
    assert gp.cross_validate(gp.GeneRaVE(), cohort, seed=1).auc >= 0.79


@pytest.mark.parametrize("method", [gp.GeneRaVE, gp.HyperLasso])
def test_noise_selects_nothing(method):
    cohorts = [additive_cohort(300, 500, causal=0, seed=seed) for seed in range(15)]
    assert np.median([len(method().fit(cohort, prepare=False).variants) for cohort in cohorts]) == 0


@pytest.mark.parametrize(
    ("method", "names"), [(gp.GeneRaVE, ("k", "b")), (gp.HyperLasso, ("shape", "scale"))]
)
def test_tuning_finds_the_causal_variants_and_can_be_repeated(method, names):
    cohort = additive_cohort(1000, 2000, missing=0.02)
    model = gp.Model.from_bytes(method().fit(cohort, threads=3, prepare=False).to_bytes())
    assert sorted(rows_of(model, cohort)) == [0, 1, 2, 3]
    assert model.curve.equals(method().fit(cohort, threads=1, prepare=False).curve)
    assert model.plot().axes[0].get_xlabel() == names[1]

    tuned = {name: getattr(model, name) for name in names}
    mode = method(**tuned).fit(cohort, prepare=False).variants["weight"].to_numpy()
    assert model.variants["weight"].to_numpy() == pytest.approx(model.recalibration * mode)
    for name, other in (names, names[::-1]):
        curve = method(**{name: tuned[name]}).fit(cohort, prepare=False).curve
        assert set(curve[name]) == {tuned[name]}
        assert curve[other].n_unique() > 1


def test_the_sparsest_within_one_standard_error_wins():
    folds = np.array([0.5, 0.7, 0.6, 0.4])
    losses = folds + np.array([[0.02] * 4, [0.03, -0.02, 0.02, -0.02], [0] * 4])
    assert sparsest_near_best(losses, np.array([1, 5, 9]))[1] == 1


def test_one_of_identical_variants_is_selected():
    base = additive_cohort(800, 300)
    counts = base.to_numpy()
    counts = np.column_stack([counts[:, :1], counts, 2 - counts[:, :4]])
    cohort = gp.Cohort.from_numpy(counts, outcome=base.samples["outcome"])
    for method in (gp.GeneRaVE(), gp.HyperLasso(), gp.GeneRaVE(k=1, b=0.002, refit=True)):
        rows = rows_of(method.fit(cohort, prepare=False), cohort)
        originals = [max(row - 1, 0) % 300 for row in rows]
        assert sorted(row for row in originals if row < 4) == [0, 1, 2, 3]


def test_the_refit_is_backward_selection_by_aic():
    age = pl.DataFrame({"age": np.random.default_rng(5).normal(size=600)})
    cohort = additive_cohort(600, 40, missing=0.03, covariates=age)
    terms, training = reference.terms_of(cohort.to_numpy())[0], Training.of(cohort)

    def fit(rows):
        return training.outcome.fit(np.column_stack([training.design, terms[:, rows]]))

    rows = rows_of(gp.GeneRaVE(k=1, b=0.05).fit(cohort, prepare=False), cohort)
    selected = len(rows)
    while True:
        smaller = max(
            ([r for r in rows if r != x] for x in rows), key=lambda s: fit(s).log_likelihood
        )
        if fit(rows).log_likelihood - fit(smaller).log_likelihood >= 1:
            break
        rows = smaller
    model = gp.GeneRaVE(k=1, b=0.05, refit=True).fit(cohort, prepare=False)
    assert sorted(rows_of(model, cohort)) == sorted(rows)
    assert len(rows) < selected
    expected = fit(rows).predictor(np.column_stack([training.design, terms[:, rows]]))
    assert scores(model, cohort) == pytest.approx(expected, abs=1e-6)


def test_a_covariate_level_of_one_class_leaves_the_refit_unpenalised():
    counts = random_counts(400, 10)
    is_case = np.random.default_rng(1).logistic(size=400) < 1.5 * (counts[:, 2] - 0.7)
    is_apart = is_case & (np.arange(400) < 20)
    site = pl.DataFrame({"site": np.where(is_apart, "small", "large")})
    cohort = gp.Cohort.from_numpy(counts, outcome=is_case, covariates=site)
    model = gp.GeneRaVE(refit=True).fit(cohort, prepare=False)
    rest = Binary(is_case[~is_apart]).fit(1.0 * counts[~is_apart][:, rows_of(model, cohort)])
    assert 2 in rows_of(model, cohort) and "Firth" not in model.notes[-1]
    assert model.variants["weight"].to_numpy() == pytest.approx(rest.weights, abs=1e-5)


def test_the_refit_of_nothing_and_of_separated_classes():
    counts = random_counts(200, 20)
    cohort = gp.Cohort.from_numpy(counts, outcome=counts[:, 2] > 0)
    model = gp.GeneRaVE(refit=True).fit(cohort, prepare=False)
    assert rows_of(model, cohort) == [2]
    assert "Firth" in model.notes[-1]
    empty = gp.GeneRaVE(k=0, b=1e-9, refit=True).fit(cohort, prepare=False)
    assert expit(scores(empty, cohort)) == pytest.approx((counts[:, 2] > 0).mean())


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        (gp.GeneRaVE, "k", 1.5),
        (gp.GeneRaVE, "b", 0),
        (gp.GeneRaVE, "refit", "yes"),
        (gp.HyperLasso, "shape", 0),
        (gp.HyperLasso, "scale", np.nan),
        (gp.HyperLasso, "folds", 1),
    ],
)
def test_bad_options_are_named(method, name, value):
    with pytest.raises(gp.InputError, match=f"^{name} must"):
        method(**{name: value})
