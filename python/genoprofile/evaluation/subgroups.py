"""Measures a score within each ancestry, or each level of any column."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.errors import InputError, examples
from genoprofile.evaluation.performance import Performance
from genoprofile.stats.arrays import Floats

type Grouping = str | pl.Series | Sequence[Any] | NDArray[Any]

ANCESTRY, MOST_LEVELS = "ancestry", 100


def group_labels(cohort: Cohort, by: Grouping | None) -> pl.Series | None:
    """For the people of a prepared cohort whose outcome is known."""
    if by is None:
        return None
    if not isinstance(by, str):
        if np.ndim(by) != 1 or len(by) != cohort.shape[0]:
            raise InputError(f"by must name a column, or label each of {cohort.shape[0]:,} people.")
        labels = pl.Series(by, strict=False)
    elif by in cohort.samples:
        labels = cohort.samples[by]
    elif by == ANCESTRY:
        labels = _ancestry_clusters(cohort)
    else:
        raise InputError(
            f"by={by!r} is no column of the cohort's samples, which has "
            f"{examples(cohort.samples.columns, 20)}. Pass a label for each person instead."
        )
    if labels.n_unique() > MOST_LEVELS:
        raise InputError(f"by has {labels.n_unique():,} levels, and the limit is {MOST_LEVELS}.")
    return labels.cast(pl.String).filter(cohort.samples["outcome"].is_not_null())


def component_names(cohort: Cohort) -> list[str]:
    """The principal components that the recipe made covariates."""
    found = cohort.preparation.components if cohort.preparation else {}
    return [name for name in cohort.covariates if name in found]


def _ancestry_clusters(cohort: Cohort) -> pl.Series:
    """k-means on the significant PCs, of which k populations give k - 1. The largest is first."""
    if not (names := component_names(cohort)):
        raise InputError(
            "The cohort has no column 'ancestry', and no significant principal components to tell "
            "ancestries apart by. Pass another column, or a label for each person."
        )
    cluster = _k_means(cohort.samples.select(names).to_numpy(), len(names) + 1)
    rank = np.argsort(np.argsort(-np.bincount(cluster), kind="stable"))
    return pl.Series([f"{ANCESTRY} {place + 1}" for place in rank[cluster]])


def _k_means(points: Floats, count: int) -> NDArray[np.intp]:
    from scipy.cluster.vq import kmeans, vq

    return np.asarray(vq(points, kmeans(points, count, rng=0)[0])[0], dtype=np.intp)


def with_groups(whole: Performance, labels: pl.Series | None) -> Performance:
    """Levels in which some test set has nothing to measure, such as no case, are left out."""
    if labels is None:
        return whole
    groups, unmeasured = {}, []
    for level in labels.drop_nulls().unique().sort():
        members = np.tile(labels.eq_missing(level).to_numpy(), len(whole.held_out.repeats))
        part = whole.held_out.take(members)
        if any(part.outcome.take(rows).fault() for rows in part.test_sets):
            unmeasured.append(level)
        else:
            groups[level] = Performance(part)
    note = f"The outcome varies too little to measure the score within {examples(unmeasured)}."
    return replace(whole, groups=groups, notes=(*whole.notes, *[note] * bool(unmeasured)))
