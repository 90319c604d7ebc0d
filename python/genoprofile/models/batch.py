"""Many scores, from models and scoring files, in one pass over the genotypes."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.matching import MIN_COVERAGE
from genoprofile.models.opening import ModelSources, named_models
from genoprofile.models.prediction import Options, predicted
from genoprofile.runtime.files import PathLike


def long_table(names: Sequence[str], tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    labels = pl.Series("model", names).gather(np.arange(len(names)).repeat([*map(len, tables)]))
    return pl.concat(tables, how="diagonal", rechunk=True).insert_column(0, labels)


def score(
    models: ModelSources,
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
