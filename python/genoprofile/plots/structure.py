"""Plots of principal components and of quality control."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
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


def quality(
    variants: pl.DataFrame,
    samples: pl.DataFrame,
    scores: pl.DataFrame | None = None,
    relatives: pl.DataFrame | None = None,
) -> Figure:
    """Histograms of the statistics of quality control, with what was removed on top; and, where
    there are any, the sex check, the first two components and the related pairs."""
    panels: list[Callable[[Axes], None]] = [
        partial(_histogram, table, kind, column, label)
        for table, kind, column, label in [
            (variants, "variants", "call_rate", "call rate"),
            (variants, "variants", "maf", "minor allele frequency"),
            (samples, "samples", "call_rate", "call rate"),
            (samples, "samples", "heterozygosity", "heterozygosity"),
            (variants, "variants", "hwe_p_adjusted", "Hardy-Weinberg p"),
            (variants, "variants", "info", "imputation quality (INFO)"),
        ]
        if column in table and table[column].count()
    ]
    if "x_inbreeding" in samples and samples["x_inbreeding"].count():
        panels.append(partial(_sex_check, samples))
    if scores is not None:
        panels.append(partial(_points, scores, {"pc1": "PC1", "pc2": "PC2"}, None))
    if relatives is not None and len(relatives):
        labels = {"ibs0": "share of opposite homozygotes (IBS0)", "kinship": "kinship"}
        panels.append(partial(_points, relatives, labels, "relation"))
    columns = 2 if len(panels) <= 4 else 3
    rows = max(-(-len(panels) // columns), 1)
    figure = Picture(figsize=(3.6 * columns, 2.7 * rows), layout="constrained")
    for place, draw in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, place)
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)
        if place == 1:
            axes.legend(frameon=False)
    return figure


def _stacked(axes: Axes, parts: dict[str, pl.Series], span: tuple[float, float] | None) -> None:
    values = [part.drop_nulls().to_numpy() for part in parts.values()]
    edges = np.histogram_bin_edges(np.concatenate(values).round(9), 40, span).tolist()
    axes.hist(values, edges, stacked=True, color=COLOURS[: len(parts)], label=list(parts))


def _histogram(table: pl.DataFrame, kind: str, column: str, label: str, axes: Axes) -> None:
    values, is_rate = table[column], column == "call_rate"
    span = (min(values.to_numpy()[values.is_not_null()].min(), 0.9), 1.0) if is_rate else None
    parts = {"kept": values.filter(table["kept"]), "removed": values.filter(~table["kept"])}
    _stacked(axes, parts, span)
    axes.set(xlabel=label, ylabel=kind, yscale="log" if is_rate else "linear")
    axes.set_ylim(bottom=0.5 if is_rate else 0)


def _sex_check(samples: pl.DataFrame, axes: Axes) -> None:
    given = samples["sex"].fill_null("unknown")
    sexes = [sex for sex in ("female", "male", "unknown") if sex in given]
    _stacked(axes, {sex: samples["x_inbreeding"].filter(given == sex) for sex in sexes}, None)
    axes.set(xlabel="inbreeding coefficient on X", ylabel="samples", yscale="log")
    axes.legend(title="sex as given", frameon=False)


def _points(table: pl.DataFrame, labels: dict[str, str], by: str | None, axes: Axes) -> None:
    (x, x_label), (y, y_label) = labels.items()
    parts = table.partition_by(by, maintain_order=True) if by else [table]
    for part, colour in zip(parts, COLOURS, strict=False):
        axes.plot(
            part[x].to_numpy(),
            part[y].to_numpy(),
            "o",
            color=colour,
            label=part[by][0] if by else None,
            markersize=3,
            markeredgewidth=0,
            alpha=0.7,
            rasterized=True,
        )
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.locator_params(axis="x", nbins=4)
    if by:
        axes.legend(frameon=False)
