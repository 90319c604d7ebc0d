"""Slow, obvious single-variant tests, kinship and clumping."""

from fractions import Fraction
from itertools import product
from math import comb, factorial, log10

import numpy as np


def _neg_log10_tail(weights, observed):
    p = Fraction(sum(w for w in weights if w <= observed), sum(weights))
    return log10(p.denominator) - log10(p.numerator)


def exact_table(controls, cases):
    """-log10 p, from every 2 x 3 table with these margins, in whole numbers."""
    people = [a + b for a, b in zip(controls, cases, strict=True)]

    def weight(row):
        return comb(people[0], row[0]) * comb(people[1], row[1]) * comb(people[2], row[2])

    rows = ((a, b, sum(cases) - a - b) for a, b in product(*(range(n + 1) for n in people[:2])))
    return _neg_log10_tail([weight(row) for row in rows if row[2] >= 0], weight(cases))


def exact_equilibrium(zero, one, two):
    people, rare = zero + one + two, one + 2 * min(zero, two)

    def weight(hets):
        both = (rare - hets) // 2
        ways = factorial(both) * factorial(hets) * factorial(people - hets - both)
        return 2**hets * factorial(people) // ways

    return _neg_log10_tail([weight(h) for h in range(rare % 2, rare + 1, 2)], weight(one))


def logistic(design, is_case, firth=False):
    """The coefficients and their covariance; the design holds the intercept."""
    beta = np.zeros(design.shape[1])
    for _ in range(300 if firth else 25):
        risk = 1 / (1 + np.exp(-design @ beta))
        weights = risk * (1 - risk)
        covariance = np.linalg.inv(design.T @ (weights[:, None] * design))
        leverage = weights * (design @ covariance * design).sum(axis=1)
        step = covariance @ design.T @ (is_case - risk + firth * leverage * (0.5 - risk))
        beta += step / max(1, abs(step).max())
    return beta, covariance


def chi_square(test, terms, covariates, is_case):
    """Wald's or the score statistic of the terms."""
    null = np.column_stack([np.ones(len(is_case)), covariates])
    full, count = np.column_stack([null, terms]), terms.shape[1]
    if test == "logistic":
        beta, covariance = logistic(full, is_case)
        return beta[-count:] @ np.linalg.solve(covariance[-count:, -count:], beta[-count:])
    risk = 1 / (1 + np.exp(-null @ logistic(null, is_case)[0]))
    score = full.T @ (is_case - risk)
    return score @ np.linalg.solve(full.T @ ((risk * (1 - risk))[:, None] * full), score)


def king(first, second):
    called = (first >= 0) & (second >= 0)
    first, second = first[called].astype(int), second[called].astype(int)
    return 0.5 - ((first - second) ** 2).sum() / (4 * min((first == 1).sum(), (second == 1).sum()))


def clumps(counts, positions, merit, r2, window):
    """For each index variant, best first, the variants that it took."""
    free, found = set(range(len(merit))), {}
    for index in np.argsort(-merit, kind="stable"):
        if index not in free:
            continue
        free.remove(index)
        found[index] = []
        for other in sorted(v for v in free if abs(positions[v] - positions[index]) <= window):
            pair = counts[:, [index, other]]
            if np.corrcoef(pair[(pair >= 0).all(axis=1)].T)[0, 1] ** 2 > r2:
                found[index].append(other)
        free -= set(found[index])
    return found


def least_squares(terms, covariates, trait):
    """The terms' coefficients, their covariance, and the residual degrees of freedom."""
    design = np.column_stack([np.ones(len(trait)), covariates, terms])
    inverse, count = np.linalg.inv(design.T @ design), terms.shape[1]
    beta, freedom = inverse @ design.T @ trait, len(trait) - design.shape[1]
    variance = ((trait - design @ beta) ** 2).sum() / freedom
    return beta[-count:], variance * inverse[-count:, -count:], freedom


def cox_slopes(design, beta, time, is_event, entry):
    """The gradient and the information of Efron's partial likelihood, one event at a time."""
    hazards, gradient = np.exp(design @ beta), design[is_event].sum(axis=0)
    information = np.zeros((len(beta), len(beta)))
    for moment in np.unique(time[is_event]):
        is_failing = is_event & (time == moment)
        for rank in range(ties := is_failing.sum()):
            shares = hazards * (((entry < moment) & (time >= moment)) - rank / ties * is_failing)
            shares /= shares.sum()
            mean = shares @ design
            gradient = gradient - mean
            information += design.T @ (shares[:, None] * design) - np.outer(mean, mean)
    return gradient, information


def cox(design, *outcome):
    """The last column's coefficient, its standard error, and its score test's chi-square."""
    beta, statistic = np.zeros(design.shape[1]), 0.0
    for free in (len(beta) - 1, len(beta)):
        for step in range(6):
            gradient, information = cox_slopes(design, beta, *outcome)
            change = np.linalg.solve(information[:free, :free], gradient[:free])
            if step == 0 and free == len(beta):
                statistic = gradient @ change
            beta[:free] += change
    return beta[-1], np.linalg.inv(information)[-1, -1] ** 0.5, statistic


def mixed_chi_squares(counts, chromosomes, trait):
    """Generalised least squares with dense matrices, and REML afresh without each chromosome."""
    centred, trait = counts - counts.mean(axis=0), trait - trait.mean()
    is_common = (np.abs(counts.mean(axis=0) - 1) <= 0.98) & (counts.std(axis=0) > 0)
    standard = centred[:, is_common] / centred[:, is_common].std(axis=0)
    found, freedom = np.full(counts.shape[1], np.nan), len(trait) - 1
    for chromosome in np.unique(chromosomes):
        others = standard[:, chromosomes[is_common] != chromosome]
        values, vectors = np.linalg.eigh(others @ others.T / others.shape[1])
        variances = 1 + np.geomspace(1e-3, 19, 200)[:, None] * values
        rotated = vectors.T @ trait
        squares = (rotated**2 / variances).sum(axis=1)
        best = np.argmin(np.log(variances).sum(axis=1) + freedom * np.log(squares))
        rows = is_common & (chromosomes == chromosome)
        tested = vectors.T @ centred[:, rows]
        explained = (rotated / variances[best] @ tested) ** 2 / (1 / variances[best] @ tested**2)
        found[rows] = explained * (freedom - 1) / (squares[best] - explained)
    return found
