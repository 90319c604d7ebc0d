"""How well models predict: a comparison of methods, calibration, and risk by decile."""

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from genoprofile.plots.canvas import COLOURS, GUIDE, canvas, plain


def comparison(table: pl.DataFrame) -> Figure:
    """Each `method`'s `auc` with its interval. The first row is set apart."""
    figure, axes = canvas("held-out AUC, with 95% interval", "", (5.6, 1.2 + 0.4 * len(table)))
    rows = table.select("auc", "auc_low", "auc_high").iter_rows()
    for place, (auc, low, high) in enumerate(rows):
        colour = COLOURS[0 if place else 1]
        axes.plot([low, high], [place, place], color=colour)
        axes.plot(auc, place, "o", color=colour)
    axes.axvline(0.5, color=GUIDE, linestyle="--", linewidth=1)
    axes.set_yticks(range(len(table)), map(plain, table["method"]))
    axes.set_ylim(len(table) - 0.5, -0.5)
    return figure


def calibration(deciles: pl.DataFrame) -> Figure:
    """The `observed` against the `predicted` risk; a calibrated model lies on the diagonal."""
    figure, axes = canvas("predicted risk", "observed risk")
    axes.axline((0, 0), slope=1, color=GUIDE, linestyle="--", linewidth=1)
    axes.plot(deciles["predicted"], deciles["observed"], "o-")
    top = min(1.15 * deciles.select("predicted", "observed").to_numpy().max(), 1.02)
    axes.set(xlim=(0, top), ylim=(0, top))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def risk_by_decile(deciles: pl.DataFrame) -> Figure:
    figure, axes = canvas("decile of the held-out score", "observed risk")
    axes.bar(deciles["decile"], deciles["observed"], color=COLOURS[0])
    axes.set(xticks=range(1, 11), xlim=(0.4, 10.6))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
