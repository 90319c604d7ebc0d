"""Bayesian regression on all variants at once, from genotypes or from summary statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.marginal import Marginal
from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.matching.summary_statistics import SummaryStatistics
from genoprofile.methods.base import Cost, Fitted, Training
from genoprofile.methods.polygenic.calibration import calibrated, left_out, plain_sum
from genoprofile.methods.polygenic.chains import Schedule, liability_factor, with_chains
from genoprofile.methods.polygenic.gwas import MOST_PEOPLE, GwasFit
from genoprofile.methods.polygenic.outside import OutsideMethod, refuse_overlap
from genoprofile.methods.polygenic.subsets import Subset, fit_by_cohort
from genoprofile.runtime import Task, checks
from genoprofile.stats.arrays import Flags, Floats, floats
from genoprofile.structure.ld import along_the_genome

# The chains that one pass over the genotypes serves.
LANES = 8
FEWEST_SWEEPS, MOST_SWEEPS, SUMMARY_SWEEPS = 60, 300, 300
# The genotypes that a chain reads, unless that leaves it outside those limits.
WORK, STUDY_WORK = 4e10, 4e9
# The folds of a validation come one by one, with the same reference.
_LATEST: WeakKeyDictionary[Cohort, tuple[BayesianRegression, GwasFit]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class _Trait:
    people: NDArray[np.uint32]
    values: Floats
    covariates: Floats
    variants: Flags
    stream: int = 0


@dataclass(frozen=True, kw_only=True)
class BayesianRegression(OutsideMethod):
    """A polygenic score from all variants at once, with the heritability, and nothing to tune.

    Each effect is zero, or comes from one of four normals whose variances differ tenfold (BayesR).
    The model's `variants` have the posterior mean `weight` and the `inclusion` probability, and its
    results include `heritability`, `heritability_interval`, `polygenicity` and `converged`.

    Args:
        summary_statistics: A GWAS's results, as a table or its file. The cohort is then the LD
            reference, and needs no outcome. If it has one, the score is calibrated on it.
        prevalence: A disease's share of the population, for a heritability on the liability scale.
        sample_size: That of the GWAS, if its table gives none.
        chains: From 1 to 8.
        sweeps: Of each chain, the first third being burn-in. By default 60 to 300, by the size.
        seed: A seed gives one result at any thread count.

    Example:
        >>> people = gp.simulate.genotypes(samples=1000, variants=50, seed=1)
        >>> cohort = gp.simulate.liability(people, causal=2, h2=0.5, seed=1).cohort
        >>> model = gp.BayesianRegression().fit(cohort)
        >>> model.converged, model.variants["inclusion"][0] > 0.99
        (True, True)
    """

    prevalence: float | None = None
    sample_size: float | None = None
    chains: int = LANES
    sweeps: int | None = None

    needs_beta = False

    def _check(self) -> None:
        checks.whole("chains", self.chains, 1, LANES)
        if self.sweeps is not None:
            checks.whole("sweeps", self.sweeps, 6, 100_000)
        if self.prevalence is not None:
            checks.number("prevalence", self.prevalence, 0, 1, ends="()")
        if self.sample_size is not None:
            checks.number("sample_size", self.sample_size, 2)
            if self.summary_statistics is None:
                raise InputError("sample_size is that of summary_statistics, and none are given.")

    def _schedule(self, cohort: Cohort, work: float = WORK) -> Schedule:
        afforded = int(np.clip(work / np.prod(cohort.shape), FEWEST_SWEEPS, MOST_SWEEPS))
        default = afforded if self.summary_statistics is None else SUMMARY_SWEEPS
        return Schedule(self.chains, self.sweeps or default, self.seed)

    def for_study(self, cohort: Cohort) -> tuple[Self, str | None]:
        """A study's fits take one chain each, and go over the genotypes together."""
        if self.summary_statistics is not None or self.chains != LANES or self.sweeps:
            return self, None
        return replace(self, chains=1, sweeps=self._schedule(cohort, STUDY_WORK).sweeps), None

    def cost(self, cohort: Cohort) -> Cost:
        (people, variants), sweeps = cohort.shape, self._schedule(cohort).sweeps
        if self.summary_statistics is not None:
            seconds = variants * (sweeps * 2e-7 + min(people, MOST_PEOPLE) * 3e-9)
            return Cost(seconds, min(variants * 2000.0, 3e9))
        seconds = sweeps * variants * self.chains * (people * 2e-11 + 3e-8)
        return Cost(seconds, variants * 600.0 + people * 300.0)

    def _fit_each(self, trainings: Sequence[Training]) -> list[Fitted]:
        if self._outside is not None:
            return fit_by_cohort([*map(Subset.of, trainings)], self._calibrate)
        if self.prevalence is not None and trainings[0].outcome.kind != "binary":
            raise InputError(
                f"prevalence needs cases and controls, and the outcome is "
                f"{trainings[0].outcome.kind}."
            )
        # Many chains fill a pass by themselves.
        subset = Subset.of if 2 * self.chains <= LANES else Subset.alone
        return fit_by_cohort([*map(subset, trainings)], self._sample)

    def _sample(self, subsets: Sequence[Subset]) -> list[Fitted]:
        whole, threads = subsets[0].whole, subsets[0].training.threads
        order, schedule = along_the_genome(whole.variants)[0], self._schedule(whole)
        genotypes, traits = whole.genotypes.cached().take_variants(order), []
        places = np.argsort(order)
        for subset in subsets:
            is_used = np.zeros(len(order), dtype=bool)
            is_used[places[subset.variants]] = True
            people, training = subset.people.astype(np.uint32), subset.training
            traits.append(_Trait(people, training.residuals, floats(training.design.T), is_used))
        task = Task("Sampling effects", threads)
        posteriors = _core.polygenic.regress(
            task, genotypes.view, traits, self.chains, schedule.burn_in, schedule.draws, self.seed
        )
        means = np.nan_to_num(genotypes.moments(threads).means)
        weights = np.column_stack([posterior["weights"] for posterior in posteriors])
        scores = _core.structure.product(Task("Scoring", threads), genotypes.view, means, weights)
        genotypes.verify()
        found = []
        for subset, posterior, everyone in zip(subsets, posteriors, scores.T, strict=True):
            training, own = subset.training, everyone[subset.people]
            rows = np.flatnonzero(posterior["weights"][places[subset.variants]])
            sampled = places[subset.variants[rows]]
            fitted = calibrated(
                training,
                rows,
                posterior["weights"][sampled],
                left_out(training, own - own.mean()),
                {"inclusion": posterior["inclusion"][sampled].clip(max=1)},
            )
            variance = float(training.outcome.values.var())
            liability = self.prevalence and liability_factor(self.prevalence, variance)
            found.append(with_chains(fitted, posterior, schedule, liability=liability))
        return found

    def _gwas_fit(self, reference: Cohort, outside: SummaryStatistics, threads: int) -> GwasFit:
        method, fit = _LATEST.get(reference, (None, None))
        if method is not self or fit is None:
            options = self._schedule(reference), self.sample_size, self.prevalence
            fit = GwasFit.of(outside, reference, *options, threads)
            _LATEST[reference] = self, fit
        return fit

    def _fit_reference(self, reference: Cohort, outside: SummaryStatistics, threads: int) -> Fitted:
        fit = self._gwas_fit(reference, outside, threads)
        rows = np.flatnonzero(fit.weights)
        columns = {"inclusion": fit.inclusion[rows].clip(max=1)}
        return fit.described(plain_sum(reference, rows, fit.weights[rows], columns, threads))

    def _calibrate(self, subsets: Sequence[Subset]) -> list[Fitted]:
        """The sampler sees no outcome, so it runs once, and only the calibration is each fit's."""
        assert self._outside is not None
        whole, threads = subsets[0].whole, subsets[0].training.threads
        z = self._outside.over(whole, threads).z
        for subset in subsets:
            own = subset.training
            marginal = Marginal.of(own.cohort, own.design, own.outcome, threads)
            refuse_overlap(marginal, z[subset.variants])
        fit, found = self._gwas_fit(whole, self._outside, threads), []
        weights = np.zeros((whole.shape[1], len(subsets)))
        for column, subset in zip(weights.T, subsets, strict=True):
            column[subset.variants] = fit.weights[subset.variants]
        means, task = (
            np.nan_to_num(whole.genotypes.moments(threads).means),
            Task("Scoring", threads),
        )
        scores = _core.structure.product(task, whole.genotypes.view, means, weights)
        for subset, everyone in zip(subsets, scores.T, strict=True):
            rows, own = np.flatnonzero(fit.weights[subset.variants]), everyone[subset.people]
            places = subset.variants[rows]
            columns = {"inclusion": fit.inclusion[places].clip(max=1)}
            fitted = calibrated(
                subset.training, rows, fit.weights[places], own - own.mean(), columns
            )
            found.append(fit.described(fitted))
        return found
