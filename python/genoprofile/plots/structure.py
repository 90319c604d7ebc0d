"""Plots of principal components and of quality control."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from genoprofile.errors import InputError, examples
from genoprofile.plots.basic import MOST_IN_LEGEND
from genoprofile.plots.canvas import COLOURS, Picture, canvas, plain


def components(
    scores: pl.DataFrame, x: str = "pc1", y: str = "pc2", *, by: str | None = None
) -> Figure:
    """One point for each person, coloured by the column `by`."""
    if absent := [name for name in (x, y, by) if name is not None and name not in scores]:
        raise InputError(f"There is no column {examples(absent)}, only {examples(scores.columns)}.")
    figure, axes = canvas(x, y, (5.6, 4.4))
    groups = scores.sort(by, nulls_last=True).partition_by(by) if by else [scores]
    is_few = len(groups) <= MOST_IN_LEGEND
    for place, group in enumerate(groups if is_few else [scores]):
        axes.plot(
            group[x].to_numpy(),
            group[y].to_numpy(),
            "o^"[place // len(COLOURS)],
            markersize=4 if len(scores) < 2000 else 2,
            markeredgewidth=0,
            alpha=0.7,
            rasterized=True,
        )
    if by and is_few:
        labels = ["unknown" if g[by][0] is None else plain(g[by][0])[:40] for g in groups]
        figure.legend(axes.lines, labels, title=plain(by), loc="outside right upper", frameon=False)
    return figure


def quality(variants: pl.DataFrame, samples: pl.DataFrame) -> Figure:
    """Histograms of the statistics of quality control, with what was removed on top."""
    figure = Picture(figsize=(8, 5.4), layout="constrained")
    panels = [
        (variants, "variants", "call_rate", "call rate"),
        (variants, "variants", "maf", "minor allele frequency"),
        (samples, "samples", "call_rate", "call rate"),
        (samples, "samples", "heterozygosity", "heterozygosity"),
    ]
    for place, (table, kind, column, label) in enumerate(panels, start=1):
        axes = figure.add_subplot(2, 2, place, xlabel=label, ylabel=kind)
        axes.spines[["top", "right"]].set_visible(False)
        parts = [table.filter(kept=kept)[column].drop_nulls().to_numpy() for kept in (True, False)]
        if any(map(len, parts)):
            edges = np.histogram_bin_edges(np.concatenate(parts), 40).tolist()
            axes.hist(parts, edges, stacked=True, color=COLOURS[:2], label=["kept", "removed"])
            if column == "call_rate":
                axes.set_yscale("log")
            if place == 1:
                axes.legend(frameon=False)
    return figure
