"""What each cell of a set adds to a person's score, for each kind of outcome."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genoprofile.association.cells import cell_index, cell_sums
from genoprofile.outcomes import Outcome
from genoprofile.stats.arrays import Floats

MISSING = 3
FEW = 5  # the outcomes of fewer people than this are personal
# Keeps the log odds finite where covariates alone all but settle the outcome.
LEAST_RISK = 1e-9
# Up to this share of the people can be left out of a table at no cost to speak of.
MOST_WITHHELD = 0.05
# A hazard ratio changes the events expected of everyone, so its table is fitted this many times.
SURVIVAL_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class CellTable:
    values: Floats  # flat, in the order of `cell_index`
    log_factor: float  # the log Bayes factor for adding it
    has_small_cells: bool  # whose people's outcomes can be worked out from the table


def chi_square(counts: NDArray[np.int8], residuals: Floats, variances: Floats) -> float:
    """The score test of a set's cells, at a small part of the cost of its table."""
    index, order = cell_index(counts), counts.shape[1]
    excess, spread = (cell_sums(index, order, values) for values in (residuals, variances))
    return float((excess**2 / np.maximum(spread, 1e-300))[(slice(MISSING),) * order].sum())


def fit_table(
    counts: NDArray[np.int8], outcome: Outcome, predictor: Floats, strength: float, min_cell: int
) -> CellTable:
    """What each cell adds to the `predictor` known so far.

    A cell is shrunk by `strength` imaginary people who are just as expected. With a missing call,
    the table is that of the other variants. A cell of fewer than `min_cell` people takes the value
    that it would have without its last called variant.
    """
    index, order = cell_index(counts), counts.shape[1]
    sizes = np.where((counts >= 0).all(axis=1), np.bincount(index)[index], np.inf)
    is_rare = sizes < min_cell
    # A margin less the cells that are stored would give away the people of one that is not.
    is_counted = ~is_rare if is_rare.mean() <= MOST_WITHHELD else np.ones_like(is_rare)

    def sums(values: Floats) -> Floats:
        return _with_margins(cell_sums(index, order, values * is_counted))

    people, observed = sums(np.ones(len(counts))), sums(outcome.values)
    table = np.zeros_like(people)
    for _ in range(SURVIVAL_ROUNDS if outcome.kind == "survival" else 1):
        own = table.ravel()[index]
        residuals = outcome.gradient_and_weights(predictor + own)[0]
        expected = sums((outcome.values - residuals) * np.exp(-own))
        if outcome.kind == "quantitative":
            table, gains = _means(people, observed - expected, strength, float(residuals.var()))
        else:
            shrunken = _log_odds if outcome.kind == "binary" else _log_hazards
            table, gains = shrunken(people, observed, expected, strength)

    table[(MISSING,) * order] = 0
    for axis in range(order):
        last_called = (slice(None),) * (axis + 1) + (MISSING,) * (order - axis - 1)
        part, is_small = table[last_called], people[last_called] < min_cell
        part[...] = np.where(is_small, part[..., MISSING:], part)
    log_factor = float(gains[(slice(MISSING),) * order].sum())
    return CellTable(table.ravel(), log_factor, bool((sizes[is_counted] < FEW).any()))


# Who has a call says nothing of new people, so each of these centres a table on its own people.


def _log_odds(
    people: Floats, cases: Floats, expected: Floats, strength: float
) -> tuple[Floats, Floats]:
    from scipy.special import betaln, expit, logit

    def rate(part: Floats, whole: Floats) -> Floats:
        return (part / np.maximum(whole, 1)).clip(LEAST_RISK, 1 - LEAST_RISK)

    called = _over_calls(people)
    drift = logit(rate(_over_calls(cases), called)) - logit(rate(_over_calls(expected), called))
    risk = expit(logit(rate(expected, people)) + drift).clip(LEAST_RISK, 1 - LEAST_RISK)
    prior_cases, prior_controls = strength * risk, strength * (1 - risk)
    controls = people - cases
    gains = betaln(cases + prior_cases, controls + prior_controls)
    gains -= betaln(prior_cases, prior_controls) + cases * np.log(risk) + controls * np.log1p(-risk)
    return np.log1p(cases / prior_cases) - np.log1p(controls / prior_controls), gains


def _means(
    people: Floats, excess: Floats, strength: float, variance: float
) -> tuple[Floats, Floats]:
    excess = excess - people * _over_calls(excess) / np.maximum(_over_calls(people), 1)
    means = excess / (people + strength)
    return means, (excess * means / (variance or 1) - np.log1p(people / strength)) / 2


def _log_hazards(
    people: Floats, events: Floats, expected: Floats, strength: float
) -> tuple[Floats, Floats]:
    from scipy.special import gammaln

    in_all = np.maximum(_over_calls(events), LEAST_RISK)
    expected = expected * in_all / np.maximum(_over_calls(expected), LEAST_RISK)
    shape = strength * in_all / np.maximum(_over_calls(people), 1)
    gains = gammaln(shape + events) - gammaln(shape) + shape * np.log(shape) + expected
    gains -= (shape + events) * np.log(shape + expected)
    return np.log((shape + events) / (shape + expected)), gains


def _with_margins(table: Floats) -> Floats:
    """Makes "missing" stand for everyone, whatever their call at that variant."""
    for axis in range(table.ndim):
        along = np.moveaxis(table, axis, 0)
        along[MISSING] = along.sum(axis=0)
    return table


def _over_calls(table: Floats) -> Floats:
    """For each cell, the sum over all cells that have calls at the same variants."""
    table = table.copy()
    for axis in range(table.ndim):
        along = np.moveaxis(table, axis, 0)
        along[:MISSING] = along[:MISSING].sum(axis=0)
    return table
