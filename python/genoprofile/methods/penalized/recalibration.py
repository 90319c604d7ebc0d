"""Undoes the shrinkage of a penalty, so that scores have a calibration slope near 1."""

from dataclasses import replace

import numpy as np

from genoprofile.methods.penalized.inputs import Folds, TrainingSet
from genoprofile.methods.penalized.weights import Weights
from genoprofile.stats.arrays import Floats

# Each fold chose its penalty by its held-out people, which gives noise a chi-square of about 1 a
# fold. Only a signal well past that says anything of the slope.
LEAST_CHI_SQUARE, CHI_SQUARE_PER_FOLD = 10.0, 2.0
RIDGE = 0.01


def recalibrated(
    weights: Weights, own: TrainingSet, folds: Folds, genetic_scores: Floats
) -> tuple[Weights, float]:
    """The mean of the folds' fits, scaled as their held-out people show, and the factor.

    `genetic_scores` is folds x samples: what the variants of each fold's fit add, centred.
    """
    design, averaged = own.training.design, genetic_scores.mean(axis=0)
    held_out, scores = np.flatnonzero(folds.labels < folds.fitted), averaged.copy()
    scores[held_out] = genetic_scores[folds.labels[held_out], held_out]
    if not (spread := float(scores.std())) or not averaged.var():
        return weights, 1.0
    columns = np.column_stack([design, scores / spread])[held_out]
    fit = own.outcome.take(held_out).fit(columns, ridge=RIDGE)
    least = LEAST_CHI_SQUARE + CHI_SQUARE_PER_FOLD * folds.fitted
    if not fit.converged or fit.weights[-1] < np.sqrt(least) * fit.standard_errors[-1]:
        return weights, 1.0
    slope, dense = float(fit.weights[-1]) / spread, np.append(fit.intercept, fit.weights[:-1])
    if len(held_out) < len(scores):
        fit = own.outcome.fit(design, offset=slope * scores, ridge=RIDGE)
        dense = np.append(fit.intercept, fit.weights)
    # The mean of the fits covaries with the outcome as each fit does, but has less noise.
    factor = slope * float(genetic_scores.var(axis=1).mean() / averaged.var())
    mean_amount = factor * weights.mean_amount
    dense[0] -= mean_amount
    scaled = replace(weights, amounts=factor * weights.amounts, mean_amount=mean_amount)
    return replace(scaled, dense=dense), factor
