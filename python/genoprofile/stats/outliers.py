"""Robust distances, which the outliers themselves cannot hide."""

from statistics import NormalDist

import numpy as np

from genoprofile.stats.arrays import Floats

CORE_SHARE = 0.75
MOST_STEPS = 30


def robust_distances(points: Floats) -> Floats:
    """Squared Mahalanobis distances from the tightest three quarters of the points.

    Each concentration step refits on the nearest points, which lowers the covariance's
    determinant. The scale is then set by the median, so that normal points give chi-squares.
    """
    centred = points - np.median(points, axis=0)
    spreads = np.median(np.abs(centred), axis=0)
    distances = ((centred / np.where(spreads > 0, spreads, 1)) ** 2).sum(axis=1)
    core = np.zeros(len(points), bool)
    for _ in range(MOST_STEPS):
        nearest = distances <= np.quantile(distances, CORE_SHARE)
        if (nearest == core).all():
            break
        core = nearest
        centred = points - points[core].mean(axis=0)
        precision = np.linalg.pinv(centred[core].T @ centred[core] / core.sum(), hermitian=True)
        distances = (centred @ precision * centred).sum(axis=1)
    dimensions = points.shape[1]
    median = NormalDist().inv_cdf(0.75) ** 2 if dimensions == 1 else _chi_median(dimensions)
    return np.asarray(distances * median / (np.median(distances) or 1))


def _chi_median(df: int) -> float:
    """Wilson and Hilferty's approximation."""
    return df * (1 - 2 / (9 * df)) ** 3
