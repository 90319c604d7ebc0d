"""Clumping and thresholding: the sum of the effects of independent, significant variants."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from genoprofile import checks
from genoprofile.analysis.association import scan
from genoprofile.analysis.common import Counts, Floats, Rows, p_values, ratio
from genoprofile.analysis.ld import R2, WINDOW_KB, Linkage, check_window
from genoprofile.analysis.null_model import NullModel
from genoprofile.analysis.summary_statistics import Effects, Statistics, matched_statistics
from genoprofile.cohort import Genotypes
from genoprofile.covariates import covariate_risk
from genoprofile.display import counted
from genoprofile.errors import InputError
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.models.linear import LinearScorer, additive, with_mean_fill
from genoprofile.models.model import Chart

NAMED = {"all": 1.0, "stringent": 5e-8}
CANDIDATES = 100
# A score that tuning finds useless keeps its direction, and next to no say beside the covariates.
LEAST_SLOPE = 1e-3


@dataclass(frozen=True, kw_only=True)
class ClumpThreshold(Method):
    """Clumps variants in order of significance, and sums the effects of the index variants.

    `threshold` is a p-value, "all", "stringent" (5e-8), or "best" by inner cross-validation.
    Effects come from the cohort, or from `summary_statistics`: a table, or its file.
    """

    threshold: float | Literal["best", "all", "stringent"] = "best"
    r2: float = R2
    window_kb: float = WINDOW_KB
    folds: int = 5
    summary_statistics: Statistics | None = field(default=None, repr=False)

    def _check(self) -> None:
        if isinstance(self.threshold, str):
            checks.one_of("threshold", self.threshold, ["best", *NAMED])
        else:
            checks.number("threshold", self.threshold, 0, 1, ends="(]")
        check_window(self.r2, self.window_kb)
        checks.whole("folds", self.folds, 2, 100)

    def _fit(self, training: Training) -> Fitted:
        cohort, threads = training.cohort, training.threads
        counts = cohort.genotypes.counts_within(
            np.array([~training.is_case, training.is_case]), threads
        )
        null = _null(training, np.arange(cohort.shape[0]))
        if self.summary_statistics is None:
            effects = _own_effects(cohort.genotypes, null, "logistic", threads, counts)
        else:
            effects = matched_statistics(self.summary_statistics, cohort, threads=threads)
        calls = counts.sum(axis=1, dtype=np.uint32)
        is_usable = (np.count_nonzero(calls[:, :3], axis=1) > 1) & ~np.isnan(effects.beta)
        merit = np.where(is_usable, effects.neg_log10_p, np.nan)
        levels = self._levels(merit)
        is_tuned = len(levels) > 1 or training.design.shape[1] > 0
        is_refitted = is_tuned and self.summary_statistics is None
        rows = np.flatnonzero(is_usable if is_refitted else merit >= levels[-1])
        linkage = Linkage.find(cohort, rows, self.r2, self.window_kb, threads)
        leaders = linkage.clump(merit)[0]
        sizes = np.searchsorted(-merit[leaders], -levels, side="right")

        evidence, held_out = np.zeros(len(levels)), np.zeros((cohort.shape[0], len(levels)))
        if is_tuned and null is not None:
            for people, found in self._trials(training, effects):
                scores = _scores(training, people, linkage, found, calls, levels)
                held_out[people] = scores
                evidence += _score_statistics(scores, people, null)
            evidence /= np.sqrt(self.folds if is_refitted else 1)
        best = int(np.argmax(evidence))
        chosen = leaders[: sizes[best]]
        scorer, slope = _scorer(training, effects.beta[chosen], calls[chosen], held_out[:, best])
        threshold = float(p_values(levels[best]))
        curve = pl.DataFrame(
            {"p_threshold": p_values(levels), "variants": sizes, "selection_z": evidence}
        )
        is_chosen = len(levels) > 1
        return Fitted(
            variants=chosen,
            columns={
                "weight": slope * effects.beta[chosen],
                "beta": effects.beta[chosen],
                "p_value": p_values(merit[chosen]),
                "neg_log10_p": merit[chosen],
            },
            scorer=scorer,
            details={"threshold": threshold} | ({"curve": curve} if is_chosen else {}),
            charts=[Chart("curve", "variants", "selection_z", log_x=True, mark=len(chosen))]
            if is_chosen and len(chosen)
            else [],
            notes=[
                *effects.notes,
                *linkage.notes,
                f"The score sums {counted(len(chosen), 'variant')} with p <= {threshold:.3g}.",
            ],
        )

    def _levels(self, merit: Floats) -> Floats:
        """The thresholds to try, as -log10 p, the strictest first."""
        if self.threshold != "best":
            given = NAMED[self.threshold] if isinstance(self.threshold, str) else self.threshold
            return np.abs(np.log10([given]))
        top = np.nanmax(merit, initial=1.0)
        return np.append(np.geomspace(top * (1 - 1e-4), 0.1, CANDIDATES - 1), 0.0)

    def _trials(self, training: Training, effects: Effects) -> Iterator[tuple[Rows, Effects]]:
        """Sets of people, each with effects in which their outcomes had no part."""
        if self.summary_statistics is not None:
            yield np.arange(len(training.is_case)), effects
            return
        folds, genotypes = training.folds(self.folds, self.seed), training.cohort.genotypes
        for fold in range(folds.max() + 1):
            others = np.flatnonzero(folds != fold)
            found = _own_effects(
                genotypes.take_samples(others),
                _null(training, others),
                "filled score",
                training.threads,
            )
            yield np.flatnonzero(folds == fold), found


def _null(training: Training, people: Rows) -> NullModel | None:
    """None if the covariates leave nothing to explain."""
    with suppress(InputError):
        return NullModel.fit(training.design[people], training.is_case[people])
    return None


def _own_effects(
    genotypes: Genotypes,
    null: NullModel | None,
    test: str,
    threads: int,
    counts: Counts | None = None,
) -> Effects:
    if null is None:
        nothing = np.full(genotypes.shape[1], np.nan)
        return Effects(nothing, nothing, ("The covariates alone tell cases from controls.",))
    if counts is None or len(null.people) < genotypes.shape[0]:
        genotypes = genotypes.take_samples(null.people)
        counts = genotypes.counts_within(np.array([~null.is_case, null.is_case]), threads)
    found = scan(genotypes, counts, null, test, "additive", threads)
    return Effects(found.beta, found.neg_log10_p)


def _scores(
    training: Training,
    people: Rows,
    linkage: Linkage,
    effects: Effects,
    calls: Counts,
    levels: Floats,
) -> Floats:
    """People x thresholds, centred. Each threshold adds its variants to the last one's score."""
    leaders = linkage.clump(np.where(np.isnan(effects.beta), np.nan, effects.neg_log10_p))[0]
    ends = np.searchsorted(-effects.neg_log10_p[leaders], -levels, side="right")
    genotypes = training.cohort.genotypes.take_samples(people).take_variants(leaders)
    amounts = with_mean_fill(additive(effects.beta[leaders]), calls[leaders])
    added, no_design = np.zeros((len(levels), len(people))), np.empty((len(people), 0))
    for place, (first, end) in enumerate(zip([0, *ends], ends, strict=False)):
        if first < end:
            scorer = LinearScorer(amounts[first:end], np.empty(0))
            part = genotypes.take_variants(np.arange(first, end))
            added[place] = scorer.score(part, no_design, training.threads).score
    return np.asarray((added - added.mean(axis=1, keepdims=True)).cumsum(axis=0).T)


def _score_statistics(scores: Floats, people: Rows, null: NullModel) -> Floats:
    """For each column, the z of the test that it adds to the covariates, among these people."""
    _, rows, places = np.intersect1d(people, null.people, assume_unique=True, return_indices=True)
    risks = null.risks[places]
    roots = np.sqrt(risks * (1 - risks))
    basis = np.linalg.qr(roots[:, None] * null.columns.T[places])[0]
    weighted = roots[:, None] * scores[rows]
    rest = weighted - basis @ (basis.T @ weighted)
    lengths = np.linalg.norm(rest, axis=0)
    statistics = ratio((null.is_case[places] - risks) / roots.clip(1e-9) @ rest, lengths)
    return np.where(lengths > 1e-9, statistics, 0.0)


def _scorer(
    training: Training, betas: Floats, calls: Counts, held_out: Floats
) -> tuple[LinearScorer, float]:
    """The plain sum; beside covariates, it is scaled to log odds by its held-out slope."""
    amounts = with_mean_fill(additive(betas), calls)
    if not training.design.shape[1]:
        return LinearScorer(amounts, np.empty(0)), 1.0
    spread, slope = held_out.std(), LEAST_SLOPE
    fit = covariate_risk(training.design, training.is_case)
    weights = fit.weights
    if len(betas) and spread > 0:
        design = np.column_stack([training.design, held_out / spread])
        joint = covariate_risk(design, training.is_case)
        if joint.weights[-1] / spread > LEAST_SLOPE:
            fit, weights, slope = joint, joint.weights[:-1], float(joint.weights[-1] / spread)
    intercept = fit.intercept - slope * amounts[:, 3].sum()
    return LinearScorer(slope * amounts, weights, intercept, is_log_odds=True), slope
