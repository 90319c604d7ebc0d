"""One method fitted without some folds, and its scores for the people left out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort, Genotypes, Source
from genoprofile.evaluation.cross_validation import fold_scores
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.models.model import Model
from genoprofile.models.scorer import Record

# Each synthetic person is pieced together from so many real ones; all have about so many calls.
PIECES, SYNTHETIC_CALLS = 64, 10_000_000
COLUMNS = ["score", "genetic_score", "covariate_score"]


@dataclass(frozen=True, eq=False)
class Member:
    """`(score - centre) / scale` means the same for every fit of a method, and is what is stacked.

    `held_out` has a row for each person left out, in the cohort's order: that standard `score`, its
    `genetic_score` on the same scale, and the `covariate_score`.
    """

    held_out: pl.DataFrame
    centre: float
    scale: float
    rows: NDArray[np.int64]  # the model's variants in the cohort
    model: Model | None  # not kept of an inner fit, which only lends its scores

    @classmethod
    def of(
        cls, method: Method, training: Training, fitted: Fitted, left_out: Cohort, keeps_model: bool
    ) -> Self:
        centre, scale = _standard(fitted, training)
        held_out = pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.Float64))
        if left_out.shape[0]:
            score, genetic, covariates = fold_scores(fitted, training, left_out)[COLUMNS]
            held_out = pl.DataFrame([(score - centre) / scale, genetic / scale, covariates])
            fitted = replace(fitted, details={}, charts=())
        if not keeps_model:
            return cls(held_out, centre, scale, np.empty(0, dtype=np.int64), None)
        rows = np.asarray(fitted.variants, dtype=np.int64)
        return cls(held_out, centre, scale, rows, training.model(method, fitted, roster=False))

    def to_record(self) -> Record:
        return Record(
            "member",
            {"centre": self.centre, "scale": self.scale},
            {"held_out": self.held_out, "variants": pl.DataFrame({"row": self.rows})},
            {"model": self.model.to_record()} if self.model else {},
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            record.tables["held_out"],
            record.number("centre"),
            record.number("scale"),
            record.tables["variants"]["row"].to_numpy(),
            Model.from_record(record.parts["model"]) if record.parts else None,
        )


def _standard(fitted: Fitted, training: Training) -> tuple[float, float]:
    """A predictor is only centred. Other scores, whose spread varies from fit to fit, are scaled.

    A model scores its own training people too widely, so the spread is that of synthetic people,
    each made of stretches of many people's genotypes.
    """
    outcome, scorer = training.outcome, fitted.scorer
    if scorer.is_predictor and outcome.has_intercept:
        return outcome.covariate_model(training.design[:, :0]).intercept, 1.0
    genotypes = training.cohort.genotypes.take_variants(fitted.variants)
    if scorer.is_predictor:
        return float(scorer.score(genotypes, training.design, training.threads).score.mean()), 1.0
    rng, size = np.random.default_rng(0), len(fitted.variants)
    count = min(max(SYNTHETIC_CALLS // max(size, 1), 200), 2000)
    people = np.sort(rng.choice(len(outcome), min(count, len(outcome)), replace=False))
    real = genotypes.take_samples(people).to_numpy(training.threads).T
    counts = np.empty((size, count), dtype=np.int8)
    for piece in np.array_split(np.argsort(fitted.variants), PIECES)[:size]:
        counts[piece] = real[piece].take(rng.integers(len(people), size=count), axis=1)
    synthetic = Genotypes.of([Source.pack(counts.T, training.threads)])
    design = training.design[rng.integers(len(outcome), size=count)]
    scores = scorer.score(synthetic, design, training.threads).score
    return float(scores.mean()), float(scores.std()) if np.ptp(scores) else 1.0
