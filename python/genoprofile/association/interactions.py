"""Exhaustive scans of pairs and triples."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.cells import optimal_roc, set_names
from genoprofile.association.null_model import complete_cases
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.cohort import require_cohort
from genoprofile.errors import InputError
from genoprofile.runtime import Task, checks, map_in_order, require_memory, track
from genoprofile.runtime.display import counted

if TYPE_CHECKING:
    from genoprofile._core.epistasis import Hits

__all__ = ["interactions", "optimal_roc"]

MAX_SETS = 10**12
# The default limit on sets times people: hours on a laptop.
MAX_WORK = 10**15
MAX_TOP = 10_000_000
# An executor gets blocks of about this many sets, within these bounds on their number.
BLOCK_SETS, FEWEST_BLOCKS, MOST_BLOCKS = 10**9, 8, 1000
NOUNS = {2: "pair", 3: "triple"}


def interactions(
    cohort: Cohort,
    *,
    order: int = 2,
    test: Literal["joint", "interaction"] = "joint",
    top: int = 1000,
    max_sets: int | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
) -> pl.DataFrame:
    """Tests every pair or triple of variants, and returns the `top` with the lowest p-values.

    `"joint"` tests a set's cells against no effect, and `"interaction"` a pair's cells against
    both main effects. With covariates, these hits are then tested again, adjusted for them.
    The p-values are not corrected for the number of sets. A scan of more than `max_sets` is
    refused; the default is 10^15 over the number of people, and at most 10^12.
    """
    checks.whole("order", order, 2, 3)
    checks.one_of("test", test, ["joint", "interaction"])
    checks.whole("top", top, 1, MAX_TOP)
    if max_sets is not None:
        checks.number("max_sets", max_sets, 1)
    if (order, test) == (3, "interaction"):
        raise InputError('test="interaction" is for pairs. For triples, use test="joint".')
    task = Task(f"Scanning {NOUNS[order]}s", threads)
    require_cohort(cohort)
    known, null = complete_cases(cohort)
    is_case = null.is_case
    variants = known.shape[1]
    _check_size(variants, order, max_sets or min(MAX_SETS, MAX_WORK // len(is_case)))
    require_working_copy(known.genotypes, "This scan")
    with known.shared_with(executor) as shared:
        scan = partial(_scan, shared.genotypes, is_case, order, test, top, threads)
        blocks = [(0, variants)] if executor is None else _blocks(variants, order)
        found = map_in_order(scan, blocks, executor)
        hits = _best(found if executor is None else track(found, len(blocks), task.label), top)
    if null.is_adjusted:
        task, view = Task("Adjusting for covariates", threads), known.genotypes.view
        design, baseline = np.ascontiguousarray(null.design), null.coefficients.tolist()
        adjusted = _core.epistasis.retest(task, view, is_case, design, baseline, test, hits[0])
        hits = _best([adjusted], top)
    sets, people, statistic, df, neg_log10_p = hits
    return set_names(known.variants, sets.tolist()).with_columns(
        n=pl.Series(people, dtype=pl.Int64),
        statistic=pl.Series(statistic),
        df=pl.Series(df, dtype=pl.Int64),
        p_value=pl.Series(10**-neg_log10_p),
        neg_log10_p=pl.Series(neg_log10_p),
    )


def require_working_copy(genotypes: Genotypes, purpose: str) -> None:
    """Scans and searches hold up to three bits for each call, in tiles of 512 variants."""
    samples, variants = genotypes.shape
    require_memory(3 * 64 * samples * math.ceil(variants / 512), purpose)


def _check_size(variants: int, order: int, max_sets: int) -> None:
    noun, sets = NOUNS[order], math.comb(variants, order)
    if not sets:
        raise InputError(f"The cohort has {counted(variants, 'variant')}, too few for a {noun}.")
    if sets > max_sets:
        raise InputError(
            f"{variants:,} variants make {counted(sets, noun)}, past the limit of {max_sets:,.0f}. "
            "Scan fewer variants, search with OptimalAUC, or raise max_sets= (--max-sets)."
        )


def _blocks(variants: int, order: int) -> list[tuple[int, int]]:
    """Ranges of first variants that hold about equal numbers of sets."""
    count = min(max(math.comb(variants, order) // BLOCK_SETS, FEWEST_BLOCKS), MOST_BLOCKS)
    edges = variants * (1 - np.linspace(1, 0, count + 1) ** (1 / order))
    return list(pairwise(np.unique(edges.round().astype(int)).tolist()))


def _scan(
    genotypes: Genotypes,
    is_case: NDArray[np.bool],
    order: int,
    test: str,
    top: int,
    threads: int | None,
    block: tuple[int, int],
) -> Hits:
    start, stop = block
    view = genotypes.take_variants(np.arange(start, genotypes.shape[1])).view
    task = Task(f"Scanning {NOUNS[order]}s", threads)
    hits = _core.epistasis.scan(task, view, is_case, order, test, stop - start, top)
    return (hits[0] + np.uint32(start), *hits[1:])


def _best(blocks: Iterable[Hits], top: int) -> Hits:
    """Lowest p-value first and, of equals, the earlier variants: the order of a single scan."""
    kept: list[Hits] = []
    for block in blocks:
        sets, people, statistic, df, neg_log10_p = map(
            np.concatenate, zip(*kept, block, strict=True)
        )
        best = np.lexsort((*sets.T[::-1], -neg_log10_p))[:top]
        kept = [(sets[best], people[best], statistic[best], df[best], neg_log10_p[best])]
    return kept[0]
