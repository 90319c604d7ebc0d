"""Optimal AUC: a forward search for the variants whose joint genotypes best rank people."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import TYPE_CHECKING, Literal, TypedDict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.cell_outcomes import CellOutcome
from genoprofile.association.cells import (
    MAX_ORDER,
    cell_index,
    cell_tables,
    grouping_notes,
    set_names,
)
from genoprofile.association.interactions import MAX_SETS, require_working_copy
from genoprofile.association.locality import has_local_pair
from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.methods.base import Cost, Fitted, Method, Training
from genoprofile.methods.epistasis import budget
from genoprofile.methods.epistasis.significance import Search, family_numbers, p_values
from genoprofile.methods.epistasis.tables import chi_square, fit_table
from genoprofile.methods.working_set import SCREENING_SECONDS, WorkingSetMethod
from genoprofile.models.cells import CellScorer
from genoprofile.models.model import Chart
from genoprofile.runtime import Task, checks
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats, Rows

if TYPE_CHECKING:
    from genoprofile._core.epistasis import Assessed, Options

LEAST_LOG_FACTOR = 3.0
SET_NOUNS = ["variant", "pair", "triple", "quadruple"]
PERMUTATION_SECONDS = 120  # of one core
BATCH_PEOPLE = 4_000_000  # times sets


class SearchResults(TypedDict):
    sets: pl.DataFrame
    cells: pl.DataFrame
    curves: pl.DataFrame


@dataclass(frozen=True, kw_only=True)
class OptimalAUC(WorkingSetMethod):
    """Finds sets of interacting variants, and scores people by their multi-locus genotypes.

    It takes any kind of outcome. The model has `sets` (what was found, with its log Bayes factor
    in `evidence`), `cells` (each set's table) and `curves` (the paths of the search).

    Args:
        max_order: The most variants in a set, up to 8.
        permutations: For p-values that a bound does not settle. By default 199, or 99 or 39 for a
            slow search. 0 gives no p-values.
        criterion: What a step maximises: "evidence", the log Bayes factor, or for cases and
            controls "auc", the AUC less `delta` for each occupied cell.
        delta: See `criterion`.
        starts: The paths begun from the best sets of each of 1 to 4 variants.
        pairs: The most pairs that are ranked to find starts.
        triples: Likewise. By default all of them if that takes a few seconds, or else 2,000,000.
        min_cell: A cell of fewer people is neither shown nor stored.
        working_set: Search only so many variants, the best by a test of each alone.
        seed: Fixes the permutations.

    Example:
        >>> counts = np.random.default_rng(0).binomial(2, 0.5, (200, 5))
        >>> cohort = gp.Cohort.from_numpy(counts, outcome=(counts[:, 0] + counts[:, 3]) % 2 == 1)
        >>> sorted(gp.OptimalAUC().fit(cohort).sets["variant_ids"][0])
        ['variant1', 'variant4']
    """

    max_order: int = 6
    permutations: int | None = None
    criterion: Literal["evidence", "auc"] = "evidence"
    delta: float = 0.001
    starts: int = 10
    pairs: int = 50_000_000
    triples: int | None = None
    min_cell: int = 5

    def _check(self) -> None:
        super()._check()
        checks.whole("max_order", self.max_order, 1, MAX_ORDER)
        checks.one_of("criterion", self.criterion, ["evidence", "auc"])
        checks.number("delta", self.delta, 0, 1)
        checks.whole("starts", self.starts, 1, 1000)
        checks.whole("pairs", self.pairs, 0, MAX_SETS)
        checks.whole("min_cell", self.min_cell, 1)
        for name, most in ("permutations", 1_000_000), ("triples", MAX_SETS):
            if getattr(self, name) is not None:
                checks.whole(name, getattr(self, name), 0, most)

    def _options(self, cohort: Cohort) -> Options:
        (people, variants), triples = cohort.shape, self.triples
        if triples is None:
            triples = budget.triples_within(budget.TRIPLE_WORK, people, self._width(variants))
        return {
            "max_order": self.max_order,
            "auc_delta": self.delta if self.criterion == "auc" else None,
            "starts": self.starts,
            "pairs": self.pairs,
            "triples": triples,
            "quadruples": (budget.SOME_TRIPLES if self.triples is None else triples) // 10,
            "among": variants,
        }

    def cost(self, cohort: Cohort) -> Cost:
        people, width = cohort.shape[0], self._width(cohort.shape[1])
        is_plain = cohort.outcome_kind == "binary" and not cohort.covariates
        seconds = budget.search_seconds(self._options(cohort), people, width, is_plain)
        screening = people * cohort.shape[1] * SCREENING_SECONDS
        return Cost(seconds + screening, people * (width * 3 / 8 + 400))

    def for_study(self, cohort: Cohort) -> tuple[Method, str | None]:
        limits = budget.study_limits(*cohort.shape)
        defaults = {name: getattr(OptimalAUC, name) for name in limits}
        changes = {name: to for name, to in limits.items() if getattr(self, name) == defaults[name]}
        method = replace(self, **changes)  # type: ignore[arg-type]
        if self.permutations is None:
            each = method.cost(cohort).core_seconds
            method = replace(method, permutations=budget.permutations_within(10, each))
        listed = ", ".join(f"{name}={to:_}" for name, to in changes.items())
        reason = f"To save time on {cohort.shape[1]:,} variants, the search ran with {listed}."
        return method, reason if changes else None

    def _fit_among(self, training: Training, rows: Rows) -> Fitted:
        outcome, threads = training.outcome, training.threads
        if self.criterion == "auc" and outcome.kind != "binary":
            raise InputError(
                f'criterion="auc" is for cases and controls, not a {outcome.kind} outcome.'
            )
        narrowed = training.narrowed(rows)
        cohort, options = narrowed.cohort, self._options(training.cohort)
        require_working_copy(cohort.genotypes, "This search")
        searched = CellOutcome.of(outcome, training.residuals)
        task, view = Task("Searching for interactions", threads), cohort.genotypes.cached().view
        findings = _core.epistasis.search(task, view, searched.response, training.strata, options)
        offered = [*findings["sets"], *findings["spare"]]
        offered = [one for one in offered if one.log_factor >= LEAST_LOG_FACTOR]
        offered.sort(key=lambda one: -one.log_factor)
        variants, importance, used, scorer = self._scorer(narrowed, offered, options["among"])
        # Most spare variants only echo a stronger neighbour, and are not worth a report.
        found = [one for one in offered if one in used or one not in findings["spare"]]
        members = [_by_importance(one) for one in found]
        factors, tested = np.array([one.log_factor for one in found]), []
        significance: Floats | list[None] = [None] * len(found)
        if found and training.inference and self.permutations != 0:
            groups, each = family_numbers(training), self.cost(training.cohort).core_seconds
            search = Search(
                searched, training.strata, groups, options, len(rows), self.seed, threads
            )
            count = self.permutations or budget.permutations_within(PERMUTATION_SECONDS, each)
            in_cohort = [rows[places].tolist() for places in members]
            significance, note = p_values(search, training, in_cohort, factors, count, each)
            tested.append(note)
        names = set_names(cohort.variants, members)
        sets = names.with_columns(
            order=pl.col("variant_ids").list.len().cast(pl.Int64),
            evidence=pl.Series(factors, dtype=pl.Float64),
            p_value=pl.Series(significance, dtype=pl.Float64),
            n=pl.Series([one.people for one in found], dtype=pl.Int64),
            used=pl.Series([one in used for one in found], dtype=pl.Boolean),
            local=pl.Series(has_local_pair(cohort, members, searched.residuals, threads)),
        )
        curves = self._curves(cohort, findings["paths"])
        results: SearchResults = {
            "sets": sets,
            "cells": cell_tables(names, _counts(narrowed, members), outcome, self.min_cell),
            "curves": curves,
        }
        plotted = [name for name in ("evidence", "penalized_auc") if name in curves]
        return Fitted(
            variants=rows[variants],
            columns={"importance": importance},
            scorer=scorer,
            details=results,
            charts=[Chart("curves", "order", y, "path") for y in plotted],
            notes=[
                _finding(sets),
                *tested,
                *["The trait is far from normal, so the search ran on its ranks."]
                * searched.is_ranked,
                *grouping_notes(cohort, "Only the p-values allow for that."),
                *_covered(findings["coverage"], len(rows)),
            ],
        )

    def _scorer(
        self, training: Training, found: Sequence[Assessed], among: int
    ) -> tuple[Rows, Floats, list[Assessed], CellScorer]:
        """Takes the sets best first, each if it is disjoint from those before and adds to them."""
        baseline, predictor = training.outcome.covariate_model(training.design), training.offset
        losses: dict[int, float] = {}
        sets, tables, used = [], [], []
        members, slopes = [_by_importance(one) for one in found], _slopes(training, predictor)
        for one, rows, counts in zip(found, members, _counts(training, members), strict=True):
            price = math.log(math.comb(among, len(rows)))
            # A log Bayes factor is about half a chi-square less a charge, so most echoes of the
            # sets before are seen through without a table.
            if losses.keys() & rows or chi_square(counts, *slopes) < price:
                continue
            table = fit_table(counts, training.outcome, predictor, one.strength, self.min_cell)
            if table.log_factor > price:
                predictor = predictor + table.values[cell_index(counts)]
                slopes = _slopes(training, predictor)
                losses.update(zip(one.variants, one.losses, strict=True))
                sets.append(rows)
                tables.append(table)
                used.append(one)
        variants = sorted(losses, key=lambda row: -losses[row])
        scorer = CellScorer(
            [[variants.index(row) for row in rows] for rows in sets],
            [table.values for table in tables],
            baseline.weights,
            baseline.intercept,
            any(table.has_small_cells for table in tables),
        )
        importance = np.array([losses[row] for row in variants], dtype=np.float64)
        return np.array(variants, dtype=np.intp), importance, used, scorer

    def _curves(self, cohort: Cohort, paths: list[list[Assessed]]) -> pl.DataFrame:
        paths = sorted(paths, key=lambda path: -max(one.log_factor for one in path))
        steps = pl.DataFrame(
            [
                (place, len(one.variants), one.cells, one.log_factor, one.auc)
                for place, path in enumerate(paths)
                for one in path
            ],
            dict.fromkeys(["path", "order", "cells"], pl.Int64)
            | dict.fromkeys(["evidence", "training_auc"], pl.Float64),
            orient="row",
        )
        names = set_names(cohort.variants, [one.variants for path in paths for one in path])
        steps.insert_column(2, names["variant_ids"])
        if cohort.outcome_kind != "binary":
            return steps.drop("training_auc")
        return steps.with_columns(
            penalized_auc=pl.col("training_auc") - self.delta * pl.col("cells")
        )


def _by_importance(found: Assessed) -> list[int]:
    ranked = sorted(zip(found.losses, found.variants, strict=True), key=lambda pair: -pair[0])
    return [variant for _, variant in ranked]


def _counts(training: Training, sets: Sequence[list[int]]) -> Iterator[NDArray[np.int8]]:
    """Each set's genotypes, people x variants. Many sets are unpacked at once."""
    for batch in batched(sets, max(BATCH_PEOPLE // len(training.outcome), 1), strict=False):
        rows = training.cohort.genotypes.take_variants(np.concatenate(batch))
        ends = np.cumsum([len(own) for own in batch])
        yield from np.split(rows.to_numpy(training.threads), ends[:-1], axis=1)


def _slopes(training: Training, predictor: Floats) -> tuple[Floats, Floats]:
    """Each person's residual, and its variance."""
    residuals, weights = training.outcome.gradient_and_weights(predictor)
    return residuals, weights * (residuals.var() if training.outcome.kind == "quantitative" else 1)


def _finding(sets: pl.DataFrame) -> str:
    if sets.is_empty():
        return f"No set of variants has a log Bayes factor of {LEAST_LOG_FACTOR:g} or more."
    best = sets.row(0, named=True)
    p_value = "" if best["p_value"] is None else f", p = {best['p_value']:.3g}"
    return (
        f"Found {counted(len(sets), 'set')}, of which prediction uses {sets['used'].sum()}. The "
        f"best is {' x '.join(best['variant_ids'])} (log Bayes factor {best['evidence']:.1f}"
        f"{p_value})."
    )


def _covered(coverage: Sequence[int | None], variants: int) -> list[str]:
    parts = [
        f"all {counted(math.comb(variants, order), SET_NOUNS[order - 1])}"
        if bases is None
        else f"the best {counted(bases, SET_NOUNS[order - 2])} with every other variant"
        for order, bases in enumerate(coverage, start=2)
    ]
    return [f"The starts were chosen among single variants, {', '.join(parts)}."] if parts else []
