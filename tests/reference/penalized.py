"""Penalised regression on a dense matrix, and the sparse priors by integration."""

import numpy as np
from scipy import integrate, special


def terms_of(counts, coding="additive"):
    """Standardised, mean-filled columns; under triple coding, three in a row for each variant."""
    counts = np.where(counts < 0, np.nan, counts)
    kinds = [counts, np.minimum(counts, 1), np.maximum(counts - 1, 0)]
    terms = np.stack(kinds[: 3 if coding == "triple" else 1], axis=2).reshape(len(counts), -1)
    means = np.nansum(terms, axis=0) / np.maximum((~np.isnan(terms)).sum(axis=0), 1)
    centred = np.nan_to_num(terms - means)
    deviations = centred.std(axis=0)
    return centred / np.where(deviations > 0, deviations, 1), deviations


def gradients(columns, is_case, log_odds):
    """Of the mean log-likelihood."""
    return columns.T @ (is_case - special.expit(log_odds)) / len(is_case)


def cox_residuals(predictor, is_event, time, entry):
    """The slopes of Efron's partial likelihood, one event time after another."""
    hazards, residuals = np.exp(predictor), is_event.astype(float)
    for now in np.unique(time[is_event]):
        at_risk, failing = (entry < now) & (now <= time), is_event & (time == now)
        for gone in np.arange(failing.sum()) / failing.sum():
            shares = hazards * (at_risk - gone * failing)
            residuals -= shares / shares.sum()
    return residuals


def violation(gradient, coefficients, lasso, ridge=0.0):
    """The furthest that any optimality condition is from holding."""
    slope = gradient - ridge * coefficients
    off = np.where(
        coefficients == 0, abs(slope) - lasso, abs(slope - lasso * np.sign(coefficients))
    )
    return max(off.max(), 0)


def _mean_precision(size, log_mixing):
    """E[1 / v | x] when x is normal with a variance v whose log density is given."""

    def log_density(u):
        return u / 2 - size**2 / 2 * np.exp(-u) + log_mixing(np.exp(u))

    def log_integral(power):
        grid = np.linspace(-200, 200, 400_001)
        heights = log_density(grid) - power * grid
        top, inside = heights.max(), grid[heights > heights.max() - 50]
        area = integrate.quad(
            lambda u: np.exp(log_density(u) - power * u - top),
            inside[0] - 1e-3,
            inside[-1] + 1e-3,
            points=[grid[heights.argmax()]],
            limit=200,
        )
        return top + np.log(area[0])

    return np.exp(log_integral(1) - log_integral(0))


def normal_gamma_precision(size, k, b):
    """The slope of the penalty is `size` times this."""
    return _mean_precision(size, lambda v: (k - 1) * np.log(v) - v / b)


def normal_exponential_gamma_precision(size, shape, scale):
    """An exponential variance whose rate is gamma has a Lomax density."""
    return _mean_precision(size, lambda v: -(shape + 1) * np.log1p(v / scale**2))


def em_step(columns, is_case, coefficients, precisions):
    """The M step: a ridge fit in which each coefficient has its expected precision."""
    for _ in range(20):
        risk = special.expit(columns @ coefficients)
        information = columns.T * (risk * (1 - risk)) @ columns + np.diag(precisions)
        slope = columns.T @ (is_case - risk) - precisions * coefficients
        coefficients = coefficients + np.linalg.solve(information, slope)
    return coefficients
