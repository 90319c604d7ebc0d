"""Optimal AUC: a forward search for the variants whose joint genotypes best rank people."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.cells import (
    CELL_SCHEMA,
    MAX_ORDER,
    cell_index,
    cell_table,
    group_numbers,
    grouping_notes,
    set_names,
)
from genoprofile.association.interactions import MAX_SETS, require_working_copy
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.covariates import MOST_STRATA, STRATUM_SIZE
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.models.cells import CellScorer, fit_table
from genoprofile.models.model import Chart
from genoprofile.runtime import Task, checks, map_in_order, track
from genoprofile.runtime.display import counted

if TYPE_CHECKING:
    from genoprofile._core.epistasis import Assessed

LEAST_EVIDENCE = 3.0
LEVEL = 0.05  # permutations stop once no p-value can reach this
SET_NOUNS = ["variant", "pair", "triple", "quadruple"]
WIDE = 5_000  # past this many variants, a study uses the options below
STUDY_OPTIONS = {"max_order": 4, "starts": 5, "pairs": 12_500_000, "triples": 1_000_000}
# A study runs the most of these permutations that its budget of sets times people allows.
STUDY_PERMUTATIONS, STUDY_WORK = (199, 99, 39), 7e12
STRATUM_COST = 1_500  # a stratum's cells cost about as much as counting this many people


@dataclass(frozen=True, kw_only=True)
class OptimalAUC(Method):
    """Finds sets of interacting variants, and scores people by their cells' likelihood ratios.

    The model has `sets` (what was found), `cells` (each set's table) and `curves` (the paths).
    """

    max_order: int = 6
    permutations: int = 199
    criterion: Literal["evidence", "auc"] = "evidence"
    delta: float = 0.001  # what the "auc" criterion charges for each occupied cell
    starts: int = 10  # the paths begun from the best sets of each of 1 to 4 variants
    pairs: int = 50_000_000  # the most pairs that are ranked to find starts
    triples: int = 2_000_000  # the most triples, and ten times the most quadruples
    min_cell: int = 5  # a cell of fewer people is neither shown nor stored

    def _check(self) -> None:
        checks.whole("max_order", self.max_order, 1, MAX_ORDER)
        checks.whole("permutations", self.permutations, 0, 1_000_000)
        checks.one_of("criterion", self.criterion, ["evidence", "auc"])
        checks.number("delta", self.delta, 0, 1)
        checks.whole("starts", self.starts, 1, 1000)
        checks.whole("pairs", self.pairs, 0, MAX_SETS)
        checks.whole("triples", self.triples, 0, MAX_SETS)
        checks.whole("min_cell", self.min_cell, 1)

    def for_study(self, cohort: Cohort) -> tuple[Method, str | None]:
        people, variants = cohort.shape
        limits = STUDY_OPTIONS.copy() if variants > WIDE else {}
        sets = sum(
            min(math.comb(variants, order), getattr(self, name), limits.get(name, MAX_SETS))
            for order, name in [(2, "pairs"), (3, "triples")]
        )
        strata = min(people // STRATUM_SIZE, MOST_STRATA) if cohort.covariates else 1
        work = sets * (people + STRATUM_COST * strata)
        affordable = (count for count in STUDY_PERMUTATIONS if count * work <= STUDY_WORK)
        limits["permutations"] = next(affordable, STUDY_PERMUTATIONS[-1])
        lower = {name: most for name, most in limits.items() if getattr(self, name) > most}
        if not lower:
            return self, None
        changes = ", ".join(f"{name}={most:_}" for name, most in lower.items())
        reason = f"To save time on {variants:,} variants, the search ran with {changes}."
        return replace(self, **lower), reason  # type: ignore[arg-type]

    def _fit(self, training: Training) -> Fitted:
        cohort, task = training.cohort, Task("Searching for interactions", training.threads)
        require_working_copy(cohort.genotypes, "This search")
        pruned, spare, paths, coverage = _core.epistasis.search(
            task, cohort.genotypes.view, training.is_case, training.strata, self
        )
        offered = [one for one in [*pruned, *spare] if one.evidence >= LEAST_EVIDENCE]
        offered.sort(key=lambda one: -one.evidence)
        variants, importance, used, scorer = self._scorer(training, offered)
        # Most spare variants only echo a stronger neighbour, and are not worth a report.
        found = [one for one in offered if one in used or one not in spare]
        members = [_by_importance(one) for one in found]
        p_values, tested = self._test(training, [one.evidence for one in found])
        sets = set_names(cohort.variants, members).with_columns(
            order=pl.col("variant_ids").list.len().cast(pl.Int64),
            evidence=pl.Series([one.evidence for one in found], dtype=pl.Float64),
            p_value=pl.Series(p_values, dtype=pl.Float64),
            n=pl.Series([one.people for one in found], dtype=pl.Int64),
            used=pl.Series([one in used for one in found], dtype=pl.Boolean),
        )
        grouped = grouping_notes(cohort, "Only the p-values allow for that, not the evidence.")
        return Fitted(
            variants=variants,
            columns={"importance": importance},
            scorer=scorer,
            details={
                "sets": sets,
                "cells": self._cells(training, members),
                "curves": self._curves(cohort, paths),
            },
            charts=[Chart("curves", "order", y, "path") for y in ("evidence", "penalized_auc")],
            notes=[_finding(sets), *tested, *grouped, *_covered(coverage, cohort.shape[1])],
        )

    def _test(
        self, training: Training, evidence: list[float]
    ) -> tuple[list[float | None], list[str]]:
        """The p-values, and a note on them. Every set is held against the best of a permutation."""
        if not (evidence and training.inference and self.permutations):
            return [None] * len(evidence), []
        executor, total = training.executor, self.permutations
        size = 10 if executor else max(10, training.threads)
        blocks = [(start, min(start + size, total)) for start in range(0, total, size)]
        hopeless = max(math.floor(LEVEL * (1 + total)), 10)
        as_high, done = np.zeros(len(evidence), dtype=int), 0
        labels = training.strata, group_numbers(training.cohort)
        with training.cohort.shared_with(executor) as shared:
            inputs = self, shared.genotypes, training.is_case, labels, training.threads
            with closing(map_in_order(partial(_permuted_best, *inputs), blocks, executor)) as bests:
                for best in track(chain.from_iterable(bests), total, "Permuting outcomes"):
                    # Equal tables can differ in the rounding of their sums.
                    as_high += best >= np.array(evidence) - 1e-8
                    done += 1
                    if as_high[0] >= hopeless:
                        break
        note = f"The p-values rest on {counted(done, 'permutation')} of the whole search"
        ending = "." if done == total else f"; more could not have given p <= {LEVEL}."
        return ((1 + as_high) / (1 + done)).tolist(), [note + ending]

    def _scorer(
        self, training: Training, found: Sequence[Assessed]
    ) -> tuple[NDArray[np.int64], NDArray[np.float64], list[Assessed], CellScorer]:
        """Takes the sets best first, each if it is disjoint from those before and adds to them."""
        baseline = training.outcome.covariate_model(training.design)
        log_odds = baseline.predictor(training.design)
        losses: dict[int, float] = {}
        sets, tables, used = [], [], []
        for one in found:
            rows = _by_importance(one)
            if losses.keys() & rows:
                continue
            counts = _counts(training, rows)
            table, gain = fit_table(counts, training.is_case, log_odds, one.strength, self.min_cell)
            if gain > math.log(math.comb(training.cohort.shape[1], len(rows))):
                log_odds = log_odds + table[cell_index(counts)]
                losses.update(zip(one.variants, one.losses, strict=True))
                sets.append(rows)
                tables.append(table)
                used.append(one)
        variants = sorted(losses, key=lambda row: -losses[row])
        places = [[variants.index(row) for row in rows] for rows in sets]
        scorer = CellScorer(places, tables, baseline.weights, baseline.intercept)
        importance = np.array([losses[row] for row in variants], dtype=np.float64)
        return np.array(variants, dtype=np.int64), importance, used, scorer

    def _cells(self, training: Training, sets: Sequence[list[int]]) -> pl.DataFrame:
        tables = [cell_table(training.cohort, _counts(training, rows), rows) for rows in sets]
        numbered = (
            table.select(pl.repeat(place, pl.len(), dtype=pl.Int64).alias("set"), pl.all())
            for place, table in enumerate([*tables, CELL_SCHEMA.to_frame()])
        )
        return pl.concat(numbered).filter(pl.col("cases") + pl.col("controls") >= self.min_cell)

    def _curves(self, cohort: Cohort, paths: list[list[Assessed]]) -> pl.DataFrame:
        paths = sorted(paths, key=lambda path: -max(one.evidence for one in path))
        steps = pl.DataFrame(
            [
                (place, len(one.variants), one.cells, one.evidence, one.auc)
                for place, path in enumerate(paths)
                for one in path
            ],
            dict.fromkeys(["path", "order", "cells"], pl.Int64)
            | dict.fromkeys(["evidence", "training_auc"], pl.Float64),
            orient="row",
        )
        names = set_names(cohort.variants, [one.variants for path in paths for one in path])
        return steps.insert_column(2, names["variant_ids"]).with_columns(
            penalized_auc=pl.col("training_auc") - self.delta * pl.col("cells")
        )


def _permuted_best(
    method: OptimalAUC,
    genotypes: Genotypes,
    is_case: NDArray[np.bool],
    labels: tuple[NDArray[np.uint32], NDArray[np.uint32]],
    threads: int,
    block: tuple[int, int],
) -> list[float]:
    task = Task("Searching permuted outcomes", threads)
    return _core.epistasis.permuted_best(task, genotypes.view, is_case, labels, method, *block)


def _by_importance(found: Assessed) -> list[int]:
    ranked = sorted(zip(found.losses, found.variants, strict=True), key=lambda pair: -pair[0])
    return [variant for _, variant in ranked]


def _counts(training: Training, rows: list[int]) -> NDArray[np.int8]:
    return training.cohort.genotypes.take_variants(np.array(rows)).to_numpy(training.threads)


def _finding(sets: pl.DataFrame) -> str:
    if sets.is_empty():
        return f"No set of variants has evidence of {LEAST_EVIDENCE:g} or more."
    best = sets.row(0, named=True)
    p_value = "" if best["p_value"] is None else f", p = {best['p_value']:.3g}"
    return (
        f"Found {counted(len(sets), 'set')}, of which prediction uses {sets['used'].sum()}. The "
        f"best is {' x '.join(best['variant_ids'])} (evidence {best['evidence']:.1f}{p_value})."
    )


def _covered(coverage: Sequence[int | None], variants: int) -> list[str]:
    parts = [
        f"all {counted(math.comb(variants, order), SET_NOUNS[order - 1])}"
        if bases is None
        else f"the best {counted(bases, SET_NOUNS[order - 2])} with every other variant"
        for order, bases in enumerate(coverage, start=2)
    ]
    return [f"The starts were chosen among single variants, {', '.join(parts)}."] if parts else []
