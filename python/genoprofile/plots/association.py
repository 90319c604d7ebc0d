"""Manhattan and QQ plots of a table with `neg_log10_p`."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from numpy.typing import NDArray

from genoprofile.errors import InputError
from genoprofile.plots.canvas import COLOURS, GUIDE, canvas, plain

HEIGHT_LABEL = "-log10 p"
GENOME_WIDE = 5e-8
MOST_LABELS = 30


def _heights(results: pl.DataFrame, *others: str) -> pl.DataFrame:
    needed = ["neg_log10_p", *others]
    if not isinstance(results, pl.DataFrame) or not set(needed) <= set(results.columns):
        raise InputError(f"This plot needs a table with {', '.join(needed)}, as associate gives.")
    return results.select(needed).filter(pl.col("neg_log10_p").is_finite())


def _visible(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.intp]:
    """One point of those that would be drawn on the same spot."""
    across, up = (np.rint(v / (v.max(initial=0) or 1) * cells) for v, cells in ((x, 900), (y, 300)))
    return np.unique(across * 1000 + up, return_index=True)[1]


def manhattan(results: pl.DataFrame, *, threshold: float | None = GENOME_WIDE) -> Figure:
    """Significance along the genome, with a rule at a p-value. The top variant is named.

    Variants without a position follow the others, in the table's order.
    """
    is_placed = (pl.col("chrom").is_not_null() & (pl.col("pos") > 0)).fill_null(False)
    table = (
        _heights(results, "variant_id", "chrom", "pos")
        .with_columns(pl.when(is_placed).then(pl.col("chrom", "pos")))
        .sort(pl.col("chrom").cast(pl.Int64, strict=False), "chrom", "pos", nulls_last=True,
              maintain_order=True)
    )  # fmt: skip
    chromosome, heights = table["chrom"].rle_id().to_numpy(), table["neg_log10_p"].to_numpy()
    starts = np.unique(chromosome, return_index=True)[1]
    steps = table["pos"].diff().cast(pl.Float64).to_numpy().copy()
    steps[starts] = np.nan
    steps[np.isnan(steps)] = np.nanmean(steps) if np.nansum(steps) else 1
    steps[starts] += 0.004 * steps.sum()
    places = steps.cumsum()

    figure, axes = canvas("chromosome", HEIGHT_LABEL, (9, 3.4))
    shown = _visible(places, heights)
    for parity, colour in enumerate([COLOURS[0], COLOURS[5]]):
        part = shown[chromosome[shown] % 2 == parity]
        size = 5 if len(table) < 2000 else 3
        axes.plot(places[part], heights[part], ".", color=colour, ms=size, rasterized=True)
    if len(table):
        low, high = places[starts], places[np.append(starts[1:], len(table)) - 1]
        widest = np.sort(np.argsort(low - high, kind="stable")[:MOST_LABELS])
        names = table["chrom"].fill_null("unknown")[starts[widest]]
        axes.set_xticks((low + high)[widest] / 2, [plain(n)[:12] for n in names], fontsize="small")
        top = int(heights.argmax())
        axes.annotate(
            plain(table["variant_id"][top])[:40],
            (places[top], heights[top]),
            (0, 4),
            textcoords="offset points",
            fontsize="small",
            ha="center",
        )
    if threshold:
        axes.axhline(-np.log10(threshold), color=COLOURS[1], linestyle="--", linewidth=1)
    axes.margins(x=0.01, y=0.08)
    axes.set_ylim(bottom=0)
    return figure


def qq(results: pl.DataFrame, *, inflation: float | None = None) -> Figure:
    """The observed p-values against those expected if no variant had an effect."""
    observed = np.sort(_heights(results)["neg_log10_p"].to_numpy())[::-1]
    expected = -np.log10((np.arange(len(observed)) + 0.5) / max(len(observed), 1))
    figure, axes = canvas(f"expected {HEIGHT_LABEL}", f"observed {HEIGHT_LABEL}", (4.4, 4))
    shown = _visible(expected, observed)
    axes.plot(expected[shown], observed[shown], ".", ms=4, rasterized=True)
    axes.axline((0, 0), slope=1, color=GUIDE, linestyle="--", linewidth=1)
    if inflation is not None:
        axes.text(0.04, 0.94, f"inflation {inflation:.2f}", transform=axes.transAxes)
    return figure
