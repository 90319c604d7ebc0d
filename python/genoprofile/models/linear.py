"""The one linear scorer."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Genotypes
from genoprofile.data.genotypes import ABSENT
from genoprofile.data.inheritance import CODINGS
from genoprofile.errors import warn
from genoprofile.models.scorer import Record, Scorer, Scores, expect
from genoprofile.models.sums import Sum, missing_shares, summed
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats
from genoprofile.stats.regression import weighted_sum

CALLS = ["zero", "one", "two", "missing"]


def additive(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """What 0, 1 and 2 copies add, given a weight for each copy."""
    return np.outer(weights, CODINGS["additive"])


def expected_amounts(amounts: Floats, frequencies: Floats) -> Floats:
    """What each variant adds on average, under Hardy-Weinberg proportions."""
    other = 1 - frequencies
    shares = np.column_stack([other**2, 2 * frequencies * other, frequencies**2])
    return np.asarray((amounts[:, :3] * shares).sum(axis=1))


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer):
    kind: ClassVar[str] = "linear"
    contributions: NDArray[np.float64]  # variants x 4: for 0, 1 and 2 copies and a missing call
    covariate_weights: NDArray[np.float64]  # one for each column of the design
    intercept: float = 0.0
    # Variants with no known frequency, whose missing calls count as no copy.
    unfilled: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    is_plain_sum: bool = False  # of weights on a scale of their own, as in a published score

    @property
    def is_predictor(self) -> bool:
        return not self.is_plain_sum

    @property
    def weights(self) -> Floats:
        """Of each copy of the effect allele."""
        return (self.contributions[:, 2] - self.contributions[:, 0]) / 2

    @property
    def dominance(self) -> Floats:
        """What a heterozygote adds beyond the middle of the two homozygotes."""
        return self.contributions[:, 1] - self.contributions[:, 0] - self.weights

    def score(self, genotypes: Genotypes, design: Floats, threads: int) -> Scores:
        return self.completed(summed([Sum(genotypes, self.contributions)], threads)[0], design)

    def completed(self, genetic: Floats, design: Floats) -> Scores:
        """The scores, once the variants' contributions have been summed."""
        score = self.intercept + genetic + weighted_sum(design, self.covariate_weights)
        return Scores(score, genetic_score=genetic)

    def filled(self, frequencies: Floats) -> Self:
        """With mean imputation at the `unfilled` variants, whose frequencies these are, or NaN."""
        is_known, contributions = ~np.isnan(frequencies), self.contributions.copy()
        rows = self.unfilled[is_known]
        contributions[rows, 3] = expected_amounts(contributions[rows], frequencies[is_known])
        return replace(self, contributions=contributions, unfilled=self.unfilled[~is_known])

    def warn_of_unfilled(self, genotypes: Genotypes, shares: Floats, threads: int) -> None:
        """Absent variants are left to the report of coverage."""
        rows = self.unfilled[genotypes.variant_index[self.unfilled] != ABSENT]
        if not len(rows):
            return
        missing = genotypes.shape[0] - genotypes.moments(threads).called[rows]
        if not missing.any():
            return
        rows = rows[missing > 0]
        lost = missing_shares(genotypes.take_variants(rows), shares[rows], threads)
        warn(
            f"No allele frequency is known to fill {counted(int(missing.sum()), 'missing call')} "
            f"of {counted(int((lost > 0).sum()), 'sample')}, on up to {lost.max():.1%} of one "
            "person's weight. Each counts as no copy of the effect allele. To fill them from a "
            "cohort's frequencies, use genoprofile.read_score(path, reference=cohort)."
        )

    def to_record(self) -> Record:
        return Record(
            self.kind,
            {"intercept": float(self.intercept), "is_plain_sum": self.is_plain_sum},
            {
                "contributions": pl.DataFrame(dict(zip(CALLS, self.contributions.T, strict=True))),
                "covariates": pl.DataFrame({"weight": self.covariate_weights}),
                "filled_by_cohort": pl.DataFrame({"row": self.unfilled}),
            },
        )

    @classmethod
    def from_record(cls, record: Record, variants: int, terms: int) -> Self:
        rows = record.numbers("filled_by_cohort", "row")
        expect(((rows >= 0) & (rows < variants)).all(), "a variant's row is out of range")
        return cls(
            np.column_stack([record.numbers("contributions", call, variants) for call in CALLS]),
            record.numbers("covariates", "weight", terms),
            record.number("intercept"),
            unfilled=rows.astype(np.intp),
            is_plain_sum=bool(record.values["is_plain_sum"]),
        )
