from collections.abc import Sequence
from typing import Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Flags, Floats

class Trait(Protocol):
    @property
    def people(self) -> NDArray[np.uint32]: ...
    @property
    def values(self) -> Floats: ...
    @property
    def covariates(self) -> Floats: ...
    @property
    def variants(self) -> Flags | None: ...
    @property
    def stream(self) -> int: ...

class Gwas(Protocol):
    @property
    def z(self) -> Floats: ...
    @property
    def sizes(self) -> Floats: ...
    @property
    def chromosomes(self) -> NDArray[np.uint32]: ...
    @property
    def full_size(self) -> float: ...

class Posterior(TypedDict):
    weights: Floats
    inclusion: Floats
    heritability: Floats
    polygenicity: Floats

class SummaryFit(TypedDict):
    posterior: Posterior
    expected_z: Floats
    is_contradicted: Flags
    blocks: int
    shrunk_blocks: int

def regress(
    task: Task,
    view: View,
    traits: Sequence[Trait],
    chains: int = 1,
    burn_in: int = 20,
    draws: int = 40,
    seed: int = 0,
) -> list[Posterior]: ...
def regress_summary(
    task: Task, view: View, gwas: Gwas, chains: int, burn_in: int, draws: int, seed: int
) -> SummaryFit: ...
def nested_scores(task: Task, view: View, contributions: Floats, ends: list[int]) -> Floats: ...
