"""Packed genotypes: sources, and the indices that make a cheap view of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.runtime import Task, checks, require_memory
from genoprofile.runtime.files import replacing
from genoprofile.stats.arrays import Floats, ratio

if TYPE_CHECKING:
    from genoprofile._core.genotypes import Source as PackedRows, View

BED_MAGIC = b"\x6c\x1b\x01"
ABSENT = -1
WRITE_BLOCK_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class Source:
    """Rows in the coding of a .bed: mapped from `path`, or owned if there is none."""

    rows: PackedRows
    path: Path | None = None

    @classmethod
    def map(cls, path: Path, samples: int, variants: int) -> Self:
        return cls(_core.genotypes.Source.map(path, samples, variants), path.resolve())

    @classmethod
    def from_bytes(cls, rows: bytes, samples: int, variants: int) -> Self:
        return cls(_core.genotypes.Source.from_rows(rows, samples, variants))

    @classmethod
    def pack(cls, counts: NDArray[np.int8], threads: int | None = None) -> Self:
        """Samples x variants, in any memory order. Anything but 0, 1 or 2 is a missing call."""
        counts = counts if counts.flags.forc else np.ascontiguousarray(counts)
        return cls(_core.formats.pack(Task("Packing genotypes", threads), counts))

    @classmethod
    def from_dosages(cls, dosages: NDArray[np.floating]) -> Self:
        """Samples x variants, from 0 to 2. NaN is a missing call."""
        return cls(_core.genotypes.Source.from_dosages(np.ascontiguousarray(dosages.T, np.float32)))

    def __reduce__(self) -> tuple[Any, ...]:
        shape = self.rows.samples, self.rows.variants
        if self.path is not None:
            return Source.map, (self.path, *shape)
        whole = Genotypes.of([self])
        if self.rows.has_dosages:
            return Source.from_dosages, (whole.to_dosages(),)
        return Source.from_bytes, (b"".join(whole.row_blocks(Task("Copying genotypes"))), *shape)


@dataclass(frozen=True, eq=False)
class Moments:
    """For each variant, over the people called at it; NaN where nobody is."""

    called: Floats
    means: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class Genotypes:
    sources: tuple[Source, ...]
    sample_index: NDArray[np.uint32]
    variant_index: NDArray[np.int64]  # counts through the sources, one after another
    flipped: NDArray[np.bool]

    @classmethod
    def of(cls, sources: Sequence[Source]) -> Self:
        """All the variants of sources that hold the same samples in one order."""
        samples, variants = sources[0].rows.samples, sum(s.rows.variants for s in sources)
        checks.cohort_size(samples, variants)
        everyone = np.arange(samples, dtype=np.uint32)
        return cls(tuple(sources), everyone, np.arange(variants), np.zeros(variants, dtype=bool))

    def __reduce__(self) -> tuple[Any, ...]:
        return Genotypes, (self.sources, self.sample_index, self.variant_index, self.flipped)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sample_index), len(self.variant_index)

    @property
    def packed_bytes(self) -> int:
        return -(-self.shape[0] // 4) * self.shape[1]

    @property
    def has_dosages(self) -> bool:
        return any(source.rows.has_dosages for source in self.sources)

    @cached_property
    def view(self) -> View:
        """What the core's functions take."""
        rows = [source.rows for source in self.sources]
        return _core.genotypes.View(rows, self.sample_index, self.variant_index, self.flipped)

    def take_samples(self, index: NDArray[np.integer]) -> Self:
        return replace(self, sample_index=self.sample_index[index])

    def take_variants(
        self, index: NDArray[np.integer], flip: NDArray[np.bool] | bool = False
    ) -> Self:
        """An index of ABSENT gives missing calls; `flip` counts the other allele."""
        return replace(
            self,
            variant_index=np.append(self.variant_index, ABSENT)[index],
            flipped=np.append(self.flipped, False)[index] ^ flip,
        )

    def to_numpy(self, threads: int | None = None) -> NDArray[np.int8]:
        require_memory(self.shape[0] * self.shape[1], "A dense matrix of these genotypes")
        return self.view.to_counts(Task("Unpacking genotypes", threads)).T

    def to_dosages(self, threads: int | None = None) -> NDArray[np.float32]:
        require_memory(4 * self.shape[0] * self.shape[1], "A dense matrix of these dosages")
        return self.view.to_dosages(Task("Unpacking dosages", threads)).T

    def moments(self, threads: int | None = None) -> Moments:
        """Of the dosages where there are any, and otherwise of the calls."""
        called, sums, squares = self.view.moments(Task("Summing genotypes", threads)).T
        means = ratio(sums, called)
        return Moments(called, means, np.maximum(ratio(squares, called) - means**2, 0))

    def counts(self, threads: int | None = None) -> NDArray[np.uint32]:
        """Variants x 4: the people with 0, 1 and 2 copies, and with a missing call."""
        return self.counts_within(np.ones((1, self.shape[0]), dtype=bool), threads)[:, 0]

    def counts_within(
        self, masks: NDArray[np.bool], threads: int | None = None
    ) -> NDArray[np.uint32]:
        """Variants x masks x 4, from one Boolean row over the samples for each mask."""
        counts = self.view.count(Task("Counting genotypes", threads), masks)
        return counts.reshape(self.shape[1], len(masks), 4)

    def row_blocks(self, task: Task) -> Iterator[memoryview]:
        """The rows in the coding of a .bed, a block at a time."""
        block = max(1, 4 * WRITE_BLOCK_BYTES // max(1, self.shape[0]))
        for first in range(0, self.shape[1], block):
            part = slice(first, first + block)
            rows = replace(self, variant_index=self.variant_index[part], flipped=self.flipped[part])
            yield rows.view.to_bed_rows(task).data

    def write_rows(self, path: Path, threads: int | None = None) -> None:
        """Writes a .bed."""
        with path.open("wb") as bed:
            bed.write(BED_MAGIC)
            bed.writelines(self.row_blocks(Task("Writing genotypes", threads)))

    def spilled(self, path: Path) -> Genotypes:
        """The same genotypes, all mapped, so that they pickle as a path and not as bytes."""
        if all(source.path for source in self.sources):
            return self
        with replacing(path, overwrite=True) as partial:
            self.write_rows(partial)
        return Genotypes.of([Source.map(path, *self.shape)])


def allele_frequencies(counts: NDArray[np.integer]) -> NDArray[np.float64]:
    """Of the effect allele, from counts along the last axis; NaN where nobody is called."""
    zero, one, two = (counts[..., copies].astype(np.float64) for copies in range(3))
    with np.errstate(invalid="ignore"):
        return np.asarray((one / 2 + two) / (zero + one + two))


def some_people(genotypes: Genotypes, most: int, seed: int) -> Genotypes:
    """Up to `most`, drawn at random."""
    people = genotypes.shape[0]
    drawn = np.random.default_rng(seed).choice(people, min(people, most), replace=False)
    return genotypes.take_samples(np.sort(drawn))
