"""Drops from a fold the methods that its own training people show to be far behind."""

import numpy as np

from genoprofile.study.crossfit import CrossFit, LeftOut
from genoprofile.study.stacking import regression

# A method is dropped if its deviance is this far above the leader's, and beside the leader it
# lowers the deviance by less than the second figure. One that finds something else stays.
FAR_BEHIND, ADDS_NOTHING = 10.0, 1.0


def trial_set(fold: int, folds: int) -> LeftOut:
    """The fold, and a partner whose outcomes judge the methods for it. Partners share the fit."""
    return frozenset({fold, (fold ^ 1) % folds})


def contenders(fits: CrossFit, fold: int) -> list[int]:
    """The methods that are worth this fold's other fits. Its own outcomes have no say."""
    left_out = trial_set(fold, fits.folds.count)
    (partner,) = left_out - {fold}
    outcome = fits.folds.cohort.observed()[1].take(fits.folds.fold == partner)
    places = range(len(fits.methods))
    baseline = fits.scores("covariate_score", 0, partner, left_out)
    scores = [fits.scores("score", place, partner, left_out) for place in places]

    def fall(*members: int) -> float:
        """In deviance, up to a constant. A member that predicts backwards counts for nothing."""
        fit = regression(outcome, np.column_stack([baseline, *(scores[m] for m in members)]))
        return fall(*members[:-1]) if members and fit.weights[-1] <= 0 else 2 * fit.log_likelihood

    alone = [fall(place) for place in places]
    best = max(alone)
    leader = alone.index(best)
    return [
        p for p in places if alone[p] > best - FAR_BEHIND or fall(leader, p) > best + ADDS_NOTHING
    ]
