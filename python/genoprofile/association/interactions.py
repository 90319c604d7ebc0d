"""Exhaustive scans of pairs and triples."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.association.cell_outcomes import CellOutcome
from genoprofile.association.cells import optimal_roc, set_names
from genoprofile.association.locality import are_local
from genoprofile.association.null_model import NullModel, complete_cases
from genoprofile.association.traits import prepared_aloud
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.cohort import require_cohort
from genoprofile.errors import InputError, warn
from genoprofile.outcomes import Outcome, Quantitative
from genoprofile.prepare import screened
from genoprofile.runtime import (
    Task,
    checks,
    map_in_order,
    require_memory,
    serial_blas,
    thread_count,
    track,
)
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats, floats

if TYPE_CHECKING:
    from genoprofile._core.epistasis import Hits, Test

__all__ = ["interactions", "optimal_roc"]

MAX_SETS = 10**12
# The default limit on sets times people: hours on a laptop.
MAX_WORK = 10**15
MAX_TOP = 10_000_000
# An executor gets blocks of about this many sets, within these bounds on their number.
BLOCK_SETS, FEWEST_BLOCKS, MOST_BLOCKS = 10**9, 8, 1000
# Up to one term for 20 people, the chi-square holds.
AMPLE_TERM_SHARE, INFLATION_PER_SHARE = 0.05, 1.5
NOUNS = {2: "pair", 3: "triple"}
MEMBERS = pl.selectors.starts_with("member")


@serial_blas()
def interactions(
    cohort: Cohort,
    *,
    order: int = 2,
    test: Literal["joint", "interaction"] = "joint",
    top: int = 1000,
    max_sets: int | None = None,
    prepare: bool = True,
    threads: int | None = None,
    executor: Executor | None = None,
) -> pl.DataFrame:
    """Tests every pair or triple of variants for epistasis, with any kind of outcome.

    Args:
        cohort: People with an outcome. Both models of a test include their covariates.
        order: 2 for pairs, 3 for triples.
        test: "joint" tests a set's multi-locus genotypes against no effect, and "interaction" a
            pair's against both main effects.
        top: How many sets to keep.
        max_sets: A larger scan is refused; by default 10^15 / people, and at most 10^12.
        prepare: False skips the guards against artefacts, such as adjusting for ancestry.
        threads: How many to use; by default, all cores.
        executor: Takes blocks of the scan, with the same result.

    Returns:
        The best sets, lowest p-value first: `variant_ids`, `effect_alleles`, `n`, `statistic`,
        `df`, `p_value` (not corrected for the number of sets), `neg_log10_p`, and `local`, which
        marks sets so close together that one untyped variant may explain them.

    Example:
        >>> counts = np.random.default_rng(0).binomial(2, 0.5, (200, 5))
        >>> cohort = gp.Cohort.from_numpy(counts, outcome=(counts[:, 0] + counts[:, 3]) % 2 == 1)
        >>> gp.interactions(cohort, test="interaction")["variant_ids"][0].to_list()
        ['variant1', 'variant4']
    """
    checks.whole("order", order, 2, 3)
    checks.one_of("test", test, ["joint", "interaction"])
    checks.whole("top", top, 1, MAX_TOP)
    if max_sets is not None:
        checks.number("max_sets", max_sets, 1)
    if (order, test) == (3, "interaction"):
        raise InputError('test="interaction" is for pairs. For triples, use test="joint".')
    require_cohort(cohort)
    people, variants = cohort.shape
    _check_size(variants, order, max_sets or min(MAX_SETS, MAX_WORK // max(people, 1)))
    known, null = _testable(cohort, prepare, threads)
    require_working_copy(known.genotypes, "This scan")
    outcome = CellOutcome.of(null.outcome, null.residuals)
    # Only plain counts of cases and controls give exact tests as they go. The others rank sets by
    # rounded residuals, so some to spare are refitted.
    is_exact = null.outcome.kind == "binary" and not null.is_adjusted
    wanted = top if is_exact else top + top // 2 + 100
    with known.shared_with(executor) as shared:
        scan = partial(_scan, shared.genotypes, outcome, is_exact, order, test, wanted, threads)
        blocks = [(0, known.shape[1])] if executor is None else _blocks(known.shape[1], order)
        found, label = map_in_order(scan, blocks, executor), f"Scanning {NOUNS[order]}s"
        hits = _best(found if executor is None else track(found, len(blocks), label), wanted)
    if not is_exact:
        hits = _best([_refitted(hits, known.genotypes.cached(), null, outcome, test, threads)], top)
    sets = hits.select(MEMBERS).to_numpy()
    return set_names(known.variants, sets.tolist()).with_columns(
        *hits["n", "statistic", "df"],
        p_value=10 ** -hits["neg_log10_p"].to_numpy(),
        neg_log10_p=hits["neg_log10_p"],
        local=are_local(known, sets, outcome.residuals, threads),
    )


def _testable(cohort: Cohort, prepare: bool, threads: int | None) -> tuple[Cohort, NullModel]:
    """The people and the variants that the recipe leaves. A warning says what it did."""
    known, null = complete_cases(prepared_aloud(cohort, prepare, 0, thread_count(threads)))
    screening = screened(known, null.outcome, threads)
    if screening.notes:
        warn(" ".join(screening.notes))
    return known.take_variants(screening.kept), null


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
    outcome: CellOutcome,
    is_exact: bool,
    order: int,
    test: str,
    top: int,
    threads: int | None,
    block: tuple[int, int],
) -> pl.DataFrame:
    start, stop = block
    view = genotypes.take_variants(np.arange(start, genotypes.shape[1])).view
    response = outcome.response if is_exact else _core.epistasis.Response.normal(outcome.residuals)
    task = Task(f"Scanning {NOUNS[order]}s", threads)
    hits = _core.epistasis.scan(task, view, response, order, _test(test), stop - start, top)
    return _frame(hits).with_columns(MEMBERS + start)


def _refitted(
    hits: pl.DataFrame,
    genotypes: Genotypes,
    null: NullModel,
    outcome: CellOutcome,
    test: str,
    threads: int | None,
) -> pl.DataFrame:
    """Exact tests. A trait that is far from normal is tested on its normal scores too, and each
    set keeps its weaker result: neither a few extreme values nor the change of scale can pass."""
    sets = np.ascontiguousarray(hits.select(MEMBERS).to_numpy(), dtype=np.uint32)

    def refit(own: Outcome, predictor: Floats) -> pl.DataFrame:
        task, terms = Task("Refitting the best sets", threads), floats(null.design.T)
        return _frame(
            _core.epistasis.refit(
                task, genotypes.view, own.family, terms, floats(predictor), _test(test), sets
            )
        )

    exact = refit(null.outcome, null.predictor)
    exact = exact.with_columns(pl.col("neg_log10_p") * _small_sample_factor(null))
    if not outcome.is_ranked:
        return exact
    ranked = refit(Quantitative(outcome.residuals), np.zeros(len(outcome.residuals)))
    return pl.concat([exact, ranked]).sort("neg_log10_p").unique(MEMBERS, keep="first")


def _small_sample_factor(null: NullModel) -> pl.Expr:
    """With few people for each term, a likelihood ratio runs above its chi-square.

    The F test of a quantitative trait allows for that by itself.
    """
    if null.outcome.kind == "quantitative":
        return pl.lit(1.0)
    # A person counts in full at even odds, and an event always does.
    people = null.weights.sum() * (4 if null.outcome.kind == "binary" else 1)
    excess = (pl.col("df") + len(null.design.T)) / float(people) - AMPLE_TERM_SHARE
    return (1 - INFLATION_PER_SHARE * excess).clip(0, 1)


def _test(name: str) -> Test:
    tests = _core.epistasis.Test
    return tests.JOINT if name == "joint" else tests.INTERACTION


def _frame(hits: Hits) -> pl.DataFrame:
    members = {f"member{place}": column for place, column in enumerate(hits["sets"].T)}
    return pl.DataFrame(members).with_columns(
        n=pl.Series(hits["people"], dtype=pl.Int64),
        statistic=hits["statistic"],
        df=pl.Series(hits["df"], dtype=pl.Int64),
        neg_log10_p=hits["neg_log10_p"],
    )


def _best(blocks: Iterable[pl.DataFrame], top: int) -> pl.DataFrame:
    """Lowest p-value first and, of equals, the earlier variants: the order of a single scan."""
    kept: list[pl.DataFrame] = []
    for block in blocks:
        kept = [pl.concat([*kept, block]).sort(-pl.col("neg_log10_p"), MEMBERS).head(top)]
    return kept[0]
