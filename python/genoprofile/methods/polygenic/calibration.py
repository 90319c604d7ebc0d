"""Puts a sum of weighted alleles on the outcome's scale, beside the covariates."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from genoprofile.data import Cohort
from genoprofile.methods.base import Fitted, Training
from genoprofile.methods.envelope import linear_fitted
from genoprofile.stats.arrays import Floats, Rows

# A score that proves useless keeps its direction, and next to no say beside the covariates.
LEAST_EFFECT = 1e-3


def calibrated(
    training: Training,
    rows: Rows,
    weights: Floats,
    held_out: Floats,
    columns: Mapping[str, Floats],
) -> Fitted:
    """`held_out` has each person's centred score, from weights that their outcome did not move."""
    outcome, design, genotypes = training.outcome, training.design, training.cohort.genotypes
    spread, slope = float(held_out.std()), 1.0
    if spread > 0:
        unit = float(training.residuals.std()) if outcome.kind == "quantitative" else 1.0
        joint = outcome.covariate_model(np.column_stack([design, held_out / spread]))
        slope = max(float(joint.weights[-1]), LEAST_EFFECT * unit) / spread
    rest = outcome.fit(design, offset=slope * held_out, ridge=0.01)
    means = np.nan_to_num(genotypes.moments(training.threads).means[rows])
    intercept = rest.intercept - slope * float(weights @ means)
    fitted = linear_fitted(
        genotypes, rows, slope * weights, rest.weights, intercept, training.threads, columns=columns
    )
    return replace(fitted, held_out_scores=rest.predictor(design) + slope * held_out)


def plain_sum(
    reference: Cohort, rows: Rows, weights: Floats, columns: Mapping[str, Floats], threads: int
) -> Fitted:
    """The weights as they are, where no outcome can scale them."""
    return linear_fitted(
        reference.genotypes,
        rows,
        weights,
        np.empty(0),
        0.0,
        threads,
        columns=columns,
        is_plain_sum=True,
    )


def left_out(training: Training, scores: Floats) -> Floats:
    """Each person's posterior mean as it would be without their own outcome, about.

    In a linear model that is the fit less a multiple of the residual. A posterior mean is
    uncorrelated with the error that it leaves in new people, which settles the multiple.
    """
    columns = np.column_stack([np.ones(len(scores)), training.design])
    errors = training.residuals - scores
    errors -= columns @ np.linalg.lstsq(columns, errors)[0]
    squares = errors @ errors
    return np.asarray(scores - errors * (errors @ scores / squares) if squares else scores)
