"""Writes the results of an evaluation or a cross-validation, with their report."""

from pathlib import Path

import polars as pl

from genoprofile.data import Cohort
from genoprofile.evaluation.comparison import Comparison
from genoprofile.evaluation.performance import Performance
from genoprofile.runtime.progress import command_words
from genoprofile.study import folder
from genoprofile.study.report.evaluation_page import page


def write(comparison: Comparison, cohort: Cohort, out: Path) -> None:
    """Into a reserved folder. With several scores, each table gains the column `model`."""
    results = comparison.performances
    tables = {name: _tables(result) for name, result in results.items()}
    summary, joined = next(iter(results.values())).summary(), next(iter(tables.values()))
    if len(results) > 1:
        summary = comparison.summary()
        joined = {
            table: pl.concat(
                (
                    own[table].select(pl.lit(name).alias("model"), pl.all())
                    for name, own in tables.items()
                ),
                how="diagonal_relaxed",
            )
            for table in joined
        } | {"differences": comparison.differences}
    report = page(comparison, cohort, command_words())
    folder.write(out, folder.EVALUATION, summary, joined | {"metrics": comparison.table}, report)


def _tables(result: Performance) -> dict[str, pl.DataFrame]:
    names = ["predictions", "calibration", "tails", "by_group", "folds", "selection"]
    tables = {name: table for name in names if (table := getattr(result, name)) is not None}
    for name in ("calibration", "tails") if result.groups else ():
        parts = [tables[name].with_columns(group=pl.lit(None, pl.String))]
        parts += [
            getattr(one, name).with_columns(group=pl.lit(level))
            for level, one in result.groups.items()
        ]
        tables[name] = pl.concat(parts)
    return tables
