"""Power against sample size."""

import polars as pl
from matplotlib.figure import Figure

from genoprofile.outcomes import Binary, Quantitative, Survival
from genoprofile.plots.canvas import COLOURS, GUIDE, Picture

LABELS: dict[str, str] = {one.metric: one.metric_label for one in (Binary, Quantitative, Survival)}


def power_curves(table: pl.DataFrame, metric: str = "auc") -> Figure:
    """Recovery, false selections and the metric, with bars of one Monte Carlo error."""
    panels = {
        "recovery": "share of causal variants selected",
        "false_selections": "false selections",
        metric: f"test {LABELS[metric]}",
    }
    figure = Picture(figsize=(9, 3), layout="constrained")
    table = table.with_columns(people=pl.sum_horizontal("^(cases|controls|samples)$")).sort(
        "people"
    )
    people = table["people"].to_numpy()
    for axes, (name, label) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        errors = table[f"{name}_se"].fill_null(0).to_numpy()
        axes.errorbar(people, table[name].to_numpy(), errors, marker="o", color=COLOURS[0])
        axes.set(xlabel="people in training", ylabel=label)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylim(-0.03, 1.03)
    figure.axes[1].set_ylim(bottom=0)
    axes.plot(people, table[f"best_{metric}"].to_numpy(), "--_", color=GUIDE, label="the truth")
    axes.legend(frameon=False, fontsize="small")
    return figure
