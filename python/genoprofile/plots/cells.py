"""The table of one variant or a pair, as a grid of genotypes."""

import numpy as np
import polars as pl
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from genoprofile.errors import InputError
from genoprofile.plots.canvas import COLOURS, GUIDE, canvas

RATIOS = [0.25, 0.5, 1, 2, 4]


def grid(cells: pl.DataFrame) -> Figure:
    """`cells` is one set's table: from `optimal_roc`, or the rows of one `set` in `model.cells`."""
    sets = cells["variant_ids"].unique().to_list()
    if len(sets) != 1 or len(sets[0]) > 2:
        raise InputError(
            "A grid shows the cells of one set of one or two variants, but these cells are of "
            + (f"{len(sets[0])} variants." if len(sets) == 1 else f"{len(sets)} sets.")
        )
    names = [
        f"{name[:40]}: copies of {(allele or 'the counted allele')[:20]}"
        for name, allele in zip(sets[0], cells["effect_alleles"][0], strict=True)
    ]
    is_pair = len(names) == 2
    figure, axes = canvas(names[-1], names[0] if is_pair else "", (5.6, 4.2 if is_pair else 2.2))
    measure = cells.columns[-1]
    counted = [name for name in ("cases", "controls", "n", "events") if name in cells]
    values, is_ratio = np.full((3 if is_pair else 1, 3), np.nan), measure != "mean"
    for cell in cells.iter_rows(named=True):
        row, column = cell["genotypes"][0] if is_pair else 0, cell["genotypes"][-1]
        values[row, column] = value = cell[measure]
        shown = f"{value:.2f}" if is_ratio else f"{value:.4g}"
        axes.text(column, row - 0.08, shown, ha="center", va="bottom", weight="bold")
        counts = "\n".join(f"{name} {cell[name]:,}" for name in counted)
        axes.text(column, row, counts, ha="center", va="top", size="small")
    for row, column in np.argwhere(np.isnan(values)):
        axes.text(column, row, "few or none", ha="center", va="center", size="small", color=GUIDE)
    colours = LinearSegmentedColormap.from_list("ratio", [COLOURS[5], "white", COLOURS[1]])
    if is_ratio:
        ends = RATIOS[0], RATIOS[-1]
        image = axes.imshow(values.clip(*ends), colours, LogNorm(*ends), aspect="auto")
    else:
        overall = float(np.average(cells[measure], weights=cells["n"]))
        image = axes.imshow(values, colours, CenteredNorm(overall), aspect="auto")
    axes.set(xticks=range(3), yticks=range(3) if is_pair else [])
    label = measure.replace("_", " ")
    bar = figure.colorbar(image, label=label, extend="both" if is_ratio else "neither")
    if is_ratio:
        bar.set_ticks(RATIOS, labels=[f"{ratio:g}" for ratio in RATIOS])
        bar.minorticks_off()
    return figure
