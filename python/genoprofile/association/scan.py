"""Runs the core's tests of single variants, for one null model or for many in one pass."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.null_model import NullModel
from genoprofile.data import Genotypes
from genoprofile.data.inheritance import CODINGS
from genoprofile.runtime import Task, map_in_order, track
from genoprofile.stats.arrays import Flags, Floats, Rows, floats

if TYPE_CHECKING:
    from genoprofile._core.association import Group, Trait

type Inheritance = Literal["additive", "dominant", "recessive", "codominant"]
# "score" takes a saddlepoint tail where it must, and "classical" never does. "first step" is the
# cheapest: one Newton step and the normal tail, with a missing call at the mean.
type Statistic = Literal["wald", "score", "classical", "first step"]

TERMS = {name: [values] for name, values in CODINGS.items()} | {
    "codominant": [(0.0, 1.0, 0.0), CODINGS["recessive"]]
}
# The estimates of one call to the core, and the fewest calls that an executor gets.
MOST_ESTIMATES, FEWEST_RANGES = 1 << 19, 8


@dataclass(frozen=True, eq=False)
class Estimates:
    """One value for each variant; NaN where there is no test."""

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
    mean: Floats  # of the first term, among the people called
    mean_controls: Floats
    mean_cases: Floats

    @classmethod
    def of_each(cls, found: Mapping[str, Any]) -> list[Self]:
        """From the core's arrays of traits x variants."""
        rows = zip(*found.values(), strict=True)
        return [cls(**dict(zip(found, row, strict=True))) for row in rows]

    @classmethod
    def joined(cls, parts: Sequence[Self], rows: Sequence[Rows]) -> Self:
        """From parts that between them hold every variant, each at its `rows`."""
        order = np.concatenate(rows)
        places = slice(None) if (np.diff(order) == 1).all() else np.argsort(order)
        names = (field.name for field in fields(cls))
        return cls(*(np.concatenate([getattr(p, name) for p in parts])[places] for name in names))

    def blanked(self, rows: Rows | Flags) -> Self:
        """With these variants untested."""
        blanks = dict.fromkeys(
            ["statistic", "neg_log10_p", "beta", "se", "beta_two", "se_two"], np.nan
        )
        columns = {}
        for name, blank in (blanks | {"df": 0, "firth": False, "saddlepoint": False}).items():
            columns[name] = getattr(self, name).copy()
            columns[name][rows] = blank
        return replace(self, **columns)


@dataclass(frozen=True, eq=False)
class RandomEffect:
    """The inverse of the residuals' correlation matrix, as far as a test needs it."""

    residuals: Floats  # that inverse times the residuals
    directions: Floats  # orthonormal rows: the covariates', and then eigenvectors of kinship
    precisions: Floats  # its value along each eigenvector
    bulk: float  # its mean value for a variant, across all other directions


@dataclass(frozen=True, eq=False)
class Test:
    null: NullModel  # its `people` are rows of the genotypes
    statistic: Statistic
    random_effect: RandomEffect | None = None


def scan(
    genotypes: Genotypes,
    null: NullModel,
    statistic: Statistic,
    inheritance: Inheritance = "additive",
    threads: int | None = None,
) -> Estimates:
    """Tests each variant. The genotypes are those of the null model's people."""
    test = Test(replace(null, people=np.arange(len(null.people))), statistic)
    return _scan_range(inheritance, threads, (genotypes, [test]))[0]


def scan_parts(
    genotypes: Genotypes,
    parts: Sequence[tuple[Rows, Sequence[Test]]],
    inheritance: Inheritance,
    threads: int | None,
    executor: Executor | None = None,
) -> list[Estimates]:
    """Each part is some variants, with their test against each trait. Together they are all."""
    size = MOST_ESTIMATES // len(parts[0][1]) + 1
    if executor is not None:
        size = min(size, genotypes.shape[1] // FEWEST_RANGES + 1)
    ranges = [
        (rows[at : at + size], tests) for rows, tests in parts for at in range(0, len(rows), size)
    ]
    items = [(genotypes.take_variants(rows), tests) for rows, tests in ranges]
    results = map_in_order(partial(_scan_range, inheritance, threads), items, executor)
    found = list(results if len(items) == 1 else track(results, len(items), "Testing variants"))
    rows = [rows for rows, _ in ranges]
    return [Estimates.joined(each, rows) for each in zip(*found, strict=True)]


def _scan_range(
    inheritance: Inheritance, threads: int | None, item: tuple[Genotypes, Sequence[Test]]
) -> list[Estimates]:
    genotypes, tests = item
    task, coding = Task("Testing variants", threads), TERMS[inheritance]
    found: dict[int, Estimates] = {}
    sharing: dict[int, list[int]] = {}
    has_classes = not genotypes.has_dosages or inheritance != "additive"
    for place, test in enumerate(tests):
        null = test.null
        if (
            has_classes
            and null.outcome.kind == "binary"
            and not (null.is_adjusted or test.random_effect)
        ):
            counts = class_counts(genotypes, null, threads)
            tables = _core.association.regress_tables(task, counts, coding, _typed(test.statistic))
            [found[place]] = Estimates.of_each(tables)
        else:
            key = id(null.columns) if null.outcome.kind == "quantitative" else -place
            sharing.setdefault(key, []).append(place)
    if sharing:
        people = np.unique(
            np.concatenate([tests[first].null.people for first, *_ in sharing.values()])
        )
        groups = [_group([tests[place] for place in places], people) for places in sharing.values()]
        regressed = _core.association.regress(
            task, genotypes.take_samples(people).view, groups, coding
        )
        order = [place for places in sharing.values() for place in places]
        found.update(zip(order, Estimates.of_each(regressed), strict=True))
    genotypes.verify()
    return [found[place] for place in range(len(tests))]


def class_masks(null: NullModel, samples: int) -> Flags:
    """The null model's controls and its cases, among so many samples."""
    masks = np.zeros((2, samples), dtype=bool)
    masks[null.outcome.strata, null.people] = True
    return masks


def class_counts(genotypes: Genotypes, null: NullModel, threads: int | None) -> NDArray[np.uint32]:
    """Each variant's table of genotypes, for controls and for cases."""
    return genotypes.counts_within(class_masks(null, genotypes.shape[0]), threads)


def _typed(statistic: Statistic) -> _core.association.Statistic:
    kinds = _core.association.Statistic
    return {
        "wald": kinds.WALD,
        "score": kinds.SCORE,
        "classical": kinds.CLASSICAL,
        "first step": kinds.FIRST_STEP,
    }[statistic]


def _group(tests: list[Test], people: Rows) -> Group:
    first = tests[0]
    effect, columns = first.random_effect, first.null.columns
    traits: list[Trait] = [
        {
            "outcome": test.null.outcome.family,
            "predictor": floats(test.null.predictor),
            "random_effect": test.random_effect,
        }
        for test in tests
    ]
    return {
        "people": np.searchsorted(people, first.null.people).astype(np.uint32),
        "columns": columns,
        "directions": effect.directions if effect else columns[:0],
        "traits": traits,
        "statistic": _typed(first.statistic),
    }
