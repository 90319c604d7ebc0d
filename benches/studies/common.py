"""What the reruns of the sources' experiments share: options, replicates, tables and plots."""

import argparse
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benches.harness import ROOT, THREADS, WORK, print_table
from genoprofile.plots.canvas import COLOURS
from genoprofile.study.power import means_with_errors

Row = dict[str, object]


@dataclass(frozen=True)
class Study:
    name: str
    full: bool
    replicates: int
    resume: bool
    threads: int

    @classmethod
    def from_command_line(cls, name: str, about: str, replicates: tuple[int, int]) -> Self:
        """`replicates` are the defaults: scaled down, and in full."""
        parser = argparse.ArgumentParser(description=about)
        parser.add_argument("--full", action="store_true", help="run at full scale")
        parser.add_argument(
            "--replicates", type=int, help="default {}, in full {}".format(*replicates)
        )
        parser.add_argument("--resume", action="store_true", help="keep the finished replicates")
        parser.add_argument("--threads", type=int, default=THREADS)
        given = parser.parse_args()
        count = given.replicates or replicates[given.full]
        return cls(name + "-full" * given.full, given.full, count, given.resume, given.threads)

    def run(self, replicate: Callable[[Self, int], Iterable[Row]]) -> pl.DataFrame:
        """The rows of all replicates, whose seeds are 1, 2, 3 and so on."""
        folder, tables = WORK / "studies" / self.name, []
        folder.mkdir(parents=True, exist_ok=True)
        for seed in range(1, self.replicates + 1):
            path, start = folder / f"{seed}.parquet", time.process_time()
            if not (self.resume and path.exists()):
                rows = pl.DataFrame(list(replicate(self, seed)), infer_schema_length=None)
                rows.with_columns(replicate=seed).write_parquet(path.with_suffix(".partial"))
                path.with_suffix(".partial").replace(path)
                print(f"Replicate {seed}: {time.process_time() - start:.1f} s", file=sys.stderr)
            tables.append(pl.read_parquet(path))
        return pl.concat(tables, how="diagonal_relaxed")

    def save(self, figure: Figure) -> None:
        path = ROOT / "docs" / "images" / f"study-{self.name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=90)


def show(runs: pl.DataFrame, by: Sequence[str], digits: dict[str, int]) -> None:
    """Prints each figure's mean and Monte Carlo error, to so many decimals."""

    def cell(row: dict[str, float | None], name: str) -> str:
        pair = (row[name], row[f"{name}_se"])
        return " ± ".join(f"{value:.{digits[name]}f}" for value in pair if value is not None)

    rows = means_with_errors(runs, by, list(digits)).rows(named=True)
    print_table([{k: row[k] for k in by} | {n: cell(row, n) for n in digits} for row in rows])
    print()


def panels(count: int, share_y: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(3.1 * count, 3), layout="constrained")
    for axes in figure.subplots(1, count, sharey=share_y):
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes


def curves(axes: Axes, runs: pl.DataFrame, x: str, figures: Sequence[str], title: str) -> None:
    """A line for each figure, with bars of one Monte Carlo error."""
    table = means_with_errors(runs, [x], figures).sort(x)
    for name in figures:
        errors = table[f"{name}_se"].fill_null(0)
        axes.errorbar(table[x], table[name], errors, marker=".", label=name)
    axes.set_xlabel(x)
    axes.set_title(title, fontsize="medium")


def log_ticks(axes: Axes, ticks: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
    axes.minorticks_off()


def legend(axes: Axes) -> None:
    axes.legend(frameon=False, fontsize="small")
