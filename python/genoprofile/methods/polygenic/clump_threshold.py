"""Clumping and thresholding: the sum of the effects of independent, significant variants."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.association.marginal import Marginal
from genoprofile.association.null_model import NullModel
from genoprofile.errors import warn
from genoprofile.matching.summary_statistics import Effects, Statistics, SummaryStatistics
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.models.linear import LinearScorer, additive, with_mean_fill
from genoprofile.models.model import Chart
from genoprofile.runtime import Task, checks
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Counts, Floats, Rows, ratio
from genoprofile.stats.tails import p_values
from genoprofile.structure.ld import R2, WINDOW_KB, Linkage, check_window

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

    @cached_property
    def _outside(self) -> SummaryStatistics | None:
        """Read once, however many folds are fitted."""
        source = self.summary_statistics
        return None if source is None else SummaryStatistics.read(source)

    def _fit(self, training: Training) -> Fitted:
        cohort, threads = training.cohort, training.threads
        own = Marginal.of(cohort.genotypes, training.design, training.is_case, threads)
        effects = own.effects() if self._outside is None else self._outside.over(cohort, threads)
        notes = [*effects.notes]
        if self._outside is not None and own.shares_noise_with(effects):
            notes.append(
                "The summary statistics seem to come from these very people, so any AUC measured "
                "on them is too high. Leave out summary_statistics, and each fold finds its own."
            )
            warn(notes[-1])
        calls = own.calls
        is_usable = (calls[:, :3].max(axis=1) < calls[:, :3].sum(axis=1)) & ~np.isnan(effects.beta)
        merit = np.where(is_usable, effects.neg_log10_p, np.nan)
        levels = self._levels(merit)
        is_tuned = len(levels) > 1 or training.design.shape[1] > 0
        is_refitted = is_tuned and self._outside is None
        rows = np.flatnonzero(is_usable if is_refitted else merit >= levels[-1])
        linkage = Linkage.find(cohort, rows, self.r2, self.window_kb, threads)
        leaders = linkage.clump(merit)[0]
        sizes = np.searchsorted(-merit[leaders], -levels, side="right")

        evidence, held_out = np.zeros(len(levels)), np.zeros((len(levels), cohort.shape[0]))
        if is_tuned and own.null is not None:
            statistics = []
            for people, found in self._trials(training, own, effects):
                scores = _scores(training, people, linkage, found, calls, levels)
                held_out[:, people] = scores
                statistics.append(_score_statistics(scores, people, own.null))
            evidence = np.sum(statistics, axis=0) / np.sqrt(len(statistics))
        # A threshold that no variant passes is the best only if all are so.
        best = int(np.argmax(np.where(sizes > 0, evidence, -np.inf)))
        chosen = leaders[: sizes[best]]
        scorer, slope = _scorer(training, effects.beta[chosen], calls[chosen], held_out[best])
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
                *notes,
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

    def _trials(
        self, training: Training, own: Marginal, effects: Effects
    ) -> Iterator[tuple[Rows, Effects]]:
        """Sets of people, each with effects in which their outcomes had no part."""
        if self._outside is not None:
            yield np.arange(len(training.is_case)), effects
            return
        folds = training.folds(self.folds, self.seed)
        for fold, found in enumerate(own.without_each(folds)):
            yield np.flatnonzero(folds == fold), found


def _scores(
    training: Training,
    people: Rows,
    linkage: Linkage,
    effects: Effects,
    calls: Counts,
    levels: Floats,
) -> Floats:
    """Thresholds x people, centred."""
    merit = effects.neg_log10_p
    leaders = linkage.clump(np.where(merit >= levels[-1], merit, np.nan))[0]
    ends = np.searchsorted(-merit[leaders], -levels, side="right")
    view = training.cohort.genotypes.take_samples(people).take_variants(leaders).view
    amounts = with_mean_fill(additive(effects.beta[leaders]), calls.take(leaders, axis=0))
    task = Task("Trying thresholds", training.threads)
    scores = _core.polygenic.nested_scores(task, view, amounts, ends.tolist())
    return np.asarray(scores - scores.mean(axis=1, keepdims=True))


def _score_statistics(scores: Floats, people: Rows, null: NullModel) -> Floats:
    """For each row, the z of the test that it adds to the covariates, among these people."""
    _, rows, places = np.intersect1d(people, null.people, assume_unique=True, return_indices=True)
    risks = null.risks[places]
    roots = np.sqrt(risks * (1 - risks))
    basis = np.linalg.qr(roots[:, None] * null.columns.T[places])[0]
    weighted = roots * scores.take(rows, axis=1)
    rest = weighted - weighted @ basis @ basis.T
    lengths = np.linalg.norm(rest, axis=1)
    statistics = ratio(rest @ ((null.is_case[places] - risks) / roots.clip(1e-9)), lengths)
    return np.where(lengths > 1e-9, statistics, 0.0)


def _scorer(
    training: Training, betas: Floats, calls: Counts, held_out: Floats
) -> tuple[LinearScorer, float]:
    """The plain sum; beside covariates, it is scaled to log odds by its held-out slope."""
    amounts = with_mean_fill(additive(betas), calls)
    if not training.design.shape[1]:
        return LinearScorer(amounts, np.empty(0)), 1.0
    spread, slope = held_out.std(), LEAST_SLOPE
    fit = training.outcome.covariate_model(training.design)
    weights = fit.weights
    if len(betas) and spread > 0:
        design = np.column_stack([training.design, held_out / spread])
        joint = training.outcome.covariate_model(design)
        if joint.weights[-1] / spread > LEAST_SLOPE:
            fit, weights, slope = joint, joint.weights[:-1], float(joint.weights[-1] / spread)
    intercept = fit.intercept - slope * amounts[:, 3].sum()
    return LinearScorer(slope * amounts, weights, intercept, is_log_odds=True), slope
