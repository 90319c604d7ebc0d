"""The scorer that adds up other scorers, on the scale of the outcome's predictor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Genotypes
from genoprofile.models.linear import LinearScorer
from genoprofile.models.scorer import Record, Scorer, Scores, expect, load_scorer
from genoprofile.stats.regression import weighted_sum


@dataclass(frozen=True, eq=False)
class Part:
    scorer: Scorer
    rows: NDArray[np.int64]  # its variants, among the stacked model's
    weight: float


@dataclass(frozen=True, eq=False)
class StackedScorer(Scorer):
    kind: ClassVar[str] = "blend"  # its name in model files
    parts: Sequence[Part]
    covariate_weights: NDArray[np.float64]
    intercept: float

    @property
    def disclosure(self) -> str | None:
        return next(filter(None, (part.scorer.disclosure for part in self.parts)), None)

    def score(self, genotypes: Genotypes, design: NDArray[np.float64], threads: int) -> Scores:
        score = self.intercept + weighted_sum(design, self.covariate_weights)
        genetic: NDArray[np.float64] | None = np.zeros(len(design))
        for part in self.parts:
            scores = part.scorer.score(genotypes.take_variants(part.rows), design, threads)
            score += part.weight * scores.score
            if genetic is None or scores.genetic_score is None:
                genetic = None
            else:
                genetic += part.weight * scores.genetic_score
        return Scores(score, genetic_score=genetic)

    def simplified(self, variants: int) -> Scorer:
        """A sum of linear scorers is one, which is quicker and can be exported as weights."""
        contributions, weights = np.zeros((variants, 4)), self.covariate_weights.copy()
        intercept = self.intercept
        for part in self.parts:
            if not isinstance(part.scorer, LinearScorer):
                return self
            np.add.at(contributions, part.rows, part.weight * part.scorer.contributions)
            weights += part.weight * part.scorer.covariate_weights
            intercept += part.weight * part.scorer.intercept
        return LinearScorer(contributions, weights, intercept)

    def to_record(self) -> Record:
        parts = {
            str(place): Record(
                "part",
                {"weight": float(part.weight)},
                {"variants": pl.DataFrame({"row": part.rows})},
                {"scorer": part.scorer.to_record()},
            )
            for place, part in enumerate(self.parts)
        }
        covariates = pl.DataFrame({"weight": self.covariate_weights})
        return Record(
            self.kind, {"intercept": float(self.intercept)}, {"covariates": covariates}, parts
        )

    @classmethod
    def from_record(cls, record: Record, variants: int, terms: int) -> Self:
        parts, is_used = [], np.zeros(variants, dtype=bool)
        for part in record.parts.values():
            rows = part.tables["variants"]["row"].to_numpy()
            is_sound = rows.dtype == np.int64 and ((rows >= 0) & (rows < variants)).all()
            expect(is_sound, "a part of the stacked model names a variant that the model lacks")
            is_used[rows] = True
            scorer = load_scorer(part.parts["scorer"], len(rows), terms)
            parts.append(Part(scorer, rows, part.number("weight")))
        expect(is_used.all(), "a part of the stacked model is missing")
        return cls(parts, record.numbers("covariates", "weight", terms), record.number("intercept"))
