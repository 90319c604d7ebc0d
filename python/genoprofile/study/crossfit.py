"""Fits methods without several sets of folds, sharing what they can, here or on an executor."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.errors import caught_warnings
from genoprofile.methods.base import Fitted, Method, Training, fit_each
from genoprofile.runtime import map_in_order, track
from genoprofile.stats.arrays import Flags, Floats, floats
from genoprofile.study.checkpoints import Checkpoints
from genoprofile.study.members import Member

type LeftOut = frozenset[int]
type Batch = tuple[Method, Sequence[LeftOut]]

NOBODY: LeftOut = frozenset()


@dataclass(frozen=True, eq=False)
class Folds:
    """A cohort in which everyone has an outcome, cut into folds."""

    cohort: Cohort
    fold: NDArray[np.int64]
    threads: int | None
    keeps_models: bool  # of the fits without one fold; those to everyone always keep theirs
    delivers: bool = False  # each fit takes the form that a user would get
    everyone: Training | None = None  # for the fits that leave nobody out
    _trainings: dict[LeftOut, Training] = field(default_factory=dict, init=False)

    @property
    def count(self) -> int:
        return int(self.fold.max()) + 1

    def people(self, folds: LeftOut) -> Flags:
        return np.isin(self.fold, list(folds))

    def training(self, left_out: LeftOut) -> Training:
        """Made once for all methods, with its covariates' model, counts and screening."""
        if self.everyone and not left_out:
            return self.everyone
        if left_out not in self._trainings:
            people = self.cohort.filter_samples(~self.people(left_out))
            with caught_warnings():
                self._trainings[left_out] = Training.of(people, self.threads, whole=self.cohort)
        return self._trainings[left_out]

    def fit(self, batch: Batch) -> list[Member]:
        """The fit to everyone gives the warnings that matter, once."""
        method, sets = batch
        with nullcontext() if NOBODY in sets else caught_warnings():
            trainings = [self.training(left_out) for left_out in sets]
            found = zip(sets, trainings, fit_each(method, trainings), strict=True)
            return [self._member(method, *one) for one in found]

    def _member(
        self, method: Method, left_out: LeftOut, training: Training, fitted: Fitted
    ) -> Member:
        people = self.cohort.filter_samples(self.people(left_out))
        if self.delivers or (self.keeps_models and not left_out):
            fitted = training.deliver(method, fitted)
        keeps_model = len(left_out) <= int(self.keeps_models)
        return Member.of(method, training, fitted, people, keeps_model)


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The members fitted so far, for each method and set of folds left out."""

    methods: Sequence[Method]
    folds: Folds
    executor: Executor | None = None
    checkpoints: Checkpoints | None = None
    together: Sequence[int] | None = None  # for each method, the fits that memory can hold at once
    members: dict[tuple[int, LeftOut], Member] = field(default_factory=dict)

    def run(self, wanted: Mapping[int, Sequence[LeftOut]]) -> None:
        """Makes the fits that each method, by its place, still lacks."""
        batches = [batch for place, sets in wanted.items() for batch in self._batches(place, sets)]
        jobs = [(self.methods[place], sets) for place, sets in batches]
        is_remote = bool(self.executor and jobs)
        with self.folds.cohort.shared_with(self.executor) if is_remote else nullcontext() as shared:
            work = (
                partial(_fit_in_worker, replace(self.folds, cohort=shared, everyone=None))
                if shared
                else self.folds.fit
            )
            with closing(map_in_order(work, jobs, self.executor)) as results:
                for members, (place, sets) in zip(
                    track(results, len(jobs), "Fitting"), batches, strict=True
                ):
                    for member, left_out in zip(members, sets, strict=True):
                        self.members[place, left_out] = member
                        if self.checkpoints:
                            self.checkpoints.save(member, *self._key(place, left_out))

    def to_everyone(self, place: int) -> Member:
        """Fitted in this process, from which the method may itself use the executor."""
        replace(self, executor=None).run({place: [NOBODY]})
        return self.members[place, NOBODY]

    def _key(self, place: int, left_out: LeftOut) -> tuple[Method, Flags, bool]:
        has_inference = not left_out and self.folds.training(left_out).inference
        return self.methods[place], self.folds.people(left_out), has_inference

    def _batches(
        self, place: int, sets: Sequence[LeftOut]
    ) -> Iterator[tuple[int, Sequence[LeftOut]]]:
        """Fits share passes over the genotypes here, and are spread one by one over workers."""
        for left_out in sets if self.checkpoints else ():
            if (place, left_out) not in self.members and self.checkpoints:
                saved = self.checkpoints.load(*self._key(place, left_out))
                self.members.update({(place, left_out): saved} if saved else {})
        undone = [left_out for left_out in sets if (place, left_out) not in self.members]
        size = 1 if self.executor else self.together[place] if self.together else len(undone)
        return ((place, batch) for batch in batched(undone, max(size, 1), strict=False))

    def scores(self, column: str, place: int, fold: int, left_out: LeftOut) -> Floats:
        """Of one fold's people, from a method's fit without `left_out`, which holds that fold."""
        is_wanted = self.folds.fold[self.folds.people(left_out)] == fold
        return floats(self.members[place, left_out].held_out[column].to_numpy()[is_wanted])

    def out_of_fold(self, column: str, places: Sequence[int], hidden: LeftOut = NOBODY) -> Floats:
        """People x methods, each from a fit that saw neither that person's fold nor `hidden`.

        The people of `hidden` have no rows. Of such fits, the one to most people is taken.
        """
        kept = self.folds.fold[~self.folds.people(hidden)]
        table = np.empty((len(kept), len(places)))
        for fold in np.unique(kept).tolist():
            for place, values in zip(places, table.T, strict=True):
                fits = [out for at, out in self.members if at == place and out >= hidden | {fold}]
                values[kept == fold] = self.scores(column, place, fold, min(fits, key=len))
        return table


def _fit_in_worker(folds: Folds, batch: Batch) -> list[Member]:
    """On its own copy, since threads must not share what a training caches."""
    return replace(folds).fit(batch)
