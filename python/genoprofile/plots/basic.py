"""Lines and bars."""

import polars as pl
from matplotlib.figure import Figure

from genoprofile.plots.canvas import COLOURS, GUIDE, canvas, plain

MOST_IN_LEGEND = 12


def lines(
    table: pl.DataFrame,
    x: str,
    y: str,
    *,
    by: str | None = None,
    error: str | None = None,
    log_x: bool = False,
    mark: float | None = None,
    diagonal: bool = False,
    points: bool = False,
) -> Figure:
    """One line for each value of `by`, with bars of +-`error`, and a rule at `mark`.

    With `points`, the rows are drawn as a scatter.
    """
    figure, axes = canvas(x.replace("_", " "), y.replace("_", " "))
    groups = table.partition_by(by, maintain_order=True) if by else [table]
    for group in groups:
        axes.errorbar(
            group[x].to_numpy(),
            group[y].to_numpy(),
            yerr=group[error].to_numpy() if error else None,
            marker="o" if points or len(group) <= 60 else "",
            markersize=2 if points else 3.5,
            linestyle="" if points else "-",
            rasterized=points,
            label=plain(group[by][0]) if by else None,
        )
    if by and 1 < len(groups) <= MOST_IN_LEGEND:
        axes.legend(title=plain(by.replace("_", " ")), frameon=False, fontsize="small")
    if log_x:
        axes.set_xscale("log")
    if mark is not None:
        axes.axvline(mark, color=GUIDE, linestyle="--", linewidth=1)
    if diagonal:
        axes.axline((0, 0), slope=1, color=GUIDE, linestyle="--", linewidth=1)
    return figure


def bars(table: pl.DataFrame, label: str, value: str) -> Figure:
    """One horizontal bar for each row, the first on top."""
    figure, axes = canvas(value.replace("_", " "), "", (5.6, 1.2 + 0.2 * len(table)))
    axes.barh(range(len(table)), table[value].to_numpy(), color=COLOURS[0])
    axes.set_yticks(
        range(len(table)), [plain(name)[:40] for name in table[label]], fontsize="small"
    )
    axes.invert_yaxis()
    axes.margins(y=0.01)
    return figure
