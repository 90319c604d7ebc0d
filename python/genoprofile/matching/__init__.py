"""Finds a model's variants in a cohort."""

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.genotypes import ABSENT
from genoprofile.errors import InputError
from genoprofile.matching import sites
from genoprofile.matching.pairing import paired
from genoprofile.matching.result import MIN_COVERAGE, Match, Status
from genoprofile.stats.arrays import Flags, Floats

__all__ = ["MIN_COVERAGE", "Match", "match", "matched", "require_any_cohort"]


def require_any_cohort(cohort: object) -> None:
    if not isinstance(cohort, Cohort):
        raise InputError(
            f"A Cohort is needed, not a {type(cohort).__name__}. Make one with genoprofile.read, "
            "Cohort.from_frame or Cohort.from_numpy."
        )


def match(
    wanted: pl.DataFrame,
    cohort: Cohort,
    *,
    weights: Floats | None = None,
    threads: int | None = None,
) -> Match:
    """`wanted` has the variant columns, and may have `ref_allele` and the effect's `frequency`."""
    found, _ = matched(wanted, cohort, weights=weights, threads=threads)
    return found.without_uncalled(threads)


def matched(
    wanted: pl.DataFrame,
    cohort: Cohort,
    *,
    weights: Floats | None = None,
    guides: pl.DataFrame | None = None,
    own_counts: Flags | None = None,
    threads: int | None = None,
) -> tuple[Match, Match | None]:
    """As `match`, for `wanted` and for `guides`, but with no pass to find variants without calls.

    `guides` are further variants from the same source as `wanted`, which help to show the strand.
    Where `own_counts` is true, all the rows of a site go into the count (`sites.own_counts`).
    """
    require_any_cohort(cohort)
    pairing, count = paired(wanted, guides, cohort, threads), len(wanted)
    if "usable" in wanted:
        pairing.settle(np.flatnonzero(~wanted["usable"].to_numpy()), Status.CANNOT_BE_SCORED)
    is_found = pairing.status < Status.ABSENT
    rows, swaps = np.where(is_found, pairing.index, ABSENT), pairing.swapped & is_found
    index, swapped = rows[:count], swaps[:count]
    if own_counts is None:
        index, swapped = sites.best_probes(cohort, index, swapped, threads)
        genotypes = cohort.genotypes.take_variants(index, swapped)
    else:
        genotypes = sites.own_counts(cohort, index, swapped, own_counts, threads)
    status, present, causes = pairing.status, cohort.variants, tuple(pairing.causes)
    found = Match(index, swapped, genotypes, status[:count], weights, wanted, present, causes)
    if guides is None:
        return found, None
    genotypes = cohort.genotypes.take_variants(rows[count:], swaps[count:])
    return found, Match(
        rows[count:], swaps[count:], genotypes, status[count:], None, guides, present
    )
