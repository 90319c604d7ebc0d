"""The form of every disease: a risk is a link function of a sum of tables over genotypes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Genotypes
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.runtime import Task
from genoprofile.simulate.common import Floats, Rows, solve

# Places among the causal variants, and a value for each of their genotypes in the order of `cells`.
type Term = tuple[list[int], list[float]]

LEVELS = 4096


def cells(order: int) -> Rows:
    """Every multi-locus genotype, one to a row. The last variant's count changes fastest."""
    return np.indices((3,) * order).reshape(order, -1).T


@dataclass(frozen=True, eq=False)
class CausalGenotypes:
    """People as a disease sees them: their causal genotypes, none missing, and their population."""

    genotypes: Genotypes
    populations: NDArray[np.uint8]
    threads: int

    def sums(self, terms: Sequence[Term]) -> Floats:
        return _core.simulate.scores(
            Task("Summing effects", self.threads), self.genotypes.view, terms
        )

    @cached_property
    def _single_shares(self) -> Floats:
        return self.genotypes.counts(self.threads)[:, :3] / len(self.populations)

    def shares(self, variants: Sequence[int]) -> Floats:
        """The share of the people in each cell of these variants."""
        if len(variants) == 1:
            return np.asarray(self._single_shares[variants[0]])
        own = replace(self, genotypes=self.genotypes.take_variants(np.array(variants)))
        count = 3 ** len(variants)
        cell = own.sums([(list(range(len(variants))), np.arange(float(count)).tolist())])
        return np.bincount(cell.astype(np.intp), minlength=count) / len(cell)

    def described(self, variants: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
        """The table of the truth: each causal variant, its frequency here, and its effects."""
        frequencies = self._single_shares[:, 1] / 2 + self._single_shares[:, 2]
        return variants.select(VARIANT_COLUMNS).hstack(
            [pl.Series("frequency", frequencies), *effects]
        )


@dataclass(frozen=True, eq=False)
class RiskModel:
    terms: list[Term]
    link: str  # "log", "logit" or "probit"
    intercepts: list[float]  # one for each population

    def scores(self, people: CausalGenotypes) -> Floats:
        return np.asarray(people.sums(self.terms) + np.array(self.intercepts)[people.populations])

    def risks(self, people: CausalGenotypes) -> Floats:
        return _core.simulate.risks(self.link, self.scores(people))

    def shifted(self, by: float) -> Self:
        return replace(self, intercepts=[intercept + by for intercept in self.intercepts])


@dataclass(frozen=True, eq=False)
class ScoreDistribution:
    """How a score is spread over a population: narrow levels, rising, and the share at each."""

    levels: Floats
    shares: Floats

    @classmethod
    def of(cls, scores: Floats) -> Self:
        low, high = scores.min(), scores.max()
        level = ((scores - low) * (LEVELS / max(high - low, 1e-9))).astype(np.intp)
        counts, sums = np.bincount(level), np.bincount(level, scores)
        return cls(sums[counts > 0] / counts[counts > 0], counts[counts > 0] / len(scores))

    def risks(self, link: str, shift: float) -> Floats:
        return _core.simulate.risks(link, self.levels + shift)

    def shift_for(self, link: str, prevalence: float) -> float:
        """What to add to every score for this mean risk."""
        low, high = -self.levels[-1] - 50, -self.levels[0] + 50
        with np.errstate(over="ignore"):
            return solve(
                lambda by: (self.risks(link, by) * self.shares).sum(), prevalence, low, high
            )
