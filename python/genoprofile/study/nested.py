"""Nested cross-validation of stacking, in which the inner folds are the other outer folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.evaluation.cross_validation import folded, selection_frequencies
from genoprofile.evaluation.performance import Performance
from genoprofile.methods.base import Fitted, Training
from genoprofile.stats.arrays import Floats
from genoprofile.stats.regression import weighted_sum
from genoprofile.study import early_stopping
from genoprofile.study.crossfit import NOBODY, CrossFit, LeftOut
from genoprofile.study.members import COLUMNS, Member
from genoprofile.study.stacking import StackWeights


def nested_sets(folds: int) -> list[LeftOut]:
    """A fit without folds i and j is an inner fit of both: it scores j for i, and i for j."""
    return [frozenset(part) for size in (1, 2) for part in combinations(range(folds), size)]


@dataclass(frozen=True, eq=False)
class Nested:
    names: Sequence[str]
    fits: CrossFit
    everyone: Training
    contenders: Sequence[Sequence[int]]  # for each fold, the methods that its stacking may use
    prevalence: float | None

    @classmethod
    def run(
        cls,
        names: Sequence[str],
        fits: CrossFit,
        everyone: Training,
        prevalence: float | None,
        *,
        stops_early: bool,
    ) -> Self:
        folds, places = range(fits.folds.count), range(len(names))
        contenders: list[Sequence[int]] = [places for _ in folds]
        if stops_early:
            trials = list(
                dict.fromkeys(early_stopping.trial_set(fold, len(folds)) for fold in folds)
            )
            # Every method is fitted to everyone, and here that shares the trials' passes.
            fits.run(dict.fromkeys(places, trials if fits.executor else [*trials, NOBODY]))
            contenders = [early_stopping.contenders(fits, fold) for fold in folds]
        sets = nested_sets(len(folds))
        fits.run({p: [s for s in sets if any(p in contenders[fold] for fold in s)] for p in places})
        return cls(names, fits, everyone, contenders, prevalence)

    def stopped(self) -> dict[str, int]:
        """The methods that were dropped, and from how many folds."""
        counts = {
            n: sum(p not in kept for kept in self.contenders) for p, n in enumerate(self.names)
        }
        return {name: count for name, count in counts.items() if count}

    def _weights(self, places: Sequence[int], hidden: LeftOut) -> StackWeights:
        """Chosen without any use of the outcomes in `hidden`."""
        outcome = self.everyone.outcome.take(~self.fits.folds.people(hidden))
        baseline = self.fits.out_of_fold("covariate_score", places[:1], hidden)[:, 0]
        return StackWeights.fit(self.fits.out_of_fold("score", places, hidden), baseline, outcome)

    def final(self, members: Sequence[Member]) -> Fitted:
        """Stacks the fits to everyone."""
        places = sorted(set().union(*self.contenders))
        weights = self._weights(places, NOBODY).at_prevalence(
            self.prevalence, self.everyone.outcome
        )
        names, chosen = [self.names[p] for p in places], [members[p] for p in places]
        return weights.fitted(names, chosen, self.everyone.coding)

    def of_members(self, finals: Sequence[Member]) -> dict[str, Performance]:
        performances = {}
        for place, (name, final) in enumerate(zip(self.names, finals, strict=True)):
            scores = [self.fits.out_of_fold(column, [place])[:, 0] for column in COLUMNS]
            is_predictor = bool(final.model and final.model.scorer.is_predictor)
            scores[0] += final.centre if is_predictor else 0
            own = [
                m.rows for (at, out), m in self.fits.members.items() if (at, len(out)) == (place, 1)
            ]
            performances[name] = self._performance(scores, own or [final.rows], is_predictor)
        return performances

    def of_stacking(self) -> tuple[Performance, list[Fitted]]:
        """The held-out metrics of the whole procedure, and each fold's stacked model."""
        scores, stacked = np.empty((len(COLUMNS), len(self.fits.folds.fold))), []
        for fold, places in enumerate(self.contenders):
            hidden = frozenset({fold})
            weights, members = (
                self._weights(places, hidden),
                [self.fits.members[p, hidden] for p in places],
            )
            own, genetic, baseline = (
                np.column_stack([m.held_out[c] for m in members]) for c in COLUMNS
            )
            scores[:, self.fits.folds.fold == fold] = [
                weights.predictor(own, baseline[:, 0]),
                weighted_sum(genetic, weights.weights),
                baseline[:, 0],
            ]
            coding = self.fits.folds.training(hidden).coding
            stacked.append(weights.fitted([self.names[p] for p in places], members, coding))
        return self._performance(list(scores), [one.variants for one in stacked], True), stacked

    def _performance(
        self, scores: Sequence[Floats], used: Sequence[NDArray[np.integer]], is_predictor: bool
    ) -> Performance:
        table, ids = (
            pl.DataFrame(dict(zip(COLUMNS, scores, strict=True))),
            self.everyone.cohort.variants["variant_id"],
        )
        held_out = folded(self.everyone, table, self.fits.folds.fold, is_predictor, self.prevalence)
        return Performance(held_out, selection_frequencies([ids[rows] for rows in used]))
