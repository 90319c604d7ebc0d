"""Sums over variants for each person, many of them in one pass over the genotypes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from genoprofile import _core
from genoprofile.data import Genotypes
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Floats, Rows, floats


@dataclass(frozen=True, eq=False)
class Sum:
    genotypes: Genotypes
    contributions: Floats  # for each of `rows`: what 0, 1 and 2 copies and a missing call add
    rows: Rows | None = None  # rising; by default, all the variants

    @classmethod
    def of_missing(cls, genotypes: Genotypes, amounts: Floats, rows: Rows | None = None) -> Sum:
        """To which only missing calls add. `amounts` has a value for every variant."""
        contributions = np.zeros((len(amounts if rows is None else rows), 4))
        contributions[:, 3] = amounts if rows is None else amounts[rows]
        return cls(genotypes, contributions, rows)


def missing_shares(genotypes: Genotypes, shares: Floats, threads: int) -> Floats:
    return summed([Sum.of_missing(genotypes, shares)], threads)[0]


def summed(sums: Sequence[Sum], threads: int) -> list[Floats]:
    """The genotypes must be views of one cohort's people."""
    views = list({id(each.genotypes): each.genotypes for each in sums}.values())
    if len(views) == 1:
        union, every = views[0], np.arange(views[0].shape[1], dtype=np.uint32)
        columns = [
            (every if s.rows is None else s.rows.astype(np.uint32), floats(s.contributions))
            for s in sums
        ]
    else:
        union, places = _union(views)
        columns = []
        for each in sums:
            rows = slice(None) if each.rows is None else each.rows
            own = places[id(each.genotypes)][rows]
            order = np.argsort(own, kind="stable")
            contributions = each.contributions.take(order, axis=0)
            is_turned = (each.genotypes.flipped[rows] ^ union.flipped[own])[order]
            contributions[is_turned] = contributions[is_turned][:, [2, 1, 0, 3]]
            columns.append((own[order].astype(np.uint32), floats(contributions)))
    return list(_core.scoring.score_many(Task("Scoring", threads), union.view, columns))


def _union(views: Sequence[Genotypes]) -> tuple[Genotypes, dict[int, Rows]]:
    """A view with each of their variants once, in the file's order, and where theirs lie in it."""
    sources = list({id(source): source for view in views for source in view.sources}.values())
    firsts = np.cumsum([0, *(source.rows.variants for source in sources)])
    start = {id(source): first for source, first in zip(sources, firsts, strict=False)}
    indices = []
    for view in views:
        own = np.cumsum([0, *(source.rows.variants for source in view.sources)])
        shifts = np.array(
            [0, *(start[id(s)] - at for s, at in zip(view.sources, own, strict=False))]
        )
        indices.append(
            view.variant_index + shifts[np.searchsorted(own, view.variant_index, "right")]
        )
    # The last mark is that of an absent variant, whose index is -1.
    is_used = np.zeros(firsts[-1] + 1, dtype=bool)
    for index in indices:
        is_used[index] = True
    used, places = np.flatnonzero(is_used), is_used.cumsum() - 1
    used[used == firsts[-1]] = -1
    union = replace(
        views[0],
        sources=tuple(sources),
        variant_index=used,
        flipped=np.zeros(len(used), dtype=bool),
    )
    return union, {id(view): places[index] for view, index in zip(views, indices, strict=True)}
