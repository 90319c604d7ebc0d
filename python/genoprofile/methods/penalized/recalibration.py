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


def recalibrated_mean(
    weights: Weights, own: TrainingSet, folds: Folds, genetic_scores: Floats
) -> Weights:
    """For the mean of the folds' fits, given what the variants of each add: folds x samples."""
    scores = genetic_scores.mean(axis=0)
    if not (variance := float(scores.var())):
        return weights
    held_out = np.flatnonzero(folds.labels < folds.fitted)
    scores[held_out] = genetic_scores[folds.labels[held_out], held_out]
    # The mean of the fits covaries with the outcome as each fit does, but has less noise.
    return recalibrated(weights, own, folds, scores, genetic_scores.var(axis=1).mean() / variance)


def recalibrated(
    weights: Weights, own: TrainingSet, folds: Folds, scores: Floats, further: float = 1.0
) -> Weights:
    """Scaled by the slope of the outcome on these centred, held-out scores, times `further`."""
    design, held_out = own.training.design, np.flatnonzero(folds.labels < folds.fitted)
    if not (spread := float(scores.std())) or not len(weights.variants):
        return weights
    columns = np.column_stack([design, scores / spread])[held_out]
    fit = own.outcome.take(held_out).fit(columns, ridge=RIDGE)
    least = LEAST_CHI_SQUARE + CHI_SQUARE_PER_FOLD * folds.fitted
    if not fit.converged or fit.weights[-1] < np.sqrt(least) * fit.standard_errors[-1]:
        return weights
    slope, dense = float(fit.weights[-1]) / spread, np.append(fit.intercept, fit.weights[:-1])
    if len(held_out) < len(scores):
        fit = own.outcome.fit(design, offset=slope * scores, ridge=RIDGE)
        dense = np.append(fit.intercept, fit.weights)
    factor = slope * float(further)
    mean_amount, amounts = factor * weights.mean_amount, factor * weights.amounts
    dense[0] -= mean_amount
    return replace(
        weights, amounts=amounts, mean_amount=mean_amount, dense=dense, recalibration=factor
    )
