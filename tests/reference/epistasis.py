"""Cells, their log Bayes factors and the scans' tests, one person and one set at a time."""

import math
from collections import defaultdict

import numpy as np
from scipy.special import betaln, expit
from scipy.stats import f as f_ratio, nbinom, poisson


def complete(counts, *columns):
    is_called = (counts >= 0).all(axis=1)
    return counts[is_called], *(column[is_called] for column in columns)


def members(counts):
    cells = defaultdict(list)
    for person, genotypes in enumerate(counts.tolist()):
        cells[tuple(genotypes)].append(person)
    return cells


def table(counts, is_case):
    """The cases and the controls of each occupied cell."""
    counts, is_case = complete(counts, is_case)
    cells = members(counts).items()
    return {cell: (is_case[who].sum(), (~is_case[who]).sum()) for cell, who in cells}


def optimal_auc(counts, is_case):
    """Compares every case with every control."""
    counts, is_case = complete(counts, is_case)
    scores = np.zeros(len(counts))
    for who in members(counts).values():
        scores[who] = is_case[who].mean()
    return (np.sign(scores[is_case, None] - scores[~is_case]).mean() + 1) / 2


def log_bayes_factor(counts, is_case, variants, strata=None):
    strata = np.zeros(len(counts)) if strata is None else strata
    counts, is_case, strata = complete(counts, is_case, strata)
    expected = np.array([is_case[strata == stratum].mean() for stratum in strata])

    def log_factor(who, strength):
        cases, controls, share = is_case[who].sum(), (~is_case[who]).sum(), expected[who].mean()
        if share in (0, 1):
            return 0.0
        prior = strength * share, strength * (1 - share)
        marginal = betaln(prior[0] + cases, prior[1] + controls) - betaln(*prior)
        return marginal - cases * math.log(share) - controls * math.log(1 - share)

    def best(cells):
        return max(sum(log_factor(who, s) for who in cells) for s in (2, 8, 32, 64))

    gain = best(members(counts).values()) - best([np.arange(len(counts))])
    return gain - math.log(math.comb(variants, counts.shape[1]))


def normal_log_bayes_factor(counts, trait, variants):
    """By the full covariance of the people's values, with the variance integrated out."""
    counts, trait = complete(counts, trait)
    trait = trait - trait.mean()

    def best(same_cell):
        def log_factor(strength):
            covariance = np.eye(len(trait)) + same_cell / strength
            shrinkage = trait @ np.linalg.solve(covariance, trait) / (trait @ trait)
            return -(np.linalg.slogdet(covariance)[1] + (len(trait) - 1) * math.log(shrinkage)) / 2

        return max(map(log_factor, (2, 8, 32, 64)))

    same_cell = (counts[:, None] == counts).all(axis=2)
    gain = best(same_cell) - best(np.ones_like(same_cell))
    return gain - math.log(math.comb(variants, counts.shape[1]))


def event_log_bayes_factor(counts, is_event, expected, variants):
    """A Poisson count with a gamma rate is negative binomial."""
    counts, is_event, expected = complete(counts, is_event, expected)
    expected = expected * is_event.sum() / expected.sum()

    def log_factor(who, strength):
        shape, events, mean = strength * is_event.mean(), is_event[who].sum(), expected[who].sum()
        return nbinom.logpmf(events, shape, shape / (shape + mean)) - poisson.logpmf(events, mean)

    def best(cells):
        return max(sum(log_factor(who, s) for who in cells) for s in (2, 8, 32, 64))

    gain = best(members(counts).values()) - best([np.arange(len(counts))])
    return gain - math.log(math.comb(variants, counts.shape[1]))


def log_likelihood(design, is_case):
    """The supremum for a logistic model, by Newton's method with halved steps."""

    def at(log_odds):
        return -np.logaddexp(0, np.where(is_case, -log_odds, log_odds)).sum()

    log_odds = np.zeros(len(design))
    for _ in range(60):
        risks = expit(log_odds)
        information = design.T @ (design * (risks * (1 - risks))[:, None])
        step = design @ np.linalg.lstsq(information, design.T @ (is_case - risks), 1e-13)[0]
        while at(log_odds + step) < at(log_odds):
            step /= 2
        if at(log_odds + step) - at(log_odds) < 1e-10:
            break
        log_odds += step
    return at(log_odds)


def designs(counts, test):
    """The full model and the null model."""
    full = np.column_stack([(counts == cell).all(axis=1) for cell in members(counts)]) * 1.0
    if test == "joint":
        return full, np.ones((len(counts), 1))
    return full, np.column_stack([counts == copies for copies in range(3)]) * 1.0


def test_of_cells(counts, outcome, test, covariates):
    """The people, the statistic, its degrees of freedom, and for a quantitative trait its p."""
    counts, people, covariates = complete(counts, np.arange(len(counts)), covariates)
    if not len(counts):
        return 0, 0.0, 0, None
    outcome, (full, null) = outcome.take(people), designs(counts, test)
    df = full.shape[1] - np.linalg.matrix_rank(null)
    models = [np.hstack([terms, covariates]) for terms in (full, null)]
    if outcome.kind == "quantitative":
        fitted = (terms @ np.linalg.lstsq(terms, outcome.values)[0] for terms in models)
        left, before = (((outcome.values - own) ** 2).sum() for own in fitted)
        free = len(counts) - models[0].shape[1]
        ratio = (before - left) / max(df, 1) / (left / free)
        return len(counts), ratio, df, f_ratio.sf(ratio, max(df, 1), free)
    if outcome.kind == "binary":
        fits = [log_likelihood(terms, outcome.is_case) for terms in models]
    else:
        fits = [outcome.fit(terms, ridge=1e-8).log_likelihood for terms in models]
    return len(counts), 2 * (fits[0] - fits[1]), df, None
