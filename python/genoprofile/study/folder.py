"""A folder of results. `summary.json` is there only when all the rest is."""

import json
import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from genoprofile.errors import InputError, caught_warnings, warn
from genoprofile.io.tables.writer import write_table
from genoprofile.models.model import Model
from genoprofile.runtime.files import check_target, claimed, writing_to

FOLDS, SUMMARY, MODEL, REPORT = "folds", "summary.json", "best.model", "report.html"


def _names(*tables: str) -> list[str]:
    return [SUMMARY, REPORT, *(f"{table}.tsv" for table in tables)]


STUDY = [
    *_names("comparison", "variants", "selection", "predictions", "deciles", "tails"),
    *_names("association", "interactions", "sets", "qc_variants", "qc_samples")[2:],
    MODEL,
    f"{MODEL}.roster",
]
EVALUATION = _names(
    "metrics",
    "predictions",
    "calibration",
    "tails",
    "by_group",
    "differences",
    "folds",
    "selection",
)
# Stands in the folder while files are moved in, so that a run killed just then may replace them.
UNFINISHED, SCRATCH = ".unfinished", ".partial"


@contextmanager
def reserved(
    folder: Path, names: Sequence[str], overwrite: bool, inputs: Iterable[Path]
) -> Iterator[None]:
    """Refuses, before any work, a folder that cannot or must not take these files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give the name of a folder for the results.")
    with claimed(folder / SUMMARY):
        is_unfinished = (folder / UNFINISHED).exists()
        for name in names:
            check_target(folder / name, overwrite=overwrite or is_unfinished, inputs=inputs)
        yield


def write(
    folder: Path,
    names: Sequence[str],
    summary: Mapping[str, Any],
    tables: Mapping[str, pl.DataFrame],
    report: str,
    model: Model | None = None,
) -> None:
    """Into a reserved folder. Whatever of `names` this run does not write is removed."""
    scratch = folder / SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        with writing_to(folder):
            for name, table in tables.items():
                write_table(table, scratch / f"{name}.tsv", overwrite=False)
            if model:
                with caught_warnings():  # one would name the scratch folder
                    model.save(scratch / MODEL)
            (scratch / REPORT).write_text(report, encoding="utf-8")
            (scratch / SUMMARY).write_text(json.dumps(_finite(summary), indent=1) + "\n")
            (folder / UNFINISHED).touch()
            for name in names:
                (folder / name).unlink(missing_ok=True)
            for name in reversed(names):
                if (scratch / name).exists():
                    (scratch / name).replace(folder / name)
            (folder / UNFINISHED).unlink()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    if model and model.disclosure:
        warn(f"{folder / MODEL} is written for its owner alone. {model.disclosure}")


def _finite(value: Any) -> Any:
    """JSON has no infinity, which an interval on very few people may reach."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
