"""Each variant's own effect, as cheaply as a score that is fitted in many folds needs it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.mixed.fit import mixed_tests
from genoprofile.association.null_model import NullModel
from genoprofile.association.scan import Statistic, scan
from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.matching.summary_statistics import Effects
from genoprofile.outcomes import Outcome
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Floats, ratio
from genoprofile.stats.tails import chi_square_tail

# Under this -log10 p, one Newton step from the null model is as good as the full fit.
WORTH_FITTING = 2.0


@dataclass(frozen=True, eq=False)
class Marginal:
    cohort: Cohort  # the null model's people
    null: NullModel | None  # None if the covariates leave nothing to explain
    first_step: Effects
    threads: int

    @classmethod
    def of(cls, cohort: Cohort, design: Floats, outcome: Outcome, threads: int) -> Self:
        try:
            null = NullModel.fit(design, outcome)
        except InputError:
            none, note = np.full(cohort.shape[1], np.nan), "The covariates alone tell the outcome."
            return cls(cohort, None, Effects(none, none, (note,), z=none, se=none), threads)
        if len(null.people) < len(outcome):
            cohort = cohort.take_samples(null.people)
        found = scan(cohort.genotypes, null, "first step", threads=threads)
        z = ratio(found.beta, found.se)
        return cls(cohort, null, Effects(found.beta, found.neg_log10_p, z=z, se=found.se), threads)

    def effects(self, *, is_one_of_many: bool = False) -> Effects:
        """Those of the mixed model where relatives call for it, and otherwise of a regression.
        Unless tables of counts suffice and there is time, only the promising are fitted in full."""
        null, genotypes = self.null, self.cohort.genotypes
        if null is None:
            return self.first_step
        if mixed := mixed_tests(self.cohort, null, self.threads):
            note = "The effects are those of a mixed model, since the cohort has relatives."
            return Effects(mixed.beta, mixed.neg_log10_p, (note,))
        is_binary = null.outcome.kind == "binary"
        is_tabled = is_binary and not (null.is_adjusted or genotypes.has_dosages or is_one_of_many)
        beta, merit = self.first_step.beta.copy(), self.first_step.neg_log10_p.copy()
        rows = np.flatnonzero(merit >= (0 if is_tabled else WORTH_FITTING))
        if len(rows):
            statistic: Statistic = "wald" if is_binary else "score"
            found = scan(genotypes.take_variants(rows), null, statistic, threads=self.threads)
            beta[rows], merit[rows] = found.beta, found.neg_log10_p
        return Effects(beta, merit)

    def without_each(self, folds: NDArray[np.int64]) -> Iterator[Effects]:
        """One-step effects without each fold's outcomes, all from one pass over the genotypes.

        A variant's information is taken as the same share of the whole as the people's.
        """
        assert self.null is not None
        null, is_in = self.null, folds[self.null.people] != np.arange(folds.max() + 1)[:, None]
        residuals = np.zeros(is_in.shape)
        for row, members in zip(residuals, is_in, strict=True):
            if not (outcome := null.outcome.take(members)).fault():
                row[members] = outcome.residuals(null.design[members])
        task, variances = Task("Testing variants", self.threads), self.first_step.se**2
        scores = _core.structure.cross_product(task, self.cohort.genotypes.view, residuals, 2)
        for score, share in zip(scores.T / null.dispersion, is_in.mean(axis=1), strict=True):
            beta = ratio(score * variances, share)
            yield Effects(beta, chi_square_tail(beta * score, 1))
