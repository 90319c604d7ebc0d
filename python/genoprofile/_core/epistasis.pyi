from typing import ClassVar, TypedDict

import numpy as np
from numpy.typing import NDArray

from genoprofile._core.genotypes import View
from genoprofile._core.stats import Outcome
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Flags, Floats

MAX_ORDER: int

type Numbers = NDArray[np.uint32]

class Response:
    @staticmethod
    def classes(is_case: Flags) -> Response: ...
    @staticmethod
    def normal(residuals: Floats) -> Response: ...
    @staticmethod
    def events(observed: Flags, expected: Floats) -> Response: ...

class Test:
    JOINT: ClassVar[Test]
    INTERACTION: ClassVar[Test]

class Options(TypedDict):
    max_order: int
    auc_delta: float | None  # None steps by the Bayes factor
    starts: int
    pairs: int
    triples: int
    quadruples: int
    among: int

class Assessed:
    variants: list[int]
    losses: list[float]
    log_factor: float
    strength: float
    auc: float | None
    cells: int
    people: int

class Findings(TypedDict):
    sets: list[Assessed]
    spare: list[Assessed]  # single variants that began no path
    paths: list[list[Assessed]]
    coverage: list[int | None]  # from pairs up: the smaller sets tried with every variant

class Hits(TypedDict):
    sets: Numbers
    people: Numbers
    statistic: Floats
    df: Numbers
    neg_log10_p: Floats

def search(
    task: Task, view: View, response: Response, strata: Numbers, options: Options
) -> Findings: ...
def donors(strata: Numbers, groups: Numbers, seed: int, permutations: list[int]) -> Numbers:
    """Permutations x people: whose outcome each person takes."""

def permuted_best(
    task: Task, view: View, response: Response, strata: Numbers, options: Options, donors: Numbers
) -> list[float]: ...
def assess(
    task: Task, view: View, response: Response, strata: Numbers, set: list[int]
) -> Assessed: ...
def marginal_scores(task: Task, view: View, levels: NDArray[np.int8]) -> NDArray[np.float32]:
    """Variants x rows of `levels`. A negative level leaves a person out."""

def scan(
    task: Task, view: View, response: Response, order: int, test: Test, firsts: int, top: int
) -> Hits: ...
def refit(
    task: Task,
    view: View,
    outcome: Outcome,
    covariates: Floats,  # terms x people
    predictor: Floats,
    test: Test,
    sets: Numbers,
) -> Hits: ...
