"""Linkage disequilibrium: clumping by significance, and pruning."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.errors import warn
from genoprofile.matching.summary_statistics import Statistics, SummaryStatistics
from genoprofile.runtime import Task, checks
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats, Rows

if TYPE_CHECKING:
    from genoprofile._core.structure import Links

type Measure = Literal["genotypes", "haplotypes"]

R2, WINDOW_KB = 0.2, 500.0
UNPLACED_WINDOW = 200
# A region is at least as long as LD reaches, and the longest stretches of LD are a few Mb.
REGIONS, SHORTEST_REGION, LONG_REGION = 32, 10**6, 10**7


def check_window(r2: float, window_kb: float) -> None:
    checks.number("r2", r2, 0, 1, ends="()")
    checks.number("window_kb", window_kb, 0, 1e6, ends="(]")


@dataclass(frozen=True, eq=False)
class Linkage:
    """Which of some variants are in LD with which. Outcomes have no part in it."""

    links: Links
    rows: Rows  # of the cohort, in order of position
    notes: tuple[str, ...]

    @classmethod
    def find(
        cls,
        cohort: Cohort,
        rows: Rows,
        r2: float,
        window_kb: float,
        threads: int | None,
        measure: Measure = "genotypes",
    ) -> Self:
        order, axis = along_the_genome(cohort.variants["chrom", "pos"][rows])
        reach = np.searchsorted(axis, axis + round(1000 * window_kb), side="right")
        rest = np.minimum(np.arange(len(axis), len(rows)) + UNPLACED_WINDOW + 1, len(rows))
        ends, ordered = np.append(reach, rest).astype(np.uint32), rows[order]
        view = cohort.genotypes.take_variants(ordered).view
        task = Task("Measuring LD", threads)
        links = _core.structure.Links(task, view, ends, r2, measure == "haplotypes")
        note = (
            f"The position of {counted(len(rest), 'variant')} is unknown, so LD was sought among "
            f"the {UNPLACED_WINDOW} on each side in the cohort's order."
        )
        return cls(links, ordered, (note,) if len(rest) else ())

    def clump(self, merit: Floats) -> tuple[Rows, Rows]:
        """Given a value for each of the cohort's variants (NaN if it may not lead), returns the
        index variants, best first, and the index variant of each of `rows`, or -1."""
        merit = merit[self.rows]
        ranked = pl.DataFrame({"merit": merit}).with_row_index().filter(~np.isnan(merit))
        order = ranked.sort("merit", descending=True, maintain_order=True)["index"].to_numpy()
        leaders = self.links.clump(order.astype(np.uint32))
        return self.rows[order[leaders[order] == order]], np.append(self.rows, -1)[leaders]

    def prune(self, frequencies: Floats) -> Rows:
        """Of variants in LD, the commonest is kept."""
        minor = np.minimum(frequencies, 1 - frequencies).round(12)
        return np.sort(self.clump(np.where(minor > 0, minor, np.nan))[0])


def along_the_genome(variants: pl.DataFrame) -> tuple[Rows, Rows]:
    """The variants' order, with those of unknown place last, and where the others lie on one axis
    for all chromosomes, with gaps that no window spans."""
    is_placed = (pl.col("chrom").is_not_null() & (pl.col("pos") > 0)).fill_null(False)
    places = variants.select(pl.when(is_placed).then(pl.col("chrom", "pos"))).with_row_index("row")
    number = pl.col("chrom").cast(pl.Int64, strict=False)
    places = places.sort(number, "chrom", "pos", "row", nulls_last=True)
    placed = places.drop_nulls()
    axis = placed["chrom"].rle_id().to_numpy().astype(np.int64) << 42
    axis += placed["pos"].clip(upper_bound=1 << 40).to_numpy()
    return places["row"].to_numpy().astype(np.intp), axis


def regions_of(variants: pl.DataFrame, *, has_ld: bool) -> Rows:
    """Cuts the variants, as they stand, into stretches of about equal numbers that share little LD.

    Returns the first of each, and then the number of variants.
    """
    order, axis = along_the_genome(variants)
    width = min(int(np.diff(axis).clip(max=LONG_REGION).sum()) // (4 * REGIONS), LONG_REGION)
    tiles = -1 - np.arange(len(order))
    tiles[order[: len(axis)]] = axis // max(width, SHORTEST_REGION if has_ld else 1)
    starts = np.flatnonzero(np.diff(tiles, prepend=tiles[0] - 1))
    firsts = starts[np.unique(starts * REGIONS // len(order), return_index=True)[1]]
    return np.append(firsts, len(order))


def ld_prune(
    cohort: Cohort, *, r2: float = R2, window_kb: float = WINDOW_KB, threads: int | None = None
) -> Cohort:
    """The cohort without constant variants, and with no two in a window whose r^2 is over `r2`.

    Args:
        cohort: Its dosages are used, if it has any.
        r2: The most that two variants of a window may share. The commoner one is kept.
        window_kb: How far apart two variants may lie and still be compared.
        threads: How many to use; by default, all.

    Returns:
        A view of the cohort.

    Example:
        >>> cohort = gp.simulate.genotypes(samples=500, variants=40, ld=1, block=10, maf=0.3)
        >>> gp.ld_prune(cohort).shape
        (500, 4)
    """
    require_cohort(cohort)
    check_window(r2, window_kb)
    linkage = Linkage.find(cohort, np.arange(cohort.shape[1]), r2, window_kb, threads)
    for note in linkage.notes:
        warn(note)
    return cohort.take_variants(linkage.prune(cohort.genotypes.moments(threads).means / 2))


def clump(
    cohort: Cohort,
    statistics: Statistics,
    *,
    p_value: float = 1.0,
    r2: float = R2,
    window_kb: float = WINDOW_KB,
    measure: Measure = "genotypes",
    threads: int | None = None,
) -> pl.DataFrame:
    """In order of significance, each free variant takes the free variants in LD with it.

    Args:
        cohort: The reference for LD. It needs no outcome.
        statistics: A table from `associate`, or GWAS summary statistics or their file.
        p_value: Variants with a larger one take no part.
        r2: An index variant takes those whose r^2 with it is higher.
        window_kb: How far from the index variant they may lie.
        measure: The r^2 of "genotypes" (or dosages), or of "haplotypes" as in PLINK's `--clump`.
        threads: How many to use; by default, all.

    Returns:
        A row for each index variant, with its p-value, and the `size` and `members` of its clump.

    Example:
        >>> cohort = gp.simulate.genotypes(samples=500, variants=6, ld=1, block=3, maf=0.3)
        >>> tests = cohort.variants.with_columns(p_value=pl.Series([0.2, 1e-8, 0.1, 0.3, 0.4, 0.1]))
        >>> gp.clump(cohort, tests)["size"].to_list()
        [3, 3]
    """
    require_cohort(cohort)
    check_window(r2, window_kb)
    checks.number("p_value", p_value, 0, 1, ends="(]")
    checks.one_of("measure", measure, get_args(Measure.__value__))
    found = SummaryStatistics.read(statistics, need_effects=False).over(cohort, threads)
    rows = np.flatnonzero(found.neg_log10_p >= -np.log10(p_value))
    linkage = Linkage.find(cohort, rows, r2, window_kb, threads, measure)
    for note in (*found.notes, *linkage.notes):
        warn(note)
    leaders, leader_of = linkage.clump(found.neg_log10_p)
    taken = pl.DataFrame(
        {"row": leader_of, "members": cohort.variants["variant_id"][linkage.rows]}
    ).filter(leader_of != linkage.rows)
    members = (
        pl.DataFrame({"row": leaders})
        .join(taken.group_by("row").agg("members"), on="row", how="left", maintain_order="left")[
            "members"
        ]
        .fill_null([])
    )
    return cohort.variants.select(VARIANT_COLUMNS)[leaders].with_columns(
        p_value=10 ** -found.neg_log10_p[leaders],
        neg_log10_p=found.neg_log10_p[leaders],
        size=members.list.len().cast(pl.Int64) + 1,
        members=members,
    )
