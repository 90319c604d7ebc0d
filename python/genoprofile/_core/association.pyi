from collections.abc import Sequence
from typing import ClassVar, Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile._core.stats import Outcome
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Counts, Flags, Floats

type Coding = Sequence[Sequence[float]]

class Statistic:
    WALD: ClassVar[Statistic]
    SCORE: ClassVar[Statistic]
    CLASSICAL: ClassVar[Statistic]
    FIRST_STEP: ClassVar[Statistic]

class Estimates(TypedDict):
    n: NDArray[np.int64]
    statistic: Floats
    df: NDArray[np.int64]
    neg_log10_p: Floats
    beta: Floats
    se: Floats
    beta_two: Floats
    se_two: Floats
    firth: Flags
    saddlepoint: Flags
    mean: Floats
    mean_controls: Floats
    mean_cases: Floats

class RandomEffect(Protocol):
    @property
    def residuals(self) -> Floats: ...
    @property
    def precisions(self) -> Floats: ...
    @property
    def bulk(self) -> float: ...

class Trait(TypedDict):
    outcome: Outcome
    predictor: Floats
    random_effect: RandomEffect | None

class Group(TypedDict):
    people: NDArray[np.uint32]
    columns: Floats
    directions: Floats
    traits: list[Trait]
    statistic: Statistic

class Phasing(TypedDict):
    patterns: NDArray[np.uint32]
    frequencies: Floats
    log_likelihoods: list[float]
    converged: bool
    pairs: NDArray[np.uint32]
    probabilities: Floats

def regress_tables(
    task: Task, counts: Counts, coding: Coding, statistic: Statistic
) -> Estimates: ...
def exact_tables(task: Task, counts: Counts, coding: Coding) -> Estimates: ...
def regress(task: Task, view: View, groups: list[Group], coding: Coding) -> Estimates: ...
def hardy_weinberg(task: Task, counts: NDArray[np.uint32]) -> NDArray[np.float64]: ...
def chi_square_tail(
    statistics: NDArray[np.float64], df: NDArray[np.uint32]
) -> NDArray[np.float64]: ...
def phase(task: Task, view: View, starts: int, seed: int) -> Phasing: ...
