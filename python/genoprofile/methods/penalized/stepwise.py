"""The unpenalised refit of a few selected variants, with backward selection by AIC."""

import numpy as np
from numpy.typing import NDArray

from genoprofile.errors import InputError
from genoprofile.methods.penalized.inputs import TrainingSet
from genoprofile.methods.penalized.weights import Weights
from genoprofile.models.linear import additive
from genoprofile.runtime import require_memory
from genoprofile.runtime.display import counted

MOST_VARIANTS = 500
# By AIC a variant earns its place if it takes more than this off the deviance.
AIC_COST = 2.0
# Under this precision, a weight that would be infinite keeps a variance far above the second.
FAINT_RIDGE, SEPARATED_VARIANCE = 1e-6, 1e3


def refit_stepwise(
    own: TrainingSet, penalized: Weights
) -> tuple[Weights, dict[str, NDArray[np.float64]], str]:
    """The new weights, columns for the variants that are left, and a note."""
    training, outcome = own.training, own.outcome
    covariates, selected = training.design.shape[1], len(penalized.variants)
    if selected > MOST_VARIANTS:
        raise InputError(
            f"refit=True takes at most {MOST_VARIANTS} variants, and this prior selects "
            f"{selected:,}. Use a sparser prior, or leave out the refit."
        )
    require_memory(32 * len(outcome) * (covariates + selected), "The unpenalised refit")
    genotypes = training.cohort.genotypes.take_variants(penalized.variants)
    counts = np.ma.masked_invalid(genotypes.to_dosages(training.threads).astype(np.float64))
    means = counts.sum(axis=0).filled(0) / counts.count(axis=0)
    design = np.column_stack([training.design, (counts - means).filled(0)])

    kept = _independent(design)
    fit, ridge, firth = outcome.fit(design[:, kept]), 0.0, False
    if not fit.converged:
        # A covariate level that holds one class alone is no reason to shrink the variants.
        fit = outcome.fit(design[:, kept], ridge=FAINT_RIDGE)
        firth = bool((fit.covariance.diagonal()[1 + covariates :] > SEPARATED_VARIANCE).any())
        if firth:
            fit = outcome.fit(design[:, kept], firth=True)
        else:
            ridge = FAINT_RIDGE
    while True:
        for dropped in _removals(fit.weights, fit.covariance[1:, 1:], covariates):
            rest = np.delete(kept, dropped)
            smaller = outcome.fit(design[:, rest], ridge=ridge, firth=firth)
            if 2 * (fit.log_likelihood - smaller.log_likelihood) < AIC_COST * len(dropped):
                kept, fit = rest, smaller
                break
        else:
            break

    places, weights = kept[covariates:] - covariates, fit.weights[covariates:]
    mean_amount = float(weights @ means[places])
    dense = np.append(fit.intercept - mean_amount, fit.weights[:covariates])
    note = (
        f"Refitted without a penalty, keeping {len(places):,} of {counted(selected, 'variant')}."
        + (" The variants separate the outcomes, so Firth's correction was used." if firth else "")
    )
    columns = {"penalized_weight": own.unit * penalized.amounts[places, 1]}
    return Weights(penalized.variants[places], additive(weights), mean_amount, dense), columns, note


def _independent(centred: NDArray[np.float64]) -> NDArray[np.intp]:
    """The columns that do not follow from earlier ones."""
    products = centred.T @ centred
    squares, kept = products.diagonal().copy(), []
    for column in range(len(products)):
        if products[column, column] > 1e-9 * squares[column]:
            kept.append(column)
            products -= np.outer(products[column], products[column]) / products[column, column]
    return np.array(kept, dtype=np.intp)


def _removals(
    weights: NDArray[np.float64], covariance: NDArray[np.float64], fixed: int
) -> list[list[int]]:
    """The sets of columns, after the first `fixed`, whose removal is worth a trial fit.

    Wald statistics need no fit. First come all the columns that they find clearly idle, one after
    another; then each doubtful column alone, the weakest first.
    """
    places = np.arange(fixed, len(weights))
    statistics = weights[places] ** 2 / covariance.diagonal()[places]
    singles = [[fixed + int(i)] for i in np.argsort(statistics) if statistics[i] < 1.5 * AIC_COST]
    idle: list[int] = []
    while len(places) and statistics.min() < 0.75 * AIC_COST:
        idle.append(weakest := int(places[np.argmin(statistics)]))
        slopes = covariance[weakest] / covariance[weakest, weakest]
        weights = weights - slopes * weights[weakest]
        covariance = covariance - np.outer(slopes, covariance[weakest])
        places = places[places != weakest]
        statistics = weights[places] ** 2 / covariance.diagonal()[places]
    return [idle, *singles] if len(idle) > 1 else singles
