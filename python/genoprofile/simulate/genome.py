"""A model of a genome, from which any number of people can be drawn."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data.columns import SAMPLE_SCHEMA, completed, numbered
from genoprofile.data.genotypes import Genotypes, Source
from genoprofile.runtime import Task, checks, require_memory
from genoprofile.simulate.common import Floats, Rows, generator


@dataclass(frozen=True, eq=False)
class People:
    """All that the genotypes of some people depend on, so that they can be drawn again."""

    seed: int
    populations: NDArray[np.uint8]
    candidates: NDArray[np.uint64]  # after case-control sampling, who was taken
    screened: Rows  # and the numbers of the variants that they were screened on


@dataclass(frozen=True, eq=False)
class Genome:
    """On each haplotype, an allele depends on that of one earlier variant of its block."""

    numbers: NDArray[np.uint32]  # each variant's place in the whole genome
    lags: NDArray[np.uint32]  # how far back that earlier variant lies; 0 starts a block
    chances: Floats  # variants x populations x (without, with the effect allele there)
    missing: Floats
    shares: list[float]  # of the populations

    @property
    def blocks(self) -> Rows:
        return np.asarray(np.cumsum(self.lags == 0) - 1)

    def around(self, numbers: Rows) -> Self:
        """Only the blocks that hold these variants."""
        blocks = self.blocks
        is_wanted = np.zeros(blocks[-1] + 1, dtype=bool)
        is_wanted[blocks[self.rows(numbers)]] = True
        if is_wanted.all():
            return self
        kept = np.flatnonzero(is_wanted[blocks])
        arrays = ("numbers", "lags", "chances", "missing")
        return replace(self, **{name: getattr(self, name)[kept] for name in arrays})

    def rows(self, numbers: Rows) -> Rows:
        is_whole = self.numbers[-1] == len(self.numbers) - 1
        return numbers if is_whole else np.searchsorted(self.numbers, numbers)

    def people(self, count: int, seed: int) -> People:
        """People from the population at large."""
        labels = np.zeros(count, dtype=np.uint8)
        if len(self.shares) > 1:
            labels[:] = generator(seed, "populations").choice(
                len(self.shares), count, p=self.shares
            )
        return People(seed, labels, np.empty(0, np.uint64), np.empty(0, np.int64))

    def source(self, people: People, threads: int | None) -> Source:
        require_room(len(people.populations), len(self.lags), len(self.shares))
        task, screened = Task("Drawing genotypes", threads), self.rows(people.screened).tolist()
        arguments = people.seed, people.populations, people.candidates, sorted(screened)
        return Source(_core.simulate.draw(task, self, *arguments))

    def draw(self, people: People, numbers: Rows, threads: int | None) -> Genotypes:
        """Some variants, the causal ones among them, exactly as a draw of all would give them."""
        part = self.around(numbers)
        return Genotypes.of([part.source(people, threads)]).take_variants(part.rows(numbers))

    def without_missing(self) -> Self:
        return replace(self, missing=np.zeros(len(self.missing)))

    def samples(self, people: People, prefix: str) -> pl.DataFrame:
        count = len(people.populations)
        sexes = generator(people.seed, "sex").integers(2, size=count)
        table = pl.DataFrame(
            {"sample_id": numbered(prefix, count), "sex": pl.Series(["male", "female"])[sexes]}
        )
        if len(self.shares) > 1:
            table = table.with_columns(
                population=numbered("pop", len(self.shares)).gather(people.populations)
            )
        return completed(table, SAMPLE_SCHEMA)


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneratedSource(Source):
    """Genotypes that remember their genome, so that a disease on them can draw more people."""

    genome: Genome
    people: People

    @classmethod
    def draw(cls, genome: Genome, people: People, threads: int | None = None) -> Self:
        return cls(genome.source(people, threads).rows, genome=genome, people=people)

    def __reduce__(self) -> tuple[Any, ...]:
        return GeneratedSource.draw, (self.genome, self.people)


def require_room(samples: int, variants: int, populations: int) -> None:
    checks.cohort_size(samples, variants)
    per_variant = samples / 4 + 200 + 64 * populations
    require_memory(variants * per_variant + 100 * samples, "Drawing these genotypes")
