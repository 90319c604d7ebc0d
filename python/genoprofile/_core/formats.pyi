from pathlib import Path
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import Source
from genoprofile.runtime import Task

class Rows:
    def __init__(self, samples: int) -> None: ...
    def add_calls(self, calls: NDArray[np.int8]) -> None: ...
    def add_dosages(self, dosages: NDArray[np.float32]) -> None: ...
    def finish(self) -> tuple[Source, list[int]]: ...

class Vcf(TypedDict):
    rows: Rows
    samples: list[str]
    contigs: list[str]
    variants: bytes  # a line of tab-separated fields for each
    records: list[tuple[str, int]]  # how many were read by GT, DS, HDS and GP
    skipped: int  # records with none of those
    unread: int  # calls with a depth of 0

def pack(task: Task, counts: NDArray[np.int8]) -> Source: ...
def hard_calls(dosages: NDArray[np.float32], threshold: float) -> NDArray[np.int8]: ...
def read_vcf(task: Task, path: Path, threshold: float | None, memory: int) -> Vcf: ...
def number_cells(
    task: Task, keys: NDArray[np.uint64], length: int
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...
