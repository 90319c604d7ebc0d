"""Each variant's own effect, as cheaply as a score that is fitted in many folds needs it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.null_model import NullModel
from genoprofile.association.scan import Estimates, scan
from genoprofile.data import Genotypes
from genoprofile.errors import InputError
from genoprofile.matching.summary_statistics import Effects
from genoprofile.outcomes import Binary
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Counts, Floats, ratio
from genoprofile.stats.regression import sigmoid
from genoprofile.stats.tails import chi_square_tail

# Under this -log10 p, one Newton step from the null model is as good as the full fit.
WORTH_FITTING = 2.0
# Among weak variants, two studies of other people cannot agree more than this, whatever the trait.
WEAK, SHARED_NOISE, FEWEST_WEAK = 1.3, 0.75, 30


@dataclass(frozen=True, eq=False)
class Marginal:
    genotypes: Genotypes  # of the null model's people
    null: NullModel | None  # None if the covariates leave nothing to explain
    counts: Counts  # of its controls and of its cases
    calls: Counts  # of everyone
    first_step: Estimates
    threads: int

    @classmethod
    def of(
        cls, genotypes: Genotypes, design: Floats, is_case: NDArray[np.bool], threads: int
    ) -> Self:
        counts = genotypes.counts_within(np.array([~is_case, is_case]), threads)
        calls = counts[:, 0] + counts[:, 1]
        try:
            null = NullModel.fit(design, is_case)
        except InputError:
            nothing = Estimates(*np.full((len(fields(Estimates)), len(calls)), np.nan))
            return cls(genotypes, None, counts, calls, nothing, threads)
        if len(null.people) < len(is_case):
            genotypes = genotypes.take_samples(null.people)
            counts = genotypes.counts_within(np.array([~null.is_case, null.is_case]), threads)
        first_step = scan(genotypes, null, "first step", "additive", threads)
        return cls(genotypes, null, counts, calls, first_step, threads)

    def effects(self) -> Effects:
        """Those of logistic regression; with covariates, only the promising are fitted in full."""
        beta, merit = self.first_step.beta.copy(), self.first_step.neg_log10_p.copy()
        if self.null is None:
            return Effects(beta, merit, ("The covariates alone tell cases from controls.",))
        rows = np.flatnonzero(merit >= (WORTH_FITTING if self.null.is_adjusted else 0))
        genotypes = self.genotypes.take_variants(rows)
        found = scan(genotypes, self.null, "wald", "additive", self.threads)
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
            design, is_case = null.design[members], null.is_case[members]
            if is_case.any() and not is_case.all():
                fit = Binary(is_case).fit(design, ridge=1e-3)
                row[members] = is_case - sigmoid(fit.predictor(design))
        task = Task("Testing variants", self.threads)
        scores = _core.structure.cross_product(task, self.genotypes.view, residuals, 2)
        for score, share in zip(scores.T, is_in.mean(axis=1), strict=True):
            beta = ratio(score * self.first_step.se**2, share)
            yield Effects(beta, chi_square_tail(beta * score, 1))

    def shares_noise_with(self, other: Effects) -> bool:
        """Whether the other effects were plainly estimated on these same people."""
        own = self.first_step
        rows = np.flatnonzero((other.neg_log10_p < WEAK) & ~np.isnan(own.beta))
        if len(rows) < FEWEST_WEAK:
            return False
        ours, theirs = own.beta[rows] / own.se[rows], other.beta[rows] / own.se[rows]
        return bool(ours @ theirs > SHARED_NOISE * np.linalg.norm(ours) * np.linalg.norm(theirs))
