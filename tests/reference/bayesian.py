"""The posterior of the mixture model, by enumerating its components and a grid of its variances."""

from itertools import product
from math import lgamma

import numpy as np

VARIANCES = np.array([0.0, 1, 10, 100, 1000])
WEIGHTS = np.array([1, 0.25, 0.25, 0.25, 0.25])


def log_prior(grid, centre):
    """Of a scaled inverse chi-square with two degrees of freedom, on a grid even in logarithms."""
    return -np.log(grid) - centre / grid


def posterior(dosages, trait):
    """The mean effect of a copy of each variant, and its probability of having one."""
    x = dosages - dosages.mean(axis=0)
    lengths, freedom, variants = np.linalg.norm(x, axis=0), len(trait) - 1, x.shape[1]
    x, y = x / lengths, (trait - trait.mean()) / trait.std(ddof=1)
    gram, products = x.T @ x, x.T @ y
    scales, noises = (
        grid.ravel() for grid in np.meshgrid(np.geomspace(0.01, 300, 30), np.geomspace(0.2, 2, 30))
    )
    logs, means, is_included = [], [], []
    for components in product(range(len(VARIANCES)), repeat=variants):
        ratios = (scales / noises)[:, None] * VARIANCES[list(components)]
        system = np.eye(variants) + ratios[:, :, None] * gram
        mean = np.linalg.solve(system, (ratios * products)[:, :, None])[:, :, 0]
        deviance = freedom * np.log(noises) + np.linalg.slogdet(system)[1]
        deviance += (y @ y - mean @ products) / noises
        shares = sum(map(lgamma, WEIGHTS + np.bincount(components, minlength=len(WEIGHTS))))
        logs.append(shares + log_prior(scales, 0.3) + log_prior(noises, 0.7) - deviance / 2)
        means.append(mean)
        is_included.append(np.array(components) > 0)
    chances = np.exp(np.array(logs) - np.max(logs))
    chances /= chances.sum()
    effects = np.einsum("cg,cgv->v", chances, np.array(means))
    return effects * trait.std(ddof=1) / lengths, chances.sum(axis=1) @ np.array(is_included)
