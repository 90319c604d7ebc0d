"""Risk groups: the genotypes of a locus, or a latent variable over the cells of several."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoprofile.errors import InputError
from genoprofile.simulate.common import Floats, Rows
from genoprofile.simulate.disease import CELL_SCHEMA
from genoprofile.simulate.truth import cells

MAX_ORDER = 10


@dataclass(frozen=True, eq=False)
class Grouping:
    """Group g has `ratio ** g` times the risk of group 0."""

    kind: str
    variants: list[int]  # places among the causal variants
    groups: Rows  # one for each cell
    shares: Floats  # of the people, in each cell
    ratio: float

    @property
    def relative_risks(self) -> Floats:
        return np.asarray(self.ratio**self.groups, dtype=float)

    def marginal_risks(self) -> Floats:
        """Variants x 2: the risks of one and two copies relative to none, by this term alone."""
        marginals = []
        for counts in cells(len(self.variants)).T:
            ill = np.bincount(counts, self.shares * self.relative_risks)
            with np.errstate(invalid="ignore", divide="ignore"):
                risks = ill / np.bincount(counts, self.shares)
                marginals.append(risks[1:] / risks[0])
        return np.array(marginals)


def truth_tables(groupings: list[Grouping]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One row for each causal variant, and one for each cell."""
    orders = [len(grouping.variants) for grouping in groupings]
    terms = np.arange(len(groupings)) + 1
    marginals = np.concatenate([grouping.marginal_risks() for grouping in groupings])
    causal = {
        "term": np.repeat(terms, orders),
        "kind": np.repeat([grouping.kind for grouping in groupings], orders),
        "relative_risk": np.repeat([grouping.ratio for grouping in groupings], orders),
        "marginal_1": marginals[:, 0],
        "marginal_2": marginals[:, 1],
    }
    listed = {order: pl.Series(cells(order)).arr.to_list() for order in set(orders)}
    table = {
        "term": np.repeat(terms, 3 ** np.array(orders)),
        "genotypes": pl.concat([listed[order] for order in orders], rechunk=True),
        "group": np.concatenate([grouping.groups for grouping in groupings]),
        "share": np.concatenate([grouping.shares for grouping in groupings]),
        "relative_risk": np.concatenate([grouping.relative_risks for grouping in groupings]),
    }
    return pl.DataFrame(causal, nan_to_null=True), pl.DataFrame(table, CELL_SCHEMA)


def _group_shares(p: float) -> Floats:
    return np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2])


def random_groups(order: int, p: float, rng: np.random.Generator) -> Rows:
    """The groups take their shares of the cells, and every variant matters."""
    wanted = _group_shares(p) * 3**order
    sizes = wanted.astype(int)
    sizes[np.argsort(sizes - wanted, kind="stable")[: 3**order - sizes.sum()]] += 1
    if sizes.max() == 3**order:
        raise InputError(
            f"With p = {p:g}, all {3**order} cells fall in one risk group. "
            f"Choose a p between {0.5 / 3**order:.2g} and 1 - {0.5 / 3**order:.2g}."
        )
    while True:
        groups = rng.permutation(np.repeat(np.arange(3), sizes))
        table = groups.reshape((3,) * order)
        if all(np.diff(table, axis=axis).any() for axis in range(order)):
            return groups


def counted_groups(order: int, p: float, shares: Floats) -> Rows:
    """Cuts the total allele count where the groups come nearest to their shares of the people."""
    totals = cells(order).sum(axis=1)
    below = np.cumsum(np.bincount(totals, shares))[:-1]
    low, middle, _ = np.cumsum(_group_shares(p))
    first, second = np.triu_indices(len(below), 1)
    best = np.argmin((below[first] - low) ** 2 + (below[second] - middle) ** 2)
    return np.asarray((totals > first[best]).astype(np.int64) + (totals > second[best]))
