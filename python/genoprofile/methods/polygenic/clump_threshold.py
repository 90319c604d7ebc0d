"""Clumping and thresholding: the sum of the effects of independent, significant variants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NotRequired, Self, TypedDict

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.association.marginal import Marginal
from genoprofile.association.null_model import NullModel
from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.matching.summary_statistics import Effects, SummaryStatistics
from genoprofile.methods.base import Cost, Fitted, Training
from genoprofile.methods.polygenic.calibration import calibrated, plain_sum
from genoprofile.methods.polygenic.outside import OutsideMethod, refuse_overlap
from genoprofile.methods.polygenic.subsets import Subset, fit_by_cohort
from genoprofile.models.linear import LinearScorer, additive
from genoprofile.models.model import Chart
from genoprofile.runtime import Task, checks
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats, Rows, ratio
from genoprofile.stats.tails import p_values
from genoprofile.structure.ld import R2, WINDOW_KB, Linkage, check_window

NAMED = {"all": 1.0, "stringent": 5e-8}
CANDIDATES, FOLDS = 100, 5
LARGE = 10**8  # genotypes


class ClumpResults(TypedDict):
    threshold: float
    curve: NotRequired[pl.DataFrame]  # if the threshold was chosen


@dataclass(frozen=True, eq=False)
class _Clumper:
    """The LD of a cohort, for a fit that has some of its variants."""

    linkage: Linkage
    variants: Rows  # the fit's, in the cohort
    places: Rows  # the cohort's, in the fit; -1 if it lacks them

    @classmethod
    def of(cls, linkage: Linkage, variants: Rows, total: int) -> Self:
        places = np.full(total, -1)
        places[variants] = np.arange(len(variants))
        return cls(linkage, variants, places)

    def leaders(self, merit: Floats, levels: Floats) -> tuple[Rows, Rows]:
        """The index variants, best first, and how many of them reach each level."""
        everywhere = np.full(len(self.places), np.nan)
        everywhere[self.variants] = np.where(merit >= levels[-1], merit, np.nan)
        leaders = self.places[self.linkage.clump(everywhere)[0]]
        return leaders, np.searchsorted(-merit[leaders], -levels, side="right")

    def rough_leaders(self, merit: Floats, levels: Floats) -> tuple[Rows, Rows]:
        """The same in single precision, where merit and place sort as one integer, far faster."""
        ranked = np.append(merit, np.nan).astype(np.float32)[self.places[self.linkage.rows]]
        passing = np.flatnonzero(ranked >= levels[-1])
        keys = (~np.abs(ranked[passing]).view(np.uint32)).astype(np.uint64) << 32
        order = np.sort(keys | passing.astype(np.uint64)).astype(np.uint32)
        order = order[self.linkage.links.clump(order)[order] == order]
        ends = np.searchsorted(-ranked[order], -levels, side="right")
        return self.places[self.linkage.rows[order]], ends


@dataclass(frozen=True, kw_only=True)
class ClumpThreshold(OutsideMethod):
    """Clumps variants in order of significance, and sums the effects of the index variants (C+T).

    The model's `variants` have each one's `beta`, its calibrated `weight` and its `p_value`. Its
    results are the `threshold` and, if that was chosen, the `curve` of the candidates.

    Args:
        threshold: A p-value, "all", "stringent" (5e-8), or "best" by inner cross-validation.
        r2: An index variant takes the variants whose squared correlation with it is higher.
        window_kb: How far from the index variant they may lie.
        folds: Of the inner cross-validation, which also calibrates the score.
        summary_statistics: A GWAS's results, as a table or its file, in place of the cohort's own
            effects. With a given threshold, the cohort then needs no outcome.
        seed: Of the inner folds.

    Example:
        >>> people = gp.simulate.genotypes(samples=1000, variants=50, seed=1)
        >>> cohort = gp.simulate.liability(people, causal=1, h2=0.5, seed=1).cohort
        >>> len(gp.ClumpThreshold(threshold="stringent").fit(cohort).variants)
        1
    """

    threshold: float | Literal["best", "all", "stringent"] = "best"
    r2: float = R2
    window_kb: float = WINDOW_KB
    folds: int = FOLDS

    def _check(self) -> None:
        if isinstance(self.threshold, str):
            checks.one_of("threshold", self.threshold, ["best", *NAMED])
        else:
            checks.number("threshold", self.threshold, 0, 1, ends="(]")
        check_window(self.r2, self.window_kb)
        checks.whole("folds", self.folds, 2, 100)

    def for_study(self, cohort: Cohort) -> tuple[Self, str | None]:
        """Three inner folds suffice for a large cohort."""
        is_large = cohort.shape[0] * cohort.shape[1] > LARGE
        return replace(self, folds=3) if is_large and self.folds == FOLDS else self, None

    def cost(self, cohort: Cohort) -> Cost:
        people, variants = cohort.shape
        seconds = variants * (self.folds + 1) * (people * 1e-10 + 3e-7)
        return Cost(seconds, variants * 500.0 + people * CANDIDATES * 30.0)

    def _fit_each(self, trainings: Sequence[Training]) -> list[Fitted]:
        return fit_by_cohort([*map(Subset.of, trainings)], self._fit_subsets)

    def _fit_subsets(self, subsets: Sequence[Subset]) -> list[Fitted]:
        """No outcome has a part in the LD, so it is found once."""
        whole, threads = subsets[0].whole, subsets[0].training.threads
        outside = None if self._outside is None else self._outside.over(whole, threads)
        linkage = self._linkage(whole, outside, threads)
        return [self._fit_subset(subset, linkage, outside) for subset in subsets]

    def _linkage(self, cohort: Cohort, outside: Effects | None, threads: int) -> Linkage:
        rows = np.arange(cohort.shape[1])
        if outside is not None:
            rows = rows[outside.neg_log10_p >= self._levels(outside.neg_log10_p)[-1]]
        return Linkage.find(cohort, rows, self.r2, self.window_kb, threads)

    def _fit_subset(self, subset: Subset, linkage: Linkage, outside: Effects | None) -> Fitted:
        training, rows = subset.training, subset.variants
        cohort = training.cohort
        own = Marginal.of(cohort, training.design, training.outcome, training.threads)
        if outside is None:
            effects = own.effects(is_one_of_many=training.whole is not None)
        else:
            refuse_overlap(own, outside.z[rows])
            effects = Effects(outside.beta[rows], outside.neg_log10_p[rows], outside.notes)
        effects = _usable(effects, cohort, training.threads)
        clumper, levels = (
            _Clumper.of(linkage, rows, subset.whole.shape[1]),
            self._levels(effects.neg_log10_p),
        )
        leaders, sizes = clumper.leaders(effects.neg_log10_p, levels)

        statistics, held_out = [], np.zeros((len(levels), cohort.shape[0]))
        for people, found in self._trials(training, own, effects):
            assert own.null is not None
            scores = _nested_scores(cohort, people, found, clumper, levels, training.threads)
            held_out[:, people] = scores
            statistics.append(_score_statistics(scores, people, own.null))
        selection_z = sum(statistics, np.zeros(len(levels))) / np.sqrt(len(statistics) or 1)
        # A threshold that no variant passes is the best only if all are so.
        best = int(np.argmax(np.where(sizes > 0, selection_z, -np.inf)))
        chosen = leaders[: sizes[best]]
        scores = held_out[best] * bool(len(chosen))
        fitted = calibrated(
            training, chosen, effects.beta[chosen], scores, _columns(effects, chosen)
        )
        fitted = _described(fitted, levels[best], [*effects.notes, *linkage.notes])
        if len(levels) == 1:
            return fitted
        curve = {"p_threshold": p_values(levels), "variants": sizes, "selection_z": selection_z}
        results: ClumpResults = {
            "threshold": fitted.details["threshold"],
            "curve": pl.DataFrame(curve),
        }
        chart = Chart("curve", "variants", "selection_z", log_x=True, mark=len(chosen))
        return replace(fitted, details=results, charts=[chart] if len(chosen) else [])

    def _fit_reference(self, reference: Cohort, outside: SummaryStatistics, threads: int) -> Fitted:
        if self.threshold == "best":
            if not reference.outcome_kind:
                raise InputError(
                    "The best threshold is chosen on the cohort's outcomes, and it has none. Give "
                    "a threshold, or use BayesianRegression, which has nothing to choose."
                )
            # The GWAS has seen these outcomes, but each inner fold's own effects have not.
            own = replace(self, summary_statistics=None).fit(reference, threads=threads)
            given = replace(self, threshold=max(own.threshold, 1e-300))
            return given._fit_reference(reference, outside, threads)
        effects = _usable(outside.over(reference, threads), reference, threads)
        linkage, levels = (
            self._linkage(reference, effects, threads),
            self._levels(effects.neg_log10_p),
        )
        chosen = linkage.clump(effects.neg_log10_p)[0]
        fitted = plain_sum(
            reference, chosen, effects.beta[chosen], _columns(effects, chosen), threads
        )
        return _described(fitted, levels[0], [*effects.notes, *linkage.notes])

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
        if own.null is None:
            return
        if self._outside is not None:
            yield np.arange(len(training.outcome)), effects
            return
        folds = training.folds(self.folds, self.seed)
        for fold, found in enumerate(own.without_each(folds)):
            yield np.flatnonzero(folds == fold), found


def _usable(effects: Effects, cohort: Cohort, threads: int) -> Effects:
    is_usable = (cohort.genotypes.moments(threads).variances > 1e-12) & np.isfinite(effects.beta)
    return replace(effects, neg_log10_p=np.where(is_usable, effects.neg_log10_p, np.nan))


def _columns(effects: Effects, chosen: Rows) -> dict[str, Floats]:
    merit = effects.neg_log10_p[chosen]
    return {"beta": effects.beta[chosen], "p_value": p_values(merit), "neg_log10_p": merit}


def _described(fitted: Fitted, level: float, notes: Sequence[str]) -> Fitted:
    """With the variants in order of significance."""
    order = np.argsort(-fitted.columns["neg_log10_p"], kind="stable")
    results: ClumpResults = {"threshold": float(10.0**-level)}
    note = f"The score sums {counted(len(order), 'variant')} with p <= {results['threshold']:.3g}."
    assert isinstance(fitted.scorer, LinearScorer)
    return replace(
        fitted,
        variants=fitted.variants[order],
        columns={name: values[order] for name, values in fitted.columns.items()},
        scorer=replace(fitted.scorer, contributions=fitted.scorer.contributions[order]),
        details=results,
        notes=[*notes, note],
    )


def _nested_scores(
    cohort: Cohort, people: Rows, effects: Effects, clumper: _Clumper, levels: Floats, threads: int
) -> Floats:
    """Thresholds x people, centred."""
    leaders, ends = clumper.rough_leaders(effects.neg_log10_p, levels)
    betas, means = effects.beta[leaders], cohort.genotypes.moments(threads).means[leaders]
    view = cohort.genotypes.take_samples(people).take_variants(leaders).view
    amounts = np.column_stack([additive(betas), betas * means])
    task = Task("Trying thresholds", threads)
    scores = _core.polygenic.nested_scores(task, view, amounts, ends.tolist())
    return np.asarray(scores - scores.mean(axis=1, keepdims=True))


def _score_statistics(scores: Floats, people: Rows, null: NullModel) -> Floats:
    """For each row, the z of the test that it adds to the covariates, among these people."""
    _, rows, places = np.intersect1d(people, null.people, assume_unique=True, return_indices=True)
    roots = np.sqrt(null.weights[places] * null.dispersion)
    basis = np.linalg.qr(roots[:, None] * null.columns.T[places])[0]
    weighted = roots * scores.take(rows, axis=1)
    rest = weighted - weighted @ basis @ basis.T
    lengths = np.linalg.norm(rest, axis=1)
    statistics = ratio(
        rest @ (null.residuals[places] / np.where(roots > 0, roots, np.inf)), lengths
    )
    return np.where(lengths > 1e-9 * np.linalg.norm(weighted, axis=1), statistics, 0.0)
