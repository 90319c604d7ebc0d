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
