"""Heritable quantitative traits and times to an event, with their truth."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.outcomes import Outcome, Quantitative, Survival
from genoprofile.runtime import checks, thread_count
from genoprofile.runtime.display import Summarized, counted
from genoprofile.simulate.common import Floats, Numbers, Rows, derived_seed, generator, with_columns
from genoprofile.simulate.effects import Effects, GeneticEffects
from genoprofile.simulate.outcomes import Weibull
from genoprofile.simulate.population import Causal, GeneratedPopulation, Population
from genoprofile.simulate.truth import CausalGenotypes, ScoreDistribution, Term

# The variance of the logarithm of an exponential time.
LOG_TIME_VARIANCE = math.pi**2 / 6
MEASURED_PEOPLE = 100_000


@dataclass(frozen=True, eq=False)
class TraitModel:
    """A predictor, and the noise about it: normal with this deviation, or Weibull times."""

    rows: Rows
    terms: list[Term]
    shifts: Floats  # of each population
    family_deviation: float
    noise: float | Weibull

    def outcome(self, predictor: Floats, families: Rows, rng: np.random.Generator) -> Outcome:
        predictor = predictor + rng.normal(0, self.family_deviation, families.max() + 1)[families]
        if isinstance(self.noise, Weibull):
            time, is_event = self.noise.draw(np.exp(predictor), rng)
            return Survival(is_event, time)
        return Quantitative(rng.normal(predictor, self.noise))

    def annotated(self, cohort: Cohort, people: CausalGenotypes, seed: int) -> Cohort:
        genetic, rng = people.sums(self.terms), generator(seed, "outcomes")
        families = cohort.samples["family_id"].rank("dense").to_numpy()
        alone = np.arange(len(genetic)) + len(genetic) + 1
        families = np.where(np.isnan(families), alone, families).astype(np.int64)
        outcome = self.outcome(genetic + self.shifts[people.populations], families, rng)
        columns = [pl.Series("outcome", outcome.values)]
        if isinstance(outcome, Survival):
            columns = [pl.Series("outcome", outcome.is_event), pl.Series("time", outcome.time)]
        return with_columns(cohort, [*columns, pl.Series("genetic_value", genetic)])


@dataclass(frozen=True, eq=False, repr=False)
class Trait(Summarized):
    """A simulated quantitative or survival outcome: a `cohort`, and its `causal` variants."""

    cohort: Cohort
    causal: pl.DataFrame
    h2: float
    _population: Population
    _model: TraitModel
    _reference_values: Floats
    _reference_populations: Rows
    _handed_out: dict[tuple[int, int], Rows] = field(default_factory=dict)

    @property
    def genetic_value(self) -> Floats:
        """What the variants add to each person's trait or log hazard, in the order of `cohort`."""
        return self.cohort.samples["genetic_value"].to_numpy()

    @property
    def _outcome(self) -> type[Outcome]:
        return Survival if self.cohort.is_timed else Quantitative

    @property
    def metric(self) -> str:
        return self._outcome.metric

    @cached_property
    def best(self) -> float:
        """The R² or C-index of the true genetic value, in the population."""
        people = np.arange(max(MEASURED_PEOPLE, len(self._reference_values)))
        genetic = np.resize(self._reference_values, len(people))
        shifts = self._model.shifts[np.resize(self._reference_populations, len(people))]
        rng = generator(self._population.seed, "best")
        return self._model.outcome(genetic + shifts, people, rng).measure(genetic).value

    @property
    def left(self) -> int | None:
        """The number of people that `sample` can still give; None if there is no limit."""
        if isinstance(self._population, GeneratedPopulation):
            return None
        return self.cohort.shape[0] - sum(map(len, self._handed_out.values()))

    def sample(self, *, samples: int, seed: int = 0, threads: int | None = None) -> Cohort:
        """More people under the same truth. The same request gives the same people again.

        Args:
            samples: How many. A generated source gives new people. Any other gives people of
                `cohort`, and never gives one person to two different requests.
            seed: Change it for other people.
            threads: Threads to use; by default, all available cores.

        Returns:
            A cohort with outcomes, and each person's `genetic_value`.

        Example:
            >>> trait = gp.simulate.quantitative(gp.simulate.genotypes(samples=1, variants=40))
            >>> trait.sample(samples=100).shape
            (100, 40)
        """
        checks.whole("samples", samples, 1, checks.MAX_SAMPLES)
        population = replace(self._population, threads=thread_count(threads))
        if isinstance(population, GeneratedPopulation):
            truth = str((self._model.rows.tolist(), self.metric, population.source.people.seed))
            key = derived_seed(seed, "sample", samples, population.seed, truth)
            return self._model.annotated(
                *population.draw_anyone(self._model.rows, samples, key), key
            )
        if (samples, seed) not in self._handed_out:
            taken = np.concatenate([np.zeros(0, np.int64), *self._handed_out.values()])
            pool = np.delete(np.arange(self.cohort.shape[0]), taken)
            if samples > len(pool):
                raise population.run_out(counted(len(pool), "sample"))
            chosen = generator(seed, "sample").choice(pool, samples, replace=False)
            self._handed_out[samples, seed] = np.sort(chosen)
        return self.cohort.take_samples(self._handed_out[samples, seed])

    def restocked(self) -> Self:
        """The same trait, as it was before `sample` had handed out anyone."""
        return replace(self, _handed_out={})

    @property
    def description(self) -> str:
        outcome = self._outcome
        causal = counted(len(self.causal), "causal variant")
        return (
            f"Simulated {outcome.kind} outcome with h2 = {self.h2:g}, {causal}\n"
            f"Best possible {outcome.metric_label} {self.best:.3f}"
        )

    def _summary(self) -> list[str]:
        return [
            *self.description.splitlines(),
            f"Cohort of {counted(self.cohort.shape[0], 'sample')}",
        ]

    def _preview(self) -> pl.DataFrame:
        return self.causal.drop("chrom", "pos", "effect_allele", "other_allele")


def quantitative(
    cohort: Cohort,
    *,
    causal: Causal = 30,
    h2: float = 0.5,
    effects: Effects = "gaussian",
    model: str = "simple",
    ancestry: Numbers | None = None,
    shared: float = 0.0,
    seed: int = 0,
    threads: int | None = None,
) -> Trait:
    """A trait of variance 1: a genetic part of variance `h2`, plus normal noise.

    Args:
        cohort: Any people, generated or real.
        causal: A number of variants to choose at random, or their IDs.
        h2: The heritability.
        effects: "gaussian", "laplace", or one relative weight for each term.
        model: "simple" is additive. "fancy" adds dominant terms and products of pairs.
        ancestry: What each population adds to the trait, beyond its variance of 1.
        shared: The share of the variance that is the environment of a `family_id`.
        seed: Chooses the variants, effects and noise.
        threads: Threads to use; by default, all available cores.

    Returns:
        The cohort with its outcome, and the truth.

    Example:
        >>> trait = gp.simulate.quantitative(gp.simulate.genotypes(samples=200, variants=40))
        >>> trait.cohort.outcome_kind, len(trait.causal), round(trait.best, 1)
        ('quantitative', 30, 0.5)
    """
    population = Population.of(cohort, seed, threads)
    shifts = np.array(population.shifts(ancestry))
    genetic = GeneticEffects.draw(population, causal, h2, effects, model)
    noise = math.sqrt(_unshared(h2, shared))
    truth = TraitModel(genetic.rows, genetic.terms(), shifts, math.sqrt(shared), noise)
    return _trait(population, genetic, truth, h2, 1.0)


def time_to_event(
    cohort: Cohort,
    *,
    causal: Causal = 30,
    h2: float = 0.5,
    effects: Effects = "gaussian",
    model: str = "simple",
    ancestry: Numbers | None = None,
    shared: float = 0.0,
    shape: float = 1.5,
    scale: float = 10.0,
    censoring: float = 0.3,
    seed: int = 0,
    threads: int | None = None,
) -> Trait:
    """A survival outcome under proportional hazards, whose log hazard ratio is genetic.

    Args:
        cohort: Any people, generated or real.
        causal: A number of variants to choose at random, or their IDs.
        h2: The genetic share of the variance of the logarithm of the time to the event.
        effects: "gaussian", "laplace", or one relative weight for each term.
        model: "simple" is additive. "fancy" adds dominant terms and products of pairs.
        ancestry: What each population adds to the log hazard.
        shared: The share of that variance that is the environment of a `family_id`.
        shape: Of the Weibull hazard at a genetic value of 0.
        scale: Of that hazard, in the unit of time.
        censoring: The share of the events that independent censoring hides, on average.
        seed: Chooses the variants, effects and times.
        threads: Threads to use; by default, all available cores.

    Returns:
        The cohort with its events and times, and the truth as log hazard ratios.

    Example:
        >>> trait = gp.simulate.time_to_event(gp.simulate.genotypes(samples=200, variants=40))
        >>> trait.cohort.outcome_kind, trait.metric
        ('survival', 'c_index')
    """
    population = Population.of(cohort, seed, threads)
    shifts = np.array(population.shifts(ancestry))
    genetic = GeneticEffects.draw(population, causal, h2, effects, model)
    unit = math.sqrt(_unshared(h2, shared) / LOG_TIME_VARIANCE)
    family, rng = math.sqrt(shared) / unit, generator(seed, "censoring")
    known = genetic.reference_values / unit + shifts[genetic.reference.populations]
    spread = ScoreDistribution.of(rng.normal(known, family))
    times = Weibull.of(shape, scale, censoring, spread.levels, spread.shares)
    truth = TraitModel(genetic.rows, genetic.terms(unit), shifts, family, times)
    return _trait(population, genetic, truth, h2, unit)


def _unshared(h2: float, shared: float) -> float:
    checks.number("shared", shared, 0, 1, ends="[)")
    if h2 + shared >= 1:
        raise InputError(f"h2 and shared must add up to under 1, not {h2 + shared:g}.")
    return 1 - h2 - shared


def _trait(
    population: Population, genetic: GeneticEffects, model: TraitModel, h2: float, unit: float
) -> Trait:
    cohort = model.annotated(population.cohort, population.members(model.rows), population.seed)
    effects = genetic.table.with_columns(pl.col("effect", "weight") / unit)
    causal = genetic.reference.described(cohort.variants[model.rows], effects)
    populations = genetic.reference.populations.astype(np.int64)
    return Trait(
        cohort, causal, h2, population, model, genetic.reference_values / unit, populations
    )
