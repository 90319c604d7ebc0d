"""How well scores predict: metrics with their intervals, discrimination and calibration."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from genoprofile.outcomes import Outcome
from genoprofile.plots.canvas import COLOURS, GUIDE, canvas, plain

MOST_POINTS = 5000


def intervals(
    table: pl.DataFrame,
    names: str,
    value: str,
    label: str,
    chance: float,
    *,
    first_apart: bool = False,
) -> Figure:
    """A row for each of `names`, with `value` between its `_low` and `_high`."""
    figure, axes = canvas(f"{label}, with 95% interval", "", (5.6, 1.2 + 0.4 * len(table)))
    for place, (middle, low, high) in enumerate(
        table[[value, f"{value}_low", f"{value}_high"]].rows()
    ):
        colour = COLOURS[first_apart and not place]
        axes.plot([low, high], [place, place], color=colour)
        axes.plot([middle], [place], "o", color=colour)
    axes.axvline(chance, color=GUIDE, linestyle="--", linewidth=1)
    axes.set_yticks(range(len(table)), [plain(name)[:40] for name in table[names]])
    axes.set_ylim(len(table) - 0.5, -0.5)
    return figure


def comparison(table: pl.DataFrame, outcome: Outcome) -> Figure:
    """A study's methods, under its stacked model."""
    label = f"held-out {outcome.metric_label}"
    return intervals(table, "method", outcome.metric, label, outcome.chance, first_apart=True)


def roc(curves: dict[str, pl.DataFrame]) -> Figure:
    figure, axes = canvas("false positive rate", "true positive rate")
    _diagonal(axes, 0)
    for name, curve in curves.items():
        axes.plot(curve["false_positive_rate"], curve["true_positive_rate"], label=plain(name))
    if len(curves) > 1:
        axes.legend(frameon=False, loc="lower right")
    return figure


def scatter(predictions: pl.DataFrame, *, is_calibrated: bool) -> Figure:
    """Each person's `outcome` against their `score`."""
    shown = predictions.sample(min(len(predictions), MOST_POINTS), seed=0)
    figure, axes = canvas("predicted" if is_calibrated else "score", "observed")
    axes.plot(shown["score"], shown["outcome"], ".", ms=3, alpha=0.5, rasterized=True)
    if is_calibrated:
        _diagonal(axes, shown["score"].to_numpy().mean())
    return figure


def survival(curves: pl.DataFrame) -> Figure:
    """A Kaplan-Meier curve for each `group`, within its 95% band."""
    figure, axes = canvas("time", "share free of the event")
    for colour, curve in zip(
        COLOURS, curves.partition_by("group", maintain_order=True), strict=False
    ):
        curve = curve[np.unique(np.linspace(0, len(curve) - 1, 400).astype(int))]
        axes.step(
            curve["time"], curve["survival"], where="post", color=colour, label=curve["group"][0]
        )
        axes.fill_between(
            curve["time"], curve["low"], curve["high"], step="post", color=colour, alpha=0.15, lw=0
        )
    axes.legend(title="genetic score", frameon=False, loc="best")
    axes.set(xlim=(0, None), ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def calibration(deciles: pl.DataFrame, *, is_risk: bool) -> Figure:
    """The `observed` against the `predicted`; a calibrated model lies on the diagonal."""
    noun = "risk" if is_risk else "mean"
    figure, axes = canvas(f"predicted {noun}", f"observed {noun}")
    _observed(axes, deciles, "predicted", is_risk)
    _diagonal(axes, deciles["predicted"][0])
    if is_risk:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def by_decile(deciles: pl.DataFrame, *, is_risk: bool) -> Figure:
    figure, axes = canvas(
        "decile of the held-out score", f"observed {'risk' if is_risk else 'mean'}"
    )
    _observed(axes, deciles, "decile", is_risk)
    axes.set(xticks=range(1, 11), xlim=(0.4, 10.6))
    return figure


def _observed(axes: Axes, deciles: pl.DataFrame, x: str, is_risk: bool) -> None:
    axes.vlines(*deciles[x, "observed_low", "observed_high"], color=COLOURS[0], linewidth=1)
    axes.plot(deciles[x], deciles["observed"], "o", color=COLOURS[0], ms=5)
    if is_risk:
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _diagonal(axes: Axes, through: float) -> None:
    axes.axline((through, through), slope=1, color=GUIDE, linestyle="--", linewidth=1)
