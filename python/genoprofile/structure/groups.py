"""The graph of related pairs: its connected groups, a cut of it, and people who are unrelated."""

import numpy as np
from numpy.typing import NDArray

from genoprofile.stats.arrays import Flags, Floats

type Groups = NDArray[np.int64]
type Edges = NDArray[np.int64]  # 2 x pairs

FOLDS = 5
# Groups that a cut makes are half a fold at most, so that there are enough for inner folds.
CUT_GROUPS = 10
# A pair's closeness is its kinship plus its chance of sharing both alleles: 0.5 for full siblings
# and 0.25 for a parent and a child.
SIBLINGS = 0.35


def fold_size(people: int) -> int:
    return max(people // FOLDS, 2)


def connected(groups: Groups, edges: Edges) -> Groups:
    """Numbers the sets of groups that the edges between their people chain together."""
    groups = np.unique(groups, return_inverse=True)[1]
    roots, ends = np.arange(len(groups)), groups[edges]
    while (ends := ends[:, ends[0] != ends[1]]).size:
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        ends = roots[ends]
    return np.unique(roots[groups], return_inverse=True)[1]


def cut_to_folds(groups: Groups, edges: Edges, closeness: Floats) -> Groups:
    """Joins the groups along the edges, but never into more people than a fold can hold.

    A chain that is too long is rebuilt by average linkage, so sibships close first and the cuts
    fall where the fewest and most distant pairs are parted.
    """
    whole, largest = connected(groups, edges), fold_size(len(groups))
    is_long = (np.bincount(whole) > largest)[whole[edges[0]]]
    groups = connected(groups, edges[:, ~is_long])
    ends, totals = groups[edges[:, is_long]], closeness[is_long]
    while True:
        ends, totals = _summed(ends, totals, len(groups))
        sizes = np.bincount(groups)[ends]
        means = totals / sizes.prod(axis=0)
        limits = np.where(means > SIBLINGS, largest, max(len(groups) // CUT_GROUPS, 2))
        fits = sizes.sum(axis=0) <= limits
        if not fits.any():
            return np.unique(groups, return_inverse=True)[1]
        open_ends = ends[:, fits][:, np.argsort(-means[fits], kind="stable")]
        ranks, best = np.arange(open_ends.shape[1]), np.full(len(groups), len(fits))
        for side in open_ends:
            np.minimum.at(best, side, ranks)
        kept, merged = open_ends[:, (best[open_ends] == ranks).all(axis=0)]
        renamed = np.arange(len(groups))
        renamed[merged] = kept
        groups, ends = renamed[groups], renamed[ends]


def _summed(ends: Edges, weights: Floats, count: int) -> tuple[Edges, Floats]:
    """One edge for each two groups, with the sum of the weights between them."""
    is_between = ends[0] != ends[1]
    keys = (ends.min(axis=0) * count + ends.max(axis=0))[is_between]
    keys, places = np.unique(keys, return_inverse=True)
    sums = np.bincount(places, weights[is_between], len(keys)).astype(np.float64)
    return np.array(np.divmod(keys, count)), sums


def unrelated(people: int, edges: Edges) -> Flags:
    """A set with no edge inside it, to which nobody can be added. Few relatives go first."""
    degrees = np.bincount(edges.ravel(), minlength=people)
    ranks = np.argsort(np.lexsort((np.random.default_rng(0).random(people), degrees)))
    is_kept = np.ones(people, bool)
    first, second = np.where(ranks[edges[0]] < ranks[edges[1]], edges, edges[::-1])
    while len(first):
        is_waiting = np.zeros(people, bool)
        is_waiting[second] = True
        is_kept[second[~is_waiting[first]]] = False
        is_open = is_kept[first] & is_kept[second]
        first, second = first[is_open], second[is_open]
    return is_kept
