"""Many scores, from models and scoring files, in one pass over the genotypes."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.io.tables.cells import distinct_names
from genoprofile.io.tables.reader import WORKBOOKS, is_path
from genoprofile.matching import MIN_COVERAGE
from genoprofile.models.catalog import UNNAMED, read_scores
from genoprofile.models.model import Model, load
from genoprofile.models.prediction import Options, predicted
from genoprofile.runtime.files import PathLike

type Score = Model | PathLike | Any  # or a frame of weights


def open_models(source: Score, columns: Mapping[str, str] | None = None) -> dict[str, Model]:
    """A model, a saved model, or each score in a table of weights, by name."""
    if isinstance(source, Model):
        is_unnamed = source.method == UNNAMED and source.inputs
        return {_stem(source.inputs[0]) if is_unnamed else source.method: source}
    if not is_path(source):
        return {model.method: model for model in read_scores(source, columns)}
    path = Path(source)
    if path.suffix == ".model" or (
        path.suffix.lower() not in WORKBOOKS and zipfile.is_zipfile(path)
    ):
        return {_stem(path): load(path)}
    models = read_scores(path, columns)
    return {_stem(path) if model.method == UNNAMED else model.method: model for model in models}


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def named_models(
    sources: Score | Sequence[Score] | Mapping[str, Score], columns: Mapping[str, str] | None = None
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
        for source in sources if isinstance(sources, list | tuple) else [sources]:
            found += open_models(source, columns).items()
    if not found:
        raise InputError("There is no model to score with.")
    names, models = zip(*found, strict=True)
    return dict(zip(distinct_names(names), models, strict=True))


def long_table(names: Sequence[str], tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    labels = pl.Series("model", names).gather(np.arange(len(names)).repeat([*map(len, tables)]))
    return pl.concat(tables, how="diagonal", rechunk=True).insert_column(0, labels)


def score(
    models: Score | Sequence[Score] | Mapping[str, Score],
    cohort: Cohort,
    *,
    columns: Mapping[str, str] | None = None,
    min_coverage: float = MIN_COVERAGE,
    genetic_only: bool = False,
    prevalence: float | None = None,
    horizon: float | None = None,
    genome: PathLike | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Applies many scores to a cohort. Those that are sums of weights share one pass over it.

    Args:
        models: Models, saved models and scoring files, in a list or under names of your own. A
            file may hold several scores, as columns or with an `accession` for each row.
        cohort: The people to score.
        columns: As for `read_score`. The other options are those of `Model.predict`.

    Returns:
        The rows of `Model.predict` for one model after another, with its name in `model`.

    Example:
        >>> weights = pl.DataFrame({"ID": ["rs1"], "A1": ["A"], "asthma": [0.5], "eczema": [2.0]})
        >>> people = gp.Cohort.from_frame({"id": ["a", "b"], "rs1": ["AA", "AG"]})
        >>> gp.score([weights], people)["model", "sample_id", "score"].rows()
        [('asthma', 'a', 1.0), ('asthma', 'b', 0.5), ('eczema', 'a', 4.0), ('eczema', 'b', 2.0)]
    """
    named = named_models(models, columns)
    options = Options(
        min_coverage=min_coverage,
        genetic_only=genetic_only,
        prevalence=prevalence,
        horizon=horizon,
        genome=genome,
        threads=threads,
    )
    found = predicted(list(named.values()), cohort, options, list(named))
    return long_table(list(named), [each.table for each in found])
