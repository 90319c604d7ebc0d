"""Power against sample size."""

import polars as pl
from matplotlib.figure import Figure

from genoprofile.plots.canvas import COLOURS, GUIDE, Picture

PANELS = {
    "recovery": "share of causal variants selected",
    "false_selections": "false selections",
    "auc": "test AUC",
}


def power_curves(table: pl.DataFrame) -> Figure:
    """One panel for each figure, with bars of one Monte Carlo error."""
    figure = Picture(figsize=(9, 3), layout="constrained")
    table = table.with_columns(people=pl.col("cases") + pl.col("controls")).sort("people")
    people = table["people"].to_numpy()
    for axes, (name, label) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        errors = table[f"{name}_se"].fill_null(0).to_numpy()
        axes.errorbar(people, table[name].to_numpy(), errors, marker="o", color=COLOURS[0])
        axes.set(xlabel="cases and controls", ylabel=label)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylim(-0.03, 1.03)
    figure.axes[1].set_ylim(bottom=0)
    axes.plot(people, table["best_auc"].to_numpy(), "--_", color=GUIDE, label="true risk")
    axes.legend(frameon=False, fontsize="small")
    return figure
