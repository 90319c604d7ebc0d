import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import false_discovery_control
from sklearn.metrics import roc_auc_score

import genoprofile as gp
from genoprofile.outcomes import Binary, Quantitative, Survival, roc
from genoprofile.outcomes.folds import assign_folds
from genoprofile.stats.intervals import clustered_variance
from genoprofile.stats.tails import q_values


def follow_up(seed, people=150, *, has_entry=False):
    """Times in whole years, so that ties are heavy. Entries fall between them."""
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(people, 2))
    time = np.ceil(rng.exponential(4 * np.exp(-design @ [0.7, 0])))
    entry = np.floor(rng.random(people) * time) + 0.5 if has_entry else None
    return design, Survival(rng.random(people) < 0.7, time, entry)


@pytest.mark.parametrize("seed", range(3))
def test_the_auc_and_its_variance_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    is_case = rng.random(150) < 0.3
    scores = np.round(rng.normal(is_case), seed)
    wins = (np.sign(scores[is_case, None] - scores[~is_case]) + 1) / 2
    found = Binary(is_case).measure(scores)
    assert found.value == pytest.approx(wins.mean())
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    assert (found.influences**2).sum() == pytest.approx(variance)
    rescaled = roc_auc_score(is_case, scores, max_fpr=0.1)
    assert roc.partial_auc(scores, is_case) == pytest.approx(0.005 + (2 * rescaled - 1) * 0.095)
    p_values = rng.random(50) ** 3
    assert q_values(p_values) == pytest.approx(false_discovery_control(p_values))


@pytest.mark.parametrize("has_entry", [False, True])
def test_the_c_index_matches_a_naive_count(has_entry):
    design, outcome = follow_up(1, has_entry=has_entry)
    scores, time, is_event = design[:, 0].round(1), outcome.time, outcome.is_event
    outlives = (time > time[:, None]) | ((time == time[:, None]) & ~is_event)
    pairs = is_event[:, None] & outlives & (outcome.entry < time[:, None] if has_entry else True)
    wins = pairs * (np.sign(scores[:, None] - scores) + 1) / 2
    found = outcome.measure(scores)
    assert found.value == pytest.approx(wins.sum() / pairs.sum())
    own_wins, own_pairs = wins.sum(0) + wins.sum(1), pairs.sum(0) + pairs.sum(1)
    assert found.influences == pytest.approx((own_wins - found.value * own_pairs) / pairs.sum())


def test_r2_carries_the_sign_of_the_correlation():
    scores, noise = np.random.default_rng(0).normal(size=(2, 200))
    trait = Quantitative(scores + noise)
    square = np.corrcoef(scores, trait.values)[0, 1] ** 2
    assert trait.measure(scores).value == pytest.approx(square)
    assert trait.measure(-scores).value == pytest.approx(-square)


def test_constant_scores_are_chance():
    _, survival = follow_up(0)
    for outcome in survival, Binary(survival.is_event), Quantitative(survival.time):
        assert outcome.measure(np.ones(150)).value == outcome.chance


@pytest.mark.parametrize("kind", ["binary", "quantitative", "survival", "delayed entry"])
def test_regressions_with_an_offset_match_statsmodels(kind):
    design, outcome = follow_up(2, has_entry=kind == "delayed entry")
    offset, with_ones = np.random.default_rng(0).normal(0, 0.3, 150), sm.add_constant(design)
    if kind == "binary":
        outcome = Binary(outcome.time < 3)
        theirs = sm.GLM(outcome.values, with_ones, sm.families.Binomial(), offset=offset).fit()
    elif kind == "quantitative":
        outcome = Quantitative(outcome.time * 1e-12)
        offset *= 1e-12
        theirs = sm.OLS(outcome.values - offset, with_ones).fit()
    else:
        columns = outcome.time, design, outcome.is_event, outcome.entry
        theirs = sm.PHReg(*columns, offset=offset, ties="efron").fit()
    ours = outcome.fit(design, offset=offset)
    assert ours.converged
    np.testing.assert_allclose(ours.weights, theirs.params[-2:], rtol=1e-5)
    np.testing.assert_allclose(ours.standard_errors, theirs.bse[-2:], rtol=1e-4)
    assert ours.log_likelihood == pytest.approx(theirs.llf)


@pytest.mark.parametrize("has_entry", [False, True])
def test_the_gradient_is_the_slope_of_the_loss(has_entry):
    design, survival = follow_up(3, 40, has_entry=has_entry)
    for outcome in survival, Binary(survival.is_event), Quantitative(survival.time):
        at, steps = design[:, 0], 1e-5 * np.eye(40)
        slopes = [(outcome.loss(at - step) - outcome.loss(at + step)) / 2e-5 for step in steps]
        np.testing.assert_allclose(outcome.gradient_and_weights(at)[0], slopes, atol=1e-6)


def test_the_baseline_is_breslows():
    design, outcome = follow_up(4)
    times, hazards = outcome.baseline(design[:, 0])
    steps = [
        outcome.is_event[outcome.time == t].sum() / np.exp(design[outcome.time >= t, 0]).sum()
        for t in times
    ]
    assert hazards == pytest.approx(np.cumsum(steps))


def test_copies_in_one_group_add_no_certainty():
    rng = np.random.default_rng(0)
    outcome, scores, copies = Binary(np.arange(80) < 30), rng.normal(size=80), np.arange(320) % 80
    once = clustered_variance(outcome.measure(scores).influences, None)
    repeated = outcome.take(copies).measure(scores[copies]).influences
    assert clustered_variance(repeated, copies) == pytest.approx(once, rel=0.03)


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_level_and_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    people, count = rng.integers(120, 400), rng.integers(2, 8)
    is_case = rng.random(people) < rng.uniform(0.2, 0.8)
    fold = assign_folds(Binary(is_case), None, count, seed=seed)
    for members in is_case, ~is_case, slice(None):
        assert np.ptp(np.bincount(fold[members], minlength=count)) <= 1
    groups = rng.integers(0, people, people)
    fold = assign_folds(Binary(is_case), groups, count, seed=seed)
    assert all(len(set(fold[groups == group])) == 1 for group in groups)
    assert np.ptp(np.bincount(fold[is_case])) <= 3


def test_impossible_folds_are_refused():
    with pytest.raises(gp.InputError, match="5 folds need at least 5 cases"):
        assign_folds(Binary(np.arange(50) < 4), None, 5, seed=0)
    with pytest.raises(gp.InputError, match="5 folds need at least 5 events"):
        assign_folds(Survival(np.arange(50) < 4, np.arange(50.0)), None, 5, seed=0)
    with pytest.raises(gp.InputError, match="the largest of 25"):
        assign_folds(Binary(np.arange(50) % 2 == 0), np.arange(50) // 25, 5, seed=0)
