from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genoprofile.runtime import Task

class Source:
    @staticmethod
    def map(path: Path, samples: int, variants: int) -> Source: ...
    @staticmethod
    def from_rows(rows: bytes, samples: int, variants: int) -> Source: ...
    @property
    def samples(self) -> int: ...
    @property
    def variants(self) -> int: ...
    def rows(self) -> bytes: ...

class View:
    def __init__(
        self,
        sources: Sequence[Source],
        samples: NDArray[np.uint32],
        variants: NDArray[np.int64],
        flipped: NDArray[np.bool],
    ) -> None: ...
    def to_counts(self, task: Task) -> NDArray[np.int8]: ...
    def to_bed_rows(self, task: Task) -> NDArray[np.uint8]: ...
    def count(self, task: Task, masks: NDArray[np.bool]) -> NDArray[np.uint32]: ...
