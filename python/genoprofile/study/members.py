"""One method fitted without some folds, and its scores for the people left out."""

from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort, Genotypes, Source
from genoprofile.errors import caught_warnings
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.models.model import Model
from genoprofile.models.scorer import Record

# Stand-ins are pieced together from this many people each, and have about this many calls in all.
PIECES, STAND_IN_CALLS = 64, 20_000_000
NEIGHBOURS = 5


@dataclass(frozen=True, eq=False)
class Member:
    """`(score - centre) / scale` means the same for every fit of a method, and is what is blended.

    `held_out` has a row for each person left out, in the cohort's order: that standard `score`,
    the `covariate_score`, and in `swapped` the score with a like person's genotypes.
    """

    held_out: pl.DataFrame
    centre: float
    scale: float
    rows: NDArray[np.int64]  # the model's variants in the cohort
    model: Model | None  # not kept of an inner fit, which only lends its scores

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


def fit_member(
    method: Method,
    cohort: Cohort,
    is_left_out: NDArray[np.bool],
    *,
    keep_model: bool,
    threads: int | None,
    inference: bool = False,
    executor: Executor | None = None,
) -> Member:
    """Everyone in `cohort` must have an outcome."""
    # The fit to everyone gives the warnings that matter, once.
    with caught_warnings() if is_left_out.any() else nullcontext():
        training = Training.of(cohort.filter_samples(~is_left_out), threads, inference, executor)
        fitted = method._fit(training)
        design = training.coding.design(cohort.samples)[is_left_out]
    centre, scale = _standard(fitted, training)
    genotypes = cohort.genotypes.take_variants(fitted.variants)

    def scores(people: NDArray[np.intp]) -> NDArray[np.float64]:
        if not len(people):
            return np.empty(0)
        raw = fitted.scorer.score(genotypes.take_samples(people), design, training.threads).score
        return (raw - centre) / scale

    people, baseline = np.flatnonzero(is_left_out), training.coding.score(design)
    own = scores(people)
    swapped = scores(people[_neighbours(baseline)]) if keep_model and cohort.covariates else own
    held_out = pl.DataFrame({"score": own, "swapped": swapped, "covariate_score": baseline})
    if not keep_model:
        return Member(held_out, centre, scale, np.empty(0, dtype=np.int64), None)
    if is_left_out.any():
        fitted = replace(fitted, details={}, charts=())
    rows = np.asarray(fitted.variants, dtype=np.int64)
    return Member(held_out, centre, scale, rows, training.model(method, fitted))


def _neighbours(risk: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each person, another whose covariate risk is next to theirs. Ties fall at random."""
    order = np.lexsort([np.random.default_rng(0).random(len(risk)), risk])
    others = np.empty_like(order)
    for block in np.array_split(order, max(1, len(order) // NEIGHBOURS)):
        others[block] = np.roll(block, 1)
    return others


def _standard(fitted: Fitted, training: Training) -> tuple[float, float]:
    """Log odds are only centred. Other scores, whose spread varies from fit to fit, are scaled.

    A model scores its own training people too widely, so the spread is that of stand-ins, each
    made of stretches of many people's genotypes.
    """
    rng, size = np.random.default_rng(0), len(fitted.variants)
    count = min(max(STAND_IN_CALLS // max(size, 1), 200), 2000)
    design = training.design[rng.integers(len(training.design), size=count)]
    genotypes = training.cohort.genotypes.take_variants(fitted.variants)
    anyone = genotypes.take_samples(np.zeros(1, dtype=np.intp))
    if fitted.scorer.score(anyone, design[:1], 1).probability is not None:
        share = training.is_case.mean()
        return float(np.log(share / (1 - share))), 1.0
    counts = np.empty((count, size), dtype=np.int8, order="F")
    for piece in np.array_split(np.argsort(fitted.variants), PIECES)[:size]:
        people = rng.integers(len(training.design), size=count)
        stretch = genotypes.take_variants(piece).take_samples(people)
        counts[:, piece] = stretch.to_numpy(training.threads)
    stand_ins = Genotypes.of([Source.pack(counts, training.threads)])
    scores = fitted.scorer.score(stand_ins, design, training.threads).score
    return float(scores.mean()), float(scores.std()) if np.ptp(scores) else 1.0
