from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import Source
from genoprofile.runtime import Task

class Rows:
    def __init__(self, samples: int) -> None: ...
    def add_calls(self, calls: NDArray[np.int8]) -> None: ...
    def add_probabilities(
        self,
        table: NDArray[np.float32],
        lengths: NDArray[np.int64],
        alleles: int,
        is_phased: bool,
        threshold: float,
    ) -> None: ...
    def finish(self) -> tuple[Source, list[int]]: ...

def pack(task: Task, counts: NDArray[np.int8]) -> Source: ...
def hard_calls(dosages: NDArray[np.float32], threshold: float) -> NDArray[np.int8]: ...
def read_vcf(task: Task, path: Path, threshold: float) -> tuple[Rows, list[str], bytes, int]: ...
def number_cells(
    task: Task, keys: NDArray[np.uint64], length: int
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...
