from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import Source, View
from genoprofile.runtime import Task
from genoprofile.simulate.genome import Genome

type _Terms = Sequence[tuple[Sequence[int], Sequence[float]]]

def draw(
    task: Task,
    genome: Genome,
    seed: int,
    populations: NDArray[np.uint8],
    candidates: NDArray[np.uint64],
    screened: Sequence[int],
) -> Source: ...
def ascertain(
    task: Task,
    genome: Genome,
    seed: int,
    counts: tuple[int, int],
    causal: Sequence[int],
    model: tuple[_Terms, str, Sequence[float]],
) -> tuple[NDArray[np.uint64], NDArray[np.uint8], NDArray[np.bool]]: ...
def scores(task: Task, view: View, terms: _Terms) -> NDArray[np.float64]: ...
def risks(link: str, scores: NDArray[np.float64]) -> NDArray[np.float64]: ...
