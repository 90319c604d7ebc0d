"""Opens whatever a user gives for a model: the model itself, its file, or a table of weights."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from genoprofile.errors import InputError
from genoprofile.io.tables.cells import distinct_names
from genoprofile.io.tables.reader import WORKBOOKS, is_path
from genoprofile.models.catalog import UNNAMED, read_scores
from genoprofile.models.model import Model, load
from genoprofile.runtime.files import PathLike

type ModelSource = Model | PathLike | pl.DataFrame
type ModelSources = ModelSource | Sequence[ModelSource] | Mapping[str, ModelSource]


def open_models(source: ModelSource, columns: Mapping[str, str] | None = None) -> dict[str, Model]:
    """A model, a saved model, or each score in a table of weights, by name."""
    if isinstance(source, Model):
        is_unnamed = source.method == UNNAMED and source.inputs
        return {_stem(source.inputs[0]) if is_unnamed else source.method: source}
    if isinstance(source, pl.DataFrame):
        return {model.method: model for model in read_scores(source, columns)}
    if not is_path(source):
        advice = " Fit it first, or use cross_validate." if hasattr(source, "fit") else ""
        raise InputError(
            "A fitted model, a saved one or a table of weights is needed, not a "
            f"{type(source).__name__}.{advice}"
        )
    path = Path(source)
    if path.suffix == ".model" or (
        path.suffix.lower() not in WORKBOOKS and zipfile.is_zipfile(path)
    ):
        return {_stem(path): replace(load(path), inputs=(path.resolve(),))}
    models = read_scores(path, columns)
    return {_stem(path) if model.method == UNNAMED else model.method: model for model in models}


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def named_models(
    sources: ModelSources, columns: Mapping[str, str] | None = None
) -> dict[str, Model]:
    """Those of all the sources. A repeated name gets `~2`, `~3` and so on."""
    found = []
    if isinstance(sources, Mapping):
        for name, source in sources.items():
            models = open_models(source, columns)
            found += [
                (f"{name} {own}" if len(models) > 1 else str(name), m) for own, m in models.items()
            ]
    else:
        listed = (
            sources if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]
        )
        found = [pair for each in listed for pair in open_models(each, columns).items()]
    if not found:
        raise InputError("There is no model to score with.")
    names = distinct_names([name for name, _ in found])
    return {name: model for name, (_, model) in zip(names, found, strict=True)}
