"""Fits several methods without each of several sets of folds, here or on an executor."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.methods.base import Method
from genoprofile.runtime import map_in_order, track
from genoprofile.study.checkpoints import Checkpoints
from genoprofile.study.members import Member, fit_member

type LeftOut = frozenset[int]


@dataclass(frozen=True, eq=False)
class CrossFit:
    """For each set of folds left out, one member for each method."""

    fold: NDArray[np.int64]
    members: dict[LeftOut, list[Member]]

    def held_out(self, column: str, fold: int, left_out: LeftOut) -> NDArray[np.float64]:
        """One fold's people x methods, from the fits without `left_out`, which holds that fold."""
        is_wanted = self.fold[np.isin(self.fold, list(left_out))] == fold
        columns = [member.held_out[column].filter(is_wanted) for member in self.members[left_out]]
        return np.column_stack(columns)

    def out_of_fold(self, column: str, hidden: LeftOut = frozenset()) -> NDArray[np.float64]:
        """People x methods, each from fits that saw neither that person's fold nor `hidden`.

        The people of `hidden` have no rows.
        """
        kept = self.fold[~np.isin(self.fold, list(hidden))]
        folds = np.unique(kept).tolist()
        table = np.concatenate([self.held_out(column, fold, hidden | {fold}) for fold in folds])
        return table[np.argsort(np.argsort(kept, kind="stable"))]


def cross_fit(
    methods: Sequence[Method],
    cohort: Cohort,
    fold: NDArray[np.int64],
    sets: Sequence[LeftOut],
    *,
    keep_models: bool,
    threads: int | None,
    executor: Executor | None,
    checkpoints: Checkpoints | None = None,
) -> CrossFit:
    """With `keep_models`, the fits without a single fold keep their models."""
    jobs = [
        (method, np.isin(fold, list(left_out)), keep_models and len(left_out) == 1)
        for left_out in sets
        for method in methods
    ]
    members = [checkpoints.load(*job) if checkpoints else None for job in jobs]
    undone = [place for place, member in enumerate(members) if member is None]
    with cohort.shared_with(executor if undone else None) as shared:
        work = partial(_fit, shared, threads)
        with closing(map_in_order(work, [jobs[place] for place in undone], executor)) as results:
            for member, place in zip(track(results, len(undone), "Fitting"), undone, strict=True):
                members[place] = member
                if checkpoints:
                    checkpoints.save(member, *jobs[place])
    fitted = iter(filter(None, members))
    return CrossFit(fold, {left_out: [next(fitted) for _ in methods] for left_out in sets})


def _fit(cohort: Cohort, threads: int | None, job: tuple[Method, NDArray[np.bool], bool]) -> Member:
    method, is_left_out, keep_model = job
    return fit_member(method, cohort, is_left_out, keep_model=keep_model, threads=threads)
