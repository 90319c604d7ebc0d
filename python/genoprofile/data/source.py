"""Where genotypes lie: in memory, in a file, or behind another source."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.errors import InputError
from genoprofile.runtime import Task
from genoprofile.runtime.files import replacing
from genoprofile.runtime.machine import memory_limit

if TYPE_CHECKING:
    from genoprofile._core.genotypes import Source as Store

BED_MAGIC = b"\x6c\x1b\x01"
BLOCK_BYTES = 32 << 20
# The share of the memory that parsed and cached genotypes may take before they go to a file.
MEMORY_SHARE = 0.3


def budget_memory() -> None:
    """Called before genotypes are parsed or cached, since the limit can change at any time."""
    _core.genotypes.set_memory_budget(int(min(MEMORY_SHARE * memory_limit(), sys.maxsize)))


@dataclass(frozen=True, eq=False)
class Source:
    """One of the core's stores. This base class owns its genotypes, and pickles as their bytes."""

    rows: Store

    @staticmethod
    def map(path: Path, samples: int, variants: int) -> Source:
        """A .bed."""
        return FileSource.open(_map_bed, path, samples, variants)

    @staticmethod
    def from_bytes(rows: bytes, samples: int, variants: int) -> Source:
        return Source(_core.genotypes.Source.from_rows(rows, samples, variants))

    @staticmethod
    def pack(counts: NDArray[np.int8], threads: int | None = None) -> Source:
        """Samples x variants, in any memory order. Anything but 0, 1 or 2 is a missing call."""
        counts = counts if counts.flags.forc else np.ascontiguousarray(counts)
        return Source(_core.formats.pack(Task("Packing genotypes", threads), counts))

    @staticmethod
    def from_dosages(dosages: NDArray[np.floating], threads: int | None = None) -> Source:
        """Samples x variants, from 0 to 2. NaN is a missing call."""
        budget_memory()
        task, rows = Task("Packing dosages", threads), np.ascontiguousarray(dosages.T, np.float32)
        return Source(_core.genotypes.Source.from_dosages(task, rows))

    def hard_called(self, threshold: float, threads: int | None = None) -> tuple[Source, int]:
        """Hard calls in the place of dosages, and how many were too uncertain and are missing."""
        if not self.rows.has_dosages:
            return self, 0
        budget_memory()
        rows, uncertain = self.rows.hard_called(Task("Calling genotypes", threads), threshold)
        return Source(rows), uncertain

    def picked(self, samples: NDArray[np.uint32]) -> Source:
        """Some of the samples, in any order."""
        return PickedSource(self.rows.picked(samples), self, samples)

    @property
    def cached(self) -> Source:
        return CachedSource(self._cache, self) if self.rows.is_streamed else self

    @cached_property
    def _cache(self) -> Store:
        budget_memory()
        return self.rows.cached()

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for block in self._blocks():
            digest.update(block)
        return digest.hexdigest()

    def spilled(self, path: Path) -> Source:
        """The same genotypes in a file, which is `path` if they have none yet."""
        with replacing(path, overwrite=True) as partial, partial.open("wb") as file:
            file.write(b"" if self.rows.has_dosages else BED_MAGIC)
            file.writelines(self._blocks())
        opener = _open_records if self.rows.has_dosages else _map_bed
        spilled = FileSource.open(opener, path, self.rows.samples, self.rows.variants)
        return CopiedSource(spilled.rows, spilled, self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        restore = _from_records if self.rows.has_dosages else Source.from_bytes
        return restore, (b"".join(self._blocks()), self.rows.samples, self.rows.variants)

    def _blocks(self) -> Iterator[memoryview]:
        samples, variants = np.arange(self.rows.samples, dtype=np.uint32), self.rows.variants
        block, task = max(1, BLOCK_BYTES // max(1, 2 * len(samples))), Task("Copying genotypes")
        for first in range(0, variants, block):
            part = np.arange(first, min(variants, first + block))
            view = _core.genotypes.View([self.rows], samples, part, np.zeros(len(part), bool))
            yield (view.to_records if self.rows.has_dosages else view.to_bed_rows)(task).data


@dataclass(frozen=True, eq=False)
class FileSource(Source):
    """It pickles as the way to open it again, and is refused there if the file has changed."""

    opener: Callable[..., Store]
    path: Path
    arguments: tuple[Any, ...]

    @staticmethod
    def open(opener: Callable[..., Store], path: Path, *arguments: Any) -> FileSource:
        """`opener(path, *arguments)` gives the store, and all three must pickle."""
        return FileSource(opener(path, *arguments), opener, path.resolve(), arguments)

    @cached_property
    def digest(self) -> str:
        return f"{self.rows.identity} {self.rows.samples} {self.rows.variants}"

    def spilled(self, path: Path) -> Source:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        self.rows.verify()
        return _reopen, (self.rows.identity, self.opener, self.path, self.arguments)


@dataclass(frozen=True, eq=False)
class CopiedSource(Source):
    """A temporary file that stands in for a source in memory, under that source's digest."""

    file: Source
    original_digest: str

    @cached_property
    def digest(self) -> str:
        return self.original_digest

    def spilled(self, path: Path) -> Source:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _copy, (self.file, self.original_digest)


@dataclass(frozen=True, eq=False)
class CachedSource(Source):
    """A worker that receives it starts with an empty cache."""

    origin: Source

    @cached_property
    def digest(self) -> str:
        return self.origin.digest

    def spilled(self, path: Path) -> Source:
        origin = self.origin.spilled(path)
        return self if origin is self.origin else origin.cached

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.origin, "cached")


@dataclass(frozen=True, eq=False)
class PickedSource(Source):
    origin: Source
    samples: NDArray[np.uint32]

    @cached_property
    def digest(self) -> str:
        return f"{self.origin.digest} {hashlib.sha256(self.samples.tobytes()).hexdigest()}"

    def spilled(self, path: Path) -> Source:
        origin = self.origin.spilled(path)
        return self if origin is self.origin else origin.picked(self.samples)

    def __reduce__(self) -> tuple[Any, ...]:
        return methodcaller("picked", self.samples), (self.origin,)


class RefusedSource(Source):
    """What a worker gets for a file that has changed, or that it cannot open. The error waits for
    the first use, since one that is raised in unpickling ends the worker and tells nobody why."""

    message: str

    def __init__(self, message: str) -> None:
        object.__setattr__(self, "message", message)

    @property
    def rows(self) -> Store:
        raise InputError(self.message)

    @property
    def cached(self) -> Source:
        return self

    def picked(self, samples: NDArray[np.uint32]) -> Source:
        return self


def _map_bed(path: Path, samples: int, variants: int) -> Store:
    return _core.genotypes.Source.map(path, samples, variants)


def _open_records(path: Path, samples: int, variants: int) -> Store:
    return _core.genotypes.Source.open_records(path, samples, variants)


def _from_records(records: bytes, samples: int, variants: int) -> Source:
    return Source(_core.genotypes.Source.from_records(records, samples, variants))


def _copy(file: Source, digest: str) -> Source:
    return file if isinstance(file, RefusedSource) else CopiedSource(file.rows, file, digest)


def _reopen(
    identity: int, opener: Callable[..., Store], path: Path, arguments: tuple[Any, ...]
) -> Source:
    try:
        source = FileSource.open(opener, path, *arguments)
        if source.rows.identity == identity:
            return source
    except InputError as error:
        if not os.access(path, os.R_OK):
            return RefusedSource(f"A worker cannot read {error}. Workers must share its folder.")
    return RefusedSource(_core.genotypes.changed_message(path))
