"""Cells, their evidence and the scans' tests, one person and one set at a time."""

import math
from collections import defaultdict

import numpy as np
from scipy.special import betaln, expit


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


def evidence(counts, is_case, variants, strata=None):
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


def likelihood_ratio_test(counts, is_case, test, covariates=None):
    """The people, the statistic and its degrees of freedom."""
    covariates = np.empty((len(counts), 0)) if covariates is None else covariates
    counts, is_case, covariates = complete(counts, is_case, covariates)
    if not len(counts):
        return 0, 0.0, 0
    full = np.column_stack([(counts == cell).all(axis=1) for cell in members(counts)]) * 1.0
    null = np.ones((len(counts), 1))
    if test == "interaction":
        null = np.column_stack([counts == copies for copies in range(3)]) * 1.0
    fits = [log_likelihood(np.hstack([terms, covariates]), is_case) for terms in (full, null)]
    return len(counts), 2 * (fits[0] - fits[1]), full.shape[1] - np.linalg.matrix_rank(null)
