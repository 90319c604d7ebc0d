"""Where a disease's people come from: a model of a genome, or a cohort that can run out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data.cohort import Cohort
from genoprofile.data.genotypes import Genotypes, Source
from genoprofile.errors import InputError, examples
from genoprofile.runtime import Task, checks, thread_count
from genoprofile.simulate.common import (
    Numbers,
    Rows,
    derived_seed,
    generator,
    is_several,
    numbers,
    require_cohort,
    with_columns,
)
from genoprofile.simulate.genome import GeneratedSource, People, require_room
from genoprofile.simulate.sources import MAX_POPULATIONS
from genoprofile.simulate.truth import CausalGenotypes, RiskModel

type Causal = int | Sequence[str] | pl.Series

# The reference people of a generated source: 1,000 past a threshold, as far as the work allows.
REFERENCE_PEOPLE = 2**17
REFERENCE_TAIL = 1000
REFERENCE_LIMITS = 20_000, 2**22
REFERENCE_GENOTYPES = 2**29
MOST_SCREENED_GENOTYPES = 10**13
# An outcome costs about as much to draw as this many genotypes.
OUTCOME_COST = 20


@dataclass(frozen=True, eq=False)
class Population(ABC):
    cohort: Cohort
    seed: int
    threads: int

    @staticmethod
    def of(cohort: Cohort, seed: int, threads: int | None) -> Population:
        require_cohort(cohort)
        checks.seed(seed)
        view, source = cohort.genotypes, cohort.genotypes.sources[0]
        # Some of the people, chosen by who knows what, do not stand for their genome.
        if (
            isinstance(source, GeneratedSource)
            and len(view.sources) == 1
            and np.array_equal(view.sample_index, np.arange(source.rows.samples))
            and view.variant_index.min() >= 0
            and not view.flipped.any()
        ):
            return GeneratedPopulation(cohort, seed, thread_count(threads), source)
        return CohortPopulation(cohort, seed, thread_count(threads))

    @abstractmethod
    def varies(self) -> NDArray[np.bool]:
        """Which variants have more than one genotype."""

    @abstractmethod
    def blocks(self) -> Rows:
        """Each variant's block of LD, as far as that is known."""

    @abstractmethod
    def ancestries(self) -> tuple[NDArray[np.uint8], int]:
        """Each person's population, and the number of populations."""

    @abstractmethod
    def members(self, rows: Rows) -> CausalGenotypes:
        """The cohort's own people."""

    @abstractmethod
    def reference(self, rows: Rows, tail: float = 0.5) -> CausalGenotypes:
        """The people on whom effects and the prevalence are set, enough to show such a tail."""

    @staticmethod
    def run_out(left: str) -> InputError:
        return InputError(
            f"The cohort has run out: {left} are left to sample. Only a whole cohort from "
            "simulate.genotypes or simulate.ld_block gives people without end."
        )

    def shifts(self, ancestry: Numbers | None) -> list[float]:
        """What each population adds to a person's score."""
        count = self.ancestries()[1]
        if ancestry is not None and count < 2:
            raise InputError(
                f"ancestry needs a column `population` in `samples`, with 2 to {MAX_POPULATIONS} "
                "levels and no blanks, as simulate.genotypes(populations=...) gives."
            )
        given = 0.0 if ancestry is None else ancestry
        return [float(shift) for shift in numbers("ancestry", given, count, "population", -20, 20)]

    def choose(self, causal: Any, name: str = "causal", taken: Sequence[int] = ()) -> Rows:
        """The variants with these IDs, or so many at random, in different blocks if they can be."""
        is_free = self.varies()
        is_free[list(taken)] = False
        if is_several(causal) or isinstance(causal, str):
            rows = rows_named(self.cohort, causal, name)
            if not is_free[rows].all():
                faulty = self.cohort.variants["variant_id"][rows[~is_free[rows]]]
                raise InputError(
                    f"{name} names variants that are constant or already used: {examples(faulty)}."
                )
            return rows
        checks.whole(name, causal, 0)
        if causal > is_free.sum():
            raise InputError(
                f"{causal:,} causal variants are asked for, but the cohort has only "
                f"{is_free.sum():,} variants that vary and are not yet used. "
                + (f"Ask for 1 to {is_free.sum():,}." if is_free.any() else "Use a larger cohort.")
            )
        rng = generator(self.seed, "causal", len(taken))
        blocks, free = self.blocks(), np.flatnonzero(is_free)
        order = rng.choice(free, min(len(free), 50 * causal), replace=False)
        _, firsts = np.unique(np.append(blocks[list(taken)], blocks[order]), return_index=True)
        is_first = np.isin(np.arange(len(order)) + len(taken), firsts)
        return np.asarray(order[np.argsort(~is_first, kind="stable")[:causal]])


def rows_named(cohort: Cohort, ids: Any, name: str) -> Rows:
    wanted = list(ids) if is_several(ids) else [ids]
    if not all(isinstance(one, str) for one in wanted) or len(set(wanted)) < len(wanted):
        raise InputError(f"{name} must list different variant IDs, not {examples(wanted)}.")
    known = cohort.variants["variant_id"]
    rows = known.is_in(wanted).arg_true()
    found = known.gather(rows)
    if faulty := sorted(set(wanted) - set(found.filter(found.is_unique()))):
        raise InputError(
            f"{name} names variants that the cohort lacks, or has twice: {examples(faulty)}."
        )
    row_of = dict(zip(found, rows, strict=True))
    return np.array([row_of[one] for one in wanted], dtype=np.int64)


@dataclass(frozen=True, eq=False)
class CohortPopulation(Population):
    def varies(self) -> NDArray[np.bool]:
        return np.asarray((self.cohort.genotypes.counts(self.threads)[:, :3] > 0).sum(axis=1) > 1)

    def blocks(self) -> Rows:
        return np.arange(self.cohort.shape[1])

    def ancestries(self) -> tuple[NDArray[np.uint8], int]:
        column = self.cohort.samples.get_column("population", default=None)
        if column is None or column.has_nulls() or column.n_unique() > MAX_POPULATIONS:
            return np.zeros(self.cohort.shape[0], dtype=np.uint8), 1
        levels = column.cast(pl.String) if not column.dtype.is_numeric() else column
        return (levels.rank("dense") - 1).to_numpy().astype(np.uint8), column.n_unique()

    def members(self, rows: Rows) -> CausalGenotypes:
        """A missing call hides a genotype, which is drawn from those of the other people."""
        genotypes = self.cohort.genotypes.take_variants(rows)
        if len(gapped := np.flatnonzero(genotypes.counts(self.threads)[:, 3])):
            counts, rng = genotypes.to_numpy(self.threads), generator(self.seed, "hidden calls")
            for calls in (counts[:, variant] for variant in gapped):
                calls[calls < 0] = rng.choice(calls[calls >= 0], np.count_nonzero(calls < 0))
            genotypes = Genotypes.of([Source.pack(counts, self.threads)])
        return CausalGenotypes(genotypes, self.ancestries()[0], self.threads)

    def reference(self, rows: Rows, tail: float = 0.5) -> CausalGenotypes:
        return self.members(rows)


@dataclass(frozen=True, eq=False)
class GeneratedPopulation(Population):
    source: GeneratedSource

    def varies(self) -> NDArray[np.bool]:
        return np.ones(self.cohort.shape[1], dtype=bool)

    def blocks(self) -> Rows:
        return self.source.genome.blocks[self.cohort.genotypes.variant_index]

    def ancestries(self) -> tuple[NDArray[np.uint8], int]:
        return self.source.people.populations, len(self.source.genome.shares)

    def members(self, rows: Rows) -> CausalGenotypes:
        return self._causal_genotypes(self.source.people, rows, self.cohort.genotypes)

    def reference(self, rows: Rows, tail: float = 0.5) -> CausalGenotypes:
        genome = self.source.genome.around(self._numbers(rows))
        wanted = max(REFERENCE_PEOPLE, REFERENCE_TAIL / min(tail, 1 - tail))
        size = np.clip(min(wanted, REFERENCE_GENOTYPES / len(genome.lags)), *REFERENCE_LIMITS)
        seed = derived_seed(self.seed, "reference", self.source.people.seed)
        return self._causal_genotypes(genome.people(int(size), seed), rows, None)

    def draw(
        self, model: RiskModel, rows: Rows, prevalence: float, cases: int, controls: int, seed: int
    ) -> tuple[Cohort, CausalGenotypes]:
        """So many new cases and controls."""
        genome, causal = self.source.genome, self._numbers(rows)
        require_room(cases + controls, self.cohort.shape[1], len(genome.shares))
        part, rising = genome.around(causal), np.argsort(causal)
        _refuse_long_screening(cases, controls, prevalence, len(part.lags) * len(genome.shares))
        place = np.argsort(rising)
        terms = [(place[variants].tolist(), values) for variants, values in model.terms]
        candidates, populations, is_case = _core.simulate.ascertain(
            Task("Finding cases and controls", self.threads),
            part,
            seed,
            (cases, controls),
            part.rows(causal[rising]).tolist(),
            (terms, model.link, model.intercepts),
        )
        people = People(seed, populations, candidates, causal)
        cohort, genotypes = self._drawn(people, rows)
        return with_columns(cohort, [pl.Series("outcome", is_case)]), genotypes

    def draw_anyone(self, rows: Rows, count: int, seed: int) -> tuple[Cohort, CausalGenotypes]:
        """So many new people from the population at large."""
        require_room(count, self.cohort.shape[1], len(self.source.genome.shares))
        return self._drawn(self.source.genome.people(count, seed), rows)

    def _drawn(self, people: People, rows: Rows) -> tuple[Cohort, CausalGenotypes]:
        genome = self.source.genome
        genotypes = genome.draw(people, self.cohort.genotypes.variant_index, self.threads)
        samples = genome.samples(people, f"sim{people.seed >> 16:012x}-")
        covariates = tuple(name for name in self.cohort.covariates if name in samples)
        cohort = Cohort(genotypes, samples, self.cohort.variants, covariates)
        return cohort, self._causal_genotypes(people, rows, genotypes)

    def _numbers(self, rows: Rows) -> Rows:
        return self.cohort.genotypes.variant_index[rows]

    def _causal_genotypes(
        self, people: People, rows: Rows, drawn: Genotypes | None
    ) -> CausalGenotypes:
        """Risks follow the genotypes as they were before any call was lost."""
        genome, causal = self.source.genome, self._numbers(rows)
        if drawn is None or genome.missing[causal].any():
            genotypes = genome.around(causal).without_missing().draw(people, causal, self.threads)
        else:
            genotypes = drawn.take_variants(rows)
        return CausalGenotypes(genotypes, people.populations, self.threads)


def _refuse_long_screening(cases: int, controls: int, prevalence: float, variants: int) -> None:
    most = MOST_SCREENED_GENOTYPES / (variants + OUTCOME_COST)
    for name, wanted, share in ("cases", cases, prevalence), ("controls", controls, 1 - prevalence):
        if wanted > most * share:
            raise InputError(
                f"At a prevalence of {prevalence:.3g}, {wanted:,} {name} would take too long to "
                f"find. Ask for at most {math.floor(most * share):,}."
            )
