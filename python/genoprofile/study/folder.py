"""The folder of a study's results. `summary.json` is there only when all the rest is."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from genoprofile.errors import InputError, ResourceError
from genoprofile.io.tables.writer import write_table
from genoprofile.runtime.files import check_target

if TYPE_CHECKING:
    from genoprofile.study.results import Study

FOLDS, SUMMARY, MODEL, REPORT = "folds", "summary.json", "best.model", "report.html"
TABLES = [
    "comparison", "variants", "selection", "predictions", "deciles", "association", "interactions",
    "sets", "qc_variants", "qc_samples",
]  # fmt: skip
NAMES = [SUMMARY, MODEL, REPORT, *(f"{table}.tsv" for table in TABLES)]
# Stands in the folder while files are moved in, so that a run killed just then may replace them.
UNFINISHED = ".unfinished"


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise ResourceError(f"{folder} could not be written: {error.strerror or error}") from error


def prepare(folder: Path, *, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuses, before any work, a folder that cannot or must not take the results."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give the name of a folder for the results.")
    is_unfinished = (folder / UNFINISHED).exists()
    for name in NAMES:
        check_target(folder / name, overwrite=overwrite or is_unfinished, inputs=inputs)
    with _scratch(folder):
        pass


def write(study: Study, folder: Path, *, overwrite: bool) -> None:
    from genoprofile.study.report import render

    prepare(folder, overwrite=overwrite, inputs=study.given.inputs)
    with _scratch(folder) as scratch:
        for name, table in study.tables().items():
            write_table(table, scratch / f"{name}.tsv", overwrite=False)
        study.model.save(scratch / MODEL)
        (scratch / REPORT).write_text(render(study), encoding="utf-8")
        (scratch / SUMMARY).write_text(
            json.dumps(study.summary(), indent=1, allow_nan=False) + "\n"
        )

        (folder / UNFINISHED).touch()
        for name in NAMES:
            (folder / name).unlink(missing_ok=True)
        for name in reversed(NAMES):
            if (scratch / name).exists():
                (scratch / name).replace(folder / name)
        (folder / UNFINISHED).unlink()
