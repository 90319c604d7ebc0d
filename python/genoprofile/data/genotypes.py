"""Genotypes: sources, and the indices that make a cheap view of them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data.source import BED_MAGIC as BED_MAGIC, BLOCK_BYTES, Source as Source
from genoprofile.runtime import Task, checks, require_memory
from genoprofile.stats.arrays import Floats, ratio

if TYPE_CHECKING:
    from genoprofile._core.genotypes import View

ABSENT = -1
# A view of a smaller share of its sources' people has a cache of its own, of those people alone.
SHARED_CACHE_PEOPLE = 0.25
_SUMS_OF_COUNTS = np.array([[1.0, 0, 0], [1, 1, 1], [1, 2, 4], [0, 0, 0]])


@dataclass(frozen=True, eq=False)
class Moments:
    """For each variant, over the people called at it; NaN where nobody is."""

    called: Floats
    means: Floats
    variances: Floats

    @classmethod
    def of(cls, sums: Floats) -> Self:
        """From the people called, their sum and their sum of squares, along the last axis."""
        called, means = sums[..., 0].copy(), ratio(sums[..., 1], sums[..., 0])
        return cls(called, means, np.maximum(ratio(sums[..., 2], called) - means**2, 0))

    @property
    def frequencies(self) -> Floats:
        return self.means / 2

    @property
    def info(self) -> Floats:
        """Imputation quality: the variance over 2p(1 - p). NaN where only one allele is seen."""
        return ratio(self.variances, self.means * (1 - self.means / 2))


@dataclass
class _Totals:
    """What has been summed over a view's people."""

    counts: NDArray[np.uint32] | None = None
    sums: Floats | None = None


@dataclass(frozen=True, eq=False)
class Genotypes:
    sources: tuple[Source, ...]
    sample_index: NDArray[np.uint32]
    variant_index: NDArray[np.int64]  # counts through the sources, one after another
    flipped: NDArray[np.bool]
    _totals: _Totals = field(default_factory=_Totals, init=False, repr=False)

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

    @property
    def is_streamed(self) -> bool:
        """Whether each pass decodes a .pgen or a BGEN anew."""
        return any(source.rows.is_streamed for source in self.sources)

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
        taken = replace(
            self,
            variant_index=np.append(self.variant_index, ABSENT)[index],
            flipped=np.append(self.flipped, False)[index] ^ flip,
        )
        if self.shape[1]:
            self._pass_on_totals(taken._totals, index, np.broadcast_to(flip, len(index)))
        return taken

    def _pass_on_totals(
        self, totals: _Totals, index: NDArray[np.integer], flip: NDArray[np.bool]
    ) -> None:
        if self._totals.counts is not None:
            totals.counts = counts = self._totals.counts[index]
            counts[flip] = counts[flip][:, [2, 1, 0, 3]]
            counts[index == ABSENT] = 0, 0, 0, self.shape[0]
        # Flipped sums would be rounded otherwise than when they are summed afresh.
        if self._totals.sums is not None and not flip.any():
            totals.sums = self._totals.sums[index]
            totals.sums[index == ABSENT] = 0

    def cached(self) -> Genotypes:
        """For work of many passes: a .pgen's or BGEN's variants are kept once they are decoded.

        The cache has a byte for each dosage, and all views of a source share it. Scores and
        `to_dosages` still read the file's own values.
        """
        return self._cached if self.is_streamed else self

    @cached_property
    def _cached(self) -> Genotypes:
        if self.shape[0] >= SHARED_CACHE_PEOPLE * self.sources[0].rows.samples:
            return replace(self, sources=tuple(source.cached for source in self.sources))
        people, places = np.unique(self.sample_index, return_inverse=True)
        sources = tuple(source.picked(people).cached for source in self.sources)
        return replace(self, sources=sources, sample_index=places.astype(np.uint32))

    def verify(self) -> None:
        """Raises InputError if a file behind the genotypes has changed since it was read."""
        for source in self.sources:
            source.rows.verify()

    def digest(self) -> str:
        """Equal only for equal genotypes. Files are known by their identity, and are not read."""
        self.verify()
        digest = hashlib.sha256(repr([self.shape, *(s.digest for s in self.sources)]).encode())
        for index in self.sample_index, self.variant_index, self.flipped:
            digest.update(index.tobytes())
        return digest.hexdigest()

    def to_numpy(self, threads: int | None = None) -> NDArray[np.int8]:
        require_memory(self.shape[0] * self.shape[1], "A dense matrix of these genotypes")
        return self.view.to_counts(Task("Unpacking genotypes", threads)).T

    def to_dosages(self, threads: int | None = None) -> NDArray[np.float32]:
        require_memory(4 * self.shape[0] * self.shape[1], "A dense matrix of these dosages")
        return self.view.to_dosages(Task("Unpacking dosages", threads)).T

    def moments(self, threads: int | None = None) -> Moments:
        """Of the dosages where there are any, and otherwise of the calls."""
        if not self.has_dosages:
            return Moments.of(self.counts(threads) @ _SUMS_OF_COUNTS)
        if self._totals.sums is None:
            everyone = np.ones((1, self.shape[0]), dtype=bool)
            self._totals.sums = self.view.moments(Task("Summing dosages", threads), everyone)
        return Moments.of(self._totals.sums)

    def moments_within(self, masks: NDArray[np.bool], threads: int | None = None) -> Moments:
        """Each is variants x masks, from one Boolean row over the samples for each mask."""
        sums = self.view.moments(Task("Summing genotypes", threads), masks)
        return Moments.of(sums.reshape(self.shape[1], len(masks), 3))

    def counts(self, threads: int | None = None) -> NDArray[np.uint32]:
        """Variants x 4: the people whose likeliest call is 0, 1 and 2 copies, and missing."""
        if self._totals.counts is None:
            everyone = np.ones((1, self.shape[0]), dtype=bool)
            self._totals.counts = self.counts_within(everyone, threads)[:, 0]
        return self._totals.counts.copy()

    def counts_within(
        self, masks: NDArray[np.bool], threads: int | None = None
    ) -> NDArray[np.uint32]:
        """Variants x masks x 4, from one Boolean row over the samples for each mask."""
        counts = self.view.count(Task("Counting genotypes", threads), masks)
        return counts.reshape(self.shape[1], len(masks), 4)

    def block_slices(self, bytes_per_call: float) -> list[slice]:
        """Runs of variants that are small enough to copy out."""
        block = max(1, int(BLOCK_BYTES / bytes_per_call) // max(1, self.shape[0]))
        return [slice(first, first + block) for first in range(0, self.shape[1], block)]

    def sliced(self, part: slice) -> Self:
        return replace(self, variant_index=self.variant_index[part], flipped=self.flipped[part])

    def row_blocks(self, task: Task) -> Iterator[memoryview]:
        """The rows in the coding of a .bed, a block at a time."""
        for part in self.block_slices(1 / 4):
            yield self.sliced(part).view.to_bed_rows(task).data

    def write_rows(self, path: Path, threads: int | None = None) -> None:
        """Writes a .bed."""
        with path.open("wb") as bed:
            bed.write(BED_MAGIC)
            bed.writelines(self.row_blocks(Task("Writing genotypes", threads)))

    def spilled(self, path: Path) -> Genotypes:
        """The same genotypes, all in files named after `path`, so that they pickle as names."""
        numbered = enumerate(self.sources)
        sources = tuple(s.spilled(path.with_stem(f"{path.stem}{n or ''}")) for n, s in numbered)
        return self if sources == self.sources else replace(self, sources=sources)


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
