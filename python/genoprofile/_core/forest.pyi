from typing import ClassVar, TypedDict

import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Flags, Floats

CUTS: int

class Target:
    VOTES: ClassVar[Target]
    SHARES: ClassVar[Target]
    MEANS: ClassVar[Target]

class Importance:
    GINI: ClassVar[Importance]
    PERMUTATION: ClassVar[Importance]
    CORRECTED: ClassVar[Importance]

class Features(TypedDict):
    variants: View
    shares: NDArray[np.float32]
    covariates: View

class People(TypedDict):
    levels: NDArray[np.uint8]
    classes: Flags
    groups: NDArray[np.uint32]
    strata: NDArray[np.uint32]

class Options(TypedDict):
    target: Target
    trees: int
    mtry: int
    min_leaf: int
    max_depth: int
    balanced: bool
    importance: Importance
    seed: int

class Columns(TypedDict):
    sizes: list[int]
    values: NDArray[np.uint32]
    links: NDArray[np.uint32]

class Trees:
    highest_leaf: int
    def __init__(
        self,
        sizes: list[int],
        values: NDArray[np.uint32],
        links: NDArray[np.uint32],
        features: int,
        highest_leaf: int,
    ) -> None: ...
    def columns(self) -> Columns: ...
    def renamed(self, names: NDArray[np.uint32]) -> Trees: ...
    def predict(self, task: Task, features: Features) -> Floats:
        """Each person's mean leaf, from 0 to 1."""

class Grown(TypedDict):
    trees: Trees
    importance: Floats
    oob_scores: Floats

def grow(task: Task, features: Features, people: People, options: Options) -> Grown: ...
